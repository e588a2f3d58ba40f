//! What `simulate` costs: for each launch, and for a whole program.

use crate::workload::Workload;

/// It prints its own peak of memory in KiB. No two launches in a row are alike.
const LAUNCHER: &str = r#"#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>
__global__ void step(float* values, int count) {}
int main(int, char** words) {
    for (int i = 0, launches = atoi(words[1]); i < launches; i++) step<<<1 + i, 32 << i % 4, i % 4096>>>(nullptr, i);
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld", usage.ru_maxrss);
    return cudaGetLastError();
}"#;

const FEW: u32 = 100_000;
const MANY: u32 = 10_000_000;

pub fn launches(work: &Workload) {
    work.write("launcher/main.cu", LAUNCHER);
    work.run("cd launcher; $NVCC -O2 -arch=sm_90 -cudart shared main.cu -o launcher");
    let [(few, few_peak), (many, many_peak)] = [FEW, MANY].map(|count| {
        let script =
            format!("cd launcher; exec $NVOCC simulate --gpu H200 --no-save -- ./launcher {count} > peak 2> log");
        (work.median(5, &script), work.read("launcher/peak").parse::<f64>().unwrap() / 1024.0)
    });
    let nanoseconds = (many.seconds - few.seconds) * 1e9 / f64::from(MANY - FEW);
    println!("| a simulated launch | {nanoseconds:.0} ns | | | 1 µs |");
    for (whose, few, many) in
        [("the program", few_peak, many_peak), ("the largest process", few.megabytes, many.megabytes)]
    {
        println!(
            "| memory of {whose} after {MANY} launches | {many:.1} MB | after {FEW}, {few:.1} MB | {:.2} | flat |",
            many / few
        );
    }
}

/// The toolkit needs NVRTC, cuBLAS and cuRAND, which candle links.
pub fn candle(work: &Workload) {
    work.run("cp -r \"$REPOSITORY/benchmark/candle\" .");
    // Its static library has only machine code, so it runs on no GPU of another family.
    let built = "target/nvocc/sm_80/target/debug/candle-workload";
    for (gpu, program) in [("A100", "cargo run -q"), ("RTX 4090", built)] {
        let script = format!(
            "cd candle; unset CUDA_COMPUTE_CAP; exec $NVOCC simulate --gpu '{gpu}' --no-save -- {program} 2> ../candle.log"
        );
        work.run(&script);
        println!(
            "| `simulate --gpu '{gpu}' -- {program}`, warm | {:.2} s | | | 2 s |",
            work.median(5, &script).seconds
        );
    }
}
