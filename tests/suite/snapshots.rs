//! One project's whole output in every format. `INSTA_UPDATE=always` accepts a change.

use crate::support::*;

const CONFIG: &str = r#"archs = [80, 90]

[[budget]]
max-registers = { warn = 40, deny = 64 }

[[budget]]
kernels = "wide"
block-size = 256
min-occupancy = "75%"
reason = "it waits for memory"
"#;

/// It has an error, a warning, a note, an excused finding, a regression, an improvement, a family and a launch.
fn project() -> Project {
    let template = "template <int N> __global__ void tile(float* p) { __shared__ float s[N]; s[threadIdx.x] = *p; \
                    __syncthreads(); *p = s[1]; }\ntemplate __global__ void tile<512>(float*);\n";
    let launch = "template __global__ void tile<1024>(float*);\nvoid go(float* p) { small<<<4096, 32>>>(p); }\n";
    let source = |values| format!("{SMALL}{template}{launch}{}", heavy("wide", values, ""));
    let project = Project::with(&[
        ("k.cu", &source(20)),
        ("tight.cu", &heavy("tight", 50, "__launch_bounds__(1024, 2)")),
        ("other.log", &log("_Z6loggedPf", 80, 48, 0, 0)),
        ("nvocc.toml", CONFIG),
    ]);
    project.run("baseline k.cu tight.cu other.log").exits(0);
    project.write("k.cu", source(70) + &heavy("fresh", 40, ""));
    project.write("other.log", log("_Z6loggedPf", 80, 32, 0, 0));
    project
}

#[test]
fn every_format_is_as_it_was() {
    let project = project();
    if !project.nvcc("--version").stdout.contains("V13.0.88") || !NVCC.with_file_name("nvdisasm").exists() {
        return skip("the snapshots hold the figures of CUDA 13.0.2, with nvdisasm");
    }
    let asset = regex::Regex::new("(?s)<(style|script)>.*?</(style|script)>").unwrap();
    // They repeat the manual.
    let sarif_rules = regex::Regex::new(r#"(?s)"rules": \[\n.*?\n {10}\]"#).unwrap();
    for format in ["human", "short", "json", "markdown", "github", "sarif", "junit", "html"] {
        let printed = project.run(&format!("check k.cu tight.cu other.log --format {format}")).exits(1).stdout;
        let printed = sarif_rules.replace(&printed, r#""rules": [rules]"#);
        let shown = asset.replace_all(&printed, "[$1]").replace(env!("CARGO_PKG_VERSION"), "[version]");
        insta::assert_snapshot!(format, shown);
    }
}
