//! Reads single TOML values, and collects every problem with its line.

use std::cell::RefCell;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::text;

pub type Value<'a> = Spanned<DeValue<'a>>;

pub struct Source<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    problems: RefCell<Vec<(usize, String)>>,
}

const MAX_PROBLEMS_SHOWN: usize = 20;

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let line_starts = std::iter::once(0).chain(text::ends_of(text.as_bytes(), "\n")).collect();
        Self { text, line_starts, problems: RefCell::default() }
    }

    pub fn line(&self, span: Range<usize>) -> u32 {
        self.line_starts.partition_point(|start| *start <= span.start) as u32
    }

    pub fn problem(&self, span: Range<usize>, message: impl Into<String>) {
        self.problems.borrow_mut().push((span.start, message.into()));
    }

    /// Every problem, in the order of the file, with the line that it is on.
    pub fn finish(self, path: &std::path::Path) -> Result<(), String> {
        let mut problems = self.problems.take();
        problems.sort();
        problems.dedup();
        let describe = |(at, message): &(usize, String)| {
            let line = self.line(*at..*at);
            let quoted = self.text[self.line_starts[line as usize - 1]..].lines().next().unwrap_or_default();
            let quoted = text::shorten(&text::one_line(quoted.trim()), 100);
            format!("{}:{line}: {}\n    {quoted}", path.display(), text::one_line(message))
        };
        if problems.is_empty() {
            Ok(())
        } else {
            Err(text::join(problems.iter().take(MAX_PROBLEMS_SHOWN).map(describe), "\n"))
        }
    }

    fn mismatch<T>(&self, value: &Value<'_>, expected: &str) -> Option<T> {
        self.problem(value.span(), format!("expected {expected}, found {}", value.get_ref().type_str()));
        None
    }

    pub fn table<'v>(&self, value: &'v Value<'a>) -> Option<&'v DeTable<'a>> {
        value.get_ref().as_table().or_else(|| self.mismatch(value, "a table"))
    }

    /// The entries whose keys are `known`; any other is a problem, since a typo would switch a budget off.
    pub fn entries<'v>(&self, table: &'v DeTable<'a>, known: &[&str]) -> Vec<(&'v str, &'v Value<'a>)> {
        let mut entries = Vec::new();
        for (key, value) in table {
            let name: &str = key.get_ref();
            if known.contains(&name) {
                entries.push((name, value));
            } else {
                let advice = misplaced(name, known).unwrap_or_else(|| text::suggest(name, known));
                self.problem(key.span(), format!("unknown key `{name}`; {advice}"));
            }
        }
        entries
    }

    /// A list, or one item standing for a list of one.
    pub fn list<'v, T>(&self, value: &'v Value<'a>, item: impl FnMut(&'v Value<'a>) -> Option<T>) -> Vec<T> {
        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| &items[..]);
        items.iter().filter_map(item).collect()
    }

    /// Like [`Self::list`], where an empty list would quietly mean everything.
    pub fn selection<'v, T>(&self, value: &'v Value<'a>, item: impl FnMut(&'v Value<'a>) -> Option<T>) -> Vec<T> {
        if value.get_ref().as_array().is_some_and(|items| items.is_empty()) {
            self.problem(value.span(), "this list is empty; fill it or remove the key");
        }
        self.list(value, item)
    }

    pub fn string(&self, value: &Value<'_>) -> Option<String> {
        value.get_ref().as_str().map(str::to_owned).or_else(|| self.mismatch(value, "a string"))
    }

    pub fn switch(&self, value: &Value<'_>) -> Option<bool> {
        value.get_ref().as_bool().or_else(|| self.mismatch(value, "true or false"))
    }

    /// A string or a number, read from its text.
    pub fn scalar<T>(&self, value: &Value<'_>, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.as_str().to_owned(), |number| number.to_string()),
            _ => return self.mismatch(value, "a string or a number"),
        };
        parse(&text).map_err(|problem| self.problem(value.span(), problem)).ok()
    }

    pub fn choice<T: Copy>(&self, value: &Value<'_>, names: &[&str], meanings: &[T]) -> Option<T> {
        self.scalar(value, |word| match names.iter().position(|name| name.eq_ignore_ascii_case(word.trim())) {
            Some(index) => Ok(meanings[index]),
            None => Err(format!("unknown value `{word}`; {}", text::suggest(word, names))),
        })
    }
}

pub fn parse_count(text: &str) -> Result<u32, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a whole number of 0 or more"))
}

/// Advice for a real key that stands in the wrong table.
fn misplaced(name: &str, known: &[&str]) -> Option<String> {
    use super::keys::{BUDGET, BUILD, LIMITS, names};
    if names(&[BUILD]).contains(&name) {
        Some("it belongs at the top of the config, before any [table], or in a [[target]]".to_owned())
    } else {
        (names(&[BUDGET, LIMITS]).contains(&name) && known.contains(&"sources"))
            .then(|| "it belongs under a [[budget]] header".to_owned())
    }
}
