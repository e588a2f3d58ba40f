//! What a stream or a node of a graph does. It is done at once, so there is never anything to wait for.

use super::call::Handle;
use super::copies::{Fill, Transfer};
use super::launches::Accepted;
use super::status::Result;

pub type HostFunction = extern "C" fn(usize);

#[derive(Clone)]
pub enum Work {
    Kernel {
        handle: Handle,
        accepted: Accepted,
    },
    Transfer(Transfer),
    Fill(Fill),
    Host {
        function: HostFunction,
        data: usize,
    },
    Graph(Vec<Node>),
    /// With its `CUgraphNodeType`.
    Nothing(u32),
}

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    pub work: Work,
    pub is_enabled: bool,
}

impl Node {
    pub fn new(work: Work) -> Self {
        Self { handle: Handle::new(), work, is_enabled: true }
    }
}

impl Work {
    /// A function of the program's may run, so no lock may be held.
    pub fn run(&self) -> Result {
        match self {
            Self::Kernel { accepted, .. } => accepted.run(),
            Self::Transfer(transfer) => transfer.run(),
            Self::Fill(fill) => fill.run(),
            Self::Host { function, data } => {
                function(*data);
                Ok(())
            }
            // A node is added after those that it depends on.
            Self::Graph(nodes) => nodes.iter().filter(|node| node.is_enabled).try_for_each(|node| node.work.run()),
            Self::Nothing(_) => Ok(()),
        }
    }

    /// Its `CUgraphNodeType`.
    pub fn kind(&self) -> u32 {
        match self {
            Self::Kernel { .. } => 0,
            Self::Transfer(_) => 1,
            Self::Fill(_) => 2,
            Self::Host { .. } => 3,
            Self::Graph(_) => 4,
            Self::Nothing(kind) => *kind,
        }
    }
}
