//! What a program really launches, by running it on a GPU that is written down here. It shares no code with the product.

use std::collections::BTreeMap;

use super::program::{Choice, Condition, Kernel, Launch, MAIN_SIZES, Program, Size, Statement};

pub struct Gpu {
    pub arch: &'static str,
    major: u32,
    most_shared: u32,
}

pub const GPUS: [Gpu; 2] =
    [Gpu { arch: "sm_86", major: 8, most_shared: 99 << 10 }, Gpu { arch: "sm_90", major: 9, most_shared: 227 << 10 }];
/// They give the two conditions on the input every pair of outcomes.
pub const INPUTS: [u32; 4] = [0, 1, 2, 3];
const DEFAULT_SHARED: u32 = 48 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Launched {
    pub line: u32,
    pub kernel: Kernel,
    pub block: u32,
    pub shared: u32,
    pub started: bool,
    /// How many of its kernel, block and shared memory are a choice.
    pub choices: usize,
}

pub fn run(program: &Program, gpu: &Gpu, input: u32) -> Vec<Launched> {
    let mut run = Run { program, gpu, input, opt_ins: BTreeMap::new(), launched: Vec::new() };
    run.block(&program.main, MAIN_SIZES);
    run.launched
}

pub fn on_every_input(program: &Program, gpu: &Gpu) -> Vec<Launched> {
    INPUTS.iter().flat_map(|input| run(program, gpu, *input)).collect()
}

struct Run<'a> {
    program: &'a Program,
    gpu: &'a Gpu,
    input: u32,
    opt_ins: BTreeMap<Kernel, u32>,
    launched: Vec<Launched>,
}

/// Among the sizes that the programs use.
fn most_threads(kernel: Kernel) -> u32 {
    match kernel {
        Kernel::Light | Kernel::Tiled => 1024,
        Kernel::Heavy => 512,
        Kernel::Bounded => 256,
    }
}

fn static_shared(kernel: Kernel) -> u32 {
    if kernel == Kernel::Tiled { 16 << 10 } else { 0 }
}

fn value(size: Size, parameter: u32) -> u32 {
    if let Size::Constant(number) = size { number } else { parameter }
}

impl Run<'_> {
    /// `None` once the function has returned.
    fn block(&mut self, statements: &[Statement], parameters: [u32; 2]) -> Option<()> {
        let [threads, bytes] = parameters;
        for statement in statements {
            match statement {
                Statement::Launch(launch) => self.launch(launch, parameters),
                Statement::OptIn(kernel, size) => _ = self.opts_in(*kernel, value(*size, bytes)),
                Statement::If(test, then, otherwise) => {
                    let arm = if self.holds(test, threads) { then } else { otherwise };
                    self.block(arm, parameters)?;
                }
                Statement::ReturnIf(test) => (!self.holds(test, threads)).then_some(())?,
                Statement::Twice(body) => (0..2).try_for_each(|_| self.block(body, parameters))?,
                Statement::Call(helper, block, shared) => {
                    self.block(&self.program.helpers[*helper].1, [value(*block, threads), value(*shared, bytes)]);
                }
            }
        }
        Some(())
    }

    fn launch(&mut self, launch: &Launch, [threads, bytes]: [u32; 2]) {
        let kernel = self.chosen(&launch.kernel, threads);
        let block = value(self.chosen(&launch.block, threads), threads);
        let shared = value(self.chosen(&launch.shared, threads), bytes);
        let allowed = self.opt_ins.get(&kernel).copied().unwrap_or(DEFAULT_SHARED - static_shared(kernel));
        let started = block <= most_threads(kernel) && shared <= allowed;
        let choices = [launch.kernel.is_open(), launch.block.is_open(), launch.shared.is_open()]
            .iter()
            .filter(|own| **own)
            .count();
        self.launched.push(Launched { line: launch.line, kernel, block, shared, started, choices });
    }

    fn chosen<T: Copy>(&mut self, choice: &Choice<T>, threads: u32) -> T {
        match choice {
            Choice::Always(only) => *only,
            Choice::Either(test, then, _) if self.holds(test, threads) => *then,
            Choice::Either(_, _, otherwise) => *otherwise,
        }
    }

    fn opts_in(&mut self, kernel: Kernel, bytes: u32) -> bool {
        let fits = bytes + static_shared(kernel) <= self.gpu.most_shared;
        self.opt_ins.extend(fits.then_some((kernel, bytes)));
        fits
    }

    fn holds(&mut self, condition: &Condition, threads: u32) -> bool {
        match *condition {
            Condition::InputIsOdd => self.input % 2 == 1,
            Condition::InputIsLarge => self.input > 1,
            Condition::MajorIs9 | Condition::OtherFileSaysMajorIs9 => self.gpu.major >= 9,
            Condition::GpuHasShared(bytes) => self.gpu.most_shared >= bytes,
            Condition::KernelTakes(kernel, block) => most_threads(kernel) >= block,
            Condition::OptsIn(kernel, bytes) => self.opts_in(kernel, bytes),
            Condition::ThreadsPass(limit) => threads > limit,
        }
    }
}
