//! Small pure helpers for text that people wrote or will read.

use std::collections::BTreeSet;
use std::fmt::Display;

/// Decodes a file as people save it: UTF-8, or what its byte-order mark says, with stray bytes replaced.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [byte] => memchr::memchr(*byte, haystack),
        _ => memchr::memmem::find(haystack, needle),
    }
}

pub fn find_from(haystack: &[u8], from: usize, needle: &str) -> Option<usize> {
    Some(from + find(haystack.get(from..)?, needle.as_bytes())?)
}

/// The position past the next `needle`, or else the end.
pub fn past(haystack: &[u8], from: usize, needle: &[u8]) -> usize {
    find(&haystack[from..], needle).map_or(haystack.len(), |offset| from + offset + needle.len())
}

/// What stands between the first `before` and the next `after`.
pub fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

pub fn line_end(text: &[u8], at: usize) -> usize {
    find_from(text, at, "\n").unwrap_or(text.len())
}

/// The line that a position is on, from 1.
pub fn line_at(text: &[u8], at: usize) -> u32 {
    memchr::memchr_iter(b'\n', &text[..at]).count() as u32 + 1
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where it first stands as a whole word.
pub fn find_word(text: &str, word: &str) -> Option<usize> {
    let stands_alone =
        |at: &usize| !text[..*at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word);
    text.match_indices(word).map(|(at, _)| at).find(stands_alone)
}

pub fn has_word(text: &str, word: &str) -> bool {
    find_word(text, word).is_some()
}

pub fn contains(haystack: &[u8], needle: &str) -> bool {
    find(haystack, needle.as_bytes()).is_some()
}

/// The position just past each occurrence of `needle`.
pub fn ends_of<'a>(haystack: &'a [u8], needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(haystack, needle).map(|start| start + needle.len())
}

pub fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

/// The candidates that `word` may be a slip for, nearest first.
pub fn near_matches<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let fold = |text: &str| text.chars().take(200).collect::<String>().to_lowercase().replace('_', "-");
    let word = fold(word);
    let mut scored = BTreeSet::new();
    for candidate in candidates {
        let folded = fold(candidate);
        let distance = strsim::damerau_levenshtein(&word, &folded);
        let nested = word.len() > 2 && (folded.contains(&word) || word.contains(&folded));
        scored.extend((distance <= word.len().div_ceil(3) || nested).then_some((distance, candidate)));
    }
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// "did you mean ...", or else the whole list.
pub fn suggest(word: &str, candidates: &[&str]) -> String {
    match near_matches(word, candidates.iter().copied()).first() {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("expected one of: {}", candidates.join(", ")),
    }
}

/// "1 block", "2 blocks".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "62.5%", "50%".
pub fn percent(value: f64) -> String {
    format!("{}%", tenths(value))
}

/// A percentage as it is printed.
pub fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

pub fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    join(items, ", ")
}

/// The trimmed pieces between the commas that no bracket encloses.
pub fn split_outside<'a>(list: &'a str, opening: &str, closing: &str) -> Vec<&'a str> {
    let mut depth = 0usize;
    let is_separator = |c: char| {
        if opening.contains(c) {
            depth += 1;
        } else if closing.contains(c) {
            depth = depth.saturating_sub(1);
        }
        c == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).collect()
}

/// The items of a list of C++ types, which can hold commas of their own.
pub fn split_list(list: &str) -> Vec<&str> {
    split_outside(list, "<([", ">)]").into_iter().filter(|item| !item.is_empty()).collect()
}

/// The value between two texts, or nothing without one.
pub fn if_any(before: &str, value: Option<impl Display>, after: &str) -> String {
    value.map(|value| format!("{before}{value}{after}")).unwrap_or_default()
}

/// ` and 2 other files`, to follow the first of `total`.
pub fn and_others(total: usize, noun: &str) -> String {
    if total > 1 { format!(" and {}", count(total - 1, &format!("other {noun}"))) } else { String::new() }
}

/// One argument for a shell, which needs no quotes for a comma or an `=`.
pub fn quote(word: &str) -> String {
    let is_plain = shlex::try_quote(&word.replace([',', '='], "_")).is_ok_and(|plain| plain.len() == word.len());
    if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
}

/// On one line.
pub fn json(value: &impl serde::Serialize) -> crate::Result<String> {
    serde_json::to_string(value).map_err(|problem| crate::error!("cannot write JSON: {problem}"))
}

/// `a, b, c and 2 more`
pub fn some_of(names: &[String]) -> String {
    let names = BTreeSet::from_iter(names);
    let shown = join(names.iter().take(3), ", ");
    if names.len() > 3 { format!("{shown} and {} more", names.len() - 3) } else { shown }
}

/// The first three names in backticks, with `...` for any more.
pub fn some_quoted<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = if names.len() > 3 { ", ..." } else { "" };
    list(names.take(3).map(|name| format!("`{}`", shorten(name, 40)))) + more
}

/// Users' text on one line, with no control character left to steer a terminal or start a directive.
pub fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// With one space for each run of whitespace, line breaks included.
pub fn collapsed(text: &str) -> String {
    join(text.split_whitespace(), " ")
}

/// At most `width` characters, cut in the middle, where template names differ least.
pub fn shorten(text: &str, width: usize) -> String {
    let length = text.chars().count();
    if length <= width {
        return text.to_owned();
    }
    let tail = width / 3;
    let head = text.chars().take(width.saturating_sub(tail + 1));
    head.chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// Reads `4096`, `48 KiB`, `48K` or `1.5 MiB`. Like CUDA's own tools, it takes KB to mean KiB.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let compact = text.replace(|c: char| c.is_whitespace() || c == '_', "").to_lowercase();
    let (number, unit) = compact.split_at(compact.find(char::is_alphabetic).unwrap_or(compact.len()));
    let scale: Option<u64> = match unit {
        "" | "b" | "byte" | "bytes" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    // "1.000" is a thousand in half the world.
    let unambiguous = scale != Some(1) || !number.contains('.');
    let bytes = scale.zip(number.parse::<f64>().ok()).map(|(scale, number)| number * scale as f64);
    match bytes {
        Some(bytes) if unambiguous && (0.0..1e15).contains(&bytes) && bytes.fract() == 0.0 => Ok(bytes as u64),
        _ => Err(format!("`{text}` is not a size; write whole bytes, such as 4096 or \"48 KiB\"")),
    }
}

/// Reads an integer as C and PTX write it: decimal, hexadecimal, octal or binary, with any suffix.
pub fn parse_integer(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// Reads `50` or `50%`, and refuses `0.5`, which could mean either.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim();
    match number.parse::<f64>() {
        Ok(value) if value > 0.0 && value <= 1.0 && !text.contains('%') => {
            Err(format!("{number} is ambiguous; write \"{}\" or \"{number}%\"", percent(value * 100.0)))
        }
        Ok(value) if (0.0..=100.0).contains(&value) => Ok(value),
        _ => Err(format!("`{text}` is not a percentage from 0 to 100, such as \"50%\"")),
    }
}
