//! Seeded host programs whose real launches are known. What is certain to fail must not pass, and what works must get
//! no error.

mod program;
mod source;
mod truth;

use std::ops::Range;
use std::sync::Mutex;

use serde_json::Value;

use crate::support::*;
use program::{Choice, Launch, Program, Size};
use truth::{GPUS, Gpu, INPUTS, Launched};

/// `NVOCC_PROGRAMS=100..400` names others.
fn seeds() -> Range<u64> {
    let given = std::env::var("NVOCC_PROGRAMS").unwrap_or("0..12".to_owned());
    let (first, end) = given.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Each of its launches runs on some GPU. With an even seed, each also starts wherever it runs.
fn program(seed: u64) -> Program {
    let mut random = fastrand::Rng::with_seed(seed);
    loop {
        let mut program = Program::random(&mut random);
        let launched: Vec<Launched> = GPUS.iter().flat_map(|gpu| truth::on_every_input(&program, gpu)).collect();
        let stays = |line: u32| {
            let mut own = launched.iter().filter(|own| own.line == line).peekable();
            own.peek().is_some() && (seed % 2 == 1 || own.all(|own| own.started))
        };
        let has_other_files = program.has_other_files;
        program
            .retain_launches(&|launch| stays(launch.line) && !(has_other_files && has_a_dead_size(launch, &launched)));
        if GPUS.iter().any(|gpu| !truth::on_every_input(&program, gpu).is_empty()) {
            return program;
        }
    }
}

/// Whether one of its sizes is never chosen. If no GPU could start that, it is an error though the program works.
fn has_a_dead_size(launch: &Launch, launched: &[Launched]) -> bool {
    let ran = |size: u32| launched.iter().any(|own| own.line == launch.line && [own.block, own.shared].contains(&size));
    let is_dead = |size: &Size| matches!(size, Size::Constant(size) if !ran(*size));
    let has_one =
        |choice: &Choice<Size>| matches!(choice, Choice::Either(_, one, other) if is_dead(one) || is_dead(other));
    has_one(&launch.block) || has_one(&launch.shared)
}

fn project(program: &Program) -> Project {
    Project::with(&[("k.cu", &source::of(program)), ("other.cu", source::OTHER_FILE)])
}

/// Tries every seed, on all cores, before it fails.
fn for_each_program(faults_of: impl Fn(&Program) -> Vec<String> + Sync) {
    let (pending, failed) = (Mutex::new(seeds()), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let program = program(seed);
                    let faults = faults_of(&program);
                    if !faults.is_empty() {
                        println!("seed {seed}:\n{}\n{}", faults.join("\n"), source::of(&program));
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "the seeds with faults");
}

/// Whether a reported launch can be the real one.
fn accounts_for(reported: &Value, real: &Launched) -> bool {
    let agrees = |figure: &Value, real: u32| figure.is_null() || *figure == real;
    reported["line"] == real.line
        && reported["runs"] != "no"
        && agrees(&reported["block"][0], real.block)
        && agrees(&reported["dynamic_shared"], real.shared)
}

fn faults(program: &Program, gpu: &Gpu, report: &Value) -> Vec<String> {
    let here = |key: &str| list(report, key).iter().filter(|own| own["arch"] == gpu.arch);
    let launched = truth::on_every_input(program, gpu);
    let mut faults = Vec::new();
    for real in &launched {
        let kernel = here("kernels").find(|kernel| kernel["name"] == format!("{:?}", real.kernel));
        if !kernel.is_some_and(|kernel| list(kernel, "launches").iter().any(|own| accounts_for(own, real))) {
            faults.push(format!("{}: {real:?} was lost", gpu.arch));
        }
        let is_certain_to_fail = !launched.contains(&Launched { started: true, ..*real });
        let is_found = |rule: &str| here("findings").any(|own| own["rule"] == rule && own["launch_line"] == real.line);
        // A check cannot see into other files, nor always which arms of two choices go together.
        let may_only_warn = program.has_other_files || real.choices > 1;
        if is_certain_to_fail && !is_found("cannot-launch") && !(may_only_warn && is_found("launch-may-fail")) {
            faults.push(format!("{}: {real:?} passed", gpu.arch));
        }
    }
    // Where other files have a say, a line that never fails can still hold a launch that no GPU would start.
    let works = GPUS.iter().flat_map(|gpu| truth::on_every_input(program, gpu)).all(|real| real.started);
    for error in here("findings").filter(|finding| finding["level"] == "error") {
        let fails = launched.iter().any(|real| !real.started && error["launch_line"] == real.line);
        if !fails && (works || !program.has_other_files) {
            faults.push(format!("{}: line {} works, and got {}", gpu.arch, error["launch_line"], error["message"]));
        }
    }
    faults.sort();
    faults.dedup();
    faults
}

#[test]
fn what_must_fail_never_passes_and_what_works_gets_no_error() {
    for_each_program(|program| {
        let ran = project(program).run("check k.cu --arch 86,90 --format json");
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert!(ran.code < 2 && list(&report, "gaps").is_empty(), "{}", ran.stdout);
        GPUS.iter().flat_map(|gpu| faults(program, gpu, &report)).collect()
    });
}

#[test]
fn the_programs_launch_on_a_gpu_what_the_generator_says() {
    let Some(gpu) = gpu_arch().and_then(|arch| GPUS.iter().find(|gpu| gpu.arch == format!("sm_{arch}"))) else {
        return skip("no GPU of sm_86 or sm_90");
    };
    let counts = Mutex::new([0, 0]);
    for_each_program(|program| {
        let project = project(program);
        project.nvcc(&format!(
            "k.cu other.cu -w -arch={} -o k -L {}",
            gpu.arch,
            NVCC.with_file_name("../lib").display()
        ));
        let differs = |input: &u32| {
            let expected = truth::run(program, gpu, *input);
            expected.iter().for_each(|own| counts.lock().unwrap()[usize::from(own.started)] += 1);
            let line =
                |own: &Launched| format!("{} {} {} {}\n", own.line, own.block, own.shared, u8::from(own.started));
            let (expected, printed) =
                (String::from_iter(expected.iter().map(line)), project.sh(&format!("./k {input}")).stdout);
            (printed != expected).then(|| format!("input {input} printed\n{printed}and not\n{expected}"))
        };
        INPUTS.iter().filter_map(differs).collect()
    });
    let [refused, started] = counts.into_inner().unwrap();
    println!("{} programs: {started} launches started, and {refused} were refused", seeds().count());
}
