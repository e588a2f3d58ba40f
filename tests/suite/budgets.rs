//! The config and the rules. Logs stand in for kernels, so that each figure is exact.

use crate::support::*;

/// 64 registers, 8 bytes of spills and stack, 4 KiB of shared memory.
fn project(config: &str) -> Project {
    Project::with(&[("k.log", &log("_Z4blurILi5EEvPf", 90, 64, 8, 4096)), ("nvocc.toml", config)])
}

fn verdict(config: &str, flags: &str) -> Vec<String> {
    let ran =
        project(&format!("[rules]\nspill = 'allow'\n{config}")).run(&format!("check k.log --format json {flags}"));
    let found = findings(&serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr)));
    assert_eq!(ran.code, i32::from(found.iter().any(|finding| finding.starts_with("error"))));
    found
}

#[test]
fn each_limit_holds_at_its_edge_and_fires_past_it() {
    let edges = [
        ("min-occupancy", "'50%'", "51"),
        ("min-blocks", "4", "5"),
        ("min-warps", "32", "33"),
        ("max-registers", "64", "63"),
        ("max-spill", "8", "7"),
        ("max-spill-stores", "8", "7"),
        ("max-spill-loads", "8", "7"),
        ("max-stack", "8", "7"),
        ("max-shared", "'4 KiB'", "4095"),
    ];
    for (key, holds, fails) in edges {
        // A log can hide part of the stack.
        let doubts = Vec::from_iter((key == "max-stack").then_some("warning unknown-figure"));
        assert_eq!(
            verdict(&format!("[[budget]]\nblock-size = 256\ndynamic-shared = 0\n{key} = {holds}"), ""),
            doubts,
            "{key}"
        );
        assert_eq!(verdict(&format!("[[budget]]\nblock-size = 256\n{key} = {fails}"), ""), [format!("error {key}")]);
    }
}

#[test]
fn later_entries_and_levels_override() {
    let strict = "[[budget]]\nmax-registers = 32\n[[budget]]\n";
    assert_eq!(verdict(&format!("{strict}kernels = 'blur'\nmax-registers = 64"), ""), [""; 0]);
    assert_eq!(verdict(&format!("{strict}kernels = 'blur'\nlevel = 'warn'"), ""), ["warning max-registers"]);
    assert_eq!(verdict(&format!("{strict}level = 'allow'"), ""), [""; 0]);
    assert_eq!(verdict(&format!("{strict}level = 'allow'\nmax-stack = 0"), ""), ["error max-registers"]);
    assert_eq!(verdict(&format!("{strict}archs = '<sm_90'\nlevel = 'allow'"), ""), ["error max-registers"]);
    assert_eq!(verdict("[[budget]]\nmax-registers = { warn = 32, deny = 64 }", ""), ["warning max-registers"]);
    assert_eq!(verdict("max-registers = 'warn'\n[[budget]]\nmax-registers = 32", ""), ["warning max-registers"]);
    assert_eq!(
        verdict("max-registers = 'allow'\n[[budget]]\nmax-registers = 32\nlevel = 'deny'", ""),
        ["error max-registers"]
    );
    assert_eq!(verdict("[[budget]]\nmax-spill = 0\n[[budget]]\nmax-spill-stores = 8", ""), ["error max-spill"]);
    project("").run("check k.log").exits(0).says("warning[spill]");
    project("").run("check k.log --deny-warnings").exits(1);
    project("[rules]\nspill = 'deny'").run("check k.log").exits(1);
    project("[[budget]]\nmax-spill = 8").run("check k.log --deny-warnings").exits(0);
}

#[test]
fn patterns_match_every_spelling_and_nothing_else() {
    let patterns = [
        ("blur", true),
        ("blur<5>", true),
        ("blur<5>(float *)", true),
        ("_Z4blurILi5EEvPf", true),
        ("b*r", true),
        ("blu", false),
        ("blur<6>", false),
        ("blu?", false),
    ];
    for (pattern, matches) in patterns {
        assert_eq!(
            verdict(&format!("[[budget]]\nkernels = '{pattern}'\nmax-registers = 1"), "").len(),
            usize::from(matches),
            "{pattern}"
        );
    }
}

#[test]
fn launch_shapes_fire_their_rules() {
    assert_eq!(verdict("[[budget]]\nmin-occupancy = 50", ""), ["warning assumed-launch"]);
    assert_eq!(verdict("[[budget]]\nmin-blocks = 8", ""), ["warning assumed-launch"]);
    assert_eq!(verdict("", "--block-size 128 --dynamic-shared '44 KiB'"), [""; 0]);
    assert_eq!(verdict("", "--block-size 128 --dynamic-shared 45057"), ["note shared-opt-in"]);
    assert_eq!(
        verdict("[[budget]]\nblock-size = [32, 32]\ndynamic-shared-per-thread = 256", ""),
        ["error cannot-launch"]
    );
    let project = Project::with(&[
        ("a.log", &log("a", 89, 162, 0, 0)),
        ("b.log", &log("b", 80, 52, 0, 0)),
        ("nvocc.toml", "[[budget]]\nkernels = 'b'\nmin-occupancy = 60"),
    ]);
    project.run("check a.log --block-size 404").exits(1).says("registers").says("largest block that launches: 384");
    project
        .run("check b.log --block-size 16x16")
        .exits(1)
        .says("free 4 registers for 5 blocks, 62.5%")
        .says("nvocc.toml:3");
}

#[test]
fn block_size_comes_from_the_first_source_that_has_one() {
    let source = format!("{SMALL}extern \"C\" __global__ void __launch_bounds__(128) bound(float* p) {{ p[0] = 1; }}");
    let project = Project::with(&[("k.cu", &source)]);
    let sizes = |config: &str, flags: &str| {
        project.write("nvocc.toml", format!("archs = 80\n{config}"));
        let report = project.json(&format!("check {flags}"), 0);
        ["small", "bound"]
            .map(|name| &kernel(&report, name)["occupancy"])
            .map(|at| format!("{} {}", at["block_size"], at["block_size_from"].as_str().unwrap()))
    };
    assert_eq!(sizes("", ""), ["1024 best", "128 launch-bounds"]);
    assert_eq!(sizes("[[budget]]\nblock-size = 64", ""), ["64 config", "128 launch-bounds"]);
    assert_eq!(
        sizes("[[budget]]\nfiles = 'k.cu'\nblock-size = 96\n[[budget]]\nblock-size = 64", ""),
        ["96 config", "96 config"]
    );
    assert_eq!(sizes("[[budget]]\nkernels = '*'\nblock-size = 96", "--block-size 256"), ["256 flag", "128 flag"]);
    project.write("nvocc.toml", "archs = [80, 86]\n[[budget]]\nkernels = 'bound'\nblock-size = 256\n[[budget]]\nkernels = 'smal'\nmax-stack = 0");
    let human = project
        .run("")
        .exits(1)
        .says("launch bounds allow 128 threads")
        .says("(sm_80, sm_86)")
        .says("k.cu:2")
        .says("did you mean `small`");
    assert_eq!(human.stdout.matches("error[").count(), 1);
    project.run("--arch 80").exits(1).omits("unused-budget");
    project.run("k.cu").exits(1).omits("unused-budget");
}

#[test]
fn a_bad_config_names_every_problem_and_its_line() {
    let config = "archs = ['sm_85']\n[[budget]]\nmax-register = 1\nmin-occupancy = 0.5\nlevel = 'error'\nsources = 'a'";
    let ran =
        project(config).run("check k.log").exits(2).says("nvocc.toml:1: unknown architecture sm_85").says("sm_121");
    ran.says("nvocc.toml:3: unknown key `max-register`; did you mean `max-registers`?")
        .says("0.5 is ambiguous")
        .says("nvocc.toml:5")
        .says("belongs at the top");
    project("[[budget]]\nmin-occupancy = 50%").run("check k.log").exits(2).says("need quotes");
    project("[[budget]]\nkernels = “blur”").run("check k.log").exits(2).says("straight quotes");
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let config = "[[budget]]\r\nmax-registers = 63\r\n";
    let project = project("");
    for saved in [
        format!("\u{feff}{config}").into_bytes(),
        format!("\u{feff}{config}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        project.write("nvocc.toml", saved);
        project.run("check k.log").exits(1).says("the budget is 63");
    }
}

#[test]
fn the_config_can_describe_a_new_architecture() {
    let project = Project::with(&[("k.log", &log("k", 130, 32, 0, 0))]);
    project.run("check k.log").exits(2).says("unknown architecture sm_130");
    project.write("nvocc.toml", "[architectures.sm_130]\nlike = 'sm_120'\nmax-warps = 24");
    assert_eq!(project.json("check k.log --block-size 128", 0)["kernels"][0]["occupancy"]["blocks_per_sm"], 6);
}

#[test]
fn a_large_report_stays_readable_in_80_columns() {
    let long = |index| format!("kernel_{index}_{}", "with_a_long_name_".repeat(30));
    let project = Project::with(&[(
        "k.log",
        &(0..755)
            .flat_map(|index| [75, 80, 86, 90].map(|arch| log(&long(index), arch, 20 + index % 200, 0, 0)))
            .collect::<String>(),
    )]);
    let shown = project.run("check k.log").exits(0).says("755 kernels on sm_75, sm_80, sm_86, sm_90").stdout;
    assert!(shown.lines().count() < 50 && shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
    assert!(project.run("check k.log --all").stdout.lines().count() > 3020);
}
