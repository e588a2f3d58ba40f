//! The architectures that a command line compiles for.

use nvocc_core::Arch;

use super::{CommandLine, Role};

/// PTX for one architecture, and what is made of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub ptx: Arch,
    /// `None` where the PTX itself is shipped.
    pub machine_code: Option<Arch>,
}

/// Empty where the line leaves it to nvcc, or says `native` or `all`.
pub fn targets(line: &CommandLine) -> Vec<Target> {
    let mut found = Vec::new();
    for specification in line.values(Role::GenerateCode) {
        if let Some((arch, codes)) = specification.split_once(",code=") {
            add(&mut found, arch.trim_start_matches("arch="), codes);
        }
    }
    if let Some(arch) = line.value(Role::Architecture) {
        let codes: Vec<&str> = line.values(Role::Code).collect();
        let by_default = format!("{arch},{}", arch.replace("sm_", "compute_"));
        add(&mut found, arch, &if codes.is_empty() { by_default } else { codes.join(",") });
    }
    found.sort();
    found.dedup();
    found
}

fn add(found: &mut Vec<Target>, arch: &str, codes: &str) {
    let Ok(ptx) = arch.parse() else { return };
    for code in codes.split([',', '[', ']', '"', '\\']).filter(|code| !code.is_empty()) {
        let machine_code = code.strip_prefix("sm_").or_else(|| code.strip_prefix("lto_"));
        found.push(Target { ptx, machine_code: machine_code.and_then(|number| number.parse().ok()) });
    }
}
