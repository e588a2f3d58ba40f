//! Other people's kernels, fetched from their registries. They take many minutes: `cargo test --release -- --ignored`.

use std::collections::BTreeSet;

use crate::launchers;
use crate::support::*;

const FLAGS: &str = "--expt-relaxed-constexpr -std=c++17 -O3";

/// An unmodified copy of a crate, as a workspace of its own.
pub fn published(name: &str, version: &str) -> Project {
    let project = Project::package("fetch", &format!("{name} = '={version}'"), "");
    let metadata = serde_json::from_str(&project.cargo("metadata --format-version 1").exits(0).stdout).unwrap();
    let manifest = list(&metadata, "packages").iter().find(|package| package["name"] == name).unwrap()["manifest_path"]
        .as_str()
        .unwrap();
    project.sh(&format!("rm -r ./*; cp -r \"$(dirname '{manifest}')\"/* ."));
    project
}

#[test]
#[ignore = "slow"]
fn candle_equals_plain_ptxas() {
    let project = published("candle-kernels", "0.11.1");
    project.write(
        "nvocc.toml",
        format!("archs = 90\nsources = 'src/*.cu'\nexclude = 'src/mmvq_gguf.cu'\nflags = '{FLAGS}'"),
    );
    let report = project.json("", 0);
    assert_eq!(findings(&report), ["warning spill"]);
    let ours = figures(&report, "symbol registers spill_stores spill_loads stack static_shared");
    project.sh(&format!("ls -S src/*.cu | grep -v mmvq | xargs -P 2 -I F sh -c '$NVCC -cubin -arch=sm_90 -Xptxas -v {FLAGS} F -o F.cubin 2> F.log'; cat src/*.log > all.log"));
    // Read here by a plain pattern, so that our log reader is not its own witness.
    let record = r"entry function '(\S+)'.*\n.*\n +(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\n.*Used (\d+) registers(?:, used \d+ barriers)?(?:, (\d+) bytes cumulative stack size)?(?:, (\d+) bytes smem)?";
    let row = |found: regex::Captures<'_>| {
        format!(
            "{} {} {} {} {} {}",
            &found[1],
            &found[5],
            &found[3],
            &found[4],
            found.get(6).map_or(&found[2], |own| own.as_str()),
            found.get(7).map_or("0", |own| own.as_str())
        )
    };
    let mut plain: Vec<String> =
        regex::Regex::new(record).unwrap().captures_iter(&project.read("all.log")).map(row).collect();
    plain.sort();
    assert_eq!((ours.len(), ours), (755, plain));
}

const CANDLE_CONFIG: &str = r#"
archs = "sm_90a"
flags = ["--expt-relaxed-constexpr", "-std=c++17", "-O3", "--default-stream=per-thread"]

[[target]]
name = "kernels"
sources = "src/*.cu"
exclude = "src/mmvq_gguf.cu"
output = "ptx"

[[target]]
name = "moe"
sources = ["src/moe/*.cu", "src/mmvq_gguf.cu", "src/mmq_gguf/*.cu"]
exclude = "src/moe/moe_align.cu"
output = "static-lib"

[[target.when]]
archs = "<sm_80"
flags = "-DNO_BF16_KERNEL"
"#;

const CANDLE_SCRIPT: &str = r#"fn main() {
    nvocc_build::Build::new().compile("kernels");
    nvocc_build::Build::new().compile("moe");
    let names = "AFFINE BINARY CAST CONV FILL INDEXING QUANTIZED REDUCE SORT TERNARY UNARY".split(' ');
    let constants: String = names.map(|name| format!("pub const {name}: &str = modules::{name}.ptx();")).collect();
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/ptx.rs", constants + "mod modules { include!(\"kernels.rs\"); }").unwrap();
}"#;

#[test]
#[ignore = "slow"]
fn candle_reports_the_same_through_build_and_through_the_helper() {
    let fields = "unit name arch registers spill_stores spill_loads stack static_shared";
    let project = published("candle-kernels", "0.11.1");
    let watched = project.json("build --arch 90", 0);

    project.write("nvocc.toml", CANDLE_CONFIG);
    project.write("build.rs", CANDLE_SCRIPT);
    let manifest = project
        .read("Cargo.toml")
        .replace("cudaforge]\nversion = \"0.1.2\"", &format!("nvocc-build]\npath = \"{REPOSITORY}/build-support\""));
    project.write("Cargo.toml", manifest);
    project.write("src/main.rs", "fn main() { std::hint::black_box(candle_kernels::ffi::moe_gemm_wmma as *const ()); print!(\"{}\", candle_kernels::FILL.ptx()); }");
    project.write("Cargo.toml", project.read("Cargo.toml") + "\n[[bin]]\nname = 'stand-in'\npath = 'src/main.rs'");
    project.cargo("run -q").exits(0).says(".entry fill_f32");
    let ours = figures(&project.json("", 0), fields);
    println!("{} kernels", ours.len());
    assert!(ours.len() > 1000);
    assert_eq!(ours, figures(&watched, fields));
}

#[test]
#[ignore = "slow"]
fn candle_launchers_compile_with_and_without_nvcc() {
    let sources = published("candle-kernels", "0.11.1");
    let mut project = launchers::package("candle-launchers");
    project.sh(&format!("mkdir kernels; cp {}/src/*.cu* kernels; rm kernels/mmvq_gguf.cu", sources.dir.display()));
    project.write("nvocc.toml", format!("archs = 90\nflags = '{FLAGS}'\noutput = 'ptx'\nbindings = 'cudarc'"));
    project.write("src/main.rs", "mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); } fn main() {}");
    let real = launchers::methods(&launchers::generated(&project, "build"));
    assert_eq!(real.len(), 755);
    project.set("NVCC", "/nonexistent");
    assert_eq!(launchers::methods(&launchers::generated(&project, "check")), real);
}

/// Each kernel once, as `symbol arch registers stack shared`, with shared memory as the cubin's section holds it.
fn agrees_with_cuobjdump(project: &Project, file: &str) -> usize {
    project.sh("pip install --quiet --target tools nvidia-cuda-cuobjdump==13.4.92");
    let dump = project.sh(&format!("tools/nvidia/cu13/bin/cuobjdump -res-usage {file}")).stdout;
    let (mut theirs, mut arch) = (BTreeSet::new(), 0);
    for found in
        regex::Regex::new(r"arch = sm_(\d+)|Function (\S+):\n +REG:(\d+) STACK:(\d+) SHARED:(\d+) .*CONSTANT\[0\]")
            .unwrap()
            .captures_iter(&dump)
    {
        match found.get(1) {
            Some(number) => arch = number.as_str().parse().unwrap(),
            None => drop(theirs.insert(format!(
                "{} sm_{arch} {} {} {}",
                &found[2],
                &found[3],
                &found[4],
                found[5].parse::<u32>().unwrap().saturating_sub(if arch >= 90 { 1024 } else { 0 })
            ))),
        }
    }
    let ours = BTreeSet::from_iter(figures(&project.json(file, 0), "symbol arch registers stack static_shared"));
    let differing: Vec<_> = ours.symmetric_difference(&theirs).take(6).collect();
    assert!(differing.is_empty(), "{differing:#?}");
    println!("{file}: {} kernels agree", ours.len());
    ours.len()
}

#[test]
#[ignore = "slow"]
fn curand_agrees_with_cuobjdump() {
    let project = Project::new();
    project.sh("pip install --quiet --no-deps --target new 'nvidia-curand==10.4.0.*' && pip install --quiet --no-deps --target old 'nvidia-curand-cu12==10.3.10.*'");
    for file in ["new/nvidia/cu13/lib/libcurand.so.10", "old/nvidia/curand/lib/libcurand.so.10"] {
        assert!(agrees_with_cuobjdump(&project, file) > 1000);
    }
}

#[test]
#[ignore = "slow"]
fn cub_and_thrust_agree_with_cuobjdump_and_with_their_source() {
    let source = "#include <cub/cub.cuh>\n#include <thrust/device_vector.h>\n#include <thrust/sort.h>\n\
                  void run(thrust::device_vector<float>& v, int* p, size_t n) { thrust::sort(v.begin(), v.end()); cub::DeviceScan::ExclusiveSum(p, n, p, p, 9); }";
    let project = Project::with(&[("k.cu", source)]);
    project.nvcc("-c k.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90");
    assert!(agrees_with_cuobjdump(&project, "k.o") > 10);
    let fields = "symbol arch registers stack static_shared barriers unbounded_stack";
    assert_eq!(figures(&project.json("k.o", 0), fields), figures(&project.json("k.cu --arch 80,90", 0), fields));
}
