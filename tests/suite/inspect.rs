//! `explain` and `tune`.

use crate::support::*;

#[test]
fn explain_tells_spills_from_other_stack_use() {
    let project = Project::new();
    if project.run("doctor").stdout.contains("needs nvdisasm") {
        return skip("nvdisasm is not installed");
    }
    project.write("wave.cuh", "__device__ inline float wave(float x) {\n    float a[400]; for (int i = 0; i < x; i++) a[i] = sinf(i); return a[(int)x / 2];\n}");
    project.write(
        "k.cu",
        format!(
            "#include \"wave.cuh\"\n{}__global__ void trig(float* p) {{ p[0] = wave(p[1]); }}",
            heavy("tight", 60, "__launch_bounds__(1024, 2)")
        ),
    );
    let total = |answer: &serde_json::Value, key| {
        list(answer, "lines").iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>()
    };
    let (tight, trig) = (project.json("explain tight --arch 90", 0), project.json("explain trig k.cu --arch 90", 0));
    assert!(
        total(&tight, "spill_instructions") > 20 && (25..=32).contains(&tight["peak_live_registers"].as_u64().unwrap()),
        "{tight}"
    );
    assert!(total(&trig, "spill_instructions") == 0 && total(&trig, "stack_instructions") > 0);
    assert!(list(&trig, "lines").iter().any(|line| line["file"] == "wave.cuh" && line["line"] == 2));
    project
        .run("explain tight --arch 80 --sass")
        .exits(0)
        .says("peak")
        .says("Machine code, with > at the peak")
        .says("Its spills are")
        .omits("not remove");
    project.run("explain tigt --arch 80").exits(2).says("the nearest are: tight");
    project.run("explain 't*' --arch 80").exits(2).says("matches 2 kernels");
}

#[test]
fn every_row_of_tune_equals_a_real_recompile() {
    let others: String = (0..4).map(|index| heavy(&format!("other{index}"), 40, "")).collect();
    let source = |bounds: &str| {
        format!(
            "template <int N> __global__ void {bounds}\nstep(float* p, int n) {{ {} p[N] = sum; }}\ntemplate __global__ void step<1>(float*, int);\n{others}",
            pressure(52)
        )
    };
    let project =
        Project::with(&[("k.cu", &source("__launch_bounds__(512)")), ("nvocc.toml", "archs = 80\nsources = 'k.cu'")]);
    let tuning = project.json("tune step", 0);
    assert_eq!(project.read("k.cu"), source("__launch_bounds__(512)"));
    assert_eq!(
        list(&tuning, "candidates").iter().map(|row| row["min_blocks"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 2, 3, 4]
    );
    for row in list(&tuning, "candidates") {
        project.write("pasted.cu", source(row["paste"].as_str().unwrap()));
        let report = project.json("pasted.cu", 0);
        let real = kernel(&report, "step<1>");
        assert!(
            ["registers", "spill_stores", "spill_loads", "stack"].iter().all(|key| row[key] == real[key])
                && row["blocks_per_sm"] == real["occupancy"]["blocks_per_sm"],
            "{row} {real}"
        );
    }
    project
        .run("tune other0 --block-size 1024 --maxrregcount")
        .exits(0)
        .says("-maxrregcount=32 also changes 3 other kernels");
}

#[test]
fn spills_into_shared_memory_leave_what_the_machine_code_keeps_on_the_stack() {
    let project = Project::new();
    let disassembler = NVCC.with_file_name("nvdisasm");
    if !disassembler.exists() || project.nvcc("--version").stdout.contains("release 12") {
        return skip("shared-memory spilling needs CUDA 13, and this check nvdisasm");
    }
    let source = format!(
        "__device__ __noinline__ void work(float* p, int n) {{ {} p[0] = sum; }}\n\
         extern \"C\" __global__ void __launch_bounds__(128, 8) k(float* p, int n) {{\n\
         asm volatile(\".pragma \\\"enable_smem_spilling\\\";\"); work(p, n); }}",
        pressure(80)
    );
    project.write("k.cu", source);
    project.nvcc("-cubin -arch=sm_90 k.cu");
    let listing = project.sh(&format!("'{}' -c k.cubin", disassembler.display())).stdout;
    let bytes = |opcode: &str| -> u32 {
        let size =
            |word: &str| [(".128", 16), (".64", 8), ("", 4)].iter().find(|(end, _)| word.contains(end)).unwrap().1;
        listing.split_whitespace().filter(|word| word.starts_with(opcode)).map(size).sum()
    };
    assert!(kernel(&project.json("check k.cu --arch 90", 0), "k")["spill_stores"].as_i64().unwrap() < 0);
    let (stores, loads) = (bytes("STL"), bytes("LDL"));
    for (less, code, errors) in [(0, 0, 0), (1, 1, 2)] {
        let budget = format!("[[budget]]\nmax-spill-stores = {}\nmax-spill-loads = {}", stores - less, loads - less);
        project.write("nvocc.toml", budget);
        let found = findings(&project.json("check k.cu --arch 90", code));
        assert_eq!(found.iter().filter(|finding| finding.starts_with("error max-spill")).count(), errors);
    }
}

#[test]
fn a_refusal_names_the_kernel_its_line_and_the_way_out() {
    let source = |floats: u32| {
        format!(
            "\ntemplate <int N> __global__ void tile(float* p) {{ __shared__ float s[N]; s[threadIdx.x] = *p; __syncthreads(); *p = s[3]; }}\n\
             void run(float* p) {{ tile<{floats}><<<1, 1>>>(p); }}"
        )
    };
    let project = Project::with(&[("k.cu", &source(14_000)), ("huge.cu", &source(30_000))]);
    let refused = "`tile<14000>` at k.cu:2 has 56000 bytes of static shared memory, and the limit is 49152";
    project.run("check k.cu --arch 86").exits(2).says(refused).says("extern __shared__").omits("0x");
    project.run("check k.cu --arch 86 -- -rdc=true").exits(2).says(refused).omits("0x");
    project.run("check huge.cu --arch 86").exits(2).says("a block on sm_86 can have only 101376");
    project.write("k.cu", "struct S { float x[9000]; };\n__global__ void k(S s, float* p) { *p = s.x[9]; }");
    project.run("check k.cu --arch 86").exits(2).says("`k` at k.cu:2 has 36008 bytes of parameters").says("pointer");
}

#[test]
fn refused_ptx_gets_the_version_or_the_limit_to_meet() {
    let project = Project::new();
    let check = |version: &str, target: &str, text: &str| {
        project.write("k.ptx", format!(".version {version}\n.target {target}\n.address_size 64\n{text}\n"));
        project.run("check k.ptx")
    };
    let empty = ".visible .entry k() { ret; }";
    check("9.9", "sm_80", empty).exits(2).says("the PTX is version 9.9").says("Use CUDA 13.9 or later");
    check("7.9", "sm_80", empty).exits(2).says("there is no PTX version 7.9");
    check("3.2", "sm_30", empty).exits(0).says("does not build for sm_30").says("1 kernel on sm_75");
    project.run("check k.ptx --arch sm_86").exits(0);
    for (target, enough) in [("sm_75", "6.3"), ("sm_80", "7.0"), ("sm_86", "7.1"), ("sm_89", "7.8"), ("sm_90a", "8.0")]
    {
        check("6.0", target, empty).exits(2).says(&format!("`.version {enough}` or later"));
        check(enough, target, empty).exits(0);
    }
    let tanh = ".visible .entry k() { .reg .f32 %f; tanh.approx.f32 %f, %f; ret; }";
    check("6.3", "sm_75", tanh).exits(2).says("`tanh` needs PTX version 7.0").says("+ptx70");
    let constant = format!(".visible .const .b8 table[70000];\n{empty}");
    check("7.0", "sm_80", &constant).exits(2).says("70000 bytes of constant memory, and the limit is 65536");
    let parameters = ".visible .entry k(.param .b8 p[50000]) { ret; }";
    check("8.0", "sm_80", parameters).exits(2).says("`k` at line 4 of the PTX has 50000 bytes of parameters");
}
