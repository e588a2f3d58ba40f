//! What an nvcc command line asks for, as far as recording must know. Pure.

use std::collections::HashSet;
use std::path::Path;

/// These make nvcc answer a question or stop before any device code.
const NO_COMPILE: [&str; 22] = [
    "--version",
    "-V",
    "--help",
    "-h",
    "--dryrun",
    "-dryrun",
    "--list-gpu-code",
    "-code-ls",
    "--list-gpu-arch",
    "-arch-ls",
    "-E",
    "--preprocess",
    "-M",
    "--generate-dependencies",
    "-MM",
    "--generate-nonsystem-dependencies",
    "-lib",
    "--lib",
    "-clean",
    "--clean-targets",
    "-run",
    "--run",
];

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub records: bool,
    pub output: Option<String>,
    /// Where the user has nvcc keep its intermediate files, if they do.
    pub keep_dir: Option<String>,
    pub prints_steps: bool,
    pub prints_figures: bool,
    /// The output is a bare cubin or fatbin, whose bytes would record an added `-v`.
    pub makes_bare_image: bool,
}

impl Invocation {
    /// `words` include those from options files and the environment.
    pub fn parse(words: &[String]) -> Self {
        let (mut invocation, mut own) = (Self::default(), Vec::new());
        let (mut keep_dir, mut rest) = (None, words.iter().map(String::as_str));
        while let Some(word) = rest.next() {
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.or_else(|| rest.next()).unwrap_or_default();
            match name {
                "-o" | "--output-file" => invocation.output = Some(value().to_owned()),
                "-keep-dir" | "--keep-dir" => keep_dir = Some(value()),
                "-Xptxas" | "--ptxas-options" => {
                    invocation.prints_figures |=
                        value().split([',', ' ']).any(|option| matches!(option, "-v" | "--verbose"))
                }
                _ if name.starts_with("-X")
                    || name.ends_with("-options")
                    || matches!(name, "-include" | "--pre-include" | "-MT" | "-MF") =>
                {
                    value();
                }
                _ => own.push(word),
            }
        }
        let has = |names: &[&str]| own.iter().any(|word| names.contains(word));
        let inputs =
            own.iter().filter(|word| !word.starts_with('-')).map(Path::new).filter(|path| path.extension().is_some());
        let mut stems = HashSet::new();
        // Kept files are named after their sources, so two with one name would overwrite each other.
        let collides = !inputs
            .clone()
            .filter(|path| path.extension().is_some_and(|extension| extension != "o"))
            .all(|path| stems.insert(path.file_stem()));
        let compiles = inputs.clone().any(|path| path.extension().is_some_and(|extension| extension == "cu"));
        let is_question = own.iter().any(|word| NO_COMPILE.contains(word) && !(compiles && word.ends_with("lib")));
        invocation.records = !is_question && !collides && inputs.count() > 0;
        invocation.keep_dir =
            has(&["-keep", "--keep", "-save-temps", "--save-temps"]).then(|| keep_dir.unwrap_or(".").to_owned());
        invocation.prints_steps = has(&["-v", "--verbose"]);
        invocation.prints_figures |= has(&["-res-usage", "--resource-usage"]);
        invocation.makes_bare_image = has(&["-cubin", "--cubin", "-fatbin", "--fatbin"]);
        invocation
    }
}
