//! `build` misses nothing of its own build, and adds nothing of another.

use super::{scripted, sized, sizes};
use crate::support::*;

const GAP: [&str; 1] = ["warning incomplete-check"];
const NONE: [&str; 0] = [];

fn exec(project: &Project, command: &str) -> serde_json::Value {
    project.json(&format!("build --exec -- {command}"), 0)
}

#[test]
fn a_warm_compiler_cache_hides_no_call() {
    for launcher in ["ccache", "sccache"].into_iter().filter(|launcher| !lacks(&[launcher])) {
        let mut project = Project::with(&[("k.cu", &sized("k", "16"))]);
        let home = project.home.path().display().to_string();
        project.set("CCACHE_DIR", &format!("{home}/ccache")).set("SCCACHE_DIR", &format!("{home}/sccache"));
        project.set("SCCACHE_SERVER_UDS", &format!("{home}/socket")).set("SCCACHE_IDLE_TIMEOUT", "20");
        project.sh(&format!("{launcher} $NVCC -c -arch=sm_80 k.cu -o k.o; rm k.o"));
        for nvcc in ["nvcc", NVCC.to_str().unwrap()] {
            let report = exec(&project, &format!("{launcher} {nvcc} -c -arch=sm_80 k.cu -o k.o"));
            assert_eq!(figures(&report, "unit static_shared"), ["k.cu 16"], "{launcher} {nvcc}");
            project.sh("rm -r k.o ../cache");
        }
    }
}

#[test]
fn meson_without_its_own_tests_and_in_a_folder_that_was_built_already() {
    if lacks(&["meson", "ninja"]) {
        return;
    }
    // Meson 1.0 has no archiver for a project that is CUDA alone.
    let rules = "project('p', 'cuda', 'cpp')\nstatic_library('k', 'k.cu', cuda_args: '-arch=sm_80')";
    let mut project = Project::with(&[("meson.build", rules), ("k.cu", &sized("k", "16"))]);
    // Left to choose, Meson starts an sccache server that outlives the test.
    project.set("CCACHE_DISABLE", "1").set("CXX", "g++");
    let report = exec(&project, "sh -c 'meson setup out --buildtype=release && ninja -C out'");
    assert_eq!((figures(&report, "unit"), findings(&report)), (vec!["k.cu".to_owned()], vec![]));
    project.write("out/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    project.run("cache clean").exits(0);
    assert_eq!(sizes(&project.json("--arch 80", 0)), ["k 16"]);
    let report = exec(&project, "ninja -C out");
    assert_eq!(sizes(&report), ["k 16"]);
    assert_eq!(findings(&report), GAP);
}

#[test]
fn each_folder_is_a_build_and_a_job_count_is_none() {
    let rules = "$(OUT)/k.o: k.cu\n\tmkdir -p $(@D); $(NVCC) -c -arch=sm_80 -DN=$(OUT:out%=%) k.cu -o $@\n";
    let project = Project::with(&[("Makefile", rules), ("k.cu", &sized("k", "N"))]);
    project.sh("make OUT=out64");
    for (command, size) in [("OUT=out16", 16), ("OUT=out32", 32), ("-j4 OUT=out16", 16), ("OUT=out32 -j 2", 32)] {
        let report = exec(&project, &format!("make {command}"));
        assert_eq!((sizes(&report), findings(&report)), (vec![format!("k {size}")], vec![]), "{command}");
        assert_eq!(sizes(&project.json("", 0)), [format!("k {size}")]);
    }
    // Nothing shows which folder these mean.
    for size in [8, 4] {
        project.write("size", size.to_string());
        assert_eq!(sizes(&exec(&project, "sh -c 'make OUT=out$(cat size)'")), [format!("k {size}")]);
    }
    assert_eq!(findings(&exec(&project, "sh -c 'make OUT=out$(cat size)'")), GAP);
}

#[test]
fn a_dropped_source_does_not_live_on_in_another_folders_equal_outputs() {
    let rules = "OBJECTS := $(patsubst %,$(OUT)/obj/%.o,$(shell cat units))\n\
                 $(OUT)/libk.a: $(OBJECTS) units\n\
                 \trm -f $@ $(filter-out $(OBJECTS),$(wildcard $(OUT)/obj/*.o)); ar rc $@ $(OBJECTS)\n\
                 $(OUT)/obj/%.o: %.cu\n\tmkdir -p $(@D); $(NVCC) -c -arch=sm_80 $< -o $@\n";
    let (a, b) = (sized("a", "16"), sized("b", "32"));
    let project = Project::with(&[("Makefile", rules), ("units", "a b"), ("a.cu", &a), ("b.cu", &b)]);
    for folder in ["one", "two"] {
        assert_eq!(sizes(&exec(&project, &format!("make OUT={folder}"))), ["a 16", "b 32"]);
    }
    // As a compiler cache makes them.
    project.sh("cp one/obj/b.o two/obj/b.o");
    project.write("units", "a");
    for folder in ["one", "two"] {
        assert_eq!(sizes(&exec(&project, &format!("make OUT={folder}"))), ["a 16"], "{folder}");
    }
}

#[test]
fn a_kernel_that_moved_to_an_object_that_was_built_out_of_sight() {
    let rules = "all: $(patsubst %.cu,%.o,$(wildcard *.cu))\n%.o: %.cu\n\t$(NVCC) -c -arch=sm_80 $< -o $@\n";
    let (a, b) = (sized("a", "16"), sized("b", "32"));
    let project = Project::with(&[("Makefile", rules), ("a.cu", &format!("{a}{b}"))]);
    assert_eq!(sizes(&exec(&project, "make")), ["a 16", "b 32"]);
    project.write("a.cu", a);
    project.write("b.cu", b);
    project.sh("make");
    assert_eq!(sizes(&exec(&project, "make")), ["a 16", "b 32"]);
}

#[test]
fn temporary_folders_as_pip_makes_them() {
    let script =
        "d=$(mktemp -d); cp *.cu $d; cd $d; for f in $FILES; do nvcc -c -arch=sm_80 -DN=$N $f.cu; done; rm -r $d";
    let mut project = Project::with(&[("build.sh", script), ("a.cu", &sized("a", "N")), ("b.cu", &sized("b", "N"))]);
    for (files, size, expected) in
        [("a b", "16", "a.cu 16, b.cu 16"), ("a b", "32", "a.cu 32, b.cu 32"), ("a", "32", "a.cu 32")]
    {
        let report = exec(project.set("FILES", files).set("N", size), "sh build.sh");
        assert_eq!(figures(&report, "unit static_shared").join(", "), expected);
        assert_eq!(findings(&report), NONE);
    }
    project.write("a.cu", sized("a", "2 * N"));
    assert_eq!(sizes(&project.json("", 0)), ["a 64"]);
}

#[test]
fn exclude_applies_to_calls_to_links_and_to_outputs() {
    let callee = format!("__device__ void work() {{}}\n{}void* use = (void*)b;", sized("b", "32"));
    let caller = "__device__ void work();\n__global__ void a() { work(); }\nvoid* keep = (void*)a;";
    let project = Project::with(&[("a.cu", caller), ("vendor/b.cu", &callee), ("vendor/c.cu", &sized("c", "8"))]);
    project.write("nvocc.toml", "exclude = ['vendor']");
    let script = format!(
        "nvcc -arch=sm_80 -dc a.cu vendor/b.cu; nvcc -arch=sm_80 -dlink a.o b.o -o vendor/link.o; nvcc -arch=sm_80 -c vendor/c.cu; \
         {} -arch=sm_80 -cubin vendor/c.cu -o vendor/c.cubin",
        NVCC.display()
    );
    let report = exec(&project, &format!("sh -ec '{script}'"));
    assert_eq!((figures(&report, "name"), findings(&report)), (vec!["a".to_owned()], vec![]));
}

#[test]
fn the_ptx_beside_older_machine_code_and_the_strings_in_rust() {
    let project = scripted("folders-strings", "nvcc -c -arch=sm_75 k.cu -o $OUT_DIR/k.o");
    project.write("k.cu", sized("k", "16"));
    project.write("src/main.rs", format!("fn main() {{ let _ = r#\"{}\"#; }}", sized("text", "8")));
    assert_eq!(figures(&project.json("build --arch 86", 0), "name arch"), ["k sm_86", "text sm_86"]);
}

#[test]
fn cargos_newer_layout_and_one_that_is_unknown() {
    let line = "for f in $(cat list); do nvcc -ptx -arch=sm_80 $f.cu -odir $OUT_DIR; done";
    let mut project = scripted("folders-layout", line);
    let target = project.home.path().join("target");
    project.set("CARGO_TARGET_DIR", target.to_str().unwrap());
    project.set("RUSTC_BOOTSTRAP", "1").set("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    for name in ["a", "b"] {
        project.write(&format!("{name}.cu"), sized(name, "16"));
        project.write("list", name);
        assert_eq!(sizes(&project.json("build", 0)), [format!("{name} 16")]);
    }
    project.run("--deny-warnings").exits(0);
    project.sh("rm $(find $CARGO_TARGET_DIR -name stdout)");
    project.run("--deny-warnings").exits(0).says("Running the build scripts");
}
