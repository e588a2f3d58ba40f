//! Follows every path through one call of a function, with the answers of one architecture.
//!
//! Paths that give a launch different constants are kept apart, and all others are joined. A branch that the answers
//! decide is taken one way. Any other is taken both ways, and the state notes whether the input or something hidden
//! decides it.

mod gpu;
mod graph;
mod state;
mod value;
mod walks;

use std::collections::{BTreeMap, BTreeSet};

use nvocc_core::{Attribute, Reach, grouped};

use super::program::{
    CALLEE, Comparison, Exit, Function, Instruction, Kind, Mark, Operand, Operation, Program, SymbolId, Variable,
    is_global,
};
use state::{END, State};

pub use gpu::Gpu;
pub use graph::Graph;
pub use state::History;
pub use value::Value;
pub use walks::Walks;

/// Past this many sets of constants at one block, the rest are joined.
const MAX_PATHS: usize = 64;
/// `cudaErrorInvalidValue`
const INVALID_VALUE: i32 = 1;

/// A block, and an instruction in it.
pub type Position = (usize, usize);

/// Something that a path does.
#[derive(Clone)]
pub struct Event {
    pub at: Position,
    pub what: Action,
    pub reach: Reach,
    pub history: History,
}

#[derive(Clone)]
pub enum Action {
    /// With the operands of its mark.
    Launch(Vec<Value>),
    /// `None` is the device.
    Set { kernel: Option<SymbolId>, attribute: Attribute, value: Option<i64> },
    /// Of a function that is followed.
    Call { function: usize, arguments: Vec<Value> },
}

#[derive(Default)]
pub struct Walked {
    pub events: Vec<Event>,
    /// The addresses that went out of sight.
    pub escaped: BTreeSet<SymbolId>,
    /// The function has asked the GPU, so no caller chooses for it.
    pub has_asked: bool,
    /// The history of the paths that return.
    returned: Option<History>,
}

/// What stays the same for all calls of one function on one architecture.
#[derive(Clone, Copy)]
struct Walker<'a> {
    program: &'a Program,
    function: &'a Function,
    graph: &'a Graph,
    /// Without one, every answer is hidden.
    gpu: Option<Gpu<'a>>,
    walks: &'a Walks<'a>,
}

/// What the paths of one state have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    block: usize,
    /// `None` takes in the rest.
    constants: Option<Vec<(Variable, Value)>>,
    /// They come from the end of a loop, whose body has thus run.
    closes_loop: bool,
}

/// What becomes of an opt-in that the GPU refuses.
#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    /// The program is told.
    Reported,
    /// It would end the program, for the sake of the launch after it. So the walk goes on to that.
    Fatal,
    /// It would skip the launch after it, and nothing shows whether the program can do without.
    Skipping,
}

struct Walk<'a> {
    walker: Walker<'a>,
    refusal: Refusal,
    states: BTreeMap<Node, State>,
    /// How many nodes each block has.
    paths: Vec<usize>,
    /// By the order of their blocks.
    pending: BTreeSet<(usize, Node)>,
    /// What the latest visit to each node met.
    events: BTreeMap<Node, Vec<Event>>,
    walked: Walked,
    has_refusal: bool,
    /// Some path goes from a refusal to a launch.
    has_fallback: bool,
    returns_after_refusal: bool,
}

impl Walker<'_> {
    fn walk(self, arguments: &[Value], history: &History) -> Walked {
        let mut walk = self.run(arguments, history, Refusal::Reported);
        if walk.has_refusal && !walk.has_fallback {
            let refusal = if walk.returns_after_refusal { Refusal::Skipping } else { Refusal::Fatal };
            walk = self.run(arguments, history, refusal);
        }
        let at_one_place = grouped(walk.events.into_values().flatten(), |event| event.at);
        Walked { events: at_one_place.into_iter().flat_map(without_partial_constants).collect(), ..walk.walked }
    }
}

/// A clamp or a null check has a constant path beside a computed one, and the constant is only a bound.
fn without_partial_constants(mut events: Vec<Event>) -> Vec<Event> {
    let is_partial = |values: &[Value]| {
        values.iter().any(|value| !value.is_exact()) && values.iter().all(|value| value.address.is_none())
    };
    Value::join_across(events.iter_mut().filter_map(|event| event.what.given()).collect(), is_partial);
    events
}

impl Action {
    fn given(&mut self) -> Option<&mut [Value]> {
        match self {
            Self::Launch(given) | Self::Call { arguments: given, .. } => Some(given),
            Self::Set { .. } => None,
        }
    }
}

impl<'a> Walker<'a> {
    fn run(self, arguments: &[Value], history: &History, refusal: Refusal) -> Walk<'a> {
        let mut walk = Walk {
            walker: self,
            refusal,
            states: BTreeMap::new(),
            paths: vec![0; self.function.blocks.len()],
            pending: BTreeSet::new(),
            events: BTreeMap::new(),
            walked: Walked::default(),
            has_refusal: false,
            has_fallback: false,
            returns_after_refusal: false,
        };
        let mut state = State::default();
        state.history = history.clone();
        self.function.parameters.iter().zip(arguments).for_each(|(parameter, value)| state.set(*parameter, *value));
        walk.arrive(0, state, false);
        while let Some((_, node)) = walk.pending.pop_first() {
            walk.visit(node);
        }
        walk
    }
}

impl Walk<'_> {
    fn visit(&mut self, node: Node) {
        let index = node.block;
        let mut state = self.states[&node].clone();
        let mut events = Vec::new();
        let block = &self.walker.function.blocks[index];
        for (position, instruction) in block.instructions.iter().enumerate() {
            let Some(mut what) = self.execute(instruction, &mut state) else { continue };
            self.has_fallback |= state.was_refused && !matches!(what, Action::Set { .. });
            let reach = state.reach(what.given().map_or(&[], |given| given));
            let history = state.history.clone();
            if let Action::Call { function, arguments } = &what {
                self.come_back(*function, arguments, &mut state);
            }
            events.push(Event { at: (index, position), what, reach, history });
        }
        self.events.insert(node, events);

        if let Some(handler) = block.handler.filter(|handler| self.walker.graph.survives[*handler]) {
            let mut thrown = state.clone();
            thrown.may_have_ended = true;
            thrown.history.doubt();
            self.go(index, handler, thrown);
        }
        match block.exit {
            Exit::Jump(next) => self.go(index, next, state),
            Exit::Branch { comparison, memory, then, otherwise } => {
                let targets = if comparison.is_negated { [otherwise, then] } else { [then, otherwise] };
                self.branch(index, comparison, memory, targets, state);
            }
            Exit::Return(value) => {
                self.returns_after_refusal |= state.was_refused;
                self.walked.escaped.extend(state.value(value).address);
                self.walked.returned.get_or_insert_with(|| state.history.clone()).join(&state.history);
            }
            Exit::End | Exit::Fail => {}
        }
    }

    /// What a callee leaves behind is worked out only on the way from `main`, where nothing else can have been set.
    fn come_back(&self, function: usize, arguments: &[Value], state: &mut State) {
        let walked =
            if state.history.is_whole { self.walker.walks.follow(function, arguments, &state.history) } else { None };
        match walked.and_then(|walked| walked.returned.clone()) {
            Some(history) => state.history = history,
            None => state.history.doubt(),
        }
    }

    /// `targets` are for the outcomes true and false, before any negation.
    fn branch(
        &mut self,
        index: usize,
        comparison: Comparison,
        memory: Option<Variable>,
        targets: [usize; 2],
        mut state: State,
    ) {
        let Comparison { is_less, left, right, .. } = comparison;
        let (graph, values) = (self.walker.graph, [state.value(left), state.value(right)]);
        let remembered =
            memory.and_then(|memory| state.value(Operand::Variable(memory)).number()).map(|flag| flag == 1);
        let by_values = values[0].compare(is_less, values[1]);
        let decided = by_values.or(remembered);
        // A constant that something hidden chose is as hidden as that.
        let is_hidden = values.iter().any(|value| value.is_hidden && (by_values.is_none() || value.is_exact()));
        // Where one way only fails, the branch is a precondition and no choice.
        let is_a_choice = targets.iter().all(|target| graph.survives[*target]);
        let goes_on = targets.iter().all(|target| graph.returns[*target]);
        let rejoins = graph.rejoins[index].unwrap_or(END);
        if is_hidden && is_a_choice {
            state.history.has_guessed = true;
            state.may_have_ended |= !goes_on;
            state.hidden_until = state.hidden_until.or(goes_on.then_some(rejoins));
        } else if by_values.is_none() && goes_on {
            state.chosen_until = state.chosen_until.or(Some(rejoins));
        }
        if decided.is_none() && goes_on {
            state.last_fork = state.last_fork.max(Some(graph.order[index]));
            let is_needed_both_ways = |variable| {
                graph.figures.contains(&variable) && targets.iter().all(|to| graph.live[*to].contains(&variable))
            };
            if state.exact_values().any(|(variable, value)| value.is_chosen && is_needed_both_ways(variable)) {
                state.chosen_again_until = state.chosen_again_until.or(Some(rejoins));
            }
        }

        for (outcome, target) in [true, false].into_iter().zip(targets).filter(|(own, _)| decided != Some(!own)) {
            let mut state = state.clone();
            if by_values.is_none() {
                for (operand, value) in [left, right].into_iter().zip(values[0].given(is_less, values[1], outcome)) {
                    operand.variable().into_iter().for_each(|variable| self.learn(variable, value, &mut state));
                }
            }
            memory.into_iter().for_each(|memory| state.set(memory, Value::exactly(outcome)));
            self.go(index, target, state);
        }
    }

    /// Sets a variable and its conversions, since a `dim3` is often made before the `switch` on its side.
    fn learn(&self, variable: Variable, value: Value, state: &mut State) {
        state.set(variable, value);
        if !value.is_exact() {
            return;
        }
        for &(converted, width) in self.walker.graph.conversions.get(&variable).into_iter().flatten() {
            state.set(converted, Value::compute(Operation::Convert, &[value], Some(width)));
        }
    }

    fn go(&mut self, from: usize, to: usize, mut state: State) {
        let Walker { function, graph, .. } = self.walker;
        let closes_loop = graph.order[to] <= graph.order[from];
        // A loop is followed round by round only while the input has no say in it.
        let has_forked = closes_loop && state.last_fork >= Some(graph.order[to]);
        let mut moves = Vec::new();
        for phi in &function.blocks[to].phis {
            let incoming = phi.incoming.iter().find(|(origin, _)| *origin == function.blocks[from].origin);
            let value = incoming.map_or(Value::HIDDEN, |(_, operand)| state.value(*operand));
            let is_kept = !has_forked || value.address.is_some();
            moves.push((phi.result, state.picked(if is_kept { value } else { value.forgotten() })));
        }
        moves.into_iter().for_each(|(variable, value)| state.set(variable, value));
        if closes_loop {
            for block in &function.blocks {
                if let Exit::Branch { memory: Some(memory), .. } = block.exit {
                    state.set(memory, Value::INPUT);
                }
            }
        }
        state.rejoin(to);
        self.arrive(to, state, closes_loop);
    }

    fn arrive(&mut self, block: usize, mut state: State, closes_loop: bool) {
        let graph = self.walker.graph;
        state.retain(|variable| graph.live[block].contains(&variable));
        let constants = state.exact_values().filter(|(variable, _)| graph.figures.contains(variable)).collect();
        let mut node = Node { block, constants: Some(constants), closes_loop };
        if self.paths[block] >= MAX_PATHS && !self.states.contains_key(&node) {
            node.constants = None;
        }
        if let Some(known) = self.states.get_mut(&node) {
            let before = known.clone();
            self.walked.escaped.extend(known.join(&state, closes_loop));
            if *known == before {
                return;
            }
        } else {
            self.paths[block] += 1;
            self.states.insert(node.clone(), state);
        }
        self.pending.insert((graph.order[block], node));
    }

    fn execute(&mut self, instruction: &Instruction, state: &mut State) -> Option<Action> {
        let values: Vec<Value> = instruction.operands().into_iter().map(|operand| state.value(operand)).collect();
        let (result, action) = match instruction {
            Instruction::Compute { operation, width, .. } => {
                let result = Value::compute(*operation, &values, *width);
                if *operation != Operation::Other || result.address.is_some() {
                    (result, None)
                } else {
                    self.escape(&values);
                    // It may point into a global.
                    (result.hidden_if(values.iter().any(|value| value.address.is_some())), None)
                }
            }
            Instruction::Compare { comparison, .. } => {
                let outcome = values[0].compare(comparison.is_less, values[1]);
                let is_hidden = values.iter().any(|value| value.is_hidden && (outcome.is_none() || value.is_exact()));
                let flag =
                    outcome.map_or(Value::between(0, 1), |outcome| Value::exactly(outcome != comparison.is_negated));
                (flag.hidden_if(is_hidden), None)
            }
            Instruction::Load { address, .. } => {
                let is_hidden = is_global(address) || values.iter().any(|value| value.address.is_some());
                (Value::INPUT.hidden_if(is_hidden || self.may_know_the_gpu(address, state)), None)
            }
            Instruction::Store { address, .. } => {
                self.escape(&values[address.len()..]);
                return None;
            }
            Instruction::Call { arguments, .. } => self.call(values[0], arguments, state),
            Instruction::Mark { mark: Mark::Launch, .. } => return Some(Action::Launch(values)),
            Instruction::Mark { mark: Mark::Ask, .. } => (self.ask(&values).unwrap_or(Value::HIDDEN), None),
            Instruction::Mark { mark: Mark::Set, .. } => self.set(&values, state).unwrap_or((Value::INPUT, None)),
        };
        instruction.result().into_iter().for_each(|variable| state.set(variable, result));
        action
    }

    fn escape(&mut self, values: &[Value]) {
        self.walked.escaped.extend(values.iter().filter_map(|value| value.address));
    }

    fn may_know_the_gpu(&self, operands: &[Operand], state: &State) -> bool {
        let is_exposed =
            |operand: &Operand| operand.variable().is_some_and(|own| self.walker.function.exposed.contains(&own));
        operands
            .iter()
            .any(|operand| state.value(*operand).is_hidden || is_exposed(operand) && !state.value(*operand).is_exact())
    }

    fn call(&mut self, callee: Value, operands: &[Operand], state: &mut State) -> (Value, Option<Action>) {
        state.set(CALLEE, callee);
        let values: Vec<Value> = operands.iter().map(|operand| state.value(*operand)).collect();
        let kind = callee.address.map(|callee| self.walker.program.kind(callee));
        if let Some(Kind::Followed(function)) = kind {
            let passed = |(operand, value): (&Operand, Value)| match value.is_exact() {
                true => value,
                false => Value::INPUT.hidden_if(self.may_know_the_gpu(&[*operand], state)),
            };
            let arguments = operands.iter().zip(values).map(passed).collect();
            return (Value::HIDDEN, Some(Action::Call { function, arguments }));
        }
        self.escape(&values);
        let result = match kind {
            Some(Kind::Kernel | Kind::Runtime) => Value::INPUT,
            Some(Kind::Library) => Value::INPUT.hidden_if(self.may_know_the_gpu(operands, state)),
            _ => Value::HIDDEN,
        };
        let is_in_prelude = callee.address.is_some_and(|callee| self.walker.program.name(callee).starts_with("nvocc_"));
        if state.history.is_whole
            && !is_in_prelude
            && !matches!(kind, Some(Kind::Kernel | Kind::Runtime | Kind::Library))
        {
            state.history.has_called_out = true;
            state.history.is_whole = !self.walker.program.can_be_called_back();
        }
        (result, None)
    }

    fn ask(&mut self, operands: &[Value]) -> Option<Value> {
        let [question, kernel, arguments @ ..] = operands else { return None };
        let name = kernel.address.map(|kernel| self.walker.program.name(kernel));
        let answer = self.walker.gpu?.answer(question.number()?, name, arguments)?;
        self.walked.has_asked |= answer.is_exact();
        Some(answer.hidden_if(operands.iter().any(|operand| operand.is_hidden)))
    }

    /// Sets an attribute, and returns the status that the program gets. `None` for a kernel that is not known: its
    /// address has escaped, so nothing rests on its settings.
    fn set(&mut self, operands: &[Value], state: &mut State) -> Option<(Value, Option<Action>)> {
        let &[kernel, number, value] = operands else { return None };
        let kernel = if kernel.number() == Some(0) { None } else { Some(kernel.address?) };
        let Some(number) = number.number() else {
            self.walked.escaped.extend(kernel);
            return None;
        };
        let mut attribute = gpu::attribute(number)?;
        let opt_in = if attribute == Attribute::OptIn { kernel.zip(value.number()) } else { None };
        let status = match (opt_in, self.walker.gpu) {
            (Some((kernel, bytes)), Some(gpu)) if gpu.refuses_opt_in(self.walker.program.name(kernel), bytes) => {
                self.has_refusal = true;
                state.was_refused = true;
                attribute = Attribute::RefusedOptIn;
                state.may_have_ended |= self.refusal == Refusal::Skipping;
                Value::exactly(if self.refusal == Refusal::Reported { INVALID_VALUE } else { 0 })
            }
            (Some(_), Some(_)) => Value::exactly(0),
            _ => Value::INPUT,
        };
        let value = value.number().map(|number| number as i64);
        state.history.set(kernel, attribute, value);
        Some((status, Some(Action::Set { kernel, attribute, value })))
    }
}
