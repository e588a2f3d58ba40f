//! Walks the declarations of a listing or a source, for its types, its constants and its kernels.

use std::collections::BTreeMap;
use std::ops::Range;

use super::declarator::{Meaning, Names, Qualified, Scope, identifier, is_name};
use super::{Scalar, Type};
use crate::parse::cpp::{Tokens, is_attribute};

const MAX_NESTING: usize = 64;
static NO_ARGUMENTS: Names = Names::new();

pub struct Reader<'a> {
    pub tokens: &'a Tokens<'a>,
    names: Names,
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
    /// Those with a value that is an expression, which was taken for the next number.
    pub unread_enums: Vec<String>,
    /// The name and the opening brace of each struct and union, in their order.
    pub structs: Vec<(String, Body)>,
    pub kernels: Vec<Kernel>,
}

pub struct Body {
    pub open: usize,
    pub is_union: bool,
}

/// A definition, or an explicit instantiation.
pub struct Kernel {
    pub namespace: String,
    /// With any namespaces and template arguments that it is written with.
    pub name: Range<usize>,
    /// The list after `template`. It is empty for an instantiation or a specialization.
    pub template: Option<Range<usize>>,
    pub is_extern_c: bool,
    /// It has `__cluster_dims__()`.
    pub needs_cluster: bool,
}

#[derive(Clone, Default)]
struct Place {
    namespace: String,
    is_extern_c: bool,
    depth: usize,
}

/// The marks of one declaration, outside all brackets.
#[derive(Default)]
struct Outline {
    end: usize,
    template: Option<Range<usize>>,
    /// `typedef` or `using`.
    alias: Option<usize>,
    /// `struct`, `enum` or the like, where a body follows, and that body's brace.
    definition: Option<(usize, usize)>,
    /// The first parenthesis that is no attribute's, and where the name before it starts.
    parameters: Option<(usize, usize)>,
    is_kernel: bool,
    has_body: bool,
}

impl<'a> Reader<'a> {
    pub fn read(tokens: &'a Tokens<'a>) -> Self {
        let (names, enums) = (Names::new(), BTreeMap::new());
        let mut reader =
            Self { tokens, names, enums, unread_enums: Vec::new(), structs: Vec::new(), kernels: Vec::new() };
        reader.block(0..tokens.texts.len(), &Place::default());
        reader
    }

    pub fn scope<'s>(&'s self, namespace: &'s str) -> Scope<'s> {
        Scope { tokens: self.tokens, names: &self.names, namespace, arguments: &NO_ARGUMENTS }
    }

    fn block(&mut self, Range { start: mut at, end }: Range<usize>, place: &Place) {
        let tokens = self.tokens;
        while at < end && place.depth < MAX_NESTING {
            let keyword = at + usize::from(tokens.word(at) == "inline");
            let is_linkage = tokens.word(at) == "extern" && tokens.word(at + 1).starts_with('"');
            let is_extern_c = if is_linkage { tokens.word(at + 1) == "\"C\"" } else { place.is_extern_c };
            let here = Place { is_extern_c, ..place.clone() };
            let outline = self.outline(at..end);
            if is_linkage && tokens.word(at + 2) == "{" {
                self.block(tokens.inside(at + 2), &here.within(""));
            } else if tokens.word(keyword) == "namespace" && outline.has_body {
                let open = tokens.find(at..outline.end, "{").unwrap_or(at);
                self.block(tokens.inside(open), &here.within(&tokens.spelled(keyword + 1..open)));
            } else {
                self.declaration(at, &outline, &here);
            }
            at = outline.end;
        }
    }

    fn outline(&self, Range { start: mut at, end }: Range<usize>) -> Outline {
        let tokens = self.tokens;
        let mut outline = Outline::default();
        let mut key = None;
        let mut name = at;
        while at < end && !outline.has_body && tokens.word(at) != ";" {
            let mut next = tokens.after(at);
            match tokens.word(at) {
                "template" => {
                    next = tokens.after_arguments(at).unwrap_or(next);
                    outline.template = Some((at + 2).min(next - 1)..next - 1);
                }
                "typedef" | "using" => outline.alias = Some(at),
                "__global__" => outline.is_kernel = true,
                "struct" | "class" | "union" | "enum" if at == 0 || tokens.word(at - 1) != "enum" => key = Some(at),
                "(" => {
                    outline.parameters.get_or_insert((name, at));
                    key = None;
                }
                "{" => match key.take() {
                    Some(key) => outline.definition = Some((key, at)),
                    None => outline.has_body = true,
                },
                word if is_attribute(word) => next = tokens.after(next),
                word if outline.is_kernel && outline.parameters.is_none() && is_name(word) => {
                    name = at;
                    next = self.scope("").name_end(at);
                }
                _ => {}
            }
            at = next;
        }
        outline.end = (at + usize::from(!outline.has_body)).min(end);
        outline
    }

    fn declaration(&mut self, start: usize, outline: &Outline, place: &Place) {
        let (tokens, end) = (self.tokens, outline.end - 1);
        if outline.is_kernel {
            let is_instantiation = outline.template.as_ref().is_some_and(Range::is_empty);
            if let Some((name, open)) = outline.parameters
                && (outline.has_body || is_instantiation)
            {
                let is_empty_cluster = |at: usize| tokens.word(at) == "__cluster_dims__" && tokens.word(at + 2) == ")";
                self.kernels.push(Kernel {
                    namespace: place.namespace.clone(),
                    name: name..open,
                    template: outline.template.clone(),
                    is_extern_c: place.is_extern_c,
                    needs_cluster: (start..name).any(is_empty_cluster),
                });
            }
            return;
        }
        if outline.template.is_some() {
            return;
        }
        let defined = outline.definition.map(|(key, open)| (self.define(key, open, place).into(), tokens.after(open)));
        let scope = self.scope(&place.namespace);
        let mut found = Vec::new();
        match outline.alias {
            Some(at) if tokens.word(at) == "typedef" => {
                let (base, rest): (Qualified, _) = defined.unwrap_or_else(|| scope.specifiers(at + 1..end));
                for range in tokens.split(rest..end, ",") {
                    let (declared, name) = scope.declarator(base.clone(), range);
                    found.extend(name.map(|name| (name, Meaning::Type(declared))));
                }
            }
            Some(at) if tokens.word(at + 2) == "=" => {
                found.push((tokens.word(at + 1).to_owned(), Meaning::Type(scope.declaration(at + 3..end).0)));
            }
            None if outline.parameters.is_none() && !outline.has_body && defined.is_none() => {
                let (named, value) = tokens.split_default(start..end);
                let name = tokens.word(named.end.saturating_sub(1)).to_owned();
                match value {
                    Some(value) => found.extend(scope.value(value).map(|value| (name, Meaning::Value(value)))),
                    None if named.len() == 2 && matches!(tokens.word(start), "struct" | "class" | "union") => {
                        let kind = Type::Struct { name: format!("{}{name}", place.namespace), size: None };
                        found.push((name, Meaning::Type(kind.into())));
                    }
                    None => {}
                }
            }
            _ => {}
        }
        for (name, meaning) in found {
            // A listing has `std::size_t` under a mangled name, as an `unsigned long`.
            let built_in = if name.contains("_t") { Type::built_in(&identifier(&name)) } else { None };
            let meaning = built_in.map_or(meaning, |kind| Meaning::Type(kind.into()));
            self.names.insert(format!("{}{name}", place.namespace), meaning);
        }
    }

    /// The struct or enum whose keyword and brace these are. One without a name takes that of its typedef.
    fn define(&mut self, key: usize, open: usize, place: &Place) -> Type {
        let tokens = self.tokens;
        let colon = tokens.find(key..open, ":");
        let mut head = (key + 1..colon.unwrap_or(open)).rev().map(|at| tokens.word(at));
        let own =
            head.find(|word| *word != "final").filter(|word| is_name(word) && !matches!(*word, "class" | "struct"));
        let own = own.unwrap_or(tokens.word(tokens.after(open)));
        let name = format!("{}{own}", place.namespace);
        let kind = if tokens.word(key) == "enum" {
            let base = colon.map(|colon| self.scope(&place.namespace).specifiers(colon + 1..open).0.kind);
            let is_wide = self.enumerators(open, &name, place);
            let integer = match base {
                Some(Type::Scalar(integer)) => integer,
                _ => Scalar::Integer { bytes: if is_wide { 8 } else { 4 }, is_signed: true },
            };
            Type::Enum { name: name.clone(), integer }
        } else {
            self.block(tokens.inside(open), &place.within(own));
            self.structs.push((name.clone(), Body { open, is_union: tokens.word(key) == "union" }));
            Type::Struct { name: name.clone(), size: None }
        };
        self.names.insert(name, Meaning::Type(kind.clone().into()));
        kind
    }

    /// Returns whether one needs more than 32 bits.
    fn enumerators(&mut self, open: usize, name: &str, place: &Place) -> bool {
        let (tokens, inner) = (self.tokens, format!("{name}::"));
        let mut enumerators = Vec::new();
        let mut next = 0;
        for range in tokens.split(tokens.inside(open), ",") {
            let (own, given) = (tokens.word(range.start), tokens.split_default(range).1);
            let read = given.map_or(Some(next), |range| self.scope(&inner).value(range));
            self.unread_enums.extend(read.is_none().then(|| name.to_owned()));
            let value = read.unwrap_or(next);
            for namespace in [&inner, &place.namespace] {
                self.names.entry(format!("{namespace}{own}")).or_insert(Meaning::Value(value));
            }
            enumerators.push((own.to_owned(), value));
            next = value.wrapping_add(1);
        }
        let is_wide = enumerators.iter().any(|(_, value)| !(i32::MIN.into()..=u32::MAX.into()).contains(value));
        self.enums.insert(name.to_owned(), enumerators);
        is_wide
    }
}

impl Place {
    /// A namespace without a name, and a block with a linkage, add none.
    fn within(&self, name: &str) -> Self {
        let namespace = if name.is_empty() { self.namespace.clone() } else { format!("{}{name}::", self.namespace) };
        Self { namespace, is_extern_c: self.is_extern_c, depth: self.depth + 1 }
    }
}
