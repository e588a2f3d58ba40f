//! `forbid`, `require`, `code-regression` and `local-array`.

use super::{decay, project};
use crate::support::*;

#[test]
fn budgets_forbid_and_require_kinds_of_instruction() {
    let source = decay("0.9")
        + "__global__ void wave(float* p) { p[0] = sinf(p[1]); }\n__global__ void sum(int* p) { atomicAdd(p, p[1] / p[2]); }";
    let Some(project) = project(&source, "") else { return };
    let forbid = "[[budget]]\nforbid = ['fp64', 'local-memory', 'division']\n[[budget]]\n";
    for (budgets, expected) in [
        (forbid.to_owned(), "decay error forbid, sum error forbid"),
        (format!("{forbid}kernels = 'decay'\nforbid = []"), "sum error forbid"),
        (format!("{forbid}kernels = 'decay'\nallow = 'forbid'"), "sum error forbid"),
        (format!("{forbid}kernels = 'sum'\nlevel = 'warn'"), "decay error forbid, sum warning forbid"),
        (format!("{forbid}kernels = 'decay'\nrequire = 'fp64'"), "sum error forbid"),
        ("[[budget]]\nrequire = 'atomics'".to_owned(), "decay error require, wave error require"),
    ] {
        project.write("nvocc.toml", format!("archs = 86\n{budgets}"));
        let found = figures(&serde_json::json!({"kernels": project.json("check", 1)["findings"]}), "kernel level rule");
        assert_eq!(found.join(", "), expected, "{budgets}");
    }
    project.write("nvocc.toml", "archs = 86\n[[budget]]\nforbid = 'fp64'");
    for options in ["", "--no-cache"] {
        project.run(&format!("check {options}")).exits(1).says("k.cu:3, in a loop").says("compiled from here");
    }
    project.nvcc("-cubin -arch=sm_86 k.cu");
    project.write("k.log", log("k", 86, 32, 0, 0));
    assert_eq!(findings(&project.json("check k.cubin", 1)), ["error forbid"]);
    assert_eq!(findings(&project.json("check k.log", 1)), ["error unknown-figure"]);
    project.sh("$NVOCC check k.cu -o saved.json || true");
    project.run("check saved.json --no-cache").exits(1).says("k.cu:3, in a loop");

    project.write("nvocc.toml", "[[budget]]\nforbid = 'fp46'\n[[budget]]\nforbid = 'fp64'\nrequire = 'fp64'");
    project.run("check").exits(2).says("did you mean `fp64`?").says("both forbidden and required");
}

#[test]
fn a_function_of_another_file_counts_for_its_caller() {
    let Some(project) = project(
        "__device__ float f(float);\n__global__ void k(float* p) { *p = f(*p); }",
        "rdc = true\n[[budget]]\nforbid = 'fp64'",
    ) else {
        return;
    };
    project.write("f.cu", "__device__ float f(float x) { return x * 1.1f; }");
    project.run("check").exits(0);
    project.write("f.cu", "__device__ float f(float x) { return x * 1.1; }");
    project.run("check").exits(1).says("f.cu:1");
}

/// Puts a script in the place of nvdisasm that logs the size of each run's input, and returns the log's path.
fn count_runs(project: &mut Project) -> std::path::PathBuf {
    let (nvcc, log) = (NVCC.display(), project.home.path().join("runs"));
    let real = NVCC.with_file_name("nvdisasm");
    let script =
        format!("for input; do :; done; wc -c < \"$input\" >> '{}'; exec '{}' \"$@\"", log.display(), real.display());
    project.script("bin/nvdisasm", &script);
    let wrapper = project.script("bin/nvcc", &format!("exec '{nvcc}' \"$@\""));
    project.set("NVCC", &wrapper);
    log
}

#[test]
fn a_baseline_holds_the_machine_code_and_stays_as_it_is() {
    let Some(mut project) = project(&(decay("0.9f") + SMALL), "") else { return };
    let log = count_runs(&mut project);
    let runs = || {
        Vec::from_iter(
            std::fs::read_to_string(&log).unwrap_or_default().lines().map(|size| size.parse::<u32>().unwrap()),
        )
    };
    project.run("check").exits(0);
    assert_eq!(runs(), [0; 0]);
    project.run("baseline").exits(0);
    let recorded = project.read("nvocc-baseline.json");
    project.run("check --no-cache --deny-warnings").exits(0);
    assert_eq!(runs().len(), 1);

    project.write("k.cu", decay("0.8f") + SMALL);
    project.run("check --deny-warnings").exits(0);
    project.run("baseline --accept-regressions").exits(0);
    assert!(matches!(runs()[..], [both, edited] if edited < both), "{:?}", runs());
    assert_eq!(project.read("nvocc-baseline.json"), recorded);

    project.write("k.cu", decay("0.9") + SMALL);
    project
        .run("check")
        .exits(1)
        .says("error[code-regression]")
        .says("k.cu:3, in a loop: FP64 0 -> 1")
        .says("worse decay");
    project.run("baseline").exits(1).says("FP64 0 -> 1");
    assert_eq!(project.read("nvocc-baseline.json"), recorded);
    project.run("baseline --accept-regressions").exits(0);
    project.run("check --deny-warnings").exits(0);

    project.write("nvocc-baseline.json", recorded.replace("\"has\":", "\"has\":7,\"x\":"));
    project.run("check").exits(2).says("has a damaged `code`");
}

#[test]
fn a_baseline_excuses_only_the_words_that_were_broken() {
    let Some(project) = project(&decay("0.9"), "[[budget]]\nforbid = ['fp64', 'atomics']") else { return };
    project.run("baseline").exits(0).says("1 with excused findings");
    project.run("check").exits(0).says("1 excused by the baseline");
    project.write("k.cu", decay("0.9 + atomicAdd(p, 1)"));
    project.run("check").exits(1).says("has `atomics`").omits("has `fp64`");
    project.run("baseline").exits(1).says("has `atomics`");
}

#[test]
fn without_nvdisasm_only_what_needs_it_is_unknown() {
    let Some(mut project) = project(&(decay("0.9f") + SMALL), "") else { return };
    project.run("baseline").exits(0);
    let (recorded, wrapper) =
        (project.read("nvocc-baseline.json"), project.script("bin/nvcc", &format!("exec '{}' \"$@\"", NVCC.display())));
    project.set("NVCC", &wrapper).set("PATH", "/usr/bin:/bin").set("NVOCC_NO_CACHE", "1");
    if !project.run("doctor").stdout.contains("needs nvdisasm") {
        return skip("this machine has an nvdisasm that cannot be hidden");
    }
    project.run("check --deny-warnings").exits(0);
    project.write("k.cu", decay("0.8f") + SMALL);
    project
        .run("check")
        .exits(1)
        .says("error[unknown-figure]: `decay` cannot be held to `code-regression`")
        .says("toolkit install");
    project.run("baseline").exits(0).says("was not profiled");
    assert_eq!(project.read("nvocc-baseline.json"), recorded);

    project.sh("rm nvocc-baseline.json && printf '[[budget]]\\nforbid = [\"fp64\", \"division\"]' >> nvocc.toml");
    project.run("check").exits(1).says("2 kernels").says("toolkit install").says("1 error");
}

#[test]
fn the_helper_leaves_machine_code_to_the_command() {
    let project = Project::package("forbidding", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    project.write("src/k.cu", decay("0.9"));
    project.write("nvocc.toml", "archs = 86\n[[budget]]\nforbid = 'fp64'");
    project.cargo("build").exits(0).omits("forbid`");
    project.run("check").exits(1).says("forbid");
}

#[test]
fn an_array_of_the_kernels_own_in_local_memory_is_a_note() {
    let source = "#include <cstdio>\nstruct Many { float v[20]; };\n\
        __global__ void array(float* p, int n) { float a[32]; for (int i = 0; i < 32; i++) a[i] = p[i]; p[0] = a[n] + sinf(p[1]); }\n\
        __global__ void argument(float* p, Many m, int n) { m.v[n] += 1; p[0] = m.v[n + 1]; }\n\
        __global__ void library(float* p, double* q) { printf(\"%f %f\", sinf(p[0]), cos(q[0])); }";
    let report = Project::with(&[("k.cu", source)]).json("check k.cu --arch 86 --deny-warnings", 0);
    assert_eq!(figures(&report, "name local_arrays"), ["argument 80", "array 128", "library null"]);
    assert_eq!(findings(&report), ["note local-array"; 2]);
}

#[test]
fn occupancy_from_a_lost_unroll_is_a_trade() {
    let source = |unroll: u32| {
        format!(
            "__global__ void k(float* y, const float* __restrict__ x, const float* __restrict__ w, int n) {{ float sum = 0;\n\
             _Pragma(\"unroll 1\") for (int i = 0; i < n; i++) {{\n\
             _Pragma(\"unroll {unroll}\") for (int j = 0; j < 64; j++) sum += x[(i * 64 + j) * 256 + threadIdx.x] * w[j * 256 + threadIdx.x]; }}\n\
             y[threadIdx.x] = sum; }}"
        )
    };
    let Some(project) = project(&source(64), "[[budget]]\nblock-size = 256") else { return };
    project.run("baseline").exits(0);
    project.sh(COMMIT);
    project.write("k.cu", source(1));
    for command in ["check", "diff --rev HEAD"] {
        project
            .run(command)
            .exits(0)
            .says("trade k (sm_86)")
            .says("loop depth 1 -> 2")
            .says("-> 100%")
            .omits("are better");
    }
}
