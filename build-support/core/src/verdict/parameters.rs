//! How a kernel's parameters differ between two measurements.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kernel::{Measurement, Slot};
use crate::{Name, text};

/// A parameter list before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ParameterChange {
    /// The older list: as C++ where that shows the change, and otherwise as it is in the PTX.
    pub old: String,
    /// The newer list, in the same form.
    pub new: String,
}

impl ParameterChange {
    /// `None` where a launch that fitted the one fits the other, as far as both show.
    pub fn between(old: &Measurement, new: &Measurement) -> Option<Self> {
        let of = |old: &str, new: &str| Self { old: old.to_owned(), new: new.to_owned() };
        if let Some((then, now)) = old.parameters.as_deref().zip(new.parameters.as_deref()) {
            if then != now && differ_in_cpp(then, now) {
                return Some(of(then, now));
            }
        } else if old.id.signature != new.id.signature {
            let names = [old, new].map(|kernel| Name::of(&kernel.figures.symbol));
            let [then, now] = names.each_ref().map(|name| name.parameters().strip_prefix('(')?.strip_suffix(')'));
            if let Some((then, now)) = then.zip(now).filter(|(then, now)| then != now) {
                return Some(of(then, now));
            }
        }
        let (then, now) = old.figures.ptx_parameters.as_deref().zip(new.figures.ptx_parameters.as_deref())?;
        // Toolkits differ in which types they write as plain bits, and in how they align CUDA's own structs.
        let sizes = |list| Some(Vec::from_iter(Slot::parse_list(list)?.into_iter().map(|slot| slot.size)));
        let has_changed = then != now && (old.figures.toolkit == new.figures.toolkit || sizes(then) != sizes(now));
        has_changed.then(|| of(then, now))
    }
}

/// A new name is no change, unless another parameter had it.
fn differ_in_cpp(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|list| Vec::from_iter(text::split_list(list).into_iter().map(type_and_name)));
    let has_moved = |name: &str| !name.is_empty() && old.iter().any(|(_, other)| *other == name);
    let differs = |(then, now): (&(&str, &str), &(&str, &str))| then.0 != now.0 || then.1 != now.1 && has_moved(now.1);
    old.len() != new.len() || old.iter().zip(&new).any(differs)
}

fn type_and_name(parameter: &str) -> (&str, &str) {
    let named = parameter.rsplit_once(' ').filter(|(_, name)| name.chars().all(text::is_in_word));
    named.unwrap_or((parameter, ""))
}

/// With `...` for what both start and end with.
impl fmt::Display for ParameterChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|list| text::split_list(list));
        // One that they share stays on each side, to show the place.
        let shared = old.iter().zip(&new).take_while(|(then, now)| then == now).count();
        let ends = old[shared..].iter().rev().zip(new[shared..].iter().rev());
        let [start, end] = [shared, ends.take_while(|(then, now)| then == now).count()].map(|n| n.saturating_sub(1));
        let shown = |list: &[&str]| {
            let [before, after] = [start, end].map(|left_out| (left_out > 0).then_some(&"..."));
            text::list(before.into_iter().chain(&list[start..list.len() - end]).chain(after))
        };
        write!(f, "parameters ({}) -> ({})", shown(&old), shown(&new))
    }
}

#[test]
fn a_change_is_one_that_a_launch_would_notice() {
    let kernel = |(symbol, in_cpp, in_ptx, toolkit): (&str, &str, &str, &str)| {
        let given = |text: &str| (text != "?").then(|| text.to_owned());
        let (symbol, ptx_parameters, toolkit) = (symbol.to_owned(), given(in_ptx), given(toolkit));
        let figures = crate::Figures { symbol, ptx_parameters, toolkit, ..Default::default() };
        Measurement { parameters: given(in_cpp), ..Measurement::new(figures, None, "k.cu") }
    };
    let cpp = |list| ("k", list, "?", "13");
    for (old, new, expected) in [
        (cpp("float* a, int n"), cpp("float* a, float by, int n"), "(float* a, int n) -> (float* a, float by, int n)"),
        (cpp("float* a"), cpp("const float* a"), "(float* a) -> (const float* a)"),
        (
            cpp("int a, int b, P<1, 2> c, int d"),
            cpp("int a, int b, P<1, 3> c, int d"),
            "(..., int b, P<1, 2> c, int d) -> (..., int b, P<1, 3> c, int d)",
        ),
        (cpp("int m, int n"), cpp("int n, int m"), "(int m, int n) -> (int n, int m)"),
        (cpp(""), cpp("int"), "() -> (int)"),
        (cpp("int m, int"), cpp("int rows, int n"), ""),
        (("k", "P p", "b8[8] align 4", "13"), ("k", "P p", "b64", "13"), "(b8[8] align 4) -> (b64)"),
        (("k", "?", "f32", "13"), ("k", "int n", "b32", "13"), "(f32) -> (b32)"),
        (("k", "?", "f32", "12"), ("k", "float x", "b32", "13"), ""),
        (("_Z1ki", "?", "?", "?"), ("_Z1kf", "float x", "f32", "13"), "(int) -> (float)"),
        (("k", "?", "?", "?"), ("k", "float x", "f32", "13"), ""),
    ] {
        let change = ParameterChange::between(&kernel(old), &kernel(new)).map(|change| change.to_string());
        assert_eq!(change.unwrap_or_default().trim_start_matches("parameters "), expected, "{old:?}");
    }
}
