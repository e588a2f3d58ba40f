//! Whether modules load, absent and empty kernels, wheels and Triton's metadata.

use std::io::Write;

use serde_json::Value;

use crate::support::*;

const OTHER: &str = "extern \"C\" __global__ void other(float* p) { p[1] = 2; }\n";
const NONE: [&str; 0] = [];

/// `unit arch code` for each answer that no other module stands in for, sorted.
fn loads(report: &Value) -> Vec<String> {
    let mut rows = Vec::new();
    for module in list(report, "modules") {
        for load in list(module, "loads").iter().filter(|load| load["has_alternative"] == false) {
            rows.push(format!("{} {} {}", module["unit"], load["arch"], load["code"]).replace('"', ""));
        }
    }
    rows.sort();
    rows
}

fn ptx(version: &str, arch: u32) -> String {
    format!(".version {version}\n.target sm_{arch}\n.address_size 64\n.visible .entry idle() {{ ret; }}\n")
}

fn write_wheel(project: &Project, name: &str, members: &[&str]) {
    let mut wheel = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for member in members {
        wheel.start_file(format!("pkg/{member}"), zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(&project.bytes(member)).unwrap();
    }
    project.write(name, wheel.finish().unwrap().into_inner());
}

#[test]
fn a_binary_is_answered_for_each_gpu_also_from_its_saved_report() {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "gpus = ['T4', 'RTX 3090', 'H100']")]);
    project.nvcc("-c -arch=sm_80 k.cu");
    let report = project.json("check k.o", 1);
    assert_eq!(loads(&report), ["k.o sm_75 nothing", "k.o sm_86 machine-code", "k.o sm_90 jit"]);
    assert_eq!(findings(&report), ["error cannot-load"]);
    project.run("check k.o").exits(1).says("sm_90 (H100): JIT; needs driver").says("cannot load on sm_75 (Tesla T4)");
    project.write("saved.json", report.to_string());
    assert_eq!(loads(&project.json("check saved.json", 1)), loads(&report));
    project.write("nvocc.toml", "gpus = 'RTX 3090'");
    assert_eq!(loads(&project.json("check saved.json", 0)), ["k.o sm_86 machine-code"]);
    project.write("nvocc.toml", "gpus = 'RTX 3090'\ndriver = '11.8'");
    project.run("check k.o").exits(1).says("needs a driver for CUDA 1");
    assert_eq!(figures(&project.json("check k.cu", 0), "arch"), ["sm_86"]);
}

#[test]
fn ptx_needs_the_driver_of_its_version() {
    let project = Project::with(&[("new.ptx", &ptx("8.7", 90)), ("old.ptx", &ptx("7.0", 80))]);
    project.run("check new.ptx").exits(0).says("sm_90: JIT; needs driver 12.8 (570) or later");
    project.write("nvocc.toml", "driver = '12.4'");
    project.run("check new.ptx").exits(1).says("CUDA 12.8 (570)");
    project.run("check new.ptx old.ptx").exits(0);
    project.write("nvocc.toml", "archs = 80");
    project.run("check new.ptx").exits(1).says("cannot load on sm_80");
    for arguments in ["check new.ptx old.ptx", "check new.ptx old.ptx --arch 80"] {
        assert_eq!(loads(&project.json(arguments, 0)), ["old.ptx sm_80 jit"]);
    }
}

#[test]
fn files_with_the_same_kernels_are_alternatives_across_shards() {
    // Its symbol differs in each cubin.
    let unnamed = "namespace { __global__ void k(float* p) { *p = 1; } } void run() { k<<<1, 1>>>(0); }";
    let project = Project::with(&[("k.cu", unnamed), ("o.cu", OTHER), ("nvocc.toml", "archs = [80, 90]")]);
    project.sh("mkdir d; for a in 80 90; do $NVCC -cubin -arch=sm_$a k.cu -o d/k$a.cubin; done");
    let expected = ["d/k80.cubin sm_80 machine-code", "d/k90.cubin sm_90 machine-code"];
    assert_eq!(loads(&project.json("check d --deny-warnings", 0)), expected);
    let merged = |code| {
        project.sh("for k in 1 2; do $NVOCC check d --shard $k/2 --format json > $k.json || exit; done");
        project.json("check 1.json 2.json", code)
    };
    assert_eq!(loads(&merged(0)), expected);
    project.nvcc("-cubin -arch=sm_90 o.cu -o d/o90.cubin");
    assert_eq!(findings(&merged(1)), ["error cannot-load"]);
    project.sh("rm nvocc.toml");
    assert_eq!(findings(&project.json("check 1.json 2.json", 1)), ["error cannot-load"]);
}

#[test]
fn what_a_program_may_load_in_another_way_is_no_error() {
    let main = format!("{SMALL}int main() {{ small<<<1, 256>>>(0); }}");
    let project = Project::with(&[("k.cu", &main), ("k.ptx", &ptx("8.0", 90)), ("main.c", "int main() {}")]);
    project.sh("$NVCC -arch=sm_80 -rdc=true k.cu -o linked -L$(dirname $NVCC)/../lib");
    project.sh("ld -r -z noexecstack -b binary k.ptx -o data.o && gcc main.c data.o -o holder");
    project.write("nvocc.toml", "archs = [80, 90]");
    assert_eq!(loads(&project.json("check linked", 0)), ["linked sm_80 machine-code", "linked sm_90 jit"]);
    project.run("check holder").exits(0).says("may not load on sm_80").says("incomplete:");
}

#[test]
fn a_build_fails_only_where_its_architectures_are_fixed() {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "archs = [80, 90]")]);
    project.write("Makefile", "k.cubin: k.cu\n\tnvcc -cubin -arch=sm_80 k.cu\n");
    let report = project.json("build --exec -- make -B", 1);
    assert_eq!(findings(&report), ["error cannot-load"]);
    assert_eq!(loads(&report), ["k.cu sm_80 machine-code", "k.cu sm_90 nothing"]);
    assert_eq!(loads(&project.json("check", 1)), loads(&report));

    project.write("Makefile", "k.cubin: k.cu\n\tnvcc -cubin -arch=sm_$(CUDA_COMPUTE_CAP) k.cu\n");
    let report = project.json("build --exec -- make -B", 0);
    assert_eq!(findings(&report), ["warning incomplete-check"]);
    assert_eq!(loads(&report), ["k.cu sm_80 machine-code", "k.cu sm_90 unknown"]);
}

#[test]
fn a_database_gives_the_driver_only_of_the_toolkit_at_hand() {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "archs = [80, 90]\ndriver = '11.8'")]);
    let check = |nvcc: &str, flags: &str, code| {
        let entry =
            serde_json::json!([{ "directory": ".", "file": "k.cu", "command": format!("{nvcc} -c {flags} k.cu") }]);
        project.write("compile_commands.json", entry.to_string());
        findings(&project.json("check compile_commands.json", code))
    };
    assert_eq!(check(NVCC.to_str().unwrap(), "-arch=sm_80", 1), ["error cannot-load"]);
    assert_eq!(check("/elsewhere/nvcc", "-arch=sm_80", 0), ["warning cannot-load"]);
    project.write("nvocc.toml", "archs = [80, 90]");
    assert_eq!(check("nvcc", "-arch=sm_90", 1), ["error cannot-load"]);
    assert_eq!(check("nvcc", "-arch=native", 0), NONE);
}

#[test]
fn the_helper_answers_for_what_it_ships() {
    let mut project = Project::package("demo", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    project.write("k.cu", SMALL);
    project.write("hopper.cu", OTHER);
    let when = "[[when]]\narchs = '>=sm_90'\nsources = 'hopper.cu'";
    project.write("nvocc.toml", format!("gpus = ['A100', 'H100']\noutput = 'cubin'\n{when}"));
    project.cargo("check").exits(0);
    let expected = ["hopper.cu sm_90 machine-code", "k.cu sm_80 machine-code", "k.cu sm_90 machine-code"];
    assert_eq!(loads(&project.json("check", 0)), expected);

    project.write("nvocc.toml", format!("gpus = ['A100', 'H100']\nbuild-archs = 90\n{when}"));
    project.cargo("check").exits(101).says("(`small`) of k.cu cannot load on sm_80 (A100)").omits("`other`");
    project.run("check").exits(1).says("add sm_80 to `build-archs`");

    // A developer's build for one GPU.
    project.write("nvocc.toml", "gpus = ['A100', 'H100']\ndriver = '11.8'");
    project.set("CUDA_COMPUTE_CAP", "90").cargo("check").exits(0).says("cannot load on sm_90").omits("on sm_80");
}

#[test]
fn an_absent_kernel_is_found_in_a_source_and_in_its_fatbin() {
    let project = Project::with(&[("k.cu", &format!("#if __CUDA_ARCH__ >= 800\n{SMALL}#endif\n"))]);
    project.nvcc("-fatbin k.cu -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80");
    for input in ["k.cu --arch 75,80", "k.fatbin"] {
        project.run(input).exits(0).says("note[absent-kernel]: `small` does not exist on sm_75, only on sm_80");
    }
    assert_eq!(findings(&project.json("k.fatbin --arch 80,86", 0)), NONE);
}

#[test]
fn stubs_fold_by_family_and_do_not_widen_its_ranges() {
    let source = format!(
        "#include <cstdio>\n\
         template <int N> __global__ void tile(float* p, int n) {{\n\
         if constexpr (N == 0) {{ {} p[0] = sum; }} else {{ printf(\"no code for %d\", N); __trap(); }} }}\n\
         __global__ void nothing(float* p) {{}}\n\
         void run() {{ tile<0><<<9, 256>>>(0, 1); tile<1><<<9, 256>>>(0, 1); tile<2><<<9, 256>>>(0, 1); }}",
        pressure(30)
    );
    let project = Project::with(&[("k.cu", &source)]);
    project.nvcc("-cubin -arch=sm_80 -std=c++17 k.cu");
    let bodies = ["nothing empty", "tile<0> null", "tile<1> trap", "tile<2> trap"];
    assert_eq!(figures(&project.json("k.cubin", 0), "name body"), bodies);
    let report = project.json("k.cu --arch 80", 0);
    assert_eq!(figures(&report, "name body"), bodies);
    assert_eq!(findings(&report), ["note empty-kernel"; 2]);
    let row = format!("tile<*> ×3 sm_80 {} ", kernel(&report, "tile<0>")["registers"]);
    project.run("k.cu --arch 80").exits(0).says("one of 2 instantiations").says(&row);
}

#[test]
fn a_wheel_is_read_like_an_archive() {
    let project = Project::with(&[("k.cu", SMALL), ("o.cu", OTHER), ("k.ptx", &ptx("8.0", 80)), ("a.py", "pass")]);
    project.sh("$NVCC -c -Xcompiler -fPIC -arch=sm_80 k.cu o.cu && g++ -shared k.o -o k.so && ar rc o.a o.o");
    write_wheel(&project, "dist/demo.whl", &["a.py", "k.so", "o.a", "k.ptx"]);
    let report = project.json("check dist", 0);
    assert_eq!(figures(&report, "name arch"), ["idle sm_80", "other sm_80", "small sm_80"]);
    project.run("check dist/demo.whl -v").exits(0).says("dist/demo.whl(pkg/o.a/o.o)");

    project.sh("head -c 2000 k.so > cut.so; head -c 2000 dist/demo.whl > cut.whl");
    project.run("check cut.whl").exits(2).says("the wheel is cut short or damaged");
    write_wheel(&project, "part.whl", &["cut.so", "k.so"]);
    project.run("check part.whl").exits(0).says("part.whl(pkg/cut.so) was not measured");
    write_wheel(&project, "pure.whl", &["a.py"]);
    project.run("check pure.whl").exits(2).says("holds no cubin");
    project.write("nvocc.toml", "gpus = 'T4'");
    project.run("check dist/demo.whl").exits(1).says("3 kernels").says("cannot load on sm_75");
}

#[test]
fn a_triton_kernel_gets_the_launch_beside_it() {
    let source = "extern \"C\" __global__ void mm(float* p) { extern __shared__ float s[]; *p = s[threadIdx.x]; }";
    let project = Project::with(&[("k.cu", source)]);
    project.sh("mkdir t; $NVCC -ptx -arch=sm_90 k.cu -o t/mm.ptx; $NVCC -cubin -arch=sm_90 t/mm.ptx -o t/mm.cubin");
    project.write("t/mm.json", r#"{"name": "mm", "num_warps": 8, "shared": 65536, "num_ctas": 2}"#);
    write_wheel(&project, "t.whl", &["t/mm.ptx", "t/mm.cubin", "t/mm.json"]);
    for input in ["t", "t/mm.ptx", "t/mm.cubin t/mm.json t/mm.ptx", "t.whl"] {
        let report = project.json(&format!("check {input}"), 0);
        let at = &kernel(&report, "mm")["occupancy"];
        let shape = ["block_size", "dynamic_shared", "cluster_size", "blocks_per_sm"].map(|field| at[field].as_u64());
        assert_eq!((shape, list(&report, "kernels").len()), ([256, 65536, 2, 3].map(Some), 1), "{input}");
        assert_eq!(findings(&report), NONE, "{input}");
    }
    project.write("t/mm.json", r#"{"name": "mm", "num_warps": 4, "shared": 300000}"#);
    project.run("check t").exits(1).says("cannot-launch").says("t/mm.json");
    project.write("t/mm.json", r#"{"num_warps": "many"}"#);
    project.run("check t").exits(2).says("t/mm.json is not Triton's metadata");
}
