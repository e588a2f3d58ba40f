//! Finds PTX modules among a program's data.
//!
//! A Rust string has no terminator, and the next one follows at once, so a module ends where the text stops being PTX.

use std::ops::Range;

use memchr::memmem;
use nvocc_core::Arch;
use nvocc_core::text::past;

/// The directives that end with their line.
const LINES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];
/// How every other item at the top level starts.
const ITEMS: &str =
    ".visible .extern .weak .common .entry .func .global .const .shared .local .tex .pragma .alias .section";

/// Each module with its target, in order.
pub fn modules(bytes: &[u8]) -> Vec<(Range<usize>, Arch)> {
    if memmem::find(bytes, b".target").is_none() {
        return Vec::new();
    }
    let header = |found: regex::bytes::Captures<'_>| {
        Some((found.get(0)?.start(), std::str::from_utf8(&found[1]).ok()?.parse::<Arch>().ok()?))
    };
    let pattern =
        regex::bytes::regex!(r"(?-u)\.version[ \t]+\d+\.\d+\s+(?://[^\n\x00]*\n\s*)*\.target[ \t]+(sm_\d+[af]?)");
    let headers: Vec<(usize, Arch)> = pattern.captures_iter(bytes).filter_map(header).collect();
    let mut modules = Vec::new();
    for (index, (start, target)) in headers.iter().enumerate() {
        let text = &bytes[*start..headers.get(index + 1).map_or(bytes.len(), |(next, _)| *next)];
        let mut length = 0;
        while let Some(end) = past_item(text, past_blanks(text, length)) {
            length = end;
        }
        modules.push((*start..start + length, *target));
    }
    modules
}

/// Whether it holds the start of a kernel.
pub fn has_fragment(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, b".entry").any(|at| {
        let before = bytes[..at].trim_ascii_end();
        let leads = [".visible", ".weak"].iter().any(|word| before.ends_with(word.as_bytes()));
        let starts_line = bytes[before.len()..at].contains(&b'\n');
        (leads || starts_line) && matches!(bytes.get(at + ".entry".len()), Some(b' ' | b'\t'))
    })
}

/// Comments count as blanks.
fn past_blanks(text: &[u8], mut at: usize) -> usize {
    loop {
        at = match text[at..] {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => at + 1,
            [b'/', b'/', ..] => past(text, at, b"\n"),
            [b'/', b'*', ..] => past(text, at + 2, b"*/"),
            _ => return at,
        };
    }
}

/// `None` unless a whole item starts at `at`.
fn past_item(text: &[u8], mut at: usize) -> Option<usize> {
    let starts_with = |word: &str| {
        text[at..].strip_prefix(word.as_bytes()).and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace)
    };
    if LINES.into_iter().any(starts_with) {
        return Some(at + text[at..].iter().position(|byte| matches!(byte, b'\n' | 0)).unwrap_or(text.len() - at));
    }
    ITEMS.split(' ').find(|word| starts_with(word))?;
    let (start, mut depth, mut has_initializer, mut in_pragma) = (at, 0usize, false, false);
    loop {
        at = past_blanks(text, at);
        match *text.get(at)? {
            0..b' ' => return None,
            b'"' => at = past(text, at + 1, b"\"") - 1,
            b'=' if depth == 0 => has_initializer = true,
            // One can stand between a kernel's parameters and its body.
            b'.' if depth == 0 && at > start && text[at..].starts_with(b".pragma") => in_pragma = true,
            b';' if depth == 0 && !std::mem::take(&mut in_pragma) => return Some(at + 1),
            b'{' => depth += 1,
            b'}' if depth == 1 && !has_initializer => return Some(at + 1),
            b'}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        at += 1;
    }
}
