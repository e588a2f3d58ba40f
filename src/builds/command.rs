//! What the words of an `--exec` command say about its build.

use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::files;
use nvocc_engine::nvcc::is_nvcc;

const JOB_OPTIONS: [&str; 3] = ["-j", "--jobs", "--parallel"];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

#[derive(Default)]
pub struct ExecCommand {
    pub cwd: PathBuf,
    /// An inline script is split into words too. The number of jobs is left out.
    words: Vec<String>,
    /// As in `sh -c SCRIPT`. Such a script counts as a build file.
    pub has_inline_script: bool,
}

fn file_name(word: &str) -> &str {
    word.rsplit(['/', '\\']).next().unwrap_or(word)
}

fn without_jobs(words: Vec<String>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut follows_option = false;
    for word in words {
        let is_count = |text: &str| text.starts_with('$') || text.bytes().all(|byte| byte.is_ascii_digit());
        let count =
            JOB_OPTIONS.iter().find_map(|option| word.strip_prefix(option)).map(|rest| rest.trim_start_matches('='));
        let is_about_jobs = count.is_some_and(is_count) || follows_option && is_count(&word);
        follows_option = count == Some("");
        if !is_about_jobs {
            kept.push(word);
        }
    }
    kept
}

impl ExecCommand {
    pub fn new(cwd: &Path, arguments: &[String]) -> Self {
        let is_shell = arguments.iter().any(|word| SHELLS.contains(&file_name(word)));
        let mut words = Vec::<String>::new();
        let mut has_inline_script = false;
        for argument in arguments {
            let follows_c = words.last().is_some_and(|last| last.starts_with('-') && last.ends_with('c'));
            match shlex::split(&argument.replace(';', " ; ")) {
                Some(script) if is_shell && follows_c => {
                    words.extend(script);
                    has_inline_script = true;
                }
                _ => words.push(argument.clone()),
            }
        }
        Self { cwd: cwd.to_owned(), words: without_jobs(words), has_inline_script }
    }

    /// The words of a config's `exec`. Only a line that needs a shell gets one, so that it equals what `--exec` was given.
    pub fn words_of(line: &str) -> Vec<String> {
        let needs_shell = line.contains(['&', '|', ';', '<', '>', '$', '`', '*', '?', '(', '~', '\n']);
        let words =
            shlex::split(line).filter(|words| !needs_shell && words.first().is_some_and(|own| !own.contains('=')));
        words.unwrap_or_else(|| ["sh", "-c", line].map(String::from).into())
    }

    pub fn key(&self) -> Key {
        Key::of_path(&self.cwd).with_all(&self.words)
    }

    /// Without its arguments, which may hold a secret.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(word))
    }

    pub fn is_nvcc(&self) -> bool {
        is_nvcc(self.program())
    }

    /// Every path that a word, its value after `=`, or the value of `-Bout` may be.
    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.words.iter().filter_map(|word| match word.split_once('=') {
            Some((_, value)) => Some(value),
            None if word.starts_with('-') => ["-B", "-C", "-f"].iter().find_map(|option| word.strip_prefix(option)),
            None => Some(word),
        });
        names.filter(|name| !name.is_empty()).map(|name| files::normalize(&self.cwd.join(name)))
    }

    /// The folders that it names or runs in, apart from `root` and those above it.
    pub fn folders(&self, root: &Path) -> Vec<PathBuf> {
        self.paths().chain([self.cwd.clone()]).filter(|path| path.is_dir() && !root.starts_with(path)).collect()
    }

    pub fn scripts(&self) -> Vec<PathBuf> {
        let is_script = |path: &PathBuf| {
            let has_extension = files::has_any_extension(path, &["sh", "mk", "py"]);
            let head = files::read(path, files::MAX_SETTINGS_BYTES);
            head.is_ok_and(|text| has_extension || text.starts_with(b"#!"))
        };
        self.paths().filter(|path| path.is_file()).filter(is_script).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_job_count_is_the_same_command() {
        let key = |line: &str| ExecCommand::new(Path::new("/"), &shlex::split(line).unwrap()).key();
        for (one, other, is_same) in [
            ("make", "make -j8", true),
            ("make -j all", "make --jobs=2 all", true),
            ("cmake --build out -j 2", "cmake --build out --parallel 16", true),
            ("sh -c 'make -j2; ls'", "sh -c 'make -j$(nproc); ls'", true),
            ("make -j 2", "make 2", false),
            ("make MODE=debug", "make MODE=release", false),
        ] {
            assert_eq!(key(one) == key(other), is_same, "{one} and {other}");
        }
    }
}
