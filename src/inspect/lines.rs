//! Live registers and stack traffic for each source line.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::extend_unique;
use nvocc_engine::files;
use serde::Serialize;

use crate::sass::listing::Instruction;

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

/// The kernel's own file first, then the others in the order that the code reaches them.
pub fn by_line(instructions: &[Instruction<'_>], root: &Path) -> Vec<Line> {
    let (mut files, mut lines): (Vec<&str>, BTreeMap<(usize, u32), Line>) = Default::default();
    for instruction in instructions {
        for (file, number) in instruction.places.iter().rev().filter(|(_, number)| *number > 0) {
            extend_unique(&mut files, [*file]);
            let position = files.iter().position(|known| *known == *file).unwrap_or(0);
            let line = lines.entry((position, *number)).or_insert_with(|| Line {
                file: files::relative(Path::new(file), root),
                line: *number,
                ..Line::default()
            });
            line.live_registers = line.live_registers.max(instruction.live);
            line.spill_instructions += u32::from(instruction.is_spill);
            line.stack_instructions += u32::from(instruction.uses_stack() && !instruction.is_spill);
        }
    }
    lines.into_values().collect()
}
