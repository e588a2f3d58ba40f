//! What it costs to read launches from host code.

use crate::cases::row;
use crate::workload::Workload;

/// Those of the crate's build script.
const FLAGS: &str = "-std=c++17 -O3 -U__CUDA_NO_HALF_OPERATORS__ -U__CUDA_NO_HALF_CONVERSIONS__ \
    -U__CUDA_NO_HALF2_OPERATORS__ -U__CUDA_NO_BFLOAT16_CONVERSIONS__ --expt-relaxed-constexpr \
    --expt-extended-lambda --use_fast_math --compiler-options -fPIC";

/// Largest first. The marlin files are left out: they take so long on the device side that any host work would vanish.
const FILES: &str = "gemv/gemv.cu afq/afq.cu ops/ops.cu hqq/hqq.cu bitsandbytes/dequant.cu rotary/rotary.cu";

pub fn run(work: &Workload) {
    work.run(
        "cargo info -q mistralrs-quant@0.8.1; \
         cp -r \"${CARGO_HOME:-$HOME/.cargo}\"/registry/src/*/mistralrs-quant-0.8.1/kernels quant",
    );
    work.write("quant/nvocc.toml", &format!("archs = 90\nflags = '{FLAGS}'\n"));
    let rule =
        format!("$(OBJECTS): %.o: ../quant/%.cu\n\t@mkdir -p $(@D); $(NVCC) -c -w -arch=sm_90 {FLAGS} $< -o $@\n");
    work.write("quant/Makefile", &format!("OBJECTS = {}\nall: $(OBJECTS)\n{rule}", FILES.replace(".cu", ".o")));
    let make =
        |dir: &str, front: &str| format!("mkdir {dir}; cd {dir}; {front} make -s -f ../quant/Makefile -j $(nproc)");

    let check = format!("cd quant; NVOCC_CACHE_DIR=$PWD/../quant-cache $NVOCC check {FILES} 2> /dev/null");
    let build = make("intercepted", "NVOCC_CACHE_DIR=$PWD/../build-cache $NVOCC build -q --exec --");
    let [check, build, plain] = work.in_turns([&check, &build, &make("direct", "")]);
    row("cold `check` with launches", check.seconds, "`nvcc -c`", plain.seconds, "1.05");
    row("the same in CPU time", check.cpu_seconds, "`nvcc -c`", plain.cpu_seconds, "1.05");
    row("`build --exec -- make` with launches", build.seconds, "plain make", plain.seconds, "1.2");
    row("the same in CPU time", build.cpu_seconds, "plain make", plain.cpu_seconds, "1.1");
}
