//! Finds the macro that defines a kernel, since bounds must be pasted there and not where it is used.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use nvocc_core::text::{is_in_word, line_at};
use nvocc_core::{Location, Measurement, Name, Pattern, Spellings};
use nvocc_engine::files;
use regex::regex;

/// A word, or several that `##` joins.
fn joined_words(text: &str) -> regex::Matches<'static, '_> {
    regex!(r"(?-u)\w+(?:[\s\\]*##[\s\\]*\w+)*").find_iter(text)
}

/// The place in a macro where a kernel's definition starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Definer {
    pub name: String,
    pub place: Location,
}

struct Definition {
    parameters: Vec<String>,
    body: String,
    /// Of the body's first line.
    place: Location,
}

pub struct Definers {
    /// One name can have several definitions, under conditions.
    macros: HashMap<String, Vec<Definition>>,
    /// By their names in the report.
    sources: HashMap<String, String>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

impl Definers {
    pub fn read(paths: &BTreeSet<PathBuf>, root: &Path) -> Self {
        let mut found = Self { macros: HashMap::new(), sources: HashMap::new() };
        for path in paths {
            if let Ok(source) = files::read_text(path, files::MAX_DATA_BYTES) {
                found.add(files::relative(path, root), source);
            }
        }
        found
    }

    fn add(&mut self, file: String, source: String) {
        let (mut line, mut counted) = (1, 0);
        let pattern =
            regex!(r"(?m-u)^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(((?u:[^)])*)\))?((?:(?u:.)*\\[ \t]*\r?\n)*(?u:.)*)");
        for define in pattern.captures_iter(&source) {
            let Some(body) = define.get(3) else { continue };
            line += line_at(&source.as_bytes()[counted..], body.start() - counted) - 1;
            counted = body.start();
            let parameters = define.get(2).map_or("", |list| list.as_str());
            self.macros.entry(define[1].to_owned()).or_default().push(Definition {
                parameters: words(parameters).chain(["__VA_ARGS__"]).map(str::to_owned).collect(),
                body: body.as_str().to_owned(),
                place: Location { file: file.clone(), line },
            });
        }
        self.sources.insert(file, source);
    }

    /// `None` for a kernel that is written out.
    pub fn of(&self, kernel: &Measurement) -> Option<Definer> {
        let at = kernel.definition.as_ref()?;
        let line = self.sources.get(&at.file)?.lines().nth((at.line as usize).checked_sub(1)?)?;
        let identifier = Spellings::of(&Name::of(&kernel.figures.symbol).identifier());
        let (mut due, mut seen): (Vec<&str>, BTreeSet<&str>) = (words(line).collect(), BTreeSet::new());
        let mut best: Option<(usize, Definer)> = None;
        while let Some(name) = due.pop() {
            let Some(definitions) = self.macros.get(name).filter(|_| seen.insert(name)) else { continue };
            for definition in definitions {
                due.extend(words(&definition.body));
                for (offset, declared) in self.kernels_in(definition) {
                    // `*_backward` says more than `*`.
                    let certainty = declared.replace('*', "").len();
                    if Pattern::new(&declared).matches(&identifier)
                        && best.as_ref().is_none_or(|best| certainty > best.0)
                    {
                        let line = definition.place.line + line_at(definition.body.as_bytes(), offset) - 1;
                        let place = Location { file: definition.place.file.clone(), line };
                        best = Some((certainty, Definer { name: name.to_owned(), place }));
                    }
                }
            }
        }
        best.map(|(_, definer)| definer)
    }

    /// `__global__`, or a macro that holds it and no name.
    fn is_mark(&self, word: &str) -> bool {
        let is_only_a_mark = |own: &Definition| {
            own.body.split_once("__global__").is_some_and(|(_, rest)| self.declared_name(rest, own).is_none())
        };
        word == "__global__" || self.macros.get(word).is_some_and(|all| all.iter().any(is_only_a_mark))
    }

    /// Where each kernel starts in the body, and its name, with `*` for what the macro is given.
    fn kernels_in(&self, definition: &Definition) -> Vec<(usize, String)> {
        let marks = joined_words(&definition.body).filter(|word| self.is_mark(word.as_str()));
        let name_after = |end: usize| self.declared_name(&definition.body[end..], definition);
        marks.filter_map(|mark| Some((mark.start(), name_after(mark.end())?))).collect()
    }

    /// The word before the last group in parentheses, since attributes come before the name.
    fn declared_name(&self, after_mark: &str, definition: &Definition) -> Option<String> {
        let head = after_mark.split(['{', ';']).next()?;
        let (mut depth, mut open, mut last_group) = (0usize, 0, None);
        for (at, byte) in head.bytes().enumerate() {
            match byte {
                b'(' if depth == 0 => (depth, open) = (1, at),
                b'(' => depth += 1,
                b')' if depth == 1 => (depth, last_group) = (0, Some(open)),
                b')' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        let before = head[..last_group?].trim_end_matches(|c: char| c.is_whitespace() || c == '\\');
        if before.ends_with(')') {
            // Another macro makes the name.
            return Some("*".to_owned());
        }
        let name = joined_words(before).last()?.as_str();
        if name.starts_with("__") && name.ends_with("__") && name != "__VA_ARGS__" {
            return None;
        }
        let is_given =
            |word: &str| definition.parameters.iter().any(|own| own == word) || self.macros.contains_key(word);
        Some(words(name).map(|word| if is_given(word) { "*" } else { word }).collect())
    }
}
