//! Reads a declaration's type and name, given what the names before it mean.

use std::collections::BTreeMap;
use std::ops::Range;

use nvocc_core::{Name, text};

use super::{Parameter, Type};
use crate::parse::cpp::tokens::is_word;
use crate::parse::cpp::{Tokens, is_attribute};

/// These change nothing for whoever passes the value.
const IGNORED: [&str; 13] = [
    "volatile",
    "__restrict__",
    "__restrict",
    "__grid_constant__",
    "__extension__",
    "register",
    "static",
    "inline",
    "typename",
    "struct",
    "class",
    "union",
    "enum",
];
/// The most pointers and arrays around a type. It is cloned and dropped by recursion.
const MAX_DEPTH: usize = 32;

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Meaning {
    Type(Qualified),
    Value(i64),
}

#[derive(Clone, Debug)]
pub struct Qualified {
    pub kind: Type,
    pub is_const: bool,
}

/// By qualified name.
pub type Names = BTreeMap<String, Meaning>;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub tokens: &'a Tokens<'a>,
    pub names: &'a Names,
    /// Such as `a::b::`.
    pub namespace: &'a str,
    /// Those of a template's parameters, which hide all others.
    pub arguments: &'a Names,
}

impl From<Type> for Qualified {
    fn from(kind: Type) -> Self {
        Self { kind, is_const: false }
    }
}

pub fn is_name(word: &str) -> bool {
    word.bytes().next().is_some_and(|first| is_word(first) && !first.is_ascii_digit())
}

/// Without its namespaces, which a listing mangles into it.
pub fn identifier(name: &str) -> String {
    // A longer one is a template's instance, and slow to read.
    if name.starts_with("_Z") && name.len() < 256 {
        return Name::of(name).identifier();
    }
    name.rsplit("::").next().unwrap_or(name).to_owned()
}

impl Tokens<'_> {
    pub(super) fn word(&self, index: usize) -> &str {
        std::str::from_utf8(self.text(index)).unwrap_or_default()
    }

    /// What lies between the bracket at `open` and its partner.
    pub(super) fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.after(open) - 1
    }

    /// The first `mark` outside brackets and template arguments.
    pub(super) fn find(&self, range: Range<usize>, mark: &str) -> Option<usize> {
        let mut at = range.start;
        while at < range.end && self.word(at) != mark {
            let arguments = if is_name(self.word(at)) { self.after_arguments(at) } else { None };
            at = arguments.filter(|end| *end <= range.end).unwrap_or(self.after(at));
        }
        (at < range.end).then_some(at)
    }

    pub(super) fn split(&self, mut range: Range<usize>, mark: &str) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        while !range.is_empty() {
            let end = self.find(range.clone(), mark).unwrap_or(range.end);
            pieces.push(range.start..end);
            range.start = end + 1;
        }
        pieces
    }

    /// A declaration, and the value after its `=`.
    pub(super) fn split_default(&self, range: Range<usize>) -> (Range<usize>, Option<Range<usize>>) {
        match self.find(range.clone(), "=") {
            Some(equals) => (range.start..equals, Some(equals + 1..range.end)),
            None => (range, None),
        }
    }

    pub(super) fn spelled(&self, range: Range<usize>) -> String {
        text::join(range.map(|index| self.word(index)), " ").replace(" :: ", "::")
    }
}

impl Scope<'_> {
    pub fn meaning(&self, name: &str) -> Option<&Meaning> {
        if let Some(argument) = self.arguments.get(name) {
            return Some(argument);
        }
        let outer = self.namespace.rmatch_indices("::").map(|(at, _)| &self.namespace[..at + 2]).chain([""]);
        let in_scope = outer.filter_map(|namespace| self.names.get(&format!("{namespace}{name}"))).next();
        // As after `using namespace`.
        let suffix = format!("::{name}");
        in_scope.or_else(|| self.names.iter().find(|(known, _)| known.ends_with(&suffix)).map(|(_, own)| own))
    }

    fn type_named(&self, name: &str) -> Qualified {
        let bare = name.rsplit("::").next().unwrap_or(name);
        match (Type::built_in(bare), self.meaning(name)) {
            (Some(kind), _) => kind.into(),
            (None, Some(Meaning::Type(known))) => known.clone(),
            _ => Type::of_headers(bare).unwrap_or_else(|| Type::Other(name.to_owned())).into(),
        }
    }

    /// A literal or a constant, with any sign.
    pub fn value(&self, range: Range<usize>) -> Option<i64> {
        let mut spelled = self.tokens.spelled(range).replace([' ', '(', ')'], "");
        let is_negative = spelled.starts_with('-');
        spelled.drain(..usize::from(is_negative));
        // A listing has the least value of a type as `-2147483647-1`.
        if is_negative && let Some(most) = spelled.strip_suffix("-1") {
            return Some(!(text::parse_integer(most)? as i64));
        }
        let magnitude = match (spelled.as_bytes(), self.meaning(&spelled)) {
            (_, Some(Meaning::Value(value))) => *value,
            (b"true" | b"false", _) => (spelled == "true").into(),
            ([b'\'', character, b'\''], _) => (*character).into(),
            _ => text::parse_integer(&spelled)? as i64,
        };
        Some(if is_negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// The type that a declaration starts with, and where its declarators start.
    pub fn specifiers(&self, range: Range<usize>) -> (Qualified, usize) {
        let tokens = self.tokens;
        let mut at = range.start;
        let mut keywords = Vec::new();
        let mut named = None::<Qualified>;
        let mut is_const = false;
        while at < range.end {
            let word = tokens.word(at);
            if is_attribute(word) || word == "[" && tokens.word(at + 1) == "[" {
                at = tokens.after(at + usize::from(word != "["));
                continue;
            } else if word == "const" || word == "constexpr" {
                is_const = true;
            } else if Type::is_keyword(word) {
                keywords.push(word);
            } else if !IGNORED.contains(&word) {
                if named.is_some() || !keywords.is_empty() || !is_name(word) && word != "::" {
                    break;
                }
                let start = at + usize::from(word == "::");
                at = self.name_end(start).min(range.end);
                named = Some(self.type_named(&tokens.spelled(start..at)));
                continue;
            }
            at += 1;
        }
        let mut base = match named {
            Some(named) => named,
            None if keywords.is_empty() => Type::Other(tokens.spelled(range)).into(),
            None => Type::of_keywords(&keywords).into(),
        };
        base.is_const |= is_const;
        (base, at)
    }

    /// The end of a name with its namespaces and template arguments.
    pub fn name_end(&self, mut at: usize) -> usize {
        loop {
            at = self.tokens.after_arguments(at).unwrap_or(at + 1);
            if self.tokens.word(at) != "::" {
                return at;
            }
            at += 1;
        }
    }

    /// Applies such a declarator as `*const name[4]` to a type. Also returns the name.
    pub fn declarator(&self, mut declared: Qualified, mut range: Range<usize>) -> (Qualified, Option<String>) {
        let tokens = self.tokens;
        let mut name = None;
        while !range.is_empty() {
            let mut at = range.start;
            let mut inner = 0..0;
            let mut lengths = Vec::new();
            while at < range.end {
                match tokens.word(at) {
                    "*" | "&" => declared = wrap(declared, None),
                    "const" => declared.is_const = true,
                    "[" => lengths.push(self.value(tokens.inside(at)).and_then(|length| length.try_into().ok())),
                    "(" if inner.is_empty() && matches!(tokens.word(at + 1), "*" | "&") => inner = tokens.inside(at),
                    "(" => declared = Type::Function.into(),
                    "." | "::" => declared = Type::Other(tokens.spelled(range.clone())).into(),
                    // How a listing marks a parameter whose address is taken.
                    "__val_param" => {
                        at += 1;
                        name = Some(tokens.word(at + 1).to_owned());
                    }
                    word if is_attribute(word) => at += 1,
                    word if is_name(word) && !IGNORED.contains(&word) => name = Some(word.to_owned()),
                    _ => {}
                }
                at = tokens.after(at);
            }
            declared = lengths.into_iter().rev().fold(declared, |item, length| wrap(item, Some(length.unwrap_or(0))));
            range = inner;
        }
        (declared, name)
    }

    pub fn declaration(&self, range: Range<usize>) -> (Qualified, Option<String>) {
        let (base, rest) = self.specifiers(range.clone());
        self.declarator(base, rest..range.end)
    }

    /// Those in the parentheses at `open`.
    pub fn parameters(&self, open: usize) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for range in self.tokens.split(self.tokens.inside(open), ",") {
            let (Qualified { kind, is_const }, name) = self.declaration(self.tokens.split_default(range).0);
            match kind {
                Type::Void => {}
                Type::Array { item: to, .. } => {
                    parameters.push(Parameter { name, kind: Type::Pointer { to, is_const } })
                }
                kind => parameters.push(Parameter { name, kind }),
            }
        }
        parameters
    }
}

/// An array of this length, or else a pointer.
fn wrap(Qualified { kind, is_const }: Qualified, length: Option<u32>) -> Qualified {
    let mut inner = Some(&kind);
    for _ in 0..MAX_DEPTH {
        inner = match inner {
            Some(Type::Pointer { to: next, .. } | Type::Array { item: next, .. }) => Some(next),
            _ => None,
        };
    }
    let kind = Box::new(if inner.is_some() { Type::Other("deeply nested type".to_owned()) } else { kind });
    match length {
        Some(length) => Qualified { kind: Type::Array { item: kind, length }, is_const },
        None => Type::Pointer { to: kind, is_const }.into(),
    }
}
