//! Reads kernels from source that has not been preprocessed, since NVRTC shows nothing before its PTX.

use nvocc_core::extend_unique;
use nvocc_core::text::{has_word, is_in_word};

use crate::parse::cpp::lines::{marker, unescaped};
use crate::parse::cpp::tokens::{past_group, without_comments};
use crate::parse::definitions::{Declaration, declarations};

/// In a condition, these are no macros of a program's.
const FIXED_WORDS: [&str; 8] = ["defined", "true", "false", "and", "or", "not", "CUDA_VERSION", "CUDART_VERSION"];

/// The text under a name of our choice, for `__FILE__` and the compiler's messages.
pub fn named(text: &str, file: &str) -> String {
    format!("{}{text}\n", line_directive(1, file))
}

pub(crate) fn line_directive(line: u32, file: &str) -> String {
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
pub(crate) fn spelled_out(text: &str, file: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    let mut in_directive = false;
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
pub(crate) fn may_open_namespace(code: &str, name: &str) -> bool {
    code.split("namespace").skip(1).any(|rest| {
        let head = rest.split(['{', ';']).next().unwrap_or_default().trim();
        has_word(head, name) || !head.is_empty() && !head.contains(char::is_lowercase)
    })
}

/// Whether a macro in it makes kernels.
pub(crate) fn has_kernel_macro(text: &str) -> bool {
    spelled_out(text, "").contains("__global__")
}

/// The macros that its conditions test before it has defined them, so that whoever compiles it can set them.
/// An include guard is none, nor is a name that is reserved for the compiler.
pub fn settable_macros(text: &str) -> Vec<String> {
    let code = without_comments(text).replace("\\\n", " ").replace("\\\r\n", " ");
    let words = |line: &'_ str| {
        Vec::from_iter(line.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()).map(str::to_owned))
    };
    let directives: Vec<Vec<String>> =
        code.lines().filter_map(|line| line.trim_start().strip_prefix('#')).map(words).collect();
    let mut settable = Vec::new();
    let mut defined = Vec::new();
    for (index, directive) in directives.iter().enumerate() {
        let Some((keyword, names)) = directive.split_first() else { continue };
        let is_guard = directives
            .get(index + 1)
            .is_some_and(|next| next.len() == 2 && next[0] == "define" && names.last() == next.last());
        if keyword == "define" || keyword == "undef" {
            defined.extend(names.first());
        } else if (keyword.starts_with("if") || keyword.starts_with("elif"))
            && !is_guard
            && !names.iter().any(|name| name.starts_with("__has_"))
        {
            let is_fixed =
                |name: &str| name.starts_with(|c: char| c == '_' || c.is_ascii_digit()) || FIXED_WORDS.contains(&name);
            extend_unique(
                &mut settable,
                names.iter().filter(|name| !is_fixed(name) && !defined.contains(name)).cloned(),
            );
        }
    }
    settable
}

#[test]
fn a_macro_is_settable_until_the_text_defines_it() {
    for (text, expected) in [
        ("#ifndef N\n#define N 4\n#endif\n#if N > 8\n#endif", "N"),
        ("#define N 4\n#if N > 8 && defined(FAST) // or SLOW\n#elif M\n#endif", "FAST M"),
        ("#ifndef K_H\n#define K_H\n#if __CUDA_ARCH__ >= 800 || 0x10\n#endif\n#endif", ""),
        ("#if __has_include(<a.h>)\n#endif\n#undef A\n# ifdef A\n#endif", ""),
    ] {
        assert_eq!(settable_macros(text).join(" "), expected, "{text}");
    }
}
