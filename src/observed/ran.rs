//! Joins what all processes launched, and reads each kernel's figures from the cubin that was loaded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use nvocc_core::Figures;
use nvocc_engine::files;
use nvocc_engine::parse::cubin;

use crate::read::image;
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
    /// The library that it belongs to, if that keeps it from being judged.
    pub library: Option<String>,
    /// The most GPU time first.
    pub launches: Vec<Launches>,
}

impl Ran {
    pub fn new(
        mut figures: Figures,
        gpu: Option<Gpu>,
        program: String,
        library: Option<String>,
        launches: Vec<Launches>,
    ) -> Self {
        // Machine code for an older architecture of the family runs with this GPU's limits.
        if let Some(gpu) = &gpu
            && figures.arch.is_none_or(|arch| arch.base() != gpu.arch)
        {
            figures.arch = Some(gpu.arch);
        }
        Self { figures, unread: None, gpu, program, library, launches }
    }

    pub fn time(&self) -> Duration {
        self.launches.iter().fold(Duration::ZERO, |sum, launches| sum.saturating_add(launches.time))
    }
}

/// One for each kernel of each process.
pub fn of_trace(trace: &Trace) -> Vec<Ran> {
    let cubins: Vec<_> = trace.cubins.iter().map(|path| read(path)).collect();
    let mut kernels = Vec::new();
    for process in &trace.processes {
        kernels.extend(process.kernels.iter().map(|kernel| of_kernel(kernel, &cubins, program_name(&process.program))));
    }
    kernels
}

/// One for each kernel on each GPU, with the most GPU time first.
pub fn joined(all: Vec<Ran>, judges_libraries: bool) -> Vec<Ran> {
    let mut by_symbol: BTreeMap<String, Vec<Ran>> = BTreeMap::new();
    for mut new in all {
        if judges_libraries {
            new.library = None;
        }
        let namesakes = by_symbol.entry(new.figures.symbol.clone()).or_default();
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

fn of_kernel(kernel: &trace::Kernel, cubins: &[Cubin], program: String) -> Ran {
    let symbol = if kernel.symbol.is_empty() { NO_SYMBOL } else { &kernel.symbol };
    let (figures, unread) = match figures(kernel, cubins) {
        Ok(figures) => (figures, None),
        Err(why) => (Figures { symbol: symbol.to_owned(), ..Figures::default() }, Some(why)),
    };
    Ran { unread, ..Ran::new(figures, kernel.gpu.clone(), program, kernel.library(), kernel.launches.clone()) }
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
    Ok(image::kernels(cubin::parse(&bytes)?, &bytes))
}
