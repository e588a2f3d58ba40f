//! What people read: launches, families, names, the toolkit's kernels, editors and advice.

use std::collections::BTreeSet;

use cargo_nvocc::cli::Format;
use cargo_nvocc::render::Page;
use serde_json::{Value, json};

use crate::support::*;

/// A kernel of a saved report, which `check` judges anew without a compiler.
pub fn saved(symbol: &str, arch: u32, registers: u32, line: u32, launches: Value) -> Value {
    json!({
        "symbol": symbol, "unit": "k.cu", "file": "k.cu", "line": line, "arch": format!("sm_{arch}"),
        "registers": registers, "spill_stores": 0, "spill_loads": 0, "callee_spill_stores": 0, "callee_spill_loads": 0,
        "stack": 0, "static_shared": 0, "barriers": 0, "launches": launches,
    })
}

pub fn site(line: u32, threads: Option<u32>) -> Value {
    json!({ "from": "site", "file": "k.cu", "line": line, "block": threads.map(|x| [x, 1, 1]), "dynamic_shared": 0 })
}

pub fn instantiation(template: &str, argument: u32) -> String {
    format!("_Z{}{template}ILi{argument}EEvPf", template.len())
}

pub fn save(project: &Project, kernels: &[Value]) {
    project.write("r.json", json!({ "schema_version": 1, "kernels": kernels }).to_string());
}

pub fn reported(kernels: &[Value], config: &str) -> Project {
    let project = Project::with(&[("nvocc.toml", config)]);
    save(&project, kernels);
    project
}

#[test]
fn the_table_and_the_summary_say_where_block_sizes_came_from() {
    let mut bounded = saved("bounded", 90, 32, 4, json!([]));
    bounded["launch_bounds"] = json!({ "max_threads": 512 });
    let kernels = [
        saved("known", 90, 32, 1, json!([site(10, Some(256))])),
        saved("some", 90, 32, 2, json!([site(11, Some(128)), site(12, None)])),
        saved("computed", 90, 32, 3, json!([site(13, None)])),
        bounded,
        saved("stated", 90, 32, 5, json!([])),
    ];
    let project = reported(&kernels, "[[budget]]\nkernels = 'stated'\nblock-size = 64");
    let tally =
        "2 kernels judged at a known launch (1 not fully known), 1 as configured, 1 at launch bounds, 1 guessed";
    let table = project.run("r.json").exits(0).says(tally).says("its launches are not fully known");
    table.says("256 launch").says("128 partly").says("1024 guess").says("512 bounds").says("64 config");
    project.run("r.json --format markdown").says(tally);
    project.run("r.json --format html").says(tally);
    project.run("r.json --block-size 96").says("96 flag").says("5 at --block-size");
    assert_eq!(
        figures(&project.json("r.json", 0), "name launches_known"),
        ["bounded false", "computed false", "known true", "some false", "stated false"]
    );
}

#[test]
fn a_recording_answers_for_computed_launches() {
    let project = reported(
        &[saved("k", 90, 32, 1, json!([site(11, Some(128)), site(12, None)]))],
        "[[budget]]\nmin-occupancy = 50",
    );
    project.run("r.json").says("128 partly").says("assumed-launch");
    let launch =
        json!({ "symbol": "k", "gpu": "NVIDIA H100", "arch": "sm_90", "block": [32, 1, 1], "dynamic_shared": 0 });
    project.write("nvocc-launches.json", json!({ "launches_version": 1, "launches": [launch] }).to_string());
    project.run("r.json").says("32 record").omits("assumed-launch").omits("not fully known");

    // The finding quotes the recording's one long line.
    let shown = project.run("r.json").says("::: nvocc-launches.json:1").stdout;
    assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
}

#[test]
fn a_runs_tables_are_in_every_format_for_people_even_with_no_kernel_to_judge() {
    let shapes =
        json!([{ "block": [256, 1, 1], "count": 7, "nanoseconds": 3_000_000 }, { "block": [64, 1, 1], "count": 1 }]);
    let kernel = json!({ "name": "gemm<half>", "library": "cuBLAS", "nanoseconds": 3_000_000, "shapes": shapes });
    let report = serde_json::from_value(json!({ "schema_version": 1, "run": { "kernels": [kernel] } })).unwrap();
    let page = Page { report, ..Page::default() };
    for (format, row) in [
        (Format::Human, "gemm<half>  3.0 ms   100%      7"),
        (Format::Markdown, "| `gemm<half>` | 3.0 ms | 100% | 7 |"),
        (Format::Html, ">gemm&lt;half&gt;</td><td class=\"number\">3.0 ms</td>"),
    ] {
        let shown = page.render(format).unwrap();
        assert!(shown.contains("Library kernels, not judged") && shown.contains(row), "{shown}");
    }
}

#[test]
fn every_format_points_at_the_kernel_and_at_its_launch() {
    let source = format!(
        "{}\nvoid go(float* p) {{\n  wide<<<8, 1024>>>(p, 1); // one thread for each of the 8192 values\n}}\n",
        heavy("wide", 70, "").replace('\n', " ")
    );
    let project = Project::with(&[("gpu/k.cu", &source), ("nvocc.toml", "archs = 90")]);
    let show = |format: &str| project.run(&format!("check --format {format}")).exits(1);
    show("human").says("--> gpu/k.cu:1:29").says("::: gpu/k.cu:3:3").says("the launch");
    show("short").says("gpu/k.cu:1:29: error[cannot-launch]: `wide`").says("; launched at gpu/k.cu:3");
    show("markdown").says("at `gpu/k.cu:1`, launched at `gpu/k.cu:3`");
    show("github").says("::error file=gpu/k.cu,line=1,").says("::notice file=gpu/k.cu,line=3,");
    show("junit").says("gpu/k.cu:1: error[cannot-launch]").says("Launch: gpu/k.cu:3");
    show("html").says("gpu/k.cu:1").says("Launch: gpu/k.cu:3");

    let result = &serde_json::from_str::<Value>(&show("sarif").stdout).unwrap()["runs"][0]["results"][0];
    let related = &result["relatedLocations"][0];
    assert_eq!((&related["id"], &related["physicalLocation"]["region"]["startLine"]), (&json!(1), &json!(3)));
    assert!(result["message"]["text"].as_str().unwrap().contains("[gpu/k.cu:3](1)"));
}

/// `big<1>` to `big<60>` take 41 to 100 registers on sm_90, and one fewer on sm_80.
fn family(more_registers: u32) -> Vec<Value> {
    let member = |index: u32, arch: u32| {
        let registers = 40 + index + more_registers - u32::from(arch == 80);
        saved(&instantiation("big", index), arch, registers, 2, json!([site(100 + index % 3, Some(256))]))
    };
    (1..=60).flat_map(|index| [member(index, 80), member(index, 90)]).collect()
}

#[test]
fn a_family_is_one_row_and_one_finding() {
    let project = reported(&family(0), "[[budget]]\nmax-registers = 32");
    let worst = "`big<60>` uses 100 registers; the budget is 32 \
                 (sm_90; the worst of 60 instantiations on sm_80, sm_90, with 40-100 registers)";
    project.run("r.json").exits(1).says("big<*> ×60 sm_90 41-100").says("25-62.5%").says(worst).says("; 1 error");
    assert_eq!(project.run("r.json --format github").says(worst).stdout.lines().count(), 1);
    assert!(project.run("r.json --format markdown").says(worst).stdout.len() < 2000);

    project.run("r.json --all").says("big<7> sm_80 46").omits("big<*>").says("120 errors");
    assert_eq!(project.run("r.json --all --format short").stdout.lines().count(), 120);
    assert_eq!(findings(&project.json("r.json", 1)).len(), 120);
}

#[test]
fn different_causes_stay_different_findings() {
    let mut too_deep = site(21, Some(1));
    too_deep["block"] = json!([1, 1, 128]);
    let kernels = [
        saved(&instantiation("t", 1), 90, 72, 1, json!([site(20, Some(1024))])),
        saved(&instantiation("t", 2), 90, 96, 1, json!([site(22, Some(1024))])),
        saved(&instantiation("t", 3), 90, 16, 1, json!([too_deep])),
        // Another template of that name, and a plain kernel with two bad launches.
        saved("_Z1tILi1EEvPd", 90, 72, 5, json!([site(23, Some(1024))])),
        saved("plain", 90, 72, 9, json!([site(24, Some(1024)), site(25, Some(1024))])),
    ];
    let shown = reported(&kernels, "").run("r.json --format short -q").exits(1);
    let shown = shown.says("one of 2 instantiations, launched from 2 lines").stdout;
    let launches: Vec<&str> = shown.lines().map(|line| line.rsplit(':').next().unwrap()).collect();
    assert_eq!(launches, ["20", "21", "23", "24", "25"], "{shown}");
}

#[test]
fn a_comment_leads_with_what_changed_and_fits_on_a_screen() {
    let kernels = |more: u32| {
        let plain = (0..200).map(|index| saved(&format!("plain_{index}"), 90, 32 + more, 10 + index, json!([])));
        family(more).into_iter().chain(plain).collect::<Vec<_>>()
    };
    let project = reported(&kernels(0), "");
    project.run("baseline r.json").exits(0);
    save(&project, &kernels(80));

    let comment = project.run("r.json --format markdown").exits(1).stdout;
    let open = comment.split("<details>").next().unwrap();
    assert!(open.find("### Since the baseline").unwrap() < open.find("### Findings").unwrap(), "{open}");
    assert!(open.lines().count() <= 30 && comment.len() < 12_000, "{comment}");
    assert!(comment.contains("<summary>195 more changes</summary>"), "{comment}");
    project.run("r.json --all --format markdown").says("`big<7>`");

    save(&project, &family(80));
    let largest = "occupancy 75% -> 25%, registers 40 -> 120 (the largest: `<1>` on sm_80)";
    project.run("r.json").says("worse big<*> ×60 (sm_80 sm_90): occupancy").says(largest);
}

#[test]
fn names_stay_apart_in_80_columns() {
    let name = "paged_attention_with_a_rather_long_name";
    let paged = |head: u32| format!("_ZN17attention_kernels{}{name}IthLi{head}ELi32ELb0EEEvPf", name.len());
    let mut kernels: Vec<Value> = [64, 80, 96].map(|head| saved(&paged(head), 90, 32, 1, json!([]))).into();
    for bits in [2, 4, 8] {
        kernels.push(saved(&format!("gemm_half_quantized_{bits}bit_with_a_long_common_tail"), 90, 32, bits, json!([])));
    }
    kernels.extend([saved("_Z4stepPf", 90, 32, 20, json!([])), saved("_Z4stepPd", 90, 32, 21, json!([]))]);

    let shown = reported(&kernels, "").run("r.json --all").exits(0).says("step(float*)").says("4bit").says("80").stdout;
    let rows = shown.lines().filter_map(|line| line.split_once(" sm_90 "));
    assert_eq!(rows.map(|(name, _)| name).collect::<BTreeSet<_>>().len(), 8, "{shown}");
    assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
}

#[test]
fn the_toolkits_kernels_stand_apart_and_point_at_the_users_file() {
    let sort = |arch: u32| {
        let mut kernel = saved(&format!("_ZN3cub17CUB_300001_SM_{arch}04SortIfEEvPT_"), arch, 100, 77, json!([]));
        kernel["file"] = json!("/opt/cuda/include/cccl/cub/device/sort.cuh");
        kernel
    };
    let config = "[[budget]]\nmax-registers = 64\n";
    let project = reported(&[sort(80), sort(90), saved("_ZN3cub4mineEPf", 90, 16, 3, json!([]))], config);
    project.write("k.cu", "#include <cstdio>\n#include <cub/cub.cuh>\n");

    let shown = project.run("r.json").exits(1).says("--> k.cu:2:1").says("2 kernels on").omits("sort.cuh").stdout;
    let (own, toolkits) = shown.split_once("Kernels of the toolkit's headers").unwrap();
    assert!(own.contains("cub::mine") && !own.contains("Sort") && toolkits.contains("cub::Sort<float>"), "{shown}");
    project.run("r.json --format github").says("::error file=k.cu,line=2,").omits("nvocc tune");
    project.run("r.json --format sarif").omits("sort.cuh");

    // The advice works.
    project.run("r.json").says("give `cub::Sort<*>` a budget of its own");
    project.write("nvocc.toml", format!("{config}[[budget]]\nkernels = 'cub::Sort<*>'\nmax-registers = 100"));
    project.run("r.json").exits(0);
}

#[test]
fn the_manuals_problem_matcher_reads_every_line_of_the_short_format() {
    let manual = std::fs::read_to_string(format!("{REPOSITORY}/docs/reports.md")).unwrap();
    let tasks: Value =
        serde_json::from_str(manual.split("```json\n").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let task = &tasks["tasks"][0];
    let pattern = &task["problemMatcher"]["pattern"];
    let matcher = regex::Regex::new(pattern["regexp"].as_str().unwrap()).unwrap();

    let config = "archs = 90\n[[budget]]\nmax-registers = 2\n[[budget]]\nkernels = 'absent'\nmax-stack = 0";
    let source = "/* é */ __global__ void step(float* a) { int unused; *a = 1; }\n";
    let project = Project::with(&[("my k.cu", source), ("nvocc.toml", config)]);
    let command = task["command"].as_str().unwrap().strip_prefix("cargo ").unwrap();
    let mut read = Vec::new();
    for line in project.run(command).exits(1).stdout.lines() {
        let found = matcher.captures(line).unwrap();
        let field = |name: &str| found[pattern[name].as_u64().unwrap() as usize].to_owned();
        read.push(["file", "line", "column", "severity", "code"].map(field).join("|"));
    }
    assert_eq!(read, ["my k.cu|1|25|error|max-registers", "nvocc.toml|4|1|warning|unused-budget"]);

    project.run("check").says("never referenced");
    project.run("check -q").says("max-registers").omits("never referenced");
}

#[test]
fn advice_is_never_impossible() {
    let help = |budget: &str, registers: u32, shared: u32| {
        let project = Project::with(&[
            ("k.log", &log("k", 86, registers, 0, shared)),
            ("nvocc.toml", &format!("[[budget]]\n{budget}")),
        ]);
        project.json("k.log", 1)["findings"][0]["help"].as_str().unwrap().to_owned()
    };
    assert!(help("max-registers = 0", 40, 0).starts_with("no register cap goes this low"));
    // A log holds no code for `explain` or `tune`.
    assert_eq!(help("max-registers = 32", 40, 0), "free 8 registers; given its source, `explain` shows where they go");
    assert!(help("min-blocks = 17", 16, 0).starts_with("no kernel can meet it on this architecture"));
    assert!(
        help("block-size = 32\nmin-occupancy = 100", 64, 0)
            .starts_with("launch 96 threads and free 24 registers for 16 blocks")
    );
    // Eight blocks would leave no shared memory at all.
    assert!(!help("block-size = 192\ncarveout = 0\nmin-blocks = 8", 16, 512).contains("free 512 bytes"));
    assert_eq!(
        help("block-size = 256\ndynamic-shared = 200000", 16, 0),
        "free 98624 bytes of shared memory for 1 block, 16.7%"
    );
}

#[test]
fn the_worst_regression_of_a_family_is_not_the_one_that_gained_least() {
    let member = |size: u32, registers, spills: u32| {
        let mut kernel = saved(&instantiation("big", size), 90, registers, 2, json!([site(9, Some(256))]));
        kernel["spill_stores"] = spills.into();
        kernel
    };
    let project = reported(&[member(1, 40, 0), member(2, 128, 0)], "");
    project.run("baseline r.json").exits(0);
    save(&project, &[member(1, 32, 24), member(2, 32, 628)]);
    project.run("r.json --format markdown").exits(1).says("the largest: `<2>`");
    project.run("r.json --format short").says("error[regression]: `big<2>`");
}

#[test]
fn a_compile_that_fails_is_an_error_at_its_line() {
    let refused = "\n__global__ void k(float* p) { __shared__ volatile float s[14000]; s[int(*p)] = 1; }";
    let broken = "__global__ void k() { int unused; }\n\n__global__ void l() { unknown(); }";
    let project = Project::with(&[("a.cu", refused), ("b.cu", broken)]);
    let short = project.run("--arch 80 --format short").exits(2).stdout;
    assert_eq!(short.lines().map(|line| &line[..15]).collect::<Vec<_>>(), ["a.cu:2:1: error", "b.cu:3:1: error"]);
    project.run("--arch 80 --format github").says("::error file=a.cu,line=2,").says("::error file=b.cu,line=3,");
}
