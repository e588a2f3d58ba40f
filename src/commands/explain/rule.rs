//! `explain RULE`: a rule's entry in the manual.

use nvocc_core::Rule;

use crate::console::{self, BOLD};
use crate::render::table::{wrap, wrap_after};
use crate::{Result, Status, rules};

const NAME_WIDTH: usize = 21;

pub fn list() -> Result<Status> {
    let (mut out, indent) = (String::new(), " ".repeat(NAME_WIDTH));
    for rule in Rule::all() {
        let summary = wrap_after(NAME_WIDTH, &rules::summary(rule), console::width(), &indent);
        out += &format!("{BOLD}{rule:NAME_WIDTH$}{BOLD:#}{summary}\n");
    }
    out += "\n`cargo nvocc explain RULE` gives an example and its fix.\n";
    console::print(&out).map(|()| Status::Passed)
}

pub fn show(rule: Rule) -> Result<Status> {
    let mut out = format!("{BOLD}{rule}{BOLD:#}\n");
    for (index, part) in rules::entry(rule).split("```").enumerate() {
        if index % 2 == 1 {
            // The fence's own line names the language.
            out += &format!("\n{}", textwrap::indent(part.split_once('\n').unwrap_or_default().1, "    "));
            continue;
        }
        for paragraph in part.trim().split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
            out += &format!("\n{}\n", wrap(&paragraph.replace('\n', " "), console::width(), ""));
        }
    }
    console::print(&out).map(|()| Status::Passed)
}
