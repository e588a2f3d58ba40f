//! `build` only watches: the build gets its signals, and nothing of ours or of the user's leaks.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use super::{sized, sizes};
use crate::support::*;

const COMPILE: &str = "nvcc -cubin -arch=sm_80 k.cu";

/// In a process group of its own, once its script has touched `started`.
fn start(project: &Project, front: &[&str], script: &str) -> Child {
    project.write("k.cu", SMALL);
    let words = [front, &[BINARY, "build", "--exec", "--", "bash", "-c", script]].concat();
    let mut command = project.command(words[0]);
    command.args(&words[1..]).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    // SAFETY: `signal` may be called between fork and exec. A shell's background jobs inherit it as ignored.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
    let mut child = command.spawn().unwrap();
    while !project.dir.join("started").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

#[test]
fn a_signal_reaches_the_build_once_and_it_cleans_up() {
    for (signal, target, status) in [("INT", "-", 130), ("TERM", "-", 143), ("TERM", "", 143)] {
        let project = Project::new();
        let script = "trap 'echo >> signals; stop=1' INT TERM; touch started; \
                      until [ $stop ]; do sleep 0.05; done; sleep 0.5; touch cleaned; exit 1";
        let mut build = start(&project, &[], script);
        project.sh(&format!("kill -s {signal} -- {target}{}", build.id()));
        assert_eq!(build.wait().unwrap().code(), Some(status), "{signal} {target}");
        assert_eq!((project.read("signals"), project.read("cleaned")), ("\n".to_owned(), String::new()));
    }
}

#[test]
fn make_deletes_its_half_written_target_and_we_our_temporary_folder() {
    let mut project = Project::with(&[("Makefile", "k.o:\n\ttouch $@; nvcc -ccbin ../slow/g++ -arch=sm_80 -c k.cu\n")]);
    project.script("slow/g++", "case \"$*\" in *k.cu*) touch started; sleep 60;; esac; exec g++ \"$@\"");
    project.write("../tmp/.keep", "");
    let temporary = project.home.path().join("tmp");
    project.set("TMPDIR", temporary.to_str().unwrap());
    let mut build = start(&project, &[], "make");
    project.sh(&format!("kill -s INT -- -{}", build.id()));
    assert_eq!(build.wait().unwrap().code(), Some(130));
    assert!(!project.dir.join("k.o").exists());
    project.sh("ls $TMPDIR").omits("nvocc");
}

#[test]
fn nohup_keeps_the_build_running() {
    let project = Project::new();
    let mut build =
        start(&project, &["nohup"], &format!("touch started; until [ -e go ]; do sleep 0.05; done; {COMPILE}"));
    project.sh(&format!("kill -s HUP -- -{}; touch go", build.id()));
    assert_eq!(build.wait().unwrap().code(), Some(0));
}

#[test]
fn a_second_build_waits_aloud_and_cache_clean_spares_the_first() {
    let project = Project::new();
    let mut first =
        start(&project, &[], &format!("{COMPILE}; touch started; until [ -e go ]; do sleep 0.05; done; {COMPILE}"));
    project.run("cache clean").exits(0).says("a build that is running");
    let mut second = project
        .command(BINARY)
        .args(["build", "-q", "--exec", "--", "true"])
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(second.stderr.take().unwrap()));
    assert!(said.next().unwrap().unwrap().contains("Waiting"));
    project.write("go", "");
    assert_eq!([first.wait().unwrap().code(), second.wait().unwrap().code()], [Some(0); 2]);
    project.run("cache clean").exits(0);
    assert_eq!(project.sh("find ../cache -type f -size +16k").stdout, "");
}

#[test]
fn no_program_gets_a_runpath_into_our_cache() {
    if lacks(&["cmake", "meson", "ninja", "readelf"]) {
        return;
    }
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(p CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\n\
                 add_executable(program k.cu)\ntarget_link_libraries(program CUDA::cudart)\n\
                 set_target_properties(program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)\ninstall(TARGETS program)";
    let meson = "project('p', 'cuda', 'cpp')\nexecutable('program', 'k.cu', cuda_args: '-arch=sm_80', dependencies: dependency('cuda'))";
    for script in [
        "cmake -G Ninja -B out && cmake --build out && cmake --install out --prefix out/installed",
        "CXX=g++ meson setup out && ninja -C out",
        "mkdir out && nvcc -arch=sm_80 -c k.cu && g++ k.o -L$CUDA_HOME/lib64 -Wl,-rpath,$CUDA_HOME/lib64 -lcudart -o out/program",
    ] {
        let project = Project::with(&[
            ("CMakeLists.txt", lists),
            ("meson.build", meson),
            ("k.cu", &format!("{SMALL}int main() {{}}")),
        ]);
        project.run(&format!("build --arch 80 --exec -- sh -c '{script}'")).exits(0);
        project.sh("readelf -d $(find out -name program -type f)").says("NEEDED").omits("/cache/");
    }
}

#[test]
fn nothing_holds_the_checkouts_path_or_a_secret() {
    let rules =
        "all: a.o b.o\na.o b.o: %.o: k.cu\n\tnvcc -arch=sm_80 -I$(CURDIR)/$* -DAPI_KEY=hunter2$* -c k.cu -o $@\n";
    let source = format!("#include <n.h>\n{}", sized("k", "N"));
    let project =
        Project::with(&[("Makefile", rules), ("k.cu", &source), ("a/n.h", "#define N 8"), ("b/n.h", "#define N 16")]);
    project.run("build --write-baseline --exec -- make TOKEN=hunter2").exits(0);
    assert_eq!(sizes(&project.json("", 0)), ["k 16", "k 8"]);
    let outputs = project
        .sh("cat nvocc-baseline.json; for format in json markdown sarif; do $NVOCC check --format $format; done");
    outputs.says("-I./a").omits("hunter2").omits(project.dir.to_str().unwrap());
    let records = project.sh("echo ../cache/watched/*/records").stdout;
    assert_eq!(project.dir.join(records.trim()).metadata().unwrap().permissions().mode() & 0o077, 0);

    // As the last release named the variants.
    let mut stored: serde_json::Value = serde_json::from_str(&project.read("nvocc-baseline.json")).unwrap();
    for (entry, name) in stored["kernels"].as_array_mut().unwrap().iter_mut().zip(["a", "b"]) {
        entry["variant"] = format!("-I{}/{name} -DAPI_KEY=hunter2{name}", project.dir.display()).into();
    }
    project.write("nvocc-baseline.json", stored.to_string());
    assert_eq!(list(&project.json("--deny-warnings", 0), "changes").len(), 0);
}

#[test]
fn a_script_that_starts_over_compiles_again_for_another_host_compiler() {
    let line = "NVCC_CCBIN=$(cat list) nvcc -ptx -arch=sm_80 k.cu -o $OUT_DIR/k.ptx";
    let project = super::scripted("watching-ccbin", line);
    project.write("k.cu", sized("k", "N"));
    for size in [16, 32] {
        project.write("list", project.script(&format!("{size}/g++"), &format!("exec g++ -DN={size} \"$@\"")));
        assert_eq!(sizes(&project.json("build", 0)), [format!("k {size}")]);
    }
}
