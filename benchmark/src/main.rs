//! Measures every speed target in one run: `cargo run -p nvocc-benchmark [-- CASE...]`. Unix only.
//!
//! It needs an idle machine, pip, make, and nvcc in NVCC. docs/performance.md describes each case.

mod budgets;
mod cases;
mod launches;
mod machine_code;
mod shared_cache;
mod simulate;
mod stopwatch;
mod watch;
mod workload;

use std::process::ExitCode;

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names = cases::ALL.map(|(name, _)| name);
    if wanted.iter().any(|name| !names.contains(&name.as_str())) || std::env::var_os("NVCC").is_none() {
        eprintln!("set NVCC, for example to $(cargo nvocc toolkit install), and name any of: {}", names.join(", "));
        return ExitCode::from(2);
    }
    let workload = workload::Workload::prepare();
    println!("| case | ours | compared with | ratio | target |\n|---|---|---|---|---|");
    cases::ALL
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|own| own == name))
        .for_each(|(_, case)| case(&workload));
    ExitCode::SUCCESS
}
