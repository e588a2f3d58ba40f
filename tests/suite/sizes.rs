//! The limits that the manual states, for each way in.

use crate::support::*;

const MIB: usize = 1 << 20;

/// Each file that names one kernel, with the arguments that read it.
fn inputs(symbol: &str) -> [(&'static str, String, &'static str); 6] {
    let listing =
        format!("arch = sm_90\n Function {symbol}:\n  REG:8 STACK:0 SHARED:0 LOCAL:0 CONSTANT[0]:528 TEXTURE:0\n");
    let ptx = format!(".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry {symbol}() {{ ret; }}\n");
    let report = format!(r#"{{"schema_version": 1, "kernels": [{{"symbol": "{symbol}"}}]}}"#);
    let baseline = format!(r#"{{"baseline_version": 3, "kernels": [{{"unit": "k.log", "kernel": "{symbol}"}}]}}"#);
    [
        ("ptxas.log", log("k", 90, 8, 0, 0) + &log(symbol, 90, 8, 0, 0), "check ptxas.log"),
        ("cuobjdump.log", log("k", 90, 8, 0, 0) + &listing, "check cuobjdump.log"),
        ("k.ptx", ptx, "check k.ptx"),
        ("report.json", report.clone(), "check report.json"),
        ("old.json", report, "diff old.json old.json"),
        ("nvocc-baseline.json", baseline, "check k.log"),
    ]
}

#[test]
fn a_symbol_past_the_limit_is_refused() {
    for (bytes, limit) in [(MIB + 1, "limit of 1 MiB"), (3 * MIB, "than the limit of")] {
        for (file, content, arguments) in inputs(&"k".repeat(bytes)) {
            let project = Project::with(&[(file, &content), ("k.log", &log("k", 90, 8, 0, 0))]);
            project.run(arguments).exits(2).says(limit);
        }
    }
    Project::with(&[("k.log", &log(&"k".repeat(MIB), 90, 8, 0, 0))]).run("check k.log").exits(0);
}

#[test]
fn only_a_line_of_figures_has_a_limit() {
    let with_line = |start: &str| {
        let line = start.to_owned() + &" ".repeat(2 * MIB + 1 - start.len());
        Project::with(&[("k.log", &format!("{line}\n{}", log("k", 90, 8, 0, 0)))]).run("check k.log")
    };
    with_line("progress").exits(0);
    with_line("ptxas info    : Used 8 registers").exits(2).says("limit of 2 MiB");
    with_line("nvlink info    : used 8 registers").exits(2).says("limit of 2 MiB");
}

#[test]
fn a_pipe_has_the_limit_of_a_file() {
    let script = "yes | $NVOCC calc --device-query - --registers 32; [ $? = 2 ]";
    Project::new().sh(script).says("limit of 4 MiB");
}
