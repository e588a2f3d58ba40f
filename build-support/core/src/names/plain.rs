//! Brings a name as the demangler prints it, and as people write it, to one form.

use crate::text;
use crate::text::is_in_word;

/// The names that people use for types, as Linux on 64 bits defines them. Compare [`tokens`] on `int`.
const ALIASES: [(&str, &[&str]); 16] = [
    ("int8_t", &["signed", "char"]),
    ("uint8_t", &["unsigned", "char"]),
    ("int16_t", &["short"]),
    ("uint16_t", &["unsigned", "short"]),
    ("int32_t", &["int"]),
    ("uint32_t", &["unsigned"]),
    ("uint", &["unsigned"]),
    ("int64_t", &["long"]),
    ("uint64_t", &["unsigned", "long"]),
    ("size_t", &["unsigned", "long"]),
    ("half", &["__half"]),
    ("half2", &["__half2"]),
    ("nv_bfloat16", &["__nv_bfloat16"]),
    ("true", &["1"]),
    ("false", &["0"]),
    ("__restrict__", &[]),
];

/// Within template arguments and parameters, numbers are decimal with no cast or suffix, aliases are resolved,
/// `unsigned int` is `unsigned`, and `const` follows its type.
pub fn tokens(name: &str) -> Vec<String> {
    let mut plain: Vec<String> = Vec::new();
    let mut depth = 0usize;
    // The depth of each leading `const` that waits for the end of its type.
    let mut waiting: Vec<usize> = Vec::new();
    for token in split(name) {
        let previous = plain.last().map_or("", String::as_str);
        if matches!(token, "*" | "&" | "," | ">" | ")") && waiting.last() == Some(&depth) {
            waiting.pop();
            // A parameter's own `const` is no part of the signature.
            plain.extend(matches!(token, "*" | "&" | ">").then(|| "const".to_owned()));
        } else if depth > 0 {
            if token == "const" && matches!(previous, "<" | "(" | ",") {
                waiting.push(depth);
                continue;
            }
            // A function stands for its own address.
            if token == "&" && matches!(previous, "<" | ",") {
                continue;
            }
            if token == "int" && matches!(previous, "unsigned" | "short" | "long") {
                continue;
            }
            if let Some((_, meaning)) = ALIASES.iter().find(|(alias, _)| *alias == token) {
                // As in `cuda::std::size_t`.
                while plain.ends_with(&[":", ":"].map(str::to_owned)) {
                    plain.truncate(plain.len() - 2);
                    plain.pop_if(|scope| scope == "std" || scope == "cuda");
                }
                plain.extend(meaning.iter().map(|word| (*word).to_owned()));
                continue;
            }
            let number = number(token);
            if previous == ")" && (number.is_some() || token == "-") {
                let cast = plain.iter().rposition(|earlier| earlier == "(");
                plain.truncate(cast.unwrap_or(plain.len()));
            }
            if let Some(number) = number {
                plain.push(number.to_string());
                continue;
            }
        }
        match token {
            "<" | "(" => depth += 1,
            ">" | ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        plain.push(token.to_owned());
    }
    plain
}

fn number(token: &str) -> Option<u64> {
    match token.as_bytes() {
        [b'\'', character, b'\''] => Some((*character).into()),
        _ => text::parse_integer(token),
    }
}

/// Words, character literals and single marks.
fn split(name: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = name.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = match rest.as_bytes() {
            [b'\'', _, b'\'', ..] => 3,
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        found.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    found
}
