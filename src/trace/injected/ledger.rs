//! What one process has loaded and launched, and how a kernel's record finds its module.
//!
//! A record holds a name but no module. The launch call knows the module, and shares a correlation id with the record.
//! A graph's record has a node instead, which we tie to the launch that was captured.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::nvidia::Gpu;
use super::recent;
use super::tally::{Key, Launch, Tally};

const MAX_NODES: usize = 1 << 18;
/// Blocks that fail, unlike those that run, can have any size.
const MAX_FAILED_SHAPES: usize = 4096;

pub struct Image {
    pub hash: u64,
    pub caller: Vec<u8>,
}

pub struct Kernel {
    pub image: Option<usize>,
    /// A kernel is never forgotten, so threads can keep this.
    pub symbol: &'static [u8],
    pub caller: Vec<u8>,
}

/// A kernel's activity record.
pub struct Record<'a> {
    pub symbol: &'a [u8],
    pub correlation: u32,
    /// 0 outside a graph.
    pub node: u64,
    pub gpu: u32,
    pub launch: Launch,
    pub nanoseconds: u64,
}

#[derive(Default)]
pub struct Ledger {
    pub gpus: Vec<Gpu>,
    pub images: Vec<Image>,
    pub kernels: Vec<Kernel>,
    pub runs: Tally,
    pub failures: Tally,
    pub problem: Option<String>,
    pub ended: bool,
    pub changed: bool,
    /// What `lost` was at the last save.
    pub saved_lost: u64,
    /// Launches outside graphs whose record has come.
    recorded: u64,
    /// For each executable graph, the kernels that a launch of it runs.
    pub kernels_of_graph: HashMap<usize, u64>,
    /// The launches inside graphs: all of them, and those whose record has come.
    launched_in_graphs: u64,
    recorded_in_graphs: u64,
    dropped_failures: u64,
    image_of_hash: HashMap<u64, usize>,
    image_of_module: BTreeMap<u32, usize>,
    kernel_of_name: HashMap<(Option<usize>, Vec<u8>), usize>,
    kernel_of_function: BTreeMap<usize, usize>,
    kernel_of_node: HashMap<u64, usize>,
    /// The symbols of the kernels whose modules were unloaded.
    unloaded: HashSet<&'static [u8]>,
}

impl Ledger {
    pub fn new() -> Self {
        Self { changed: true, ..Self::default() }
    }

    pub fn load(&mut self, module: u32, image: Image) {
        let index = *self.image_of_hash.entry(image.hash).or_insert(self.images.len());
        if index == self.images.len() {
            self.images.push(image);
        }
        self.image_of_module.insert(module, index);
    }

    pub fn unload(&mut self, module: u32) {
        let image = self.image_of_module.remove(&module);
        recent::forget_handles();
        self.unloaded.extend(self.kernels.iter().filter(|kernel| kernel.image == image).map(|kernel| kernel.symbol));
        // The driver can give these handles to other kernels now.
        self.kernel_of_function.retain(|_, kernel| self.kernels[*kernel].image.is_some_and(|own| Some(own) != image));
    }

    /// The kernel that this handle was before, unless the symbol or the module says otherwise.
    pub fn known(&self, function: usize, module: Option<u32>, symbol: &[u8]) -> Option<usize> {
        let index = *self.kernel_of_function.get(&function)?;
        let kernel = &self.kernels[index];
        let same_image = module.is_none_or(|module| self.image_of_module.get(&module) == kernel.image.as_ref());
        (same_image && kernel.symbol == symbol).then_some(index)
    }

    pub fn introduce(&mut self, function: usize, module: Option<u32>, symbol: &[u8], caller: Vec<u8>) -> usize {
        let image = module.and_then(|module| self.image_of_module.get(&module).copied());
        let kernel = self.kernel(image, symbol, caller);
        self.kernel_of_function.insert(function, kernel);
        kernel
    }

    fn kernel(&mut self, image: Option<usize>, symbol: &[u8], caller: Vec<u8>) -> usize {
        let index = *self.kernel_of_name.entry((image, symbol.to_vec())).or_insert(self.kernels.len());
        if index == self.kernels.len() {
            self.kernels.push(Kernel { image, symbol: symbol.to_vec().leak(), caller });
        }
        index
    }

    pub fn capture(&mut self, node: u64, kernel: usize) {
        if self.kernel_of_node.len() == MAX_NODES {
            self.kernel_of_node.clear();
        }
        self.kernel_of_node.insert(node, kernel);
    }

    pub fn clone_node(&mut self, original: u64, node: u64) {
        if let Some(&kernel) = self.kernel_of_node.get(&original) {
            self.capture(node, kernel);
        }
    }

    pub fn launch_graph(&mut self, graph: usize) {
        self.launched_in_graphs += self.kernels_of_graph.get(&graph).unwrap_or(&0);
    }

    pub fn fail(&mut self, kernel: usize, gpu: u32, launch: &Launch, error: u32) {
        let key = Key { kernel, gpu, shape: launch.shape, error };
        if self.failures.0.len() < MAX_FAILED_SHAPES || self.failures.0.contains_key(&key) {
            self.failures.add(key, launch, 0);
        } else {
            self.dropped_failures += 1;
        }
        self.changed = true;
    }

    pub fn record(&mut self, record: &Record<'_>) {
        let recent = recent::find(record.correlation);
        // A failed launch has no time. Nor has one that still runs when the program ends, and that one counts.
        if record.nanoseconds == 0 && !recent.is_some_and(|recent| recent.accepted) {
            return;
        }
        let expected = match record.node {
            0 => recent.map(|recent| recent.kernel),
            node => self.kernel_of_node.get(&node).copied(),
        };
        let kernel = match expected {
            Some(kernel) if self.kernels[kernel].symbol == record.symbol => kernel,
            // Where the driver gives a handle to another kernel, CUPTI's records keep the first one's name.
            Some(kernel) if self.unloaded.contains(record.symbol) => kernel,
            _ => self.kernel(None, record.symbol, Vec::new()),
        };
        let key = Key { kernel, gpu: record.gpu, shape: record.launch.shape, error: 0 };
        self.runs.add(key, &record.launch, record.nanoseconds);
        if record.node == 0 {
            self.recorded += 1;
        } else {
            self.recorded_in_graphs += 1;
        }
        self.changed = true;
    }

    pub fn lost(&self) -> u64 {
        let in_graphs = self.launched_in_graphs.saturating_sub(self.recorded_in_graphs);
        recent::accepted().saturating_sub(self.recorded) + in_graphs + self.dropped_failures
    }
}
