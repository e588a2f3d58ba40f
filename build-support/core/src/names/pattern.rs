//! Selects kernels by what people write.

use super::{
    ANONYMOUS, Shorthands, demangle, plain, split_parameters, without_static_prefix, without_template_arguments,
    without_volatile_namespaces,
};

/// A kernel pattern: `*` is the only wildcard, and spaces do not count.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// As it is written and, where that differs, in plain tokens.
    pub(super) forms: Vec<String>,
}

/// Every form of one kernel's name that a pattern may match.
pub struct Spellings(pub(super) Vec<String>);

impl Pattern {
    pub fn new(text: &str) -> Self {
        let mut forms = vec![without_spaces(text), plain::tokens(text).concat()];
        forms.dedup();
        Self { text: text.to_owned(), forms }
    }

    pub fn matches(&self, spellings: &Spellings) -> bool {
        spellings.0.iter().any(|name| self.forms.iter().any(|form| wildcard_match(form, name)))
    }
}

impl Spellings {
    pub fn of(symbol: &str) -> Self {
        Self::with(symbol, None, &Shorthands::default())
    }

    /// `label` is its readable name with the names of its enum arguments.
    pub fn with(symbol: &str, label: Option<&str>, shorthands: &Shorthands) -> Self {
        let demangled = demangle(without_static_prefix(symbol));
        let signature = without_volatile_namespaces(&demangled);
        let unscoped = signature.replace(ANONYMOUS, "");
        let labelled = label.map(|label| format!("{label}{}", split_parameters(&unscoped).1));
        let forms = labelled.iter().chain([&unscoped]).flat_map(|name| shorthands.forms(&plain::tokens(name)));
        let mut plain: Vec<String> = forms.map(|form| form.concat()).collect();
        plain.sort();
        plain.dedup();
        let mut spellings = vec![without_spaces(symbol)];
        for full in [&demangled, &signature, &unscoped].into_iter().chain(&labelled).chain(&plain) {
            let full = without_spaces(full);
            let (name, parameters) = split_parameters(&full);
            let bare = without_template_arguments(name);
            spellings.extend([name.to_owned(), format!("{bare}{parameters}"), bare]);
            spellings.push(full);
        }
        spellings.sort();
        spellings.dedup();
        Self(spellings)
    }
}

fn without_spaces(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

pub(super) fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}
