//! A kernel's figures and occupancy.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Launch;
use crate::kernel::{Doubt, Figures, LaunchBounds, Location, Measurement, RegisterTrade};
use crate::model::{Arch, Extent};
use crate::names;
use crate::verdict::{Occupancy, Row, Verdict};

/// One kernel on one architecture. A figure that the input does not give is absent, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Kernel {
    /// The readable name, such as `blur<5>`.
    pub name: String,
    /// The name to ask the driver for.
    pub symbol: String,
    /// The cargo package.
    pub package: Option<String>,
    /// The file that was compiled or read, relative to the package.
    pub unit: String,
    /// What tells this compile or link of the unit from the others, where there are several.
    pub variant: Option<String>,
    /// The file that holds the definition.
    pub file: Option<String>,
    /// The line of the definition.
    pub line: Option<u32>,
    /// The architecture, unless a log names none.
    pub arch: Option<Arch>,
    /// Registers per thread.
    pub registers: Option<u32>,
    /// Bytes that the kernel itself spills. Negative with some shared-memory spilling.
    pub spill_stores: Option<i64>,
    /// Bytes that the kernel itself reloads.
    pub spill_loads: Option<i64>,
    /// Bytes that the functions it calls spill, summed.
    pub callee_spill_stores: Option<i64>,
    /// Bytes that the functions it calls reload, summed.
    pub callee_spill_loads: Option<i64>,
    /// Bytes of stack per thread, with callees where the compiler says so.
    pub stack: Option<u64>,
    /// Bytes of local memory per thread, apart from the stack.
    pub local: Option<u64>,
    /// Bytes of shared memory that the kernel declares, without the reserved KiB.
    pub static_shared: Option<u64>,
    /// Bytes of the kernel's own constant banks, parameters included.
    pub constant: Option<u64>,
    /// Bytes of `__constant__` variables in its module.
    pub module_constant: Option<u64>,
    /// Named barriers.
    pub barriers: Option<u32>,
    /// Its launch bounds, if it has any and the input gives them.
    pub launch_bounds: Option<LaunchBounds>,
    /// The sides of the cluster that `__cluster_dims__` declares.
    pub cluster: Option<[u32; 3]>,
    /// The most blocks that its launch bounds allow in a cluster.
    #[doc(hidden)]
    pub max_cluster_size: Option<u32>,
    /// What it asks of `setmaxnreg`.
    #[doc(hidden)]
    pub register_trade: Option<RegisterTrade>,
    /// Whether it refers to `extern __shared__` memory.
    pub uses_dynamic_shared: Option<bool>,
    /// Whether recursion or an indirect call makes `stack` a lower bound.
    pub unbounded_stack: bool,
    /// The largest block that launches.
    pub max_block_size: Option<u32>,
    /// The answer of `cudaOccupancyMaxPotentialBlockSize`.
    pub suggested_block_size: Option<u32>,
    /// Occupancy at the launch shape that it was judged for.
    pub occupancy: Option<Occupancy>,
    /// The launches that its program makes, as far as they were found.
    #[doc(hidden)]
    pub launches: Vec<Launch>,
    /// Whether its launches were recorded, or were found and each has a constant block and dynamic shared memory.
    #[doc(hidden)]
    pub launches_known: bool,
    /// Whether its source shows that it is `static`, so that no other file's launch can mean it.
    #[doc(hidden)]
    pub is_private: bool,
    /// Bytes of device memory that a stack past the default KiB reserves, for each SM of the GPU.
    pub stack_reserved_per_sm: Option<u64>,
    /// The version of the compiler that gave the figures.
    pub toolkit: Option<String>,
    /// The limits that hold for it, by rule.
    #[doc(hidden)]
    pub budget: std::collections::BTreeMap<String, f64>,
    /// Why the figures may not be those of the code that ships.
    #[doc(hidden)]
    pub unreliable: Option<String>,
    /// The same, as a word.
    #[doc(hidden)]
    pub doubt: Option<Doubt>,
    /// Why ptxas or nvlink refused the kernel.
    #[doc(hidden)]
    pub refused: Option<String>,
    /// What ptxas remarked on it.
    #[doc(hidden)]
    pub compiler_notes: Vec<String>,
}

#[doc(hidden)]
impl Kernel {
    pub fn of(verdict: &Verdict) -> Self {
        let Measurement { id, name, definition, figures, launches, .. } = &verdict.kernel;
        let launches = launches.iter().cloned().zip(verdict.at_launches.clone());
        Self {
            name: name.clone(),
            package: id.package.clone(),
            unit: id.unit.clone(),
            variant: id.variant.clone(),
            arch: id.arch,
            file: definition.as_ref().map(|at| at.file.clone()),
            line: definition.as_ref().map(|at| at.line),
            registers: figures.registers,
            spill_stores: figures.spill_stores,
            spill_loads: figures.spill_loads,
            callee_spill_stores: figures.callee_spill_stores,
            callee_spill_loads: figures.callee_spill_loads,
            stack: figures.stack,
            local: figures.local,
            static_shared: figures.static_shared,
            constant: figures.constant,
            module_constant: figures.module_constant,
            barriers: figures.barriers,
            launch_bounds: figures.launch_bounds,
            uses_dynamic_shared: figures.uses_dynamic_shared,
            unbounded_stack: figures.unbounded_stack,
            symbol: figures.symbol.clone(),
            toolkit: figures.toolkit.clone(),
            refused: figures.refused.clone(),
            compiler_notes: figures.compiler_notes.clone(),

            cluster: figures.cluster.map(|cluster| cluster.0),
            max_cluster_size: figures.max_cluster_size,
            register_trade: figures.register_trade,
            launches: launches.map(|(made, occupancy)| Launch { made, occupancy }).collect(),
            launches_known: verdict.knows_launches(),
            is_private: figures.is_private,
            stack_reserved_per_sm: verdict.stack_reserved_per_sm,
            doubt: figures.doubt,
            unreliable: figures.doubt.map(|doubt| doubt.sentence().to_owned()),
            max_block_size: verdict.max_block_size,
            suggested_block_size: verdict.suggested_block_size,
            occupancy: verdict.occupancy.clone(),
            budget: BTreeMap::from_iter(verdict.limits.iter().map(|(limit, value)| (limit.name().to_owned(), *value))),
        }
    }

    pub fn figures(&self) -> Figures {
        let from_sentence = |sentence: &String| {
            Doubt::ALL.into_iter().find(|doubt| doubt.sentence() == sentence).unwrap_or(Doubt::CutShort)
        };
        Figures {
            arch: self.arch,
            registers: self.registers,
            spill_stores: self.spill_stores,
            spill_loads: self.spill_loads,
            callee_spill_stores: self.callee_spill_stores,
            callee_spill_loads: self.callee_spill_loads,
            stack: self.stack,
            local: self.local,
            static_shared: self.static_shared,
            constant: self.constant,
            module_constant: self.module_constant,
            barriers: self.barriers,
            launch_bounds: self.launch_bounds,
            uses_dynamic_shared: self.uses_dynamic_shared,
            unbounded_stack: self.unbounded_stack,
            symbol: self.symbol.clone(),
            toolkit: self.toolkit.clone(),
            refused: self.refused.clone(),
            compiler_notes: self.compiler_notes.clone(),

            cluster: self.cluster.map(Extent),
            max_cluster_size: self.max_cluster_size,
            // Its launches were saved with that in mind.
            sets_own_block: false,
            is_private: self.is_private,
            register_trade: self.register_trade,
            doubt: self.doubt.or(self.unreliable.as_ref().map(from_sentence)),
        }
    }

    /// What was measured, to be judged anew.
    pub fn measurement(&self) -> Measurement {
        let mut kernel = Measurement::new(self.figures(), self.package.as_deref(), &self.unit);
        kernel.id.variant.clone_from(&self.variant);
        kernel.id.move_number_to_variant();
        kernel.definition = self.file.clone().zip(self.line).map(|(file, line)| Location { file, line });
        kernel.launches = self.launches.iter().map(|launch| launch.made.clone()).collect();
        kernel
    }

    /// At the launch that it was judged for, without its findings.
    pub fn verdict(&self) -> Verdict {
        Verdict {
            occupancy: self.occupancy.clone(),
            at_launches: self.launches.iter().map(|launch| launch.occupancy.clone()).collect(),
            ..Verdict::unjudged(self.measurement())
        }
    }

    pub fn row(&self) -> Row<'_> {
        (self.package.as_deref(), &self.unit, self.variant.as_deref(), &self.symbol, self.arch)
    }

    /// What the rows of one kernel share.
    pub fn on_any_arch(&self) -> (Option<&str>, &str, Option<&str>, Cow<'_, str>) {
        (self.package.as_deref(), &self.unit, self.variant.as_deref(), names::on_any_arch(&self.symbol))
    }
}
