//! Every source and binary that a run could have covered is in its report.

use serde_json::Value;

use crate::support::*;

fn named(name: &str) -> String {
    SMALL.replace("small", name)
}

/// `path state` of each input.
fn account(report: &Value) -> Vec<String> {
    list(report, "inputs")
        .iter()
        .map(|input| format!("{} {}", input["path"], input["state"]).replace('"', ""))
        .collect()
}

#[test]
fn each_source_is_measured_included_excluded_or_a_finding() {
    let project = Project::package("accounted", "", "");
    project.write("all.cu", "#include \"part.cu\"\n#ifdef UNITY\n#include \"dead.cu\"\n#endif");
    for name in ["part", "dead", "old"] {
        project.write(&format!("{name}.cu"), named(name));
    }
    project.write("nvocc.toml", "archs = 80\nexclude = 'old.cu'");
    let report = project.json("", 0);
    assert_eq!(account(&report), ["all.cu measured", "dead.cu not-measured", "old.cu excluded", "part.cu included"]);
    assert_eq!(list(&report, "inputs")[2]["reason"], "nvocc.toml:2");
    assert_eq!(findings(&report), ["warning incomplete-check"]);
    project.run("").omits("old.cu");
    project.run("-v").says("old.cu").says("nvocc.toml:2");
}

#[test]
fn no_source_drops_out_because_of_who_includes_it() {
    let guarded = |name: &str, other: &str| {
        format!("#ifndef IN_{name}\n#define IN_{name}\n#include \"{other}.cu\"\n{}#endif", named(name))
    };
    let project = Project::with(&[
        ("old.cu", "#include \"under_excluded.cu\""),
        ("under_excluded.cu", &named("under_excluded")),
        ("unused.cuh", "#include \"under_header.cu\""),
        ("under_header.cu", &named("under_header")),
        ("ping.cu", &guarded("ping", "pong")),
        ("pong.cu", &guarded("pong", "ping")),
        ("nvocc.toml", "archs = 80\nexclude = 'old.cu'"),
    ]);
    for path in ["", "."] {
        let report = project.json(&format!("--deny-warnings {path}"), 0);
        assert_eq!(figures(&report, "name"), ["ping", "pong", "under_excluded", "under_header"], "{path}");
    }
}

#[test]
fn no_source_drops_out_because_of_what_lies_beside_it() {
    let project = Project::package("marked", "", "");
    for (folder, mark) in [("a", "CMakeCache.txt"), ("b", "CACHEDIR.TAG"), ("c", "Cargo.toml"), ("d", "pyvenv.cfg")] {
        project.write(&format!("{folder}/k.cu"), named(folder));
        project.write(&format!("{folder}/{mark}"), "");
    }
    project.write("a/CMakeFiles/3.25.1/CompilerIdCUDA/CMakeCUDACompilerId.cu", "#error");
    let report = project.json("--arch 80", 0);
    assert_eq!(figures(&report, "name"), ["a", "b", "c", "d"]);
    assert!(account(&report).contains(&"a/CMakeFiles/3.25.1/CompilerIdCUDA/ excluded".to_owned()));
}

#[test]
fn no_member_of_an_archive_drops_out_because_of_the_form_of_its_code() {
    let project = Project::new();
    for (name, flags) in [
        ("machine", "-c -gencode arch=compute_90,code=sm_90"),
        ("fallback", "-c -arch=sm_80"),
        ("older", "-c -gencode arch=compute_80,code=sm_80"),
        ("optimizable", "-dc -gencode arch=compute_90,code=lto_90"),
    ] {
        project.write(&format!("{name}.cu"), named(name));
        project.nvcc(&format!("{name}.cu {flags}"));
    }
    project.sh(
        "M='machine.o fallback.o older.o'; ar rc lib.a $M && ar rcT thin.a $M && ar rc lto.a machine.o optimizable.o",
    );
    for archive in ["lib.a", "thin.a"] {
        let report = project.json(&format!("{archive} --arch 90"), 1);
        assert_eq!(figures(&report, "name arch"), ["fallback sm_90", "machine sm_90"], "{archive}");
        assert!(report["findings"].to_string().contains(&format!("{archive}(older.o) cannot load")), "{report}");
        assert_eq!(findings(&report), ["error cannot-load"]);
    }
    project.run("lto.a").exits(2).says("link-time optimization");
}

#[test]
fn a_folder_is_checked_without_the_reports_that_lie_in_it() {
    let project =
        Project::with(&[("old.log", &log("old", 80, 99, 0, 0)), ("nvocc.toml", "[[budget]]\nmax-registers = 32")]);
    project.sh("$NVOCC check . -o report.json; $NVOCC check . --format json > ../piped.json; mv ../piped.json .");
    project.sh("$NVOCC check . > ../human.txt; mv ../human.txt .; rm old.log");
    project.write("new.log", log("new", 80, 32, 0, 0));
    project.run("check . -o report.json").exits(0);
    assert_eq!(figures(&project.json(".", 0), "name"), ["new"]);
}

#[test]
fn an_included_source_whose_kernels_are_switched_off_is_not_measured() {
    let includer = format!("#define HELPERS_ONLY\n#include \"b.cu\"\n{SMALL}");
    let project =
        Project::with(&[("a.cu", &includer), ("b.cu", "#ifndef HELPERS_ONLY\n__global__ void b() {}\n#endif")]);
    project.run("--arch 90").exits(0).says("b.cu was not measured: a.cu includes it, but compiles none");
    project.write("b.cu", "__device__ int helper() { return 1; }");
    project.run("--arch 90 --deny-warnings").exits(0);
}

#[test]
fn device_code_in_a_package_and_cuda_that_a_wrapper_compiles_are_accounted_for() {
    let project = Project::with(&[("k.cu", SMALL), ("k.ptx", ""), ("unused.cubin", ""), ("src/shipped.ptx", "")]);
    project.write("Cargo.toml", "[package]\nname = 'demo'\nversion = '0.1.0'\n[workspace]");
    project.write("src/lib.rs", r#"const A: [&str; 2] = [include_str!("../k.ptx"), include_str!("shipped.ptx")];"#);
    let states =
        |arguments| figures(&serde_json::json!({ "kernels": project.json(arguments, 0)["inputs"] }), "path state");
    assert_eq!(
        states("--arch 90"),
        ["k.cu measured", "k.ptx not-measured", "src/shipped.ptx not-measured", "unused.cubin excluded"]
    );

    let entries = [("k.cu", "nvcc -arch=sm_90"), ("a.cpp", "nvcc_wrapper"), ("b.cpp", "nvc++ -cuda"), ("c.cpp", "g++")]
        .map(|(file, compiler)| serde_json::json!({ "directory": ".", "file": file, "command": format!("{compiler} -c {file}") }));
    project.write("compile_commands.json", serde_json::json!(entries).to_string());
    assert_eq!(states("compile_commands.json"), ["a.cpp not-measured", "b.cpp not-measured", "k.cu measured"]);
}
