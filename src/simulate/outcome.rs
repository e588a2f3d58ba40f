//! What all the processes of a program did on one simulated GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use nvocc_core::{Error, Key, Name, Refusal, error};
use nvocc_engine::files;

use super::kernel::in_effect;
use super::process::Process;
use super::refusals::Kind;
use super::server::Server;
use super::tally::{self, Sum};
use crate::observed::{Ran, program_name};
use crate::read;
use crate::trace::{Ending, Launches, Shape, library_of};

pub struct Outcome {
    pub ending: Ending,
    pub started_cuda: bool,
    /// One for each kernel of each process.
    pub kernels: Vec<Ran>,
    pub refusals: Vec<Refusal>,
    /// The readable names of the kernels that no launch named.
    pub unreached: BTreeSet<String>,
    pub unmodelled: BTreeMap<String, u64>,
    pub failures: Vec<Error>,
}

fn launches(shape: tally::Shape, sum: &Sum) -> Launches {
    let tally::Shape { block, cluster, carveout, cooperative } = shape;
    let cluster = (cluster != [0; 3]).then_some(cluster);
    Launches {
        shape: Shape { block, dynamic_shared: sum.shared[0]..=sum.shared[1], cluster, carveout, cooperative },
        count: sum.count,
        time: Duration::ZERO,
        smallest_grid: sum.grids[0],
        largest_grid: sum.grids[1],
        error: None,
        settings: None,
        is_answered: false,
    }
}

impl Outcome {
    pub(super) fn of(ending: Ending, processes: Vec<Process>, server: &Server<'_>) -> Self {
        let mut outcome = Self {
            ending,
            started_cuda: !processes.is_empty(),
            kernels: Vec::new(),
            refusals: Vec::new(),
            unreached: held_kernels(&processes, server),
            unmodelled: BTreeMap::new(),
            failures: Vec::new(),
        };
        processes.into_iter().for_each(|process| outcome.add(process, server));
        for kernel in &outcome.kernels {
            outcome.unreached.remove(&Name::of(&kernel.figures.symbol).readable);
        }
        outcome
    }

    fn add(&mut self, process: Process, server: &Server<'_>) {
        let program = program_name(&process.program);
        let mut by_kernel: BTreeMap<usize, Vec<Launches>> = BTreeMap::new();
        for (key, sums) in &process.ran {
            by_kernel.entry(key.kernel).or_default().extend(sums.iter().map(|sum| launches(key.shape, sum)));
        }
        for (Kind { kernel, launch, settings, status }, refused) in &process.refusals.launches {
            by_kernel.entry(*kernel).or_default().push(Launches {
                count: refused.count,
                error: Some(status.to_string()),
                settings: Some(in_effect(settings)),
                is_answered: refused.unanswered == 0,
                ..launches(launch.shape, &Sum::of(launch, 0))
            });
        }
        for (number, launches) in by_kernel {
            let Some((module, symbol)) = server.kernel(number) else { continue };
            let cubin = module.cubin(Some(&symbol), server.session);
            let Some(figures) = cubin.ok().and_then(|cubin| cubin.kernels.get(&symbol).cloned()) else { continue };
            let library = library_of(&files::name(Path::new(module.file.as_deref().unwrap_or_default())), &symbol);
            self.kernels.push(Ran::new(figures, Some(server.device.gpu()), program.clone(), library, launches));
        }

        for refusal in process.refusals.calls() {
            match self.refusals.iter_mut().find(|known| known.message == refusal.message) {
                Some(known) => known.answered &= refusal.answered,
                None => self.refusals.push(Refusal { program: program.clone(), ..refusal }),
            }
        }
        for (call, count) in process.unmodelled {
            *self.unmodelled.entry(call).or_default() += count;
        }
        self.failures.extend(process.failures);
        process.private_callers.iter().for_each(|caller| self.add_private_caller(caller));
    }

    fn add_private_caller(&mut self, path: &Path) {
        let name = program_name(path);
        // These only look for the driver's cache, and work without it.
        if name.starts_with("libnvrtc") || name.starts_with("libnvJitLink") {
            return;
        }
        if library_of(&name, "").is_some() {
            *self.unmodelled.entry(format!("the start of {name}")).or_default() += 1;
            return;
        }
        self.failures.push(error!(
            "{name} has the static CUDA runtime in it, which cannot be simulated. Link it with `-cudart shared`, or \
             delete it and have the command build it, as in `simulate -- sh -c 'make && ./program'`"
        ));
    }
}

/// By their readable names: those of the modules that were loaded, and those that lie in the programs.
fn held_kernels(processes: &[Process], server: &Server<'_>) -> BTreeSet<String> {
    let mut symbols = BTreeSet::new();
    let mut holders = BTreeSet::new();
    for process in processes {
        let modules = process.loaded.iter().filter_map(|number| server.module(*number));
        for module in modules.filter(|module| module.file.as_ref().is_none_or(|file| is_own(Path::new(file)))) {
            symbols.extend(module.symbols.iter().cloned());
        }
        holders.extend(process.holders.iter().chain([&process.program]).filter(|path| is_own(path)));
    }
    let gpu = server.device.arch();
    for path in holders {
        let key = Key::new("held kernels").with(files::stamp(path)).and(Key::of_path(path)).with(gpu.code());
        let read = || read::binary::symbols(&files::read(path, files::MAX_DATA_BYTES)?, gpu);
        // A program may be gone by now, as a doctest is.
        symbols.extend(server.session.cache.get_or_make(key, read).unwrap_or_default());
    }
    let names = symbols.iter().map(|symbol| Name::of(symbol).readable);
    names.filter(|name| !nvocc_core::names::is_toolkits(name, None)).collect()
}

fn is_own(file: &Path) -> bool {
    library_of(&files::name(file), "").is_none()
}
