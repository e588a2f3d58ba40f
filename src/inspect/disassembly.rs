//! Live registers and stack traffic for each instruction and source line, from nvdisasm.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::extend_unique;
use nvocc_engine::parse::cubin;
use nvocc_engine::tools::toolkit::{executable, installed_roots};
use nvocc_engine::{Scratch, Toolkit, files, parallel_map, process};
use regex::regex;
use serde::Serialize;

use crate::{Result, bail, error};

const SPILL_MARK: &str = "SpillRefill";

#[derive(Debug, Default)]
pub struct Instruction {
    pub address: u64,
    pub text: String,
    pub live: u32,
    pub uses_stack: bool,
    pub is_spill: bool,
    /// Its own line, then each call that it was inlined into.
    places: Vec<(String, u32)>,
}

/// A call's line counts the code that was inlined there.
#[derive(Debug, Default, Serialize)]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub live_registers: u32,
    pub spill_instructions: u32,
    /// Accesses to the stack that are not spills.
    pub stack_instructions: u32,
}

pub fn find_disassembler(toolkit: Option<&Toolkit>) -> Result<PathBuf> {
    let name = executable("nvdisasm");
    let in_root = |root: PathBuf| root.join("bin").join(&name);
    let own = toolkit.into_iter().flat_map(|toolkit| [toolkit.nvcc.with_file_name(&name), in_root(toolkit.root())]);
    let mut candidates = own.chain(which::which(&name)).chain(installed_roots().into_iter().map(in_root));
    candidates.find(|path| path.is_file()).ok_or_else(|| {
        error!("`explain` needs nvdisasm, which is not beside nvcc or on PATH; `cargo nvocc toolkit install` brings it")
    })
}

/// The kernel's instructions, and whether the compiler marked its spills itself.
pub fn disassemble(tool: &Path, image: &[u8], symbol: &str, may_spill: bool) -> Result<(Vec<Instruction>, bool)> {
    let scratch = Scratch::new()?;
    let path = scratch.write("kernel.cubin", image)?;
    let index = cubin::symbol_index(image, symbol).ok_or_else(|| error!("the cubin has no symbol `{symbol}`"))?;
    // nvdisasm drops the lines when it prints live ranges, so it runs twice.
    let mut listings = parallel_map(&[&["-gi"][..], &["-lrm", "count"]], 2, |flags| {
        process::output(Command::new(tool).args(["-c", "-fun", &index.to_string()]).args(*flags).arg(&path))?.success()
    });
    let (with_counts, with_lines) = (listings.remove(1)?, listings.remove(0)?);
    let live: HashMap<u64, u32> =
        parse(&with_counts, symbol).iter().map(|instruction| (instruction.address, instruction.live)).collect();
    let mut instructions = parse(&with_lines, symbol);
    if !live.values().any(|count| *count > 0) || instructions.is_empty() {
        let tool = tool.display();
        bail!(
            "{tool} printed no live registers in a form that we know; use the one from `cargo nvocc toolkit install`"
        );
    }
    let marked = instructions.iter().any(|instruction| instruction.is_spill);
    for instruction in &mut instructions {
        instruction.live = live.get(&instruction.address).copied().unwrap_or(0);
        let has_fixed_slot =
            regex!(r"\[R1(?:\+0x[0-9a-f]+)?\]").is_match(&instruction.text) && !instruction.text.contains(".128");
        instruction.is_spill |= may_spill && !marked && instruction.uses_stack && has_fixed_slot;
    }
    Ok((instructions, marked))
}

fn parse(listing: &str, symbol: &str) -> Vec<Instruction> {
    let (mut instructions, mut places) = (Vec::new(), Vec::new());
    let (mut inside, mut places_are_used) = (false, false);
    let instruction_pattern = regex!(r"^\s*/\*([0-9a-f]+)\*/\s+\{?\s*([^;}]*)[;}](?:.*?// \|\s*([0-9]+))?");
    let place_pattern = regex!(r#"(?:File|inlined at) "(.*?)", line ([0-9]+)"#);
    for line in listing.lines() {
        if let Some(section) = line.trim_start().strip_prefix(".section").filter(|rest| rest.starts_with([' ', '\t'])) {
            inside =
                section.trim_start().strip_prefix(".text.").and_then(|name| name.split(',').next()) == Some(symbol);
        } else if inside && line.trim_start().starts_with("//##") {
            if std::mem::take(&mut places_are_used) {
                places.clear();
            }
            let named = place_pattern
                .captures_iter(line)
                .filter_map(|place| Some((place[1].to_owned(), place[2].parse().ok()?)));
            extend_unique(&mut places, named);
        } else if let Some(found) = instruction_pattern.captures(line).filter(|_| inside) {
            places_are_used = true;
            let uses_stack = regex!(r"\b(?:STL|LDL)\b").is_match(&found[2]);
            instructions.push(Instruction {
                address: u64::from_str_radix(&found[1], 16).unwrap_or(0),
                text: found[2].split("(*").next().unwrap_or_default().trim().to_owned(),
                live: found.get(3).and_then(|count| count.as_str().parse().ok()).unwrap_or(0),
                uses_stack,
                is_spill: uses_stack && line.contains(SPILL_MARK),
                places: places.clone(),
            });
        }
    }
    instructions
}

/// The kernel's own file first, then the others in the order that the code reaches them.
pub fn by_line(instructions: &[Instruction], root: &Path) -> Vec<Line> {
    let (mut files, mut lines): (Vec<&str>, BTreeMap<(usize, u32), Line>) = Default::default();
    for instruction in instructions {
        for (file, number) in instruction.places.iter().rev().filter(|(_, number)| *number > 0) {
            extend_unique(&mut files, [file.as_str()]);
            let position = files.iter().position(|known| known == file).unwrap_or(0);
            let line = lines.entry((position, *number)).or_insert_with(|| Line {
                file: files::relative(Path::new(file), root),
                line: *number,
                ..Line::default()
            });
            line.live_registers = line.live_registers.max(instruction.live);
            line.spill_instructions += u32::from(instruction.is_spill);
            line.stack_instructions += u32::from(instruction.uses_stack && !instruction.is_spill);
        }
    }
    lines.into_values().collect()
}
