//! What the compiler says of one kernel.

use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::model::{Arch, Extent, Limits, Model};

/// A figure that the input does not give is `None`, never 0. The report's `Kernel` says what each means.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub symbol: String,
    pub arch: Option<Arch>,
    pub registers: Option<u32>,
    pub spill_stores: Option<i64>,
    pub spill_loads: Option<i64>,
    pub callee_spill_stores: Option<i64>,
    pub callee_spill_loads: Option<i64>,
    pub spill_instructions: Option<u32>,
    pub stack: Option<u64>,
    pub local_arrays: Option<u64>,
    pub local: Option<u64>,
    pub static_shared: Option<u64>,
    pub constant: Option<u64>,
    pub module_constant: Option<u64>,
    pub barriers: Option<u32>,
    /// A list of [`Slot`](super::Slot)s, as one string, which is quick to load and copy.
    pub ptx_parameters: Option<String>,
    pub launch_bounds: Option<LaunchBounds>,
    /// The sides of the block that its launch bounds require, where a cubin shows them.
    pub required_block: Option<Extent>,
    pub cluster: Option<Extent>,
    /// `__cluster_dims__()`: each launch must give a cluster.
    pub needs_cluster: bool,
    pub grid_sync: Option<GridSync>,
    /// The third of its launch bounds.
    pub max_cluster_size: Option<u32>,
    /// `__block_size__`: the numbers of a launch then mean clusters, not blocks and threads.
    pub sets_own_block: bool,
    /// No other file can launch it.
    pub is_private: bool,
    pub register_trade: Option<RegisterTrade>,
    /// `None` where it is an ordinary one, or not known.
    pub body: Option<Body>,
    pub uses_dynamic_shared: Option<bool>,
    pub unbounded_stack: bool,
    /// It comes from a log or a binary, which need not show an indirect call or `alloca`.
    pub may_hide_stack: bool,
    pub digest: Option<String>,
    pub toolkit: Option<String>,
    pub doubt: Option<Doubt>,
    /// Why ptxas or nvlink refused the kernel.
    pub refused: Option<String>,
    pub compiler_notes: Vec<String>,
}

/// What `__launch_bounds__` and its relatives promise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// The most threads per block.
    pub max_threads: Option<u32>,
    /// The only block size that launches.
    pub required_threads: Option<u32>,
    /// The blocks per SM that the compiler aims for.
    pub min_blocks: Option<u32>,
    /// The kernel's own register cap.
    pub max_registers: Option<u32>,
}

/// The operands of a kernel's `setmaxnreg` instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RegisterTrade {
    /// Of `setmaxnreg.inc`.
    pub highest_request: u32,
    /// Of `setmaxnreg.dec`, if it has one.
    pub lowest_release: Option<u32>,
    /// What each warpgroup of a block along x trades for, where the thread's index alone decides that.
    pub by_warpgroup: [Option<u32>; 8],
}

/// The body of a stub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Body {
    /// It only returns.
    Empty,
    /// It traps on every path, perhaps after a message.
    Trap,
}

/// Whether a kernel synchronizes its grid, which traps outside a cooperative launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum GridSync {
    /// On some paths.
    Sometimes,
    /// On every path.
    Always,
}

impl LaunchBounds {
    #[doc(hidden)]
    pub fn if_any(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

impl Figures {
    /// Own and callees' spill stores.
    pub fn total_spill_stores(&self) -> Option<u64> {
        self.spill_stores.and(self.callee_spill_stores).map(|_| self.least_spills()[0])
    }

    pub fn total_spill_loads(&self) -> Option<u64> {
        self.spill_loads.and(self.callee_spill_loads).map(|_| self.least_spills()[1])
    }

    /// Stores and loads, from as much as the input gives.
    pub fn least_spills(&self) -> [u64; 2] {
        // With shared-memory spilling, the kernel's count is negative by what ptxas moved there for its callees.
        let sum = |own: Option<i64>, callees: Option<i64>| own.unwrap_or(0).saturating_add(callees.unwrap_or(0)).max(0);
        [sum(self.spill_stores, self.callee_spill_stores) as u64, sum(self.spill_loads, self.callee_spill_loads) as u64]
    }

    pub fn required_threads(&self) -> Option<u32> {
        self.launch_bounds?.required_threads
    }

    /// The most threads that its launch bounds allow.
    pub fn bound_threads(&self) -> Option<u32> {
        self.required_threads().or(self.launch_bounds?.max_threads)
    }

    /// With no dynamic shared memory; `None` where figures are missing.
    pub fn model<'a>(&self, limits: &'a Limits) -> Option<Model<'a>> {
        Some(Model {
            static_shared: self.static_shared?,
            barriers: self.barriers.unwrap_or(0),
            max_threads: self.bound_threads(),
            in_clusters: self.cluster.is_some_and(|cluster| cluster.count() > 1),
            ..Model::new(limits, self.registers?)
        })
    }
}
