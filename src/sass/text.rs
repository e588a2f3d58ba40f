//! What a cubin says of a function's code, beside its instructions.

use std::collections::HashMap;

use nvocc_engine::parse::cubin;
use nvocc_engine::parse::encoding::INSTRUCTION_BYTES;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

pub type Word = [u8; INSTRUCTION_BYTES];

pub struct Text<'a> {
    pub words: &'a [Word],
    /// It, and the functions that were copied behind it, with their offsets.
    pub functions: Vec<(&'a str, u64)>,
    /// The offsets of the instructions that spill.
    pub spills: Vec<u64>,
}

/// By name. Left out is a function whose spills are not known, or into which the driver fills addresses.
pub fn of_cubin(bytes: &[u8]) -> Option<HashMap<&str, Text<'_>>> {
    let file = object::File::parse(bytes).ok()?;
    let sections: HashMap<&str, _> = file.sections().filter_map(|own| Some((own.name().ok()?, own))).collect();
    let mut functions: HashMap<_, Vec<_>> = HashMap::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        functions.entry(symbol.section_index()).or_default().push((symbol.name().ok()?, symbol.address()));
    }
    let text = |name: &str, section: &object::Section<'_, '_>| {
        let data = |prefix: &str| sections.get(format!("{prefix}.{name}").as_str()).and_then(|own| own.data().ok());
        let is_relocated = [".rel.text", ".rela.text"].into_iter().filter_map(data).any(|list| !list.is_empty());
        if is_relocated {
            return None;
        }
        let spills = cubin::spill_offsets(&cubin::attributes(data(".nv.info")?)?)?;
        let functions = functions.get(&Some(section.index()))?.clone();
        Some(Text { words: data(".text")?.as_chunks().0, functions, spills })
    };
    let code = sections.iter().filter_map(|(name, section)| Some((name.strip_prefix(".text.")?, section)));
    Some(code.filter_map(|(name, section)| Some((name, text(name, section)?))).collect())
}
