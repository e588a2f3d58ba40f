//! Each fault gives a clear error and exit 2. Here, and only here, the compiler is a fake.

use std::time::Duration;

use crate::support::*;

fn project() -> Project {
    let mut project = Project::with(&[("k.cu", SMALL)]);
    project.set("NVOCC_ARCHS", "80");
    project
}

#[test]
fn a_compiler_that_dies_hangs_or_starves() {
    let faults = [
        ("kill -9 $$", "killed or ran out of memory"),
        ("sleep 600", "did not finish in 2 s"),
        ("echo 'out of memory' >&2; exit 1", "out of memory"),
        ("exit 0", ""),
    ];
    for ((fault, cause), variable) in faults.into_iter().flat_map(|fault| [(fault, "NVCC"), (fault, "NVOCC_LAUNCHER")])
    {
        let mut project = project();
        let fake = project.script("fake", fault);
        project.set("NVOCC_TIMEOUT", if fault.starts_with("sleep") { "2" } else { "600" });
        project.set(variable, &fake).run("").exits(2).says("cannot measure k.cu").says(cause);
        project.set("NVOCC_TIMEOUT", "1").run("baseline").exits(2).says("was not written");
        assert!(!project.dir.join("nvocc-baseline.json").exists());
    }
}

#[test]
fn output_in_an_unknown_form_is_never_a_pass() {
    for filter in ["grep -v Used", "sed 's/registers/regs/'", "sed 's/Used [0-9]*/Used 99/'", "grep -v small"] {
        let mut project = project();
        let fake = project.script("fake", &format!("\"$@\" 2>&1 | {filter}; true"));
        project.set("NVOCC_LAUNCHER", &fake).run("").exits(2).says("in a form that we do not know");
    }
}

#[test]
fn a_toolkit_that_is_missing_too_old_or_refuses_the_host() {
    let mut project = project();
    project.run("--arch 35").exits(2).says("does not build for that architecture");
    project.run("-- -Xcompiler=-U__GNUC__,-D__GNUC__=99").exits(2).says("refuses the host compiler");
    project.set("NVCC", "/nonexistent").run("").exits(2).says("cargo nvocc toolkit install");
    project.run("doctor").exits(2).says("cargo nvocc toolkit install");
    if !["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].iter().any(|dir| std::path::Path::new(dir).exists()) {
        project
            .set("NVCC", "")
            .set("PATH", "/nonexistent")
            .set("CUDA_HOME", "/no/cuda")
            .set("CUDA_PATH", "")
            .set("CUDA_ROOT", "");
        project.run("").exits(2).says("CUDA_HOME (/no/cuda)").says("/usr/local/cuda");
    }
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

fn eventually(condition: impl Fn() -> bool) {
    assert!((0..3000).any(|_| condition() || {
        std::thread::sleep(Duration::from_millis(20));
        false
    }));
}

#[test]
fn an_interrupt_leaves_no_compiler_running() {
    for (signal, body) in [("INT", "sleep 600 & echo $! > PID; wait"), ("KILL", "echo $$ > PID; exec sleep 600")] {
        let mut project = project();
        let pid = project.home.path().join("pid");
        let fake = project.script("fake", &body.replace("PID", &pid.display().to_string()));
        let mut child = project.set("NVOCC_LAUNCHER", &fake).set("TMPDIR", "..").command(BINARY).spawn().unwrap();
        eventually(|| std::fs::read_to_string(&pid).is_ok_and(|pid| pid.ends_with('\n')));
        project.sh(&format!("kill -{signal} {}", child.id()));
        assert!(!child.wait().unwrap().success());
        eventually(|| !is_running(&project.read("../pid")));
        project.set("NVOCC_LAUNCHER", "").run("").exits(0);
    }
}

#[test]
fn a_full_disk_or_a_folder_that_cannot_be_written() {
    let mut project = Project::with(&[("k.log", &log("k", 80, 64, 0, 0)), ("k.cu", SMALL), ("file", "")]);
    project.run("k.log --output /dev/full").exits(2).says("No space left");
    project.sh("$NVOCC k.log > /dev/full; [ $? = 2 ]").says("cannot write the report");
    project.run("baseline k.log").exits(0);
    let baseline = project.read("nvocc-baseline.json");
    project.write("k.log", log("k", 80, 32, 0, 0));
    project.sh("trap '' XFSZ; ulimit -f 0; $NVOCC baseline k.log; [ $? = 2 ]").says("cannot write");
    assert_eq!(project.read("nvocc-baseline.json"), baseline);
    assert_eq!(project.sh("ls -A").stdout.lines().count(), 4);
    // Root can write to any folder, but nobody can write below a file.
    project.run("k.log --output file/report.json").exits(2).says("cannot write");
    project
        .set("NVOCC_CACHE_DIR", "file/cache")
        .run("k.cu --arch 80")
        .exits(2)
        .says("cannot write to the cache")
        .says("--no-cache");
    project.run("k.cu --arch 80 --no-cache").exits(0);
    project
        .set("NVOCC_CACHE_DIR", "")
        .set("XDG_CACHE_HOME", "file")
        .run("k.cu --arch 80")
        .exits(0)
        .says("cannot write to the cache");
}

#[test]
fn a_check_writes_nothing_into_the_checkout() {
    let project = Project::package("read-only", "", "");
    project.write("k.cu", SMALL);
    let listing = || project.sh("find . -printf '%p %T@\\n' | sort").stdout;
    let before = listing();
    project.run("--arch 80").exits(0);
    assert_eq!(listing(), before);
}

#[test]
fn an_interrupted_install_leaves_no_toolkit() {
    let mut project = project();
    let pip = project.script("bin/python3", "case \"$*\" in *--help) exit 0;; esac; while [ \"$1\" != --target ]; do shift; done; mkdir -p $2/nvidia/cu13/bin; touch $2/nvidia/cu13/bin/nvcc; kill -9 $$");
    let path = format!("{}:{}", pip.trim_end_matches("/python3"), std::env::var("PATH").unwrap());
    project
        .set("PATH", &path)
        .run("toolkit install")
        .exits(2)
        .says("cannot install CUDA 13.0.2")
        .says("License Agreement");
    assert_eq!(project.sh("ls -A ../cache/toolkits").stdout, "");
    project.run("toolkit install 12.4").exits(2).says("conda-forge");
    project.run("toolkit install ../x").exits(2).says("not a toolkit version");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::with(&[(
        "k.log",
        &(0..5000).map(|index| log(&format!("k{index}"), 80, 32, 0, 0)).collect::<String>(),
    )]);
    let ran = project.sh("($NVOCC k.log --all; echo $? > code) | head -n 1");
    assert_eq!((ran.stderr.as_str(), project.read("code").as_str()), ("", "0\n"));
}

#[test]
fn odd_paths_and_link_loops() {
    let mut project = project();
    project.dir.push("a b'c\"d$(x),é");
    project.write("-k ü;`x`.cu", format!("#include \"h.h\"\n{SMALL}"));
    project.write("in clude,$x/h.h", "");
    project.write("nvocc.toml", "include = ['in clude,$x']");
    project.sh("ln -s . loop; ln -s self self");
    assert_eq!(figures(&project.json("", 0), "unit line"), ["-k ü;`x`.cu 2"]);
    assert_eq!(project.json("check .", 0)["kernels"], project.json("", 0)["kernels"]);
    project.run("check self").exits(2).says("symbolic links");
}

#[test]
fn a_compile_error_is_said_once() {
    let project = Project::with(&[
        ("k.cu", "#include \"part.cu\"\n#error broken"),
        ("part.cu", SMALL),
        ("nvocc.toml", "archs = 90\n[[budget]]\nmax-spill = 0"),
    ]);
    project.run("check").exits(2).says("#error broken").omits("not measured").says("; 1 failure");
    let report = project.json("check", 2);
    assert_eq!(findings(&report), [""; 0]);
    assert!(list(&report, "inputs").iter().all(|input| input["state"] == "not-measured"), "{report}");
}
