//! Typed launchers: a Rust module for each source, with a method for each kernel.

mod argument;
mod compiled;
mod names;
mod render;
mod sketch;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use nvocc_core::Verdict;
use nvocc_engine::parse::signatures::Parameter;

pub use compiled::of_compiled;
pub use render::{Dialect, render};
pub use sketch::of_sources;

/// The launchers of one source.
#[derive(Default)]
pub struct Launchers<'a> {
    pub source: String,
    /// How many architectures it was built for.
    pub variants: usize,
    pub methods: Vec<Method<'a>>,
    /// The enumerators of each enum that a parameter has, by its name in C++.
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
    /// The kernels that have no method, each with the reason.
    pub untyped: Vec<(Kernel<'a>, String)>,
}

pub struct Method<'a> {
    pub name: String,
    pub kernel: Kernel<'a>,
}

/// One kernel on all architectures.
#[derive(Default)]
pub struct Kernel<'a> {
    /// Such as `blur<5>`.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub needs_cluster: bool,
    /// One for each architecture of its source, and `None` where that lacks it. Empty where nothing was compiled.
    pub verdicts: Vec<Option<&'a Verdict>>,
}

impl<'a> Kernel<'a> {
    pub fn compiled(&self) -> impl Iterator<Item = &'a Verdict> + '_ {
        self.verdicts.iter().flatten().copied()
    }
}

impl<'a> Launchers<'a> {
    /// Gives each kernel a method, unless its name would be another's.
    fn add(&mut self, kernels: Vec<Kernel<'a>>) {
        for (name, kernel) in names::of_methods(&kernels).into_iter().zip(kernels) {
            match name {
                Ok(name) => self.methods.push(Method { name, kernel }),
                Err(name) => self.untyped.push((kernel, format!("another kernel would also be called `{name}`"))),
            }
        }
    }
}
