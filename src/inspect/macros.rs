//! The macros that `tune --define` sweeps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use nvocc_core::text;
use nvocc_core::text::is_in_word;
use nvocc_engine::files;

use crate::cli::Macro;
use crate::{Result, bail};

/// Each one compiles the whole file.
const MOST_COMBINATIONS: usize = 256;

/// Every choice of one `NAME=VALUE` for each macro.
pub fn combinations(macros: &[Macro]) -> Result<Vec<Vec<String>>> {
    let mut all = vec![Vec::new()];
    for (index, own) in macros.iter().enumerate() {
        if macros[..index].iter().any(|earlier| earlier.name == own.name) {
            bail!("--define names {0} twice; list its values once, as in {0}=16,32", own.name);
        }
        if all.len() * own.values.len() > MOST_COMBINATIONS {
            bail!("--define asks for more than the limit of {MOST_COMBINATIONS} combinations; sweep fewer at a time");
        }
        let extended = |start: &Vec<String>, value| [start.clone(), vec![format!("{}={value}", own.name)]].concat();
        all = all.iter().flat_map(|start| own.values.iter().map(move |value| extended(start, value))).collect();
    }
    Ok(all)
}

pub fn overridden(name: &str, place: &str) -> String {
    if place.starts_with("<command") {
        return format!("a -D{name} in NVCC_APPEND_FLAGS, CXX or -Xcompiler overrides --define; remove it there");
    }
    format!("{place} defines {name} too, which overrides --define; put that line between `#ifndef {name}` and `#endif`")
}

/// The preprocessor warns of a `#define` that no copy of the sources could replace, as in a Rust string.
pub fn check_not_overridden(macros: &[Macro], warnings: &[String]) -> Result<()> {
    for line in warnings.iter().flat_map(|warning| warning.lines()).filter(|line| line.contains("redefin")) {
        for Macro { name, .. } in macros {
            if line.contains(&format!("\"{name}\"")) || line.contains(&format!("'{name}'")) {
                bail!("{}", overridden(name, line.split(": ").next().unwrap_or_default()));
            }
        }
    }
    Ok(())
}

/// Refuses a macro that none of the files has.
pub fn check_mentioned(macros: &[Macro], read: &BTreeSet<PathBuf>) -> Result<()> {
    let mut unseen: Vec<&str> = macros.iter().map(|own| own.name.as_str()).collect();
    let mut defined = BTreeSet::new();
    for path in read {
        let source = files::text_or_empty(path);
        unseen.retain(|name| !text::has_word(&source, name));
        if unseen.is_empty() {
            break;
        }
        let definitions = source.split("#define ").skip(1);
        defined.extend(definitions.filter_map(|rest| rest.split(|c| !is_in_word(c)).next()).map(str::to_owned));
    }
    defined.remove("");
    let Some(name) = unseen.first() else { return Ok(()) };
    let near = text::near_matches(name, defined.iter().map(String::as_str));
    let hint = near.first().map_or("check its spelling".to_owned(), |near| format!("did you mean {near}?"));
    bail!("neither the kernel's file nor its headers mention {name}; {hint}")
}
