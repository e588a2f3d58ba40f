//! One report, in every format.

mod changes;
mod destinations;
mod github;
pub(crate) mod html;
mod human;
mod junit;
mod labels;
mod launches;
mod line_hash;
mod loading;
mod markdown;
mod overview;
mod places;
pub(crate) mod profile;
mod rows;
mod run;
mod sarif;
mod short;
pub(crate) mod table;

pub(crate) use destinations::Destinations;

use std::path::PathBuf;

use nvocc_core::gpus::NamedGpu;
use nvocc_core::report::Finding;
use nvocc_core::{Hardware, Level, Report};
use nvocc_engine::files;

use crate::cli::Format;
use crate::{Result, Status, error};

/// A report, and what it takes to show it.
#[derive(Default)]
pub struct Page {
    pub report: Report,
    pub hardware: Hardware,
    /// Those that the configs name.
    pub gpus: Vec<NamedGpu>,
    pub names_driver: bool,
    pub repository: PathBuf,
    pub cwd: PathBuf,
    /// The changes are the point, not the kernels.
    pub is_diff: bool,
    /// The changes are those since the last save, and only their kernels are of interest.
    pub after_save: bool,
    /// The findings that the first look at the same save has printed.
    pub printed: Vec<Finding>,
    pub deny_warnings: bool,
    pub all: bool,
    /// Every input is listed.
    pub verbose: bool,
    pub quiet: bool,
}

impl Page {
    pub fn render(&self, format: Format) -> Result<String> {
        // Programs follow a kernel by its name, which is the same in its source and in its binary.
        let is_for_people = !matches!(format, Format::Json | Format::Sarif | Format::Junit);
        if is_for_people && let Some(report) = self.report.labelled() {
            let (hardware, gpus) = (self.hardware.clone(), self.gpus.clone());
            let (repository, cwd, printed) = (self.repository.clone(), self.cwd.clone(), self.printed.clone());
            return Self { report, hardware, gpus, repository, cwd, printed, ..*self }.render(format);
        }
        match format {
            Format::Human => Ok(human::render(self)),
            Format::Short => Ok(short::render(self)),
            Format::Json => json(&self.report),
            Format::Markdown => Ok(markdown::comment(self)),
            Format::Github => github::render(self),
            Format::Sarif => json(&sarif::render(self)),
            Format::Junit => junit::render(self),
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
        let root = self.report.packages.iter().find(|root| root.name == *package);
        let dir = root.map_or(self.cwd.clone(), |root| self.repository.join(&root.dir));
        files::normalize(&dir.join(file))
    }
}

/// For a part of a URL.
fn percent_encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).map_err(|problem| error!("cannot write JSON: {problem}"))? + "\n")
}
