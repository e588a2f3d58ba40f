//! What profiles cost: in a cold check, against a baseline, and beside cuxray.

use crate::cases::{CHECK, cuxray, row};
use crate::workload::Workload;

pub fn run(work: &Workload) {
    work.run("rm -rf cache; cp -r plain held; cp -r plain profiled; echo 'block-size = 256' | tee -a held/nvocc.toml profiled/nvocc.toml");
    let check = |dir: &str, options: &str| {
        format!("cd {dir}; NVOCC_CACHE_DIR=../cache-{dir} exec $NVOCC {options} 2> /dev/null")
    };
    let [profiled, plain] = work.in_turns([&check("profiled", "check --sass"), &check("held", "check")]);
    row("cold `check --sass`, with sectors and bank conflicts", profiled.seconds, "`check`", plain.seconds, "1.15");

    work.run(&check("held", "baseline"));
    work.run("rm -rf cache-held");
    let [held, plain] = work.in_turns([&check("held", "check"), CHECK]);
    row("cold `check` against a baseline", held.seconds, "without one", plain.seconds, "1.02");
    let [held, plain] = [&check("held", "check"), CHECK].map(|script| work.median(21, script));
    row("the same, warm", held.seconds, "without one", plain.seconds, "none");
    work.run("sed -i 's/^UNARY_OP(float, uneg_f32, -x)/UNARY_OP(float, uneg_f32, -x * 5)/' held/src/unary.cu plain/src/unary.cu");
    let [held, plain] = [&check("held", "check"), CHECK].map(|script| work.run(script));
    row("the same, with one kernel edited", held.seconds, "without one", plain.seconds, "none");
    work.run("cp sources/unary.cu plain/src");

    work.floor();
    let ours = work.run("exec $NVOCC check floor/cubins --sass --block-size 256 --no-cache");
    let theirs = work.run(&format!("{} report floor/cubins --fast --threads 256 --no-cache", cuxray(work)));
    row("profiling the 11 cubins", ours.seconds, "`cuxray report --fast`", theirs.seconds, "1");
    row("the same in CPU time", ours.cpu_seconds, "`cuxray report --fast`", theirs.cpu_seconds, "1");
}
