//! A program as CUDA C++. It prints each launch, with whether that started.

use super::program::{Choice, Condition, Kernel, Launch, Linkage, MAIN_SIZES, Program, Size, Statement};
use crate::support::pressure;

pub const OTHER_FILE: &str =
    "int device_major() { cudaDeviceProp gpu; cudaGetDeviceProperties(&gpu, 0); return gpu.major; }\n";

const HEAD: &str = r#"#include <cstdio>
#include <cstdlib>
int device_major();
static int major() { cudaDeviceProp gpu; cudaGetDeviceProperties(&gpu, 0); return gpu.major; }
static int most_shared() { int bytes; cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0); return bytes; }
template <class K> static int most_threads(K k) { cudaFuncAttributes own; cudaFuncGetAttributes(&own, k); return own.maxThreadsPerBlock; }
#define OPT_IN(k, bytes) cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)
#define REPORT printf("%d %d %d %d\n", __LINE__, block, shared, cudaGetLastError() == cudaSuccess)
static __global__ void Light(float* p, int n) { p[0] = n; }
static __global__ void __launch_bounds__(256) Bounded(float* p, int n) { p[0] = n; }
static __global__ void Tiled(float* p, int n) { __shared__ float s[4096]; s[threadIdx.x] = *p; __syncthreads(); *p = s[n]; }
"#;

pub fn of(program: &Program) -> String {
    let mut text = format!("{HEAD}static __global__ void Heavy(float* p, int n) {{\n{}p[0] = sum;\n}}\n", pressure(80));
    for (index, (linkage, body)) in program.helpers.iter().enumerate() {
        let linkage = match linkage {
            Linkage::Static => "static",
            Linkage::NotInlined => "static __attribute__((noinline))",
            Linkage::Exported => "",
        };
        let body = block(body);
        text += &format!(
            "{linkage} int helper{index}(float* p, int input, int threads, int bytes) {{\n{body}return 0;\n}}\n"
        );
    }
    let ([threads, bytes], body) = (MAIN_SIZES, block(&program.main));
    text + &format!(
        "int main(int, char** arguments) {{\nconst int input = atoi(arguments[1]), threads = {threads}, bytes = {bytes};\n\
         float* p; cudaMalloc(&p, 1 << 20);\n{body}return 0;\n}}\n"
    )
}

fn block(statements: &[Statement]) -> String {
    statements.iter().map(|own| statement(own) + "\n").collect()
}

fn statement(statement: &Statement) -> String {
    match statement {
        Statement::Launch(own) => launch(own),
        Statement::OptIn(kernel, bytes) => format!("OPT_IN({kernel:?}, {});", size(bytes, "bytes")),
        Statement::If(test, then, otherwise) => {
            format!("if ({}) {{\n{}}} else {{\n{}}}", condition(test), block(then), block(otherwise))
        }
        Statement::ReturnIf(test) => format!("if ({}) return 0;", condition(test)),
        Statement::Twice(body) => format!("for (int round = 0; round < 2; round++) {{\n{}}}", block(body)),
        Statement::Call(helper, threads, bytes) => {
            format!("helper{helper}(p, input, {}, {});", size(threads, "threads"), size(bytes, "bytes"))
        }
    }
}

fn launch(launch: &Launch) -> String {
    let kernel = choice(&launch.kernel, |kernel: &Kernel| format!("{kernel:?}"));
    let block = choice(&launch.block, |own| size(own, "threads"));
    let shared = choice(&launch.shared, |own| size(own, "bytes"));
    let start = if launch.has_chevrons {
        "k<<<8, block, shared>>>(p, 1);"
    } else {
        "int n = 1; void* all[] = {&p, &n}; cudaLaunchKernel((void*)k, 8, block, all, shared, 0);"
    };
    format!(
        "#line {}\n{{ auto k = {kernel}; int block = {block}, shared = {shared}; cudaGetLastError(); {start} REPORT; }}",
        launch.line
    )
}

fn choice<T>(choice: &Choice<T>, spell: impl Fn(&T) -> String) -> String {
    match choice {
        Choice::Always(only) => spell(only),
        Choice::Either(test, then, otherwise) => {
            format!("{} ? {} : {}", condition(test), spell(then), spell(otherwise))
        }
    }
}

fn size(size: &Size, parameter: &str) -> String {
    match size {
        Size::Constant(number) => number.to_string(),
        Size::Parameter => parameter.to_owned(),
    }
}

fn condition(condition: &Condition) -> String {
    match condition {
        Condition::InputIsOdd => "input & 1".to_owned(),
        Condition::InputIsLarge => "input > 1".to_owned(),
        Condition::MajorIs9 => "major() >= 9".to_owned(),
        Condition::OtherFileSaysMajorIs9 => "device_major() >= 9".to_owned(),
        Condition::GpuHasShared(bytes) => format!("most_shared() >= {bytes}"),
        Condition::KernelTakes(kernel, threads) => format!("most_threads({kernel:?}) >= {threads}"),
        Condition::OptsIn(kernel, bytes) => format!("OPT_IN({kernel:?}, {bytes}) == cudaSuccess"),
        Condition::ThreadsPass(threads) => format!("threads > {threads}"),
    }
}
