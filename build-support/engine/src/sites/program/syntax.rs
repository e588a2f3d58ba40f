//! What the two compilers' texts have in common.

/// Each character outside quotes, with its position and the brackets around it. A bracket is outside its own pair.
fn nesting(text: &str) -> impl Iterator<Item = (usize, u8, usize)> {
    let bytes = text.as_bytes();
    let mut depth = 0usize;
    let mut angles = 0usize;
    let mut in_quotes = false;
    let mut is_escaped = false;
    bytes.iter().enumerate().filter_map(move |(at, &byte)| {
        if in_quotes {
            in_quotes = is_escaped || byte != b'"';
            is_escaped = !is_escaped && byte == b'\\';
            return None;
        }
        let before = depth + angles;
        // An operator has spaces around it.
        let is_operator = || at > 0 && bytes[at - 1] == b' ' && matches!(bytes.get(at + 1), Some(b' ' | b'='));
        match byte {
            b'"' => in_quotes = true,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'<' if depth == 0 && !is_operator() => angles += 1,
            b'>' if depth == 0 && at > 0 && bytes[at - 1] != b'-' => angles = angles.saturating_sub(1),
            _ => {}
        }
        Some((at, byte, before.min(depth + angles)))
    })
}

/// Splits at each `separator` outside quotes and brackets. No piece is blank.
pub fn split(text: &str, separator: u8) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, byte, depth) in nesting(text) {
        if byte == separator && depth == 0 {
            pieces.push(text[start..at].trim_ascii());
            start = at + 1;
        }
    }
    pieces.push(text[start..].trim_ascii());
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// What stands before the last parentheses that are outside all others, and what they hold.
pub fn last_list(text: &str) -> Option<(&str, &str)> {
    let mut open = 0;
    let mut list = None;
    for (at, byte, depth) in nesting(text) {
        match byte {
            b'(' if depth == 0 => open = at,
            b')' if depth == 0 => list = text.get(open + 1..at).map(|inside| (&text[..open], inside)),
            _ => {}
        }
    }
    list
}
