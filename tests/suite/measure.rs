//! Figures from real compiles, and the places where `-Xptxas -v` misleads.

use crate::support::*;

fn with_log(project: &Project, nvcc_arguments: &str) -> serde_json::Value {
    project.write("plain.log", project.nvcc(nvcc_arguments).stderr);
    project.json("check plain.log", 0)
}

#[test]
fn figures_equal_plain_ptxas_and_point_at_definitions() {
    let header = "template <int N>\n__global__ void blur(float* p) { __shared__ float s[N * 32]; s[threadIdx.x] = p[0]; __syncthreads(); p[1] = s[3]; }\n";
    let source = format!(
        "#include \"blur.cuh\"\ntemplate __global__ void blur<5>(float*);\n#define MAKE(n) extern \"C\" __global__ void made_##n(float* p) {{ float a[400]; for (int i = 0; i < p[9]; i++) a[i] = p[i]; p[0] = a[(int)p[n]]; }}\n\nMAKE(1)\n\
         __constant__ float table[100];\nnamespace deep {{ namespace {{ __global__ void hidden(float* p) {{ p[0] = table[threadIdx.x]; }} }} void* use = (void*)hidden; }}\n{}",
        heavy("tight", 60, "__launch_bounds__(1024, 2)")
    );
    let project = Project::with(&[("blur.cuh", header), ("k.cu", &source)]);
    let report = project.json("check k.cu --arch 80,90", 0);
    let plain = with_log(
        &project,
        "-fatbin k.cu -Xptxas -v -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90",
    );
    assert_eq!(figures(&report, FIGURES), figures(&plain, FIGURES));
    let mut places = figures(&report, "name file line barriers module_constant");
    places.dedup();
    assert_eq!(
        places,
        ["blur<5> blur.cuh 2 1 400", "deep::hidden k.cu 7 0 400", "made_1 k.cu 5 0 400", "tight k.cu 8 0 400"]
    );
    assert_eq!(kernel(&report, "tight")["launch_bounds"]["min_blocks"], 2);
    assert!(
        kernel(&report, "made_1")["stack"] != 0 && kernel(&report, "made_1")["spill_stores"] == 0,
        "stack is not spill"
    );
    assert_eq!(findings(&report), ["note local-array", "note local-array", "warning spill", "warning spill"]);
}

#[test]
fn a_callees_spills_count_only_for_its_callers() {
    let source = format!(
        "__device__ __noinline__ float deep(float* p, int n) {{ {} return sum; }}\nextern \"C\" __global__ void caller(float* p, int n) {{ p[0] = deep(p, n); }}\n{SMALL}",
        pressure(80)
    );
    let project = Project::with(&[
        ("k.cu", &source),
        ("nvocc.toml", "archs = 80\nflags = '-maxrregcount=32'\n[[budget]]\nmax-spill = 0"),
    ]);
    for flags in ["", "-- -rdc=true"] {
        let report = project.json(&format!("check {flags}"), 1);
        assert!(kernel(&report, "caller")["callee_spill_stores"].as_u64() > Some(100), "{report}");
        assert_eq!(kernel(&report, "small")["callee_spill_stores"], 0);
    }
}

#[test]
fn recursion_debug_builds_and_dynamic_shared_memory_are_named() {
    let source = "__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\nextern \"C\" __global__ void root(int* p) { extern __shared__ int s[]; p[0] = fib(s[0]); }";
    let project =
        Project::with(&[("k.cu", source), ("nvocc.toml", "archs = 90\n[[budget]]\nblock-size = 32\nmin-blocks = 1")]);
    assert_eq!(
        findings(&project.json("", 0)).iter().filter(|finding| !finding.ends_with("spill")).collect::<Vec<_>>(),
        ["warning assumed-launch", "warning unbounded-stack"]
    );
    assert_eq!(kernel(&project.json("", 0), "root")["static_shared"], 0);
    project.write("nvocc.toml", "archs = 90\n[[budget]]\nmax-stack = 4096");
    project.run("").exits(1).says("unknown-figure");
    project.write("k.cu", SMALL);
    project.write("nvocc.toml", "archs = 90");
    for flags in ["-G", "-G -rdc=true"] {
        assert_eq!(findings(&project.json(&format!("-- {flags}"), 0)), ["warning unreliable-figures"]);
    }
}

#[test]
fn linked_code_has_the_figures_from_after_the_link() {
    let caller = "extern __device__ float big(float*, int);\nstatic __global__ void outer(float* p, int n) { __shared__ float s[64]; s[n] = p[0]; __syncthreads(); p[0] = big(p, n) + s[2]; }\nvoid* use = (void*)outer;";
    let project = Project::with(&[
        ("a.cu", caller),
        ("b.cu", &format!("__device__ float big(float* p, int n) {{ {} return sum; }}", pressure(90))),
        ("nvocc.toml", "archs = 90\nrdc = true"),
    ]);
    let linked = project.json("", 0);
    project.nvcc("-dc -arch=sm_90 a.cu b.cu");
    let libraries = NVCC.with_file_name("../lib");
    let plain =
        with_log(&project, &format!("-dlink -arch=sm_90 a.o b.o -Xnvlink -v -o link.o -L{}", libraries.display()));
    assert_eq!(figures(&linked, "name registers"), figures(&plain, "name registers"));
    for report in [linked, project.json("-- -dlto", 0), project.json("a.cu", 0)] {
        assert!(kernel(&report, "outer")["registers"].as_u64() > Some(90));
        assert_eq!(figures(&report, "unit line static_shared spill_stores"), ["a.cu 2 256 0"]);
    }
    project.write("b.cu", "");
    project.run("").exits(2).says("Undefined reference").says("a.cu");
}

#[test]
fn a_broken_file_hides_nothing_and_messages_arrive_whole() {
    let project = Project::with(&[
        ("bad.cu", "__global__ void bad() { nonsense(); }"),
        ("good.cu", &format!("{SMALL}__global__ void other() {{ int idle; }}")),
    ]);
    let ran = project
        .run("--arch 80,86")
        .exits(2)
        .says("bad.cu(1): error: identifier \"nonsense\" is undefined")
        .says("good.cu(2): warning #177-D")
        .says("small sm_86");
    assert_eq!(ran.stderr.matches("is undefined").count(), 1);
    Project::with(&[("empty.cu", "template <int> __global__ void never() {}")])
        .run("--arch 80")
        .exits(2)
        .says("no kernel was found");
}

#[test]
fn sources_targets_and_conditions_select_files_and_flags() {
    let named = |name: &str| SMALL.replace("small", name);
    let project = Project::package("selection", "", "");
    project.write("k/all.cu", "#include \"part.cu\"\n#ifdef OLD\n__global__ void old() {}\n#endif\n#ifdef FAST\n__global__ void fast() {}\n#endif");
    for (file, name) in
        [("k/part.cu", "part"), ("target/x.cu", "built"), ("nested/y.cu", "nested"), ("k/old/z.cu", "excluded")]
    {
        project.write(file, named(name));
    }
    project.write("nested/Cargo.toml", "[package]\nname = 'nested'");
    project.write("nvocc.toml", "archs = [7.5, 'sm_80']\nexclude = ['k/old/*']\n[[when]]\narchs = '<sm_80'\nflags = ['-DOLD']\n[[when]]\nfeatures = 'fast'\nflags = ['-DFAST']");
    assert_eq!(
        figures(&project.json("", 0), "package unit file name arch"),
        [
            "selection k/all.cu k/all.cu old sm_75",
            "selection k/all.cu k/part.cu part sm_75",
            "selection k/all.cu k/part.cu part sm_80"
        ]
    );
    assert_eq!(figures(&project.json("--features fast --arch 80", 0), "name"), ["fast", "part"]);
    project.run("--features fats").exits(2).says("did you mean `fast`");
    project.write("nvocc.toml", "sources = ['kernels/*.cu']");
    project.run("").exits(2).says("matches no source file");
}

#[test]
fn architectures_come_from_the_first_place_that_has_any() {
    let mut project = Project::with(&[("k.cu", SMALL)]);
    let arch = |project: &Project, flags| figures(&project.json(flags, 0), "arch").join(" ");
    assert_eq!(arch(project.set("CUDA_COMPUTE_CAP", "89"), ""), "sm_89");
    assert_eq!(arch(project.set("CUDAARCHS", "80-real;86"), ""), "sm_80 sm_86");
    project.write("nvocc.toml", "archs = '90a'");
    assert_eq!(arch(&project, ""), "sm_90a");
    assert_eq!(arch(project.set("NVOCC_ARCHS", "86"), ""), "sm_86");
    assert_eq!(arch(&project, "--arch 80"), "sm_80");
}

#[test]
fn a_workspace_shares_one_config_and_the_nearest_wins() {
    let project = Project::with(&[(
        "Cargo.toml",
        "[workspace]\nmembers = ['a', 'b', 'c']\n[workspace.metadata.nvocc]\narchs = 80\n[[workspace.metadata.nvocc.budget]]\nkernels = 'in_b'\nmax-registers = 1",
    )]);
    for name in ["a", "b", "c"] {
        project.add_package(name, &format!("member-{name}"), "", "", "");
        project.write(&format!("{name}/k.cu"), SMALL.replace("small", &format!("in_{name}")));
    }
    project.write("c/nvocc.toml", "archs = 86");
    let report = project.json("", 1);
    assert_eq!(
        figures(&report, "package unit arch"),
        ["member-a k.cu sm_80", "member-b k.cu sm_80", "member-c k.cu sm_86"]
    );
    assert_eq!(findings(&report), ["error max-registers"]);
    assert_eq!(findings(&project.json("-p member-a", 0)), [""; 0]);
    project.run("--manifest-path b/Cargo.toml").exits(1).says("b/k.cu:1").omits("in_a");
}

#[test]
fn init_writes_a_config_that_works_and_doctor_looks_it_over() {
    let project = Project::package("newcomer", "", "");
    project.write("kernels/k.cu", SMALL);
    project.run("nvocc init").exits(0);
    project.run("nvocc").exits(0).says("1 kernel on");
    project.run("init").exits(2).says("left as it is");
    project.run("doctor").exits(0).says("a test kernel compiles").omits("left out");
    project.write(
        "Cargo.toml",
        project.read("Cargo.toml").replace("edition", "include = ['src', 'kernels', 'build.rs']\nedition"),
    );
    project.run("doctor").exits(0).says("nvocc.toml would be left out of the package");
    project.run("completions bash").exits(0).says("--deny-warnings");
    project.run("chek").exits(2).says("check");
}
