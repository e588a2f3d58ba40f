//! The command to simulate. Where it runs tests, their failures are expected, and must neither stop it nor fill the screen.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::{Config, text};
use nvocc_engine::files;

use crate::context::Context;
use crate::{Error, Result, bail, builds, console};

const NO_FAIL_FAST: &str = "--no-fail-fast";
const LAST_LINES: usize = 30;

pub struct Program {
    words: Vec<OsString>,
    dir: PathBuf,
    hides_output: bool,
}

/// The position past the words that make cargo run tests, if they do.
fn past_cargo_test(words: &[String]) -> Option<usize> {
    let cargo = words.iter().position(|word| files::name(Path::new(word)) == "cargo")?;
    let verb = cargo + 1 + words[cargo + 1..].iter().position(|word| !word.starts_with(['+', '-']))?;
    match (words[verb].as_str(), words.get(verb + 1).map(String::as_str)) {
        ("test" | "t", _) => Some(verb + 1),
        ("nextest", Some("run" | "r")) => Some(verb + 2),
        _ => None,
    }
}

/// Also in a script for a shell.
fn runs_tests(words: &[String]) -> bool {
    let line = words.join(" ");
    let runs = |command: &str| {
        let words = Vec::from_iter(command.split_whitespace().map(str::to_owned));
        past_cargo_test(&words).is_some()
            || words.iter().any(|word| ["ctest", "pytest"].contains(&&*files::name(Path::new(word))))
    };
    line.split(['&', ';', '|', '\n']).any(runs)
}

impl Program {
    pub fn of(context: &Context, config: &Config, given: &[OsString]) -> Result<Self> {
        let (mut words, dir) = match &config.simulate_command {
            _ if !given.is_empty() => (given.to_vec(), context.cwd.clone()),
            Some(line) => {
                (builds::command::ExecCommand::words_of(line).into_iter().map(Into::into).collect(), config.dir.clone())
            }
            None => bail!(
                "name the program, as in `cargo nvocc simulate -- COMMAND`, or set `command` in the config's [simulate]"
            ),
        };
        let texts = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let says_when_to_stop = texts.iter().any(|word| word.contains("fail-fast") || word.starts_with("--max-fail"));
        if let Some(position) = past_cargo_test(&texts).filter(|_| !says_when_to_stop) {
            words.insert(position, NO_FAIL_FAST.into());
        }
        Ok(Self { words, dir, hides_output: runs_tests(&texts) && context.common.verbose == 0 })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&self.dir);
        command
    }

    pub fn hides_output(&self) -> bool {
        self.hides_output
    }

    /// Returns the file in `dir` that the output goes to, if it is hidden.
    pub fn divert_output(&self, command: &mut Command, dir: &Path) -> Result<Option<PathBuf>> {
        if !self.hides_output {
            return Ok(None);
        }
        let path = dir.join("output.log");
        let failed = |cause| Error::io("write", &path, &cause);
        let log = std::fs::File::create(&path).map_err(failed)?;
        command.stdout(log.try_clone().map_err(failed)?).stderr(log);
        Ok(Some(path))
    }
}

/// It holds the cause where a program got to no launch.
pub fn show_end_of(log: Option<&Path>) {
    if let Some(output) = log.map(files::text_or_empty) {
        let lines = Vec::from_iter(output.lines());
        console::pass_on(&text::join(&lines[lines.len().saturating_sub(LAST_LINES)..], "\n"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_of_tests_is_known_by_its_words() {
        for (line, position, has_tests) in [
            ("cargo test --release", Some(2), true),
            ("env A=1 /bin/cargo +nightly -q t", Some(6), true),
            ("cargo nextest run", Some(3), true),
            ("cargo run -- test", None, false),
            ("sh -c 'cargo build && cargo test'", None, true),
            ("python -m pytest", None, true),
            ("./test", None, false),
        ] {
            let words = shlex::split(line).unwrap();
            assert_eq!((past_cargo_test(&words), runs_tests(&words)), (position, has_tests), "{line}");
        }
    }
}
