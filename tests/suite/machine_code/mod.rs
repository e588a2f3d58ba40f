//! Digests, profiles, and the rules and diffs that rest on them.

mod digests;
mod edits;
mod listings;
mod rules;

use crate::support::*;

/// With `k.cu` and a config for one architecture. `None`, with a word on the skip, where there is no nvdisasm.
fn project(source: &str, config: &str) -> Option<Project> {
    let project = Project::with(&[("k.cu", source), ("nvocc.toml", &format!("archs = 86\n{config}"))]);
    if !NVCC.with_file_name("nvdisasm").exists() {
        skip("nvdisasm is not installed");
        return None;
    }
    Some(project)
}

/// A float kernel with a loop on its third line. Without its `f`, the factor brings in FP64.
fn decay(factor: &str) -> String {
    format!(
        "extern \"C\" __global__ void decay(float* p, int n) {{ float sum = 0;\n\
         _Pragma(\"unroll 1\") for (int i = 0; i < n; i++)\n sum = sum * {factor} + p[i];\n p[threadIdx.x] = sum; }}\n"
    )
}
