//! One report, in every format.

mod github;
pub(crate) mod html;
mod human;
mod junit;
mod markdown;
mod overview;
mod sarif;
pub(crate) mod table;

use std::path::{Path, PathBuf};

use crate::cli::{Common, Format};
use crate::engine::model::Hardware;
use crate::engine::report::{Finding, Report};
use crate::engine::rules::Level;
use crate::engine::{files, text};
use crate::{Result, Status, bail, console, error};

/// A report, and what it takes to show it.
#[derive(Default)]
pub struct Page {
    pub report: Report,
    pub hardware: Hardware,
    pub repository: PathBuf,
    pub cwd: PathBuf,
    /// The changes are the point, not the kernels.
    pub is_diff: bool,
    pub deny_warnings: bool,
    pub all: bool,
    pub quiet: bool,
}

impl Page {
    pub fn render(&self, format: Format) -> Result<String> {
        match format {
            Format::Human => Ok(human::render(self)),
            Format::Json => json(&self.report),
            Format::Markdown => Ok(markdown::render(self, markdown::COMMENT_BYTES)),
            Format::Github => github::render(self),
            Format::Sarif => json(&sarif::render(self)),
            Format::Junit => Ok(junit::render(self)),
            Format::Html => html::render(self),
        }
    }

    pub(crate) fn status(&self) -> Status {
        if !self.report.failures.is_empty() {
            Status::NotChecked
        } else if self.report.findings.iter().any(|finding| self.fails(finding.level)) {
            Status::Findings
        } else {
            Status::Passed
        }
    }

    pub(crate) fn fails(&self, level: Level) -> bool {
        level == Level::Error || level == Level::Warning && self.deny_warnings
    }

    /// Where a file of a package is on disk.
    fn path(&self, package: &Option<String>, file: &str) -> PathBuf {
        let dir = self
            .report
            .packages
            .iter()
            .find(|root| root.name == *package)
            .map_or(self.cwd.clone(), |root| self.repository.join(&root.dir));
        files::normalize(&dir.join(file))
    }

    /// The file, relative to `base`, and the line that a finding points at.
    fn place(&self, finding: &Finding, base: &Path) -> Option<(String, Option<u32>)> {
        let of_kernel =
            finding.file.as_ref().map(|file| (file, finding.line)).or(finding.unit.as_ref().map(|unit| (unit, None)));
        let (file, line) = of_kernel.or(finding.budget.as_ref().map(|budget| (&budget.file, Some(budget.line))))?;
        Some((files::relative(&self.path(&finding.package, file), base), line))
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map(|text| text + "\n")
        .map_err(|problem| error!("cannot write JSON: {problem}"))
}

/// The message, then the budget and the help, as plain sentences.
fn full_text(headline: &str, finding: &Finding) -> String {
    let budget = finding.budget.as_ref().map(|budget| {
        format!(
            "Budget: {}:{}{}",
            budget.file,
            budget.line,
            budget.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
        )
    });
    let parts = [Some(headline.to_owned()), finding.help.as_ref().map(|help| format!("Help: {help}")), budget];
    text::join(parts.iter().flatten().map(|part| text::one_line(part)), "\n")
}

/// Each format that was asked for, and its file; `None` is stdout.
pub(crate) struct Destinations(Vec<(Format, Option<PathBuf>)>);

impl Destinations {
    /// Settled before any work, so that a slip does not cost a compile.
    pub fn of(common: &Common, offered: &[Format]) -> Result<Self> {
        let mut outputs = common.outputs.iter().cloned();
        let mut list: Vec<_> = common.formats.iter().map(|(format, file)| (*format, file.clone())).collect();
        let unnamed = list.iter().filter(|(_, file)| file.is_none()).count();
        // With fewer files than formats, the human one stays on the terminal.
        let waits = |(format, file): &&mut (Format, Option<PathBuf>)| {
            file.is_none() && (*format != Format::Human || common.outputs.len() >= unnamed)
        };
        list.iter_mut().filter(waits).for_each(|(_, file)| *file = outputs.next());
        let by_extension = [
            ("json", Format::Json),
            ("md", Format::Markdown),
            ("sarif", Format::Sarif),
            ("xml", Format::Junit),
            ("html", Format::Html),
        ];
        let guess = |file: &Path| {
            by_extension
                .iter()
                .find(|(extension, _)| files::has_extension(file, extension))
                .map_or(Format::Human, |(_, format)| *format)
        };
        list.extend(outputs.map(|file| (guess(&file), Some(file))));
        list.iter_mut().for_each(|(_, file)| drop(file.take_if(|file| file.as_os_str() == "-")));
        if list.is_empty() || common.outputs.is_empty() && unnamed == 0 && list.iter().all(|(_, file)| file.is_some()) {
            list.push((Format::Human, None));
        }
        let name = |format: &Format| format!("{format:?}").to_lowercase();
        if let Some((format, _)) = list.iter().find(|(format, _)| !offered.is_empty() && !offered.contains(format)) {
            bail!("this command has no {} format; use {}", name(format), text::join(offered.iter().map(name), " or "));
        }
        // Annotations are lines among any others.
        let shares = |format: Format| matches!(format, Format::Human | Format::Github);
        for (at, (format, file)) in list.iter().enumerate() {
            if let Some((other, _)) = list[..at]
                .iter()
                .find(|(other, known)| known == file && !(file.is_none() && shares(*other) && shares(*format)))
            {
                bail!(
                    "the {} and {} formats would go to the same place; give each a file, as in --format {1}=FILE",
                    name(other),
                    name(format)
                );
            }
        }
        Ok(Self(list))
    }

    pub fn write(&self, render: impl Fn(Format) -> Result<String>) -> Result<()> {
        self.0.iter().try_for_each(|(format, file)| {
            let rendered = render(*format)?;
            match file {
                Some(file) if *format == Format::Human => {
                    files::write(file, anstream::adapter::strip_str(&rendered).to_string().as_bytes())
                }
                Some(file) => files::write(file, rendered.as_bytes()),
                None => console::print(&rendered),
            }
        })
    }

    pub fn shows_human_on_stdout(&self) -> bool {
        self.0.contains(&(Format::Human, None))
    }
}
