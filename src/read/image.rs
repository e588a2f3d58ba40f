//! What one image that a program has loaded says of its kernels and variables.

use std::collections::HashMap;

use nvocc_core::Figures;
use nvocc_engine::parse::cubin::{self, Cubin, integer};
use nvocc_engine::parse::ptx;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

// The attributes of a kernel that describe one parameter. The second form is for large ones.
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;

fn elf(bytes: &[u8]) -> Option<ElfFile64<'_, LittleEndian>> {
    ElfFile64::parse(bytes).ok()
}

/// Of the kernels of a cubin or of PTX. Empty for anything else.
pub fn symbols(image: &[u8]) -> Vec<String> {
    match cubin::parse(image) {
        Ok(cubin) => cubin.kernels.into_iter().map(|kernel| kernel.symbol).collect(),
        Err(_) => ptx::parse(image).unwrap_or_default().entries.into_iter().map(|entry| entry.symbol).collect(),
    }
}

/// A cubin's, by symbol. `parsed` is of these bytes.
pub fn kernels(parsed: Cubin, bytes: &[u8]) -> HashMap<String, Figures> {
    let annotated = cubin::annotated_functions(bytes);
    let mut kernels = HashMap::new();
    for mut figures in parsed.kernels {
        // A cubin holds no spill sizes. But spills go to the stack, or on request to shared memory with an annotation.
        let has_no_stack = figures.stack == Some(0) && !figures.unbounded_stack && figures.doubt.is_none();
        let is_plain = annotated.as_ref().is_some_and(|annotated| !annotated.contains(figures.symbol.as_str()));
        if has_no_stack && (figures.static_shared == Some(0) || is_plain) {
            (figures.spill_stores, figures.spill_loads) = (Some(0), Some(0));
            (figures.callee_spill_stores, figures.callee_spill_loads) = (Some(0), Some(0));
        }
        kernels.insert(figures.symbol.clone(), figures);
    }
    kernels
}

/// The numbers of two architectures: that of the PTX which a cubin was made from, and its own.
pub fn archs(bytes: &[u8]) -> Option<[u32; 2]> {
    let file = elf(bytes)?;
    let flags = file.elf_header().e_flags(LittleEndian);
    if file.elf_header().e_ident().abi_version == 7 {
        return Some([flags >> 16 & 0xff, flags & 0xff]);
    }
    let note = [".note.nv.cuinfo", ".note.nv.cuver"].into_iter().find_map(|name| file.section_by_name(name))?;
    Some([integer(note.data().ok()?, 26, 2)? as u32, flags >> 8 & 0xff])
}

/// The offset and the size of each of a kernel's parameters.
pub fn parameters(bytes: &[u8], symbol: &str) -> Option<Vec<[usize; 2]>> {
    let file = elf(bytes)?;
    let mut found = Vec::new();
    for (code, value) in cubin::attributes(file.section_by_name(&format!(".nv.info.{symbol}"))?.data().ok()?)? {
        let size = match code {
            PARAMETER => integer(value, 8, 4)? >> 18,
            LARGE_PARAMETER => integer(value, 8, 2)?,
            _ => continue,
        };
        found.push([integer(value, 6, 2)? as usize, size as usize]);
    }
    found.sort();
    Some(found)
}

/// The size of a `__device__` or `__constant__` variable, and its first value where that is not all zeros.
pub fn variable<'a>(bytes: &'a [u8], name: &str) -> Option<(usize, &'a [u8])> {
    let file = elf(bytes)?;
    let symbol = file.symbols().find(|own| own.name() == Ok(name) && own.kind() != SymbolKind::Text)?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let value = cubin::slice(section.data().ok()?, symbol.address(), symbol.size());
    Some((symbol.size().try_into().ok()?, value.unwrap_or_default()))
}
