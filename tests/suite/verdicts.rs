//! A check passes nothing that breaks a budget or its baseline. The unit tests of `evaluate` cover the judging itself.

use crate::support::*;

const BASELINE: &str = "nvocc-baseline.json";

/// A kernel of about `N` registers, where `N` is a macro or a template's parameter.
fn sized(declaration: &str) -> String {
    format!(
        "{declaration}(float* p, int n) {{ {} p[0] = sum; }}\n",
        pressure(7777).replace("7777", "N").replace('\n', " ")
    )
}

#[test]
fn a_kernel_that_gains_a_parameter_keeps_its_ratchet_and_one_that_leaves_is_missed() {
    let project = Project::package("re-signed", "", "");
    project.write("k.cu", format!("{SMALL}#ifdef N\n{}#endif", sized("__global__ void step")));
    project.write("nvocc.toml", "archs = 80\n[[budget]]\nblock-size = 256");
    project.run("baseline -- -DN=8").exits(0);
    project.write("k.cu", project.read("k.cu").replace("int n)", "int n, int unused)"));
    assert_eq!(findings(&project.json("-- -DN=60", 1)), ["error regression"]);
    assert_eq!(findings(&project.json("", 0)), ["warning missing-kernel"]);
}

#[test]
fn a_baseline_is_written_where_a_check_from_any_folder_finds_it() {
    let project = Project::package("placed", "", "");
    project.write("gpu/deep/k.cu", sized("__global__ void step"));
    let run = |dir: &str, command: &str| format!("cd {dir} && $NVOCC {command} --arch 80 --block-size 256");
    project.sh(&format!("{} -- -DN=8", run("gpu/deep", "baseline")));
    assert_eq!(project.sh(&format!("find . -name {BASELINE}")).stdout, format!("./{BASELINE}\n"));
    for (dir, command) in [(".", "check"), ("gpu", "check"), ("gpu/deep", "check k.cu")] {
        project.sh(&format!("{} -- -DN=60; test $? = 1", run(dir, command))).says("error[regression]");
    }
}

#[test]
fn a_debug_build_passes_no_limit_and_enters_no_baseline() {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "archs = 80\n[[budget]]\nmax-spill = 0")]);
    assert_eq!(findings(&project.json("-- -G", 1)), ["error unreliable-figures"]);
    project.run("baseline -- -G").exits(1).says("-G");
    assert!(!project.dir.join(BASELINE).exists());
}

#[test]
fn a_log_shows_which_of_its_compiles_are_debug_builds_or_come_before_a_link() {
    let project = Project::with(&[("nvocc.toml", "[[budget]]\nmax-registers = 99")]);
    for (flags, is_doubtful) in [
        ("-c", false),
        ("-rdc=false -c", false),
        ("-dc", true),
        ("--device-c", true),
        ("-rdc=true -c", true),
        ("--relocatable-device-code true -c", true),
        ("-G -c", true),
    ] {
        project.write("k.log", format!("[1/2] /opt/cuda/bin/nvcc {flags} -Xptxas -v k.cu\n{}", log("k", 80, 32, 0, 0)));
        let expected: &[&str] = if is_doubtful { &["error unreliable-figures"] } else { &[] };
        assert_eq!(findings(&project.json("k.log", is_doubtful.into())), expected, "{flags}");
    }
    for command in
        ["nvcc -O3 \\\n\t-dc k.cu", "nvcc-12.4 -dc k.cu", "nvcc_wrapper -dc k.cu", "#$ ptxas -v --compile-only k.ptx"]
    {
        project.write("k.log", format!("{command}\n{}", log("k", 80, 32, 0, 0)));
        assert_eq!(findings(&project.json("k.log", 1)), ["error unreliable-figures"], "{command}");
    }
}

#[test]
fn every_kernel_from_source_has_its_file_and_line() {
    let header = "#include <type_traits>\n\
        template <int N> __global__ std::enable_if_t<(N > 8) && N < 99> computed(float* p) { *p = N; }\n\
        template <class T> __global__ auto trailing(T* p) -> decltype(void(*p)) { *p = 1; }\n\
        #define MAKE(name) extern \"C\" __global__ void name##_made(int* p) { *p = 2; }\n\
        MAKE(by_macro)\n\
        __global__ void (parenthesized)(int* p) { *p = 3; }\n\
        using Nothing = void; namespace a::b { [[deprecated]] __global__ Nothing aliased(int* p) { *p = 4; } }\n";
    let source = "#include \"ops.cuh\"\nvoid* used[] = {(void*)computed<22>, (void*)trailing<int>};";
    let project = Project::with(&[("ops.cuh", header), ("k.cu", source)]);
    assert_eq!(
        figures(&project.json("--arch 80", 0), "line file name"),
        [
            "2 ops.cuh computed<22>",
            "3 ops.cuh trailing<int>",
            "5 ops.cuh by_macro_made",
            "6 ops.cuh parenthesized",
            "7 ops.cuh a::b::aliased"
        ]
    );
}

#[test]
fn launch_bounds_are_read_in_every_number_base_and_from_the_options_of_ptxas() {
    let entry = |name: &str, bounds: &str| format!(".visible .entry {name}() {bounds} {{ ret; }}\n");
    let entries = [
        ("binary", ".maxntid 0b10000000"),
        ("hexadecimal", ".maxntid 0x20, 0X4"),
        ("octal", ".maxntid 0200, 1, 1"),
        ("unsigned", ".reqntid 128U"),
    ];
    let ptx = entries.map(|(name, bounds)| entry(name, bounds)).concat();
    let project = Project::with(&[
        ("k.ptx", &format!(".version 8.0\n.target sm_80\n.address_size 64\n{ptx}")),
        ("k.cu", SMALL),
        ("options", "--maxntid 128"),
    ]);
    assert_eq!(figures(&project.json("k.ptx", 0), "max_block_size"), ["128"; 4]);
    for flags in ["-Xptxas --maxntid=128", "-Xptxas=-optf=options"] {
        assert_eq!(figures(&project.json(&format!("k.cu --arch 80 -- {flags}"), 0), "max_block_size"), ["128"]);
    }
}

#[test]
fn the_old_side_of_a_diff_uses_the_old_tree_however_its_paths_are_spelled() {
    let project = Project::new();
    project.add_package(".", "spelled", "", "", "[dependencies]\noutside = { path = '../outside' }\n[workspace]");
    project.write("../outside/Cargo.toml", "[package]\nname = 'outside'\nversion = '0.1.0'\nedition = '2021'");
    project.write("../outside/src/lib.rs", "");
    project.write("k.cu", format!("#include <n.h>\n{}", sized("__global__ void step")));
    let folder = project.dir.join("inc").display().to_string();
    project.write("nvocc.toml", format!("archs = 80\nflags = ['-I{folder}']"));
    project.write("inc/n.h", "#define N 8");
    project.sh(COMMIT);
    project.write("inc/n.h", "#define N 60");
    for flags in [String::new(), format!("-- -include {folder}/n.h"), format!("-- -Xcompiler -include,{folder}/n.h")] {
        project.run(&format!("diff --rev HEAD {flags}")).exits(0).says("worse step");
    }
}
