//! What an earlier build recorded is neither lost nor taken for more than it is.

use super::{scripted, sized, sizes};
use crate::support::*;

const MAKE: &str = "build --exec -- make";
const GAP: &str = "warning incomplete-check";

fn made(rules: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.write("Makefile", rules);
    project
}

#[test]
fn an_unrecorded_namesake_counts_unless_all_its_figures_are_known() {
    let rules = "all: 16.cubin 32.cubin\n%.cubin: k.cu\n\t$(NVCC) -cubin -arch=sm_80 -DN=$* $< -o $@\n";
    let project = made(rules, &[("k.cu", &format!("#include \"n.h\"\n{}", sized("k", "N"))), ("n.h", "")]);
    project.sh("make 32.cubin");
    assert_eq!(sizes(&project.json(MAKE, 0)), ["k 16", "k 32"]);
    project.write("n.h", "// The recorded output is stale now.");
    assert_eq!(sizes(&project.json("", 0)), ["k 16", "k 32"]);
}

#[test]
fn an_output_outlives_the_move_of_its_source() {
    let rules = |source| format!("k.cubin: {source}\n\tnvcc -cubin -arch=sm_80 $< -o $@\n");
    let project = made(&rules("k.cu"), &[("k.cu", &sized("k", "16"))]);
    project.run(MAKE).exits(0);
    project.sh("mv k.cu moved.cu");
    project.write("Makefile", rules("moved.cu"));
    assert_eq!(figures(&project.json(MAKE, 0), "unit static_shared"), ["k.cubin 16"]);
}

#[test]
fn sources_that_share_a_temporary_output_are_kept_apart() {
    for last_step in ["mv", "cp"] {
        let rules = |all| format!("all: {all}\n%.bin: %.cu\n\tnvcc -ptx -arch=sm_80 $< -o tmp\n\t{last_step} tmp $@\n");
        let project = made(&rules("a.bin b.bin"), &[("a.cu", &sized("a", "16")), ("b.cu", &sized("b", "16"))]);
        project.run(MAKE).exits(0);
        project.write("a.cu", sized("a", "32"));
        assert_eq!(sizes(&project.json(MAKE, 0)), ["a 32", "b 16"], "{last_step}");
    }
}

#[test]
fn a_changed_makefile_puts_the_recorded_flags_in_doubt() {
    let rules = |threads| format!("k.o: k.cu\n\t$(NVCC) -c -arch=sm_80 -DTHREADS={threads} $<\n");
    let project = made(&rules(128), &[("k.cu", "__global__ void k() {}\nvoid run() { k<<<1, THREADS>>>(); }")]);
    project.run(MAKE).exits(0).omits("Makefile has changed");
    project.write("Makefile", rules(2048));
    project.run(MAKE).exits(0).says("the flags of k.o are unconfirmed: Makefile has changed");
    project.sh("make -B");
    for arguments in [MAKE, ""] {
        assert_eq!(findings(&project.json(arguments, 0)), [GAP], "{arguments}");
    }
}

#[test]
fn the_command_runs_once_and_nothing_else_of_the_users() {
    let rules = "all: SHELL := /bin/bash\nall: k.ptx\n\t$(file >>read,once)\n\techo >> ran; $(MAKE) k.ptx\n\
        k.ptx: k.cu\n\tnvcc -ptx -arch=sm_80 $<\n";
    let project = made(rules, &[("k.cu", SMALL), ("unused.cu", SMALL)]);
    for runs in 1..3 {
        project.run(MAKE).exits(0);
        assert_eq!((project.read("ran").len(), project.read("read")), (runs, "once\n".repeat(runs)));
    }
}

#[test]
fn a_build_script_runs_once_though_it_leaves_an_old_output() {
    let line = "echo >> ../ran; for f in $(cat list); do nvcc -ptx -arch=sm_80 $f.cu -odir $OUT_DIR; done";
    let project = scripted("remembered-once", line);
    for name in ["a", "b"] {
        project.write(&format!("{name}.cu"), sized(name, "16"));
        project.write("list", name);
        assert_eq!(sizes(&project.json("build", 0)), [format!("{name} 16")]);
    }
    assert_eq!(project.read("../ran").len(), 2);
}

#[test]
fn ninja_knows_what_its_other_files_name() {
    if which::which("ninja").is_err() {
        return skip("ninja is not installed");
    }
    let (rule, edge) = ("rule ptx\n  command = nvcc -ptx -arch=sm_80 $in\n", "build k.ptx: ptx k.cu\n");
    let project = Project::with(&[("k.cu", &sized("k", "16")), ("more.ninja", edge)]);
    for rest in [edge, "subninja more.ninja\n"] {
        project.write("build.ninja", format!("{rule}{rest}"));
        assert_eq!(sizes(&project.json("build --exec -- ninja", 0)), ["k 16"]);
    }
}

#[test]
fn a_script_that_skips_what_its_library_still_holds() {
    let script = "nvcc -c -arch=sm_80 a.cu; test b.o -nt b.cu || nvcc -c -arch=sm_80 b.cu; ar rc libk.a a.o b.o";
    let project = Project::with(&[("run.sh", script), ("a.cu", &sized("a", "16")), ("b.cu", &sized("b", "16"))]);
    for _ in 0..2 {
        assert_eq!(sizes(&project.json("build --exec -- sh run.sh", 0)), ["a 16", "b 16"]);
    }
}

#[test]
fn a_call_without_cargos_environment_belongs_to_its_script() {
    let project = scripted("remembered-bare", "env -i PATH=$PATH nvcc -ptx -arch=sm_80 k.cu -o - > /dev/null");
    project.write("k.cu", sized("k", "16"));
    for arguments in ["build", "build", ""] {
        assert_eq!(sizes(&project.json(arguments, 0)), ["k 16"]);
    }
}

#[test]
fn a_repeated_compile_has_the_builds_search_path() {
    let rules = "export CPATH = inc\nk.ptx: k.cu\n\tnvcc -ptx -arch=sm_80 $<\n";
    let project = made(rules, &[("k.cu", &format!("#include <n.h>\n{}", sized("k", "N")))]);
    project.write("other/n.h", "#define N 8");
    for size in [16, 32] {
        project.write("inc/n.h", format!("#define N {size}"));
        assert_eq!(sizes(&project.json(MAKE, 0)), [format!("k {size}")]);
    }
}

#[test]
fn a_repeated_link_has_its_own_flags() {
    if !NVCC.with_file_name("../nvvm/lib64/libnvvm.so").exists() {
        return skip("this toolkit's nvcc cannot link with -dlto");
    }
    let script = "nvcc -arch=sm_80 -dlto -dc k.cu && nvcc -arch=sm_80 -dlto -maxrregcount=32 -dlink k.o";
    let source = |values| format!("{}void* keep = (void*)k;", heavy("k", values, ""));
    let project = Project::with(&[("run.sh", script), ("k.cu", &source(4))]);
    project.run("build --exec -- sh run.sh").exits(0);
    project.write("k.cu", source(80));
    assert_eq!(figures(&project.json("", 0), "registers"), ["32"]);
}

#[test]
fn check_sees_each_kind_of_file_that_decides_a_make_build() {
    let rules = "include flags.mk\nk.ptx:\n\tcp k.cu copy.cu; nvcc -ptx -arch=sm_80 copy.cu -o $@\n";
    let inputs = ["flags.mk", "sub/CMakeLists.txt", "n.h.in", "k.cu"];
    let project = made(rules, &inputs.map(|name| (name, if name == "k.cu" { SMALL } else { "" })));
    project.run(MAKE).exits(0);
    for name in inputs {
        let before = project.read(name);
        project.write(name, format!("{before}\n"));
        project.run("--deny-warnings").exits(1).says(name);
        project.write(name, before);
    }
    project.run("--deny-warnings").exits(0);
}

#[test]
fn check_sees_each_kind_of_input_of_a_build_script() {
    let line = "echo cargo:rerun-if-changed=folder; echo cargo:rerun-if-changed=$PWD/size; \
        echo cargo:rerun-if-env-changed=TILE; nvcc -ptx -arch=sm_80 k.cu -odir $OUT_DIR";
    let mut project = scripted("remembered-inputs", line);
    for name in ["folder/tile", "folder/code.rs", "size"] {
        project.write(name, "");
    }
    project.write("k.cu", SMALL);
    project.run("build").exits(0);
    project.write("folder/code.rs", "// Rust beside the kernels decides nothing.");
    for name in ["folder/tile", "size", "Cargo.toml"] {
        let before = project.read(name);
        project.run("--deny-warnings").exits(0).omits("Running");
        project.write(name, format!("{before}\n"));
        project.run("--deny-warnings").exits(0).says("Running the build scripts");
    }
    project.set("TILE", "4").run("--deny-warnings").exits(0).says("Running the build scripts");

    // Its arguments are not kept, so this one cannot be repeated.
    project.run("build -- --offline").exits(0);
    project.write("size", "other");
    project.run("--deny-warnings").exits(1).says("size has changed since");
}

#[test]
fn a_copy_is_traced_to_one_of_two_twins_only_with_a_reason() {
    let line = "cp a/k.cu $OUT_DIR; nvcc -ptx -arch=sm_80 $OUT_DIR/k.cu -odir $OUT_DIR";
    for (name, watch, unit) in [("told", "echo cargo:rerun-if-changed=a;", "a/k.cu"), ("untold", "", "$OUT_DIR/k.cu")] {
        let project = scripted(&format!("remembered-{name}"), &format!("{watch} {line}"));
        project.write("a/k.cu", SMALL);
        project.write("z/k.cu", SMALL);
        assert_eq!(figures(&project.json("build", 0), "unit"), [unit]);
    }
}

#[test]
fn check_sees_a_header_of_what_was_built_out_of_sight() {
    let project = Project::with(&[("k.cu", &format!("#include \"n.h\"\n{}", sized("k", "N"))), ("n.h", "#define N 8")]);
    project.run(&format!("build --exec -- {} -cubin -arch=sm_80 k.cu", NVCC.display())).exits(0);
    project.run("--deny-warnings").exits(0);
    project.write("n.h", "#define N 16");
    project.run("--deny-warnings").exits(1).says("n.h has changed since");
}

#[test]
fn a_deleted_source_leaves_a_missing_kernel() {
    let rules = "all: $(patsubst %.cu,%.ptx,$(wildcard *.cu))\n%.ptx: %.cu\n\tnvcc -ptx -arch=sm_80 $<\n";
    let project = made(rules, &[("a.cu", &sized("a", "16")), ("b.cu", &sized("b", "16"))]);
    project.run("build --write-baseline --exec -- make").exits(0);
    project.sh("rm b.cu");
    assert_eq!(findings(&project.json(MAKE, 0)), ["warning missing-kernel"]);
}

#[test]
fn a_kernel_keeps_its_ratchet_when_only_its_object_is_known() {
    let rules = "k.o: k.cu\n\t$(NVCC) -c -arch=sm_80 -DN=$(N) $<\n";
    let project = made(rules, &[("k.cu", &sized("k", "N"))]);
    project.run("build --write-baseline --exec -- make N=16").exits(0);
    project.sh("make -B N=40000");
    for arguments in [MAKE, MAKE, ""] {
        assert_eq!(findings(&project.json(arguments, 1)), ["error regression", GAP], "{arguments}");
    }
    project.run("build --write-baseline --accept-regressions --exec -- make").exits(0);
    assert_eq!(findings(&project.json("build --exec -- make -B N=48000", 1)), ["error regression"]);
}
