//! The value of a Rust string literal, with the line that each of its lines stands on.

use rustc_literal_escaper::{unescape_byte_str, unescape_str};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    pub value: String,
    /// For each line of `value`, the line of the Rust file where it starts. Escapes make the two drift apart.
    pub lines: Vec<u32>,
}

impl Text {
    /// Adds the value of a literal that is spelled so from `line` on. `None` if it is no string.
    pub fn append(&mut self, spelling: &str, mut line: u32) -> Option<()> {
        let (prefix, rest) = spelling.split_once('"')?;
        let (body, _) = rest.rsplit_once('"')?;
        let mut counted = 0;
        let mut push = |at: usize, c: char| {
            line += body[counted..at].matches('\n').count() as u32;
            counted = at;
            self.push(c, line);
        };
        if prefix.contains('r') {
            body.char_indices().for_each(|(at, c)| push(at, c));
        } else if prefix == "b" {
            unescape_byte_str(body, |range, byte| byte.into_iter().for_each(|byte| push(range.start, byte.into())));
        } else {
            // An escape that is an error gives no character, and rustc reports it.
            unescape_str(body, |range, c| c.into_iter().for_each(|c| push(range.start, c)));
        }
        Some(())
    }

    fn push(&mut self, c: char, line: u32) {
        if self.value.is_empty() || self.value.ends_with('\n') {
            self.lines.push(line);
        }
        self.value.push(c);
    }
}

/// What stands between the braces of a format string, up to any colon.
pub fn placeholders(format: &str) -> Vec<&str> {
    let (mut names, mut rest) = (Vec::new(), format);
    while let Some((_, after)) = rest.split_once('{') {
        rest = after.strip_prefix('{').unwrap_or(after);
        if !after.starts_with('{') {
            names.extend(after.split(['}', ':', '{']).next());
        }
    }
    names
}
