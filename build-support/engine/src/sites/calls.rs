//! Walks a program from every function that can start it, and makes launches of what the walks meet.

use std::collections::{BTreeMap, BTreeSet};

use nvocc_core::{Attribute, Extent, Launch, LaunchFrom, Reach, Setting, Span, Spans, grouped};

use super::Found;
use super::program::{Function, Instruction, Kind, Mark, Operand, Program, SymbolId};
use super::walk::{Action, Event, Gpu, Graph, History, Position, Value, Walks};

/// Past this many different calls of one function, the rest are taken as one whose arguments are not known.
const MAX_CALLS: usize = 256;

/// One way in which a function is entered.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    function: usize,
    arguments: Vec<Value>,
    reach: Reach,
    history: History,
}

/// The operands of a launch's mark, after the number of its place and its kernel: the block's sides, dynamic shared
/// memory, the grid's sides, the cluster's sides, and four attributes.
type Operands = [Value; 14];

/// A launch on one path of one call.
struct Path {
    call: usize,
    function: usize,
    at: Position,
    place: usize,
    kernel: SymbolId,
    operands: Operands,
    reach: Reach,
    settings: Vec<Setting>,
    /// Nothing but its own path has set an attribute.
    is_whole: bool,
}

/// An attribute that some call sets.
struct Assignment {
    call: usize,
    at: Position,
    kernel: Option<SymbolId>,
    setting: Setting,
}

/// What the walks of one architecture met.
#[derive(Default)]
struct Met {
    paths: Vec<Path>,
    assignments: Vec<Assignment>,
    escaped: BTreeSet<SymbolId>,
    /// The functions that another one calls.
    called: BTreeSet<usize>,
    /// Some launch gets its kernel from out of sight.
    has_unknown_kernel: bool,
}

/// What is the same on every architecture.
pub struct Reader<'a> {
    program: &'a Program,
    graphs: Vec<Graph>,
    starts: Vec<Call>,
    /// What a walk finds with no answer from the GPU.
    pub anywhere: Found,
}

impl<'a> Reader<'a> {
    pub fn new(program: &'a Program) -> Self {
        let graphs = program.functions.iter().map(|function| Graph::of(function, program)).collect();
        let mut reader = Self { program, graphs, starts: Vec::new(), anywhere: Found::default() };
        // A call through a pointer shows only on a walk.
        reader.starts = reader.starts(&Met::default());
        let mut met = reader.walk(None);
        let starts = reader.starts(&met);
        if starts != reader.starts {
            reader.starts = starts;
            met = reader.walk(None);
        }
        reader.anywhere = reader.found(met);
        reader
    }

    /// The launches on one architecture. Those that the program makes only on others are there with [`Reach::Never`].
    pub fn on(&self, gpu: Gpu<'_>) -> Found {
        let mut found = self.found(self.walk(Some(gpu)));
        let made = BTreeSet::from_iter(found.launches.iter().map(|(symbol, launch)| (symbol.clone(), launch.place())));
        for (symbol, launch) in &self.anywhere.launches {
            if launch.from == LaunchFrom::Site && !made.contains(&(symbol.clone(), launch.place())) {
                found.launches.push((symbol.clone(), Launch { reach: Reach::Never, ..launch.clone() }));
            }
        }
        found
    }

    fn starts(&self, met: &Met) -> Vec<Call> {
        let program = self.program;
        let mut called = met.called.clone();
        for instruction in program.functions.iter().flat_map(|function| function.instructions()) {
            if let Instruction::Call { callee: Operand::Symbol(callee), .. } = instruction
                && let Kind::Followed(function) = program.kind(*callee)
            {
                called.insert(function);
            }
        }
        let places = |index: usize| {
            let marks = program.functions[index].marks().filter(|(mark, _)| *mark == Mark::Launch);
            BTreeSet::from_iter(marks.filter_map(|(_, operands)| match operands.first() {
                Some(Operand::Number(place)) => Some(*place),
                _ => None,
            }))
        };
        let places: Vec<BTreeSet<i128>> = (0..program.functions.len()).map(places).collect();
        let is_addressed = |symbol| program.addressed.contains(&symbol) || met.escaped.contains(&symbol);
        // Constructors run before `main`, and a library can call back, as `std::call_once` does.
        let runs_unseen = |own: &Function| program.name(own.symbol).starts_with("_GLOBAL_") || is_addressed(own.symbol);
        let has_unseen_calls = program.functions.iter().any(runs_unseen);

        let mut starts = Vec::new();
        for (index, function) in program.functions.iter().enumerate() {
            let is_addressed = is_addressed(function.symbol);
            let shares_a_launch = |other: usize| other != index && !places[index].is_disjoint(&places[other]);
            let is_inlined = function.is_named && !is_addressed && (0..places.len()).any(shares_a_launch);
            let name = program.name(function.symbol);
            let mut history = History::default();
            let is_called = called.contains(&index);
            let reach = if program.is_main(function) {
                Reach::Input
            } else if !is_called && !is_inlined {
                Reach::Caller
            } else if function.is_exported || is_addressed || !is_called {
                // Its callers here show when it runs. There may be others.
                Reach::Hidden
            } else {
                continue;
            };
            history.is_whole = program.is_main(function) && !has_unseen_calls;
            let argument =
                Value::INPUT.hidden_if(name.contains("cudaDeviceProp") || name.contains("cudaFuncAttributes"));
            starts.push(Call { function: index, arguments: vec![argument; function.parameters.len()], reach, history });
        }
        starts
    }

    fn walk(&self, gpu: Option<Gpu<'_>>) -> Met {
        let mut met = Met::default();
        let mut pending = self.starts.clone();
        let walks = Walks::new(self.program, &self.graphs, gpu);
        let mut seen = BTreeSet::new();
        let mut counts = vec![0; self.graphs.len()];
        while let Some(mut call) = pending.pop() {
            if counts[call.function] >= MAX_CALLS {
                met.escaped.extend(call.arguments.iter().filter_map(|argument| argument.address));
                call.arguments.fill(Value::HIDDEN);
                call.reach = Reach::Hidden;
                call.history = History::default();
            }
            if !seen.insert(call.clone()) {
                continue;
            }
            counts[call.function] += 1;
            let walked = walks.walk(call.function, &call.arguments, &call.history);
            met.escaped.extend(&walked.escaped);
            for mut event in walked.events.iter().cloned() {
                event.reach = match call.reach.min(event.reach) {
                    Reach::Arguments | Reach::Caller if call.reach == Reach::Input || walked.has_asked => Reach::Input,
                    reach => reach,
                };
                pending.extend(met.add(seen.len(), call.function, event));
            }
        }
        met
    }

    fn found(&self, mut met: Met) -> Found {
        let program = self.program;
        let mut found = Found::default();
        met.paths.retain(|path| path.place < program.places.len());
        met.paths.iter_mut().for_each(|path| self.inherit(path, &met.assignments));
        let in_toolkit = met.paths.extract_if(.., |path| program.places[path.place].is_none());
        let tunings: Vec<Path> = grouped(in_toolkit, |path| path.kernel).into_iter().flat_map(joined).collect();
        for path in met.paths.iter().chain(&tunings) {
            found.launches.push((program.name(path.kernel).to_owned(), self.launch(path)));
        }
        let may_be_a_kernel = |own: &&SymbolId| matches!(program.kind(**own), Kind::Kernel | Kind::Foreign);
        let escaped = met.escaped.union(&program.addressed).filter(may_be_a_kernel).map(|kernel| program.name(*kernel));
        for symbol in escaped.chain(met.has_unknown_kernel.then_some("")) {
            found.launches.push((symbol.to_owned(), Launch { from: LaunchFrom::Pointer, ..Launch::default() }));
        }
        let mut settings: BTreeMap<&str, BTreeSet<Setting>> = BTreeMap::new();
        for Assignment { kernel, setting, .. } in met.assignments {
            // Whether another file's kernels belong to the same program is not known.
            let setting = if kernel.is_some() { setting } else { Setting { value: None, ..setting } };
            settings.entry(kernel.map_or("", |kernel| program.name(kernel))).or_default().insert(setting);
        }
        for (symbol, own) in settings {
            let carrier =
                Launch { from: LaunchFrom::Settings, settings: Some(Vec::from_iter(own)), ..Launch::default() };
            found.launches.push((symbol.to_owned(), carrier));
        }
        // Of launches that differ in nothing else, the surest stands.
        let without_reach =
            |(symbol, launch): &(String, Launch)| (symbol.clone(), Launch { reach: Reach::Never, ..launch.clone() });
        found.launches.sort_by_cached_key(|own| (without_reach(own), std::cmp::Reverse(own.1.reach)));
        found.launches.dedup_by_key(|own| without_reach(own));
        found
    }

    /// Adds what the file may have set before the call began.
    fn inherit(&self, path: &mut Path, assignments: &[Assignment]) {
        let graph = &self.graphs[path.function];
        // `main` runs once, so what it has set before is on the path.
        let is_main = self.program.is_main(&self.program.functions[path.function]);
        let is_ruled_out = |own: &Assignment| {
            own.call == path.call
                && (is_main
                    || own.at.0 == path.at.0 && own.at.1 > path.at.1
                    || graph.always_follows(own.at.0, path.at.0))
        };
        let applies =
            |own: &&Assignment| !path.is_whole && own.kernel.is_none_or(|own| own == path.kernel) && !is_ruled_out(own);
        let inherited: Vec<Setting> = assignments.iter().filter(applies).map(|own| own.setting).collect();
        Setting::inherit(&mut path.settings, inherited);
    }

    fn launch(&self, path: &Path) -> Launch {
        let [x, y, z, shared, grid_x, grid_y, grid_z, cluster @ .., cooperative, carveout, shared_mode, large_clusters] =
            path.operands;
        let side = |value: Value| match value.number() {
            // Some compilers print a large unsigned number as a negative one.
            Some(number) => Span::of(Some((number as u32).into())),
            None => value.span(),
        };
        let spans = Spans {
            block: [x, y, z].map(side),
            grid: [grid_x, grid_y, grid_z].map(side),
            dynamic_shared: shared.span(),
        };
        let cluster = match cluster.map(Value::number) {
            [Some(x), Some(y), Some(z)] => Some(Extent([x as u32, y as u32, z as u32])),
            _ => None,
        };
        let mut settings = path.settings.clone();
        let mut set = |attribute: Attribute, value: Value| {
            if value.number() != Some(Setting::DEFAULT.into()) {
                settings.retain(|own| own.attribute != attribute);
                settings.push(Setting { attribute, value: value.number().map(|number| number as i64), is_final: true });
            }
        };
        set(Attribute::Carveout, carveout);
        set(Attribute::SharedMode, shared_mode);
        set(Attribute::LargeClusters, large_clusters);
        // The prelude gives the sides 0 to a launch that asks for no cluster.
        let is_unasked = cluster.is_some_and(|cluster| cluster.0 == [0; 3]);
        if !is_unasked && cluster.is_none_or(|cluster| cluster.count() == 1) {
            set(Attribute::Cluster, cluster.map_or(Value::INPUT, |_| Value::exactly(1)));
        }
        if cooperative.number().is_none() {
            set(Attribute::Cooperative, cooperative);
        }
        settings.sort();
        let place = self.program.places[path.place].as_ref();
        Launch {
            file: place.map(|place| place.file.clone()),
            line: place.map(|place| place.line),
            cluster: cluster.filter(|cluster| !is_unasked && cluster.count() != 1),
            cooperative: cooperative.number().is_some_and(|flag| flag != 0),
            reach: path.reach,
            settings: Some(settings),
            ..Launch::within(spans)
        }
    }
}

impl Met {
    /// Returns the call that the event makes, if it is one.
    fn add(&mut self, call: usize, function: usize, event: Event) -> Option<Call> {
        let Event { at, what, reach, history } = event;
        match what {
            Action::Call { function, arguments } => {
                self.called.insert(function);
                return Some(Call { function, arguments, reach, history });
            }
            Action::Set { kernel, attribute, value } => {
                self.assignments.push(Assignment { call, at, kernel, setting: Setting::possible(attribute, value) });
            }
            Action::Launch(values) => {
                let ([place, kernel], operands) = values.split_first_chunk()?;
                let operands = Operands::try_from(operands).ok()?;
                self.has_unknown_kernel |= kernel.address.is_none() && (kernel.is_hidden || reach > Reach::Hidden);
                let is_chosen_out_of_sight =
                    [kernel].into_iter().chain(&operands).any(|own| own.is_exact() && own.is_hidden);
                let reach = if is_chosen_out_of_sight { reach.min(Reach::Hidden) } else { reach };
                let (place, kernel) = (usize::try_from(place.number()?).ok()?, kernel.address?);
                let mut settings = history.settings_of(kernel);
                for attribute in [Attribute::OptIn, Attribute::LargeClusters, Attribute::Cluster] {
                    // A flag such as `is_first` can be all that lets a path pass the setting by.
                    let is_unset = !history.has_guessed || !settings.iter().any(|own| own.attribute == attribute);
                    if history.is_whole && !history.has_called_out && is_unset {
                        Setting::inherit(&mut settings, [Setting::possible(attribute, Some(Setting::DEFAULT))]);
                    }
                }
                self.paths.push(Path {
                    call,
                    function,
                    at,
                    place,
                    kernel,
                    operands,
                    reach,
                    settings,
                    is_whole: history.is_whole,
                });
            }
        }
        None
    }
}

/// CUB launches one kernel with each architecture's tuning, and picks among them by the GPU that it finds.
fn joined(mut paths: Vec<Path>) -> Vec<Path> {
    Value::join_across(paths.iter_mut().map(|path| &mut path.operands[..]).collect(), |_| true);
    paths
}
