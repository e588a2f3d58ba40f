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
    // A name that is also an alias tells nothing. `using std::name` only repeats a name.
    let mut classes: HashSet<&[u8]> =
        pending.iter().filter(|own| own.is_class).flat_map(|own| own.names.first()).copied().collect();
    for name in pending
        .iter()
        .filter(|own| own.has(b"typedef") || own.has(b"using") && !own.has(b"std"))
        .flat_map(|own| &own.names)
    {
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
            let has_classes = || own.classes.iter().all(|name| !classes.contains(name) || occurs(name));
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
    let mut found = Vec::new();
    while at < end {
        let is_namespace = tokens.text(at + usize::from(tokens.text(at) == b"inline")) == b"namespace";
        let opening = is_namespace.then(|| (at..end).find(|at| matches!(tokens.text(*at), b"{" | b";"))).flatten();
        at = match tokens.text(at) {
            b"}" | b";" => at + 1,
            b"public" | b"private" | b"protected" => at + 2,
            b"extern" if tokens.text(at + 2) == b"{" => at + 3,
            _ if opening.is_some_and(|opening| tokens.text(opening) == b"{") => opening.unwrap_or(at) + 1,
            _ => {
                found.push(Declaration::read(tokens, at, end));
                found[found.len() - 1].tokens.end
            }
        };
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
            (
                "template <class T> struct V; template <class T> int f(V<T>);",
                "f(1);",
                "template <class T> struct V; template <class T> int f(V<T>);",
            ),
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
