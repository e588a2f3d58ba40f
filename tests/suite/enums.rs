//! Enum arguments by name, which only a source has.

use crate::support::*;

const SOURCE: &str = "#define BASE 13
    enum Type { Q4_0 = 2, Q6_K = BASE + 1 };
    namespace ns { enum class Op : char { Add = -1, Mul }; }
    template <Type type, ns::Op op> __global__ void mul(float* p) { p[0] *= type; }
    template __global__ void mul<Q4_0, ns::Op::Mul>(float*);
    template __global__ void mul<Q6_K, ns::Op::Add>(float*);";
const LABEL: &str = "mul<Q6_K, ns::Op::Add>";
const NAME: &str = "mul<(Type)14, (ns::Op)-1>";

fn config(pattern: &str) -> String {
    format!("archs = 90\n[[budget]]\nkernels = '{pattern}'\nmax-registers = 2")
}

#[test]
fn people_see_the_name_and_programs_the_number() {
    let project = Project::with(&[("k.cu", SOURCE), ("nvocc.toml", &config(LABEL))]);
    project.run("check k.cu --all").exits(1).says(&format!("`{LABEL}`")).says("mul<Q4_0, ns::Op::Mul>").omits("(Type)");
    let report = project.json("check k.cu", 1);
    assert_eq!(kernel(&report, NAME)["label"], LABEL);
    assert_eq!(figures(&report, "name").len(), 2);
    assert_eq!(list(&report, "findings")[0]["kernel"], NAME);
    project.write("saved.json", report.to_string());
    project.run("check saved.json").exits(1).says(&format!("`{LABEL}`")).says("max-registers");
    project.run(&format!("explain '{LABEL}' k.cu")).exits(0).says(LABEL);

    project.write("nvocc.toml", config("mul<14, *>"));
    project.nvcc("-cubin -arch=sm_90 k.cu");
    assert_eq!(figures(&project.json("check k.cubin", 1), "name"), figures(&report, "name"));
    project.run("baseline k.cu").exits(0);
    assert!(!project.read("nvocc-baseline.json").contains("Q6_K"));
}

#[test]
fn the_helper_selects_by_name_and_generates_the_number() {
    let project = Project::package("enums", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    project.write("k.cu", SOURCE);
    project.write("nvocc.toml", config(LABEL));
    project.cargo("build").exits(101).says(&format!("error[max-registers]: `{LABEL}`"));
    project.write("nvocc.toml", "archs = 90");
    assert!(crate::launchers::generated(&project, "build").contains(&format!("name: {NAME:?}")));
}
