//! Finds the `__global__` declarations in preprocessed source.

use std::ops::Range;

use nvocc_core::text;

use super::preprocessed::{Location, each_line};

const GLOBAL_MARKS: [&str; 2] = ["__attribute__((global))", "__declspec(__global__)"];

#[derive(Debug)]
pub struct Declaration {
    pub identifier: String,
    /// Of the identifier.
    pub location: Location,
    /// Just past the `__global__` mark, where another attribute may go.
    pub attribute_at: usize,
    /// Its `__launch_bounds__` and `__maxnreg__` attributes.
    pub bounds: Vec<Range<usize>>,
    /// Between its braces, if it is a definition.
    pub body: Option<Range<usize>>,
}

/// The token at or after `at`: a word, a literal or one mark. Directives are passed over.
fn token(source: &[u8], mut at: usize) -> Option<Range<usize>> {
    let past = |from: usize, end: &[u8]| {
        text::find(&source[from..], end).map_or(source.len(), |offset| from + offset + end.len())
    };
    while matches!(source.get(at)?, b'#' | 0..=b' ') {
        at = if source[at] == b'#' { past(at, b"\n") } else { at + 1 };
    }
    let (start, first) = (at, source[at]);
    let in_word = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..) || byte == b'\'' && first.is_ascii_digit()
    };
    at += 1;
    if in_word(first) {
        at += source[at..].iter().take_while(|byte| in_word(**byte)).count();
        if source[at - 1] == b'R' && source.get(at) == Some(&b'"') {
            let open = past(at, b"(");
            at = past(open, &[b")", source.get(at + 1..open - 1)?, b"\""].concat());
        }
    } else if matches!(first, b'"' | b'\'') {
        while *source.get(at)? != first {
            at += if source[at] == b'\\' { 2 } else { 1 };
        }
        at += 1;
    }
    Some(start..at)
}

/// The position past the bracket that closes the one at `open`.
fn past_group(source: &[u8], open: usize) -> Option<usize> {
    let (mut depth, mut at) = (0usize, open);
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

/// The declaration whose mark ends at `attribute_at`, the offset of its identifier, and its end.
fn declaration(source: &[u8], earliest: usize, attribute_at: usize) -> Option<(Declaration, usize, usize)> {
    let (mut at, mut last_word, mut identifier, mut angles) = (attribute_at, 0..0, None, 0usize);
    let (body, end) = loop {
        let next = token(source, at)?;
        at = next.end;
        match &source[next.clone()] {
            b";" => break (None, at),
            b"{" if identifier.is_some() => {
                let end = past_group(source, next.start)?;
                break (Some(at..end - 1), end);
            }
            b"__attribute__" | b"__declspec" | b"decltype" => at = past_group(source, at)?,
            b"(" | b"[" | b"{" => {
                if angles == 0 && source[next.start] == b'(' {
                    identifier.get_or_insert(last_word.clone());
                }
                at = past_group(source, next.start)?;
            }
            b"<" => angles += 1,
            b">" => angles = angles.saturating_sub(1),
            word if angles == 0 && (word.len() > 1 || word[0].is_ascii_alphabetic()) => last_word = next,
            _ => {}
        }
    };
    let identifier = identifier?;
    let start = source[earliest..attribute_at]
        .iter()
        .rposition(|byte| b";{}".contains(byte))
        .map_or(earliest, |offset| earliest + offset);
    let head = &source[start..body.as_ref().map_or(end, |body| body.start)];
    let mut bounds = Vec::new();
    for (attribute, name) in [
        ("__attribute__", "((launch_bounds("),
        ("__attribute__", "((maxnreg("),
        ("__declspec", "(launch_bounds("),
        ("__declspec", "(maxnreg("),
    ] {
        for after in text::ends_of(head, attribute).map(|offset| start + offset) {
            // Line markers may split the macro's expansion, so compare tokens.
            let tokens = std::iter::successors(token(source, after), |last| token(source, last.end));
            if tokens.take(4).flat_map(|range| &source[range]).take(name.len()).eq(name.as_bytes()) {
                bounds.push(after - attribute.len()..past_group(source, after)?);
            }
        }
    }
    let found = Declaration {
        identifier: String::from_utf8_lossy(&source[identifier.clone()]).into_owned(),
        location: Location { file: String::new(), line: 0 },
        attribute_at,
        bounds,
        body,
    };
    Some((found, identifier.start, end))
}

pub fn declarations(source: &[u8]) -> Vec<Declaration> {
    let mut found = Vec::new();
    let mut done = 0;
    for mark in GLOBAL_MARKS.iter().flat_map(|mark| text::ends_of(source, mark)) {
        if mark > done {
            let Some((declared, offset, end)) = declaration(source, done, mark) else { break };
            found.push((offset, declared));
            done = end;
        }
    }
    let mut next = 0;
    let mut previous = Location { file: String::new(), line: 0 };
    let mut settle = |before: usize, previous: &Location| {
        while let Some((_, declared)) = found.get_mut(next).filter(|(offset, _)| *offset < before) {
            declared.location = previous.clone();
            next += 1;
        }
    };
    each_line(source, |start, _, file, line| {
        settle(start, &previous);
        previous.line = line;
        file.clone_into(&mut previous.file);
    });
    settle(usize::MAX, &previous);
    found.into_iter().map(|(_, declared)| declared).collect()
}

/// The source with each range replaced. Line breaks and markers stay, so that later lines keep their numbers.
pub fn rewritten(source: &[u8], mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = Vec::with_capacity(source.len());
    let mut done = 0;
    for (range, replacement) in edits {
        result.extend_from_slice(source.get(done..range.start).unwrap_or_default());
        result.extend_from_slice(replacement.as_bytes());
        for line in source[range.clone()].split(|byte| *byte == b'\n').skip(1) {
            result.push(b'\n');
            if line.starts_with(b"# ") || line.starts_with(b"#line ") {
                result.extend_from_slice(line);
            }
        }
        done = range.end.max(done);
    }
    result.extend_from_slice(&source[done..]);
    result
}

/// The source with every kernel emptied but those in `kept`.
pub fn isolate(source: &[u8], kept: &[&str]) -> Vec<u8> {
    let others = declarations(source).into_iter().filter(|kernel| !kept.contains(&kernel.identifier.as_str()));
    rewritten(source, others.filter_map(|kernel| Some((kernel.body?, String::new()))).collect())
}
