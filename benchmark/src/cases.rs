//! Each case prints its rows of the table.

use crate::workload::{FLAGS, Workload, bare};
use crate::{budgets, launches, machine_code, shared_cache, simulate, watch};

type Case = fn(&Workload);

pub const ALL: [(&str, Case); 17] = [
    ("control", control),
    ("cold", cold),
    ("warm", warm),
    ("budgets", budgets::run),
    ("cubins", cubins),
    ("machine-code", machine_code::run),
    ("logs", logs),
    ("tune", tune),
    ("helper", helper),
    ("launchers", launchers),
    ("build", build),
    ("four", four),
    ("launches", launches::run),
    ("watch", watch::run),
    ("simulate", simulate::launches),
    ("simulate-candle", simulate::candle),
    ("shared-cache", shared_cache::run),
];

pub const CHECK: &str = "cd plain; exec $NVOCC check 2> /dev/null";

pub fn row(case: &str, ours: f64, peer: &str, theirs: f64, target: &str) {
    let time =
        |seconds: f64| if seconds < 1.0 { format!("{:.1} ms", seconds * 1000.0) } else { format!("{seconds:.1} s") };
    let ratio = if ours * 2.0 < theirs { format!("1/{:.1}", theirs / ours) } else { format!("{:.3}", ours / theirs) };
    println!("| {case} | {} | {peer}, {} | {ratio} | {target} |", time(ours), time(theirs));
}

/// Two equal commands show how exact the other ratios are.
fn control(work: &Workload) {
    let [one, other] = work.in_turns([&bare("90", "one"), &bare("90", "other")]);
    row("control: the floor", one.seconds, "the floor", other.seconds, "none");
}

fn cold(work: &Workload) {
    work.run("rm -rf cache");
    let [ours, floor] = work.in_turns([CHECK, &bare("90", "other")]);
    work.run(&format!("{CHECK} --format json > ../report"));
    let mut figures = reported_figures(&work.read("report"));
    let mut expected = logged_figures(&work.read("other/log"));
    figures.sort();
    expected.sort();
    assert_eq!(figures, expected);

    let cores = std::thread::available_parallelism().unwrap().get();
    let case = format!("cold `check`, one architecture, {cores} cores, the same figures for {} kernels", figures.len());
    row(&case, ours.seconds, "the floor", floor.seconds, if cores >= 16 { "0.85" } else { "1.05" });
}

/// Each kernel's symbol with its registers, barriers, shared memory, stack, and spill stores and loads.
fn reported_figures(report: &str) -> Vec<(String, [u64; 6])> {
    let report: serde_json::Value = serde_json::from_str(report).unwrap();
    let fields = ["registers", "barriers", "static_shared", "stack", "spill_stores", "spill_loads"];
    let of = |kernel: &serde_json::Value| {
        (kernel["symbol"].as_str().unwrap().to_owned(), fields.map(|field| kernel[field].as_u64().unwrap()))
    };
    report["kernels"].as_array().unwrap().iter().map(of).collect()
}

/// The same from the floor's logs, read without any of the product's code.
fn logged_figures(log: &str) -> Vec<(String, [u64; 6])> {
    let mut kernels = Vec::new();
    for record in log.split("Compiling entry function '").skip(1) {
        let before = |unit: &str| record.split_once(unit)?.0.rsplit(' ').next()?.parse::<u64>().ok();
        let stack = before(" bytes cumulative stack").or(before(" bytes stack frame"));
        let [registers, barriers, shared, stores, loads] =
            [" registers", " barriers", " bytes smem", " bytes spill stores", " bytes spill loads"].map(before);
        let figures = [registers, barriers, shared, stack, stores, loads].map(Option::unwrap_or_default);
        kernels.push((record.split('\'').next().unwrap().to_owned(), figures));
    }
    kernels
}

fn four(work: &Workload) {
    work.run("rm -rf cache");
    let [ours, floor] = work.in_turns([&format!("{CHECK} --arch 80,86,89,90"), &bare("80 86 89 90", "other")]);
    row("cold `check`, four architectures", ours.seconds, "the floor", floor.seconds, "1.05");
}

fn warm(work: &Workload) {
    work.run(CHECK);
    let unchanged = work.median(21, CHECK);
    row("nothing changed", unchanged.seconds, "the floor", work.floor(), "1/500");
    let budget = work.median(21, &format!("printf '[[budget]]\\nmax-stack = 9999\\n' >> plain/nvocc.toml; {CHECK}"));
    row("only a budget changed", budget.seconds, "the floor", work.floor(), "1/500");

    // The copies are separate projects with the same file names, so the cache is already warm for them.
    work.run("mkdir many; for i in 0 1 2 3 4 5 6 7 8 9; do cp -r plain many/$i; done");
    let [one, ten] =
        ["many/0/src", "many/*/src"].map(|paths| work.median(11, &format!("exec $NVOCC check {paths} 2> /dev/null")));
    row(&format!("10x the kernels, warm ({:.0} MB)", ten.megabytes), ten.seconds, "1x", one.seconds, "12, and 100 MB");

    let edit = "sed -i 's/^UNARY_OP(float, uneg_f32, -x)/UNARY_OP(float, uneg_f32, -x * 3)/' plain/src/unary.cu; ! cmp -s sources/unary.cu plain/src/unary.cu";
    let edited = work.run(&format!("{edit} || exit 1; {CHECK}")).seconds;
    row(
        "one kernel of `unary.cu` edited",
        edited,
        "nvcc on that file",
        work.run(&format!("$NVCC -cubin -arch=sm_90 {FLAGS} plain/src/unary.cu; cp sources/unary.cu plain/src"))
            .seconds,
        "none",
    );
}

/// Installs it, and returns the start of a script that runs it.
pub fn cuxray(work: &Workload) -> &'static str {
    if !work.dir.join("peer").exists() {
        work.run("pip install -q --target peer cuxray==0.6.0 nvidia-cuda-cuobjdump==13.4.92 nvidia-cuda-nvdisasm==13.4.92 2> /dev/null; ln -s \"$(dirname \"$NVCC\")/ptxas\" peer/nvidia/cu13/bin/");
    }
    "export PYTHONPATH=peer CUXRAY_NO_FETCH=1 CUXRAY_TOOLCHAIN=$PWD/peer/nvidia/cu13/bin; peer/bin/cuxray"
}

fn cubins(work: &Workload) {
    work.floor();
    let theirs = work.median(5, &format!("{} ls floor/cubins", cuxray(work)));
    row(
        "reading the 11 cubins",
        work.median(21, "exec $NVOCC check floor/cubins").seconds,
        "`cuxray ls`",
        theirs.seconds,
        "1/20",
    );
}

fn logs(work: &Workload) {
    work.floor();
    let dense = std::fs::read_to_string(work.dir.join("floor/log")).unwrap();
    let noise = "2026-01-02T03:04:05Z    Compiling some-crate v1.2.3 (/home/runner/work/project/crates/some-crate)\n"
        .repeat(20_000);
    for (kind, text) in [("only ptxas lines", dense.clone()), ("a CI build's", dense + &noise)] {
        // Made by another process, since a child's peak memory starts at that of its parent.
        let copies = 400_000_000 / text.len();
        work.write("part.log", &text);
        work.run(&format!("yes part.log | head -n {copies} | xargs cat > big.log"));
        let megabytes = (copies * text.len()) as f64 / 1e6;
        let cost = work.median(3, "exec $NVOCC check big.log");
        println!(
            "| a {megabytes:.0} MB log, {kind} | {:.0} MB/s, in {:.0} MB | | | 200 MB/s |",
            megabytes / cost.seconds,
            cost.megabytes
        );
    }
}

fn tune(work: &Workload) {
    work.run(CHECK);
    let ours =
        work.run("cd plain; $NVOCC tune mul_mat_q3_K --block-size 128 --format json > ../tuning 2> /dev/null").seconds;
    let tuning: serde_json::Value = serde_json::from_slice(&std::fs::read(work.dir.join("tuning")).unwrap()).unwrap();
    let candidates = tuning["candidates"].as_array().unwrap().len();
    let one = work.run(&format!("$NVCC -cubin -w -arch=sm_90 {FLAGS} sources/quantized.cu")).seconds;
    row(
        "`tune mul_mat_q3_K`, after a `check`",
        ours,
        &format!("{candidates} recompiles"),
        one * candidates as f64,
        "1/5",
    );
}

fn helper(work: &Workload) {
    let arguments: String = FLAGS.split(' ').map(|flag| format!(".arg({flag:?})")).collect();
    let theirs = format!(
        "cudaforge::KernelBuilder::new().source_dir(\"src\").watch([\"src/compatibility.cuh\"]){arguments}.build_ptx().unwrap();"
    );
    let ours = format!("nvocc-build = {{ path = {:?} }}", work.repository.join("build-support"));
    let builders = [
        ("ours", ours.as_str(), "nvocc_build::Build::new().compile(\"kernels\");"),
        ("theirs", "cudaforge = '=0.1.6'", &theirs),
    ];
    // Cargo builds only path dependencies incrementally, and users get both from a registry or git.
    let build = |name| {
        format!("export NVOCC_CACHE_DIR=$PWD/helper-cache CARGO_INCREMENTAL=0; cd {name}; cargo build -q 2> /dev/null")
    };
    for (name, dependency, _) in builders {
        work.kernels(name, dependency, "");
        work.run(&format!("cd {name}; cargo fetch -q"));
    }
    let builds = [build("ours"), build("theirs")];
    let [ours, theirs] = work.in_turns([&builds[0], &builds[1]]);
    row("compiling the helper, CPU time", ours.cpu_seconds, "cudaforge", theirs.cpu_seconds, "1.5");

    for (name, _, script) in builders {
        work.write(&format!("{name}/build.rs"), &format!("fn main() {{ {script} }}"));
    }
    let [ours, theirs, floor] = work.in_turns([&builds[0], &builds[1], &bare("90", "other")]);
    row("cold helper build to PTX", ours.seconds, "the floor", floor.seconds, "1.05");
    row("cold helper build to PTX", ours.seconds, "cudaforge, which checks nothing", theirs.seconds, "none");

    work.run("echo '// a comment' | tee -a ours/src/compatibility.cuh theirs/src/compatibility.cuh");
    let [ours, theirs] = work.in_turns([&builds[0], &builds[1]]);
    row("a comment in a shared header", ours.seconds, "cudaforge", theirs.seconds, "1/15");
}

fn launchers(work: &Workload) {
    let dependencies = format!(
        "nvocc-build = {{ path = {:?} }}\n[dependencies]\nhalf = '2'\ncudarc = {{ version = '0.19', default-features = false, \
         features = ['std', 'driver', 'nvrtc', 'dynamic-loading', 'cuda-12000', 'f16'] }}",
        work.repository.join("build-support")
    );
    let build =
        |name| format!("cd {name}; export NVOCC_CACHE_DIR=$PWD/target/cache CARGO_INCREMENTAL=0; cargo build -q");
    for (name, bindings) in [("typed", "cudarc"), ("untyped", "none")] {
        work.kernels(name, &dependencies, "");
        work.run(&build(name));
        work.run(&format!("sed -i \"1i bindings = '{bindings}'\" {name}/nvocc.toml"));
        work.write(&format!("{name}/build.rs"), "fn main() { nvocc_build::Build::new().compile(\"kernels\"); }");
        work.write(&format!("{name}/src/lib.rs"), "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));");
    }
    let builds = ["typed", "untyped"].map(|name| build(name) + " 2> /dev/null");
    let [typed, untyped] = work.in_turns([&builds[0], &builds[1]]);
    work.run("cat typed/target/debug/build/typed-*/out/kernels.rs > generated");
    let [methods, fallbacks] =
        ["pub unsafe fn ", " has no launcher"].map(|text| work.read("generated").matches(text).count());
    // One is the runtime's own.
    let case = format!("cold helper build with {} launchers and {fallbacks} fallbacks", methods - 1);
    row(&case, typed.seconds, "without", untyped.seconds, "none");

    let [typed, untyped] = [("typed", &builds[0]), ("untyped", &builds[1])]
        .map(|(name, build)| work.median(5, &format!("echo >> {name}/src/lib.rs; {build}")));
    row("the same after an edit of the Rust", typed.seconds, "without", untyped.seconds, "none");
}

fn build(work: &Workload) {
    let rule = format!("%.cubin: ../sources/%.cu\n\t@$(NVCC) -cubin -w -arch=sm_90 {FLAGS} $<\n");
    work.write("Makefile", &format!("all: $(patsubst ../sources/%.cu,%.cubin,$(shell ls -S ../sources/*.cu))\n{rule}"));
    let make =
        |dir, front| format!("mkdir -p {dir}; cd {dir}; rm -f *.cubin; {front} make -s -f ../Makefile -j $(nproc)");
    let pair = || {
        let costs = work.in_turns([&make("watched", "$NVOCC build -q --exec --"), &make("unwatched", "")]);
        work.run("diff -r watched unwatched");
        costs.map(|cost| cost.seconds)
    };
    // This ratio lies nearer to its target than one run can tell.
    let pairs = [(); 5].map(|()| {
        work.run("rm -rf cache");
        pair()
    });
    let [ours, plain] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64);
    let ratios = pairs.map(|[ours, plain]| format!("{:.3}", ours / plain)).join(", ");
    row(&format!("`build --exec -- make` to cubins, empty cache ({ratios})"), ours, "plain make", plain, "1.03");
    let [ours, plain] = pair();
    row("the same after `make clean`, with the cache", ours, "plain make", plain, "1.03");
}
