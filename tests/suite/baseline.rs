//! Baselines and diffs.

use crate::support::*;

const FILE: &str = "nvocc-baseline.json";

fn spilling(values: u32) -> String {
    heavy("tight", values, "__launch_bounds__(1024, 2)")
}

#[test]
fn a_project_fails_is_excused_regresses_is_fixed_and_tightens() {
    let project = Project::with(&[("k.cu", &spilling(50)), ("nvocc.toml", "archs = 80\n[[budget]]\nmax-spill = 0")]);
    project.run("").exits(1);
    assert!(!project.dir.join(FILE).exists());
    project.run("baseline").exits(0);
    let first = project.read(FILE);
    project.run("--deny-warnings").exits(0).says("1 excused");

    project.write("k.cu", spilling(60));
    assert_eq!(findings(&project.json("", 1)), ["error max-spill", "error regression"]);
    project.run("baseline").exits(1).says("--accept-regressions");
    assert_eq!(project.read(FILE), first);

    project.write("k.cu", spilling(40));
    project.run("").exits(0).says("better tight").says("lock that in with `cargo nvocc baseline`");
    assert_eq!(project.read(FILE), first);
    project.run("baseline").exits(0);
    project.write("k.cu", spilling(50));
    project.run("").exits(1);
    project.run("baseline --accept-regressions").exits(0);
    assert_eq!(project.read(FILE), first);

    project.write("new.cu", spilling(40));
    assert_eq!(findings(&project.json("", 1)), ["error max-spill"]);
    project.run("baseline").exits(1).says("it is new and breaks max-spill");
}

#[test]
fn identity_survives_moves_and_keeps_namesakes_apart() {
    let body = pressure(50) + "p[0] = sum;";
    let source = format!(
        "namespace {{ __global__ __launch_bounds__(1024, 2) void k(float* p, int n) {{ {body} }} }}\nstatic __global__ void k(int*) {{}}\nvoid run() {{ k<<<1, 1>>>((float*)0, 0); k<<<1, 1>>>((int*)0); }}"
    );
    let files = [
        ("a/one.cu", source.as_str()),
        ("b/two.cu", "__global__ void k(float*, int) {}"),
        ("nvocc.toml", "archs = 80\n[[budget]]\nmax-spill = 0"),
    ];
    let (project, elsewhere) = (Project::with(&files), Project::with(&files));
    project.run("baseline").exits(0);
    elsewhere.run("baseline").exits(0);
    assert_eq!(project.read(FILE), elsewhere.read(FILE));
    assert_eq!(project.read(FILE).matches("\"kernel\":").count(), 3);
    project.sh("mv a moved && sed -i '1i // a line' moved/one.cu");
    assert!(list(&project.json("", 0), "changes").is_empty());
    project.write("b/two.cu", source.replace("void run", "void again"));
    project.run("").exits(1).says("b/two.cu:1");

    let signature = |symbol| nvocc_core::names::Name::of(symbol).signature;
    assert_eq!(signature("_ZN3cub17CUB_300001_SM_9004scanEv"), signature("_ZN3cub21CUB_200802_SM_800_9004scanEv"));
    assert_eq!(signature("__nv_static_22__0cf8e329_4_k_cu_outer__Z2stPf"), "st(float*)");
}

fn logs(a: &str) -> Project {
    let project = Project::with(&[
        ("a.log", a),
        ("b.log", &log("b", 80, 32, 0, 0)),
        ("nvocc.toml", "[[budget]]\nblock-size = 256\nmax-spill = 0"),
    ]);
    project.run("baseline a.log b.log").exits(0);
    project
}

#[test]
fn regressions_follow_occupancy_steps_and_tolerances() {
    let project = logs(&log("a", 80, 33, 8, 0));
    let after = |registers, spill, code| {
        project.write("a.log", log("a", 80, registers, spill, 0));
        findings(&project.json("a.log", code))
    };
    assert_eq!(after(40, 8, 0), ["note regression"]);
    assert_eq!(after(41, 8, 1), ["error regression"]);
    project.write("nvocc.toml", project.read("nvocc.toml") + "\n[regression]\noccupancy = 12.5\nspill = 4\nstack = 4");
    assert_eq!(after(41, 12, 0), ["note regression"]);
    project.run("baseline a.log").exits(0);
    assert_eq!(after(33, 16, 1), ["error max-spill", "error regression"], "small losses do not add up");
    project.write("a.log", log("a", 80, 33, 8, 0));
    project.run("a.log --block-size 1024").exits(0).omits("regression");
}

#[test]
fn a_partial_run_leaves_other_entries_alone() {
    let project = logs(&(log("a", 80, 32, 8, 0) + &log("a", 86, 32, 8, 0) + &log("gone", 80, 32, 0, 0)));
    project.write("a.log", log("a", 80, 32, 4, 0) + &log("a", 86, 32, 4, 0));
    project.run("a.log --arch 80").exits(0).says("removed gone");
    project.run("baseline a.log --arch 80").exits(0);
    let stored = serde_json::from_str(&project.read(FILE)).unwrap();
    assert_eq!(figures(&stored, "kernel arch spill_stores"), ["a sm_80 4", "a sm_86 8", "b sm_80 0"]);
    project.write("a.log", log("a", 90, 32, 99, 0) + &log("fresh", 90, 32, 4, 0));
    assert_eq!(
        findings(&project.json("a.log", 1)),
        ["error max-spill", "warning baseline-lacks-arch", "warning max-spill"]
    );
}

#[test]
fn a_conflicted_or_newer_baseline_is_refused_and_kept() {
    let project = logs(&log("a", 80, 32, 8, 0));
    let good = project.read(FILE);
    for (bad, cause) in [
        (good.replace("  ]", "<<<<<<< HEAD\n  ]"), "merge-conflict"),
        (good.replace("version\": 3", "version\": 4"), "newer version"),
        (good[..60].to_owned(), "not a baseline"),
    ] {
        project.write(FILE, &bad);
        project.run("a.log").exits(2).says(cause);
        project.run("baseline a.log --accept-regressions").exits(2).says(cause);
        assert_eq!(project.read(FILE), bad);
    }
    project.write(FILE, format!("\u{feff}{}", good.replace('\n', "\r\n")));
    project.run("a.log").exits(0);
}

#[test]
fn diff_lists_the_worst_first() {
    let project = Project::new();
    for (name, kernels) in [
        ("old", [("same", 32), ("better", 64), ("worse", 32), ("removed", 32)]),
        ("new", [("same", 32), ("better", 32), ("worse", 64), ("added", 32)]),
    ] {
        project.write("k.log", kernels.map(|(kernel, registers)| log(kernel, 80, registers, 0, 0)).concat());
        project.run(&format!("k.log -o {name}.json")).exits(0);
    }
    let changes = project.json("diff old.json new.json", 0);
    assert_eq!(
        list(&changes, "changes")
            .iter()
            .map(|change| change["kernel"].as_str().filter(|_| change["kind"] == change["kernel"]).unwrap())
            .collect::<Vec<_>>(),
        ["worse", "added", "removed", "better"]
    );
    project.run("diff old.json new.json").exits(0).says("occupancy 100% -> 50%, registers 32 -> 64");
    project.run("diff old.json k.log").exits(0).says("1 worse");
    project.write("other.json", "{}");
    project.run("diff old.json other.json").exits(2).says("not a report");
}

#[test]
fn diff_with_a_revision_touches_nothing() {
    let project = Project::package("history", "", "");
    project.write("k.cu", heavy("k", 20, ""));
    project.write("nvocc.toml", "archs = 80");
    project.sh(COMMIT);
    project.write("k.cu", heavy("k", 90, ""));
    let state = || project.sh("find . -type f | sort | xargs cksum").stdout;
    let before = state();
    project.run("diff --rev HEAD").exits(0).says("worse k (sm_80)");
    assert_eq!(state(), before);
    project.run("diff --rev nowhere").exits(2).says("no revision `nowhere`");
}

#[test]
fn a_kernel_is_followed_into_a_named_file_and_through_a_members_new_name() {
    let (config, other) = ("archs = 90\n[[budget]]\nblock-size = 256", SMALL.replace("small", "other"));
    let project =
        Project::with(&[("nvocc.toml", config), ("a/k.cu", &(heavy("step", 4, "") + SMALL)), ("a/o.cu", &other)]);
    project.add_package("a", "first-name", "", "", "");
    project.add_package("b", "bystander", "", "", "");
    project.write("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'");
    project.run("baseline").exits(0);

    // A namesake is new for as long as the old kernel stays, in another file or another member.
    project.write("a/o.cu", heavy("step", 60, "") + &other);
    project.write("b/k.cu", heavy("step", 60, ""));
    project.run("check a/o.cu b/k.cu").exits(0);
    project.write("a/k.cu", SMALL);
    project.run("check a/o.cu").exits(1).says("error[regression]: `step`");

    project.write("a/o.cu", &other);
    project.sh("mv b/k.cu a/k.cu; sed -i s/first-name/second-name/ a/Cargo.toml");
    project.run("check").exits(1).says("error[regression]: `step`");
}

#[test]
fn a_kernel_is_followed_into_another_package() {
    let project =
        Project::with(&[("nvocc.toml", "archs = 90"), ("a/k.cu", &heavy("step", 4, "")), ("b/own.cu", SMALL)]);
    project.add_package("a", "a", "", "", "");
    project.add_package("b", "b", "", "", "");
    project.write("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'");
    project.run("baseline").exits(0);
    project.sh("rm a/k.cu");
    project.write("b/k.cu", heavy("step", 60, ""));
    for command in ["check", "check -p b", "baseline"] {
        project.run(command).exits(1).says("step");
    }
    project.run("check").exits(1).says("error[regression]: `step`");
}
