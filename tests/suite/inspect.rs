//! `explain` and `tune`.

use crate::support::*;

#[test]
fn explain_tells_spills_from_other_stack_use() {
    let project = Project::new();
    if project.run("doctor").stdout.contains("needs nvdisasm") {
        return skip("nvdisasm is not installed");
    }
    project.write("wave.cuh", "__device__ inline float wave(float x) {\n    float a[400]; for (int i = 0; i < x; i++) a[i] = sinf(i); return a[(int)x / 2];\n}");
    project.write(
        "k.cu",
        format!(
            "#include \"wave.cuh\"\n{}__global__ void trig(float* p) {{ p[0] = wave(p[1]); }}",
            heavy("tight", 60, "__launch_bounds__(1024, 2)")
        ),
    );
    let total = |answer: &serde_json::Value, key| {
        list(answer, "lines").iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>()
    };
    let (tight, trig) = (project.json("explain tight --arch 90", 0), project.json("explain trig k.cu --arch 90", 0));
    assert!(
        total(&tight, "spill_instructions") > 20 && (25..=32).contains(&tight["peak_live_registers"].as_u64().unwrap()),
        "{tight}"
    );
    assert!(total(&trig, "spill_instructions") == 0 && total(&trig, "stack_instructions") > 0);
    assert!(list(&trig, "lines").iter().any(|line| line["file"] == "wave.cuh" && line["line"] == 2));
    project
        .run("explain tight --arch 80 --sass")
        .exits(0)
        .says("peak")
        .says("Machine code at the peak")
        .says("virtual");
    project.run("explain tigt --arch 80").exits(2).says("the nearest are: tight");
    project.run("explain 't*' --arch 80").exits(2).says("matches 2 kernels");
}

#[test]
fn every_row_of_tune_equals_a_real_recompile() {
    let others: String = (0..4).map(|index| heavy(&format!("other{index}"), 40, "")).collect();
    let source = |bounds: &str| {
        format!(
            "template <int N> __global__ void {bounds}\nstep(float* p, int n) {{ {} p[N] = sum; }}\ntemplate __global__ void step<1>(float*, int);\n{others}",
            pressure(52)
        )
    };
    let project =
        Project::with(&[("k.cu", &source("__launch_bounds__(512)")), ("nvocc.toml", "archs = 80\nsources = 'k.cu'")]);
    let tuning = project.json("tune step", 0);
    assert_eq!(project.read("k.cu"), source("__launch_bounds__(512)"));
    assert_eq!(
        list(&tuning, "candidates").iter().map(|row| row["min_blocks"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 2, 3, 4]
    );
    for row in list(&tuning, "candidates") {
        project.write("pasted.cu", source(row["paste"].as_str().unwrap()));
        let report = project.json("pasted.cu", 0);
        let real = kernel(&report, "step<1>");
        assert!(
            ["registers", "spill_stores", "spill_loads", "stack"].iter().all(|key| row[key] == real[key])
                && row["blocks_per_sm"] == real["occupancy"]["blocks_per_sm"],
            "{row} {real}"
        );
    }
    project
        .run("tune other0 --block-size 1024 --maxrregcount")
        .exits(0)
        .says("-maxrregcount=32 also changes 3 other kernels");
}
