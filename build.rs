//! Compiles the libraries that `record` and `simulate` put into a program. The command embeds them, because
//! `cargo install` installs no library.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const RECORDER: &str = "src/trace/injected";
const STAND_IN: &str = "src/simulate/stand_in";

fn main() {
    println!("cargo::rerun-if-changed={RECORDER}");
    println!("cargo::rerun-if-changed={STAND_IN}");
    println!("cargo::rustc-check-cfg=cfg(can_trace)");
    // NVIDIA's driver exists for these alone.
    let has_driver = matches!(variable("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64");
    if !has_driver || !variable("TARGET").ends_with("-linux-gnu") {
        return;
    }
    write_exports();
    compile(RECORDER, "nvocc_trace");
    compile(STAND_IN, "nvocc_cuda");
    println!("cargo::rustc-cfg=can_trace");
}

fn write_exports() {
    let list = std::fs::read_to_string(format!("{STAND_IN}/functions.txt")).expect("cannot read the list of functions");
    let names: Vec<&str> = list.lines().filter(|line| !line.starts_with('#')).collect();
    let path = PathBuf::from(variable("OUT_DIR")).join("exports.rs");
    std::fs::write(path, format!("exports! {{\n{}\n}}\n", names.join("\n"))).expect("cannot write to OUT_DIR");
}

fn compile(sources: &str, name: &str) {
    let target = variable("TARGET");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name", name, "--target", &target]);
    rustc.args(["-Copt-level=3", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]);
    // A library's threads and exit handlers must outlive a `dlclose`.
    rustc.arg("-Clink-arg=-Wl,-z,nodelete");
    rustc.args(linker_flags());
    rustc.arg(format!("{sources}/mod.rs")).arg("--out-dir").arg(variable("OUT_DIR"));
    let status = rustc.status().expect("cannot run rustc");
    assert!(status.success(), "cannot compile {sources} for {target}; a cross build needs that target's linker");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// What a cross build needs. Other flags, such as sanitizers and coverage, must stay out of other people's programs.
fn linker_flags() -> Vec<String> {
    let mut flags = Vec::new();
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        flags.push(format!("-Clinker={linker}"));
    }
    for flag in variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f') {
        let option = flag.strip_prefix("-C").unwrap_or(flag);
        if option.starts_with("linker") || option.starts_with("link-arg") {
            flags.push(format!("-C{option}"));
        }
    }
    flags
}
