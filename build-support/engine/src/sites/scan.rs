//! Steps through the C++ that nvcc generates, and through assembly.

use nvocc_core::text;

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

pub fn word_end(source: &[u8], mut at: usize) -> usize {
    while at < source.len() && is_word(source[at]) {
        at += 1;
    }
    at
}

pub fn word_start(source: &[u8], mut at: usize) -> usize {
    while at > 0 && is_word(source[at - 1]) {
        at -= 1;
    }
    at
}

pub fn find_from(source: &[u8], from: usize, needle: &str) -> Option<usize> {
    Some(from + text::find(source.get(from..)?, needle.as_bytes())?)
}

pub fn line_end(source: &[u8], at: usize) -> usize {
    find_from(source, at, "\n").unwrap_or(source.len())
}

pub fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The position of the `;`, `:` or closing bracket that ends the expression which starts at `from`.
pub fn expression_end(source: &[u8], from: usize) -> Option<usize> {
    let (mut at, mut depth, mut questions) = (from, 0usize, 0usize);
    while at < source.len() {
        match source[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' | b';' if depth == 0 => return Some(at),
            b')' | b']' | b'}' => depth -= 1,
            b':' if source.get(at + 1) == Some(&b':') => at += 1,
            b'?' if depth == 0 => questions += 1,
            b':' if depth == 0 && questions == 0 => return Some(at),
            b':' if depth == 0 => questions -= 1,
            quote @ (b'"' | b'\'') => at = literal_end(source, at, quote)?,
            _ => {}
        }
        at += 1;
    }
    None
}

pub fn literal_end(source: &[u8], start: usize, quote: u8) -> Option<usize> {
    let mut at = start + 1;
    while *source.get(at)? != quote {
        at += if source[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}
