//! Where each line of a preprocessor's or a front end's output came from.

use std::ops::Range;

use nvocc_core::{Location, text};
use rustc_hash::FxHashMap;

#[derive(Debug)]
pub struct Lines {
    /// Every file that a marker names, after an empty name for what precedes them all.
    pub files: Vec<String>,
    /// Those that are neither blank nor a marker.
    pub code: Vec<Line>,
}

#[derive(Debug)]
pub struct Line {
    pub span: Range<usize>,
    /// An index into the files.
    pub file: usize,
    pub number: u32,
}

/// Reads `# 12 "file" flags`, `#line 12 "file"` or `# 12`. The name is as it is written, and may be empty.
pub(crate) fn marker(line: &[u8]) -> Option<(u32, &[u8])> {
    let rest = line.strip_prefix(b"# ").or_else(|| line.strip_prefix(b"#line "))?;
    let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let name = rest.iter().rposition(|byte| *byte == b'"').and_then(|end| rest.get(2..end));
    Some((std::str::from_utf8(digits).ok()?.parse().ok()?, name.unwrap_or_default()))
}

pub(crate) fn unescaped(mut name: &[u8]) -> String {
    let mut path = Vec::new();
    loop {
        let (byte, used) = match *name {
            [] => return text::lossy(&path),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        path.push(byte);
        name = &name[used..];
    }
}

impl Lines {
    pub fn of(source: &[u8]) -> Self {
        let mut files = vec![String::new()];
        let mut code = Vec::new();
        let mut indexes = FxHashMap::default();
        let mut start = 0;
        let mut file = 0;
        let mut number = 1u32;
        while start < source.len() {
            let span = start..text::line_end(source, start);
            start = span.end + 1;
            if let Some((marked, name)) = marker(&source[span.clone()]) {
                number = marked;
                if !name.is_empty() {
                    file = *indexes.entry(name).or_insert(files.len());
                    files.extend((file == files.len()).then(|| unescaped(name)));
                }
                continue;
            }
            if !source[span.clone()].trim_ascii().is_empty() {
                code.push(Line { span, file, number });
            }
            number = number.saturating_add(1);
        }
        Self { files, code }
    }

    pub fn location(&self, line: &Line) -> Location {
        Location { file: self.files[line.file].clone(), line: line.number }
    }

    /// Of the code at a position in the text.
    pub(crate) fn location_at(&self, at: usize) -> Location {
        self.line_at(at).map(|line| self.location(line)).unwrap_or_default()
    }

    pub fn line_at(&self, at: usize) -> Option<&Line> {
        self.code.get(self.code.partition_point(|line| line.span.end < at))
    }
}
