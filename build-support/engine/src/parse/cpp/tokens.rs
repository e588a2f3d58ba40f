//! The one lexer of C++, for text before and after the preprocessor.

use std::ops::Range;

use nvocc_core::text::{line_end, lossy, past};

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..)
}

pub(crate) fn word_end(source: &[u8], mut at: usize) -> usize {
    while at < source.len() && is_word(source[at]) {
        at += 1;
    }
    at
}

/// The end of the comment, word, literal or mark that starts at `at`.
fn piece_end(source: &[u8], at: usize) -> usize {
    match source[at..] {
        [b'/', b'/', ..] => line_end(source, at),
        [b'/', b'*', ..] => past(source, at + 2, b"*/"),
        [b'"', ..] if opens_raw_string(source, at) => {
            let open = past(source, at, b"(");
            past(source, open, &[b")", source.get(at + 1..open - 1).unwrap_or_default(), b"\""].concat())
        }
        // As in 1'000.
        [b'\'', ..] if at > 0 && source[at - 1].is_ascii_hexdigit() && !source[..at].ends_with(b"u8") => at + 1,
        [b'"' | b'\'', ..] => literal_end(source, at).unwrap_or(at + 1),
        // None of these opens or closes a list of template arguments.
        [b':', b':', ..] | [b'-', b'>', ..] | [b'<' | b'>', b'=', ..] | [b'<', b'<', ..] => at + 2,
        _ => at + source[at..].iter().take_while(|byte| is_word(**byte) || **byte == b'$').count().max(1),
    }
}

pub(crate) fn opens_raw_string(source: &[u8], quote: usize) -> bool {
    let has_prefix = |before: &[u8]| before.last().is_none_or(|byte| !is_word(*byte) || b"8uUL".contains(byte));
    source[..quote].strip_suffix(b"R").is_some_and(has_prefix)
}

/// `None` for a quote that its line does not close, as in the prose of an `#error`.
fn literal_end(source: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    while *source.get(at).filter(|byte| **byte != b'\n')? != source[open] {
        at += if source[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// After `#if 0`, in which cudafe++ keeps device code, the end of all that it turns off.
fn directive_end(source: &[u8], mut at: usize) -> usize {
    let mut depth = usize::from(source[at..].starts_with(b"#if 0"));
    while depth > 0 && at < source.len() {
        at = past(source, at, b"\n");
        match source[at..] {
            [b'#', b'i', b'f', ..] => depth += 1,
            [b'#', b'e', b'n', b'd', ..] => depth -= 1,
            [b'#', b'e', b'l', ..] if depth == 1 => depth = 0,
            _ => {}
        }
    }
    line_end(source, at)
}

/// The first token from `at` on, in text without comments. Directives are passed over.
pub fn token(source: &[u8], mut at: usize) -> Option<Range<usize>> {
    loop {
        at = match *source.get(at)? {
            0..=b' ' => at + 1,
            b'#' => directive_end(source, at),
            _ => return Some(at..piece_end(source, at)),
        };
    }
}

/// The text of each token from `at` on.
pub(crate) fn tokens_from(source: &[u8], at: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(token(source, at), |last| token(source, last.end)).map(|range| &source[range])
}

/// The position past the bracket that closes the first one from `at` on.
pub(crate) fn past_group(source: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        let next = token(source, at)?;
        match source[next.start] {
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        at = next.end;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// The position of the `;`, `:` or closing bracket that ends the expression which starts at `at`.
pub(crate) fn expression_end(source: &[u8], mut at: usize) -> Option<usize> {
    let mut questions = 0usize;
    loop {
        let next = token(source, at)?;
        match source[next.clone()] {
            [b')' | b']' | b'}' | b';'] => return Some(next.start),
            [b':'] if questions == 0 => return Some(next.start),
            [b':'] => questions -= 1,
            [b'?'] => questions += 1,
            _ => {}
        }
        at = past_group(source, next.start)?;
    }
}

/// The text with blanks in place of its comments. Every line keeps its number.
pub fn without_comments(text: &str) -> String {
    let source = text.as_bytes();
    let mut bare = text.as_bytes().to_vec();
    let mut at = 0;
    while let Some(start) = memchr::memchr3(b'/', b'"', b'\'', &source[at..]).map(|offset| at + offset) {
        at = piece_end(source, start);
        if source[start] == b'/' && at > start + 1 {
            bare[start..at].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
    }
    lossy(&bare)
}

/// All the tokens of a text, with their brackets paired.
pub struct Tokens<'a> {
    source: &'a [u8],
    pub texts: Vec<&'a [u8]>,
    /// For an opening bracket, the index of its partner. For any other token, its own.
    partners: Vec<u32>,
}

impl<'a> Tokens<'a> {
    /// `None` where brackets do not pair up.
    pub fn of(source: &'a [u8]) -> Option<Self> {
        let guess = source.len() / 8;
        let mut tokens = Self { source, texts: Vec::with_capacity(guess), partners: Vec::with_capacity(guess) };
        let mut at = 0;
        let mut open = Vec::new();
        while let Some(next) = token(source, at) {
            let index = tokens.texts.len();
            match source[next.start] {
                b'(' | b'[' | b'{' => open.push(index),
                b')' | b']' | b'}' => tokens.partners[open.pop()?] = index as u32,
                _ => {}
            }
            at = next.end;
            tokens.texts.push(&source[next]);
            tokens.partners.push(index as u32);
        }
        open.is_empty().then_some(tokens)
    }

    /// Empty past the end.
    pub fn text(&self, index: usize) -> &'a [u8] {
        self.texts.get(index).copied().unwrap_or_default()
    }

    /// Where some tokens stand in the text.
    pub fn bytes(&self, tokens: &Range<usize>) -> Range<usize> {
        let offset = |pointer: *const u8| pointer.addr() - self.source.as_ptr().addr();
        offset(self.texts[tokens.start].as_ptr())..offset(self.texts[tokens.end - 1].as_ptr_range().end)
    }

    /// What follows a token, or the brackets that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partners.get(index).map_or(index, |partner| *partner as usize) + 1
    }

    /// What follows a word and any template arguments of it. `None` where a `<` is not closed.
    pub(crate) fn after_arguments(&self, word: usize) -> Option<usize> {
        let mut at = word + 1;
        let mut depth = 0;
        while depth > 0 || self.text(at) == b"<" && at == word + 1 {
            match self.text(at) {
                b"<" => depth += 1,
                b">" => depth -= 1,
                b"" | b";" | b")" | b"}" => return None,
                _ => {}
            }
            at = self.after(at);
        }
        Some(at)
    }
}
