//! `record`, against the stand-in CUPTI, and the file that it writes in `check`, `build` and the helper.

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "nvocc-launches.json";

fn entry(symbol: &str, arch: u32, threads: u32, shared: u32) -> Value {
    json!({"symbol": symbol, "gpu": "GPU", "arch": format!("sm_{arch}"), "block": [threads, 1, 1], "dynamic_shared": shared})
}

fn launched(project: &Project, entries: &[Value]) {
    project.write(FILE, serde_json::to_string_pretty(&json!({"launches_version": 1, "launches": entries})).unwrap());
}

/// `arch block_size_from block_size percent` of each kernel, sorted.
fn judged_at(report: &Value) -> Vec<String> {
    let row = |kernel: &Value| {
        let at = &kernel["occupancy"];
        let percent = at["percent"].as_f64().unwrap().round();
        format!("{} {} {} {percent}", kernel["arch"], at["block_size_from"], at["block_size"]).replace('"', "")
    };
    let mut rows: Vec<String> = list(report, "kernels").iter().map(row).collect();
    rows.sort();
    rows
}

fn on_two_architectures(symbol: &str, registers: u32) -> Project {
    Project::with(&[("k.log", &(log(symbol, 86, registers, 0, 0) + &log(symbol, 90, registers, 0, 0)))])
}

#[test]
fn a_recording_is_judged_on_every_architecture_at_its_rank() {
    let project = on_two_architectures("k", 32);
    launched(&project, &[entry("k", 90, 256, 0), entry("k", 90, 1024, 0)]);
    project.write("nvocc.toml", "[[budget]]\nblock-size = 128\nmin-occupancy = 75\n");
    let report = project.json("check k.log", 1);
    assert_eq!(judged_at(&report), ["sm_86 recorded 1024 67", "sm_90 recorded 256 100"]);
    let finding = list(&report, "findings").iter().find(|finding| finding["level"] == "error").unwrap();
    assert_eq!((&finding["arch"], &finding["launch_file"]), (&json!("sm_86"), &json!(FILE)));
    let second = project.read(FILE).lines().enumerate().filter(|(_, line)| line.contains("symbol")).last().unwrap().0;
    assert_eq!(finding["launch_line"], second + 1);

    assert_eq!(judged_at(&project.json("check k.log --block-size 64 --arch 90", 0)), ["sm_90 flag 64 100"]);
    project.write("nvocc.toml", "[[budget]]\nkernels = \"k\"\nblock-size = 256\n");
    let report = project.json("check k.log --arch 86", 0);
    assert_eq!(judged_at(&report), ["sm_86 config 256 100"]);
    assert_eq!(findings(&report), ["warning launch-mismatch"]);
}

#[test]
fn a_launch_that_no_longer_fits_is_an_error_only_where_it_was_recorded() {
    let by_arch = |report: &Value| {
        let own = list(report, "findings").iter().map(|finding| format!("{} {}", finding["arch"], finding["rule"]));
        own.collect::<Vec<_>>().join(", ").replace('"', "")
    };
    let project = on_two_architectures("k", 72);
    launched(&project, &[entry("k", 90, 1024, 0)]);
    assert_eq!(by_arch(&project.json("check k.log", 1)), "sm_86 launch-may-fail, sm_90 cannot-launch");
    project.run("check k.log --block-size 64").exits(1).says("as recorded on GPU").says("at most 896 threads");

    // It ran, so the program has the opt-in.
    launched(&project, &[entry("k", 90, 128, 200_000)]);
    assert_eq!(by_arch(&project.json("check k.log", 0)), "sm_86 launch-may-fail");
    project.write("k.log", log("k", 90, 32, 0, 40_000));
    assert_eq!(by_arch(&project.json("check k.log", 1)), "sm_90 cannot-launch");
}

#[test]
fn a_symbol_matches_across_folders_and_parameters_but_not_across_files_or_instances() {
    let private = |hash: &str, file: &str| format!("_ZN36_GLOBAL__N__{hash}_4_{file}_cu_0123abcd1kEPf");
    let cases = [
        (private("aaaaaaaa", "a"), private("bbbbbbbb", "a"), true),
        (private("aaaaaaaa", "a"), private("aaaaaaaa", "b"), false),
        ("_Z1kPf".to_owned(), "_Z1kPfi".to_owned(), true),
        ("_Z1kILi4EEvPf".to_owned(), "_Z1kILi8EEvPf".to_owned(), false),
    ];
    for (then, now, matches) in cases {
        let project = Project::with(&[("k.log", &log(&now, 90, 32, 0, 0))]);
        launched(&project, &[entry(&then, 90, 96, 0)]);
        assert_eq!(judged_at(&project.json("check k.log", 0))[0].contains("recorded"), matches, "{then} {now}");
    }
    let project = Project::with(&[("k.log", &(log("_Z1kPf", 90, 32, 0, 0) + &log("_Z1kPd", 90, 32, 0, 0)))]);
    launched(&project, &[entry("_Z1kPf", 90, 128, 0)]);
    assert_eq!(judged_at(&project.json("check k.log", 0)), ["sm_90 best 1024 100", "sm_90 recorded 128 100"]);
}

#[test]
fn only_a_complete_check_reports_entries_without_a_kernel() {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "archs = \"sm_90\"\n")]);
    launched(&project, &[entry("small", 90, 128, 0), entry("gone", 90, 128, 0), entry("triton_add", 90, 128, 0)]);
    project.run("check").exits(0).says("warning[unmatched-launch]").says("`gone`, `triton_add`");
    assert_eq!(findings(&project.json("check k.cu", 0)), [""; 0]);
    project
        .write("nvocc.toml", "archs = \"sm_90\"\n[[budget]]\nkernels = \"triton_*\"\nallow = \"unmatched-launch\"\n");
    assert_eq!(findings(&project.json("check", 0)), ["warning unmatched-launch"]);
    project.run("check").says("`gone`").omits("triton_add");
}

#[test]
fn a_bad_file_stops_the_check_and_a_saved_one_reads_like_a_clean_one() {
    let project = on_two_architectures("k", 32);
    launched(&project, &[entry("k", 90, 96, 0)]);
    let clean = project.read(FILE);
    let expected = project.json("check k.log", 0);
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), wide] {
        project.write(FILE, saved);
        assert_eq!(project.json("check k.log", 0), expected);
    }
    for (bad, complaint) in [
        (clean.replace("version\": 1", "version\": 2"), "from a newer version"),
        (clean.replace("96", "0"), "a side of `block` is 0"),
        (clean.replace("\"gpu\"", "\"card\""), "missing field `gpu`"),
        (format!("<<<<<<< HEAD\n{clean}"), "merge-conflict"),
        (String::new(), "record --fresh"),
    ] {
        project.write(FILE, bad);
        project.run("check k.log").exits(2).says(FILE).says(complaint);
    }
}

#[test]
fn a_file_in_the_workspaces_root_serves_a_member_with_its_own_config() {
    let project = Project::with(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"member\"]\nresolver = \"2\"\n"),
        ("member/Cargo.toml", "[package]\nname = \"member\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("member/src/lib.rs", ""),
        ("member/nvocc.toml", "archs = \"sm_90\"\n"),
        ("member/k.cu", SMALL),
    ]);
    launched(&project, &[entry("small", 90, 128, 0), entry("of_another_member", 90, 128, 0)]);
    let report = project.json("check -p member", 0);
    assert_eq!((judged_at(&report), findings(&report)), (vec!["sm_90 recorded 128 100".to_owned()], vec![]));
    assert_eq!(kernel(&report, "small")["launches"][0]["file"], "../nvocc-launches.json");
}

#[test]
fn namesakes_share_launches_unless_their_bounds_tell_them_apart() {
    let kernel_with = |bounds: &str| SMALL.replace("small", &format!("{bounds} small"));
    let project = Project::with(&[("a.cu", SMALL), ("b.cu", &kernel_with("__launch_bounds__(64)"))]);
    launched(&project, &[entry("small", 90, 512, 0)]);
    let report = project.json("check a.cu b.cu --arch 90", 0);
    assert_eq!(judged_at(&report), ["sm_90 launch-bounds 64 100", "sm_90 recorded 512 100"]);
    project.run("check b.cu --arch 90").exits(1).says("launch bounds of 64");
    launched(&project, &[entry("small", 90, 64, 0)]);
    project.run("check a.cu b.cu --arch 90").exits(0).says("several kernels are called `small`");
}

#[test]
fn a_recording_answers_for_a_launch_that_the_host_code_computes() {
    let source = format!("{SMALL}void run(float* p, int n) {{ small<<<99, n>>>(p); }}");
    let project = Project::with(&[("k.cu", &source), ("nvocc.toml", "archs = 90\n[[budget]]\nmin-occupancy = 75\n")]);
    assert_eq!(findings(&project.json("check", 0)), ["warning assumed-launch"]);
    launched(&project, &[entry("small", 90, 128, 0)]);
    assert_eq!(findings(&project.json("check", 0)), [""; 0]);
}

/// Never edit the sample; add a folder.
#[test]
fn format_1_still_opens() {
    let project = Project::with(&[("k.log", &(log("attend", 90, 32, 0, 0) + &log("_Z4blurILi5EEvPf", 90, 32, 0, 0)))]);
    project.write(FILE, std::fs::read(data("v1/launches.json")).unwrap());
    let report = project.json("check k.log", 0);
    assert_eq!(judged_at(&report), ["sm_90 recorded 256 25", "sm_90 recorded 32 50"]);
    project.write("a100.log", log("attend", 80, 32, 0, 0));
    let of_a100 = project.json("check a100.log", 0);
    let [on_a100, on_h100] = [&of_a100, &report].map(|report| &kernel(report, "attend")["launches"][0]);
    assert_eq!((&on_a100["block"], &on_a100["cooperative"]), (&json!([16, 8, 1]), &json!(true)));
    assert_eq!((&on_h100["cluster"], &on_h100["carveout"]), (&json!([2, 1, 1]), &json!(50)));
    // The narrow block never had a grid that could fill the GPU.
    assert_eq!(findings(&report), [""; 0]);
}

#[test]
fn the_helper_and_build_judge_a_recording_and_ship_the_same_code() {
    let mut project = Project::package("recorded-launches", "HELPER", "nvocc_build::Build::new().compile(\"k\");");
    project.write("k.cu", SMALL);
    project.write("nvocc.toml", "archs = \"sm_86\"\n[[budget]]\nblock-size = 128\nmin-occupancy = 75\n");
    let main = "include!(concat!(env!(\"OUT_DIR\"), \"/k.rs\"));\n\
                fn main() { print!(\"block {}.\", K.kernel(\"small\", 86).unwrap().block_size); }";
    project.write("src/main.rs", main);
    project.set("NVOCC_ARCHS", "86").cargo("run -q").exits(0).says("block 128.");
    launched(&project, &[entry("small", 90, 1024, 0)]);
    project.cargo("run -q").exits(101).says("66.7% occupancy at 1024 threads").says("launched at: nvocc-launches.json");
    assert_eq!(judged_at(&project.json("build", 1)), ["sm_86 recorded 1024 67"]);
    launched(&project, &[entry("small", 90, 256, 0)]);
    project.cargo("run -q").exits(0).says("block 128.");
}

#[test]
fn a_launch_of_a_kernel_in_another_shard_is_judged_at_the_merge() {
    let caller = "extern \"C\" __global__ void big(float*, int); void run(float* p) { big<<<64, 1024>>>(p, 9); }";
    let project = Project::with(&[("k.cu", &heavy("big", 90, "")), ("run.cu", caller)]);
    let run_shards = || {
        for shard in [1, 2] {
            project.run(&format!("check --arch 90 --shard {shard}/2 -o {shard}.json")).exits(0);
        }
    };
    run_shards();
    assert_eq!(findings(&project.json("check 1.json 2.json", 1)), ["error cannot-launch"]);
    // The shards' budgets must hold at that launch too, so they cannot be merged without them.
    project.write("nvocc.toml", "[[budget]]\nmax-registers = 255\n");
    run_shards();
    assert_eq!(findings(&project.json("check 1.json 2.json", 1)), ["error cannot-launch"]);
    project.sh("rm nvocc.toml");
    project.run("check 1.json 2.json").exits(2).says("beside the config");

    // A static namesake is another kernel.
    let kernel = heavy("big", 90, "").replace("extern \"C\"", "static");
    project.write("k.cu", format!("{kernel} void own(float* p) {{ big<<<64, 128>>>(p, 9); }}"));
    project.write("run.cu", caller.replace("extern \"C\"", ""));
    run_shards();
    assert_eq!(findings(&project.json("check 1.json 2.json", 0)), [""; 0]);
}

#[test]
fn a_recording_follows_a_kernel_into_a_namespace_or_a_template() {
    let project = Project::with(&[("nvocc.toml", "archs = 90")]);
    launched(&project, &[entry("_Z4stepPf", 90, 96, 0)]);
    for (source, judged) in [
        ("namespace ops { __global__ void step(float*) {} }", "sm_90 recorded 96 98"),
        (
            "template <bool> __global__ void step(float*) {} template __global__ void step<true>(float*);",
            "sm_90 recorded 96 98",
        ),
        ("namespace other { __global__ void step(int) {} }", "sm_90 best 1024 100"),
    ] {
        project.write("k.cu", source);
        assert_eq!(judged_at(&project.json("", 0)), [judged], "{source}");
    }
}

#[cfg(can_trace)]
mod under_cupti {
    use std::sync::LazyLock;

    use super::*;
    use crate::trace::stand_in;

    /// `small`, `big` with more than 64 registers, and `spilling`.
    static CUBIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let kernels = [SMALL.to_owned(), heavy("big", 80, ""), heavy("spilling", 48, "__launch_bounds__(256, 8)")];
        let project = Project::with(&[("k.cu", &kernels.concat())]);
        project.nvcc("-cubin -arch=sm_90 k.cu");
        project.bytes("k.cubin")
    });

    fn machine() -> Project {
        let (mut project, (name, value)) = (Project::new(), stand_in().environment());
        project.set(name, &value).write("k.cubin", &*CUBIN);
        project
    }

    fn record(flags: &str, steps: &[&str]) -> String {
        let steps = shlex::try_join(steps.iter().copied()).unwrap();
        format!("record {flags} -- '{}' 'load k.cubin' {steps}", stand_in().program.display())
    }

    fn saved(project: &Project) -> Vec<String> {
        let file: Value = serde_json::from_str(&project.read(FILE)).unwrap();
        let row = |entry: &Value| format!("{} {} {}", entry["symbol"], entry["block"][0], entry["dynamic_shared"]);
        list(&file, "launches").iter().map(|entry| row(entry).replace('"', "")).collect()
    }

    #[test]
    fn kernels_are_ranked_by_time_and_libraries_stand_apart() {
        let project = machine();
        project.write("nvocc.toml", "[[budget]]\nmax-registers = 32\n");
        let steps = [
            "launch small block=128 grid=1056 ns=1000 times=3",
            "launch small block=128 grid=4224 ns=1000",
            "graph small block=16,16 shared=40000 grid=660 ns=3000 times=2",
            "launch spilling block=256 ns=20000",
            "launch big block=128 ns=70000 library=1",
        ];
        let report = project.json(&record("", &steps), 0);
        let ran = list(&report["run"], "kernels");
        let ranking: Vec<_> = ran.iter().map(|own| json!([own["name"], own["library"], own["nanoseconds"]])).collect();
        let expected = json!([["big", "libcublas.so.13", 70000], ["spilling", null, 20000], ["small", null, 10000]]);
        assert_eq!(json!(ranking), expected);
        let shape = |own: &Value| json!([own["block"], own["count"], own["occupancy"]["percent"], own["waves"]]);
        let shapes: Vec<_> = list(&ran[2], "shapes").iter().map(shape).collect();
        assert_eq!(json!(shapes), json!([[[16, 16, 1], 2, 62.5, [1.0, 1.0]], [[128, 1, 1], 4, 100.0, [0.5, 2.0]]]));
        assert_eq!(figures(&report, "name spill_stores"), ["small 0", "spilling null"]);
        assert_eq!(
            kernel(&report, "small")["registers"],
            kernel(&project.json("check k.cubin", 1), "small")["registers"]
        );
        assert_eq!(saved(&project), ["small 16 40000", "small 128 0", "spilling 256 0"]);

        let shown = project.run(&record("", &steps)).exits(0).says("By GPU time on NVIDIA H100 (sm_90)");
        shown.says("not judged: kernel").says("big 70.0 us 70% 1").says("128 100% 0.50-2.00").says("Unchanged");
        assert_eq!(
            findings(&project.json(&record("--libraries", &steps), 1)),
            ["error max-registers", "warning spill"]
        );
        assert_eq!(saved(&project)[0], "big 128 0");
        for format in ["markdown", "html", "sarif", "junit", "github"] {
            let ran = project.run(&record(&format!("--libraries --format {format}"), &steps)).exits(1);
            assert!(ran.stdout.contains("max-registers"), "{format}: {}", ran.stdout);
        }
    }

    #[test]
    fn a_run_of_library_kernels_alone_says_that_nothing_was_judged() {
        let project = machine();
        let steps = ["launch big library=1", "launch nvjet_tst_128x128"];
        project.run(&record("", &steps)).exits(0).says("only library kernels ran").says("not judged: kernel");
        assert!(!project.dir.join(FILE).exists());
    }

    #[test]
    fn a_failed_launch_gets_its_cause_and_the_largest_block() {
        let project = machine();
        let largest = kernel(&project.json("check k.cubin", 0), "big")["max_block_size"].clone();
        let steps = [
            "launch big block=128",
            "launch big block=1024 error=701",
            "launch big block=992 error=701",
            "launch small block=64 shared=60000 error=1",
            "launch small block=64 grid=0 error=9 runtime=1 early=1",
            "launch spilling block=64 shared=60000 error=700",
        ];
        let ran = project.run(&record("", &steps)).exits(1).says("4 errors");
        ran.says("`big` failed to launch 992 threads with CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")
            .says(&format!("the largest block that would have started has {largest} threads"))
            .says("60000 bytes of shared memory pass the default limit")
            .says("a side of the block, grid or cluster is 0")
            .says("no limit of the GPU explains it");
        assert_eq!(saved(&project), ["big 128 0"]);
    }

    #[test]
    fn runs_add_up_until_a_fresh_one() {
        let project = machine();
        project.run(&record("", &["launch small block=64", "launch big block=128 grid=2"])).exits(0);
        let first = project.read(FILE);
        project.run(&record("", &["launch big block=128 grid=9 ns=5 times=7", "launch small block=64"])).exits(0);
        project.run(&record("--no-save", &["launch small block=512"])).exits(0);
        assert_eq!(project.read(FILE), first);
        project.run(&record("", &["launch small block=256"])).exits(0);
        assert_eq!(saved(&project), ["big 128 0", "small 64 0", "small 256 0"]);
        assert_eq!(judged_at(&project.json("check k.cubin", 0)).concat().matches("recorded").count(), 2);

        project.write(FILE, "damaged");
        project.run(&record("", &["launch small", "peak"])).exits(2).says("--fresh").omits("By GPU time");
        project.run(&record("--fresh", &["launch small block=96"])).exits(0);
        assert_eq!(saved(&project), ["small 96 0"]);
    }

    #[test]
    fn the_file_stays_small_when_shapes_depend_on_data() {
        let project = machine();
        let mut steps: Vec<String> = (1..=96).map(|threads| format!("launch big block={threads}")).collect();
        steps.push("launch small block=64 vary=1 times=5000".to_owned());
        project.run(&record("", &steps.iter().map(String::as_str).collect::<Vec<_>>())).exits(0).says("90 more");
        assert_eq!(saved(&project), ["big 32 0", "big 64 0", "big 96 0", "small 64 4999"]);
    }

    #[test]
    fn a_program_that_fails_is_reported_and_changes_no_file() {
        let project = machine();
        project.run(&record("", &["launch small block=64", "exit 3"])).exits(2).says("exit status: 3").says("small");
        assert!(!project.dir.join(FILE).exists());
        launched(&project, &[entry("small", 90, 64, 0)]);
        let before = project.read(FILE);
        let report = project.json(&record("--fresh", &["launch big block=64", "sleep 2000", "signal 11"]), 2);
        assert_eq!((figures(&report, "name"), project.read(FILE)), (vec!["big".to_owned()], before));
        project.run(&record("", &[])).exits(2).says("launched no kernel");
        project.run(&record("--arch 86", &["launch small"])).exits(2).says("simulate --arch");
    }

    #[test]
    fn the_programs_streams_are_its_own() {
        let program = stand_in().program.display();
        let script =
            format!("printf in | $NVOCC record -- sh -c 'cat; \"$0\" \"load k.cubin\" \"launch small\"' '{program}'");
        assert_eq!(machine().sh(&script).says("ok: 1 kernel").stdout, "in");
    }

    #[test]
    fn a_baseline_from_the_sources_applies() {
        let project = machine();
        project.write("nvocc.toml", "archs = \"sm_90\"\n[[budget]]\nmax-registers = 1\n");
        project.write("k.cu", format!("{SMALL}{}{}", heavy("big", 4, ""), heavy("idle", 4, "")));
        project.run("baseline").exits(0);
        let report = project.json(&record("", &["launch small block=256"]), 0);
        assert_eq!((&report["excused"], list(&report, "changes").len()), (&json!(1), 0));
        let report = project.json(&record("", &["launch big block=256"]), 1);
        assert_eq!(findings(&report), ["error max-registers", "error regression"]);
    }
}
