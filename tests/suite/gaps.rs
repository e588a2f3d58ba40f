//! Whatever a run leaves out, it says so.

use crate::support::*;

const BUDGET: &str = "archs = 80\n[[budget]]\nmax-registers = 40\n";
const GAP: [&str; 1] = ["warning incomplete-check"];

#[test]
fn a_source_that_only_a_dead_branch_includes() {
    let unity = format!("{SMALL}#ifdef UNITY\n#include \"big.cu\"\n#endif");
    let project = Project::with(&[("k.cu", &unity), ("big.cu", &heavy("big", 60, "")), ("nvocc.toml", BUDGET)]);
    for path in ["", "."] {
        assert_eq!(findings(&project.json(path, 1)), ["error incomplete-check"]);
    }
    project.run("-q").exits(1).says("big.cu was not measured: k.cu includes it");
    project.run("--shard 1/1 -o 1.json").exits(1);
    assert_eq!(findings(&project.json("1.json", 1)), ["error incomplete-check"]);
    assert_eq!(findings(&project.json("-- -DUNITY", 1)), ["error max-registers"]);
    project.write("nvocc.toml", format!("exclude = 'big.cu'\n{BUDGET}"));
    project.run("--deny-warnings").exits(0);
}

#[test]
fn a_condition_on_a_feature_that_does_not_exist() {
    let project = Project::package("misspelt", "", "");
    project.write("k.cu", SMALL);
    project.write("nvocc.toml", "[[when]]\nfeatures = 'fsat'\nflags = '-DX'");
    project.run("--deny-warnings").exits(1).says("did you mean `fast`?");
    project.write("nvocc.toml", "[[when]]\nfeatures = 'fast'\nflags = '-DX'");
    project.run("--deny-warnings").exits(0);
}

#[test]
fn a_baseline_that_a_new_config_cuts_off() {
    let project = Project::with(&[("Cargo.toml", "[workspace]\nmembers = ['a']"), ("nvocc.toml", BUDGET)]);
    project.add_package("a", "cut-off", "", "", "");
    project.write("a/k.cu", SMALL);
    project.run("baseline").exits(0);
    project.write("a/nvocc.toml", BUDGET);
    assert_eq!(findings(&project.json("", 0)), GAP);
    project.sh("cp nvocc-baseline.json a/; $NVOCC --deny-warnings");
}

#[test]
fn the_shards_of_a_workspace_show_an_unused_budget() {
    let config = format!("{BUDGET}kernels = 'smal'");
    let project = Project::with(&[("Cargo.toml", "[workspace]\nmembers = ['a']"), ("nvocc.toml", &config)]);
    project.add_package("a", "sharded", "", "", "");
    project.write("a/k.cu", SMALL);
    project.sh("$NVOCC --shard 1/2 -o 1.json && $NVOCC --shard 2/2 -o 2.json");
    assert_eq!(findings(&project.json("1.json 2.json", 0)), ["warning unused-budget"]);
}

#[test]
fn settings_from_code_that_may_be_out_of_date_are_fetched_anew() {
    let script = r#"println!("cargo:rerun-if-changed=n.txt");
        println!("cargo:rerun-if-env-changed=TILE"); println!("cargo:rerun-if-env-changed=TARGET");
        let mut build = nvocc_build::Build::new();
        if cfg!(feature = "fast") { build.define("FAST", None); }
        build.compile("kernels");"#;
    let project = Project::package("dated", "HELPER", script);
    for (name, content) in [("k.cu", SMALL), ("n.txt", "1"), ("nvocc.toml", BUDGET)] {
        project.write(name, content);
    }
    project.sh(COMMIT);
    project.cargo("build").exits(0);
    project.run("--deny-warnings").exits(0).omits("Running");
    project.run("--deny-warnings -F fast").exits(0).says("Running the build scripts");
    project.run("--deny-warnings -F fast").exits(0).omits("Running");
    project.write("n.txt", "2");
    project.run("--deny-warnings").exits(0).says("Running the build scripts");
    project.sh("TILE=8 $NVOCC --deny-warnings").says("Running the build scripts");
    project.write("build.rs", project.read("build.rs").replace("FAST", "SLOW"));
    project.run("diff --rev HEAD").exits(0).says("build.rs has changed");
}

#[test]
fn a_whole_build_shows_unused_budgets_and_missing_architectures() {
    let script = r#"let out = std::env::var("OUT_DIR").unwrap();
        std::process::Command::new("nvcc").args(["-cubin", "-arch=sm_80", "k.cu", "-odir", &out]).status().unwrap();"#;
    let project = Project::package("whole", "", script);
    project.write("k.cu", SMALL);
    project.write("nvocc.toml", format!("{BUDGET}kernels = 'smal'"));
    assert_eq!(findings(&project.json("build --all-features", 0)), ["warning unused-budget"]);
    assert_eq!(findings(&project.json("build", 0)), [""; 0]);
    project.write("nvocc.toml", "archs = [80, 86]");
    assert_eq!(findings(&project.json("build", 0)), GAP);
    project.write("nvocc.toml", "archs = [80, 90]");
    assert_eq!(findings(&project.json("build", 1)), ["error cannot-load"]);
}

#[test]
fn compiles_whose_files_the_build_removes_are_kept_and_leftovers_are_not() {
    let project =
        Project::with(&[("big.in", &heavy("big", 60, "")), ("k.cu", SMALL), ("old.cu", &heavy("old", 9, ""))]);
    let rules = "all: big.h k.h old.o\n%.cu: %.in\n\tcp $< $@\n%.cubin: %.cu\n\tnvcc -cubin -arch=sm_80 $<\n\
                 k.h:\n\tfor a in 80 90; do nvcc -cubin -arch=sm_$$a k.cu && cat k.cubin >> $@; done\n\
                 %.h: %.cubin\n\tcp $< $@\nold.o:\n\tnvcc -c -arch=sm_80 old.cu\n";
    project.write("Makefile", rules);
    let built = || figures(&project.json("build --exec -- make", 0), "name arch");
    assert_eq!(built(), ["big sm_80", "old sm_80", "small sm_80", "small sm_90"]);
    project.sh("test ! -e big.cu && rm old.cu");
    assert_eq!(built(), ["big sm_80", "small sm_80", "small sm_90"]);
    project.run("build -v --exec -- make").exits(0).says("its source is gone");
    project.run("build --write-baseline --exec -- make").exits(0);
    project.write("big.in", heavy("big", 120, ""));
    project.run("build --exec -- make").exits(1).says("`cargo nvocc baseline --accept-regressions`");
}

#[test]
fn recursion_and_dynamic_shared_memory_show_in_a_binary() {
    let source = "__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n\
                  __global__ void recursive(int* p) { *p = fib(*p); }\n\
                  __device__ __noinline__ int pick(int* p) { int a[20]; for (int i = 0; i < 20; i++) a[i] = p[i]; return a[*p] + sin((double)*p); }\n\
                  __global__ void calls(int* p) { *p = pick(p); }\n\
                  __global__ void dynamic(int* p) { extern __shared__ int s[]; *p = s[*p]; }";
    let project = Project::with(&[("k.cu", source), ("nvocc.toml", "archs = 80\n[[budget]]\nmax-shared = 1024")]);
    project.write("k.log", project.nvcc("-cubin -arch=sm_80 -Xptxas -v k.cu").stderr);
    for input in ["k.cu", "k.cubin", "k.log"] {
        let report = project.json(input, 0);
        assert_eq!(figures(&report, "name unbounded_stack"), ["calls false", "dynamic false", "recursive true"]);
        let assumed = findings(&report).iter().filter(|finding| *finding == "warning assumed-launch").count();
        assert!(assumed > 0 && (input != "k.log" || assumed == 3), "{input}: {assumed}");
    }
}

#[test]
fn a_cubin_shows_recursion_and_takes_no_other_call_for_it() {
    let array = "int a[99]; for (int i = 0; i < *p; i++) a[p[i]] = i;";
    let source = format!(
        "__device__ int deep(int* p, int n) {{ return n ? deep(p, n - 1) * deep(p, p[n]) + p[n] : 1; }}\n\
         __device__ __noinline__ int pick(int* p) {{ {array} return a[p[1]]; }}\n\
         __global__ void bare(int* p) {{ *p = deep(p, *p); }}\n\
         __global__ void beside_a_larger_frame(int* p) {{ {array} *p = deep(p, a[p[2]]); }}\n\
         __global__ void calls(int* p) {{ *p = pick(p); }}\n\
         __global__ void calls_beside_a_frame(int* p) {{ {array} *p = pick(p) + a[p[2]]; }}\n"
    );
    // A function whose address is taken has a frame of its own, as a recursive one has.
    for more in ["", "__device__ auto pointer = pick;"] {
        let project =
            Project::with(&[("k.cu", &(source.clone() + more)), ("nvocc.toml", "[[budget]]\nmax-stack = 9999")]);
        for arch in [80, 90] {
            project.nvcc(&format!("-cubin -arch=sm_{arch} k.cu"));
            assert_eq!(
                figures(&project.json("k.cubin", 1), "name unbounded_stack"),
                ["bare true", "beside_a_larger_frame true", "calls false", "calls_beside_a_frame false"]
            );
        }
    }
}

#[test]
fn a_cubin_shows_alloca_and_linked_indirect_calls() {
    let work = "for (int i = 0; i < *p; i++) a[p[i]] = i;";
    let source = format!(
        "#include <alloca.h>\n#include <cstdio>\n\
         __device__ __noinline__ int grow(int* p) {{ int* a = (int*)alloca(*p); {work} return a[p[1]]; }}\n\
         __device__ __noinline__ int pass(int* p) {{ return grow(p) + p[3]; }}\n\
         __global__ void alloca_own(int* p) {{ int* a = (int*)alloca(*p); {work} *p = a[p[1]]; }}\n\
         __global__ void alloca_two_calls_away(int* p) {{ *p = pass(p); }}\n\
         __global__ void fixed(int* p) {{ int a[99]; {work} *p = a[p[1]]; }}\n\
         __global__ void fixed_aligned(int* p) {{ alignas(128) int a[99]; {work} *p = a[p[1]]; }}\n\
         __global__ void fixed_library_calls(double* p) {{ printf(\"%f\", sin(*p)); }}\n\
         __device__ int same(int n) {{ return n; }}\n\
         __device__ int twice(int n) {{ return 2 * n; }}\n\
         __device__ int (*table[])(int) = {{same, twice}};\n\
         __global__ void indirect(int* p) {{ *p = table[*p](p[1]); }}\n"
    );
    let project = Project::with(&[("k.cu", &source), ("nvocc.toml", "[[budget]]\nmax-stack = 9999")]);
    for flags in ["-cubin -arch=sm_80", "-cubin -arch=sm_90", "-cubin -arch=sm_80 -rdc=true -dlink"] {
        project.nvcc(&format!("{flags} k.cu -o k.cubin"));
        // Without a device link, the call graph in the cubin is empty.
        let indirect = format!("indirect {}", flags.contains("-dlink"));
        assert_eq!(
            figures(&project.json("k.cubin", 1), "name unbounded_stack"),
            [
                "alloca_own true",
                "alloca_two_calls_away true",
                "fixed false",
                "fixed_aligned false",
                "fixed_library_calls false",
                &indirect
            ],
            "{flags}"
        );
    }
}

#[test]
fn a_report_never_replaces_an_input() {
    let project = Project::with(&[("k.cu", SMALL), ("k.log", &log("k", 80, 32, 0, 0))]);
    project.run("-o k.cu").exits(2).says("no name for one");
    project.run("k.log -o ./k.log").exits(2).says("would overwrite its input");
    assert_eq!(project.read("k.cu"), SMALL);
}

#[test]
fn a_kernel_in_a_cpp_file_is_measured_or_said_not_to_be() {
    let project = Project::with(&[("k.cu", SMALL), ("ops.cpp", &heavy("big", 60, "")), ("nvocc.toml", BUDGET)]);
    project.run("").exits(1).says("ops.cpp was not measured: it defines a kernel");
    project.write("nvocc.toml", format!("sources = ['k.cu', 'ops.cpp']\n{BUDGET}"));
    assert_eq!(findings(&project.json("", 1)), ["error max-registers"]);
}

#[test]
fn a_compiler_step_that_we_do_not_know_is_not_passed_over() {
    let mut project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", "archs = 80")]);
    let listing =
        format!("'{}' \"$@\"; case \"$*\" in *dryrun*) echo '#$ cat k.new -o k.cubin2' >&2;; esac", NVCC.display());
    let nvcc = project.script("bin/nvcc", &listing);
    project.set("NVCC", &nvcc).run("").exits(0).says("k.cu(cat) was not measured").says("incomplete: 1 kernel");
}

#[test]
fn tile_kernels_are_measured_beside_the_others() {
    if !NVCC.with_file_name("tileiras").exists() {
        return skip("the toolkit has no tileiras; `cargo nvocc toolkit install 13.5 --with tileiras` adds it");
    }
    let source = format!("#include <cuda_tile.h>\n__tile_global__ void tiled(float* p) {{ p[0] = 1; }}\n{SMALL}");
    let report =
        Project::with(&[("k.cu", &source)]).json("k.cu --arch 90 --deny-warnings -- -std=c++20 --enable-tile", 0);
    assert_eq!(figures(&report, "name line"), ["small 3", "tiled 2"]);
}
