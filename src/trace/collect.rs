//! Turns the files that the processes left into a trace.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use nvocc_core::extend_unique;
use nvocc_engine::parse::cubin;
use nvocc_engine::{Scratch, files};

use super::parse::{Function, Log, parse};
use super::protocol::{EXTENSION, image_name};
use super::{Code, Ending, Error, Kernel, Launches, Process, Trace};

pub fn collect(folder: Scratch, ending: Ending) -> Result<Trace, Error> {
    let status = ending.status;
    let mut paths = files::children(folder.path());
    paths.retain(|path| files::has_extension(path, EXTENSION));
    let mut cubins = Cubins { folder: folder.path(), needed: Vec::new(), symbols: HashMap::new() };
    let mut processes = Vec::new();
    let mut problems = Vec::new();
    for path in &paths {
        let mut log = read(path).unwrap_or_else(|problem| Log { problem: Some(problem), ..Log::default() });
        let was_recorded = log.problem.is_none();
        extend_unique(&mut problems, log.problem.take());
        let kernels = kernels(&log, &mut cubins);
        if !kernels.is_empty() || log.process.lost > 0 || was_recorded && !log.process.complete {
            processes.push(Process { kernels, ..log.process });
        }
    }
    // A program that died before its first save may well have launched something.
    let cut_short = !status.success() && !processes.is_empty();
    if !cut_short && processes.iter().all(|process| process.kernels.is_empty()) {
        return Err(problems.into_iter().next().unwrap_or_else(|| nothing_ran(&processes, status, !paths.is_empty())));
    }
    let cubins = cubins.keep_needed();
    Ok(Trace { ending, processes, cubins, problems, _folder: folder })
}

fn nothing_ran(processes: &[Process], status: ExitStatus, started_cuda: bool) -> Error {
    if processes.iter().any(|process| !process.complete) {
        let advice = "a process ended without `exit` before its first launches were saved; let it end normally";
        Error::Other(format!("no launch was recorded: {advice}"))
    } else if processes.is_empty() {
        if started_cuda { Error::NoLaunch(status) } else { Error::NoCuda(status) }
    } else {
        // Kernels were launched, and their records went elsewhere.
        Error::AnotherProfiler
    }
}

fn read(path: &Path) -> Result<Log, Error> {
    let bytes = files::read(path, files::MAX_DATA_BYTES)?;
    parse(&bytes).map_err(|why| Error::Other(format!("cannot read what a process recorded: {why}")))
}

/// One kernel can be several functions of the log: CUPTI names the module for some of its launches only.
fn kernels(log: &Log, cubins: &mut Cubins<'_>) -> Vec<Kernel> {
    let mut places = HashMap::new();
    let mut kernels = BTreeMap::new();
    for row in &log.rows {
        let function = &log.functions[row.function];
        let (code, caller) = places.entry(row.function).or_insert_with(|| cubins.locate(function, log));
        let kernel = kernels.entry((&function.symbol, code.clone(), row.gpu)).or_insert_with(|| Kernel {
            symbol: function.symbol.clone(),
            gpu: log.gpus.get(row.gpu).cloned(),
            code: code.clone(),
            caller: caller.clone(),
            launches: Vec::new(),
        });
        kernel.launches.push(row.launches.clone());
    }
    kernels.values_mut().for_each(|kernel| Launches::add_up(&mut kernel.launches));
    kernels.into_values().collect()
}

/// The cubins on disk, by their hashes.
struct Cubins<'a> {
    folder: &'a Path,
    needed: Vec<u64>,
    /// Read only when a kernel has to be searched for.
    symbols: HashMap<u64, HashSet<String>>,
}

impl Cubins<'_> {
    /// The function's cubin, and the file that launched it.
    fn locate(&mut self, function: &Function, log: &Log) -> (Code, String) {
        let images: Vec<_> = match function.image {
            Some(image) => vec![&log.images[image]],
            None => log.images.iter().filter(|image| self.holds(image.hash, &function.symbol)).collect(),
        };
        let code = match images[..] {
            [] => Code::Unknown,
            [image] => Code::Cubin(self.need(image.hash)),
            _ => Code::OneOf(images.iter().map(|image| self.need(image.hash)).collect()),
        };
        let caller = match images[..] {
            [image] if function.caller.is_empty() => &image.caller,
            _ => &function.caller,
        };
        (code, caller.clone())
    }

    fn holds(&mut self, hash: u64, symbol: &str) -> bool {
        let symbols = self.symbols.entry(hash).or_insert_with(|| {
            let bytes = files::read(&self.folder.join(image_name(hash)), files::MAX_DATA_BYTES).unwrap_or_default();
            let kernels = cubin::parse(&bytes).map(|cubin| cubin.kernels).unwrap_or_default();
            kernels.into_iter().map(|kernel| kernel.symbol).collect()
        });
        symbols.contains(symbol)
    }

    fn need(&mut self, hash: u64) -> usize {
        self.needed.iter().position(|needed| *needed == hash).unwrap_or_else(|| {
            self.needed.push(hash);
            self.needed.len() - 1
        })
    }

    fn keep_needed(self) -> Vec<PathBuf> {
        let needed: Vec<_> = self.needed.iter().map(|hash| self.folder.join(image_name(*hash))).collect();
        for path in files::children(self.folder) {
            if files::has_extension(&path, "cubin") && !needed.contains(&path) {
                drop(std::fs::remove_file(path));
            }
        }
        needed
    }
}
