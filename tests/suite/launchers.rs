//! Typed launchers, under real cargo builds. `tests/data/launchers` has a kernel of each kind, and calls them all.

use crate::support::*;

pub const DEPENDENCIES: &str = r#"[workspace]
[dependencies]
half = "2"
cudarc = { version = "0.19", default-features = false, features = ["std", "driver", "nvrtc", "dynamic-loading", "cuda-12000", "f16"] }"#;

/// One that depends on cudarc.
pub fn package(name: &str) -> Project {
    let project = Project::new();
    project.add_package(".", name, "HELPER", "nvocc_build::Build::new().compile(\"kernels\");", DEPENDENCIES);
    project
}

fn project(name: &str) -> Project {
    let project = package(name);
    project.sh(&format!("cp -r {}/. .", data("launchers")));
    project
}

/// The names in the generated code, sorted.
pub fn methods(code: &str) -> Vec<String> {
    let launchers = code.split("/// Launches `").skip(1).filter_map(|rest| rest.split("pub unsafe fn ").nth(1));
    let mut names = Vec::from_iter(launchers.filter_map(|rest| rest.split(['(', '<']).next()).map(str::to_owned));
    names.sort();
    names
}

/// The text of `kernels.rs`.
pub fn generated(project: &Project, command: &str) -> String {
    let messages = project.cargo(&format!("{command} --message-format json")).exits(0).stdout;
    let mut out_dirs = messages.lines().filter_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        std::fs::read_to_string(format!("{}/kernels.rs", message["out_dir"].as_str()?)).ok()
    });
    out_dirs.next().unwrap()
}

#[test]
fn each_kind_of_kernel_gets_what_it_was_given() {
    let project = project("typed");
    let ran = project.cargo("run").exits(0).says("`indirect` has no typed launcher: `function` points to a function");
    if ran.stdout.contains("no GPU") {
        skip("there is no GPU of compute capability 9.0, so the launchers were compiled and not run");
    } else {
        ran.says("all correct");
    }
    let code = generated(&project, "build");
    for line in [
        "/// __global__ void enums(int* out, Op op, Mode mode)",
        "/// `indirect` has no launcher",
        r#"symbol: "shape", block: Some([4, 2, 8]), shared: Some((61_440, 16)), opt_in: Some(62_464), carveout: Some(100),"#,
        r#"symbol: "free_shape", opt_in: Some(u32::MAX),"#,
        r#"symbol: "together", block: Some([64, 1, 1]), is_cooperative: true,"#,
        r#"symbol: "clustered", block: Some([64, 1, 1]), cluster: Some([4, 1, 1]),"#,
        "| `sm_90` | 4x2x8 |",
    ] {
        assert!(code.contains(line), "{line}");
    }
    project.run("--deny-warnings").exits(0);
    project.write(
        "nvocc.toml",
        project.read("nvocc.toml").replace("\"unbounded-stack\"", "['unbounded-stack', 'no-launcher']"),
    );
    project.cargo("build").exits(0).omits("warning");

    // The code allows all of clippy's lints, so that no later one fails a user's build. It needs that for none today.
    let script = r#"fn main() {
        nvocc_build::Build::new().compile("kernels");
        let path = std::env::var("OUT_DIR").unwrap() + "/kernels.rs";
        let code = std::fs::read_to_string(&path).unwrap();
        std::fs::write(path, code.split_once(", clippy::all, clippy::pedantic").map(<[_; 2]>::from).unwrap().concat()).unwrap();
    }"#;
    project.write("build.rs", script);
    let lints =
        "//! Lints.\n#![deny(missing_docs, missing_debug_implementations, unsafe_op_in_unsafe_fn)]\n/// Code.\n";
    let module = "pub mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); }";
    project.write("src/main.rs", format!("{lints}{module}\nfn main() {{}}"));
    project.cargo("clippy -- -D warnings -D clippy::pedantic").exits(0);
}

#[test]
fn a_launch_that_does_not_fit_its_kernel_does_not_compile() {
    let project = project("mistyped");
    let program = |calls: &[&str]| {
        let head = "#![allow(unused)] mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); } \
            fn main() { let context = cudarc::driver::CudaContext::new(0).unwrap(); let s = &context.default_stream(); \
            let (k, shapes) = (kernels::types::load(&context).unwrap(), kernels::shapes::load(&context).unwrap()); \
            let (g, config) = (kernels::Grid::blocks(1), cudarc::driver::LaunchConfig::for_num_elems(1)); \
            let (mut f, mut d) = (s.alloc_zeros::<f32>(1).unwrap(), s.alloc_zeros::<f64>(1).unwrap()); \
            let (mut i, mut u) = (s.alloc_zeros::<i32>(1).unwrap(), s.alloc_zeros::<u32>(1).unwrap()); \
            let (h, wide) = (s.alloc_zeros::<half::f16>(1).unwrap(), s.alloc_zeros::<[u64; 4]>(1).unwrap()); unsafe {";
        project.write("src/main.rs", format!("{head}\n{};\n}} }}", calls.join(";\n")));
    };
    let wrong = [
        "k.image_filter_fill_f32(s, g, &mut f)",
        "k.image_filter_fill_f32(s, g, &mut f, 1.0, 2.0)",
        "k.image_filter_fill_f32(s, g, &mut f, 1f64)",
        "k.image_filter_fill_f32(s, g, &mut d, 1.0)",
        "k.image_filter_fill_f32(s, g, &f, 1.0)",
        "k.image_filter_fill_f32(s, g, Some(&f), 1.0)",
        "k.image_filter_fill_f32(s, g, &mut f.as_view(), 1.0)",
        "k.image_filter_fill_f32(s, g, &mut [0f32], 1.0)",
        "k.image_filter_fill_f32(s, config, &mut f, 1.0)",
        "k.image_filter_fill_i32(s, g, &mut u, 1)",
        "k.image_filter_fill_i32(s, g, &mut i, 1u32)",
        "k.pointers(s, g, &f, &f, None, None)",
        "k.halves(s, g, &mut f, half::bf16::ONE, half::bf16::ONE, &h, [half::f16::ONE; 2])",
        "k.enums(s, g, &mut i, kernels::types::Mode::FAST, kernels::types::Mode::FAST)",
        "k.structs(s, g, &mut d, String::new(), &wide, 0u128)",
        "k.renamed(s, g, &mut i)",
        "k.indirect(s, g, &mut f, 0)",
        "shapes.free_shape(s, g, &mut u)",
        "shapes.any_cluster(s, g, &mut u)",
    ];
    program(&wrong);
    let errors = project.cargo("check --message-format short").exits(101).stderr;
    for (index, call) in wrong.iter().enumerate() {
        assert!(errors.contains(&format!("src/main.rs:{}:", index + 2)), "{call} compiles:\n{errors}");
    }
    assert!(!errors.contains("src/main.rs:1:"), "{errors}");

    program(&["k.structs(s, g, &mut d, [0u64; 4], &wide, 0u128)"]);
    project.cargo("build").exits(0);
    program(&["k.structs(s, g, &mut d, [0u64; 3], &f, [0u64; 2])"]);
    let failed = project.cargo("build");
    assert_eq!(failed.code, 101);
    failed
        .says("`by_value` must take 32 bytes")
        .says("each item of `stored` must take 32 bytes")
        .says("`aligned` must take 16 bytes and be aligned to 16");
}

#[test]
fn without_nvcc_a_crate_is_linted_and_documented_but_never_built() {
    let mut project = project("unbuilt");
    project.set("NVCC", "/nonexistent").set("RUSTDOCFLAGS", "-D warnings");
    project.cargo("clippy -- -D warnings").exits(0).says("can only be linted");
    project.cargo("build").exits(101).says("no nvcc was found, so the CUDA kernels were not built");
    let sketch = generated(&project, "check");

    project.set("NVCC", NVCC.to_str().unwrap());
    let mut sketched = methods(&sketch);
    sketched.retain(|name| name != "indirect");
    assert_eq!(sketched, methods(&generated(&project, "build")));
    project.cargo("doc --no-deps").exits(0);

    project.set("NVCC", "/nonexistent").set("DOCS_RS", "1");
    project.cargo("doc --no-deps").exits(0);
    project.cargo("check").exits(0).omits("warning");
}

#[test]
fn diff_reports_a_changed_parameter_list() {
    let kernel =
        |fields, parameters| format!("struct P {{ {fields} }};\nextern \"C\" __global__ void k({parameters}) {{}}");
    let project = Project::with(&[("k.cu", &kernel("int a;", "float* x, P p")), ("nvocc.toml", "archs = 80")]);
    project.sh(COMMIT);
    for (fields, parameters, expected) in [
        ("int a;", "const float* x, P p", "changed k (sm_80): parameters (float* x, P p) -> (const float* x, P p)"),
        ("int a, b, c;", "float* x, P p", "parameters (b64, b32) -> (b64, b8[12] align 4)"),
        ("int a;", "float* renamed, P p", "no kernel changed"),
    ] {
        project.write("k.cu", kernel(fields, parameters));
        project.run("diff --rev HEAD").exits(0).says(expected);
    }
}
