//! The instances of a kernel template that a source names.

use std::ops::Range;

use nvocc_core::text;

use super::declarator::{Meaning, Names, Scope};
use super::reader::{Kernel, Reader};
use super::{Parameter, Type};

struct Template<'a> {
    scope: Scope<'a>,
    /// The parenthesis before its kernel's parameters.
    open: usize,
    parameters: Vec<TemplateParameter<'a>>,
}

struct TemplateParameter<'a> {
    name: &'a str,
    /// `typename`, `bool` or the like.
    keyword: &'a str,
    default: Option<Range<usize>>,
}

/// Each with its arguments, such as `<float, 5>`, and its parameters. `list` holds the template's own parameters.
pub fn of(reader: &Reader<'_>, kernel: &Kernel, list: Range<usize>) -> Vec<(String, Vec<Parameter>)> {
    let (tokens, scope) = (reader.tokens, reader.scope(&kernel.namespace));
    let parameter = |range: Range<usize>| {
        let (own, default) = tokens.split_default(range);
        TemplateParameter { name: tokens.word(own.end.saturating_sub(1)), keyword: tokens.word(own.start), default }
    };
    let parameters = tokens.split(list, ",").into_iter().map(parameter).collect();
    let template = Template { scope, open: kernel.name.end, parameters };

    let identifier = tokens.text(kernel.name.end - 1);
    let mut found = Vec::new();
    for at in (0..tokens.texts.len()).filter(|at| tokens.text(*at) == identifier && *at != kernel.name.end - 1) {
        let Some(end) = tokens.after_arguments(at) else { continue };
        let given = tokens.split((at + 2).min(end - 1)..end - 1, ",");
        let instantiation = reader.kernels.iter().find(|other| other.name.end == end);
        let stated = instantiation.map(|own| reader.scope(&own.namespace).parameters(end));
        found.extend(template.instance(&given, &stated.unwrap_or_default()));
    }
    found
}

impl Template<'_> {
    /// `stated` are the parameters in an explicit instantiation, which can give the arguments that are left out.
    fn instance(&self, given: &[Range<usize>], stated: &[Parameter]) -> Option<(String, Vec<Parameter>)> {
        let mut arguments = Names::new();
        let mut spelled = Vec::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            let scope = Scope { arguments: &arguments, ..self.scope };
            let deduced = || self.deduce(parameter.name, stated).map(|kind| Meaning::Type(kind.into()));
            let read = |range: &Range<usize>| match parameter.keyword {
                "typename" | "class" => Some(Meaning::Type(scope.declaration(range.clone()).0)),
                _ => scope.value(range.clone()).map(Meaning::Value),
            };
            let meaning = match given.get(index) {
                Some(range) => read(range)?,
                None => deduced().or_else(|| read(parameter.default.as_ref()?))?,
            };
            spelled.push(match &meaning {
                Meaning::Type(own) => own.kind.to_string(),
                Meaning::Value(value) if parameter.keyword == "bool" => (*value != 0).to_string(),
                Meaning::Value(value) => value.to_string(),
            });
            arguments.insert(parameter.name.to_owned(), meaning);
        }
        let parameters = Scope { arguments: &arguments, ..self.scope }.parameters(self.open);
        Some((format!("<{}>", text::list(spelled)), parameters))
    }

    /// From a parameter that has this type, or points to it.
    fn deduce(&self, name: &str, stated: &[Parameter]) -> Option<Type> {
        let unknown = Type::Other(name.to_owned());
        let arguments = Names::from([(name.to_owned(), Meaning::Type(unknown.clone().into()))]);
        let declared = Scope { arguments: &arguments, ..self.scope }.parameters(self.open);
        declared.iter().zip(stated).find_map(|(declared, stated)| match (&declared.kind, &stated.kind) {
            (own, actual) if *own == unknown => Some(actual.clone()),
            (Type::Pointer { to: own, .. }, Type::Pointer { to: actual, .. }) if **own == unknown => {
                Some(Type::clone(actual))
            }
            _ => None,
        })
    }
}
