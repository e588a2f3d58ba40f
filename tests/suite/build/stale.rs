//! `build` judges today's sources, whatever the build took for fresh.

use super::{scripted, sized, sizes};
use crate::support::*;

const STALE: [&str; 1] = ["warning stale-build"];
const NONE: [&str; 0] = [];

#[test]
fn a_header_that_cargo_does_not_know() {
    let project = scripted("stale-header", "nvcc -ptx -arch=sm_80 -DMORE=8 -Ifirst -Isecond k.cu -o $OUT_DIR/k.ptx");
    project.write("k.cu", format!("#include <n.h>\n{}", sized("k", "N + MORE")));
    project.write("second/n.h", "#define N 16");
    assert_eq!(findings(&project.json("build", 0)), NONE);
    project.write("second/n.h", "#define N 32");
    let report = project.json("build", 0);
    assert_eq!(sizes(&report), ["k 40"]);
    assert_eq!(findings(&report), STALE);
    project.run("build").says("cargo:rerun-if-changed=second/n.h");

    project.write("second/n.h", "#define N 16");
    project.write("first/unrelated.txt", "");
    assert_eq!(findings(&project.json("build", 0)), NONE);
    project.write("first/n.h", "#define N 64");
    let report = project.json("build", 0);
    assert_eq!(sizes(&report), ["k 72"]);
    assert_eq!(findings(&report), STALE);
}

#[test]
fn copies_in_out_dir_stand_for_their_originals() {
    let line =
        "cp -r gpu $OUT_DIR; cd $OUT_DIR; echo '#define MORE 8' > gpu/made.h; nvcc -ptx -arch=sm_80 -Igpu/inc gpu/k.cu";
    let project = scripted("stale-copy", line);
    project.write("gpu/k.cu", format!("#include \"made.h\"\n#include <ops.cuh>\n{}", sized("k", "MORE")));
    project.write("gpu/inc/ops.cuh", sized("op", "16"));
    let built = || figures(&project.json("build", 0), "name unit file static_shared");
    assert_eq!(built(), ["k gpu/k.cu gpu/k.cu 8", "op gpu/k.cu gpu/inc/ops.cuh 16"]);
    project.write("gpu/inc/ops.cuh", sized("op", "32"));
    assert_eq!(built(), ["k gpu/k.cu gpu/k.cu 8", "op gpu/k.cu gpu/inc/ops.cuh 32"]);
    project.run("build --deny-warnings").exits(1).says("has changed: gpu/inc/ops.cuh");
}

#[test]
fn a_killed_build_still_leads_to_the_originals() {
    let line = "cp k.cu $OUT_DIR; test -e $OUT_DIR/k.ptx || nvcc -ptx -arch=sm_80 $OUT_DIR/k.cu -odir $OUT_DIR; \
                test ! -e ../pid || kill -9 $(cat ../pid)";
    // The second checkout gets the first one's `OUT_DIR`.
    for _ in 0..2 {
        let project = scripted("stale-interrupted", line);
        project.write("k.cu", SMALL);
        project.sh("! sh -c 'echo $$ > ../pid; exec $NVOCC build' && rm ../pid");
        assert_eq!(figures(&project.json("build", 0), "unit"), ["k.cu"]);
    }
}

#[test]
fn a_header_that_the_build_rewrites_between_compiles_is_not_stale() {
    let project = Project::with(&[("k.cu", &format!("#include \"n.h\"\n{}", sized("k", "N")))]);
    let script = "for n in 16 32; do echo \"#define N $n\" > n.h; nvcc -ptx -arch=sm_80 k.cu -o $n.ptx; done";
    let report = project.json(&format!("build --exec -- sh -c '{script}'"), 0);
    assert_eq!(figures(&report, "variant static_shared"), ["16.ptx 16", "32.ptx 32"]);
    assert_eq!(findings(&report), NONE);
}

#[test]
fn a_script_that_skips_fresh_files_and_then_drops_one() {
    let line = "for f in $(cat list); do test $OUT_DIR/$f.ptx -nt $f.cu || nvcc -ptx -arch=sm_80 $f.cu -o $OUT_DIR/$f.ptx; done";
    let mut project = scripted("stale-dropped", line);
    let (compiles, real) = (project.home.path().join("compiles"), NVCC.display());
    let counting = project.script(
        "bin/nvcc",
        &format!("case \"$*\" in *' -o '*'/out/'*) echo >> {};; esac; exec {real} \"$@\"", compiles.display()),
    );
    let target = project.home.path().join("target");
    project.set("NVCC", &counting).set("CARGO_TARGET_DIR", target.to_str().unwrap());
    for name in ["a", "b", "c"] {
        project.write(&format!("{name}.cu"), sized(name, "16"));
    }
    for (list, expected) in [("a b", ["a 16", "b 16"]), ("a c", ["a 16", "c 16"])] {
        project.write("list", list);
        assert_eq!(sizes(&project.json("build", 0)), expected);
    }
    project.run("build").exits(0).omits("Rerunning");
    assert_eq!(project.read("../compiles").len(), 3, "each source is compiled once");
}

#[test]
fn make_drops_a_source_and_rebuilds_another_out_of_sight() {
    let rules = "lib.a: $(shell cat list) list\n\trm -f $@; ar rc $@ $(shell cat list)\n\
                 %.o: %.cu flags\n\t$(NVCC) -c -arch=sm_80 $(shell cat flags) $<\n";
    let project = Project::with(&[("Makefile", rules), ("list", "k.o old.o"), ("flags", "-DN=16")]);
    project.write("k.cu", sized("k", "N"));
    project.write("old.cu", sized("old", "8"));
    let built = || figures(&project.json("build --deny-warnings --exec -- make", 0), "name unit static_shared");
    assert_eq!(built(), ["k k.cu 16", "old old.cu 8"]);
    project.write("list", "k.o");
    project.sh("rm old.o");
    assert_eq!(built(), ["k k.cu 16"]);
    // The recorded flags still give what the object holds, so the source keeps its name.
    project.write("k.cu", sized("k", "2 * N"));
    project.sh("make");
    assert_eq!(built(), ["k k.cu 32"]);
    project.write("flags", "-DN=32");
    project.sh("make");
    let report = project.json("build --exec -- make", 0);
    assert_eq!(figures(&report, "name unit static_shared"), ["k k.o 64"]);
    assert_eq!(findings(&report), ["warning incomplete-check"]);
}

#[test]
fn a_kernel_keeps_its_excuse_when_its_file_becomes_part_of_another() {
    let project = Project::with(&[("a.cu", SMALL), ("b.cu", &sized("b", "16"))]);
    project.write("nvocc.toml", "[[budget]]\nmax-shared = 8");
    project.run("build --write-baseline --exec -- nvcc -ptx -arch=sm_80 a.cu b.cu").exits(0);
    project.write("a.cu", "#include \"b.cu\"");
    assert_eq!(project.json("build --exec -- nvcc -ptx -arch=sm_80 a.cu", 0)["excused"], 1);
}

#[test]
fn a_shell_script_drops_a_source() {
    let project = Project::with(&[("a.cu", &sized("a", "16")), ("b.cu", &sized("b", "16"))]);
    let built = |list| {
        project.write("build.sh", format!("for f in {list}; do nvcc -ptx -arch=sm_80 $f.cu; done"));
        let report = project.json("build --exec -- sh build.sh", 0);
        [sizes(&report), findings(&report)].concat().join(", ")
    };
    assert_eq!(built("a b"), "a 16, b 16");
    assert_eq!(built("a"), "a 16, b 16, warning incomplete-check");
    project.sh("rm b.ptx");
    assert_eq!(built("a"), "a 16");
    assert_eq!(sizes(&project.json("build --exec -- nvcc -ptx -arch=sm_80 b.cu", 0)), ["b 16"]);
}

#[test]
fn a_device_link_that_make_did_not_repeat() {
    let rules =
        "all: a.o b.o link.o\n%.o: %.cu\n\tnvcc -dc -arch=sm_80 $<\nlink.o:\n\tnvcc -dlink -arch=sm_80 a.o b.o -o $@\n";
    let callee = |bytes| {
        format!("__device__ void work(int* p) {{ __shared__ volatile char s[{bytes}]; s[*p] = 1; *p = s[p[1]]; }}")
    };
    let caller = "__device__ void work(int*);\n__global__ void k(int* p) { work(p); }";
    let project = Project::with(&[("Makefile", rules), ("a.cu", caller), ("b.cu", &callee(16))]);
    assert_eq!(sizes(&project.json("build --exec -- make", 0)), ["k 16"]);
    project.write("b.cu", callee(32));
    let report = project.json("build --exec -- make", 0);
    assert_eq!(sizes(&report), ["k 32"]);
    assert_eq!(findings(&report), STALE);
}

#[test]
fn the_records_of_another_version_give_way_to_a_new_build() {
    let mut project = scripted("stale-format", "nvcc -ptx -arch=sm_80 k.cu -o $OUT_DIR/k.ptx");
    project.write("k.cu", sized("k", "16"));
    let target = project.dir.join("target");
    project.set("CARGO_TARGET_DIR", target.to_str().unwrap()).run("build").exits(0);
    project.write("target/nvocc/records/builds.json", r#"{"version": 1, "list": []}"#);
    assert_eq!(figures(&project.json("build", 0), "name file"), ["k k.cu"]);
}

#[test]
fn an_output_that_a_script_skips_while_it_compiles_others_stays() {
    let line = "[ src/b.ptx -nt b.cu ] || nvcc -ptx -arch=sm_80 b.cu -o src/b.ptx; nvcc -ptx -arch=sm_80 a.cu -o ${OUT_DIR:-.}/a.ptx";
    let project = scripted("stale-skipped", line);
    project.write("build.sh", line);
    project.write("a.cu", sized("a", "8"));
    project.write("b.cu", sized("b", "16"));
    project.write("src/main.rs", "fn main() { print!(\"{}\", include_str!(\"b.ptx\")); }");
    project.write("build.rs", project.read("build.rs").replace("rerun-if-changed=build.rs", "rerun-if-changed=absent"));
    // The release build never sees the call.
    for build in ["build", "build", "build --release"] {
        assert_eq!(sizes(&project.json(build, 0)), ["a 8", "b 16"], "{build}");
    }
    project.sh("rm src/b.ptx");
    for _ in 0..2 {
        assert_eq!(figures(&project.json("build --exec -- sh build.sh", 0), "unit"), ["a.cu", "b.cu"]);
    }
}

#[test]
fn a_source_that_a_script_renames_or_prefixes_does_not_go_stale_in_silence() {
    let line =
        "cp a.cu $OUT_DIR/other.cu; (echo; cat b.cu) > $OUT_DIR/b.cu; cd $OUT_DIR; nvcc -ptx -arch=sm_80 other.cu b.cu";
    let project = scripted("stale-renamed", line);
    project.write("a.cu", sized("a", "8"));
    project.write("b.cu", sized("b", "8"));
    assert_eq!(findings(&project.json("build", 0)), NONE);
    project.write("a.cu", sized("a", "16"));
    project.write("b.cu", sized("b", "16"));
    let report = project.json("build", 0);
    assert_eq!(figures(&report, "unit static_shared"), ["$OUT_DIR/b.cu 8", "a.cu 16"]);
    assert_eq!(findings(&report), ["warning incomplete-check", "warning stale-build"]);
}
