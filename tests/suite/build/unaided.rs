//! `build` gets a project built on a machine with no GPU.

use super::{scripted, sized, sizes};
use crate::support::*;

fn archs(project: &Project, arguments: &str) -> Vec<String> {
    figures(&project.json(arguments, 0), "arch")
}

#[test]
fn a_script_that_asks_nvidia_smi_follows_each_arch() {
    let line = "cap=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -n 1 | tr -d .); \
                nvcc -cubin -arch=sm_$cap k.cu -o $OUT_DIR/k$cap.cubin";
    let mut project = scripted("asks-smi", line);
    project.write("k.cu", SMALL);
    let gpu = project.script("gpu/nvidia-smi", "echo 8.9");
    project.set("PATH", &format!("{}:{}", gpu.trim_end_matches("/nvidia-smi"), std::env::var("PATH").unwrap()));
    assert_eq!(archs(&project, "build"), ["sm_89"]);
    assert_eq!(archs(&project, "build --arch 86"), ["sm_86"]);
    project.run("build --arch 86").exits(0).says("was told sm_86").omits("Rerunning");
    assert_eq!(archs(&project, "build"), ["sm_89"]);
}

#[test]
fn native_is_the_architecture_to_check() {
    let project = Project::with(&[("k.cu", SMALL), ("Makefile", "k.fatbin:\n\tnvcc -fatbin -optf options k.cu\n")]);
    project.write("options", "-arch native");
    project.run("build --arch 80,86 --exec -- make").exits(0).says("taken to be sm_80, sm_86");
    assert_eq!(archs(&project, "k.fatbin"), ["sm_80", "sm_86"]);
    assert_eq!(archs(&project, "build --deny-warnings --arch 90 --exec -- make"), ["sm_90"]);
}

#[test]
fn cmake_finds_the_toolkit_and_a_native_gpu_and_drops_a_source() {
    if which::which("cmake").is_err() {
        return skip("cmake is not installed");
    }
    let lists = |sources| {
        format!(
            "cmake_minimum_required(VERSION 3.24)\nproject(demo CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
             set(CMAKE_CUDA_ARCHITECTURES native)\nenable_language(CUDA)\nadd_library(demo {sources})\n\
             target_link_libraries(demo CUDA::cudart CUDA::cuda_driver)\n\
             file(WRITE native.txt \"${{CMAKE_CUDA_ARCHITECTURES_NATIVE}}\")"
        )
    };
    let project = Project::with(&[("a.cu", &sized("a", "16")), ("b.cu", &sized("b", "16"))]);
    let built = |sources| {
        project.write("CMakeLists.txt", lists(sources));
        let report = project.json("build --arch 86 --exec -- sh -c 'cmake -B out && cmake --build out'", 0);
        [sizes(&report), findings(&report)].concat().join(", ")
    };
    assert_eq!(built("a.cu b.cu"), "a 16, b 16");
    assert_eq!(built("a.cu"), "a 16, b 16, warning incomplete-check");
    project.sh("rm $(find out -name '?.cu.o')");
    assert_eq!(built("a.cu"), "a 16");
    assert_eq!(project.read("native.txt"), "86-real");
}

#[test]
fn a_missing_library_is_named_with_its_option() {
    let project =
        Project::with(&[("build.sh", "echo 'k.cu:1:10: fatal error: cufft.h: No such file or directory'; exit 1")]);
    project.run("build --exec -- sh build.sh").exits(2).says("`cargo nvocc toolkit install --with cufft`");
}

#[test]
fn a_profile_reaches_cargo() {
    let project = scripted("profiled", "nvcc -ptx -arch=sm_80 -DN=$OPT_LEVEL k.cu -o $OUT_DIR/k.ptx");
    project.write("k.cu", sized("k", "16 * N"));
    project.write("Cargo.toml", project.read("Cargo.toml") + "[profile.small]\ninherits = 'dev'\nopt-level = 2\n");
    assert_eq!(sizes(&project.json("build --profile small", 0)), ["k 32"]);
    project.run("build --release --exec -- true").exits(2).says("are for cargo");
}
