//! Signatures from a source that was preprocessed without CUDA's headers. They only let a crate compile without nvcc.

use std::collections::BTreeSet;

use nvocc_core::text;

use super::reader::Reader;
use super::{Signatures, Type, instances};
use crate::parse::cpp::Tokens;

#[derive(Default)]
pub struct Sketch {
    pub signatures: Signatures,
    /// The kernels that leave their cluster to each launch.
    pub needs_cluster: BTreeSet<String>,
}

/// `source` has no comments. A type that it does not define is [`Type::Other`].
pub fn read(source: &[u8]) -> Sketch {
    let mut sketch = Sketch::default();
    let Some(tokens) = Tokens::of(source) else { return sketch };
    let reader = Reader::read(&tokens);
    for kernel in &reader.kernels {
        let namespace = if kernel.is_extern_c { "" } else { &kernel.namespace };
        let found = match &kernel.template {
            None => vec![(String::new(), reader.scope(&kernel.namespace).parameters(kernel.name.end))],
            Some(list) if list.is_empty() => continue,
            Some(list) => instances::of(&reader, kernel, list.clone()),
        };
        for (arguments, parameters) in found {
            for parameter in &parameters {
                if let Type::Enum { name, .. } = parameter.kind.innermost() {
                    sketch.signatures.enums.extend(reader.enums.get(name).map(|own| (name.clone(), own.clone())));
                }
            }
            let types = text::list(parameters.iter().map(|parameter| &parameter.kind));
            let signature = format!("{namespace}{}{arguments}({types})", tokens.spelled(kernel.name.clone()));
            sketch.needs_cluster.extend(kernel.needs_cluster.then(|| signature.clone()));
            sketch.signatures.kernels.insert(signature, parameters);
        }
    }
    sketch
}
