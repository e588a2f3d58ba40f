//! From PTX to figures and a cubin: ptxas.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nvocc_core::{Figures, Key, Output, Result, text};
use serde::{Deserialize, Serialize};

use super::bench::Blob;
use super::job::Job;
use super::recipe::{KEEP, OUTPUT};
use super::{Keep, cubins, figures, split};
use crate::parse::commands::{Step, Tool};
use crate::parse::log::{self, Frame, Log};
use crate::parse::ptx::{self, Ptx};
use crate::plan::Linkage;
use crate::tools::parallel_map;
use crate::tools::slots::Turn;

/// The options that PTX itself implies. The driver's JIT never hears of any other.
const IMPLIED_BY_PTX: [&str; 5] = ["-m64", "-g", "--generate-line-info", "--dont-merge-basicblocks", "--return-at-end"];

/// What ptxas made of one module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Assembled {
    pub kernels: Vec<Figures>,
    pub warnings: String,
    /// The frames of the functions that are not kernels.
    pub functions: BTreeMap<String, Frame>,
    /// A hash of each kernel's PTX, so that the next assembly can pass over the unchanged ones.
    texts: Vec<Key>,
    cubin_key: Option<Key>,
    #[serde(skip)]
    pub cubin: Option<Blob>,
}

impl Assembled {
    pub(super) fn of(kernels: Vec<Figures>, functions: BTreeMap<String, Frame>) -> Self {
        Self { kernels, functions, ..Self::default() }
    }
}

impl Job<'_> {
    fn all_assembler_options(&self) -> Vec<String> {
        self.step(Tool::Assembler).map(Step::assembler_options).unwrap_or_default()
    }

    fn assembler_options(&self) -> Vec<String> {
        let mut options = self.all_assembler_options();
        options.retain(|option| {
            option != "-v" && (self.plan().output != Output::Ptx || IMPLIED_BY_PTX.contains(&option.as_str()))
        });
        options
    }

    pub fn note_on_dropped_options(&self) -> Option<String> {
        let caps = self.plan().output == Output::Ptx
            && self.all_assembler_options().iter().any(|option| option.contains("maxrregcount"));
        caps.then(|| {
            "-maxrregcount does not travel with PTX, so the figures leave it out; use __launch_bounds__ or __maxnreg__"
                .to_owned()
        })
    }

    fn needs_cubin(&self) -> bool {
        match self.request.keep {
            _ if self.plan().linkage != Linkage::WholeProgram => true,
            Keep::Output => self.plan().output != Output::Ptx,
            keep => keep == Keep::Cubins,
        }
    }

    pub fn assembler_key(&self) -> Key {
        self.recipe.device_tools.with("ptxas").with(self.arch.code()).with_all(self.assembler_options())
    }

    pub fn cached_assembly(&self, ptx: Key) -> Option<Assembled> {
        let cache = &self.session.cache;
        let mut assembled: Assembled = cache.get(self.assembler_key().and(ptx))?;
        if self.needs_cubin() {
            assembled.cubin = Some(Blob::load(cache, assembled.cubin_key?)?);
        }
        Some(assembled)
    }

    pub fn assemble(&self, blob: &Blob, turn: &mut Turn<'_>) -> Result<Assembled> {
        let cache = &self.session.cache;
        turn.wait(blob.bytes.len() as u64);
        let module = ptx::parse(&blob.bytes)?;
        let texts: Vec<Key> = module.entries.iter().map(|entry| Key::of(&blob.bytes[entry.span.clone()])).collect();
        // Names the last assembly of PTX that differs from this only inside its kernels.
        let lineage = self
            .context_key(&blob.bytes, &module)
            .map(|context| self.assembler_key().and(context).with(&self.unit.source));
        let mut assembled = None;
        if let Some(lineage) = lineage
            && !self.needs_cubin()
        {
            let earlier = cache.get(lineage).and_then(|key| cache.get::<Assembled>(key));
            assembled = earlier
                .and_then(|earlier| self.assemble_changed(blob, &module, &texts, earlier))
                .or_else(|| self.assemble_in_parts(blob, &module, turn));
        }
        let mut assembled = match assembled {
            Some(assembled) => assembled,
            None => self.run_assembler(blob, &module)?,
        };
        assembled.texts = texts;
        assembled.cubin_key = assembled.cubin.as_ref().map(|cubin| cubin.key);
        if !self.needs_cubin() {
            assembled.cubin = None;
        }
        let key = self.assembler_key().and(blob.key);
        cache.put(key, &assembled);
        lineage.into_iter().for_each(|lineage| cache.put(lineage, &key));
        Ok(assembled)
    }

    /// A hash of all that kernels share; `None` where one kernel's code can change another's figures.
    fn context_key(&self, text: &[u8], module: &Ptx) -> Option<Key> {
        let items = module.context.iter().map(|range| &text[range.clone()]);
        let alone = self.plan().linkage == Linkage::WholeProgram && split::is_separable(text, module);
        // Static shared memory is padded to the alignment of any dynamic array in use.
        let padded = module.graph.uses_dynamic_shared();
        alone.then(|| Key::new("context").with_all(items).with([u8::from(padded)]))
    }

    /// Runs ptxas on the kernels whose PTX changed; `None` where that would not pay or not be exact.
    fn assemble_changed(&self, blob: &Blob, module: &Ptx, texts: &[Key], earlier: Assembled) -> Option<Assembled> {
        let mut known: HashMap<Key, Figures> = earlier.texts.into_iter().zip(earlier.kernels).collect();
        let changed: Vec<usize> = (0..texts.len()).filter(|index| !known.contains_key(&texts[*index])).collect();
        if changed.is_empty() || changed.len() * 2 > texts.len() || !earlier.warnings.is_empty() {
            return None;
        }
        let assembled = self.assemble_part(blob, module, &changed)?;
        let constant = known.values().next().and_then(|kernel| kernel.module_constant);
        let may_be_padded = module.graph.uses_dynamic_shared();
        if assembled.kernels.iter().any(|kernel| {
            kernel.unbounded_stack
                || kernel.module_constant != constant
                || may_be_padded && kernel.static_shared.is_some_and(|bytes| bytes % 16 != 0)
        }) {
            return None;
        }
        known.extend(changed.iter().map(|index| texts[*index]).zip(assembled.kernels));
        let kernels = texts.iter().filter_map(|text| known.get(text).cloned()).collect();
        Some(Assembled { kernels, cubin: None, ..assembled })
    }

    /// `None` if ptxas fails or names a line. Only a run on the whole module has the right line numbers.
    fn assemble_part(&self, blob: &Blob, module: &Ptx, entries: &[usize]) -> Option<Assembled> {
        let (text, module) = split::reduce(&blob.bytes, module, entries);
        self.run_assembler(&Blob::new(text), &module).ok().filter(|part| !part.warnings.contains(", line "))
    }

    /// Shares the kernels out among the idle cores; `None` where that would not pay, or where a part fails.
    fn assemble_in_parts(&self, blob: &Blob, module: &Ptx, turn: &mut Turn<'_>) -> Option<Assembled> {
        let (slots, priority) = (&self.session.slots, blob.bytes.len() as u64);
        // A launcher's cache knows a module by its text, which must not depend on how busy this machine is.
        if slots.idle() == 0 || self.session.toolkit.launcher.is_some() {
            return None;
        }
        let parts = split::parts(&blob.bytes, module, slots.idle() + 1);
        if parts.len() < 2 {
            return None;
        }
        turn.release();
        let outcomes = parallel_map(&parts, parts.len(), |part| {
            let mut turn = slots.turn();
            turn.wait(priority);
            self.assemble_part(blob, module, part)
        });
        let joined = outcomes.into_iter().collect::<Option<Vec<_>>>().and_then(|parts| join(parts, module));
        if joined.is_none() {
            turn.wait(priority);
        }
        joined
    }

    pub fn run_assembler(&self, blob: &Blob, module: &Ptx) -> Result<Assembled> {
        let input = format!("{KEEP}/nvocc_unit.ptx");
        let mut args = vec![format!("-arch={}", self.arch), "-v".to_owned()];
        args.extend(self.assembler_options());
        args.extend([input.clone(), "-o".to_owned(), OUTPUT.to_owned()]);
        let step = Step { args, ..self.step(Tool::Assembler)?.clone() };

        let bench = self.bench()?;
        bench.write(&input, &blob.bytes)?;
        let finished = bench.run(&step)?;
        let warnings = log::without_figures(&finished.output);
        if !finished.status.success() {
            return Err(finished.failure(&warnings));
        }
        let (log, cubin) = (Log::parse(&finished.output), Blob::new(bench.read(OUTPUT)?));

        let mut kernels = figures::of_assembly(&log, &cubin.bytes, module, &step.args)?;
        for kernel in &mut kernels {
            kernel.arch = Some(self.arch);
            kernel.toolkit = Some(self.recipe.version.clone());
        }
        cubins::save(&self.session.cache, &cubin, &kernels);
        // A remark that became a finding need not be printed as well.
        let is_finding = |line: &&str| {
            kernels.iter().flat_map(|kernel| &kernel.compiler_notes).any(|note| line.contains(note.as_str()))
        };
        let others =
            warnings.lines().filter(|line| !is_finding(line) && !line.contains("cannot be statically determined"));
        let warnings = text::join(others, "\n");
        Ok(Assembled { warnings, cubin: Some(cubin), ..Assembled::of(kernels, log.functions) })
    }
}

/// The parts of a module as one.
fn join(parts: Vec<Assembled>, module: &Ptx) -> Option<Assembled> {
    let mut by_symbol = HashMap::new();
    let mut functions = BTreeMap::new();
    let mut warnings = BTreeSet::new();
    for part in parts {
        warnings.extend(part.warnings.lines().map(str::to_owned));
        functions.extend(part.functions);
        by_symbol.extend(part.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)));
    }
    let kernels = module.entries.iter().map(|entry| by_symbol.remove(&entry.symbol)).collect::<Option<_>>()?;
    let warnings = text::join(warnings, "\n");
    Some(Assembled { warnings, ..Assembled::of(kernels, functions) })
}
