//! Keeps the walks of one architecture, so that each different call of a function is walked once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Gpu, Graph, History, Value, Walked, Walker};
use crate::sites::program::Program;

/// A walk waits for its callees this deep at most, which also ends a recursion.
const MAX_DEPTH: usize = 8;
/// Past this many walks, none waits any more.
const MAX_WALKS: usize = 4096;

/// A function, with its arguments and what came before.
type Entry = (usize, Vec<Value>, History);

pub struct Walks<'a> {
    program: &'a Program,
    graphs: &'a [Graph],
    gpu: Option<Gpu<'a>>,
    done: RefCell<BTreeMap<Entry, Rc<Walked>>>,
    depth: Cell<usize>,
}

impl<'a> Walks<'a> {
    pub fn new(program: &'a Program, graphs: &'a [Graph], gpu: Option<Gpu<'a>>) -> Self {
        Self { program, graphs, gpu, done: RefCell::default(), depth: Cell::new(0) }
    }

    pub fn walk(&self, index: usize, arguments: &[Value], history: &History) -> Rc<Walked> {
        let entry = (index, arguments.to_vec(), history.clone());
        if let Some(known) = self.done.borrow().get(&entry) {
            return Rc::clone(known);
        }
        let (function, graph) = (&self.program.functions[index], &self.graphs[index]);
        self.depth.update(|depth| depth + 1);
        let walked = Rc::new(
            Walker { program: self.program, function, graph, gpu: self.gpu, walks: self }.walk(arguments, history),
        );
        self.depth.update(|depth| depth - 1);
        self.done.borrow_mut().insert(entry, Rc::clone(&walked));
        walked
    }

    /// The same from inside a walk. `None` where that has gone too far.
    pub(super) fn follow(&self, index: usize, arguments: &[Value], history: &History) -> Option<Rc<Walked>> {
        let has_room = self.depth.get() < MAX_DEPTH && self.done.borrow().len() < MAX_WALKS;
        has_room.then(|| self.walk(index, arguments, history))
    }
}
