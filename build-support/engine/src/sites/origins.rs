//! Where each part of cudafe++'s output came from.

use nvocc_core::text;

use super::scan;
use crate::parse::preprocessed::{Location, line_marker};

pub struct Origins<'a> {
    source: &'a [u8],
    /// The start of each line marker that names a file.
    files: Vec<(usize, Location)>,
    /// cudafe++ keeps device code between `#if 0` and `#endif`.
    openings: Vec<usize>,
    closings: Vec<usize>,
    /// The last answer, from which the next one goes on: the start of a line, and its number.
    cursor: (usize, u32),
}

impl<'a> Origins<'a> {
    pub fn of(source: &'a [u8]) -> Self {
        let mut files = Vec::new();
        let mut done = 0;
        while let Some(quote) = scan::find_from(source, done, " \"") {
            done = scan::line_end(source, quote);
            let digits = scan::word_start(source, quote);
            for lead in ["# ", "#line "] {
                if source[..digits].ends_with(lead.as_bytes())
                    && let Some((line, file)) = line_marker(&source[digits - lead.len()..done])
                {
                    files.push((digits - lead.len(), Location { file, line }));
                }
            }
        }
        let openings = text::ends_of(source, "\n#if").collect();
        let closings = text::ends_of(source, "\n#endif").collect();
        Self { source, files, openings, closings, cursor: (0, 1) }
    }

    pub fn is_device_code(&self, at: usize) -> bool {
        self.openings.partition_point(|opening| *opening < at) > self.closings.partition_point(|closing| *closing < at)
    }

    fn marker_before(&self, at: usize) -> Option<&(usize, Location)> {
        self.files[..self.files.partition_point(|(start, _)| *start < at)].last()
    }

    pub fn file(&self, at: usize) -> &str {
        self.marker_before(at).map_or("", |(_, place)| &place.file)
    }

    /// Ask in rising order, so that no line is counted twice.
    pub fn location(&mut self, at: usize) -> Option<Location> {
        let (marker, named) = self.marker_before(at)?.clone();
        let (mut start, mut line) = self.cursor;
        if start < marker || start > at {
            start = marker;
        }
        loop {
            let end = scan::line_end(self.source, start);
            if end >= at {
                self.cursor = (start, line);
                return Some(Location { file: named.file, line });
            }
            line = marked_line(&self.source[start..end]).unwrap_or(line.saturating_add(1));
            start = end + 1;
        }
    }
}

/// The number in `# 12`, which mostly comes without a file.
fn marked_line(line: &[u8]) -> Option<u32> {
    let rest = line.strip_prefix(b"# ").or_else(|| line.strip_prefix(b"#line "))?;
    std::str::from_utf8(&rest[..scan::word_end(rest, 0)]).ok()?.parse().ok()
}
