//! The builder that a build script calls.

use std::path::Path;

use nvocc_engine::{Additions, files};

use crate::run::{self, Task};
use crate::{Error, Output, Report, cargo};

/// Builds and checks CUDA kernels. Its methods add to the config in `nvocc.toml`.
///
/// Relative paths start at the package's folder.
#[derive(Clone, Debug, Default)]
pub struct Build {
    additions: Additions,
}

impl Build {
    /// A builder with nothing added to the config.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file. Where the config has no `sources`, only added files are built.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.additions.files.push(files::portable(path.as_ref()));
        self
    }

    /// Adds several source files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.additions.includes.push(files::portable(dir.as_ref()));
        self
    }

    /// Defines a macro, with or without a value.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.additions.defines.push(value.into().map_or_else(|| name.to_owned(), |value| format!("{name}={value}")));
        self
    }

    /// Adds one argument for nvcc.
    pub fn flag(&mut self, flag: impl AsRef<str>) -> &mut Self {
        self.additions.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Adds an architecture to ship, such as `"sm_90"` or `90`. These outrank the config and the environment.
    pub fn arch(&mut self, arch: impl ToString) -> &mut Self {
        self.additions.archs.push(arch.to_string());
        self
    }

    /// Chooses what [`compile`](Self::compile) builds.
    pub fn output(&mut self, output: Output) -> &mut Self {
        self.additions.output = Some(output);
        self
    }

    /// The architectures that the top-level sources ship for, such as `sm_90`, in rising order.
    ///
    /// A bad config or architecture fails the build.
    pub fn archs(&self) -> Vec<String> {
        or_fail(run::archs(&self.additions).map_err(Error::unchecked)).iter().map(ToString::to_string).collect()
    }

    /// Builds the target `name` (or the top-level sources, where there are no targets), checks it, and
    /// writes `OUT_DIR/<name>.rs`. Any error fails the build with a message.
    ///
    /// With `bindings` and no nvcc, it only warns, so that the crate can be linted. Building that crate then fails.
    pub fn compile(&self, name: &str) {
        match self.try_compile(name) {
            Err(error) if error.has_sketch => {
                cargo::tell(
                    "warning",
                    &format!("{error}\nNo kernel was built or checked, so this crate can only be linted"),
                );
            }
            outcome => drop(or_fail(outcome)),
        }
    }

    /// Like [`compile`](Self::compile). On a broken budget, the error holds the report.
    pub fn try_compile(&self, name: &str) -> Result<Report, Error> {
        run::run(&self.additions, Task::Compile(name))
    }

    /// Compiles and checks every target, and ships nothing. Any error fails the build with a message.
    pub fn check(&self) {
        or_fail(self.try_check());
    }

    /// Like [`check`](Self::check). On a broken budget, the error holds the report.
    pub fn try_check(&self) -> Result<Report, Error> {
        run::run(&self.additions, Task::Check)
    }

    /// Checks PTX or a cubin that another builder made. Any error fails the build with a message.
    pub fn check_artifact(&self, path: impl AsRef<Path>) {
        or_fail(self.try_check_artifact(path));
    }

    /// Like [`check_artifact`](Self::check_artifact). On a broken budget, the error holds the report.
    pub fn try_check_artifact(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        run::run(&self.additions, Task::Artifact(path.as_ref()))
    }
}

fn or_fail<T>(outcome: Result<T, Error>) -> T {
    outcome.unwrap_or_else(|error| cargo::fail(&error.to_string()))
}
