//! Edits that keep occupancy, and what `diff` says of them.

use super::{decay, project};
use crate::support::*;

/// The kernel's body, with `@` for what the edit replaces, the two versions of that, and what the change must say.
const EDITS: [(&str, &str, &str, &str); 18] = [
    ("LOOP sum = sum * @ + x[i];", "0.9f", "0.9", "worse k.cu:, in a loop: FP64 0 -> 1, conversions 0 -> 3"),
    ("LOOP sum += x[(long)i * n / @];", "64", "m", "worse k.cu:, in a loop: 64-bit divisions 0 -> 1"),
    ("LOOP sum += x[i] @ m;", "*", "/", "worse k.cu:, in a loop: float divisions 0 -> 1"),
    ("LOOP sum += x[@];", "i * 256 + T", "T * 64 + i", "worse k.cu:, in a loop: sectors for each request 4 -> 32"),
    (
        "__shared__ float t[32][@]; t[T / 32][T % 32] = x[T]; __syncthreads(); sum = t[T % 32][T / 32];",
        "33",
        "32",
        "worse k.cu:: bank conflicts for each request 0 -> 31",
    ),
    (
        "float a[16] = {}; LOOP { @ } UNROLL for (int j = 0; j < 16; j++) sum += a[j] * j;",
        "UNROLL for (int j = 0; j < 16; j++) a[j] += x[i] == j;",
        "a[(int)x[i] & 15]++;",
        "worse k.cu:, in a loop: local-memory accesses 0 -> 2",
    ),
    (
        "struct @ Q { float v[4]; }; ((Q*)y)[T + 999] = ((const Q*)x)[T];",
        "alignas(16)",
        "",
        "worse k.cu:: global loads narrow, 128-bit -> 32-bit",
    ),
    (
        "LOOP { @ for (int j = 0; j < 8; j++) sum += x[(i * 8 + j) * 256 + T]; }",
        "UNROLL",
        "ROLLED",
        "changed k.cu:: loop depth 1 -> 2",
    ),
    (
        "@ for (int i = 0; i < n * 8; i++) sum += x[i * 256 + T];",
        "_Pragma(\"unroll 8\")",
        "ROLLED",
        "changed instructions in the innermost loop",
    ),
    ("LOOP sum += @(x[i]);", "__sinf", "sinf", "changed k.cu:, in a loop: slow paths of sin, cos or tan 0 -> 1"),
    ("atomicAdd((@*)y + n, x[T]);", "float", "half", "changed compare-and-swap loops 0 -> 1"),
    ("LOOP @", "sum += x[i];", "atomicAdd(y, x[i]);", "changed k.cu:, in a loop: atomics 0 -> 1"),
    (
        "__shared__ float4 t[256]; @; __syncthreads(); sum = t[n].x;",
        "__pipeline_memcpy_async(t + T, (float4*)x + T, 16), __pipeline_commit(), __pipeline_wait_prior(0)",
        "t[T] = ((float4*)x)[T]",
        "worse async copies 1 -> 0",
    ),
    (
        "unsigned a = x[T]; float b = 0; @; sum += b;",
        "asm(\"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%1,%1},{%2,%2},{%2},{%0,%0,%0,%0};\" : \"+f\"(sum), \"=f\"(b) : \"r\"(a))",
        "b = a * sum + a",
        "worse tensor-core instructions 1 -> 0",
    ),
    ("LOOP sum += @(x[i]);", "inlined", "called", "changed k.cu:, in a loop: calls 0 -> 1"),
    ("LOOP { sum += x[i]; @ }", "", "__syncthreads();", "changed k.cu:, in a loop: barriers 0 -> 1"),
    ("UNROLL for (int j = 1; j < 8; j++) y[j * n + T] = @ * j;", "__ldg(x)", "*x", "changed global loads 1 -> 7"),
    ("LOOP sum = sum * @ + x[i];", "0.9", "0.9f", "changed FP64 1 -> 0"),
];

const PRELUDE: &str = "#include <cuda_fp16.h>\n#include <cuda_pipeline.h>\n#define T threadIdx.x\n\
    #define UNROLL _Pragma(\"unroll\")\n#define ROLLED _Pragma(\"unroll 1\")\n#define LOOP ROLLED for (int i = 0; i < n; i++)\n\
    __device__ float inlined(float x) { return x * x; }\n__noinline__ __device__ float called(float x) { return x * x; }\n";

fn source(is_edited: bool) -> String {
    let kernel = |(index, (body, old, new, _)): (usize, &(&str, &str, &str, &str))| {
        let body = body.replace('@', if is_edited { new } else { old });
        format!(
            "__global__ void k{index}(float* y, const float* x, int n, long m) {{ float sum = 0; {body} y[T] = sum; }}\n"
        )
    };
    PRELUDE.to_owned() + &EDITS.iter().enumerate().map(kernel).collect::<String>()
}

#[test]
fn each_edit_is_named_with_its_line() {
    let Some(project) = project(&source(false), "[[budget]]\nblock-size = 256") else { return };
    project.sh(COMMIT);
    project.write("k.cu", source(true));
    let report = project.json("diff --rev HEAD", 0);
    for (index, (.., expected)) in EDITS.iter().enumerate() {
        let change = list(&report, "changes").iter().find(|own| own["kernel"] == format!("k{index}")).unwrap();
        let (kind, cause) = expected.split_once(' ').unwrap();
        let cause = cause.replace("k.cu:", &format!("k.cu:{}", PRELUDE.lines().count() + index + 1));
        assert!(change["kind"] == kind && change["causes"].to_string().contains(&cause), "{cause}: {change}");
    }
}

/// More values than registers, which are used in the loop or only after it.
fn spilling(in_loop: &str, after: &str) -> String {
    format!(
        "__global__ void __launch_bounds__(256, 4) k(float* y, int n) {{ float a[40], b[32];\n\
         _Pragma(\"unroll\") for (int j = 0; j < 40; j++) a[j] = y[j * 256 + threadIdx.x], b[j % 32] = __ldcv(y + j * n + threadIdx.x);\n\
         _Pragma(\"unroll 1\") for (int i = 0; i < n; i++) {{ const float s = y[i];\n\
         _Pragma(\"unroll\") for (int j = 0; j < 40; j++) a[j] = a[j] * s + {in_loop}; }}\n\
         _Pragma(\"unroll\") for (int j = 0; j < 40; j++) y[j * 256 + threadIdx.x] = a[j] + {after}; }}"
    )
}

#[test]
fn spills_are_placed_in_their_loop() {
    let Some(project) = project(&spilling("s", "b[j % 32]"), "") else { return };
    project.sh(COMMIT);
    let spills_in = |part: &str| {
        let explained = project.run("explain k").exits(0).stdout.replace("\n      ", " ");
        explained.lines().any(|line| line.trim_start().starts_with(part) && line.contains("spills "))
    };
    assert!(spills_in("outside loops") && !spills_in("the loop at"));
    project.write("k.cu", spilling("b[j % 32]", "1"));
    project.run("diff --rev HEAD").exits(0).says("in a loop: spills 0 ->").says("0 better");
    assert!(spills_in("the loop at k.cu:3"));
    assert!(project.json("tune k", 0)["current"][0]["spills_in_loops"].as_u64() > Some(0));
    project.run("tune k").exits(0).says("in loops");

    project.nvcc("-cubin -arch=sm_86 k.cu");
    let (report, explained) = (project.json("check k.cubin", 0), project.json("explain k k.cubin", 0));
    let spills = list(&explained["profile"], "tallies").iter().filter(|own| own["kind"] == "spill");
    let counted = kernel(&report, "k")["spill_instructions"].as_u64().unwrap();
    assert_eq!(
        (spills.map(|own| own["count"].as_u64().unwrap()).sum::<u64>(), findings(&report)),
        (counted, vec!["warning spill".to_owned()])
    );
    project.run("check k.cubin").says(&format!("{counted} instr"));
    project.run("baseline k.cubin").exits(0);
    project.run("check k.cubin --deny-warnings").exits(0);
}

#[test]
fn saved_reports_and_binaries_get_causes_too() {
    let Some(project) = project("", "") else { return };
    for (factor, name) in [("0.9f", "old"), ("0.9", "new")] {
        project.write("k.cu", decay(factor));
        project.sh(&format!("$NVOCC -o {name}.json && $NVOCC check --sass -o full-{name}.json && $NVCC -arch=sm_86 -c -lineinfo k.cu -o {name}.o"));
    }
    let cause = "in a loop: FP64 0 -> 1";
    project
        .run("diff old.json new.json --format markdown")
        .exits(0)
        .says("in a loop: FP64 0 → 1")
        .says("0 identical, 1 changed");
    project.run("diff old.json new.json --no-cache").exits(0).omits(cause).says("save the report with --sass");
    project.run("diff full-old.json full-new.json --no-cache").exits(0).says(cause);
    project.run("diff old.o new.o --no-cache").exits(0).says(&format!("k.cu:3, {cause}"));
    project.run("diff old.o new.o --sass decay").exits(0).says("- FFMA R, R,").says("+ DFMA R, R,");
    project.run("diff old.o new.o --sass decoy").exits(2).says("did you mean `decay`?");
    project.run("explain decay --sass").exits(0).says("k.cu:3: sum = sum * 0.9 + p[i];").says("DFMA").says("EXIT");
}
