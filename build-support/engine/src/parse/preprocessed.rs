//! Splits preprocessed source into what the compiler acts on and where each line came from.
//!
//! The first keys the cache. The second lets cached lines and warnings follow an edited comment.

use std::collections::{BTreeMap, HashMap, HashSet};

use nvocc_core::{Key, Location, text};
use serde::{Deserialize, Serialize};

use super::cpp::tokens::opens_raw_string;
use super::cpp::{Lines, is_attribute};

#[derive(Debug)]
pub struct Preprocessed {
    /// Unchanged by comments, blank lines and indentation, unless the code can observe those.
    pub code_hash: Key,
    pub lines: Lines,
}

/// Whether the code can see its own layout, which then belongs in the key.
fn observes_layout(source: &[u8]) -> bool {
    let builtins = ["__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE", "__builtin_source_location"];
    builtins.iter().any(|builtin| text::contains(source, builtin))
        || text::ends_of(source, "R\"").any(|end| opens_raw_string(source, end - 1))
}

impl Preprocessed {
    /// `line_info` says that the output will hold line numbers.
    pub fn scan(source: &[u8], line_info: bool) -> Self {
        let lines = Lines::of(source);
        let mut code = Vec::with_capacity(source.len());
        for line in &lines.code {
            code.extend_from_slice(source[line.span.clone()].trim_ascii());
            code.push(b'\n');
        }
        Self { code_hash: Key::of(if line_info || observes_layout(source) { source } else { &code }), lines }
    }

    pub fn location(&self, ordinal: usize) -> Option<Location> {
        Some(self.lines.location(self.lines.code.get(ordinal)?))
    }

    /// For each wanted place, the position of its line among all lines of code.
    pub(crate) fn ordinals<'a>(&self, wanted: impl Iterator<Item = &'a Location> + Clone) -> Vec<Option<usize>> {
        let files = &self.lines.files;
        let names: HashSet<&String> = wanted.clone().map(|place| &place.file).collect();
        let is_wanted: Vec<bool> = files.iter().map(|file| names.contains(file)).collect();
        let lines = self.lines.code.iter().enumerate().rev().filter(|(_, line)| is_wanted[line.file]);
        let first: HashMap<_, _> = lines.map(|(ordinal, line)| ((&files[line.file], line.number), ordinal)).collect();
        wanted.map(|place| first.get(&(&place.file, place.line)).copied()).collect()
    }

    /// Cuts compiler messages at each `file(line)` or `file:line:`, so that they can be replayed after lines move.
    pub fn detach(&self, messages: &str) -> Vec<Piece> {
        let mut spots = Vec::new();
        for file in self.lines.files.iter().filter(|file| !file.is_empty()) {
            for (start, _) in messages.match_indices(file.as_str()) {
                let rest = &messages[start + file.len()..];
                let Some(lead) = ["(", ":", " at line "].into_iter().find(|lead| rest.starts_with(lead)) else {
                    continue;
                };
                let digits = rest[lead.len()..].bytes().take_while(u8::is_ascii_digit).count();
                if let Ok(line) = rest[lead.len()..][..digits].parse() {
                    let end = start + file.len() + lead.len() + digits;
                    spots.push((start, end, lead, Location { file: file.clone(), line }));
                }
            }
        }
        spots.sort_by_key(|spot| spot.0);
        let ordinals = self.ordinals(spots.iter().map(|spot| &spot.3));
        let mut pieces = Vec::new();
        let mut done = 0;
        for ((start, end, lead, _), ordinal) in spots.iter().zip(ordinals) {
            if let Some(ordinal) = ordinal
                && *start >= done
            {
                pieces.push(Piece {
                    text: messages[done..*start].to_owned(),
                    place: Some((ordinal, (*lead).to_owned())),
                });
                done = *end;
            }
        }
        pieces.push(Piece { text: messages[done..].to_owned(), place: None });
        pieces
    }

    pub fn attach(&self, pieces: &[Piece]) -> String {
        let place = |(ordinal, lead): &(usize, String)| {
            self.location(*ordinal).map(|at| format!("{}{lead}{}", at.file, at.line))
        };
        let whole = |piece: &Piece| piece.text.clone() + &piece.place.as_ref().and_then(place).unwrap_or_default();
        pieces.iter().map(whole).collect()
    }
}

/// Text, then a reference to a line of code and what stands between its file and its number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    text: String,
    place: Option<(usize, String)>,
}

/// Where each kernel is defined, from the listing of device code that cicc writes beside the PTX.
/// `files` are those that the preprocessor read.
pub fn kernel_locations(listing: &[u8], files: &[String]) -> BTreeMap<String, Location> {
    // CUDA 13.4 writes each byte outside ASCII as three octal digits, with no backslash.
    let garbled = |file: &String| -> String {
        file.bytes()
            .map(|byte| if byte.is_ascii() { char::from(byte).to_string() } else { format!("{byte:o}") })
            .collect()
    };
    let real =
        BTreeMap::from_iter(files.iter().filter(|file| !file.is_ascii()).map(|file| (garbled(file), file.clone())));
    let lines = Lines::of(listing);
    let mut locations = BTreeMap::new();
    for line in &lines.code {
        if let Some(symbol) = defined_kernel(&listing[line.span.clone()]) {
            let file = &lines.files[line.file];
            let file = real.get(file).unwrap_or(file).clone();
            locations.insert(symbol.to_owned(), Location { file, line: line.number });
        }
    }
    locations
}

/// The return type can be any alias of `void`, so the name is the word before the parameters.
fn defined_kernel(line: &[u8]) -> Option<&str> {
    let start = text::find(line, b"_global__ ")?;
    if text::contains(line, " extern ") {
        return None;
    }
    let mut names = std::str::from_utf8(&line[start..]).ok()?.split('(').filter_map(|before| before.rsplit(' ').next());
    names.find(|name| !name.is_empty() && !is_attribute(name))
}
