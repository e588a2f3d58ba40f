//! Finds the declarations of the toolkit and the standard library that a file cannot use. Parsing those would take
//! most of a probe's time.
//!
//! It goes by names alone, so every overload of a name that occurs stays. What it cannot read stays too.

mod declaration;
mod tokens;

use std::collections::HashSet;
use std::ops::Range;

use super::scan;
use declaration::Declaration;
use tokens::Tokens;

/// The language uses these without naming them.
const IMPLICIT: &str = "begin end get value type initializer_list tuple_size tuple_element type_info align_val_t";

/// In bytes, and in order. `added` is the code that will join the source. `is_library` is asked of a position.
pub fn declarations(source: &[u8], added: &[&[u8]], is_library: &dyn Fn(usize) -> bool) -> Vec<Range<usize>> {
    let Some(tokens) = &Tokens::of(source) else { return Vec::new() };
    let texts = added.iter().copied().chain([IMPLICIT.as_bytes()]);
    let mut used: HashSet<&[u8]> = texts.flat_map(|text| text.split(|byte| !scan::is_word(*byte))).collect();
    let mut pending = in_scope(tokens, 0..tokens.texts.len());
    let mut classes: HashSet<&[u8]> =
        pending.iter().filter(|own| own.is_class).flat_map(|own| own.names.first()).copied().collect();
    // A name that also stands for another type tells nothing.
    for name in pending.iter().filter(|own| renames_a_type(own, tokens)).flat_map(|own| &own.names) {
        classes.remove(name);
    }
    for own in &mut pending {
        if !is_library(tokens.starts[own.tokens.start]) {
            *own = Declaration::whole(own.tokens.clone());
        }
    }
    loop {
        let (known, mut unused) = (used.len(), Vec::new());
        // From the end, since code uses what comes before it.
        while let Some(own) = pending.pop() {
            let occurs = |name: &&[u8]| used.contains(name);
            let mut operands = own.operands.iter().filter(|name| classes.contains(*name)).peekable();
            let is_named = own.names.is_empty() || own.names.iter().any(occurs);
            let has_classes =
                || own.classes.iter().chain(&own.owner).all(|name| !classes.contains(name) || occurs(name));
            if !(is_named && has_classes() && (operands.peek().is_none() || operands.any(occurs))) {
                unused.push(own);
                continue;
            }
            let head = own.tokens.start..own.members.as_ref().map_or(own.tokens.end, |members| members.start);
            used.extend(tokens.texts[head].iter().filter(|text| scan::is_word(text[0])));
            pending.extend(own.members.into_iter().flat_map(|members| in_scope(tokens, members)).map(as_member));
        }
        pending = unused;
        pending.sort_by_key(|own| own.tokens.start);
        if used.len() == known {
            let bytes =
                |Range { start, end }| tokens.starts[start]..tokens.starts[end - 1] + tokens.text(end - 1).len();
            return pending.into_iter().map(|own| bytes(own.tokens)).collect();
        }
    }
}

/// Not so `using std::vector;` or `using vector = std::vector<T, A>;`.
fn renames_a_type(own: &Declaration<'_>, tokens: &Tokens<'_>) -> bool {
    let target = tokens.texts[own.tokens.clone()].split(|text| *text == b"=").next_back().unwrap_or_default();
    let has_target = target.len() < own.tokens.len();
    let is_namesake = matches!(target, [b"std", b"::", name, b"<", ..] if own.names.contains(name));
    own.has(b"typedef") || own.has(b"using") && has_target && !is_namesake
}

/// Data, virtual functions and friends count though nothing names them.
fn as_member(mut own: Declaration<'_>) -> Declaration<'_> {
    let has_any = |words: &[&str]| words.iter().any(|word| own.has(word.as_bytes()));
    let needs_a_name = own.is_function || own.members.is_some() || has_any(&["typedef", "using", "static"]);
    if needs_a_name && !has_any(&["virtual", "friend", "enum"]) {
        // Its own class is an operand.
        own.operands.clear();
        own
    } else {
        Declaration::whole(own.tokens)
    }
}

/// With those of the namespaces in it.
fn in_scope<'a>(tokens: &'a Tokens<'a>, Range { start: mut at, end }: Range<usize>) -> Vec<Declaration<'a>> {
    let (mut found, mut namespaces, mut declared) = (Vec::new(), Vec::new(), HashSet::new());
    while at < end {
        let keyword = at + usize::from(tokens.text(at) == b"inline");
        let may_open =
            tokens.text(keyword) == b"namespace" || tokens.text(at) == b"extern" && tokens.text(at + 2) == b"{";
        let opening = may_open.then(|| (at..end).find(|at| matches!(tokens.text(*at), b"{" | b";"))).flatten();
        if let Some(opening) = opening.filter(|opening| tokens.text(*opening) == b"{") {
            namespaces.push(Some(tokens.text(keyword + 1)).filter(|_| tokens.text(keyword) == b"namespace"));
            at = opening + 1;
        } else if tokens.text(at) == b"}" {
            namespaces.pop();
            at += 1;
        } else if matches!(tokens.text(at), b";" | b":" | b"public" | b"private" | b"protected") {
            at += 1;
        } else {
            let mut own = Declaration::read(tokens, at, end);
            // Without any overload, `get<0>` could not be parsed even where it is never instantiated.
            let name = Vec::from_iter(namespaces.iter().flatten().chain(own.names.last()).copied());
            if own.is_function && own.owner.is_none() && declared.insert(name) {
                own.classes.clear();
            }
            at = own.tokens.end;
            found.push(own);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_nothing_can_reach_is_unused() {
        for (library, user, unused) in [
            ("int f(int); int g();", "f(1);", "int g();"),
            ("int h(); int f(int) { return h(); } namespace n { int f(float); }", "f(1);", ""),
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
            ("struct V; namespace n { using V = W; int operator+(V, V); }", "", ""),
            ("struct W { W(int); }; template <class T> int f(T, W);", "f(1, 2);", ""),
            ("enum E { one }; typedef struct { int x; } P, *Q; int a = 1, b = 2;", "Q q = one + b;", ""),
            ("namespace n {} using namespace n; int (max)(int); int (*p)();", "", ""),
            ("int f() {\n#if 0\n g(); }\n#endif\n} int g();", "f();", "int g();"),
        ] {
            let source = format!("{library} void user() {{ {user} }}");
            let found = super::declarations(source.as_bytes(), &[], &|at| at < library.len());
            assert_eq!(
                found.into_iter().map(|range| &source[range]).collect::<Vec<_>>().join(" "),
                unused,
                "{library}"
            );
        }
    }
}
