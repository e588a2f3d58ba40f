//! Splits preprocessed source into what the compiler acts on and where each line came from.
//!
//! The first keys the cache. The second lets cached lines and warnings follow an edited comment.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::text;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

pub use nvocc_core::Location;

#[derive(Debug, Default)]
pub struct Preprocessed {
    /// Unchanged by comments, blank lines and indentation, unless the code can observe those.
    pub code_hash: u128,
    pub files: Vec<String>,
    /// The file and line of each line of code, in order.
    origins: Vec<(u32, u32)>,
    /// Bytes of code in each file, a guide to how long it compiles.
    pub bytes_by_file: Vec<usize>,
}

/// Reads `# 12 "file" flags` or `#line 12 "file"`.
pub fn line_marker(line: &[u8]) -> Option<(u32, String)> {
    let rest = line.strip_prefix(b"# ").or_else(|| line.strip_prefix(b"#line "))?;
    let space = text::find(rest, b" \"")?;
    let number = std::str::from_utf8(&rest[..space]).ok()?.parse().ok()?;
    let mut path = Vec::with_capacity(rest.len());
    let mut rest = &rest[space + 2..];
    loop {
        let (byte, used) = match *rest {
            [] | [b'"', ..] => return Some((number, String::from_utf8_lossy(&path).into_owned())),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        path.push(byte);
        rest = &rest[used..];
    }
}

/// Calls `visit` with the offset, text, file and line number of every line that is not blank or a marker.
pub fn each_line(source: &[u8], mut visit: impl FnMut(usize, &[u8], &str, u32)) -> Vec<String> {
    let mut files: Vec<String> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let (mut start, mut file, mut number) = (0, String::new(), 1u32);
    while start < source.len() {
        let end = text::find(&source[start..], b"\n").map_or(source.len(), |length| start + length);
        let line = source[start..end].trim_ascii();
        match if source[start] == b'#' { line_marker(line) } else { None } {
            Some((next_number, next_file)) => {
                if next_file != file && seen.insert(next_file.clone()) {
                    files.push(next_file.clone());
                }
                (number, file) = (next_number, next_file);
            }
            None => {
                if !line.is_empty() {
                    visit(start, line, &file, number);
                }
                number = number.saturating_add(1);
            }
        }
        start = end + 1;
    }
    files
}

/// Whether the code can see its own layout, which then belongs in the key.
fn observes_layout(source: &[u8]) -> bool {
    let builtins = ["__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE", "__builtin_source_location"];
    let opens_raw_string = |end: usize| {
        let before = source[..end - 2].last().copied().unwrap_or(b' ');
        let rest = &source[end..];
        let line = &rest[..text::find(rest, b"\n").unwrap_or(rest.len())];
        (!before.is_ascii_alphanumeric() || b"8uUL".contains(&before)) && line.iter().take(17).any(|byte| *byte == b'(')
    };
    builtins.iter().any(|builtin| text::contains(source, builtin)) || text::ends_of(source, "R\"").any(opens_raw_string)
}

impl Preprocessed {
    /// `line_info` says that the output will hold line numbers.
    pub fn scan(source: &[u8], line_info: bool) -> Self {
        let mut scanned = Self::default();
        let mut code = Vec::with_capacity(source.len());
        let mut indexes: HashMap<String, u32> = HashMap::new();
        let mut index = 0;
        let all_files = each_line(source, |_, line, file, number| {
            if scanned.files.get(index as usize).is_none_or(|current| current != file) {
                index = *indexes.entry(file.to_owned()).or_insert_with(|| {
                    scanned.files.push(file.to_owned());
                    scanned.bytes_by_file.push(0);
                    scanned.files.len() as u32 - 1
                });
            }
            code.extend_from_slice(line);
            code.push(b'\n');
            scanned.origins.push((index, number));
            scanned.bytes_by_file[index as usize] += line.len();
        });
        scanned.files.extend(all_files.into_iter().filter(|file| !indexes.contains_key(file)));
        scanned.code_hash = xxh3_128(if line_info || observes_layout(source) { source } else { &code });
        scanned
    }

    pub fn location(&self, ordinal: usize) -> Option<Location> {
        let (file, line) = *self.origins.get(ordinal)?;
        Some(Location { file: self.files[file as usize].clone(), line })
    }

    /// For each wanted place, the position of its line among all lines of code.
    pub fn ordinals(&self, wanted: &[&Location]) -> Vec<Option<usize>> {
        let mut found: Vec<HashMap<u32, Option<usize>>> = vec![HashMap::new(); self.files.len()];
        let files: HashMap<&str, usize> =
            self.files.iter().enumerate().map(|(index, file)| (file.as_str(), index)).collect();
        let index = |place: &Location| files.get(place.file.as_str()).copied();
        for place in wanted {
            index(place).map(|file| found[file].insert(place.line, None));
        }
        for (ordinal, (file, line)) in self.origins.iter().enumerate() {
            let lines = &mut found[*file as usize];
            if let Some(slot @ None) = if lines.is_empty() { None } else { lines.get_mut(line) } {
                *slot = Some(ordinal);
            }
        }
        wanted.iter().map(|place| found[index(place)?][&place.line]).collect()
    }

    /// Cuts compiler messages at each `file(line)` or `file:line:`, so that they can be replayed after lines move.
    pub fn detach(&self, messages: &str) -> Vec<Piece> {
        let mut spots = Vec::new();
        for file in self.files.iter().filter(|file| !file.is_empty()) {
            for (start, _) in messages.match_indices(file.as_str()) {
                let rest = &messages[start + file.len()..];
                let Some(lead) = ["(", ":", " at line "].into_iter().find(|lead| rest.starts_with(lead)) else {
                    continue;
                };
                let digits = rest[lead.len()..].bytes().take_while(u8::is_ascii_digit).count();
                if let Ok(line) = rest[lead.len()..][..digits].parse() {
                    spots.push((
                        start,
                        start + file.len() + lead.len() + digits,
                        lead,
                        Location { file: file.clone(), line },
                    ));
                }
            }
        }
        spots.sort_by_key(|spot| spot.0);
        let ordinals = self.ordinals(&spots.iter().map(|spot| &spot.3).collect::<Vec<_>>());
        let (mut pieces, mut done) = (Vec::new(), 0);
        for ((start, end, lead, _), ordinal) in spots.iter().zip(ordinals) {
            if let Some(ordinal) = ordinal.filter(|_| *start >= done) {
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
        pieces
            .iter()
            .flat_map(|piece| [piece.text.clone(), piece.place.as_ref().and_then(place).unwrap_or_default()])
            .collect()
    }
}

/// Text, then a reference to a line of code and what stands between its file and its number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    text: String,
    place: Option<(usize, String)>,
}

/// What can stand with parentheses between `__global__` and a kernel's name.
const ATTRIBUTES: [&str; 6] =
    ["__attribute__", "__declspec", "__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__block_size__"];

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
    let mut locations = BTreeMap::new();
    each_line(listing, |_, line, file, number| {
        // The return type can be any alias of `void`, so the name is the word before the parameters.
        let symbol = || {
            let rest = &line[text::find(line, b"__global__ ").filter(|_| !text::contains(line, " extern "))?..];
            let head = std::str::from_utf8(rest).ok()?;
            let mut names = head.split('(').filter_map(|before| before.rsplit(' ').next());
            names.find(|name| !name.is_empty() && !ATTRIBUTES.contains(name)).map(str::to_owned)
        };
        if let Some(symbol) = symbol() {
            locations.insert(
                symbol,
                Location { file: real.get(file).map_or(file, String::as_str).to_owned(), line: number },
            );
        }
    });
    locations
}
