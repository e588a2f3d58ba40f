//! Finds the declarations of the toolkit and the standard library that a file cannot use. Parsing those would take most
//! of a probe's time.
//!
//! It goes by names alone, so every overload of a name that occurs stays. What it cannot read stays too.

use std::ops::Range;

use nvocc_core::text;
use rustc_hash::FxHashSet;

use crate::parse::cpp::tokens::is_word;
use crate::parse::cpp::{Declaration, Tokens};

/// The language uses these without naming them.
const IMPLICIT: &str = "std begin end get value type initializer_list tuple_size tuple_element type_info align_val_t";

type Words<'a> = FxHashSet<&'a [u8]>;

#[derive(Default)]
pub struct Names {
    /// In bytes, and in order.
    pub unused: Vec<Range<usize>>,
    /// The global functions of the libraries that may be used.
    pub library_functions: FxHashSet<String>,
    /// The words in the bodies of the user's functions and classes.
    pub mentioned: FxHashSet<String>,
}

impl Names {
    /// `added` is the code that will join the source. `is_library` is asked of a position.
    pub fn of(source: &[u8], added: &[&[u8]], is_library: &dyn Fn(usize) -> bool) -> Self {
        let Some(tokens) = &Tokens::of(source) else { return Self::default() };
        let mut library_functions = Words::default();
        let mut mentioned = Words::default();
        let texts = added.iter().copied().chain([IMPLICIT.as_bytes()]);
        let mut used: Words<'_> = texts.flat_map(|text| text.split(|byte| !is_word(*byte))).collect();
        let inline_namespaces = tokens.texts.windows(3).filter(|words| matches!(words, [b"inline", b"namespace", _]));
        used.extend(inline_namespaces.map(|words| words[2]));

        let mut pending = Declaration::all_in(tokens, 0..tokens.texts.len());
        let mut classes: Words<'_> =
            pending.iter().filter(|own| own.is_class).flat_map(|own| own.names.first()).copied().collect();
        for own in &mut pending {
            // A name that also stands for another type tells nothing.
            if renames_a_type(own, tokens) {
                own.names.iter().for_each(|name| _ = classes.remove(name));
            }
            if !is_library(tokens.bytes(&own.tokens).start) {
                used.extend(&own.namespaces);
                mentioned.extend(tokens.texts[own.tokens.clone()].iter().skip_while(|text| **text != b"{"));
                *own = Declaration::whole(own.tokens.clone());
            } else if own.is_function && own.namespaces.is_empty() {
                library_functions.extend(own.names.last());
            }
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for index in (0..pending.len()).rev() {
                if may_be_used(&pending[index], &used, &classes) {
                    let Declaration { tokens: own, members, .. } = pending.swap_remove(index);
                    let members = members.unwrap_or(own.end..own.end);
                    used.extend(tokens.texts[own.start..members.start].iter().filter(|text| is_word(text[0])));
                    pending.extend(Declaration::all_in(tokens, members).into_iter().map(as_member));
                    has_grown = true;
                }
            }
        }
        let mut unused: Vec<_> = pending.iter().map(|own| tokens.bytes(&own.tokens)).collect();
        unused.sort_by_key(|range| range.start);
        let owned = |words: Words<'_>| words.into_iter().map(text::lossy).collect();
        Self { unused, library_functions: owned(library_functions), mentioned: owned(mentioned) }
    }
}

fn may_be_used(own: &Declaration<'_>, used: &Words<'_>, classes: &Words<'_>) -> bool {
    let occurs = |name: &&[u8]| used.contains(name);
    let mut operands = own.operands.iter().filter(|name| classes.contains(*name)).peekable();
    (own.names.is_empty() || own.names.iter().any(occurs))
        && own.namespaces.iter().all(occurs)
        && own.classes.iter().chain(&own.owner).all(|name| !classes.contains(name) || occurs(name))
        && (operands.peek().is_none() || operands.any(occurs))
}

/// Not so `using std::vector;` or `using vector = std::vector<T, A>;`.
fn renames_a_type(own: &Declaration<'_>, tokens: &Tokens<'_>) -> bool {
    if !own.has(b"using") {
        return own.has(b"typedef");
    }
    let target = tokens.texts[own.tokens.clone()].split(|text| *text == b"=").next_back().unwrap_or_default();
    target.len() < own.tokens.len() && !matches!(target, [b"std", b"::", name, b"<", ..] if own.names.contains(name))
}

/// Data, virtual functions and friends count though nothing names them.
fn as_member(mut own: Declaration<'_>) -> Declaration<'_> {
    let has_any = |words: &[&str]| words.iter().any(|word| own.has(word.as_bytes()));
    let needs_a_name = own.is_function || own.members.is_some() || has_any(&["typedef", "using", "static"]);
    if !needs_a_name || has_any(&["virtual", "friend", "enum"]) {
        return Declaration::whole(own.tokens);
    }
    // Its own class is an operand.
    own.operands.clear();
    own
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_nothing_can_reach_is_unused() {
        for (library, user, unused) in [
            ("int f(int); int g();", "f(1);", "int g();"),
            ("int h(); int f(int) { return h(); } namespace std { int f(float); }", "f(1);", ""),
            ("struct A { int x; int f(); int g(); virtual int v(); };", "A().f();", "int g();"),
            (
                "struct A {}; struct B {}; A operator+(A, A); B operator+(B, B);",
                "A a;",
                "struct B {}; B operator+(B, B);",
            ),
            (
                "struct B; template <class T> struct S {}; template <> struct S<B> {};",
                "S<int> s;",
                "struct B; template <> struct S<B> {};",
            ),
            ("template <class T> struct B; template <class T> struct S<T, typename B<T>::x> {};", "S<int> s;", ""),
            ("template <class T> struct V; template <class T> int f(V<T>);", "f(1);", ""),
            (
                "int f(int); template <class T> struct V; template <class T> int f(V<T>);",
                "f(1);",
                "template <class T> struct V; template <class T> int f(V<T>);",
            ),
            (
                "struct V; namespace pmr { using V = std::V<int>; } int operator+(V, V);",
                "",
                "struct V; using V = std::V<int>; int operator+(V, V);",
            ),
            ("struct V; namespace n { using V = W; int operator+(V, V); }", "n;", ""),
            ("struct W { W(int); }; template <class T> int f(T, W);", "f(1, 2);", ""),
            ("enum E { one }; typedef struct { int x; } P, *Q; int a = 1, b = 2;", "Q q = one + b;", ""),
            ("namespace n {} using namespace n; int (max)(int); int (*p)(); float (*q)();", "p();", "float (*q)();"),
            ("namespace a { int f(); } namespace b { int f(); int (g)(); }", "a::f();", "int f(); int (g)();"),
            ("inline namespace v1 {} namespace v1 { int f(); } namespace { int g(); }", "f(); g();", ""),
            ("int f() {\n#if 0\n g(); }\n#endif\n} int g();", "f();", "int g();"),
        ] {
            let source = format!("{library} void user() {{ {user} }}");
            let found = super::Names::of(source.as_bytes(), &[], &|at| at < library.len()).unused;
            let found: Vec<&str> = found.into_iter().map(|range| &source[range]).collect();
            assert_eq!(found.join(" "), unused, "{library}");
        }
    }
}
