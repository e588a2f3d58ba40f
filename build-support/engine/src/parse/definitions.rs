//! Finds the `__global__` declarations in preprocessed source.

use std::ops::Range;

use nvocc_core::{Location, text};

use super::cpp::Lines;
use super::cpp::lines::marker;
use super::cpp::tokens::{is_word, past_group, token, tokens_from};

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

/// The declaration whose mark ends at `attribute_at`, and its end.
fn declaration(source: &[u8], lines: &Lines, earliest: usize, attribute_at: usize) -> Option<(Declaration, usize)> {
    let mut at = attribute_at;
    let mut last_word = 0..0;
    let mut identifier = None;
    let mut angles = 0usize;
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
            word if angles == 0 && is_word(word[0]) => last_word = next,
            _ => {}
        }
    };
    let identifier = identifier?;
    let start = earliest + source[earliest..attribute_at].iter().rposition(|byte| b";{}".contains(byte)).unwrap_or(0);
    let head = &source[start..body.as_ref().map_or(end, |body| body.start)];
    let mut bounds = Vec::new();
    for attribute in ["__attribute__", "__declspec"] {
        for after in text::ends_of(head, attribute).map(|offset| start + offset) {
            // Line markers may split the macro's expansion, so compare tokens.
            if let Some(b"launch_bounds" | b"maxnreg") = tokens_from(source, after).find(|text| *text != b"(") {
                bounds.push(after - attribute.len()..past_group(source, after)?);
            }
        }
    }
    let location = lines.location_at(identifier.start);
    let identifier = text::lossy(&source[identifier]);
    Some((Declaration { identifier, location, attribute_at, bounds, body }, end))
}

pub fn declarations(source: &[u8]) -> Vec<Declaration> {
    let lines = Lines::of(source);
    let mut found = Vec::new();
    let mut done = 0;
    for mark in GLOBAL_MARKS.iter().flat_map(|mark| text::ends_of(source, mark)) {
        if mark > done {
            let Some((declared, end)) = declaration(source, &lines, done, mark) else { break };
            found.push(declared);
            done = end;
        }
    }
    found
}

/// A range of a text, and what takes its place.
pub type Edit = (Range<usize>, Vec<u8>);

pub fn edited(source: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = Vec::with_capacity(source.len());
    let mut done = 0;
    for (range, replacement) in edits {
        result.extend_from_slice(source.get(done..range.start).unwrap_or_default());
        result.extend(replacement);
        done = range.end.max(done);
    }
    result.extend_from_slice(&source[done..]);
    result
}

/// Its line breaks and markers stay, so that later lines keep their numbers.
pub(crate) fn emptied(source: &[u8], range: Range<usize>) -> Edit {
    let mut kept = Vec::new();
    for line in source[range.clone()].split(|byte| *byte == b'\n').skip(1) {
        kept.push(b'\n');
        kept.extend_from_slice(if marker(line).is_some() { line } else { &[] });
    }
    (range, kept)
}

/// The source with every kernel emptied but those in `kept`.
pub fn isolate(source: &[u8], kept: &[&str]) -> Vec<u8> {
    let others = declarations(source).into_iter().filter(|kernel| !kept.contains(&kernel.identifier.as_str()));
    edited(source, others.filter_map(|kernel| Some(emptied(source, kernel.body?))).collect())
}
