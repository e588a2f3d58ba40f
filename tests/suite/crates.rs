//! `build` on published crates as they are, against NVIDIA's own readers. Each takes minutes to an hour.
//!
//! They need `toolkit install --with cublas,curand,nvrtc,cuobjdump`. With `NVOCC_CRATES_DIR` set, the crates are kept
//! in that folder, so a second run compiles nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_engine::files;
use regex::Regex;
use serde_json::Value;

use crate::reference::published;
use crate::support::*;

fn fetch(name: &str, version: &str) -> Project {
    let kept = std::env::var_os("NVOCC_CRATES_DIR").map(|dir| Path::new(&dir).join(format!("{name}-{version}")));
    let mut project =
        if kept.as_ref().is_some_and(|dir| dir.exists()) { Project::new() } else { published(name, version) };
    if let Some(dir) = kept {
        project.sh(&format!("test -e '{0}' || {{ mkdir -p '{0}' && cp -a . '{0}'; }}", dir.display()));
        project.dir = dir;
    }
    let target = project.dir.join("target");
    project.set("CARGO_TARGET_DIR", target.to_str().unwrap());
    project
}

/// The libraries and PTX that the build scripts made. A library with a device link counts by that link.
fn shipped_files(project: &Project) -> Vec<PathBuf> {
    let mut shipped = Vec::new();
    for script in files::children(&project.dir.join("target/nvocc/target/debug/build")) {
        let made = files::walk(&script.join("out"), &mut |dir| !dir.ends_with("CMakeFiles")).files;
        let ending =
            |end: &str| made.iter().filter(|path| path.to_string_lossy().ends_with(end)).cloned().collect::<Vec<_>>();
        let links = ending("_dlink.o");
        shipped.extend(if links.is_empty() { ending(".a") } else { links });
        shipped.extend(ending(".ptx"));
    }
    shipped
}

/// `symbol registers` of each kernel, by ptxas for PTX and by cuobjdump for the rest.
fn by_nvidias_tools(project: &Project) -> BTreeSet<String> {
    let pattern = r"entry function '(\S+)'(?s:.*?)Used (\d+) registers|Function (\S+):\n +REG:(\d+) .*CONSTANT\[0\]";
    let (pattern, mut kernels) = (Regex::new(pattern).unwrap(), BTreeSet::new());
    for path in shipped_files(project) {
        let (tool, options) = if files::has_extension(&path, "ptx") {
            ("ptxas", "-v -arch sm_86 -o /dev/null")
        } else {
            ("cuobjdump", "-res-usage")
        };
        let ran = Ran::of(project.command(NVCC.with_file_name(tool)).args(options.split(' ')).arg(&path));
        for found in pattern.captures_iter(&(ran.stdout + &ran.stderr)) {
            let (_, [symbol, registers]) = found.extract();
            kernels.insert(format!("{symbol} {registers}"));
        }
    }
    kernels
}

/// Checks the crate with one command, and tunes the kernel of that name.
fn check(name: &str, version: &str, tuned: &str) -> Value {
    let project = fetch(name, version);
    let report = project.json("build --features cuda --arch 86", 0);
    let (ours, theirs) = (BTreeSet::from_iter(figures(&report, "symbol registers")), by_nvidias_tools(&project));
    let differing: Vec<_> = ours.symmetric_difference(&theirs).take(6).collect();
    assert!(!ours.is_empty() && differing.is_empty(), "{differing:#?}");
    assert!(
        list(&report, "kernels").iter().all(|kernel| kernel["file"].is_string() && kernel["spill_stores"].is_number())
    );
    println!("{name}: {} kernels, {} distinct, agree", list(&report, "kernels").len(), ours.len());

    let tuning = project.json(&format!("tune '{tuned}' --block-size 256"), 0);
    assert_eq!(tuning["current"][0]["registers"], kernel(&report, tuned)["registers"]);
    assert!(!list(&tuning, "candidates").is_empty());
    report
}

#[test]
#[ignore = "slow"]
fn dfdx() {
    let report = check("dfdx", "0.13.0", "roll_fwd_f64");
    let units = BTreeSet::from_iter(figures(&report, "unit"));
    let measured = list(&report, "inputs").iter().filter(|input| input["state"] == "measured").count();
    assert_eq!((list(&report, "kernels").len(), measured), (493, 49), "in {} files", units.len());
}

#[test]
#[ignore = "slow"]
fn risc0_sys() {
    check("risc0-sys", "1.5.0", "sha_fold");
}

#[test]
#[ignore = "slow"]
fn mistralrs_paged_attn() {
    check("mistralrs-paged-attn", "0.8.1", "copy_blocks_kernel_f32");
}

#[test]
#[ignore = "slow"]
fn whisper_rs_sys() {
    check("whisper-rs-sys", "0.15.0", "argmax_f32");
}
