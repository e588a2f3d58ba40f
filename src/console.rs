//! The terminal: reports on stdout, everything else on stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicI8, Ordering};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use nvocc_core::{Level, text};
use nvocc_engine::env;

use crate::cli::Common;
use crate::{Result, Status, error};

const MAX_WARNING_WIDTH: usize = 400;
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();

/// -1 is quiet.
static VERBOSITY: AtomicI8 = AtomicI8::new(0);

pub fn configure(common: &Common) {
    VERBOSITY.store(if common.quiet { -1 } else { common.verbose.min(1) as i8 }, Ordering::Relaxed);
    match common.color {
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        clap::ColorChoice::Auto => {}
    }
}

fn is_quiet() -> bool {
    VERBOSITY.load(Ordering::Relaxed) < 0
}

pub fn style_of(level: Level) -> Style {
    let color = match level {
        Level::Error => AnsiColor::Red,
        Level::Warning => AnsiColor::Yellow,
        _ => AnsiColor::Cyan,
    };
    color.on_default().bold()
}

pub fn width() -> usize {
    let measured = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    env::unwatched("COLUMNS").and_then(|columns| columns.parse().ok()).or_else(measured).unwrap_or(80).clamp(60, 240)
}

/// Writes to stdout. A reader that has gone away is no error.
pub fn print(text: &str) -> Result<()> {
    try_print(text).map(drop)
}

/// Returns whether there still is a reader.
pub fn try_print(text: &str) -> Result<bool> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(error!("cannot write the report: {cause}")),
        written => Ok(written.is_ok()),
    }
}

/// Text from a compiler or a file, without the control characters that could steer a terminal.
pub fn harmless(text: &str) -> String {
    let lines = text.lines().map(|line| {
        let line = anstream::adapter::strip_str(line).to_string().replace(|c: char| c.is_control() && c != '\t', " ");
        // GitHub's runner takes such a line for a command.
        if line.trim_start().starts_with("::") { format!("| {line}") } else { line.replace("##[", "## [") }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn tell(label: &str, style: Style, message: &dyn Display) {
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", harmless(&message.to_string()));
}

pub fn error(message: &dyn Display) {
    tell("error: ", style_of(Level::Error), message);
}

pub fn fail(message: &dyn Display) -> Status {
    error(message);
    Status::NotChecked
}

/// A compiler's own words.
pub fn pass_on(text: &str) {
    tell("", Style::new(), &text);
}

pub fn compiler_warning(text: &str) {
    if !is_quiet() {
        // A compiler quotes the line of a macro's expansion, which can fill several screens.
        pass_on(&text::join(text.lines().map(|line| text::shorten(line, MAX_WARNING_WIDTH)), "\n"));
    }
}

pub fn status(verb: &str, message: impl Display) {
    if !is_quiet() {
        tell(&format!("{verb:>12} "), GOOD, &message);
    }
}

/// Said even under `--quiet`, where the wait would look like a hang.
pub fn waiting(message: impl Display) {
    tell(&format!("{:>12} ", "Waiting"), GOOD, &message);
}

pub fn detail(verb: &str, message: impl Display) {
    if VERBOSITY.load(Ordering::Relaxed) > 0 {
        status(verb, message);
    }
}

pub fn note(message: impl Display) {
    if !is_quiet() {
        tell("note: ", style_of(Level::Note), &message);
    }
}

/// Shown only on a terminal.
pub fn progress(total: usize) -> ProgressBar {
    let bar = if is_quiet() { ProgressBar::hidden() } else { ProgressBar::new(total as u64) };
    let style = ProgressStyle::with_template("   Measuring [{bar:25}] {pos}/{len} {elapsed} {wide_msg}");
    if !bar.is_hidden()
        && let Ok(style) = style
    {
        bar.set_style(style.progress_chars("=> "));
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
    }
    bar
}
