//! The JSON of each way to get kernels, with its inputs and gaps. `INSTA_UPDATE=always` accepts a change.

use serde_json::Value;

use crate::build::{scripted, sized};
use crate::support::*;

/// One line for each item, without the figures that differ between toolkits.
fn outline(report: &Value) -> String {
    let mut lines = Vec::new();
    for (key, fields) in [
        ("kernels", "package unit variant name arch file line static_shared"),
        ("inputs", "package path state reason"),
        ("findings", "level rule message"),
        ("failures", "unit message"),
        ("changes", "kind unit"),
    ] {
        for item in list(report, key) {
            let present = fields.split(' ').filter(|field| !item[field].is_null());
            let shown: Vec<String> = present.map(|field| format!("{field}: {}", item[field])).collect();
            lines.push(format!("{key} {{ {} }}", shown.join(", ")));
        }
    }
    for key in ["gaps", "notes"] {
        lines.extend(list(report, key).iter().map(|item| format!("{key} {item}")));
    }
    lines.join("\n")
}

/// A source, one that it includes, one that is excluded, one that nothing builds, and a hidden one.
fn add_sources(project: &Project, config: &str) {
    project.write("k.cu", format!("#include \"part.cu\"\n{}", sized("k", "16")));
    project.write("part.cu", sized("part", "8"));
    project.write("old.cu", sized("old", "4"));
    project.write("more/spare.cu", sized("spare", "32"));
    project.write(".hidden/k.cu", SMALL);
    project.write("nvocc.toml", format!("archs = 80\nexclude = 'old.cu'\n{config}"));
}

fn folder(config: &str) -> Project {
    let project = Project::new();
    add_sources(&project, config);
    project
}

#[test]
fn config() {
    insta::assert_snapshot!("every_source", outline(&folder("").json("", 0)));
    insta::assert_snapshot!("named_sources", outline(&folder("sources = 'k.cu'").json("", 0)));
}

#[test]
fn helper() {
    let script = "nvocc_build::Build::new().file(\"k.cu\").define(\"N\", \"1\").compile(\"kernels\");";
    let project = Project::package("origin-helper", "HELPER", script);
    add_sources(&project, "");
    let before_any_build = outline(&project.json("", 0));
    insta::assert_snapshot!("helper", before_any_build);
    project.cargo("build").exits(0);
    assert_eq!(outline(&project.json("", 0)), before_any_build);
}

#[test]
fn build_under_cargo() {
    let project = scripted("origin-cargo", "nvcc -ptx -arch=sm_80 k.cu -odir $OUT_DIR");
    add_sources(&project, "");
    insta::assert_snapshot!("first_check", outline(&project.json("", 0)));
    insta::assert_snapshot!("build_under_cargo", outline(&project.json("build", 0)));
    project.write("list", "changed");
    project.write("new.cu", SMALL);
    insta::assert_snapshot!("check_after_a_build", outline(&project.json("", 0)));
}

#[test]
fn build_under_make() {
    let project = folder("");
    project.write("Makefile", "all: k.o spare.o\nVPATH = more\n%.o: %.cu\n\t$(NVCC) -c -arch=sm_80 $<\n");
    project.sh("make spare.o");
    insta::assert_snapshot!("build_under_make", outline(&project.json("build --exec -- make", 0)));
}

#[test]
fn database() {
    let project = folder("");
    let entry = |file, compiler| serde_json::json!({ "directory": ".", "file": file, "command": format!("{compiler} -c -arch=sm_80 {file}") });
    let entries = [entry("k.cu", "nvcc"), entry("old.cu", "nvcc"), entry("more/spare.cu", "clang++")];
    project.write("compile_commands.json", serde_json::to_string(&entries).unwrap());
    insta::assert_snapshot!("database", outline(&project.json("compile_commands.json", 0)));
}

#[test]
fn files_and_reports() {
    let project = folder("");
    project.nvcc("-cubin -arch=sm_80 part.cu -o more/part.cubin");
    project.nvcc("-ptx -arch=sm_80 old.cu -o more/old.ptx");
    project.write("more/build.log", log("logged", 80, 32, 0, 0));
    insta::assert_snapshot!("folder", outline(&project.json("check .", 0)));
    for shard in 1..=2 {
        project.write(&format!("../{shard}.json"), project.json(&format!("check --shard {shard}/2"), 0).to_string());
    }
    insta::assert_snapshot!("shards", outline(&project.json("check ../1.json ../2.json", 0)));
}

#[test]
fn strings() {
    let project = Project::package("origin-strings", "", "");
    project.write("nvocc.toml", "archs = 80");
    let code = format!(
        "const A: &str = r#\"{}\"#;\nconst B: &str = \"__global__ void broken() {{ oops }}\";\n\
         const C: &str = include_str!(\"text.cuh\");\nconst D: &str = include_str!(\"given.ptx\");\n",
        sized("quoted", "8")
    );
    project.write("src/main.rs", code);
    project.write("src/text.cuh", SMALL);
    project.write("src/given.ptx", "");
    insta::assert_snapshot!("strings", outline(&project.json("", 0)));
}

#[test]
fn revision() {
    let project = folder("");
    project.sh(COMMIT);
    project.write("part.cu", sized("part", "64"));
    insta::assert_snapshot!("revision", outline(&project.json("diff --rev HEAD", 0)));
}
