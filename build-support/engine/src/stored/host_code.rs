//! Finds the host code that names recorded kernels, and takes its digest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nvocc_core::recorded::{Entry, Naming, Recorded};
use nvocc_core::{Key, Name, text};

use crate::files;
use crate::inventory::Inventory;
use crate::parse::cpp::tokens::{past_group, token, without_comments};
use crate::plan::Package;

const EXTENSIONS: [&str; 10] = ["rs", "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hpp", "py"];

/// Any package of a workspace can launch the kernels of another.
pub fn all_files(package: &Package) -> Vec<PathBuf> {
    let mut found = Inventory::of(&package.top()).files;
    found.retain(|path| files::has_any_extension(path, &EXTENSIONS) && !path.ends_with("build.rs"));
    found
}

/// Those that the file of launches at `path` names.
pub fn listed_files(recorded: &Recorded, path: &Path) -> Vec<PathBuf> {
    let names = BTreeSet::from_iter(recorded.host_code.iter().map(|own| &own.file));
    names.into_iter().map(|name| files::normalize(&path.with_file_name(name))).collect()
}

/// Which of the `sources` name the kernels of these entries. `path` is that of the file of launches.
pub fn naming<'a>(entries: impl Iterator<Item = &'a Entry>, sources: &[PathBuf], path: &Path) -> Naming {
    let names = BTreeSet::from_iter(entries.map(|entry| &entry.symbol)).into_iter().map(|symbol| Name::of(symbol));
    let kernels = BTreeMap::from_iter(names.map(|name| (name.identifier(), name.readable.contains('<'))));
    let mut naming = Naming::new();
    for source in sources {
        let whole = files::text_or_empty(source);
        let code =
            if files::has_extension(source, "py") { whole } else { without_device_code(&without_comments(&whole)) };
        let words = BTreeSet::from_iter(code.split(|c| !text::is_in_word(c)));
        let words = BTreeSet::from_iter(words.into_iter().map(spelled_plainly));
        let mut named =
            kernels.iter().filter(|(kernel, is_template)| is_named(kernel, **is_template, &words)).peekable();
        if named.peek().is_some() {
            let digest = Key::of(String::from_iter(code.split_whitespace()).as_bytes()).hex();
            let file = files::relative(source, path.parent().unwrap_or(path));
            for (kernel, _) in named {
                naming.entry(kernel.clone()).or_default().insert(file.clone(), digest[..12].to_owned());
            }
        }
    }
    naming
}

/// A typed launcher spells `vectorAdd` as `vector_add`.
fn spelled_plainly(word: &str) -> String {
    word.replace('_', "").to_lowercase()
}

/// The launcher of `blur<5>` is `blur_5`, and its symbol has `4blur` in it.
fn is_named(kernel: &str, is_template: bool, words: &BTreeSet<String>) -> bool {
    let plain = spelled_plainly(kernel);
    let next = words.range(plain.clone()..).next();
    let mangled = format!("{}{plain}", kernel.len());
    let mut symbols = words.range("z".to_owned()..);
    next.is_some_and(|word| *word == plain || is_template && word.starts_with(&plain))
        || symbols.any(|word| word.contains(&mangled))
}

/// An edit inside a kernel changes no launch. `code` has no comments.
fn without_device_code(code: &str) -> String {
    let mut kept = String::new();
    let mut rest = code;
    while let Some(start) = rest.find("__") {
        let (before, from) = rest.split_at(start);
        let is_marked = from.starts_with("__global__") || from.starts_with("__device__");
        let is_for_host_too = code[..code.len() - from.len()].trim_end().ends_with("__host__");
        if is_marked
            && !is_for_host_too
            && let Some(length) = declaration_end(from)
        {
            kept += before;
            rest = &from[length..];
        } else {
            kept += &rest[..start + 2];
            rest = &from[2..];
        }
    }
    kept + rest
}

/// `None` for one that the host has too.
fn declaration_end(code: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        let next = token(code.as_bytes(), at)?;
        at = past_group(code.as_bytes(), next.start)?;
        match &code.as_bytes()[next] {
            b"__host__" => return None,
            b";" | b"{" => return Some(at),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_host_code_is_kept() {
        for (code, host) in [
            (
                "__global__ void k(int a) { if (a) { a++; } } void f() { k<<<1, 2>>>(3); }",
                "void f() { k<<<1, 2>>>(3); }",
            ),
            ("__global__ void __launch_bounds__(64) k(); int n;", "int n;"),
            ("__host__ __device__ int f() { return 1; }", "__host__ __device__ int f() { return 1; }"),
            ("__device__ __host__ int f();", "__device__ __host__ int f();"),
            ("a__b __global__ void cut(", "a__b __global__ void cut("),
        ] {
            assert_eq!(without_device_code(code).trim(), host);
        }
    }

    #[test]
    fn a_kernel_is_named_in_any_spelling() {
        for (word, kernel, is_template, expected) in [
            ("vector_add", "vectorAdd", false, true),
            ("vector_add_twice", "vectorAdd", false, false),
            ("blur_5", "blur", true, true),
            ("_Z4blurPf", "blur", false, true),
            ("_Z7unblurPf", "blur", false, false),
        ] {
            assert_eq!(is_named(kernel, is_template, &[spelled_plainly(word)].into()), expected, "{word}");
        }
    }
}
