//! Reads kernels' figures from a cubin, without a toolkit.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use nvocc_core::model::{Image, ImageKind};
use nvocc_core::text::find;
use nvocc_core::{Arch, CudaVersion, Doubt, Extent, Figures, LaunchBounds, Module, sizes};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::cubin_stacks::Stacks;
use super::digest::Digests;
use super::log::RESERVED_SHARED;
use super::sections::{Elf, Section};
use super::stubs;

/// In a symbol's `st_other`.
const SYMBOL_IS_ENTRY: u8 = 0x10;

// The attributes of `.nv.info` sections that hold figures.
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const CALL_STACK_SIZE: u8 = 0x1e;
const REGISTER_COUNT: u8 = 0x2f;
const CLUSTER_SIDES: u8 = 0x3d;
const EXPLICIT_CLUSTER: u8 = 0x3e;
const BARRIER_COUNT: u8 = 0x4c;
const ANNOTATIONS: u8 = 0x55;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;
/// In `.nv.compat`: the code needs an `a` target.
const ACCELERATED_TARGET: u8 = 0x09;
const UNBOUNDED: u64 = 0xffff_ffff;
/// The kind of annotation that marks a spill's store or load.
const SPILL: u64 = 1;
/// The releases that were seen to annotate a kernel's spills. That is undocumented, so a later one is not trusted.
const ANNOTATE_SPILLS: RangeInclusive<(u32, u32)> = (12, 9)..=(13, 5);

#[derive(Debug)]
pub struct Cubin {
    pub arch: Arch,
    /// The oldest driver that loads it, where it shows its toolkit.
    pub needs: Option<CudaVersion>,
    pub is_relocatable: bool,
    /// The sizes of spills are unknown, because a cubin does not hold them.
    pub kernels: Vec<Figures>,
    /// For each kernel, the functions with code of their own that it reaches, itself first.
    pub functions: Vec<Vec<String>>,
}

impl Cubin {
    /// As a file of its own. Relocatable code is never loaded as it is, so that has no kernels.
    pub fn module(&self, unit: &str) -> Module {
        let images = vec![Image { kind: ImageKind::MachineCode, arch: self.arch, needs: self.needs }];
        let loadable = if self.is_relocatable { &[][..] } else { &self.kernels };
        let kernels = loadable.iter().map(|kernel| kernel.symbol.clone()).collect();
        Module { unit: unit.to_owned(), images, kernels, ..Module::default() }
    }
}

/// A little-endian integer of `size` bytes.
pub fn integer(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    let mut word = [0; 8];
    word[..size].copy_from_slice(bytes.get(at..at.checked_add(size)?)?);
    Some(u64::from_le_bytes(word))
}

pub fn slice(bytes: &[u8], at: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(at).ok()?..usize::try_from(at.checked_add(length)?).ok()?)
}

pub fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) && integer(bytes, 18, 2) == Some(elf::EM_CUDA.into())
}

/// How much of `bytes` the cubin at their start takes, if they start with a sound one.
pub fn length(bytes: &[u8]) -> Option<usize> {
    Elf::parse(bytes)?.length()
}

/// Each symbol's position in the table, which is how nvdisasm names a function. A link keeps each file's copy of CUDA's
/// routines, and only the first is listed under its own name.
pub fn symbol_indexes(bytes: &[u8]) -> Option<HashMap<&str, usize>> {
    let elf = Elf::parse(bytes)?;
    let (symbols, mut names) = elf.symbols()?;
    symbols.iter().enumerate().rev().map(|(index, symbol)| Some((names.at(symbol.st_name(LE))?, index))).collect()
}

pub(crate) fn annotates_spills(toolkit: &str) -> bool {
    let mut numbers = toolkit.split('.').map_while(|part| part.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|release| ANNOTATE_SPILLS.contains(&release))
}

/// An annotation is a kind and an instruction's offset. `None` with another kind, whose size is not known.
pub fn spill_offsets(attributes: &[(u8, &[u8])]) -> Option<Vec<u64>> {
    let lists = attributes.iter().filter(|(code, _)| *code == ANNOTATIONS);
    let offset = |annotation| if integer(annotation, 0, 4)? == SPILL { integer(annotation, 4, 4) } else { None };
    lists.flat_map(|(_, list)| list.chunks(8)).map(offset).collect()
}

/// The functions that have annotated instructions. Newer toolkits annotate spills and refills, and a few others.
pub fn annotated_functions(bytes: &[u8]) -> Option<HashSet<&str>> {
    let mut annotated = HashSet::new();
    for section in Elf::parse(bytes)?.sections {
        let Some(function) = section.name.strip_prefix(".nv.info.") else { continue };
        if attributes(section.data)?.iter().any(|(code, _)| *code == ANNOTATIONS) {
            annotated.insert(function);
        }
    }
    Some(annotated)
}

pub fn parse(bytes: &[u8]) -> Result<Cubin, String> {
    match bytes.get(4..9) {
        Some([2, 1, _, _, abi @ (7 | 8)]) if is_cubin(bytes) => {
            let cubin = read(bytes, *abi).ok_or("the cubin is cut short or damaged")?;
            sizes::check(cubin.kernels.iter().map(|kernel| &kernel.symbol)).map_err(|problem| problem.to_string())?;
            Ok(cubin)
        }
        Some([class, _, _, _, abi]) => Err(format!(
            "the cubin has ELF class {class} and ABI version {abi}; only 64-bit versions 7 and 8 (CUDA 12 and 13) are known"
        )),
        _ => Err("the cubin is cut short".to_owned()),
    }
}

/// Each attribute is a format, a code, and then a two-byte value or a length and that many bytes.
pub fn attributes(mut data: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut found = Vec::new();
    while let [format, code, ..] = *data {
        let length = if format == 4 { integer(data, 2, 2)? as usize } else { 0 };
        found.push((code, if format == 4 { data.get(4..4 + length)? } else { data.get(2..4)? }));
        data = &data[4 + length..];
    }
    Some(found)
}

fn architecture(flags: u32, abi: u8, sections: &HashMap<&str, Section<'_>>) -> Option<Arch> {
    let (number, flagged) =
        if abi == 7 { (flags & 0xff, flags & 0x800 != 0) } else { (flags >> 8 & 0xff, flags & 0x8 != 0) };
    let compat = sections.get(".nv.compat").and_then(|section| attributes(section.data)).unwrap_or_default();
    let accelerated =
        flagged || compat.iter().any(|(code, value)| *code == ACCELERATED_TARGET && value.first() == Some(&1));
    // A family target shows only in the tool's recorded command line.
    let family = sections
        .get(".note.nv.tkinfo")
        .is_some_and(|note| find(note.data, format!("sm_{number}f").as_bytes()).is_some());
    (number >= 10).then_some(Arch::new(number, if family { Some('f') } else { accelerated.then_some('a') }))
}

fn extent(sides: &[u8]) -> Option<Extent> {
    let side = |axis: usize| integer(sides, axis * 4, 4).map(|side| side as u32);
    Some(Extent([side(0)?, side(1).unwrap_or(1), side(2).unwrap_or(1)]))
}

fn toolkit(sections: &HashMap<&str, Section<'_>>) -> Option<String> {
    let note = String::from_utf8_lossy(sections.get(".note.nv.tkinfo")?.data);
    Some(note.split_once(", V")?.1.split('\0').next()?.chars().take(16).collect())
}

fn read(bytes: &[u8], abi: u8) -> Option<Cubin> {
    let elf = Elf::parse(bytes)?;
    let list = &elf.sections;
    let by_name: HashMap<&str, Section<'_>> = list.iter().map(|section| (section.name, *section)).collect();
    let arch = architecture(elf.header.e_flags(LE), abi, &by_name)?;
    let relocatable = elf.header.e_type(LE) == elf::ET_REL;
    let debug = by_name.contains_key(".nv_debug_info_reg_sass");
    let toolkit = toolkit(&by_name);

    let info = attributes(by_name.get(".nv.info").map_or(&[], |section| section.data))?;
    let figure = |(code, value)| Some(((code, integer(value, 0, 4)?), integer(value, 4, 4)?));
    let per_symbol: HashMap<_, _> = info.into_iter().filter_map(figure).collect();
    let mut constants: HashMap<&str, u64> = HashMap::new();
    for section in list {
        if let Some((_, owner)) = section.name.strip_prefix(".nv.constant").and_then(|rest| rest.split_once('.')) {
            let total = constants.entry(owner).or_default();
            *total = total.saturating_add(section.size);
        }
    }

    let (symbols, mut names) = elf.symbols()?;
    let stacks = Stacks::new(|name| by_name.get(name).map_or(&[], |section| section.data), symbols);
    let mut kernels = Vec::new();
    let mut functions = Vec::new();
    let mut digests = Digests::new(&elf, arch, bytes.len());
    // Sections could overlap too, but a sound file has each attribute read once.
    let mut attribute_allowance = bytes.len();
    for (index, symbol) in symbols.iter().enumerate() {
        if symbol.st_type() != elf::STT_FUNC || symbol.st_other() & SYMBOL_IS_ENTRY == 0 || symbol.is_undefined(LE) {
            continue;
        }
        let name = names.at(symbol.st_name(LE))?;
        let section = |prefix: &str| by_name.get(format!("{prefix}.{name}").as_str());
        let code = section(".text")?;
        let figure = |code| per_symbol.get(&(code, index as u64)).copied();
        let info = section(".nv.info").map_or(&[][..], |section| section.data);
        attribute_allowance = attribute_allowance.checked_sub(info.len())?;
        let own = attributes(info)?;
        let spills = spill_offsets(&own).map(|offsets| offsets.len() as u32);
        let (digest, reached) = digests.as_mut().and_then(|digests| digests.of(index)).unzip();
        functions.push(reached.into_iter().flatten().map(|code| code[".text.".len()..].to_owned()).collect());
        let own = |wanted| own.iter().find(|(code, _)| *code == wanted).map(|(_, value)| *value);
        let threads = |code| own(code).and_then(extent).map(Extent::threads);
        let mut bounds = LaunchBounds::default();
        bounds.max_threads = threads(MAX_THREADS);
        bounds.required_threads = threads(REQUIRED_THREADS);
        let shared = section(".nv.shared").map(|section| section.size);
        // From sm_90, a linked kernel's section starts with the reserved KiB.
        let reserved = if arch.number() >= 90 && !relocatable { RESERVED_SHARED } else { 0 };
        let stack = figure(MIN_STACK_SIZE);
        kernels.push(Figures {
            symbol: name.to_owned(),
            arch: Some(arch),
            registers: Some(figure(REGISTER_COUNT).or(Some(code.info >> 24).filter(|count| *count > 0))? as u32),
            stack: stack.filter(|size| *size != UNBOUNDED).or(figure(FRAME_SIZE)),
            unbounded_stack: stack == Some(UNBOUNDED)
                || stacks.may_exceed(index as u64, stack)
                || own(CALL_STACK_SIZE).and_then(|value| integer(value, 0, 4)) == Some(UNBOUNDED),
            may_hide_stack: true,
            local: Some(section(".nv.local").map_or(0, |section| section.size)),
            static_shared: Some(shared.map_or(0, |size| size.checked_sub(reserved).unwrap_or(size))),
            constant: Some(constants.get(name).copied().unwrap_or(0)),
            module_constant: Some(by_name.get(".nv.constant3").map_or(0, |section| section.size)),
            barriers: Some(
                own(BARRIER_COUNT).and_then(|value| integer(value, 0, 1)).unwrap_or(code.flags >> 20 & 0x7f) as u32,
            ),
            launch_bounds: bounds.if_any(),
            required_block: own(REQUIRED_THREADS).and_then(extent),
            sets_own_block: own(BLOCKS_ARE_CLUSTERS).is_some(),
            cluster: own(CLUSTER_SIDES).and_then(extent),
            needs_cluster: own(EXPLICIT_CLUSTER).is_some() && own(CLUSTER_SIDES).is_none(),
            uses_dynamic_shared: (!relocatable && shared.is_none_or(|size| size == 0)).then_some(shared.is_some()),
            digest,
            spill_instructions: spills.filter(|count| *count > 0 || toolkit.as_deref().is_some_and(annotates_spills)),
            body: stubs::in_machine_code(code.data, arch),
            toolkit: toolkit.clone(),
            doubt: if debug { Some(Doubt::DebugBuild) } else { relocatable.then_some(Doubt::BeforeLink) },
            ..Figures::default()
        });
    }
    // Version 7 of the format has the toolkit's number, such as 129, in its header.
    let in_header = (abi == 7).then(|| (elf.header.e_version(LE) / 10).to_string());
    let release = toolkit.or(in_header).and_then(|version| version.parse().ok());
    Some(Cubin {
        arch,
        needs: release.map(CudaVersion::first_of_major),
        is_relocatable: relocatable,
        kernels,
        functions,
    })
}
