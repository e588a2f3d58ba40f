//! Graphs, as lists of nodes. A kernel is judged when its node is made, and counted when the graph is launched.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::call::{Handle, Pointer};
use super::launches::{self, Request};
use super::status::{Result, Status};
use super::tally::Launch;
use super::work::{HostFunction, Node, Work};
use super::{lock, streams};

// The values of `CUgraphExecUpdateResult`.
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;

#[derive(Default)]
struct Graphs {
    /// An executable graph is a copy whose nodes keep their handles.
    nodes: BTreeMap<Handle, Vec<Node>>,
    /// The graph that each node was added to.
    owners: BTreeMap<Handle, Handle>,
}

static GRAPHS: Mutex<Graphs> = Mutex::new(Graphs { nodes: BTreeMap::new(), owners: BTreeMap::new() });

fn nodes(graph: Handle) -> Result<Vec<Node>> {
    lock(&GRAPHS).nodes.get(&graph).cloned().ok_or(Status::INVALID_VALUE)
}

/// In an executable graph, or else in the graph that owns it.
fn with_node<T>(executable: Option<Handle>, node: Handle, action: impl FnOnce(&mut Node) -> T) -> Result<T> {
    let mut graphs = lock(&GRAPHS);
    let graph = executable.or(graphs.owners.get(&node).copied()).ok_or(Status::INVALID_VALUE)?;
    let nodes = graphs.nodes.get_mut(&graph).ok_or(Status::INVALID_VALUE)?;
    nodes.iter_mut().find(|own| own.handle == node).map(action).ok_or(Status::INVALID_VALUE)
}

pub fn add(nodes: Vec<Node>) -> Handle {
    let graph = Handle::new();
    lock(&GRAPHS).nodes.insert(graph, nodes);
    graph
}

pub fn create(graph: Pointer<Handle>) -> Result {
    graph.write(add(Vec::new()))
}

pub fn destroy(graph: Handle) -> Result {
    let mut graphs = lock(&GRAPHS);
    for node in graphs.nodes.remove(&graph).ok_or(Status::INVALID_VALUE)? {
        if graphs.owners.get(&node.handle) == Some(&graph) {
            graphs.owners.remove(&node.handle);
        }
    }
    Ok(())
}

pub fn append(graph: Handle, node: Node) -> Result {
    let mut graphs = lock(&GRAPHS);
    let handle = node.handle;
    graphs.nodes.get_mut(&graph).ok_or(Status::INVALID_VALUE)?.push(node);
    graphs.owners.insert(handle, graph);
    Ok(())
}

pub fn add_node(handle: Pointer<Handle>, graph: Handle, work: Result<Work>) -> Result {
    let node = Node::new(work?);
    handle.write(node.handle)?;
    append(graph, node)
}

pub fn set_node(executable: Option<Handle>, node: Handle, work: Result<Work>) -> Result {
    let work = work?;
    with_node(executable, node, |node| node.work = work)
}

pub fn enable_node(executable: Handle, node: Handle, is_enabled: u32) -> Result {
    with_node(Some(executable), node, |node| node.is_enabled = is_enabled != 0)
}

pub fn node_kind(node: Handle, kind: Pointer<u32>) -> Result {
    kind.write(with_node(None, node, |node| node.work.kind())?)
}

pub fn list_nodes(graph: Handle, handles: Pointer<Handle>, count: Pointer<usize>) -> Result {
    let mut nodes = nodes(graph)?;
    if !handles.is_null() {
        nodes.truncate(count.read()?);
        handles.write_all(nodes.iter().map(|node| node.handle))?;
    }
    count.write(nodes.len())
}

pub fn clone(copy: Pointer<Handle>, graph: Handle) -> Result {
    let nodes = nodes(graph)?;
    let new = add(Vec::new());
    nodes.into_iter().try_for_each(|node| append(new, Node::new(node.work)))?;
    copy.write(new)
}

pub fn instantiate(executable: Pointer<Handle>, graph: Handle) -> Result {
    executable.write(add(nodes(graph)?))
}

/// `outcome` is a `CUgraphExecUpdateResult`.
pub fn update(executable: Handle, graph: Handle, outcome: Pointer<u32>) -> Result {
    let new = nodes(graph)?;
    let mut graphs = lock(&GRAPHS);
    let old = graphs.nodes.get_mut(&executable).ok_or(Status::INVALID_VALUE)?;
    let kinds = |nodes: &[Node]| Vec::from_iter(nodes.iter().map(|node| node.work.kind()));
    if kinds(old) != kinds(&new) {
        outcome.offer(if old.len() == new.len() { NODE_TYPE_CHANGED } else { TOPOLOGY_CHANGED });
        return Err(Status::UPDATE_FAILURE);
    }
    old.iter_mut().zip(new).for_each(|(old, new)| old.work = new.work);
    outcome.offer(0);
    Ok(())
}

pub fn child(graph: Handle) -> Result<Work> {
    nodes(graph).map(Work::Graph)
}

pub fn launch(executable: Handle, stream: Handle) -> Result {
    streams::submit(stream, child(executable)?)
}

#[repr(C)]
pub struct HostNode {
    function: Option<HostFunction>,
    data: usize,
}

pub fn host(node: Pointer<HostNode>) -> Result<Work> {
    let HostNode { function, data } = node.read()?;
    Ok(Work::Host { function: function.ok_or(Status::INVALID_VALUE)?, data })
}

/// The runtime's and the driver's. In the driver's second version, a library's kernel follows.
#[repr(C)]
pub struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    arguments: [usize; 2],
}

pub fn kernel(node: Pointer<KernelNode>, name: &str) -> Result<Work> {
    let KernelNode { mut function, grid, block, shared, arguments } = node.read()?;
    if function == Handle::NULL && name.ends_with("_v2") {
        function = Pointer(node.at(1).0.cast()).read()?;
    }
    let launch = launches::plain(grid, block, shared.into());
    let request = Request::new(function, launch, arguments[0] | arguments[1]);
    Ok(Work::Kernel { handle: function, accepted: launches::judge(&request)? })
}

/// Room for the addresses of a kernel's arguments, which a program may replace before it sets the node again.
static mut ARGUMENTS: [usize; 1024] = [0; 1024];
/// What each of those leads to, since the values are not kept.
static mut ARGUMENT: [usize; 4096] = [0; 4096];

pub fn read_kernel(node: Handle, to: Pointer<KernelNode>) -> Result {
    let Work::Kernel { handle, accepted } = with_node(None, node, |node| node.work.clone())? else {
        return Err(Status::INVALID_VALUE);
    };
    let arguments = Pointer(&raw mut ARGUMENTS);
    arguments.write([&raw mut ARGUMENT as usize; 1024])?;
    let Launch { shape, grid, shared } = accepted.launch();
    let arguments = [arguments.0 as usize, 0];
    to.write(KernelNode { function: handle, grid, block: shape.block, shared: shared as u32, arguments })
}
