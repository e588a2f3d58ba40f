//! A digest of a kernel's machine code, with the functions, constants and data that it uses.
//!
//! A variable counts by its name and its first value, and not by its place, which its neighbours decide.

use std::collections::HashMap;
use std::ops::Range;

use nvocc_core::{Arch, Key, Name};
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};

use super::encoding::{INSTRUCTION_BYTES, Index, KNOWN_ARCHS, Word};
use super::sections::{Elf, Relocation};

/// The constant banks that a module's kernels share.
const VARIABLES: u64 = 3;
const ADDRESSES: u64 = 4;
const ADDRESS_BYTES: u64 = 8;
/// The compiler numbers its own data, such as strings, in the order of the file.
const UNNAMED: [&str; 3] = ["$", "__unnamed_", "__const"];
/// How far before a load the `MOV` of its index is looked for.
const LOOK_BACK: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    /// A section of code.
    Function(usize),
    /// A symbol, which may be another module's.
    Variable(usize),
    /// All of a section, where it does not show what is used of it.
    Section(usize),
}

/// A part without what it refers to.
#[derive(Clone)]
struct Content {
    key: Key,
    uses: Vec<Part>,
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        Self { key: Key::of(bytes), uses: Vec::new() }
    }

    /// `numbers` say where and how.
    fn add(&mut self, part: Part, numbers: &[u64]) {
        self.key = self.key.with_all(numbers.iter().map(|number| number.to_le_bytes()));
        self.uses.push(part);
    }
}

struct Symbol<'a> {
    name: &'a str,
    kind: u8,
    section: usize,
    bytes: Range<u64>,
}

pub struct Digests<'a> {
    elf: &'a Elf<'a>,
    arch: Arch,
    symbols: Vec<Symbol<'a>>,
    /// By the section that they apply to, in its order.
    relocations: HashMap<usize, Vec<Relocation>>,
    sections: HashMap<&'a str, usize>,
    /// The symbols of `__constant__` variables, in their order.
    constants: Vec<usize>,
    contents: HashMap<Part, Content>,
    /// The work that is left. The parts of a damaged file can overlap, and each kernel can reach them all.
    allowance: usize,
}

impl<'a> Digests<'a> {
    pub fn new(elf: &'a Elf<'a>, arch: Arch, file_size: usize) -> Option<Self> {
        let (table, mut names) = elf.symbols()?;
        let mut symbols = Vec::new();
        for symbol in table {
            let (start, section) = (symbol.st_value(LE), symbol.st_shndx(LE).into());
            let bytes = start..start.saturating_add(symbol.st_size(LE));
            symbols.push(Symbol { name: names.at(symbol.st_name(LE))?, kind: symbol.st_type(), section, bytes });
        }
        let sections: HashMap<_, _> = elf.sections.iter().map(|section| section.name).zip(0..).collect();
        let bank = sections.get(".nv.constant3").copied();
        let is_constant = |index: &usize| Some(symbols[*index].section) == bank && !symbols[*index].bytes.is_empty();
        let mut constants: Vec<usize> = (0..symbols.len()).filter(is_constant).collect();
        constants.sort_by_key(|index| symbols[*index].bytes.start);
        let (relocations, allowance) = (elf.relocations()?, file_size.saturating_mul(64));
        Some(Self { elf, arch, symbols, relocations, sections, constants, contents: HashMap::new(), allowance })
    }

    /// A kernel's digest, and the sections of code that it covers, its own first. `None` in a damaged file.
    pub fn of(&mut self, kernel: usize) -> Option<(String, Vec<&'a str>)> {
        let mut parts = vec![Part::Function(self.symbols.get(kernel)?.section)];
        // Parts are numbered in the order in which they are met, which no other kernel can change.
        let mut numbers = HashMap::from([(parts[0], 0u64)]);
        let mut key = Key::of(&self.arch.number().to_le_bytes());
        let mut done = 0;
        while let Some(&part) = parts.get(done) {
            let content = self.content(part)?;
            self.allowance = self.allowance.checked_sub(content.uses.len())?;
            key = key.and(content.key);
            for used in content.uses {
                let number = *numbers.entry(used).or_insert_with(|| {
                    parts.push(used);
                    parts.len() as u64 - 1
                });
                key = key.with(number.to_le_bytes());
            }
            done += 1;
        }
        let code = |part| if let Part::Function(section) = part { Some(self.elf.sections[section].name) } else { None };
        Some((key.hex(), parts.into_iter().filter_map(code).collect()))
    }

    fn content(&mut self, part: Part) -> Option<Content> {
        if !self.contents.contains_key(&part) {
            let content = match part {
                Part::Function(section) => self.function(section)?,
                Part::Variable(symbol) => self.variable(symbol)?,
                Part::Section(section) => self.section(section)?,
            };
            self.contents.insert(part, content);
        }
        self.contents.get(&part).cloned()
    }

    /// What the file holds of a range. Memory that starts as zeros has no bytes there.
    fn bytes(&mut self, section: usize, range: &Range<u64>) -> Option<&'a [u8]> {
        let data = self.elf.sections.get(section).map_or(&[][..], |section| section.data);
        let bytes = data.get(range.start as usize..data.len().min(range.end as usize)).unwrap_or_default();
        self.allowance = self.allowance.checked_sub(bytes.len())?;
        Some(bytes)
    }

    fn relocations_in(&self, section: usize, range: &Range<u64>) -> &[Relocation] {
        let all = self.relocations.get(&section).map_or(&[][..], Vec::as_slice);
        let [start, end] = [range.start, range.end].map(|edge| all.partition_point(|own| own.offset < edge));
        &all[start..end]
    }

    /// Adds what the addresses in a range lead to.
    fn relocate(&self, content: &mut Content, section: usize, range: &Range<u64>) -> Option<()> {
        for Relocation { offset, kind, symbol, addend } in self.relocations_in(section, range) {
            let target = self.symbols.get(*symbol)?;
            let is_code = self.elf.sections.get(target.section).is_some_and(|own| own.name.starts_with(".text."));
            let (part, inside) = match target.kind {
                _ if is_code => (Part::Function(target.section), target.bytes.start),
                elf::STT_SECTION => (Part::Section(target.section), 0),
                _ => (Part::Variable(*symbol), 0),
            };
            content.add(part, &[offset - range.start, *kind, *addend, inside]);
        }
        Some(())
    }

    fn variable(&mut self, index: usize) -> Option<Content> {
        let Symbol { name, section, ref bytes, .. } = self.symbols[index];
        let range = bytes.clone();
        let mut content = Content::of(self.bytes(section, &range)?);
        content.key = content.key.with((range.end - range.start).to_le_bytes());
        if !UNNAMED.iter().any(|start| name.starts_with(start)) {
            content.key = content.key.with(Name::of(name).signature);
        }
        self.relocate(&mut content, section, &range)?;
        Some(content)
    }

    fn section(&mut self, section: usize) -> Option<Content> {
        let mut content = Content::of(self.bytes(section, &(0..u64::MAX))?);
        self.relocate(&mut content, section, &(0..u64::MAX))?;
        for index in self.constants.iter().filter(|index| self.symbols[**index].section == section) {
            content.add(Part::Variable(*index), &[self.symbols[*index].bytes.start]);
        }
        Some(content)
    }

    fn bank(&self, number: u64) -> Option<usize> {
        self.sections.get(if number == VARIABLES { ".nv.constant3" } else { ".nv.constant4" }).copied()
    }

    fn function(&mut self, section: usize) -> Option<Content> {
        let name = self.elf.sections.get(section)?.name.strip_prefix(".text.")?;
        let mut code = self.bytes(section, &(0..u64::MAX))?.to_vec();
        let mut content = Content::of(&[]);
        if !KNOWN_ARCHS.contains(&self.arch.number()) {
            let banks = [VARIABLES, ADDRESSES].into_iter().filter_map(|number| self.bank(number));
            banks.for_each(|bank| content.add(Part::Section(bank), &[]));
        } else if self.bank(VARIABLES).or(self.bank(ADDRESSES)).is_some() {
            self.resolve_constants(&mut code, &mut content);
        }
        content.key = content.key.and(Key::of(&code));
        self.relocate(&mut content, section, &(0..u64::MAX))?;
        if let Some(literals) = self.sections.get(format!(".nv.constant2.{name}").as_str()) {
            content.add(Part::Section(*literals), &[]);
        }
        Some(content)
    }

    /// Takes each offset into a shared bank out of the code, and adds what stands there.
    fn resolve_constants(&self, code: &mut [u8], content: &mut Content) {
        let (instructions, _) = code.as_chunks_mut::<INSTRUCTION_BYTES>();
        let word = |instruction: &[u8; INSTRUCTION_BYTES]| Word(u128::from_le_bytes(*instruction) as u64);
        for at in 0..instructions.len() {
            let Some(constant) = word(&instructions[at]).constant() else { continue };
            let (VARIABLES | ADDRESSES, Some(bank)) = (constant.bank, self.bank(constant.bank)) else { continue };
            let holder = match constant.index {
                None => Some((at, (constant.offset, constant.without_offset))),
                // A call to `printf` and the like moves its offset into a register first.
                Some(Index::Register(register)) if constant.bank == ADDRESSES && constant.offset == 0 => {
                    let mut earlier = (0..at).rev().take(LOOK_BACK);
                    let writer = earlier.find(|at| word(&instructions[*at]).destination() == register);
                    writer.and_then(|at| Some((at, word(&instructions[at]).moved_number()?)))
                }
                Some(_) => None,
            };
            match holder {
                Some((at, (offset, bare))) if self.add_constant(content, constant.bank, offset).is_some() => {
                    instructions[at][..8].copy_from_slice(&bare.0.to_le_bytes());
                }
                _ => content.add(Part::Section(bank), &[]),
            }
        }
    }

    /// `None` where no variable or address stands at that offset.
    fn add_constant(&self, content: &mut Content, number: u64, offset: u64) -> Option<()> {
        if number == VARIABLES {
            let after = self.constants.partition_point(|index| self.symbols[*index].bytes.start <= offset);
            let index = self.constants[after.checked_sub(1)?];
            let bytes = &self.symbols[index].bytes;
            return bytes.contains(&offset).then(|| content.add(Part::Variable(index), &[offset - bytes.start]));
        }
        let (bank, start) = (self.bank(number)?, offset - offset % ADDRESS_BYTES);
        let slot = start..start + ADDRESS_BYTES;
        self.relocations_in(bank, &slot).first()?;
        let addend = self.elf.sections[bank].data.get(slot.start as usize..slot.end as usize)?;
        content.key = content.key.with(addend).with([(offset - start) as u8]);
        self.relocate(content, bank, &slot)
    }
}
