//! Readable names, stable signatures and patterns for kernel symbols.

mod enumerators;
mod index;
mod numbered;
mod pattern;
mod plain;
mod shorthands;

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use crate::sizes::MAX_NAME_BYTES;
use crate::text::is_in_word;

pub use enumerators::{Enum, label};
pub use index::Index;
pub use numbered::{Numbered, Worded};
pub use pattern::{Pattern, Spellings};
pub use shorthands::{Parameter, Shorthands};

/// CUTLASS nests far deeper than the demangler's default allows.
const MAX_NESTING: u32 = 512;
const VERSIONED_NAMESPACES: [&str; 3] = ["CUB_", "THRUST_", "_V_"];
const ANONYMOUS: &str = "(anonymous namespace)::";

#[derive(Clone, Debug)]
pub struct Name {
    /// `blur<5>`
    pub readable: String,
    /// `blur<5>(float*)`, free of everything that changes with the folder or a library version.
    pub signature: String,
}

impl Name {
    /// A signature may stand in for the symbol.
    pub fn of(symbol: &str) -> Self {
        let signature = without_volatile_namespaces(&demangle(without_static_prefix(symbol)));
        Self { readable: split_parameters(&signature.replace(ANONYMOUS, "")).0.to_owned(), signature }
    }

    /// `ns::blur`
    pub fn without_arguments(&self) -> String {
        without_template_arguments(&self.readable)
    }

    /// `(float*)`
    pub fn parameters(&self) -> &str {
        split_parameters(&self.signature).1
    }

    /// `blur`, as its definition spells it.
    pub fn identifier(&self) -> String {
        self.without_arguments().rsplit("::").next().unwrap_or_default().to_owned()
    }

    /// A template can gain or lose a parameter, but `tile<64>` never becomes `tile<128>`.
    pub fn is_instance_like(&self, other: &Self) -> bool {
        let (one, other) = (self.template_words(), other.template_words());
        let (shorter, longer) = if one.len() <= other.len() { (one, other) } else { (other, one) };
        let mut longer = longer.iter();
        shorter.iter().all(|word| longer.any(|other| other == word))
    }

    /// The words and numbers of its template arguments, whatever the types of the numbers.
    pub fn template_words(&self) -> Vec<String> {
        let arguments = self.readable.split_once('<').map_or("", |(_, arguments)| arguments);
        let mut words = plain::tokens(&format!("<{arguments}"));
        words.retain(|word| word.starts_with(is_in_word));
        words
    }
}

/// `ns::blur<*>`, if the readable name is that of an instantiation. It is also a pattern that selects them all.
pub fn template_of(name: &str) -> Option<String> {
    (name.ends_with('>') && name.contains('<')).then(|| without_template_arguments(name) + "<*>")
}

/// The symbol, or the signature where the symbol holds a namespace that names the architectures of its compile.
pub fn on_any_arch(symbol: &str) -> Cow<'_, str> {
    let is_versioned = VERSIONED_NAMESPACES.iter().any(|prefix| symbol.contains(prefix));
    if is_versioned { Name::of(symbol).signature.into() } else { symbol.into() }
}

/// Whether a kernel is CUB's or Thrust's, by its readable name and, where that is known, the file that defines it.
pub fn is_toolkits(name: &str, file: Option<&str>) -> bool {
    let is_library = |word: &str| matches!(word, "cub" | "thrust");
    let mut scopes = name.split('<').next().unwrap_or(name).rsplit("::").skip(1);
    match file {
        Some(file) => file.contains("include/cccl/") || scopes.any(is_library) && file.split('/').any(is_library),
        None => scopes.any(is_library),
    }
}

/// `-rdc` renames a static kernel to `__nv_static_<length>_<module id>_<symbol>`.
pub fn without_static_prefix(symbol: &str) -> &str {
    let inner = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    inner().unwrap_or(symbol)
}

/// Refuses to grow past the limit, since back-references let a short symbol expand without bound.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

fn demangle(symbol: &str) -> String {
    let mut out = Bounded(String::new());
    let has_rust_hash = symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.len() == 17 && hash.ends_with('E'));
    let written = if symbol.starts_with("_R") || has_rust_hash {
        rustc_demangle::try_demangle(symbol).is_ok_and(|name| write!(out, "{name:#}").is_ok())
    } else if symbol.starts_with("_Z") {
        let options = DemangleOptions::new().no_return_type().recursion_limit(MAX_NESTING);
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_NESTING))
            .is_ok_and(|parsed| parsed.structured_demangle(&mut out, &options).is_ok())
    } else {
        false
    };
    if written { out.0 } else { symbol.strip_prefix("void ").unwrap_or(symbol).to_owned() }
}

/// Drops the namespaces that hold a library's version, its architecture list or a module's hash.
fn without_volatile_namespaces(name: &str) -> String {
    let is_volatile = |word: &str| {
        let versioned =
            |prefix| word.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()));
        let inline_version = word.strip_prefix("__").is_some_and(|rest| rest.parse::<u8>().is_ok());
        VERSIONED_NAMESPACES.into_iter().any(versioned) || inline_version || word.starts_with("_INTERNAL_")
    };
    let mut stable = String::with_capacity(name.len());
    for piece in name.split_inclusive("::") {
        let scope = piece.strip_suffix("::").unwrap_or("");
        let before = scope.trim_end_matches(is_in_word);
        stable.push_str(if is_volatile(&scope[before.len()..]) { before } else { piece });
    }
    stable
}

fn split_parameters(signature: &str) -> (&str, &str) {
    let mut depth = 0usize;
    if signature.ends_with(')') {
        for (at, byte) in signature.bytes().enumerate().rev() {
            match byte {
                b')' => depth += 1,
                b'(' if depth == 1 && at > 0 => return signature.split_at(at),
                b'(' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }
    (signature, "")
}

fn without_template_arguments(name: &str) -> String {
    let (mut angles, mut parentheses) = (0usize, 0usize);
    let keep = |c: &char| {
        let outside = angles == 0 && *c != '<';
        match c {
            '(' => parentheses += 1,
            ')' => parentheses = parentheses.saturating_sub(1),
            '<' if parentheses == 0 => angles += 1,
            '>' if parentheses == 0 => angles = angles.saturating_sub(1),
            _ => {}
        }
        outside
    };
    name.chars().filter(keep).collect()
}
