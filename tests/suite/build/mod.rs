//! `build`, in front of builders that know nothing of us.

mod folders;
mod remembered;
mod shipped;
mod stale;
mod unaided;
mod watching;

use crate::support::*;

/// A crate whose build script runs a line of shell. It tells cargo of the file `list`, and of no source.
pub fn scripted(name: &str, line: &str) -> Project {
    let script = format!(
        "println!(\"cargo:rerun-if-changed=list\");\n\
         assert!(std::process::Command::new(\"sh\").args([\"-ec\", {line:?}]).status().unwrap().success());"
    );
    let project = Project::package(name, "", &script);
    project.write("list", "");
    project
}

/// A kernel whose static shared memory shows which source and flags it was compiled from.
pub fn sized(name: &str, bytes: &str) -> String {
    format!(
        "extern \"C\" __global__ void {name}(int* p) {{ __shared__ volatile char s[{bytes}]; s[*p] = 1; *p = s[p[1]]; }}\n"
    )
}

pub fn sizes(report: &serde_json::Value) -> Vec<String> {
    figures(report, "name static_shared")
}

/// What `check` makes of the sources without the records of an earlier `--exec`.
fn unrecorded_check(project: &Project, arguments: &str) -> serde_json::Value {
    project.sh("rm -rf ../cache/watched");
    project.json(arguments, 0)
}

fn tight() -> String {
    heavy("tight", 60, "__launch_bounds__(1024, 2)")
}

fn assert_reports_the_source(project: &Project, arguments: &str, unit: &str) {
    let fields = format!("{FIGURES} file line");
    let expected = figures(&project.json(&format!("check {unit} --arch 80"), 0), &fields);
    // The second time, everything is fresh.
    for _ in 0..2 {
        assert_eq!(figures(&project.json(arguments, 0), &fields), expected);
    }
}

#[test]
fn cudaforge_with_ptx_and_a_library() {
    let script = r#"let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        cudaforge::KernelBuilder::new().source_files(["src/k.cu"]).arg("-DNEEDED").build_ptx().unwrap();
        cudaforge::KernelBuilder::new().source_files(["src/lib.cu"]).build_lib(out.join("libk.a")).unwrap();"#;
    let project = Project::package("with-cudaforge", "cudaforge = '=0.1.6'", script);
    project.write("src/k.cu", format!("#ifndef NEEDED\n#error flags\n#endif\n{}", tight()));
    project.write("src/lib.cu", SMALL);
    let expected = figures(&project.json("check --arch 80 -- -DNEEDED", 0), FIGURES);
    assert_eq!(figures(&project.json("check --arch 80", 0), FIGURES), expected);
    assert_eq!(figures(&project.json("build --arch 80", 0), FIGURES), expected);
    project.write("nvocc.toml", "archs = [80, 90]\n[[budget]]\nmax-spill = 0");
    assert_eq!(
        figures(&project.json("build", 1), "package name arch line"),
        ["with-cudaforge small sm_80 1", "with-cudaforge tight sm_80 4", "with-cudaforge tight sm_90 4"]
    );
    project.run("build --write-baseline").exits(0);
    project.run("build").exits(0).says("2 excused");
}

#[test]
fn bindgen_cuda_finds_nvcc_on_the_path() {
    let project = Project::package(
        "with-bindgen",
        "bindgen_cuda = '=0.1.6'",
        "bindgen_cuda::Builder::default().build_ptx().unwrap();",
    );
    project.write("src/k.cu", tight());
    assert_reports_the_source(&project, "build --arch 80", "src/k.cu");
}

#[test]
fn cc_in_a_dev_profile_is_flagged_and_the_plain_build_stays_fresh() {
    let script = "cc::Build::new().cuda(true).cudart(\"none\").flag(\"-arch=sm_80\").file(\"a.cu\").compile(\"a\");";
    let project = Project::package("with-cc", "cc = '1'", script);
    project.write("a.cu", SMALL);
    project.cargo("build").exits(0);
    assert_eq!(findings(&project.json("build", 0)), ["warning unreliable-figures"]);
    project.run("build").exits(0).says("`cargo nvocc --release");
    assert_eq!(findings(&project.json("build --release", 0)), [""; 0]);
    project.cargo("build -v").exits(0).says("Fresh with-cc");
    assert!(project.sh("cp -a . ../copy && cd ../copy && $NVOCC build -q").stdout.contains("--> a.cu:1"));
    project.write("a.cu", "broken");
    project.write("build.rs", project.read("build.rs") + "\n");
    project.run("build").exits(2).says("a.cu(1): error");
}

#[test]
fn cmake_with_a_device_link() {
    if which::which("cmake").is_err() {
        return skip("cmake is not installed");
    }
    let lists = "cmake_minimum_required(VERSION 3.18)\nset(CMAKE_CUDA_ARCHITECTURES 80)\nproject(demo CUDA CXX)\nadd_executable(demo a.cu b.cu)\nset_target_properties(demo PROPERTIES CUDA_SEPARABLE_COMPILATION ON)";
    let caller = "extern __device__ float big(float*, int);\n__global__ void outer(float* p, int n) { p[0] = big(p, n); }\nint main() { outer<<<1, 1>>>(0, 0); }";
    let project = Project::with(&[
        ("CMakeLists.txt", lists),
        ("a.cu", caller),
        ("b.cu", &format!("__device__ float big(float* p, int n) {{ {} return sum; }}", pressure(90))),
        ("nvocc.toml", "rdc = true"),
    ]);
    assert_reports_the_source(&project, "build --exec -- sh -c 'cmake -B out && cmake --build out'", "a.cu");
}

#[test]
fn the_recording_nvcc_changes_no_output_and_no_artifact() {
    let project = Project::with(&[
        ("k.cu", &format!("{}__global__ void noisy() {{ int idle; }}", tight())),
        ("options", "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86"),
    ]);
    let script = "nvcc --version; nvcc -cubin -arch=sm_80 k.cu; nvcc -ptx -arch=sm_80 k.cu; nvcc -fatbin --options-file options k.cu; nvcc -c -arch=sm_80 k.cu; nvcc missing.cu; echo $?";
    project.write("run.sh", format!("({script}) > $1.txt 2>&1; cat k.cubin k.ptx k.fatbin > $1.bin; ls k* >> $1.txt"));
    project.sh("PATH=$(dirname $NVCC):$PATH sh run.sh plain");
    let report = project.json("build --exec -- sh run.sh watched", 0);
    assert_eq!(project.read("watched.txt"), project.read("plain.txt"));
    assert!(project.bytes("watched.bin") == project.bytes("plain.bin"));
    assert_eq!(figures(&report, FIGURES), figures(&unrecorded_check(&project, "k.cu --arch 80,86"), FIGURES));
}

fn linked_project(config: &str) -> Project {
    let caller = "extern __device__ float big(float*, int);\n__global__ void outer(float* p, int n) { p[0] = big(p, n); }\nvoid* use = (void*)outer;";
    Project::with(&[
        ("a.cu", &format!("{caller}\n{}void* keep = (void*)tight;", tight())),
        ("b.cu", &format!("__device__ float big(float* p, int n) {{ {} return sum; }}", pressure(90))),
        ("nvocc.toml", config),
    ])
}

#[test]
fn a_link_that_only_its_ptx_takes_to_the_wanted_architectures_is_judged_there() {
    let expected = figures(&linked_project("archs = [80, 90]\nrdc = true").json("", 0), FIGURES);
    let build = "nvcc -arch=sm_75 -dc a.cu b.cu && nvcc -arch=sm_75 -dlink a.o b.o";
    let project = linked_project(&format!("archs = [80, 90]\n[build]\nexec = '{build}'"));
    let mut found = figures(&project.json("", 0), FIGURES);
    found.retain(|row| !row.contains("sm_75"));
    assert_eq!(found, expected);
    assert_eq!(figures(&project.json("--arch 80,90", 0), FIGURES), expected);
}

#[test]
fn a_link_for_two_architectures_under_nvccs_own_threads() {
    let mut project = linked_project("archs = [80, 90]\nrdc = true\nflags = '-maxrregcount=32 --threads 4'");
    let fields = format!("{FIGURES} callee_spill_stores");
    let expected = figures(&project.json("", 0), &fields);
    let nvcc = "nvcc -t4 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    let libraries = NVCC.with_file_name("../lib");
    let script = format!("{nvcc} -maxrregcount=32 -dc a.cu b.cu && {nvcc} -dlink a.o b.o -L{}", libraries.display());
    assert_eq!(figures(&project.json(&format!("build --exec -- sh -c '{script}'"), 0), &fields), expected);
    assert_eq!(figures(&project.set("NVCC_APPEND_FLAGS", "-t4 -MD").json("", 0), &fields), expected);
}

#[test]
fn code_that_has_no_ptx_before_its_optimized_link() {
    let project = linked_project("archs = [80, 90]\nflags = '-maxrregcount=32 -dlto'");
    // nvlink in NVIDIA's wheels does not find libnvvm by itself.
    if !NVCC.with_file_name("../nvvm/lib64/libnvvm.so").exists() {
        return skip("this toolkit's nvcc cannot link with -dlto");
    }
    let gencode = |code| {
        format!("nvcc -maxrregcount=32 -gencode arch=compute_80,code={code}_80 -gencode arch=compute_90,code={code}_90")
    };
    let script = format!(
        "{} -dc a.cu b.cu && {} -dlto -shared a.o b.o -o k.so",
        gencode("lto").replace("nvcc", "nvcc -Xcompiler -fPIC"),
        gencode("sm")
    );
    let expected = project.json("", 0);
    let built = project.json(&format!("build --exec -- sh -c '{script}'"), 0);
    assert_eq!(figures(&built, &format!("{FIGURES} line")), figures(&expected, &format!("{FIGURES} line")));
    assert_eq!(figures(&project.json("k.so", 0), "name arch registers"), figures(&expected, "name arch registers"));
    project.run("a.o").exits(2).says("link-time optimization");
}

#[test]
fn a_bare_cubin_has_every_figure_of_its_source() {
    let others = "__device__ __noinline__ float far(float x) { return sin((double)x); }\n\
                  __global__ void calls(float* p) { *p = far(*p); }\n\
                  __global__ void dynamic(int* p) { extern __shared__ int s[]; __syncthreads(); *p = s[*p]; }";
    let spilling_callee = format!(
        "__device__ __noinline__ float big(float* p, int n) {{ {} return sum; }}\n\
         __global__ void __launch_bounds__(1024, 2) through(float* p, int n) {{ *p = big(p, n); }}",
        pressure(60)
    );
    let source = format!("{SMALL}{}{others}{spilling_callee}", tight());
    let recursive = "__device__ int deep(int* p, int n) { return n ? deep(p, n - 1) * deep(p, p[n]) + p[n] : 1; }\n\
                     __global__ void endless(int* p) { *p = deep(p, *p); }";
    let pointer = "__device__ auto pointer = far;\n__global__ void indirect(float* p) { *p = pointer(*p); }";
    for (more, flags) in [("", ""), (recursive, ""), (pointer, ""), ("", "-Xptxas=-O1 -maxrregcount=24")] {
        let project = Project::with(&[("k.cu", &format!("{source}{more}"))]);
        for arch in [80, 90] {
            let built = project.json(&format!("build --exec -- nvcc -cubin -arch=sm_{arch} {flags} k.cu"), 0);
            assert_eq!(
                built["kernels"],
                unrecorded_check(&project, &format!("k.cu --arch {arch} -- {flags}"))["kernels"]
            );
            assert!(kernel(&built, "tight")["spill_stores"].as_u64() > Some(0));
            assert_eq!(findings(&built).contains(&"warning unbounded-stack".to_owned()), !more.is_empty());
        }
    }
}

#[test]
fn only_the_kernels_that_spill_are_assembled_again_and_while_the_build_runs() {
    let array = "extern \"C\" __global__ void array(int* p) { int a[999]; for (int i = 0; i < *p; i++) a[p[i]] = i; *p = a[p[1]]; }";
    let mut project = Project::with(&[("k.cu", &format!("{SMALL}{}{array}", tight()))]);
    let launcher = project.script(
        "launcher",
        "for word; do case $word in *.ptx) grep -o '.entry [a-z]*' $word >> \"$ASSEMBLED\";; esac; done; exec \"$@\"",
    );
    let assembled = project.dir.join("assembled").display().to_string();
    project.set("NVOCC_LAUNCHER", &launcher).set("ASSEMBLED", &assembled);
    let script =
        "nvcc -cubin -arch=sm_80 k.cu; for i in $(seq 600); do test -s assembled || sleep 0.1; done; test -s assembled";
    let report = project.json(&format!("build --exec -- sh -c '{script}'"), 0);
    let has_no_marks = report["kernels"][0]["toolkit"].as_str().is_some_and(|toolkit| toolkit < "12.9");
    assert!(kernel(&report, "array")["stack"].as_u64() > Some(0));
    assert_eq!(project.read("assembled"), if has_no_marks { ".entry tight\n.entry array\n" } else { ".entry tight\n" });
}

#[test]
fn what_was_built_out_of_sight_is_still_read() {
    let project = Project::with(&[("k.cu", &tight()), ("nvocc.toml", "[[budget]]\nmax-spill = 0")]);
    project.run("build --exec -- true").exits(2).says("compiled no kernel");
    project
        .run(&format!("build --exec -- {} -c -arch=sm_80 k.cu", NVCC.display()))
        .exits(1)
        .says("unknown-figure")
        .says("no recorded nvcc call made");
    project.run("build --exec -- false").exits(2).says("the build failed");
}
