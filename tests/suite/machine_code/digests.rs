//! What is and is not part of a kernel's identity.

use super::{decay, project};
use crate::support::*;

const SOURCE: &str = r#"#include <cstdio>
/*first*/
__constant__ float scale = 2.f, shift = 3.f;
__constant__ int table[8] = {1, 2, 3};
__device__ int count, other;
static __device__ int target = 5;
__device__ int* pointer = &target;
__device__ __noinline__ float twice(float x) { return x * 2 + 1; }
extern "C" {
/*kernel*/
__global__ void scaled(float* p) { p[0] *= scale; }
__global__ void indexed(int* p) { p[0] = table[p[1]]; }
__global__ void counting(int* p) { p[0] = count; }
__global__ void following(int* p) { p[0] = *pointer; }
__global__ void printing(int* p) { printf("value %d\n", p[0]); }
__global__ void literal(double* p) { p[threadIdx.x] = p[threadIdx.x] * 1.23456789 + 0.1234567891; }
__global__ void calling(float* p) { p[0] = twice(p[1]); }
}"#;

#[test]
fn a_digest_follows_what_its_kernel_uses_and_nothing_else() {
    let rows = [
        ("/*first*/", "\n\n// moved down\n", ""),
        ("twice", "doubled", ""),
        ("/*first*/", "__device__ long unrelated[9] = {7};", ""),
        ("/*kernel*/", r#"__global__ void added() { printf("%p", malloc(1)); }"#, "added"),
        // An index into the bank may reach any variable in it.
        ("/*first*/", "__constant__ double early[3];", "indexed"),
        ("scale = 2.f", "scale = 4.f", "indexed scaled"),
        ("*= scale", "*= shift", "scaled"),
        ("{1, 2, 3}", "{1, 2, 4}", "indexed"),
        ("= count;", "= other;", "counting"),
        ("target = 5", "target = 6", "following"),
        ("value %d", "Value %d", "printing"),
        ("1.23456789 ", "1.23456788 ", "literal"),
        ("x * 2 + 1", "x * 2 + 3", "calling"),
    ];
    for options in ["--arch 75,86,90,120", "--arch 86 -- -rdc=true"] {
        let project = Project::with(&[("k.cu", SOURCE)]);
        let digests = || figures(&project.json(&format!("check k.cu {options}"), 0), "name arch digest");
        let before = digests();
        let archs = before.len() / 7;
        assert!(archs > 0 && before.iter().all(|row| !row.ends_with("null")));
        for (old, new, expected) in rows {
            project.write("k.cu", SOURCE.replace(old, new));
            let changed: Vec<String> = digests().into_iter().filter(|row| !before.contains(row)).collect();
            let names: Vec<&str> = changed.iter().map(|row| row.split(' ').next().unwrap()).collect();
            let expected: Vec<&str> = expected.split_whitespace().flat_map(|name| vec![name; archs]).collect();
            assert_eq!(names, expected, "{new} with {options}");
        }
    }
}

#[test]
fn a_digest_is_the_same_from_a_source_its_ptx_and_its_binary() {
    let project = Project::with(&[("k.cu", SOURCE)]);
    project.sh("cp k.cu other.cu && $NVCC -arch=sm_90 -ptx k.cu && $NVCC -arch=sm_90 -c -lineinfo other.cu");
    for pair in ["k.cu k.ptx", "k.ptx other.o"] {
        project.run(&format!("diff {pair} --arch 90 --exit-code")).exits(0).says("on sm_90: 7 identical, 0 changed");
    }
}

#[test]
fn exit_code_proves_a_refactoring_or_says_that_it_cannot() {
    let Some(project) = project(&(decay("0.9f") + SMALL), "") else { return };
    project.sh(COMMIT);
    project.write("k.cu", format!("constexpr float FACTOR = 0.9f;\n{SMALL}{}", decay("FACTOR")));
    project.run("diff --rev HEAD --exit-code").exits(0).says("2 identical, 0 changed").omits("decay");
    project.write("k.cu", decay("0.8f") + SMALL);
    project.run("diff --rev HEAD").exits(0).says("changed decay (sm_86): other machine code");
    project.run("diff --rev HEAD --exit-code").exits(1).says("1 identical, 1 changed");
    project.write("k.cu", decay("0.9f"));
    project.run("diff --rev HEAD --exit-code").exits(1).says("1 identical, 0 changed, 1 removed");

    project.run("check -o k.json").exits(0);
    project.run("diff k.json k.json --exit-code").exits(0);
    project.run("diff k.json k.json --exit-code --arch 90").exits(2).says("no kernel was compared");

    project.write("k.log", log("k", 80, 32, 0, 0));
    project.run("diff k.log k.log").exits(0).says("no figure changed");
    project.run("diff k.log k.log --exit-code").exits(2).says("cannot prove that nothing changed");
}

#[test]
fn an_assert_in_an_older_revision_names_the_same_file() {
    let project = Project::with(&[
        ("inc/h.cuh", "#include <cassert>\n__device__ inline void check(int x) { assert(x > 0); }"),
        ("src/k.cu", "#include \"h.cuh\"\n__global__ void k(int* p) { check(*p); assert(p[1]); }"),
    ]);
    project.write("nvocc.toml", format!("archs = 86\nflags = ['-I{}/inc']", project.dir.display()));
    project.sh(COMMIT);
    project.run("diff --rev HEAD --exit-code").exits(0).says("1 identical");

    project.write(
        "nvocc.toml",
        "[build]\nexec = 'sh -c \"mkdir -p out; cd out; nvcc -arch=sm_86 -I../inc -c ../src/k.cu\"'",
    );
    project.write(".gitignore", "out");
    project.sh(COMMIT);
    project.write("src/k.cu", project.read("src/k.cu") + " // a comment");
    project.run("diff --rev HEAD --exit-code").exits(0).says("1 identical");
}
