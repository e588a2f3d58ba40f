//! Reads kernels from source that has not been preprocessed, since NVRTC shows nothing before its PTX.

use nvocc_core::text::has_word;

use crate::parse::cpp::lines::{marker, unescaped};
use crate::parse::cpp::tokens::{past_group, without_comments};
use crate::parse::definitions::{Declaration, declarations};

/// The text under a name of our choice, for `__FILE__` and the compiler's messages.
pub fn named(text: &str, file: &str) -> String {
    format!("{}{text}\n", line_directive(1, file))
}

pub fn line_directive(line: u32, file: &str) -> String {
    let file = file.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line {line} \"{file}\"\n")
}

/// The text with `to` in its line directives in place of `from`.
pub fn renamed(text: &str, from: &str, to: &str) -> String {
    let mut renamed = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        match marker(line.as_bytes()) {
            Some((number, file)) if unescaped(file) == from => renamed += &line_directive(number, to),
            _ => renamed += line,
        }
    }
    renamed
}

/// The kernels' marks and bounds as the preprocessor would spell them, except in macros. It compiles as the text does.
pub fn spelled_out(text: &str, file: &str) -> String {
    let (mut spelled, mut in_directive) = (String::with_capacity(text.len()), false);
    for line in without_comments(text).split_inclusive('\n') {
        in_directive |= line.trim_start().starts_with('#');
        if in_directive {
            spelled.push_str(line);
        } else {
            spelled.push_str(&spell_bounds(&line.replace("__global__", "__attribute__((global))")));
        }
        in_directive &= line.trim_end().ends_with('\\');
    }
    named(&spelled, file)
}

fn spell_bounds(line: &str) -> String {
    let mut line = line.to_owned();
    for name in ["launch_bounds", "maxnreg"] {
        let Some((before, rest)) = line.split_once(&format!("__{name}__")) else { continue };
        if let Some((arguments, after)) = past_group(rest.as_bytes(), 0).and_then(|end| rest.split_at_checked(end)) {
            line = format!("{before}__attribute__(({name}{arguments})){after}");
        }
    }
    line
}

/// The kernels that it defines outside macros.
pub fn definitions(text: &str, file: &str) -> Vec<Declaration> {
    let mut found = declarations(spelled_out(text, file).as_bytes());
    found.retain(|kernel| kernel.body.is_some());
    found
}

/// Those of its kernels that are templates.
pub fn templates(text: &str, file: &str) -> Vec<Declaration> {
    let spelled = spelled_out(text, file);
    let head = |kernel: &Declaration| spelled[..kernel.attribute_at].rsplit([';', '{', '}']).next().unwrap_or_default();
    let mut found = declarations(spelled.as_bytes());
    found.retain(|kernel| kernel.body.is_some() && has_word(head(kernel), "template"));
    found
}

/// Whether it opens a namespace of that name, or one that a macro may give that name.
pub fn may_open_namespace(code: &str, name: &str) -> bool {
    code.split("namespace").skip(1).any(|rest| {
        let head = rest.split(['{', ';']).next().unwrap_or_default().trim();
        has_word(head, name) || !head.is_empty() && !head.contains(char::is_lowercase)
    })
}

/// Whether a macro in it makes kernels.
pub fn has_kernel_macro(text: &str) -> bool {
    spelled_out(text, "").contains("__global__")
}
