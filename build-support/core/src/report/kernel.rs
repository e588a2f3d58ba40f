//! A kernel's figures and occupancy.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Launch;
use crate::kernel::{Body, Doubt, Figures, GridSync, LaunchBounds, Location, Measurement, RegisterTrade, Setting};
use crate::model::{Arch, Extent};
use crate::names::{self, Shorthands, Spellings};
use crate::rules::Limit;
use crate::verdict::{BlockSizeFrom, CodeRules, Occupancy, Row, Verdict};

/// One kernel on one architecture. A figure that the input does not give is absent, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Kernel {
    /// The readable name, such as `blur<5>`.
    pub name: String,
    /// The same with its enum arguments by name, such as `mul<Q6_K>`, where nvcc compiled its source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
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
    /// Its parameters without typedefs, such as `const float* x, int n`, where nvcc compiled its source.
    pub parameters: Option<String>,
    /// The room that each takes in its PTX, such as `b64, f32, b8[24] align 8`.
    #[doc(hidden)]
    pub ptx_parameters: Option<String>,
    /// Whether the helper gives it a typed launcher.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_launcher: bool,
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
    /// The instructions that the compiler marked as a spill's store or load. A binary has these, and no sizes.
    pub spill_instructions: Option<u32>,
    /// Bytes of its own arrays and arguments in local memory, where its PTX shows any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_arrays: Option<u64>,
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
    /// Whether `__cluster_dims__()` leaves the cluster to each launch.
    #[doc(hidden)]
    pub needs_cluster: bool,
    /// Whether it synchronizes its grid.
    #[doc(hidden)]
    pub grid_sync: Option<GridSync>,
    /// What it asks of `setmaxnreg`.
    #[doc(hidden)]
    pub register_trade: Option<RegisterTrade>,
    /// Set for a stub, whose body is compiled out or only traps.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// Whether it refers to `extern __shared__` memory.
    pub uses_dynamic_shared: Option<bool>,
    /// Whether recursion or an indirect call makes `stack` a lower bound.
    pub unbounded_stack: bool,
    /// Whether it comes from a log or a binary, which need not show an indirect call or `alloca`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_hide_stack: bool,
    /// The largest block that launches.
    pub max_block_size: Option<u32>,
    /// The answer of `cudaOccupancyMaxPotentialBlockSize`.
    pub suggested_block_size: Option<u32>,
    /// Occupancy at the launch shape that it was judged for.
    pub occupancy: Option<Occupancy>,
    /// The launches that its program makes, as far as they were found.
    #[doc(hidden)]
    pub launches: Vec<Launch>,
    /// The attributes that its own file gives it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<Setting>,
    /// The threads that the config gives the launches which the host code does not show.
    #[doc(hidden)]
    pub stated_block_size: Option<u32>,
    /// The sides of the block that a flag or the config gives it, where that has rows.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated_block: Option<Extent>,
    /// Whether its launches were found or recorded here, and each has a constant shape or a recording that fits it.
    #[doc(hidden)]
    pub launches_known: bool,
    /// Whether its source shows that it is `static`, so that no other file's launch can mean it.
    #[doc(hidden)]
    pub is_private: bool,
    /// Bytes of device memory that a stack past the default KiB reserves, for each SM of the GPU.
    pub stack_reserved_per_sm: Option<u64>,
    /// A hash of its machine code, with the constants and data that it uses.
    pub digest: Option<String>,
    /// Its loops and instructions, where a rule or `--sass` asked for them.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<serde_json::Value>,
    /// The version of the compiler that gave the figures.
    pub toolkit: Option<String>,
    /// The limits that hold for it, by rule.
    #[doc(hidden)]
    pub budget: std::collections::BTreeMap<String, f64>,
    /// Of those that have both a `warn` and a `deny`: the `warn`. `budget` has the `deny`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub warn_budget: BTreeMap<String, f64>,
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

fn by_rule(limits: &[(Limit, f64)]) -> BTreeMap<String, f64> {
    limits.iter().map(|(limit, value)| (limit.name().to_owned(), *value)).collect()
}

#[doc(hidden)]
impl Kernel {
    pub fn of(verdict: &Verdict) -> Self {
        let Measurement { id, name, definition, figures, launches, .. } = &verdict.kernel;
        let launches = launches.iter().zip(&verdict.launches);
        Self {
            name: name.clone(),
            label: verdict.kernel.label.clone(),
            package: id.package.clone(),
            unit: id.unit.clone(),
            variant: id.variant.clone(),
            arch: id.arch,
            file: definition.as_ref().map(|at| at.file.clone()),
            line: definition.as_ref().map(|at| at.line),
            parameters: verdict.kernel.parameters.clone(),
            ptx_parameters: figures.ptx_parameters.clone(),
            has_launcher: verdict.kernel.has_launcher,
            registers: figures.registers,
            spill_stores: figures.spill_stores,
            spill_loads: figures.spill_loads,
            callee_spill_stores: figures.callee_spill_stores,
            callee_spill_loads: figures.callee_spill_loads,
            spill_instructions: figures.spill_instructions,
            local_arrays: figures.local_arrays,
            digest: figures.digest.clone(),
            profile: verdict.kernel.profile.clone(),
            stack: figures.stack,
            local: figures.local,
            static_shared: figures.static_shared,
            constant: figures.constant,
            module_constant: figures.module_constant,
            barriers: figures.barriers,
            launch_bounds: figures.launch_bounds,
            uses_dynamic_shared: figures.uses_dynamic_shared,
            unbounded_stack: figures.unbounded_stack,
            may_hide_stack: figures.may_hide_stack,
            symbol: figures.symbol.clone(),
            toolkit: figures.toolkit.clone(),
            refused: figures.refused.clone(),
            compiler_notes: figures.compiler_notes.clone(),

            cluster: figures.cluster.map(|cluster| cluster.0),
            max_cluster_size: figures.max_cluster_size,
            register_trade: figures.register_trade,
            needs_cluster: figures.needs_cluster,
            grid_sync: figures.grid_sync,
            body: figures.body,
            launches: launches.map(|(made, verdict)| Launch::of(made, verdict)).collect(),
            settings: verdict.kernel.settings.clone(),
            stated_block_size: verdict.stated_block,
            stated_block: verdict.code_rules.stated_block.filter(|block| block.0[1..] != [1, 1]),
            launches_known: verdict.kernel.knows_launches(),
            is_private: figures.is_private,
            stack_reserved_per_sm: verdict.stack_reserved_per_sm,
            doubt: figures.doubt,
            unreliable: figures.doubt.map(|doubt| doubt.sentence().to_owned()),
            max_block_size: verdict.max_block_size,
            suggested_block_size: verdict.suggested_block_size,
            occupancy: verdict.occupancy.clone(),
            budget: by_rule(&verdict.limits),
            warn_budget: by_rule(&verdict.warn_limits),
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
            spill_instructions: self.spill_instructions,
            local_arrays: self.local_arrays,
            digest: self.digest.clone(),
            stack: self.stack,
            local: self.local,
            static_shared: self.static_shared,
            constant: self.constant,
            module_constant: self.module_constant,
            barriers: self.barriers,
            launch_bounds: self.launch_bounds,
            uses_dynamic_shared: self.uses_dynamic_shared,
            unbounded_stack: self.unbounded_stack,
            may_hide_stack: self.may_hide_stack,
            symbol: self.symbol.clone(),
            ptx_parameters: self.ptx_parameters.clone(),
            toolkit: self.toolkit.clone(),
            refused: self.refused.clone(),
            compiler_notes: self.compiler_notes.clone(),

            cluster: self.cluster.map(Extent),
            max_cluster_size: self.max_cluster_size,
            needs_cluster: self.needs_cluster,
            grid_sync: self.grid_sync,
            body: self.body,
            // Its launches were saved with that in mind.
            sets_own_block: false,
            required_block: None,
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
        kernel.launches = self.launches.iter().map(Launch::unjudged).collect();
        kernel.settings.clone_from(&self.settings);
        kernel.label.clone_from(&self.label);
        kernel.parameters.clone_from(&self.parameters);
        kernel.has_launcher = self.has_launcher;
        kernel.profile.clone_from(&self.profile);
        kernel
    }

    /// At the launch that it was judged for, without its findings.
    pub fn verdict(&self) -> Verdict {
        let configured = self.occupancy.as_ref().filter(|at| at.block_size_from == BlockSizeFrom::Config);
        let stated = self
            .occupancy
            .as_ref()
            .filter(|at| matches!(at.block_size_from, BlockSizeFrom::Config | BlockSizeFrom::Flag));
        let stated_block = self.stated_block.or(stated.map(|at| Extent::along_x(at.block_size)));
        Verdict {
            code_rules: CodeRules { stated_block, ..CodeRules::default() },
            occupancy: self.occupancy.clone(),
            launches: self.launches.iter().map(Launch::verdict).collect(),
            stated_block: self.stated_block_size.or(configured.map(|at| at.block_size)),
            stated_shared: (self.occupancy.as_ref().and_then(|at| at.dynamic_shared), None),
            ..Verdict::unjudged(self.measurement())
        }
    }

    /// The name for people.
    pub fn shown(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    pub fn spellings(&self) -> Spellings {
        Spellings::with(&self.symbol, self.label.as_deref(), &Shorthands::default())
    }

    pub fn row(&self) -> Row<'_> {
        (self.package.as_deref(), &self.unit, self.variant.as_deref(), &self.symbol, self.arch)
    }

    /// What the rows of one kernel share.
    pub fn on_any_arch(&self) -> (Option<&str>, &str, Option<&str>, Cow<'_, str>) {
        (self.package.as_deref(), &self.unit, self.variant.as_deref(), names::on_any_arch(&self.symbol))
    }
}
