//! Writes a kernel's listing from a listing of single instructions.
//!
//! nvdisasm takes its time for each instruction and for each run, and three in four of a project's instructions are
//! repeats. So it gets each of them once, as raw code.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use nvocc_engine::parse::encoding::INSTRUCTION_BYTES;

use super::listing::{Instruction, LOCAL_LABEL, SPILL_MARK};
use super::text::{Text, Word};

/// The address of raw code. A branch backwards must not lead below 0.
pub const BASE: u64 = 1 << 30;

#[derive(Default)]
pub struct Dictionary<'a>(HashMap<Word, Instruction<'a>>);

impl<'a> Dictionary<'a> {
    /// `listing` is that of `words`, at [`BASE`].
    pub fn add(&mut self, words: &[Word], listing: &'a str) {
        for instruction in listing.lines().map(str::trim_start).filter_map(Instruction::parse) {
            let index = instruction.address.wrapping_sub(BASE) as usize / INSTRUCTION_BYTES;
            self.0.extend(words.get(index).map(|word| (*word, instruction)));
        }
    }

    /// `None` where raw code does not show enough, as for a jump table.
    pub fn listing(&self, kernel: &str, text: &Text<'_>) -> Option<String> {
        let instructions: Vec<&Instruction<'_>> =
            text.words.iter().map(|word| self.0.get(word)).collect::<Option<_>>()?;
        if instructions.iter().any(|own| own.is_indirect_branch() || own.operation == "JMP") {
            return None;
        }
        let addresses = || (0u64..).step_by(INSTRUCTION_BYTES).zip(&instructions);
        let mut labels: BTreeMap<u64, String> =
            text.functions.iter().map(|(name, at)| (*at, (*name).to_owned())).collect();
        for (_, target) in addresses().filter_map(|(address, own)| branch(own, address)) {
            labels.entry(target).or_insert_with(|| format!("{LOCAL_LABEL}{target}"));
        }
        let mut listing = format!(".section .text.{kernel}\n");
        let spills = BTreeSet::from_iter(&text.spills);
        for (address, instruction) in addresses() {
            if let Some(label) = labels.get(&address) {
                writeln!(listing, "{label}:").ok()?;
            }
            match branch(instruction, address) {
                Some((before, target)) => writeln!(listing, "/*{address:x}*/ {before} `({});", labels[&target]),
                None if spills.contains(&address) => {
                    writeln!(listing, "/*{address:x}*/ {} (*{SPILL_MARK}*);", instruction.text)
                }
                None => writeln!(listing, "/*{address:x}*/ {};", instruction.text),
            }
            .ok()?;
        }
        Some(listing)
    }
}

/// For a relative branch or call that stands at `address`: its text before the target, and the target.
fn branch<'a>(instruction: &Instruction<'a>, address: u64) -> Option<(&'a str, u64)> {
    if instruction.operation != "BRA" && !instruction.opcode.starts_with("CALL.REL") {
        return None;
    }
    let (before, target) = instruction.text.rsplit_once(" 0x")?;
    Some((before, u64::from_str_radix(target, 16).ok()?.wrapping_sub(instruction.address).wrapping_add(address)))
}
