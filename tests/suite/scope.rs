//! A run looks only where it must, and takes from other tools only what they really say.

use crate::build::{sized, sizes};
use crate::support::*;

#[test]
fn a_folder_that_cannot_be_listed_is_an_input_and_no_failure() {
    let project = Project::with(&[("k.cu", SMALL), ("data/other.cu", SMALL)]);
    // Root can list any folder, unless it gives that up.
    let check = "chmod 000 data; [ $(id -u) != 0 ] || as='setpriv --bounding-set=-dac_override,-dac_read_search'; \
                 $as $NVOCC check --arch 80; status=$?; chmod 755 data; exit $status";
    project.sh(check).says("data/ was not measured");
    project.write("nvocc.toml", "sources = 'k.cu'");
    project.sh(check).omits("incomplete-check");
}

#[test]
fn a_database_has_every_spelling_of_targets() {
    let project = Project::with(&[("k.cu", SMALL)]);
    for (flags, some) in [
        ("-gencode arch=compute_100f,code=sm_100", &["sm_100"][..]),
        ("-arch=all-major -gencode arch=compute_86,code=sm_86", &["sm_80", "sm_86", "sm_90"]),
        ("--gpu-architecture compute_80 --gpu-code sm_80,sm_89", &["sm_80", "sm_89"]),
        ("-gencode=code=sm_86,arch=compute_80", &["sm_86"]),
    ] {
        let entry = serde_json::json!([{ "directory": project.dir, "file": "k.cu", "command": format!("nvcc {flags} -c k.cu") }]);
        project.write("compile_commands.json", entry.to_string());
        let archs = figures(&project.json("compile_commands.json", 0), "arch");
        assert!(some.iter().all(|arch| archs.iter().any(|own| own.starts_with(arch))), "{flags}: {archs:?}");
    }
}

#[test]
fn an_option_of_a_newer_toolkit_keeps_its_value() {
    use nvocc_engine::nvcc::{CommandLine, Role};
    for line in ["--fmax-errors 5 -c k.cu", "--not-invented-yet 5 -c k.cu"] {
        assert_eq!(Vec::from_iter(CommandLine::parse(line.split(' ')).values(Role::Input)), ["k.cu"], "{line}");
    }
}

#[test]
fn diff_says_when_it_cannot_know_and_does_not_mind_gits_warnings() {
    let rules = |size| format!("k.ptx: k.cu\n\tnvcc -ptx -arch=sm_80 -DN={size} k.cu\n");
    let project = Project::with(&[("Makefile", &rules(16)), ("k.cu", &sized("k", "N"))]);
    project.sh(&format!("{COMMIT}; git config core.fsyncObjectFiles true"));
    project.run("build --exec -- make").exits(0);
    project.run("diff --rev HEAD").exits(0).says("no kernel changed");
    project.write("Makefile", rules(32));
    assert_eq!(sizes(&project.json("build --exec -- make -B", 0)), ["k 32"]);
    project.run("diff --rev HEAD").exits(0).omits("no kernel changed").says("despite the changes to Makefile");
}

#[test]
fn baselines_that_are_written_at_once_are_both_kept() {
    let project = Project::with(&[("Cargo.toml", "[workspace]\nmembers = ['a', 'b']"), ("nvocc.toml", "archs = 80")]);
    for name in ["a", "b"] {
        project.write(
            &format!("{name}/Cargo.toml"),
            format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'"),
        );
        project.write(&format!("{name}/src/lib.rs"), "");
        project.write(&format!("{name}/k.cu"), sized(name, "16"));
    }
    for _ in 0..20 {
        project.sh("rm -f nvocc-baseline.json; $NVOCC baseline -p a & $NVOCC baseline -p b; wait");
        assert_eq!(project.read("nvocc-baseline.json").matches("k.cu").count(), 2);
    }
}

#[test]
fn a_name_in_the_source_is_no_fault_of_the_compiler() {
    let project = Project::with(&[("k.cu", "__global__ void k(int* a) { *a = particles_killed; }")]);
    project.run("--arch 80").exits(2).says("particles_killed").omits("out of memory");
}

#[test]
fn only_cargos_own_registry_holds_dependencies() {
    let project = Project::new();
    let dir = "registry/src/mine";
    project.add_package(dir, "not-a-dependency", "HELPER", "nvocc_build::Build::new().check();", "[workspace]");
    project.write(&format!("{dir}/k.cu"), sized("k", "16"));
    project.write(&format!("{dir}/nvocc.toml"), "archs = 80\n[[budget]]\nmax-shared = 8");
    project.sh(&format!("cp Cargo.lock {dir}; cd {dir}; ! cargo build")).says("max-shared");
}
