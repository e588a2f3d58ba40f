//! Finds the inline namespaces and the default template arguments around some kernels, for selectors.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::names::{Parameter, Shorthands};
use nvocc_core::{Measurement, names, text};

use crate::files;
use crate::parse::cpp::tokens::{is_word, tokens_from, without_comments};
use crate::plan::Inclusion;

/// From the files that define them, and what those include.
pub fn of<'a>(kernels: impl IntoIterator<Item = &'a Measurement>, root: &Path) -> Shorthands {
    let may_be_shortened =
        |kernel: &&Measurement| kernel.name.contains(['<', ':']) && !names::is_toolkits(&kernel.name, None);
    let defining = kernels.into_iter().filter(may_be_shortened).flat_map(|kernel| &kernel.definition);
    let defining: BTreeSet<&String> = defining.map(|at| &at.file).collect();
    let mut paths: BTreeSet<PathBuf> = defining.into_iter().map(|file| root.join(file)).collect();
    let mut inclusion = Inclusion::new(vec![root.to_owned()]);
    for path in paths.clone() {
        paths.extend(inclusion.reach(&path));
    }
    let mut found = Shorthands::default();
    paths.iter().for_each(|path| add(&files::text_or_empty(path), &mut found));
    found
}

fn add(source: &str, found: &mut Shorthands) {
    let source = without_comments(source).into_bytes();
    let tokens: Vec<&[u8]> = tokens_from(&source, 0).collect();
    for start in 0..tokens.len() {
        match &tokens[start..] {
            [b"inline", b"namespace", name, ..] | [b"::", b"inline", name, ..] => {
                found.inline_namespaces.insert(text::lossy(name));
            }
            [b"template", b"<", rest @ ..] => {
                let (parameters, after) = parameters(rest);
                if parameters.iter().any(|parameter| parameter.default.is_some())
                    && let Some(name) = declared(after)
                {
                    found.templates.insert(text::lossy(name), parameters);
                }
            }
            _ => {}
        }
    }
}

/// A template's parameters, and the tokens after their list.
fn parameters<'t, 'a>(tokens: &'t [&'a [u8]]) -> (Vec<Parameter>, &'t [&'a [u8]]) {
    let mut list = Vec::new();
    let mut current = Parameter::default();
    let mut depth = 0usize;
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            b"," | b">" if depth == 0 => {
                list.push(std::mem::take(&mut current));
                if token == b">" {
                    return (list, &tokens[at + 1..]);
                }
                continue;
            }
            b";" => break,
            b"<" | b"(" => depth += 1,
            b">" | b")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        match &mut current.default {
            Some(default) => *default += &format!(" {}", text::lossy(token)),
            None if token == b"=" && depth == 0 => current.default = Some(String::new()),
            None => current.name = text::lossy(token),
        }
    }
    (Vec::new(), &[])
}

/// The name of the class or function: before its body or its bases, or before its last parentheses.
fn declared<'a>(tokens: &[&'a [u8]]) -> Option<&'a [u8]> {
    let mut name = None;
    let mut depth = 0usize;
    let mut has_parameters = false;
    for pair in tokens.windows(2).take_while(|pair| !matches!(pair[0], b"{" | b";" | b":" | b"=")) {
        match pair[0] {
            b"(" => depth += 1,
            b")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && is_word(pair[0][0]) && (pair[1] == b"(" || !has_parameters) {
            name = Some(pair[0]);
            has_parameters = pair[1] == b"(";
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use nvocc_core::{Pattern, Spellings};

    use super::*;

    #[test]
    fn a_selector_matches_a_name_as_it_can_be_written() {
        let source = "namespace lib { inline namespace v2 { template <int N, int M = 2> struct Tile {};
            template <class T, int U = 4, class A = T> __global__ void __launch_bounds__(64) big(T* a = 0) {} } }";
        let mut shorthands = Shorthands::default();
        add(source, &mut shorthands);
        for (name, pattern, expected) in [
            ("lib::v2::big<float, 4, float>(float*)", "lib::big<float>", true),
            ("lib::v2::big<float, 4, float>(float*)", "lib::v2::big<float, 4>", true),
            ("lib::v2::big<float, 8, float>(float*)", "lib::big<float>", false),
            ("lib::v2::big<float, 4, double>(float*)", "lib::big<float, 4>", false),
            ("lib::detail::big<float, 4, float>(float*)", "lib::big<float>", false),
            ("run<lib::v2::Tile<64, 2> >()", "run<lib::Tile<64>>", true),
            ("map<&twice(float)>(float*)", "map<twice>", true),
            ("map<&ns::twice<float>(float), 3>(float*)", "map<&ns::twice<float>, 3>", true),
            ("map<&twice(float)>(float*)", "map<square>", false),
            ("map<float(int)>(float*)", "map<float>", false),
        ] {
            assert_eq!(
                Pattern::new(pattern).matches(&Spellings::with(name, None, &shorthands)),
                expected,
                "{pattern} on {name}"
            );
        }
    }
}
