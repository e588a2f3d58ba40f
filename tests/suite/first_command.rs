//! Plain `cargo nvocc` and `init`, on Rust projects that have never been built.

use crate::support::*;

const SIZED: &str = "extern \"C\" __global__ void k(float* p) { __shared__ float s[N]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }";

/// A build script that runs a line of the shell.
fn script(line: &str) -> String {
    let status = format!("std::process::Command::new(\"sh\").args([\"-c\", {line:?}]).status().unwrap()");
    format!("if !{status}.success() {{ std::process::exit(1); }}")
}

fn compile(flags: &str) -> String {
    script(&format!("nvcc -ptx -arch=sm_$CUDA_COMPUTE_CAP {flags} k.cu -o $OUT_DIR/k.ptx"))
}

/// With a target folder of its own, as the records of builds are there.
fn package(script: &str, more: &str) -> Project {
    let mut project = Project::with(&[("k.cu", SIZED)]);
    project.add_package(".", "demo", "", script, &format!("[workspace]\n{more}"));
    let target = project.home.path().join("target");
    project.set("CARGO_TARGET_DIR", target.to_str().unwrap());
    project
}

#[track_caller]
fn floats(project: &Project, arguments: &str) -> u64 {
    let report = project.json(arguments, 0);
    assert_eq!(findings(&report), [""; 0]);
    kernel(&report, "k")["static_shared"].as_u64().unwrap() / 4
}

#[test]
fn the_scripts_run_once_in_the_release_profile_and_nothing_else_is_compiled() {
    let counted = script("echo run >> ../runs") + "println!(\"cargo::rerun-if-changed=k.cu\");";
    let project = package(
        &(counted.clone() + &compile("-DN=$([ $PROFILE = release ] && echo 8)")),
        "[dependencies]\nbroken.path = 'broken'",
    );
    project.add_package("broken", "broken", "", "", "");
    project.write("broken/src/lib.rs", "compile_error!(\"no script needs this\");");
    project.write("src/main.rs", "this is not Rust");
    assert_eq!([floats(&project, ""), floats(&project, ""), floats(&project, "k.cu")], [8; 3]);
    project.write("k.cu", SIZED.replace("[N]", "[2 * N]"));
    assert_eq!((floats(&project, ""), project.read("../runs")), (16, "run\n".to_owned()));

    project.write("build.rs", format!("fn main() {{ {counted}{} }}", compile("-DN=3")));
    assert_eq!(floats(&project, "k.cu"), 6);
    project.run("build --release").exits(2).says("k sm_75").says("the build failed");
    assert_eq!(floats(&project, ""), 6);
    project.write("build.rs", format!("fn main() {{ {} }}", compile("-DN=oops")));
    project.run("").exits(2).says("oops").says("the build failed").omits("ok:");
}

#[test]
fn a_script_that_tries_out_rustc_gets_the_true_answer() {
    let probe = script("! echo 'not Rust' | $RUSTC_WRAPPER $RUSTC --emit=metadata --out-dir $OUT_DIR - 2> /dev/null");
    assert_eq!(floats(&package(&(probe + &compile("-DN=5")), ""), ""), 5);
}

#[test]
fn a_feature_that_is_off_is_named_and_offered_commands_keep_it() {
    let gated = format!("if std::env::var(\"CARGO_FEATURE_TURBO\").is_ok() {{ {} }}", compile("-DN=4"));
    let project = package(&gated, "");
    project.write("Cargo.toml", project.read("Cargo.toml").replace("fast = []", "fast = []\nturbo = []"));
    project.run("--arch 80").exits(2).says("Run `cargo nvocc --features turbo --arch sm_80`");
    project.run("build").exits(2).says("the feature `turbo`");
    project.run("init").exits(2).says("the feature `turbo`");
    assert_eq!(floats(&project, "--features turbo"), 4);

    project.write("nvocc.toml", "[[budget]]\nmax-registers = 1");
    let report = project.json("--features turbo --profile dev --arch 90", 1);
    let offered = report["findings"][0]["help"].as_str().unwrap().split('`').nth(1).unwrap();
    assert_eq!(offered, "cargo nvocc explain k --profile dev --features turbo --arch sm_90");
    project.run(offered.strip_prefix("cargo ").unwrap()).exits(0).says("k on sm_90");
}

#[test]
fn a_script_that_compiles_nothing_leaves_a_guess_that_says_so() {
    let project = package("if false { std::process::Command::new(\"nvcc\"); }", "");
    project.write("k.cu", SMALL);
    project.run("").exits(0).says("Running").says("whose run compiled no kernel").says("incomplete:");
    project.run("").exits(0).omits("Running").says("whose run compiled no kernel");
}

#[test]
fn the_kernels_of_a_dependency_are_found_behind_the_feature_that_brings_it() {
    let project = package("", "[dependencies]\ngpu = { path = '../gpu', optional = true }");
    project.add_package("../gpu", "gpu", "", &compile("-DN=7"), "");
    project.sh(
        "rm build.rs; mv k.cu ../gpu; touch ../gpu/src/lib.rs; sed -i 's/^fast = .*/cuda = [\"dep:gpu\"]/' Cargo.toml",
    );
    project.run("").exits(2).says("--features cuda");
    assert_eq!(floats(&project, "--features cuda"), 7);
    project.run("--features cuda").exits(0).omits("Running");
}

#[test]
fn a_named_build_gives_one_result_whatever_was_built_last() {
    let watch = "println!(\"cargo::rerun-if-env-changed=EXTRA\");".to_owned();
    let size = "-DN=$(($CUDA_COMPUTE_CAP + ${CARGO_FEATURE_FAST:-0} + ${EXTRA:-0} + $([ $PROFILE = debug ] && echo 100 || echo 0)))";
    let project = package(&(watch + &compile(size)), "");
    project.write("nvocc.toml", "archs = 80\n[build]\nfeatures = 'fast'");
    for other in [
        "true",
        "$NVOCC build --profile dev",
        "$NVOCC build --arch 90",
        "EXTRA=7 $NVOCC build",
        "$NVOCC build -- --no-default-features",
    ] {
        project.sh(other);
        assert_eq!(floats(&project, ""), 81, "{other}");
    }
    assert_eq!((floats(&project, "build"), floats(&project, "--profile dev")), (81, 181));
    project.write("nvocc.toml", "[build]\nfeatures = 'fats'");
    project.run("").exits(2).says("nvocc.toml:1: no package has a feature `fats`; did you mean `fast`?");
}

#[test]
fn a_named_command_runs_where_its_record_is_missing_or_old() {
    let rule = "k.ptx: k.cu Makefile\n\tnvcc -ptx -arch=sm_80 -DN=$(N) k.cu\n";
    let project = Project::with(&[("k.cu", SIZED), ("Makefile", &format!("N = 3\n{rule}"))]);
    project.run("init --exec -- make -j2").exits(0);
    assert!(project.read("nvocc.toml").contains("exec = \"make -j2\""));
    project.run("").exits(0).omits("Running");
    project.write("Makefile", format!("N = 5\n{rule}"));
    assert_eq!([floats(&project, ""), floats(&project, "build")], [5; 2]);

    // A multi-line string names the same command, and `build` adds its arguments to that.
    project.write("nvocc.toml", "[build]\nexec = '''\nmake -j2\n'''");
    project.run("build").exits(0);
    project.run("").exits(0).omits("Running");
    assert_eq!(floats(&project, "build -- -B N=7"), 7);

    // Make takes this output for fresh.
    project.sh("rm k.ptx; $NVOCC build --exec -- make N=9");
    project.run("").exits(0).says("unconfirmed").says("incomplete:");
}

#[test]
fn device_code_is_checked_where_rust_includes_it_or_sources_names_it() {
    let project = package("", "");
    project.sh("rm build.rs; mv k.cu ..; mkdir gpu");
    for (arguments, file) in [
        ("-ptx -arch=sm_80", "a.ptx"),
        ("-cubin -arch=sm_80", "b.cubin"),
        ("-fatbin -arch=sm_80", "c.fatbin"),
        ("-ptx -arch=sm_90", "new.ptx"),
    ] {
        project.nvcc(&format!("{arguments} -DN=4 ../k.cu -o gpu/{file}"));
    }
    project.write(
        "src/main.rs",
        "const A: &str = include_str!(\"../gpu/a.ptx\"); const B: &[u8] = include_bytes!(\n\"../gpu/b.cubin\");",
    );
    assert_eq!(figures(&project.json("--arch 80", 0), "unit"), ["gpu/a.ptx", "gpu/b.cubin"]);
    project.write("nvocc.toml", "archs = 80\nsources = 'gpu/*.fatbin'\nexclude = 'gpu/b.cubin'");
    assert_eq!(figures(&project.json("", 0), "unit"), ["gpu/a.ptx", "gpu/c.fatbin"]);
    project.write("src/main.rs", "const NEW: &str = include_str!(\"../gpu/new.ptx\");");
    // The fatbin has the same kernels, so it is the alternative.
    assert_eq!(figures(&project.json("", 0), "unit arch"), ["gpu/c.fatbin sm_80", "gpu/new.ptx sm_90"]);

    let calls = ".version 7.0\n.target sm_80\n.address_size 64\n.extern .func __nv_sinf();\n.visible .entry k() { call __nv_sinf; ret; }";
    project.write("gpu/new.ptx", calls);
    project.run("").exits(2).says("`__nv_sinf` of libdevice, which was not linked");
}

#[test]
fn init_writes_what_holds_today_at_a_workspaces_root() {
    let mut project = Project::with(&[("Cargo.toml", "[workspace]\nmembers = ['gpu']\nresolver = '2'")]);
    let flags = "-cubin -arch=sm_86 -DN=4 -maxrregcount=32";
    project.add_package(
        "gpu",
        "gpu",
        "",
        &format!("if cfg!(feature = \"fast\") {{ {} }}", script(&format!("nvcc {flags} k.cu -o $OUT_DIR/k.cubin"))),
        "",
    );
    project.write("gpu/k.cu", format!("{SIZED}\n{}", heavy("heavy", 50, "")));
    let target = project.home.path().join("target");
    project.set("CARGO_TARGET_DIR", target.to_str().unwrap());
    project.run("init --features fast").exits(0).says("2 kernels in 1 file on sm_86").says("`cargo nvocc baseline`");
    let config = project.read("nvocc.toml");
    for part in [
        "archs = [\"sm_86\"]",
        "profile = \"release\"\nfeatures = [\"fast\"]",
        "max-spill = 0\nmax-registers = 32",
        "kernels = [\"heavy\"]",
    ] {
        assert!(config.contains(part), "{part} is not in:\n{config}");
    }
    project.run("--deny-warnings").exits(0).says("ok: 2 kernels");
    project.write("gpu/k.cu", format!("{SIZED}\n{}", heavy("heavy", 60, "")));
    project.run("").exits(1).says("error[max-spill]");

    project.run("init --ci").exits(0).says("Wrote .github/workflows/nvocc.yml");
    assert!(project.read(".github/workflows/nvocc.yml").contains("      # - run: cargo nvocc simulate --locked\n"));
    project.run("init --ci").exits(2).says("left as it is");
    assert_eq!(project.read("nvocc.toml"), config);
    if !lacks(&["actionlint"]) {
        project.sh("actionlint .github/workflows/nvocc.yml");
    }
}

#[test]
fn a_dropped_architecture_is_told_how_to_get_cuda_12() {
    let project = package(&script("nvcc -ptx -arch=sm_61 -DN=4 k.cu -o $OUT_DIR/k.ptx"), "");
    if project.nvcc("--list-gpu-code").stdout.contains("sm_61") {
        return skip("this toolkit still builds for sm_61");
    }
    project.run("").exits(2).says("sm_61 needs CUDA 12").says("conda create");
}

#[test]
fn a_script_that_fails_at_the_default_architecture_is_told_of_it() {
    let project = package(&compile("-DN=$((CUDA_COMPUTE_CAP - 76))"), "");
    if gpu_arch().is_some() {
        return skip("this machine's GPU takes the place of the default");
    }
    project.run("").exits(2).says("It ran for sm_75").says("`cargo nvocc --arch sm_80`");
    project.run("--arch 75").exits(2).omits("It ran for");
    assert_eq!(floats(&project, "--arch sm_80"), 4);
}

#[test]
fn init_names_what_it_could_not_measure_and_its_workflow_simulates_the_configs_program() {
    let project = Project::package("init-partial", "", "");
    let kernel = r#"extern \"C\" __global__ void k(int* p) {\n#if A && B\n*p = 1;\n#endif\n}"#;
    project.write("src/main.rs", format!("fn main() {{ compile_ptx(\"{kernel}\"); }}"));
    project.write("plain.cu", SMALL);
    project.run("init").exits(0).says("1 input, which could not be measured: src/main.rs:1");
    project.run("").exits(0).says("add -UA -UB to `flags`");

    project.write("nvocc.toml", "[simulate]\ncommand = 'cargo test'");
    project.run("init --ci").exits(0);
    assert!(project.read(".github/workflows/nvocc.yml").contains("\n      - run: cargo nvocc simulate --locked\n"));
    if !lacks(&["actionlint"]) {
        project.sh("actionlint .github/workflows/nvocc.yml");
    }
}
