//! Where a finding points: at its kernel, its launch and its budget.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use nvocc_core::report::Finding;
use nvocc_core::{Failure, text};
use nvocc_engine::{files, stored};

use super::Page;

pub const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// Its message without the warnings that a compiler printed before its first error.
pub fn error_onwards(failure: &Failure) -> &str {
    let message = &failure.message;
    let error = [": error", ": fatal error", ": catastrophic error"].iter().filter_map(|word| message.find(word)).min();
    &message[error.and_then(|at| message[..at].rfind('\n')).map_or(0, |at| at + 1)..]
}

pub struct Place {
    /// As it is shown.
    pub file: String,
    pub path: PathBuf,
    pub line: Option<u32>,
    /// What to underline, if the line has it.
    word: String,
}

impl Place {
    pub fn is(&self, other: &Self) -> bool {
        (&self.path, self.line) == (&other.path, other.line)
    }

    /// The bytes of the kernel's name in `line`, or else of all but the indentation.
    pub fn span_in(&self, line: &str) -> Range<usize> {
        match text::find_word(line, &self.word) {
            Some(start) if !self.word.is_empty() => start..start + self.word.len(),
            _ => line.len() - line.trim_start().len()..line.len(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// Names files relative to one folder, and reads each once.
pub struct Places<'a> {
    page: &'a Page,
    base: &'a Path,
    sources: RefCell<HashMap<PathBuf, Vec<String>>>,
}

impl<'a> Places<'a> {
    pub fn new(page: &'a Page, base: &'a Path) -> Self {
        Self { page, base, sources: RefCell::default() }
    }

    pub fn at(&self, package: &Option<String>, file: &str, line: Option<u32>) -> Place {
        let path = self.page.path(package, file);
        Place { file: files::relative(&path, self.base), path, line, word: String::new() }
    }

    /// The kernel's definition, or else its unit. For a kernel of the toolkit, the user's file that brings it in.
    pub fn subject(&self, finding: &Finding) -> Option<Place> {
        if let Some(file) = finding.file.as_ref().filter(|_| !finding.is_toolkits()) {
            let name = finding.kernel.as_deref().and_then(|name| name.split('<').next()?.rsplit("::").next());
            return Some(Place {
                word: name.unwrap_or_default().to_owned(),
                ..self.at(&finding.package, file, finding.line)
            });
        }
        let mut unit = self.at(&finding.package, finding.unit.as_ref()?, None);
        if finding.file.is_some() {
            let includes_library = |line: &String| {
                line.trim_start().starts_with('#')
                    && ["<cub/", "\"cub/", "thrust/"].iter().any(|dir| line.contains(dir))
            };
            let index = self.with_lines(&unit.path, |lines| lines.iter().position(includes_library));
            unit.line = index.map(|index| index as u32 + 1);
        }
        Some(unit)
    }

    pub fn code(&self, finding: &Finding) -> Option<Place> {
        Some(self.at(&finding.package, finding.code_file.as_ref()?, finding.code_line))
    }

    pub fn launch(&self, finding: &Finding) -> Option<Place> {
        Some(self.at(&finding.package, finding.launch_file.as_ref()?, finding.launch_line))
    }

    pub fn budget(&self, finding: &Finding) -> Option<Place> {
        let budget = finding.budget.as_ref()?;
        Some(self.at(&finding.package, &budget.file, Some(budget.line)))
    }

    pub fn primary(&self, finding: &Finding) -> Option<Place> {
        self.code(finding).or_else(|| self.subject(finding)).or_else(|| self.budget(finding))
    }

    /// The first line of a file that its message names, in a compiler's way or ours, or else its unit.
    pub fn of_failure(&self, failure: &Failure) -> Option<Place> {
        for found in regex::regex!(r"([^\s`]+?)(?::([0-9]+)|\(([0-9]+)\))").captures_iter(error_onwards(failure)) {
            let line = found.get(2).or(found.get(3)).and_then(|digits| digits.as_str().parse().ok());
            let place = self.at(&failure.package, &found[1], line);
            if place.path.is_file() {
                return Some(place);
            }
        }
        Some(self.at(&failure.package, failure.unit.as_ref()?, None))
    }

    /// For formats that need a file, where a finding is about the run as a whole.
    pub fn of_run(&self) -> Place {
        let names = ["nvocc.toml", stored::baseline::FILE_NAME, "Cargo.toml"];
        let name = names.into_iter().find(|name| self.page.cwd.join(name).is_file()).unwrap_or(names[0]);
        let path = self.page.cwd.join(name);
        Place { file: files::relative(&path, self.base), path, line: None, word: String::new() }
    }

    /// `None` where the file cannot be read, or the line is blank.
    pub fn source_line(&self, place: &Place) -> Option<String> {
        let index = (place.line? as usize).checked_sub(1)?;
        self.with_lines(&place.path, |lines| lines.get(index).cloned()).filter(|line| !line.trim().is_empty())
    }

    fn with_lines<T>(&self, path: &Path, look: impl FnOnce(&[String]) -> T) -> T {
        let read = || {
            let source = if path.is_file() { files::read_text(path, MAX_SOURCE_BYTES).ok() } else { None };
            source.unwrap_or_default().lines().map(str::to_owned).collect()
        };
        look(self.sources.borrow_mut().entry(path.to_owned()).or_insert_with(read))
    }

    /// The headline, then the launch, the help and the budget, one to a line.
    pub fn full_text(&self, headline: &str, finding: &Finding) -> String {
        let mut lines = vec![headline.to_owned()];
        lines.extend(self.launch(finding).map(|launch| format!("Launch: {launch}")));
        lines.extend(finding.help.as_ref().map(|help| format!("Help: {help}")));
        if let Some(budget) = self.budget(finding) {
            let reason = finding.budget.as_ref().and_then(|budget| budget.reason.as_ref());
            lines.push(format!("Budget: {budget}{}", text::if_any(" (", reason, ")")));
        }
        text::join(lines.iter().map(|line| text::one_line(line)), "\n")
    }
}
