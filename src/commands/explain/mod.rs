//! `explain`: a kernel, or a rule.

mod kernel;
mod rule;

use nvocc_core::Rule;

use crate::cli::Explain;
use crate::context::Context;
use crate::{Result, Status};

pub fn run(context: &Context, options: &Explain) -> Result<Status> {
    let Some(name) = &options.name else { return rule::list() };
    // No kernel's name has a hyphen outside its template arguments.
    if name.contains('-') && name.chars().all(|c| c.is_ascii_lowercase() || c == '-') {
        return rule::show(name.parse()?);
    }
    // A kernel can be called `spill` too.
    let common = &context.common;
    let has_output = !common.formats.is_empty() || !common.outputs.is_empty();
    let asks_for_a_kernel = options.sass || !options.inputs.paths.is_empty() || !common.archs.is_empty() || has_output;
    match Rule::named(name) {
        Some(rule) if !asks_for_a_kernel => rule::show(rule),
        _ => kernel::run(context, name, &options.inputs, options.sass),
    }
}
