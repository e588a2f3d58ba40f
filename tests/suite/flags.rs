//! Where `check` and its kin take nvcc's flags from: a recorded build, a compilation database, or a guess.

use serde_json::json;

use crate::build::{scripted, sized, sizes};
use crate::support::*;

const GAP: [&str; 1] = ["warning incomplete-check"];

/// Its kernel has 32 bytes with the script's flags, and 8 without.
fn with_flags(name: &str) -> Project {
    let project = scripted(name, "nvcc -ptx -arch=sm_80 -DN=32 k.cu -o $OUT_DIR/k.ptx");
    project.write("k.cu", format!("#ifndef N\n#define N 8\n#endif\n{}", sized("k", "N")));
    project.write("nvocc.toml", "archs = 80");
    project
}

#[test]
fn check_takes_the_flags_of_the_last_build() {
    let project = with_flags("flags-check");
    project.run("build -- --offline").exits(0);
    for arguments in ["", "k.cu", ".", "--no-cache"] {
        assert_eq!(sizes(&project.json(&format!("--deny-warnings {arguments}"), 0)), ["k 32"], "{arguments}");
    }
    assert_eq!(figures(&project.json("--arch 90", 0), "arch static_shared"), ["sm_90 32"]);
    project.write("k.cu", sized("k", "N + MORE"));
    assert_eq!(sizes(&project.json("--deny-warnings -- -DMORE=16", 0)), ["k 48"]);

    project.write("k.cu", sized("k", "N"));
    project.write("new.cu", SMALL);
    project.run("--deny-warnings").exits(1).says("new.cu was not measured: it is newer than the build");
    project.write("list", "other");
    project.run("k.cu --deny-warnings").exits(1).says("because list has changed since");
    project.write("nvocc.toml", "archs = 80\nsources = 'k.cu'\nflags = '-DN=64'");
    assert_eq!(sizes(&project.json("--deny-warnings", 0)), ["k 64"]);
}

#[test]
fn a_guess_never_replaces_the_baseline_of_a_build() {
    let mut project = with_flags("flags-baseline");
    project.run("build --write-baseline").exits(0);
    let written = project.read("nvocc-baseline.json");
    project.run("baseline").exits(0);
    let elsewhere = project.home.path().join("empty");
    project.set("CARGO_TARGET_DIR", elsewhere.to_str().unwrap());
    project.write("build.rs", "fn main() {}");
    project.run("baseline --accept-regressions").exits(2).says("comes from a real build");
    assert_eq!(project.read("nvocc-baseline.json"), written);
}

#[test]
fn diff_and_tune_repeat_the_recorded_call() {
    let project = with_flags("flags-diff");
    project.write("k.cu", format!("#include \"ops.cuh\"\n{}", sized("same", "N")));
    project.write("ops.cuh", sized("k", "N"));
    project.sh(COMMIT);
    project.run("build").exits(0);
    assert_eq!(list(&project.json("diff --rev HEAD", 0), "changes").len(), 0);
    project.write("ops.cuh", sized("k", "N * 1000"));
    let changes = project.json("diff --rev HEAD", 0)["changes"].to_string();
    assert!(changes.contains("32000") && !changes.contains("same"), "{changes}");
    project.run("tune k --block-size 256").exits(0).says("as it is");
    project.run("explain k").exits(0);
}

#[test]
fn a_generated_source_has_one_name_and_can_be_tuned() {
    let project =
        scripted("flags-generated", "cp k.in $OUT_DIR/k.cu; nvcc -ptx -arch=sm_80 $OUT_DIR/k.cu -odir $OUT_DIR");
    project.write("k.in", SMALL);
    for command in ["build", "check", "check --no-cache"] {
        assert_eq!(figures(&project.json(command, 0), "unit file"), ["$OUT_DIR/k.cu $OUT_DIR/k.cu"]);
    }
    project.run("tune small --block-size 256").exits(0).says("as it is");
}

#[test]
fn a_header_that_exists_once_is_found() {
    let source = format!("#include \"util/a.h\"\n{}", sized("k", "A"));
    let project = Project::with(&[
        ("src/k.cu", &source),
        ("x/util/a.h", "#include <b.h>\n#define A B"),
        ("y/b.h", "#define B 16"),
    ]);
    project.write("nvocc.toml", "archs = 80");
    assert_eq!(sizes(&project.json("", 0)), ["k 16"]);
    project.run("").says("util/a.h was found in x,").says("b.h was found in y,");
    project.write("z/b.h", "");
    project.run("").exits(2).says("Several files have that name: y/b.h, z/b.h");
}

#[test]
fn a_compilation_database_in_both_forms() {
    let project = Project::with(&[
        ("k.cu", &sized("k", "N")),
        ("j.cpp", &sized("j", "N")),
        ("out/flags.rsp", "-DN=32 -arch=sm_86"),
    ]);
    let out = project.dir.join("out");
    let entries = json!([
        {"directory": out, "file": "../k.cu", "command": "ccache /gone/nvcc \"-DN=(8 + 8)\" -arch=sm_80 -MD -MF k.d -c ../k.cu -o k.o"},
        {"directory": ".", "file": "../j.cpp", "arguments": ["env", "A=1", "nvcc", "--options-file", "flags.rsp", "-x", "cu", "-ptx", "../j.cpp"]},
        {"directory": out, "file": "host.cpp", "command": "c++ -c host.cpp"},
        {"directory": out, "file": "../other.cu", "command": "clang++ -c ../other.cu"},
    ]);
    project.write("out/compile_commands.json", format!("\u{feff}{entries}"));
    let report = project.json("out/compile_commands.json", 0);
    assert_eq!(figures(&report, "file arch static_shared"), ["j.cpp sm_86 32", "k.cu sm_80 16"]);
    assert_eq!(findings(&report), GAP);
    assert_eq!(project.sh("ls out").stdout, "compile_commands.json\nflags.rsp\n");
}

#[test]
fn a_malformed_database_names_its_entry() {
    let project = Project::new();
    let first = r#"{"directory": ".", "file": "a.c", "command": "cc a.c"}"#;
    for (second, complaint) in [
        (r#"{"directory": ".", "file": "k.cu"}"#, "entry 2 (k.cu) has neither"),
        (r#"{"file": "k.cu", "command": "nvcc"}"#, "entry 2 (k.cu) has no `directory`"),
        (
            r#"{"directory": ".", "file": "k.cu", "command": "nvcc 'k.cu"}"#,
            "entry 2 (k.cu) has a `command` with an open quote",
        ),
        (r#"{"directory": ".", "file": "k.cu", "arguments": ["nvcc", 3]}"#, "entry 2 (k.cu) has `arguments` that"),
        (r#"{"directory": "gone", "file": "k.cu", "command": "nvcc k.cu"}"#, "gone does not exist"),
        (
            r#"{"directory": ".", "file": "k.cu", "command": "nvcc -optf gone k.cu"}"#,
            "options file gone cannot be read",
        ),
        ("7", "entry 2 is not an object"),
        ("{", "not a JSON list"),
        (first, "no entry that compiles CUDA"),
    ] {
        project.write("compile_commands.json", format!("[{first}, {second}]"));
        project.run("compile_commands.json").exits(2).says(complaint);
    }
}

#[test]
fn an_entrys_chain_of_commands_gives_nvcc_its_folder_and_variables() {
    let project = Project::with(&[("sub/k.cu", &format!("#include <n.h>\n{}", sized("k", "N + MORE")))]);
    project.write("sub/inc/n.h", "#define N 16");
    project.write("inc/n.h", "#define N 64");
    let nvcc = "nvcc -arch=sm_80 -ptx k.cu";
    let command = format!(
        "cd sub && env NVCC_APPEND_FLAGS=-DMORE=8 {nvcc} -Iinc && CPATH=inc {nvcc} -DMORE=16 && {nvcc} -M -o k.d"
    );
    let entry = json!([{ "directory": project.dir, "file": "sub/k.cu", "command": command }]);
    project.write("compile_commands.json", entry.to_string());
    assert_eq!(sizes(&project.json("compile_commands.json", 0)), ["k 24", "k 32"]);
}
