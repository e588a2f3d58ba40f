//! Signatures from the listing that cicc writes beside the PTX. It is C, with every macro and template expanded.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::names::{self, Enum};
use nvocc_core::{Name, text};

use super::declarator::identifier;
use super::layout::Layouts;
use super::reader::Reader;
use super::{Parameter, Signatures, Type};
use crate::parse::commands::{STUB, Step};
use crate::parse::cpp::Tokens;
use crate::parse::cpp::tokens::word_end;

/// The listing that `cicc` wrote, if it is still there, and the signatures in it. `file` reads one by cicc's name for it.
pub fn of_step(cicc: &Step, file: impl Fn(&str) -> Option<Vec<u8>>) -> Option<(Vec<u8>, Signatures)> {
    let listing = file(cicc.value("--gen_device_file_name")?)?;
    let signatures = read(&listing, &cicc.value(STUB).and_then(file).unwrap_or_default());
    Some((listing, signatures))
}

/// `stub` is the file that cicc writes for the host code. A listing that cannot be read gives no signature.
pub fn read(listing: &[u8], stub: &[u8]) -> Signatures {
    let Some(tokens) = Tokens::of(listing) else { return Signatures::default() };
    let reader = Reader::read(&tokens);
    let (layouts, host_names) = (Layouts::of(&reader, listing), host_names(stub));
    let enums: BTreeMap<String, _> = reader.enums.iter().map(|(tag, own)| (readable(tag), own)).collect();
    let (mut found, mut for_labels) = (Signatures::default(), None);
    for kernel in &reader.kernels {
        let symbol = tokens.spelled(kernel.name.clone());
        let mut parameters = reader.scope("").parameters(kernel.name.end);
        let name = host_names.get(&symbol).cloned().unwrap_or_else(|| Name::of(&symbol));
        let in_cpp = Some(innermost_types(&name)).filter(|types| types.len() == parameters.len()).unwrap_or_default();
        for (index, Parameter { name, kind }) in parameters.iter_mut().enumerate() {
            *name = name.as_deref().and_then(written_name);
            let (kind, in_cpp) = (kind.innermost_mut(), in_cpp.get(index).map_or("", String::as_str));
            match kind {
                Type::Struct { name, size } => {
                    *size = layouts.size(name);
                    *name = readable(name);
                }
                Type::Enum { name, .. } => *name = readable(name),
                // The listing has an enum with a stated base as that base, and `__int128` as `long long`.
                Type::Scalar(integer) if enums.contains_key(in_cpp) => {
                    *kind = Type::Enum { name: in_cpp.to_owned(), integer: *integer }
                }
                _ if in_cpp.ends_with("__int128") => *kind = Type::of_keywords(&Vec::from_iter(in_cpp.split(' '))),
                _ => {}
            }
            if let Type::Enum { name, .. } = kind
                && !found.enums.contains_key(name)
                && let Some(enumerators) = enums.get(name)
            {
                let enumerators = enumerators.iter().map(|(name, value)| (identifier(name), *value));
                found.enums.insert(name.clone(), enumerators.collect());
            }
        }
        if name.readable.contains('(') {
            let enums = for_labels.get_or_insert_with(|| exact_enums(&reader));
            found.labels.extend(names::label(&name.readable, enums).map(|label| (symbol.clone(), label)));
        }
        found.kernels.insert(symbol, parameters);
    }
    found
}

/// Those whose every name and value is the source's. The listing renames the enumerators within a function.
fn exact_enums(reader: &Reader<'_>) -> Vec<Enum> {
    let exact = reader.enums.iter().filter(|(tag, _)| !tag.starts_with("_ZZ") && !reader.unread_enums.contains(tag));
    let spelled = |own: &[(String, i64)]| own.iter().map(|(name, value)| (readable(name), *value)).collect();
    let mut enums: Vec<Enum> =
        exact.map(|(tag, own)| Enum { name: readable(tag), enumerators: spelled(own) }).collect();
    // A readable name leaves out unnamed namespaces, so two enums can share one.
    let names: Vec<String> = reader.enums.keys().map(|tag| readable(tag)).collect();
    enums.retain(|own| names.iter().filter(|name| **name == own.name).count() == 1);
    enums
}

fn readable(tag: &str) -> String {
    Name::of(tag).readable
}

/// The mangled name that each `extern "C"` kernel would have, by its identifier.
fn host_names(stub: &[u8]) -> HashMap<String, Name> {
    let mut symbols: Vec<&[u8]> =
        text::ends_of(stub, "__device_stub_").map(|at| &stub[at..word_end(stub, at)]).collect();
    symbols.sort();
    symbols.dedup();
    symbols.into_iter().map(|symbol| Name::of(&text::lossy(symbol))).map(|name| (name.identifier(), name)).collect()
}

/// Of each parameter, without `const` and pointers.
fn innermost_types(name: &Name) -> Vec<String> {
    let signature = name.parameters().replace("(anonymous namespace)::", "");
    let list = signature.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
    let bare = |spelled: &str| spelled.replace(" const", "").replace(" volatile", "").replace(['*', '&'], "");
    text::split_list(list).into_iter().map(bare).collect()
}

/// The listing calls a parameter without a name `__T3`, and one of a pack `__2_786_69_rest`.
fn written_name(name: &str) -> Option<String> {
    if name.strip_prefix("__T").is_some_and(|number| number.parse::<u32>().is_ok()) {
        return None;
    }
    let is_numbered = name.strip_prefix("__").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    Some(if is_numbered { name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_') } else { name }.to_owned())
}
