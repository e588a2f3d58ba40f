//! The messages and advice of findings. Each message continues a sentence that starts with the kernel's name.

use super::limits::{Reading, meets};
use super::shape::Shape;
use crate::kernel::{Figures, Launch, LaunchFrom, Measurement, Reach};
use crate::model::{Certainty, Fit, Limiter, MOST_REGISTERS, Model, Obstacle, WARP_SIZE};
use crate::rules::{Quantity, Rule};
use crate::text::{self, count, percent};
use crate::{names, paths};

/// ptxas raises any lower cap, and on most architectures raises this one too.
const LOWEST_REGISTER_CAP: f64 = 16.0;
/// Of a longer name, a command holds only the template's, and then lists the instantiations.
const MAX_PASTED_NAME_BYTES: usize = 100;

/// `explain` or `tune` for the kernel, safe to paste into a shell; `None` where its input gives them no code to work on.
fn command(verb: &str, kernel: &Measurement) -> Option<String> {
    let unit = kernel.id.unit.as_str();
    let is_one_of = |extensions: &[&str]| paths::has_any_extension(unit.as_ref(), extensions);
    let is_source = kernel.definition.is_some() || is_one_of(&["cu"]);
    let is_code = is_one_of(if verb == "tune" { &["ptx"] } else { &["ptx", "cubin", "fatbin", "o", "a", "so"] });
    if !is_source && !is_code || verb == "tune" && kernel.is_toolkits() {
        return None;
    }
    let name = if kernel.is_overloaded { &kernel.id.signature } else { kernel.shown() };
    let name = if name.len() > MAX_PASTED_NAME_BYTES { name.split(['<', '(']).next().unwrap_or(name) } else { name };
    // Without its file, `explain` would take a kernel that is called `spill` for the rule.
    let needs_its_file = is_code || Rule::named(name).is_some();
    let words = shlex::try_join([name].into_iter().chain(needs_its_file.then_some(unit))).ok()?;
    Some(format!("`cargo nvocc {verb} {words}`"))
}

/// Says that `explain` does `what`, or that it would with the source.
fn explain(kernel: &Measurement, what: &str) -> String {
    let command = command("explain", kernel);
    format!("{} {what}", command.as_deref().unwrap_or("given its source, `explain`"))
}

fn register_advice(kernel: &Measurement, excess: u64, limit: f64) -> String {
    let where_they_go = explain(kernel, "shows where they go");
    if limit < LOWEST_REGISTER_CAP {
        return format!("no register cap goes this low, so raise the budget or simplify the kernel; {where_they_go}");
    }
    let cap = text::if_any(", and ", command("tune", kernel), " what a cap costs");
    format!("free {}; {where_they_go}{cap}", count(excess, "register"))
}

/// Users can change neither the code nor the launch of the toolkit's kernels.
fn toolkit_advice(kernel: &Measurement) -> String {
    let pattern = names::template_of(&kernel.name).unwrap_or_else(|| kernel.name.clone());
    format!(
        "the toolkit defines it; pass it smaller types or simpler functors, or give `{pattern}` a budget of its own"
    )
}

pub fn broken_limit(kernel: &Measurement, quantity: Quantity, limit: f64, reading: &Reading<'_>) -> (String, String) {
    let value = reading.value;
    let excess = (value - limit) as u64;
    let at_launch = |has: String, wanted: String, read: fn(&Fit) -> f64| {
        let Some(shape) = &reading.shape else { return (format!("{has}; the budget is {wanted}"), String::new()) };
        let limiters = text::join(shape.fit.limiters(), " and ");
        (
            format!("{has} at {} threads, limited by {limiters}; the budget is {wanted}", shape.fit.block_size),
            occupancy_advice(kernel, shape, &|fit| meets(quantity, read(fit), limit)),
        )
    };
    let (message, help) = match quantity {
        Quantity::Occupancy => {
            at_launch(format!("reaches {} occupancy", percent(value)), percent(limit), |fit| fit.percent)
        }
        Quantity::Blocks => {
            at_launch(format!("fits {} per SM", count(value as u64, "block")), limit.to_string(), |fit| {
                fit.blocks.into()
            })
        }
        Quantity::Warps => {
            at_launch(format!("fits {} per SM", count(value as u64, "warp")), limit.to_string(), |fit| fit.warps.into())
        }
        Quantity::Registers => {
            (format!("uses {value} registers; the budget is {limit}"), register_advice(kernel, excess, limit))
        }
        Quantity::SpillStores | Quantity::SpillLoads => {
            (format!("{}; the budget is {limit}", spills(&kernel.figures)), spill_advice(kernel))
        }
        Quantity::Stack => (
            format!("uses {value} bytes of stack; the budget is {limit}"),
            explain(kernel, "tells spills from arrays and library calls"),
        ),
        Quantity::Shared => (
            format!("uses {value} bytes of shared memory; the budget is {limit}"),
            format!("free {}", count(excess, "byte")),
        ),
    };
    (message, if kernel.is_toolkits() { toolkit_advice(kernel) } else { help })
}

fn occupancy_advice(kernel: &Measurement, shape: &Shape<'_>, is_enough: &dyn Fn(&Fit) -> bool) -> String {
    let Shape { model, fit, .. } = shape;
    let size = fit.block_size;
    let mut savings = (fit.blocks + 1..=model.most_blocks(size)).filter_map(|blocks| model.saving_for(size, blocks));
    let enough = savings.find(|saving| is_enough(&saving.fit));

    let mut ways: Vec<String> = enough.iter().map(ToString::to_string).collect();
    if kernel.figures.required_threads().is_none() {
        let fits = model.block_sizes().map(|size| model.at(size)).filter(is_enough);
        if let Some(other) = fits.min_by_key(|fit| fit.block_size.abs_diff(size)) {
            let blocks = count(other.blocks, "block");
            ways.push(format!("launch {} threads for {blocks}, {}", other.block_size, percent(other.percent)));
        }
    }
    let mut advice = ways.join(", or ");
    if advice.is_empty() {
        advice = out_of_reach(kernel, shape, is_enough);
    }
    if let Some(next) = model.next_step(size)
        && enough.is_none_or(|enough| enough.fit.blocks > next.fit.blocks)
    {
        advice += &format!(" (the nearest step: {next})");
    }
    if let Some(tune) = command("tune", kernel).filter(|_| fit.limiters().contains(&Limiter::Registers)) {
        advice += &format!("; {tune} shows what a cap costs");
    }
    advice
}

/// Neither a saving nor another block size is enough by itself.
fn out_of_reach(kernel: &Measurement, shape: &Shape<'_>, is_enough: &dyn Fn(&Fit) -> bool) -> String {
    let (model, size) = (&shape.model, shape.fit.block_size);
    let mut sizes: Vec<u32> = model.block_sizes().filter(|_| kernel.figures.required_threads().is_none()).collect();
    sizes.sort_by_key(|other| other.abs_diff(size));
    for other in sizes {
        let mut savings = (1..=model.most_blocks(other)).filter_map(|blocks| model.saving_for(other, blocks));
        if let Some(saving) = savings.find(|saving| is_enough(&saving.fit)) {
            return format!("launch {other} threads and {saving}");
        }
    }
    let unbounded = Model { carveout: model.carveout, in_clusters: model.in_clusters, ..Model::new(model.limits, 0) };
    if !unbounded.block_sizes().any(|other| is_enough(&unbounded.at(other))) {
        return "no kernel can meet it on this architecture; lower the budget".to_owned();
    }
    let warps = count(size.div_ceil(WARP_SIZE), "warp");
    format!("no saving meets it with blocks of {warps}; change the kernel's shape or the budget")
}

/// What the kernel has in place of the quantity, and what to do.
pub fn unknown_figure(kernel: &Measurement, quantity: Quantity) -> (&'static str, &'static str) {
    match quantity {
        Quantity::Stack if kernel.figures.unbounded_stack => (
            "a stack of unknown size",
            "remove the recursion or indirect call, or give this kernel an entry with level = \"allow\"",
        ),
        Quantity::Occupancy | Quantity::Blocks | Quantity::Warps if kernel.id.arch.is_none() => {
            ("no architecture in this input", "name it with --arch")
        }
        Quantity::SpillStores | Quantity::SpillLoads => (
            "no complete spill figures in this input",
            "check its source, its PTX or a ptxas log; binaries do not hold spill sizes",
        ),
        Quantity::Occupancy
        | Quantity::Blocks
        | Quantity::Warps
        | Quantity::Registers
        | Quantity::Stack
        | Quantity::Shared => ("incomplete figures in this input", "check its source or its binary"),
    }
}

pub fn no_block_fits(model: &Model<'_>, fit: &Fit) -> (String, String) {
    let (limits, size) = (model.limits, fit.block_size);
    let (shared, most_shared) = (model.shared_at(size), model.shared_limit());
    let cause = |limiter: Limiter| match limiter {
        Limiter::Registers => format!("too many registers ({} per thread)", model.registers),
        Limiter::SharedMemory => {
            format!("too much shared memory ({shared} bytes, where a block may have {most_shared})")
        }
        Limiter::Barriers => format!("too many barriers ({})", model.barriers),
        Limiter::Warps | Limiter::Blocks if size > limits.max_block_size => {
            format!("a block may have {} threads", limits.max_block_size)
        }
        Limiter::Warps | Limiter::Blocks => format!("its launch bounds allow {} threads", model.thread_limit()),
    };
    let causes = text::join(fit.limiters().into_iter().map(cause), " and ");
    let largest = match model.max_block_size() {
        0 => "no block size launches".to_owned(),
        largest => format!("largest block that launches: {largest}"),
    };
    let help = match model.saving_for(size, 1) {
        Some(saving) => saving.to_string(),
        None if model.max_block_size() > 0 => "use a smaller block".to_owned(),
        None => match model.saving_for(model.thread_limit().min(size), 1) {
            Some(saving) => format!("launch at most {} threads and {saving}", saving.fit.block_size),
            None => "use a smaller block, and less of what it lacks".to_owned(),
        },
    };
    (format!("cannot launch {}: {causes}; {largest}", count(size, "thread")), help)
}

pub fn spills(figures: &Figures) -> String {
    if let (None, Some(instructions)) = (figures.spill_stores, figures.spill_instructions) {
        return format!("spills, in {}", count(instructions, "instruction"));
    }
    let [stores, loads] = figures.least_spills();
    let in_callees = figures.callee_spill_stores > Some(0) || figures.callee_spill_loads > Some(0);
    let callees = if in_callees { ", with the functions that it calls" } else { "" };
    format!("spills: {stores} bytes of stores and {loads} of loads{callees}")
}

pub fn spill_advice(kernel: &Measurement) -> String {
    if kernel.is_toolkits() {
        return toolkit_advice(kernel);
    }
    // Looser bounds cannot help a kernel that has every register.
    let is_capped = kernel.figures.launch_bounds.is_some() && kernel.figures.registers < Some(MOST_REGISTERS);
    match command("tune", kernel).filter(|_| is_capped) {
        Some(tune) => format!("its launch bounds cap its registers; {tune} shows what looser ones would give"),
        None => explain(kernel, "shows the lines that spill"),
    }
}

pub fn local_array_advice(kernel: &Measurement) -> String {
    let advice = "an array stays in registers only if every index is a constant, as in an unrolled loop";
    format!("{advice}; {}", explain(kernel, "shows the lines that use the stack"))
}

/// Why the launch is only said to be at risk.
pub fn doubt(launch: &Launch, obstacle: &Obstacle) -> Option<&'static str> {
    match (launch.from, launch.reach) {
        (LaunchFrom::Recorded, _) => None,
        (_, Reach::Unclear) => Some("several kernels have this name, so the launch may be another's"),
        _ if obstacle.certainty() == Certainty::OptIn => {
            Some("it is fine if code that this run did not read sets that")
        }
        _ if *obstacle == Obstacle::NotCooperative => {
            Some("it is fine if this launch never gets to the synchronization")
        }
        _ => Some(
            "it is fine if the program never makes this launch on such a GPU; then `allow` the rule for the kernel",
        ),
    }
}

/// The end of the help on a recorded launch.
pub fn record_again(launch: &Launch, kernel: &Measurement) -> String {
    let verb = if launch.simulated { "simulate" } else { "record" };
    let again = format!("{verb} again with `cargo nvocc {verb} --fresh -- COMMAND`");
    match (launch.reach, kernel.id.arch) {
        (Reach::Unclear, _) => format!("the recording may be outdated, or of another kernel of this name; {again}"),
        (Reach::Hidden, Some(arch)) => {
            format!(
                "the program may choose another shape on {arch}; to see, run `cargo nvocc simulate --arch {arch} -- COMMAND`"
            )
        }
        _ => format!("if the program has changed this launch, {again}"),
    }
}
