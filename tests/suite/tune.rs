//! What `tune` starts from, what it sweeps, and what it says to paste.

use serde_json::{Value, json};

use crate::support::*;

const LAUNCHED: &str = "__global__ void fill(float* p) { extern __shared__ float s[]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }\n\
                        void run(float* p) { fill<<<4, 512, 60000>>>(p); }\n";

fn origin(launch: &Value) -> Value {
    json!(["block_size", "block_size_from", "dynamic_shared", "dynamic_shared_from", "line"].map(|key| &launch[key]))
}

#[test]
fn tune_and_explain_start_from_the_launch_that_check_judges() {
    let project = Project::with(&[("k.cu", LAUNCHED)]);
    let start = |flags: &str| project.json(&format!("tune fill k.cu --arch 86 {flags}"), 0)["current"][0].clone();
    let launched = start("");
    assert_eq!(origin(&launched["launch"]), json!([512, "site", 60000, "launch", 2]));
    assert_eq!(launched["blocks_per_sm"], 1);
    assert_eq!(origin(&start("--block-size 1024")["launch"]), json!([1024, "flag", 60000, "launch", null]));
    assert_eq!(origin(&start("--dynamic-shared 70000")["launch"]), json!([512, "site", 70000, "flag", 2]));

    let said =
        "512 threads per block (the launch at k.cu:2) and 60000 bytes of dynamic shared memory (the same launch)";
    project.run("tune fill k.cu --arch 86").exits(0).says(said);
    if NVCC.with_file_name("nvdisasm").exists() {
        project.run("explain fill k.cu --arch 86").exits(0).says(&format!("With {said}, it reaches 33.3% occupancy"));
    } else {
        skip("nvdisasm is not installed");
    }

    project.write("nvocc.toml", "[[budget]]\nblock-size = 64");
    assert_eq!(start("")["launch"]["block_size_from"], "site");
    project.write("nvocc.toml", "[[budget]]\nkernels = 'fill'\nblock-size = 1024\ndynamic-shared = 70000");
    assert_eq!(origin(&start("")["launch"]), json!([1024, "config", 70000, "config", null]));
}

const RESOURCES: [&str; 4] = ["registers", "spill_stores", "spill_loads", "stack"];

#[track_caller]
fn assert_same(row: &Value, real: &Value) {
    assert_eq!(RESOURCES.map(|key| &row[key]), RESOURCES.map(|key| &real[key]), "{row}");
    assert_eq!(row["percent"], real["occupancy"]["percent"], "{row}");
}

fn best(tuning: &Value) -> &Value {
    list(tuning, "candidates").iter().find(|row| row["best"] == true).unwrap()
}

/// A body that keeps `VALUES` floats live.
fn by_macro() -> String {
    format!("{{ {} p[0] = sum; }}", pressure(77_777).replace("77777", "VALUES").replace('\n', " "))
}

/// A kernel that takes fewer registers without a spill, if it is asked to.
fn loose(name: &str, count: &str) -> String {
    let body =
        "float sum = 0; _Pragma(\"unroll\") for (int i = 0; i < 96; i++) sum += p[i * n + threadIdx.x]; p[0] = sum;";
    format!("__global__ void __launch_bounds__(512, 1) {name}(float* p, {count} n) {{ {body} }}")
}

#[test]
fn bounds_let_every_known_launch_start() {
    let source = |bounds: &str| {
        format!(
            "{}void run(float* p) {{\nstep<<<1, 96>>>(p, 1);\nstep<<<1, 512>>>(p, 1); }}",
            heavy("step", 30, bounds)
        )
    };
    let project = Project::with(&[("k.cu", &source("")), ("nvocc.toml", "archs = 86\nsources = 'k.cu'")]);
    let tuning = project.json("tune step", 0);
    assert_eq!(list(&tuning, "candidates").len(), 3);
    for row in list(&tuning, "candidates") {
        assert!(row["paste"].as_str().unwrap().starts_with("__launch_bounds__(512, "), "{row}");
        project.write("k.cu", source(row["paste"].as_str().unwrap()));
        assert_same(row, kernel(&project.json("check", 0), "step"));
    }
}

#[test]
fn each_choice_of_macros_equals_a_check_with_them_at_the_launch_that_they_give() {
    let source = format!(
        "template <int N> __global__ void step(float* p, int n) {}\n\
         void run(float* p) {{ step<VALUES><<<1, THREADS, THREADS * 4>>>(p, 1); }}",
        by_macro()
    );
    let config = |defines: &str| format!("archs = 86\nsources = 'k.cu'\n{defines}");
    let own = config("flags = '-D VALUES=8 -DOTHER,THREADS=64 -Xcompiler -Werror'");
    let project = Project::with(&[("k.cu", &source), ("nvocc.toml", &own)]);
    let tuning = project.json("tune step --no-bounds --define VALUES=8,60 --define THREADS=128,1024", 0);
    let mut marks = Vec::new();
    for row in list(&tuning, "candidates") {
        let [values, threads] = ["VALUES", "THREADS"].map(|name| row["defines"][name].as_str().unwrap());
        project.write("nvocc.toml", config(&format!("flags = '-DVALUES={values} -DTHREADS={threads}'")));
        let report: Value = serde_json::from_str(&project.run("check --format json").stdout).unwrap();
        assert_same(row, &report["kernels"][0]);
        assert_eq!(row["block_size"].to_string(), threads);
        assert_eq!(row["shared"], threads.parse::<u64>().unwrap() * 4);
        marks.push(format!("{values} {threads} {} {}", row["unbeaten"], row["best"]));
    }
    assert_eq!(marks, ["8 128 true true", "8 1024 true false", "60 128 true false", "60 1024 false false"]);
}

#[test]
fn macros_are_swept_with_bounds_and_a_value_that_fails_is_left_out() {
    let source = format!(
        "#ifndef VALUES\n#define VALUES 4\n#endif\nstatic_assert(VALUES != 5, \"odd\");\n\
         __global__ void step(float* p, int n) {0}\n__global__ void other(float* p, int n) {0}",
        by_macro()
    );
    let project = Project::with(&[("k.cu", &source), ("nvocc.toml", "archs = 86\nsources = 'k.cu'")]);
    let sweep = "tune step --block-size 512 --define VALUES=4,5,8,40";
    let tuning = project.json(sweep, 0);
    let mut rows = Vec::new();
    for row in list(&tuning, "candidates") {
        rows.push(json!([row["defines"]["VALUES"], row["min_blocks"], row["unbeaten"]]));
    }
    assert_eq!(rows[..3], [json!(["4", null, false]), json!(["8", null, true]), json!(["40", null, true])]);
    assert_eq!(rows.last().unwrap(), &json!(["40", 3, true]));
    assert_eq!(best(&tuning)["defines"], json!({ "VALUES": "8" }));
    assert_eq!(tuning["refused"][0]["defines"], json!({ "VALUES": "5" }));
    project.run(sweep).exits(0).says("VALUES=5 is left out: k.cu(4)").says("-DVALUES=8").says("1 other kernel: other");
}

#[test]
fn a_macro_that_cannot_reach_the_code_is_refused() {
    let source =
        "#define FIXED 4\n#ifndef TILE\n#define TILE 1\n#endif\n__global__ void k(int* p) { *p = FIXED + TILE; }";
    let project = Project::with(&[("k.cu", source), ("nvocc.toml", "archs = 86\nsources = 'k.cu'")]);
    let tune = |flags: &str| project.run(&format!("tune k {flags}"));
    tune("--define FIXED=8 --bench true").exits(2).says("k.cu:1 defines FIXED too").says("#ifndef FIXED");
    tune("--define TILLE=8").exits(2).says("did you mean TILE?");
    tune("--define TILE=2,3").exits(0).says("Every value of TILE gives this kernel the same figures");
    tune("--define TILE=+").exits(2).says("no candidate compiles");
    for bad in ["TILE", "TILE=", "TILE=1,,2", "1X=2", "TILE=1 --define TILE=2"] {
        tune(&format!("--define {bad}")).exits(2);
    }
    let values = (1..=17).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    tune(&format!("--define A={values} --define B={values}")).exits(2).says("limit of 256");
}

#[test]
fn each_row_for_ptx_equals_the_ptx_with_its_directives() {
    let project = Project::with(&[("k.cu", &(heavy("step", 50, "__launch_bounds__(512, 1)") + SMALL))]);
    project.nvcc("-ptx -arch=sm_86 k.cu");
    let text = project.read("k.ptx");
    let (start, brace) = (text.find(".maxntid").unwrap(), text.find("\n{").unwrap());
    for own in [&text[start..brace], ".reqntid 512\n.maxnreg 100"] {
        let with = |directives: &str| format!("{}{directives}{}", &text[..start], &text[brace..]);
        project.write("k.ptx", with(own));
        let tuning = project.json("tune step k.ptx", 0);
        assert_eq!(list(&tuning, "candidates").len(), 3);
        assert!(tuning["candidates"][2]["registers"].as_u64() <= Some(40));
        let kept = if own.contains("reqntid") { ".reqntid 512 " } else { "" };
        for row in list(&tuning, "candidates") {
            project.write("pasted.ptx", with(&format!("{kept}{}", row["paste"].as_str().unwrap())));
            assert_same(row, kernel(&project.json("check pasted.ptx", 0), "step"));
        }
    }
    project.run("tune step k.ptx").exits(0).says("Keep the kernel as it is").omits(".minnctapersm");
    project.run("tune step k.ptx --define N=1").exits(2).says("needs the kernel's source");
    project.nvcc("-cubin -arch=sm_86 k.ptx");
    project.run("tune step k.cubin").exits(2).says("source or PTX");
}

#[test]
fn bounds_reach_the_overload_that_was_named() {
    let project = Project::with(&[("k.cu", &format!("{} {}", loose("step", "int"), loose("step", "long")))]);
    for signature in ["step(float*, int)", "step(float*, long)"] {
        let tuning = project.json(&format!("tune '{signature}' k.cu --arch 86"), 0);
        assert!(tuning["current"][0]["registers"].as_u64() > Some(40));
        assert!(best(&tuning)["registers"].as_u64() <= Some(40), "{tuning}");
    }
}

#[test]
fn the_place_to_paste_is_in_the_macro_that_defines_the_kernel() {
    let header = format!(
        "#define ONE(NAME) \\\n  __global__ void NAME(float* p) {{ *p = 1; }} \\\n  {}\n#define BOTH(A, B) ONE(A) ONE(B)\n",
        loose("NAME##_sum", "int")
    );
    let project = Project::with(&[("ops.cuh", &header), ("k.cu", "#include \"ops.cuh\"\nBOTH(rows, columns)\n")]);
    project
        .run("tune rows_sum k.cu --arch 86")
        .exits(0)
        .says("The macro ONE defines it and 1 other kernel: columns_sum")
        .says("at ops.cuh:3, in place of its bounds: __launch_bounds__(512, 3)");
}

#[test]
fn a_macro_that_a_header_defines_outright_is_swept_in_a_copy() {
    let header = "\u{feff}#define VALUES 40 /* a comment\r\n that goes on */\r\n";
    let source = format!(
        "#include <sizes.h>\n#include \"../../common/more.h\"\n__global__ void step(float* p, int n) {}",
        by_macro()
    );
    let more = "#if VALUES < 10\n#include \"few.h\"\n#endif";
    let mut project = Project::with(&[
        ("include/sizes.h", header),
        ("app/src/k.cu", &source),
        ("common/more.h", more),
        ("common/few.h", ""),
    ]);
    let flags = format!("src/k.cu --arch 86 --block-size 512 -- -I{}/include", project.dir.display());
    project.dir.push("app");
    let tuning = project.json(&format!("tune step --define VALUES=8,38 {flags}"), 0);
    assert!(tuning["advice"][0].as_str().unwrap().ends_with("include/sizes.h:1:\n    #define VALUES 8"), "{tuning}");
    assert_eq!(project.read("../include/sizes.h"), header);
    assert_eq!(list(&tuning, "candidates").len(), 3);
    for row in list(&tuning, "candidates") {
        project.write("../include/sizes.h", header.replace("40", row["defines"]["VALUES"].as_str().unwrap()));
        project.write("src/k.cu", source.replace("void", &format!("void {}", row["paste"].as_str().unwrap())));
        assert_same(row, kernel(&project.json(&format!("check {flags}"), 0), "step"));
    }
}

#[test]
fn a_recorded_launch_counts_until_a_macro_changes_the_one_in_the_code() {
    let recorded = r#"{ "launches_version": 1, "launches": [
        { "symbol": "fill", "gpu": "A10", "arch": "sm_86", "block": [32, 1, 1], "dynamic_shared": 0 }] }"#;
    let kernel =
        "#ifndef THREADS\n#define THREADS 32\n#endif\nextern \"C\" __global__ void fill(int* p) { *p = THREADS; }\n";
    let config = "archs = 86\nsources = 'k.cu'";
    let project = Project::with(&[("k.cu", kernel), ("nvocc.toml", config), ("nvocc-launches.json", recorded)]);
    let sweep = "tune fill --define THREADS=256";
    assert_eq!(project.json(sweep, 0)["candidates"][0]["block_size"], 32);
    project.run(sweep).says("32 threads per block (the launch recorded at nvocc-launches.json:2)").says("was kept");
    project.write("k.cu", format!("{kernel}void run(int* p) {{ fill<<<1, THREADS>>>(p); }}"));
    assert_eq!(project.json(sweep, 0)["candidates"][0]["block_size"], 256);
}

#[test]
fn a_crate_that_builds_its_own_way_is_tuned_with_the_recorded_flags() {
    let script = r#"let out = std::env::var("OUT_DIR").unwrap() + "/k.ptx";
        let flags = ["-ptx", "-arch=sm_86", "-DVALUES=40", "-Ideep", "k.cu", "-o", &out];
        assert!(std::process::Command::new("nvcc").args(flags).status().unwrap().success());"#;
    let project = Project::package("own-way", "", script);
    project.write("deep/step.cuh", format!("#define SCALE 2\n__global__ void step(float* p, int n) {}", by_macro()));
    project.write("k.cu", "#include <step.cuh>");
    project.write("nvocc.toml", "archs = 86");
    let built = project.json("build --block-size 512", 0);
    let tuning = project.json("tune step --block-size 512 --define VALUES=8,40 --define SCALE=3", 0);
    assert_same(&tuning["current"][0], kernel(&built, "step"));
    assert_same(&tuning["candidates"][1], kernel(&built, "step"));
    assert!(tuning["candidates"][0]["registers"].as_u64() < tuning["current"][0]["registers"].as_u64());
    assert_eq!(tuning["candidates"][2]["paste"], "__launch_bounds__(512, 3)");
}

#[test]
fn the_helper_builds_each_choice_of_macros_that_is_timed() {
    let project = Project::package("timed-macros", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    project.write("k.cu", format!("extern \"C\" __global__ void step(float* p, int n) {}", by_macro()));
    project.write("nvocc.toml", "archs = 80\nflags = '-DVALUES=40'");
    project.write(
        "src/main.rs",
        "#![allow(dead_code)] mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); }\n\
         fn main() { println!(\"{}\", kernels::K.kernel(\"step\", 80).unwrap().registers); }",
    );
    let bench = format!("--runs 2 --metric '(?m)^([0-9]+)$' --bench '{} run -q'", env!("CARGO"));
    let tuning = project.json(&format!("tune step --define VALUES=8 --no-bounds {bench}"), 0);
    for row in [&tuning["current"][0], best(&tuning)] {
        assert_eq!(row["timing"]["mean"].as_f64(), row["registers"].as_f64(), "{row}");
    }
}

#[test]
fn a_value_that_no_launch_can_have_is_refused() {
    let source = "#define DEPTH 32\n__global__ void k() {}\nvoid run() { k<<<999, dim3(1, 1, DEPTH)>>>(); }";
    let tuning = Project::with(&[("k.cu", source)]).json("tune k k.cu --arch 86 --define DEPTH=64,128 --no-bounds", 0);
    assert_eq!(best(&tuning)["defines"]["DEPTH"], "64");
    assert!(tuning["refused"][0]["message"].as_str().unwrap().contains("128 threads along z"));
}

#[test]
fn launch_bounds_past_the_largest_block_are_refused() {
    let source = "#define TILE 16\n__global__ void __launch_bounds__(TILE * TILE) k() {}";
    let tuning = Project::with(&[("k.cu", source)]).json("tune k k.cu --arch 90 --define TILE=32,64 --no-bounds", 0);
    assert_eq!(figures(&json!({ "kernels": tuning["candidates"] }), "block_size"), ["1024"]);
    assert!(tuning["refused"][0]["message"].as_str().unwrap().contains("4096 threads"));
}

#[test]
fn an_instance_is_followed_when_a_macro_gives_it_the_name_of_another() {
    let template = "#define N 4\ntemplate <int K> __global__ void k(float* p) { __shared__ volatile float s[K]; s[int(*p)] = 1; }\n";
    for (instances, expected) in
        [(["N", "N * 2"], [16, 32, 64]), (["N * 2", "N"], [16, 32, 64]), (["N * 3", "8"], [32; 3])]
    {
        let instances = instances.map(|size| format!("template __global__ void k<{size}>(float*);\n")).concat();
        let project = Project::with(&[("k.cu", &format!("{template}{instances}"))]);
        let tuning = project.json("tune k<8> k.cu --arch 90 --block-size 64 --define N=2,4,8 --no-bounds", 0);
        let shared: Vec<&Value> = list(&tuning, "candidates").iter().map(|row| &row["shared"]).collect();
        assert_eq!(json!(shared), json!(expected), "{instances}");
    }
}

#[test]
fn the_advice_names_an_overload_so_that_tune_finds_it() {
    let source = format!("{}\n{}", loose("step", "int"), loose("step", "long"));
    let project = Project::with(&[("k.cu", &source), ("nvocc.toml", "archs = 90\n[[budget]]\nmax-registers = 24")]);
    let report = project.json("", 1);
    let help = report["findings"][0]["help"].as_str().unwrap();
    let command = help.split('`').find_map(|part| part.strip_prefix("cargo nvocc tune")).unwrap();
    project.run(&format!("tune {command}")).exits(0);
}

#[test]
fn there_is_one_piece_of_advice_for_all_architectures() {
    let advice = |source: &str, config: &str| {
        let project = Project::with(&[("k.cu", source), ("nvocc.toml", &format!("sources = 'k.cu'\n{config}"))]);
        project.run("tune step --block-size 512").exits(0)
    };
    let ran = advice(&loose("step", "int"), "archs = [80, 90]").says("% on sm_80, ").omits("Keep the kernel");
    assert_eq!(ran.stdout.matches("__launch_bounds__(").count(), 1, "{}", ran.stdout);
    // An SM of sm_75 holds two such blocks, and one of sm_90 four.
    let ran = advice(&loose("step", "int"), "archs = [75, 90]");
    assert_eq!(ran.stdout.matches("__launch_bounds__(").count(), 1, "{}", ran.stdout);

    let tight = heavy("step", 56, "");
    advice(&tight, "archs = [80, 90]").says("Keep the kernel as it is").omits("__launch_bounds__");
    advice(&tight, "archs = 90\n[[budget]]\nmin-occupancy = 75").says("smaller to meet its budget").omits("Keep the");
}

#[test]
fn smaller_blocks_are_tried_only_where_the_launch_is_free() {
    let cramped = heavy("step", 70, "__launch_bounds__(1024)");
    let project = Project::with(&[("k.cu", &cramped), ("nvocc.toml", "archs = 90\nsources = 'k.cu'")]);
    let tuning = project.json("tune step", 0);
    let row = best(&tuning);
    assert!(tuning["current"][0]["spill_stores"] != 0 && row["block_size"].as_u64() <= Some(256), "{tuning}");
    project.run("tune step").says(&format!("launched with {} threads", row["block_size"]));
    project.write("k.cu", heavy("step", 70, row["paste"].as_str().unwrap()));
    assert_same(row, kernel(&project.json("check", 0), "step"));

    let sizes = |source: &str| {
        project.write("k.cu", source);
        let mut sizes = figures(&json!({ "kernels": project.json("tune step", 0)["candidates"] }), "block_size");
        sizes.dedup();
        sizes
    };
    assert!(sizes(&heavy("step", 70, "")).contains(&"128".to_owned()));
    assert_eq!(sizes(&format!("{cramped}void run(float* p) {{ step<<<999, 1024>>>(p, 1); }}")), ["1024"]);
    assert_eq!(sizes(&heavy("step", 70, "__launch_bounds__(512)")), ["512"]);
}
