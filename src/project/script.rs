//! What the tokens of a build script show, for the questions that no run of it has answered.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use nvocc_engine::files;
use nvocc_engine::manifest::feature_key;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The helper's methods that add to the config.
const SETTERS: [&str; 9] =
    ["file", "files", "include", "define", "flag", "arch", "output", "check_artifact", "try_check_artifact"];

/// The tokens of a build script, without its comments.
#[derive(Default)]
pub struct ScriptCode {
    /// The script, and the modules that it names.
    pub files: BTreeSet<PathBuf>,
    identifiers: HashSet<String>,
    methods: HashSet<String>,
    literals: Vec<String>,
}

impl ScriptCode {
    pub fn read(script: &Path) -> Self {
        let mut code = Self::default();
        let mut pending = vec![script.to_owned()];
        while let Some(path) = pending.pop() {
            let Ok(text) = files::read_text(&path, files::MAX_SETTINGS_BYTES) else { continue };
            if code.files.insert(files::normalize(&path)) {
                let modules = code.add(text.parse().unwrap_or_default());
                for dir in [path.with_file_name(""), path.with_extension("")] {
                    pending.extend(modules.iter().map(|name| dir.join(name)).filter(|module| module.is_file()));
                }
            }
        }
        code
    }

    /// Returns the files that may be its modules.
    fn add(&mut self, stream: TokenStream) -> Vec<String> {
        let mut modules = Vec::new();
        let mut previous = String::new();
        for token in stream {
            let text = if matches!(token, TokenTree::Group(_)) { String::new() } else { token.to_string() };
            match token {
                TokenTree::Group(group) => {
                    let first = group.stream().into_iter().next();
                    let is_doc_comment =
                        group.delimiter() == Delimiter::Bracket && first.is_some_and(|word| word.to_string() == "doc");
                    if !is_doc_comment {
                        modules.extend(self.add(group.stream()));
                    }
                }
                TokenTree::Ident(_) if previous == "mod" => {
                    modules.extend([format!("{text}.rs"), format!("{text}/mod.rs")])
                }
                TokenTree::Ident(_) if previous == "." => drop(self.methods.insert(text.clone())),
                TokenTree::Ident(_) => drop(self.identifiers.insert(text.clone())),
                TokenTree::Literal(_) => {
                    modules.extend(text.split('"').filter(|name| name.ends_with(".rs")).map(str::to_owned));
                    self.literals.push(text.to_lowercase());
                }
                TokenTree::Punct(_) => {}
            }
            previous = text;
        }
        modules
    }

    fn calls(&self, methods: &[&str]) -> bool {
        methods.iter().any(|name| self.methods.contains(*name))
    }

    /// Whether it may give the helper more than the config does.
    pub fn may_add_settings(&self) -> bool {
        self.identifiers.contains("nvocc_build") && self.calls(&SETTERS)
    }

    /// Whether the helper builds its kernels, and does not merely check them.
    pub fn only_compiles(&self) -> bool {
        self.calls(&["compile", "try_compile"]) && !self.calls(&["check", "try_check"])
    }

    pub fn may_read_features(&self) -> bool {
        self.identifiers.contains("feature") || self.literals.iter().any(|text| text.contains("feature"))
    }

    pub fn reads_feature(&self, name: &str) -> bool {
        let variable = format!("cargo_feature_{}\"", feature_key(name).to_lowercase());
        let in_cfg =
            |text: &String| self.identifiers.contains("feature") && text.trim_matches('"') == name.to_lowercase();
        self.literals.iter().any(|text| text.ends_with(&variable) || in_cfg(text))
    }

    pub fn may_start_programs(&self) -> bool {
        self.identifiers.contains("Command")
    }

    pub fn may_compile_cuda(&self) -> bool {
        let names_it = |text: &String| ["nvcc", ".cu\"", ".cu "].iter().any(|sign| text.contains(sign));
        self.calls(&["cuda"]) || self.literals.iter().any(names_it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_call_nothing() {
        for (text, only_compiles, may_add_settings) in [
            ("nvocc_build::Build::new().compile(\"k\");", true, false),
            ("nvocc_build::Build::new().check(); // .define().compile()", false, false),
            ("/** .compile(), .flag() */ fn main() { nvocc_build::f(\".compile()\"); }", false, false),
            ("cc::Build::new().compile(\"c\"); nvocc_build::Build::new().check();", false, false),
            ("nvocc_build::Build::new()\n  .define (\"N\", \"4\").try_compile(\"k\");", true, true),
        ] {
            let mut code = ScriptCode::default();
            code.add(text.parse().unwrap());
            assert_eq!((code.only_compiles(), code.may_add_settings()), (only_compiles, may_add_settings), "{text}");
        }
    }
}
