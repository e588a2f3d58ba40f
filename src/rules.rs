// Each rule's entry in the manual, for `explain` and SARIF. That page is also this module's documentation.

use nvocc_core::Rule;

const PAGE: &str = include_str!("../docs/rules.md");

/// In Markdown, without its heading. Its first paragraph says when the rule fires.
pub fn entry(rule: Rule) -> &'static str {
    let (_, rest) = PAGE.split_once(&format!("\n## {rule}\n")).unwrap_or_default();
    rest.split("\n## ").next().unwrap_or_default().trim()
}

/// The first sentence of its entry.
pub fn summary(rule: Rule) -> String {
    let words: Vec<&str> = entry(rule).split_whitespace().collect();
    words.split_inclusive(|word| word.ends_with('.')).next().unwrap_or_default().join(" ")
}

/// Where this release's entry is published.
pub fn link(rule: Rule) -> String {
    format!("https://docs.rs/cargo-nvocc/{}/cargo_nvocc/rules/index.html#{rule}", env!("CARGO_PKG_VERSION"))
}
