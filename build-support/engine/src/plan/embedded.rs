//! CUDA source that stands in a Rust string literal.

use nvocc_core::{Location, Measurement, Reason, Survey, text};

use super::{Unit, is_rust, kernel_text};
use crate::parse::cpp::tokens::without_comments;

#[derive(Debug)]
pub struct Embedded {
    /// With directives that make the compilers speak of the Rust file's lines.
    pub text: String,
    /// Where the literal starts.
    pub line: u32,
    last_line: u32,
}

impl Embedded {
    /// `lines` has the line of `file` for each line of `value`.
    pub fn new(value: &str, file: &str, line: u32, lines: &[u32]) -> Self {
        let mut text = String::new();
        let bare = without_comments(value);
        let mut counted = None;
        for ((own, bare), real) in value.split_inclusive('\n').zip(bare.split_inclusive('\n')).zip(lines) {
            // A directive can stand neither in a comment nor in a continued line.
            let starts_with_code = !own.trim().is_empty() && own.trim_start().len() == bare.trim_start().len();
            if counted != Some(*real) && starts_with_code && !text.trim_end_matches(['\r', '\n']).ends_with('\\') {
                text += &kernel_text::line_directive(*real, file);
                counted = Some(*real);
            }
            text += own;
            counted = counted.map(|line| line + 1);
        }
        Self { text, line, last_line: lines.last().copied().unwrap_or(line) }
    }

    /// Whether the kernel may come from this string, and not from another of its file.
    pub(super) fn may_define(&self, kernel: &Measurement) -> bool {
        let is_inside = |at: &Location| at.file != kernel.id.unit || (self.line..=self.last_line).contains(&at.line);
        kernel.definition.as_ref().is_none_or(is_inside)
    }

    /// The program may compile it with more than we know of, so its failure is a gap in the check and no error.
    pub(crate) fn excuse(&self, unit: &Unit, survey: &mut Survey) {
        let failures = std::mem::take(&mut survey.failures);
        let reason = if let Some(first) = failures.first() {
            let archs = failures.iter().flat_map(|failure| failure.archs.clone()).collect();
            let short = |error: &str| text::shorten(error.trim().trim_end_matches('.'), 300);
            match first.message.lines().skip(1).find(|line| line.contains("error")) {
                Some(error) => Reason::StringFailed { archs, error: short(error) },
                None => Reason::Failed(text::shorten(&first.message, 400)),
            }
        } else if survey.kernels.is_empty() {
            Reason::StringWithoutKernel
        } else {
            return;
        };
        if survey.kernels.is_empty() {
            survey.measured.clear();
        }
        survey.leave_out(&self.name(unit), reason);
    }

    /// Its name among the inputs: `FILE:LINE` for a literal, and the file alone for one that `include_str!` takes in.
    pub fn name(&self, unit: &Unit) -> String {
        if is_rust(unit.source.as_ref()) { format!("{}:{}", unit.source, self.line) } else { unit.source.clone() }
    }
}
