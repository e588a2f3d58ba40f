//! `simulate`, with real programs. `tests/data/answers` holds what an H200 answered some of them.
#![cfg(can_trace)]

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "nvocc-launches.json";
const STEP: &str =
    "__global__ void step(float* a) { extern __shared__ float s[]; s[0] = *a; __syncthreads(); *a = s[1]; }\n";
const OPT_IN: &str = "cudaFuncSetAttribute(step, cudaFuncAttributeMaxDynamicSharedMemorySize,";

/// `./prog` runs these statements, with the kernel `step`.
fn program(statements: &str, flags: &str) -> Project {
    let project = Project::new();
    rebuild(&project, statements, flags);
    project
}

fn rebuild(project: &Project, statements: &str, flags: &str) {
    let headers = "#include <cstdio>\n#include <thread>\n#include <unistd.h>\n#include <sys/wait.h>\n";
    project.write("k.cu", format!("{headers}{STEP}int main(int count, char** words) {{ {statements} }}\n"));
    project.nvcc(&format!("-cudart shared k.cu -o prog {flags}"));
}

#[track_caller]
fn report(project: &Project, arguments: &str, code: i32) -> Value {
    project.run(&format!("simulate -o ../run.json {arguments}")).exits(code);
    serde_json::from_str(&project.read("../run.json")).unwrap()
}

/// `arch threads shared xCOUNT` of each shape that ran, sorted.
fn shapes(report: &Value) -> Vec<String> {
    let mut rows = Vec::new();
    for kernel in list(&report["run"], "kernels") {
        for shape in list(kernel, "shapes").iter().filter(|shape| shape["error"].is_null()) {
            let arch = kernel["arch"].as_str().unwrap();
            rows.push(format!("{arch} {} {} x{}", shape["block"][0], shape["dynamic_shared"], shape["count"]));
        }
    }
    rows.sort();
    rows
}

fn answers(name: &str) -> (Project, Ran) {
    let project = Project::new();
    project.sh(&format!("{} {name}", data("answers/build")));
    let ran = project.run(&format!("simulate --gpu H200 --no-save --format json=run.json -- ./{name}"));
    (project, ran)
}

#[test]
fn it_answers_as_an_h200_did() {
    let is_cuda_12 = Project::new().nvcc("--version").stdout.contains("release 12");
    let names =
        if is_cuda_12 { &["kernels"][..] } else { &["driver", "runtime", "modules", "kernels", "memory", "graphs"] };
    for name in names {
        let file = format!("answers/{name}{}.txt", if is_cuda_12 { "-cuda-12" } else { "" });
        let (project, ran) = answers(name);
        assert_eq!(ran.stdout, std::fs::read_to_string(data(&file)).unwrap(), "{name}: {}", ran.stderr);
        if *name == "graphs" {
            let ran = ["sm_90 128 0 x1", "sm_90 160 0 x1", "sm_90 224 0 x1", "sm_90 32 0 x2", "sm_90 96 0 x2"];
            assert_eq!(shapes(&serde_json::from_str(&project.read("run.json")).unwrap()), ran);
        }
    }
}

#[test]
fn an_attribute_is_the_h200s_or_unknown_and_never_borrowed() {
    let (project, ran) = answers("device");
    let printed: Vec<&str> = ran.stdout.lines().collect();
    for row in std::fs::read_to_string(data("answers/h200-attributes.csv")).unwrap().lines().skip(1) {
        let [number, name, value] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert!(printed.contains(&&*format!("{number},{value}")), "{name}");
    }
    assert_eq!(printed.last(), Some(&"NVIDIA H200, 141 GiB"));

    let ran =
        project.run("simulate --gpu 'RTX 5090' --no-save -- ./device").says("CLOCK_RATE) (1 time)").says("incomplete:");
    for line in ["13,-77", "16,170", "75,12", "97,101376", "120,1"] {
        assert!(ran.stdout.lines().any(|own| own == line), "{line}");
    }
}

#[test]
fn each_gpu_gets_its_own_launch_and_later_checks_use_them() {
    let most = "cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); int most = p.sharedMemPerBlockOptin;";
    let project = program(&format!("{most} {OPT_IN} most); step<<<99, 512, most>>>(0);"), "-arch=sm_75");
    project.write(
        "nvocc.toml",
        "gpus = ['T4', 'H100', 'H200']\n[simulate]\ncommand = './prog'\n[[budget]]\nmin-occupancy = 25",
    );
    let run = report(&project, "", 0);
    assert_eq!(shapes(&run), ["sm_75 512 65536 x1", "sm_90 512 232448 x1", "sm_90 512 232448 x1"]);
    assert_eq!(figures(&run, "name arch variant"), ["step sm_75 null", "step sm_90 null"]);
    assert!(project.read(FILE).contains(r#""gpu":"Tesla T4","simulated":true"#));
    project.run("check k.cu --deny-warnings").exits(0).says("ok:");

    project.write("nvocc.toml", "archs = [75, 86]\n[[budget]]\nmin-occupancy = 40");
    project.run("simulate --no-save -- ./prog").exits(1).says("RTX 3090").says("reaches 33.3% occupancy");
}

#[test]
fn a_refusal_is_an_error_unless_the_program_answers_it() {
    let steps = [
        "step<<<1, 2048>>>(0); step<<<1, 64>>>(0);".to_owned(),
        "step<<<1, 2048>>>(0); if (cudaGetLastError()) step<<<2, 1024>>>(0);".to_owned(),
        format!("step<<<1, 64>>>(0); if ({OPT_IN} 90000)) return 1; step<<<1, 64, 90000>>>(0);"),
        format!("step<<<1, 64, {OPT_IN} 90000) ? 0 : 90000>>>(0);"),
        format!("{OPT_IN} 90000); step<<<1, 64, 90000>>>(0);"),
        "step<<<dim3(1, 70000), 32>>>(0); step<<<0, 32>>>(0);".to_owned(),
    ];
    let cases = steps.iter().enumerate().map(|(index, steps)| format!("case {index}: {{ {steps} break; }}"));
    let project = program(&format!("switch (atoi(words[1])) {{ {} }}", String::from_iter(cases)), "-arch=sm_75");
    let (error, note) = ("error cannot-launch", "note cannot-launch");
    for (index, expected) in
        [&[error][..], &[note], &[error], &[note], &[error], &[error, error]].into_iter().enumerate()
    {
        let run = report(&project, &format!("--gpu T4 --no-save -- ./prog {index}"), i32::from(expected[0] == error));
        assert_eq!(findings(&run), expected, "{}", steps[index]);
    }
    project.run("simulate --gpu A100 --no-save -- ./prog 2").exits(0).omits("cannot-launch");
    project
        .run("simulate --gpu T4 --no-save -- ./prog 2")
        .exits(1)
        .says("it can have 65536")
        .omits("kernels do not run");
}

#[test]
fn what_does_not_load_is_a_finding_that_a_saved_report_keeps() {
    let project = program("step<<<9, 64>>>(0);", "-gencode arch=compute_90,code=sm_90");
    let run = report(&project, "--gpu H100 --gpu 'RTX 3090' -- ./prog", 1);
    let [finding] = list(&run, "findings") else { panic!("{run}") };
    assert_eq!(
        [&finding["rule"], &finding["kernel"], &finding["arch"]],
        [&json!("cannot-load"), &json!("step"), &json!("sm_86")]
    );
    project.write("nvocc.toml", "[[budget]]\nmax-registers = 99");
    project.run("check ../run.json").exits(1).says("machine code for sm_90, and nothing that runs on sm_86");
    for (selector, code) in [("archs = '<sm_80'", 1), ("files = 'other.cu'", 1), ("kernels = 'step'\narchs = 86", 0)] {
        project.write("nvocc.toml", format!("[[budget]]\n{selector}\nallow = 'cannot-load'"));
        project.run("simulate --gpu H100 --gpu 'RTX 3090' -- ./prog").exits(code);
    }
    project.run("simulate --gpu H100 --driver 11.8 -- ./prog").exits(1).says("cudaErrorInsufficientDriver");
}

#[test]
fn only_the_kernels_that_are_used_are_assembled() {
    let others = String::from_iter((0..12).map(|index| heavy(&format!("other{index}"), 60, "")));
    let project = Project::with(&[("k.cu", &(others + SMALL))]);
    project.write(
        "main.cpp",
        r#"#include <cuda.h>
        int main(int, char** words) {
            CUcontext context; CUmodule module; CUfunction kernel; void* arguments[] = {&module, &module};
            cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
            if (cuModuleLoad(&module, "k.ptx") || cuModuleGetFunction(&kernel, module, words[1])) return 1;
            return cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, arguments, 0);
        }"#,
    );
    project.sh(r#""$NVCC" -ptx -arch=compute_75 k.cu && "$NVCC" -cudart none main.cpp -L"${NVCC%/bin/*}/lib/stubs" -lcuda -o prog"#);
    // Only an assembly of `other0` can find this.
    project.write("k.ptx", project.read("k.ptx").replacen("ld.param", "ld.parma", 1));
    let run = report(&project, "--gpu A100 -- ./prog small", 0);
    assert_eq!(list(&run["run"]["simulations"][0], "unreached").len(), 12);
    // A program that fails may have stopped before the others, and a saved report must not forget that.
    report(&project, "--gpu A100 -- sh -c './prog small; false'", 0);
    project.run("check ../run.json").exits(0).says("Simulated on").says("incomplete: 1 kernel");
    project.run("check ../run.json --arch 80").exits(0).says("incomplete: 1 kernel");
    project
        .run("simulate --gpu A100 -- ./prog other0")
        .exits(1)
        .says("error[cannot-load]")
        .says("CUDA_ERROR_INVALID_PTX");
    project.run("simulate --gpu A100 -- ./prog smal").exits(1).says("it has `small`");
    project.run("simulate --gpu A100 --driver 12.0 -- ./prog small").exits(1).says("UNSUPPORTED_PTX_VERSION");
}

#[test]
fn threads_children_and_a_crash_lose_no_shape() {
    let statements = "if (count > 1) { step<<<1, 96>>>(0); abort(); }
        if (!fork()) execl(words[0], words[0], \"child\", nullptr);
        wait(nullptr);
        auto work = [] { for (int i = 1; i <= 1000; i++) step<<<i, 64, i % 2 * 16, cudaStreamPerThread>>>(0); };
        std::thread other(work); work(); other.join();
        if (!fork()) exit(cudaDeviceSynchronize() != cudaErrorInitializationError);
        int status; wait(&status); return status != 0;";
    let project = program(statements, "-arch=sm_80 --default-stream per-thread");
    let run = report(&project, "--gpu A100 -- ./prog", 0);
    assert_eq!(
        (shapes(&run), &run["run"]["exit_code"]),
        (vec!["sm_80 64 0 x1000".into(), "sm_80 64 16 x1000".into(), "sm_80 96 0 x1".into()], &json!(0))
    );
    project.run("simulate --gpu A100 -- ./prog child").exits(0).says("the program crashed, which is no finding");
}

#[test]
fn a_build_inside_sees_the_gpu_and_leaves_a_program_that_needs_nothing_of_ours() {
    let mut project = Project::with(&[("k.cu", &format!("{STEP}int main() {{ step<<<9, 64>>>(0); }}"))]);
    let spaced = project.home.path().join("a cache");
    project.set("NVOCC_CACHE_DIR", spaced.to_str().unwrap());
    let run = report(&project, "--gpu T4 --gpu H100 -- sh -c 'nvcc -arch=native k.cu -o prog && ./prog'", 0);
    assert_eq!(shapes(&run), ["sm_75 64 0 x1", "sm_90 64 0 x1"]);
    project.sh("ldd prog").says("libcudart.so").omits("not found").omits("a cache");

    project.nvcc("-arch=sm_80 k.cu -o prog");
    project
        .run("simulate --gpu A100 -- ./prog")
        .exits(2)
        .says("prog has the static CUDA runtime")
        .says("-cudart shared");
    // An RPATH comes before LD_LIBRARY_PATH.
    project.sh(
        r#""$NVCC" -arch=sm_80 -cudart shared -Xlinker --disable-new-dtags,-rpath,"${NVCC%/bin/*}/lib" k.cu -o prog"#,
    );
    project.run("simulate --gpu A100 -- ./prog").exits(0);
}

#[test]
fn a_change_of_host_code_makes_the_launches_stale_and_fails_locked() {
    let project = program("step<<<9, 256>>>(0);", "-arch=sm_80");
    project.write("nvocc.toml", "gpus = 'A100'\n[simulate]\ncommand = './prog'");
    project.run("simulate --locked").exits(1).says("lacks 1 shape");
    project.run("simulate").exits(0).says("Wrote");
    let (saved, source) = (project.read(FILE), project.read("k.cu"));
    project.write("k.cu", source.replace("s[1]", "s[2] * 2").replace("int main", "// Starts here.\r\nint\tmain"));
    project.run("check --deny-warnings").exits(0);
    project.write("tests/more.rs", "fn main() { launch(\"step\") }");
    project
        .run("check --deny-warnings")
        .exits(1)
        .says("tests/more.rs has changed since the launches of `step` were simulated")
        .says("run `cargo nvocc simulate` again");
    project.run("simulate --locked").exits(0);

    rebuild(&project, "step<<<9, 2048>>>(0);", "-arch=sm_80");
    project.run("simulate --locked").exits(1).says("error[cannot-launch]").omits("stale-recording");
    rebuild(&project, "step<<<9, 512>>>(0);", "-arch=sm_80");
    project.run("simulate --locked").exits(1).says("`step` with 512 threads").says("`step` with 256 threads");
    assert_eq!(project.read(FILE), saved);
    project.run("simulate").exits(0).says("1 shape");
    project.run("simulate --locked").exits(0);
    project.run("check --deny-warnings").exits(0);
}

#[test]
fn what_cannot_be_simulated_is_no_pass() {
    let project = program(
        "cudaArray_t array; cudaMallocArray(&array, nullptr, 9); if (count > 1) step<<<1, 64>>>(0);",
        "-arch=sm_80",
    );
    for (arguments, words) in [
        ("--gpu A100 -- ./prog", "started CUDA but launched no kernel"),
        ("--gpu A100 -- true", "never started CUDA"),
        ("--gpu A100 -- ./absent", "was not found"),
        ("--gpu A100", "name the program"),
        ("--gpu A1000000 -- ./prog", "--list-gpus"),
        ("--driver 550 -- ./prog", "not a CUDA version"),
    ] {
        project.run(&format!("simulate {arguments}")).exits(2).says(words);
    }
    assert!(!project.dir.join(FILE).exists());
    let run = report(&project, "--gpu A100 --deny-warnings -- ./prog launch", 1);
    assert_eq!(run["run"]["simulations"][0]["unmodelled"], json!({ "cudaMallocArray": 1 }));
}

#[test]
fn the_math_libraries_do_nothing_and_need_not_be_installed() {
    let calls = r#"auto call = [](const char* library, const char* name) { return (int (*)(...))dlsym(dlopen(library, RTLD_NOW), name); };
        void *handle = 0, *device; float in = 7, out = 0; int version = -1; cudaMalloc(&device, 4);
        int status = call("libcublas.so", "cublasCreate_v2")(&handle) | call("libcublas.so.12", "cublasSgemm_v2")(handle)
            | call("libcublas.so", "cublasSetVector")(1, 4, &in, 1, device, 1) | call("libcurand.so.10", "curandGenerateUniform")(handle);
        cudaMemcpy(&out, device, 4, cudaMemcpyDefault);
        printf("%d %d %g", status, handle != 0, out);
        status = call("libcublas.so", "cublasGetVersion_v2")(handle, &version);
        printf(" %d %d.", status, version); step<<<1, 64>>>(0);"#;
    let project = program(calls, "-arch=sm_80 -include dlfcn.h");
    project.run("simulate --gpu A100 -- ./prog").exits(0).says("0 1 7 15 -1.").says("cublasGetVersion_v2 (1 time)");
}

#[test]
fn every_public_function_of_the_toolkit_is_exported() {
    let list = include_str!("../../src/simulate/stand_in/functions.txt");
    let exported: std::collections::HashSet<&str> =
        list.split_whitespace().map(|word| word.trim_end_matches('.')).collect();
    let script = r#"root=${NVCC%/bin/*}; nm -D --defined-only "$root"/lib*/libcudart.so | sed -n 's/.* T \(\w*\).*/\1/p'
        sed -n 's/^CUresult CUDAAPI \(cu\w*\).*/\1/p' "$root/include/cuda.h""#;
    let names = Project::new().sh(script).stdout;
    assert!(names.lines().count() > 700);
    assert_eq!(Vec::from_iter(names.lines().filter(|name| !exported.contains(name))), [""; 0]);
}

#[test]
fn a_cudarc_program_with_nvrtc_launches_what_it_did_on_an_h200() {
    if crate::runtime::lacks_nvrtc() {
        return;
    }
    let project = Project::new();
    project.add_package(".", "with-nvrtc", "", "", crate::launchers::DEPENDENCIES);
    project.write("src/main.rs", std::fs::read(data("with-nvrtc.rs")).unwrap());
    let run = report(&project, "--gpu H200 -- cargo run -q", 0);
    assert_eq!(shapes(&run), ["sm_90 1024 0 x1", "sm_90 128 0 x1", "sm_90 256 232448 x1"]);
}

#[test]
fn the_example_launches_what_was_recorded_of_it() {
    let project = crate::launchers::package("simulated-example");
    project.sh(&format!("cd {REPOSITORY}/example-project; cp -r kernels src nvocc.toml \"$OLDPWD\""));
    project.run("simulate --gpu H100 -- cargo run -q").exits(0).says("kernels do not run").says("ok: 7 kernels");
    let shapes = |text: String| {
        let file: Value = serde_json::from_str(&text).unwrap();
        Vec::from_iter(
            list(&file, "launches").iter().map(|own| json!([own["symbol"], own["block"], own["dynamic_shared"]])),
        )
    };
    assert_eq!(
        shapes(project.read(FILE)),
        shapes(std::fs::read_to_string(format!("{REPOSITORY}/example-project/{FILE}")).unwrap())
    );
}

#[test]
fn what_a_typed_launcher_keeps_from_the_driver_is_a_finding_too() {
    let project = crate::launchers::package("simulated-launchers");
    project.write("nvocc.toml", "archs = [80, 90]\nbindings = 'cudarc'\n[[budget]]\nblock-size = 64");
    project.write(
        "k.cu",
        "__global__ void all(int) {}\n#if __CUDA_ARCH__ != 800\n__global__ void new_only(int) {}\n#endif",
    );
    project.write(
        "src/main.rs",
        r#"mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
        fn main() {
            let context = cudarc::driver::CudaContext::new(0).unwrap();
            let (Ok(k), stream) = (kernels::k::load(&context), &context.default_stream()) else { return };
            let _ = unsafe { (k.all(stream, kernels::Grid::blocks(1), 0), k.all(stream, kernels::Grid::blocks(-1), 0)) };
            let _ = unsafe { k.new_only(stream, kernels::Grid::blocks(1), 0) };
        }"#,
    );
    project
        .run("simulate --gpu T4 --gpu A100 -- cargo run -q")
        .exits(1)
        .says("error[cannot-load]: the launcher of `all` failed: nothing that was built runs on this GPU")
        .says("error[cannot-load]: the launcher of `new_only` failed: it is not in the code")
        .says("error[cannot-launch]: the launcher of `all` failed: the grid is negative");
}

#[test]
fn cargos_tests_all_run_quietly_with_the_shared_runtime_and_the_helper_sees_a_stale_file() {
    let project = Project::package("simulated-tests", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    let test = |threads: u32| {
        format!(
            "extern \"C\" {{ fn run(n: u32); }} #[test] fn step() {{ unsafe {{ run({threads}) }}; panic!(\"NOISE\") }}"
        )
    };
    project.write("nvocc.toml", "archs = 90\noutput = 'static-lib'");
    project.write("k.cu", format!("{STEP}extern \"C\" void run(int threads) {{ step<<<9, threads>>>(0); }}"));
    project.write("src/lib.rs", test(64));
    project.write("tests/later.rs", "extern crate simulated_tests; ".to_owned() + &test(128));
    project
        .run("simulate --gpu H100 -- cargo test")
        .exits(0)
        .says("2 shapes")
        .says("-v shows its output")
        .omits("NOISE");

    let told = project.cargo("check -vv").exits(0).omits("stale-recording").stdout;
    let is_watched = |line: &str| line.contains("rerun-if-changed=") && line.ends_with("tests/later.rs");
    assert!(told.lines().any(is_watched), "{told}");

    project.write("tests/later.rs", "slip");
    project.run("simulate --gpu H100 -- cargo test --test later").exits(2).says("could not compile");
    project.cargo("check").exits(0).says("warning[stale-recording]: tests/later.rs has changed");
}

#[test]
fn the_budgets_are_those_of_the_named_package_even_beside_workspace() {
    let project = program("step<<<9, 64>>>(0);", "");
    project.write("Cargo.toml", "[workspace]\nmembers = ['a', 'b']");
    project.add_package("a", "simulated-first", "", "", "");
    project.add_package("b", "simulated-second", "", "", "");
    project.write("b/nvocc.toml", "[[budget]]\nmax-registers = 1");
    project.run("simulate --gpu T4 -p simulated-second --workspace -- ./prog").exits(1).says("max-registers");
}

#[test]
fn a_saved_refusal_is_reported_once_and_only_for_its_architecture() {
    let project = program("step<<<9, 64>>>(0);", "-arch=sm_80");
    let mut saved = report(&project, "--no-save --gpu T4 --gpu A100 -- ./prog", 1);
    assert_eq!(list(&saved, "refusals").len(), 1);
    saved["kernels"][0]["package"] = json!("other");
    project.write("saved.json", saved.to_string());
    assert_eq!(list(&project.json("saved.json", 1), "refusals").len(), 1);
    assert_eq!(project.json("saved.json --arch sm_80", 0).get("refusals"), None);
}
