//! Reads nvdisasm's text.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use nvocc_engine::parse::encoding::INSTRUCTION_BYTES;
use regex::regex;

pub const SPILL_MARK: &str = "SpillRefill";
const TARGETS_MARK: &str = "BRANCH_TARGETS ";
pub const LOCAL_LABEL: &str = ".L_";
/// How far before its use the `MOV` of an address is looked for.
const LOOK_BACK: usize = 64;

/// The sections of code, by the name of their function.
#[derive(Default)]
pub struct Listing<'a>(HashMap<&'a str, Code<'a>>);

/// A kernel and what it calls.
#[derive(Clone, Default)]
pub struct Code<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// Each with the index of the instruction that follows it. A function's name is one too.
    pub labels: Vec<(&'a str, usize)>,
}

#[derive(Clone, Default)]
pub struct Instruction<'a> {
    pub address: u64,
    /// All of it, such as `@!P0 LDG.E.64 R2, [R2.64]`.
    pub text: &'a str,
    /// `!P0`
    pub guard: Option<&'a str>,
    /// `LDG.E.64`
    pub opcode: &'a str,
    /// `LDG`
    pub operation: &'a str,
    pub operands: &'a str,
    /// The labels of a jump table.
    pub table: &'a str,
    pub is_spill: bool,
    /// With `-gi`: its own file and line, then each call that it was inlined into.
    pub places: Arc<[(&'a str, u32)]>,
    /// With `-lrm count`.
    pub live: u32,
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut sections: Vec<(&str, Code<'_>)> = Vec::new();
        let mut places = Arc::default();
        let mut next_places = Vec::new();
        for line in text.lines().map(str::trim_start) {
            if let Some(section) = line.strip_prefix(".section").filter(|rest| rest.starts_with([' ', '\t'])) {
                let name = section.trim_start().strip_prefix(".text.").and_then(|name| name.split(',').next());
                sections.push((name.unwrap_or_default(), Code::default()));
                places = Arc::default();
            } else if line.starts_with("//##") {
                let found = regex!(r#"(?:File|inlined at) "(.*?)", line ([0-9]+)"#).captures_iter(line);
                let found = found.filter_map(|place| Some((place.get(1)?.as_str(), place[2].parse().ok()?)));
                nvocc_core::extend_unique(&mut next_places, found);
            } else if let Some((_, code)) = sections.last_mut() {
                if let Some(instruction) = Instruction::parse(line) {
                    if !next_places.is_empty() {
                        places = std::mem::take(&mut next_places).into();
                    }
                    code.instructions.push(Instruction { places: Arc::clone(&places), ..instruction });
                } else if let Some(label) = line.split_whitespace().next().and_then(|word| word.strip_suffix(':'))
                    && !label.starts_with(".text.")
                {
                    code.labels.push((label, code.instructions.len()));
                }
            }
        }
        Self(sections.into_iter().map(|(name, code)| (name, code.without_padding())).collect())
    }

    /// These functions, one after another. `None` if one is missing or has no instruction.
    pub fn code(&self, functions: &[impl AsRef<str>]) -> Option<Code<'a>> {
        let mut whole = Code::default();
        for function in functions {
            let own = self.0.get(function.as_ref()).filter(|code| !code.instructions.is_empty())?;
            whole.labels.extend(own.labels.iter().map(|(label, at)| (*label, at + whole.instructions.len())));
            whole.instructions.extend_from_slice(&own.instructions);
        }
        (!whole.instructions.is_empty()).then_some(whole)
    }

    pub fn functions(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }
}

impl<'a> Code<'a> {
    /// A section ends with a branch to itself, and is filled with `NOP`.
    fn without_padding(mut self) -> Self {
        while self.instructions.pop_if(|last| last.operation == "NOP").is_some() {}
        let last = self.instructions.len().wrapping_sub(1);
        self.instructions.pop_if(|own| own.label().is_some_and(|label| self.labels.contains(&(label, last))));
        self.labels.retain(|(_, at)| *at < self.instructions.len());
        self
    }

    /// The name and the start of each function.
    pub fn functions(&self) -> impl Iterator<Item = (&'a str, usize)> {
        self.labels.iter().copied().filter(|(label, _)| !label.starts_with(LOCAL_LABEL))
    }

    /// The labels that a listing shows above an instruction. The kernel's own name is not one.
    pub fn labels_before(&self, index: usize) -> impl Iterator<Item = &'a str> {
        let from_here = &self.labels[self.labels.partition_point(|(_, at)| *at < index.max(1))..];
        from_here.iter().take_while(move |(_, at)| *at == index).map(|(label, _)| *label)
    }

    /// Its instructions and labels, without what an unrelated edit changes.
    pub fn normalized(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let moves = BTreeSet::from_iter((0..self.instructions.len()).filter_map(|index| self.move_of_address(index)));
        for (index, instruction) in self.instructions.iter().enumerate() {
            lines.extend(self.labels_before(index).map(|label| format!("{}:", normalized(label))));
            let text = if moves.contains(&index) { "MOV R, address".to_owned() } else { normalized(instruction.text) };
            lines.push(format!("    {text}{}", if instruction.is_spill { "  // spill" } else { "" }));
        }
        lines
    }

    /// The `MOV` that gives a call its return address, or a load its slot among the module's addresses.
    fn move_of_address(&self, user: usize) -> Option<usize> {
        let instruction = &self.instructions[user];
        let (start, end) = match instruction.operands.split_once("c[0x4][R") {
            Some((_, register)) => (format!("R{}, 0x", register.strip_suffix(']')?), String::new()),
            None if instruction.is_call() => {
                (String::new(), format!(" {:#x}", instruction.address.wrapping_add(INSTRUCTION_BYTES as u64)))
            }
            None => return None,
        };
        (user.saturating_sub(LOOK_BACK)..user).rfind(|index| {
            let Instruction { opcode, operands, .. } = &self.instructions[*index];
            *opcode == "MOV" && operands.starts_with(&start) && operands.trim_end().ends_with(&end)
        })
    }

    /// For a toolkit that does not mark spills. An array's accesses have an index, or are wide.
    pub fn take_fixed_slots_for_spills(&mut self) {
        for own in self.instructions.iter_mut().filter(|own| own.uses_stack()) {
            own.is_spill = regex!(r"\[R1(?:\+0x[0-9a-f]+)?\]").is_match(own.operands) && !own.has("128");
        }
    }
}

impl<'a> Instruction<'a> {
    /// `/*0070*/  @P0 STL [R1], R4  (*"SpillRefill"*);  // | 12 |`
    pub fn parse(line: &'a str) -> Option<Self> {
        let (address, rest) = line.strip_prefix("/*")?.split_once("*/")?;
        let (statement, comment) = rest.split_once([';', '}'])?;
        let (text, annotation) = statement.split_once("(*").unwrap_or((statement, ""));
        let text = text.trim_matches([' ', '\t', '{']);
        let guarded = text.strip_prefix('@').and_then(|rest| rest.split_once(' '));
        let (guard, rest) = guarded.map_or((None, text), |(guard, rest)| (Some(guard), rest.trim_start()));
        let (opcode, operands) = rest.split_once(' ').unwrap_or((rest, ""));
        let table = annotation.split_once(TARGETS_MARK).and_then(|(_, labels)| labels.split('"').next());
        let live = comment.split_once("// |").and_then(|(_, columns)| columns.split('|').next()?.trim().parse().ok());
        Some(Self {
            address: u64::from_str_radix(address, 16).ok()?,
            text,
            guard,
            opcode,
            operation: opcode.split('.').next()?,
            operands,
            table: table.unwrap_or_default(),
            is_spill: annotation.contains(SPILL_MARK),
            places: Arc::default(),
            live: live.unwrap_or(0),
        })
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.opcode.split('.').skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// The label or function that it names.
    pub fn label(&self) -> Option<&'a str> {
        self.operands.rsplit_once("`(")?.1.strip_suffix(')')
    }

    /// A call to a label within its function is a branch.
    pub fn is_call(&self) -> bool {
        self.operation == "CALL" && !self.label().is_some_and(|label| label.starts_with(LOCAL_LABEL))
    }

    pub fn is_indirect_branch(&self) -> bool {
        matches!(self.operation, "BRX" | "BRXU" | "JMX")
    }

    pub fn uses_stack(&self) -> bool {
        matches!(self.operation, "LDL" | "STL")
    }
}

/// Without the numbers of registers and labels, and without addresses in the code or in the module's banks.
fn normalized(text: &str) -> String {
    let text = regex!(r"\b(U?[RP]|B|SB)[0-9]+\b").replace_all(text, "$1").replace(".reuse", "");
    let text = regex!(r"\.L_x_[0-9]+").replace_all(&text, "label");
    let text = regex!(r"\$[^$]+\$").replace(&text, "");
    let text = regex!(r"(c\[0x[234]\])\[0x[0-9a-f]+\]").replace_all(&text, "$1[..]");
    regex!(r"((?:RET|BRX)\S* R).*").replace(&text, "$1").into_owned()
}
