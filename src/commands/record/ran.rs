//! Joins what all processes launched, and reads each kernel's figures from the cubin that was loaded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use nvocc_core::Figures;
use nvocc_engine::files;
use nvocc_engine::parse::cubin;

use crate::trace::{self, Code, Gpu, Launches, Trace};

/// Stands in for the symbol where a launch named no kernel.
const NO_SYMBOL: &str = "(not a kernel)";

/// One kernel on one model of GPU.
pub struct Ran {
    /// Only the symbol and the architecture, if `unread` says why.
    pub figures: Figures,
    pub unread: Option<String>,
    pub gpu: Option<Gpu>,
    /// The first by name of the programs that launched it.
    pub program: String,
    /// Set where it is not to be judged.
    pub library: Option<String>,
    /// The most GPU time first.
    pub launches: Vec<Launches>,
}

impl Ran {
    pub fn time(&self) -> Duration {
        self.launches.iter().fold(Duration::ZERO, |sum, launches| sum.saturating_add(launches.time))
    }
}

/// The most GPU time first.
pub fn kernels(trace: &Trace, judges_libraries: bool) -> Vec<Ran> {
    let cubins: Vec<_> = trace.cubins.iter().map(|path| read(path)).collect();
    let mut by_symbol: BTreeMap<&str, Vec<Ran>> = BTreeMap::new();
    for process in &trace.processes {
        for kernel in &process.kernels {
            let library = kernel.library().filter(|_| !judges_libraries);
            let new = of(kernel, &cubins, program_name(&process.program), library);
            let namesakes = by_symbol.entry(&kernel.symbol).or_default();
            let is_same = |known: &&mut Ran| (&known.figures, &known.gpu) == (&new.figures, &new.gpu);
            match namesakes.iter_mut().find(is_same) {
                Some(known) => {
                    known.launches.extend(new.launches);
                    known.program = known.program.clone().min(new.program);
                    known.library = known.library.take().min(new.library);
                }
                None => namesakes.push(new),
            }
        }
    }
    let mut kernels: Vec<Ran> = by_symbol.into_values().flatten().collect();
    for kernel in &mut kernels {
        Launches::add_up(&mut kernel.launches);
        kernel.launches.sort_by_key(|launches| Reverse(launches.time));
    }
    kernels.sort_by_key(|kernel| Reverse(kernel.time()));
    kernels
}

/// Without the hash that cargo gives a test, which changes with the build.
pub fn program_name(path: &Path) -> String {
    let name = files::name(path);
    match name.rsplit_once('-') {
        Some((stem, hash)) if hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            stem.to_owned()
        }
        _ => name.into_owned(),
    }
}

/// A cubin's kernels by symbol, or why it cannot be read.
type Cubin = Result<HashMap<String, Figures>, String>;

fn of(kernel: &trace::Kernel, cubins: &[Cubin], program: String, library: Option<String>) -> Ran {
    let symbol = if kernel.symbol.is_empty() { NO_SYMBOL } else { &kernel.symbol };
    let (mut figures, unread) = match figures(kernel, cubins) {
        Ok(figures) => (figures, None),
        Err(why) => (Figures { symbol: symbol.to_owned(), ..Figures::default() }, Some(why)),
    };
    // Machine code for an older architecture of the family runs with this GPU's limits.
    if let Some(gpu) = &kernel.gpu
        && figures.arch.is_none_or(|arch| arch.base() != gpu.arch)
    {
        figures.arch = Some(gpu.arch);
    }
    Ran { figures, unread, gpu: kernel.gpu.clone(), program, library, launches: kernel.launches.clone() }
}

fn figures(kernel: &trace::Kernel, cubins: &[Cubin]) -> Result<Figures, String> {
    let indexes = match &kernel.code {
        Code::Cubin(index) => std::slice::from_ref(index),
        Code::OneOf(indexes) => indexes,
        Code::Unknown => &[],
    };
    let mut found: Option<&Figures> = None;
    for &index in indexes {
        let kernels = cubins[index].as_ref().map_err(Clone::clone)?;
        let own = kernels.get(&kernel.symbol).ok_or("the cubin that CUPTI named does not hold it")?;
        if found.is_some_and(|other| other != own) {
            return Err("several cubins hold it with different figures, and CUPTI did not say which ran".to_owned());
        }
        found = Some(own);
    }
    Ok(found.ok_or("no cubin that the program loaded holds it")?.clone())
}

fn read(path: &Path) -> Cubin {
    let bytes = files::read(path, files::MAX_DATA_BYTES).map_err(|problem| problem.to_string())?;
    let annotated = cubin::annotated_functions(&bytes);
    let mut kernels = HashMap::new();
    for mut figures in cubin::parse(&bytes)?.kernels {
        // A cubin holds no spill sizes. But spills go to the stack, or on request to shared memory with an annotation.
        let has_no_stack = figures.stack == Some(0) && !figures.unbounded_stack && figures.doubt.is_none();
        let is_plain = annotated.as_ref().is_some_and(|annotated| !annotated.contains(figures.symbol.as_str()));
        if has_no_stack && (figures.static_shared == Some(0) || is_plain) {
            (figures.spill_stores, figures.spill_loads) = (Some(0), Some(0));
            (figures.callee_spill_stores, figures.callee_spill_loads) = (Some(0), Some(0));
        }
        kernels.insert(figures.symbol.clone(), figures);
    }
    Ok(kernels)
}
