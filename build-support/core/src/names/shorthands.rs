//! The shorter ways in which C++ lets a name be written. A symbol does not show them, so they come from the source.

use std::collections::{BTreeMap, BTreeSet};

use super::plain;

#[derive(Clone, Debug, Default)]
pub struct Shorthands {
    pub inline_namespaces: BTreeSet<String>,
    /// By the identifier of a template.
    pub templates: BTreeMap<String, Vec<Parameter>>,
}

/// Of a template.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub default: Option<String>,
}

type Tokens = Vec<String>;

impl Shorthands {
    /// The name in plain tokens, with more and more left out.
    pub(super) fn forms(&self, name: &[String]) -> Vec<Tokens> {
        let mut forms = vec![name.to_vec(), without_inner_parameters(name)];
        while let Some(shorter) = forms.last().and_then(|last| self.without_a_default(last)) {
            forms.push(shorter);
        }
        let unscoped: Vec<Tokens> = forms.iter().map(|form| self.without_inline_namespaces(form)).collect();
        [forms, unscoped].concat()
    }

    fn without_inline_namespaces(&self, mut name: &[String]) -> Tokens {
        let mut kept = Vec::new();
        while let Some((first, rest)) = name.split_first() {
            name = match rest {
                [colon, _, inner @ ..] if colon == ":" && self.inline_namespaces.contains(first) => inner,
                _ => {
                    kept.push(first.clone());
                    rest
                }
            };
        }
        kept
    }

    /// Drops the last argument of the first list that ends in its default.
    fn without_a_default(&self, name: &[String]) -> Option<Tokens> {
        // For each bracket that is open: where each of its arguments starts.
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (at, token) in name.iter().enumerate() {
            match token.as_str() {
                "<" | "(" => open.push(vec![at + 1]),
                "," => open.last_mut()?.push(at + 1),
                ")" => drop(open.pop()),
                ">" => {
                    let starts = open.pop()?;
                    let ends = starts[1..].iter().map(|start| start - 1).chain([at]);
                    let arguments: Vec<&[String]> =
                        starts.iter().zip(ends).map(|(start, end)| &name[*start..end]).collect();
                    let parameters =
                        starts[0].checked_sub(2).and_then(|identifier| self.templates.get(&name[identifier]));
                    if at > starts[0] && parameters.is_some_and(|parameters| ends_in_default(&arguments, parameters)) {
                        let cut = starts[starts.len() - 1] - usize::from(starts.len() > 1);
                        return Some([&name[..cut], &name[at..]].concat());
                    }
                }
                _ => {}
            }
        }
        None
    }
}

/// `map<twice(float)>` is `map<twice>`. The type `void(float)` stays.
fn without_inner_parameters(name: &[String]) -> Tokens {
    const NO_FUNCTIONS: [&str; 14] =
        ["<", ",", "*", "&", ")", "void", "bool", "char", "short", "int", "long", "unsigned", "float", "double"];
    let (mut kept, mut angles, mut skipped) = (Tokens::new(), 0usize, 0usize);
    for token in name {
        let follows_a_name = kept.last().is_some_and(|last| !NO_FUNCTIONS.contains(&last.as_str()));
        match token.as_str() {
            "(" if skipped > 0 || angles > 0 && follows_a_name => skipped += 1,
            ")" if skipped > 0 => skipped -= 1,
            _ if skipped > 0 => {}
            other => {
                angles = (angles + usize::from(other == "<")).saturating_sub(usize::from(other == ">"));
                kept.push(token.clone());
            }
        }
    }
    kept
}

fn ends_in_default(arguments: &[&[String]], parameters: &[Parameter]) -> bool {
    let last = arguments.len() - 1;
    let Some(default) = parameters.get(last).and_then(|parameter| parameter.default.as_ref()) else { return false };
    let mut written = Vec::new();
    for token in plain::tokens(&format!("<{default}>")) {
        match parameters[..last].iter().position(|parameter| parameter.name == token) {
            Some(earlier) => written.extend_from_slice(arguments[earlier]),
            None => written.push(token),
        }
    }
    let written = written.get(1..written.len() - 1).unwrap_or_default();
    let is_number = |tokens: &[String]| matches!(tokens, [only] if only.parse::<u64>().is_ok());
    // Only a compiler knows what a constant or an expression comes to, so it may be any number.
    arguments[last].ends_with(written) || is_number(arguments[last]) && !is_number(written)
}
