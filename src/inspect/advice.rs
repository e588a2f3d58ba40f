//! What `tune` says to do, and what to keep in mind.

use std::collections::BTreeSet;

use nvocc_core::text::{self, count};

use super::candidate::{Candidate, Cap};
use super::choose::Chosen;
use super::code::Code;
use super::definer::Definers;
use super::sweep::Sweep;
use super::{ranking, start};
use crate::cli::{Macro, Tune};

const MOST_NAMES: usize = 4;

/// `3 other kernels: a, b, c`
pub fn other_kernels<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: BTreeSet<&String> = names.into_iter().collect();
    let shown = text::list(names.iter().take(MOST_NAMES).map(|name| text::shorten(name, 40)));
    let more = if names.len() > MOST_NAMES { " and more" } else { "" };
    format!("{}: {shown}{more}", count(names.len(), "other kernel"))
}

/// Each step is a sentence, and then on a line of its own the text to paste.
pub fn steps(chosen: &Chosen<'_>, code: &Code<'_>, sweep: &Sweep) -> Vec<String> {
    let Some(best) = sweep.rows.iter().find(|row| row.best) else { return Vec::new() };
    let mut steps = Vec::new();
    let mut flags = Vec::new();
    for (name, value) in &best.defines {
        let places = sweep.replaced.iter().filter(|(own, _)| own == name).map(|(_, place)| place);
        match text::join(places, " and ") {
            places if places.is_empty() => flags.push(quoted(&format!("-D{name}={value}"))),
            places => steps.push(format!("Write this at {places}:\n    #define {name} {value}")),
        }
    }
    if !flags.is_empty() {
        steps.push(format!("Set that in the source, or add this to `flags`:\n    {}", flags.join(" ")));
    }
    steps.extend(cap_step(chosen, code, sweep, best));
    steps
}

/// Where no cap is free: the one that spills least for more occupancy.
fn next_step(rows: &[Candidate]) -> Option<&Candidate> {
    if rows[0].timing.is_some() || rows[1..].iter().any(|row| row.best || !row.defines.is_empty()) {
        return None;
    }
    rows.iter().find(|row| row.unbeaten && row.percent > rows[0].percent)
}

/// The row that the advice ends in, unless that is to change nothing.
pub fn offered(rows: &[Candidate]) -> Option<&Candidate> {
    rows.iter().find(|row| row.best && !row.is_as_it_is()).or(next_step(rows))
}

/// What that cap costs, and where it goes.
pub fn trade(chosen: &Chosen<'_>, code: &Code<'_>, sweep: &Sweep) -> Option<String> {
    let next = next_step(&sweep.rows)?;
    let (spills, occupancy) = (count(next.spill_stores, "byte"), text::percent(next.percent));
    let step = cap_step(chosen, code, sweep, next)?;
    Some(format!("The next step, {occupancy} on {}, costs {spills} of spill stores. {step}", next.arch))
}

fn cap_step(chosen: &Chosen<'_>, code: &Code<'_>, sweep: &Sweep, row: &Candidate) -> Option<String> {
    let place = match (row.cap, code) {
        (Cap::None, _) => return None,
        (Cap::Maxrregcount, Code::Source(_)) => "Add this to `flags`".to_owned(),
        (Cap::Maxrregcount, Code::Ptx(_)) => {
            "Pass this to ptxas, or its number to the driver as CU_JIT_MAX_REGISTERS".to_owned()
        }
        (Cap::LaunchBounds, Code::Source(_)) => place_in_source(chosen, sweep),
        (Cap::LaunchBounds, Code::Ptx(module)) => {
            let instead = if module.has_caps() { ", in place of its .maxntid, .minnctapersm or .maxnreg" } else { "" };
            let unit = &chosen.verdict.kernel.id.unit;
            format!("Put this before the kernel's opening brace at {unit}:{}{instead}", module.brace_line())
        }
    };
    Some(format!("{place}:\n    {}", row.paste))
}

fn quoted(flag: &str) -> String {
    let is_plain = flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.".contains(c));
    if is_plain { flag.to_owned() } else { format!("'{}'", flag.replace('\'', r"'\''")) }
}

fn place_in_source(chosen: &Chosen<'_>, sweep: &Sweep) -> String {
    let kernel = &chosen.verdict.kernel;
    let instead = if kernel.figures.launch_bounds.is_some() { ", in place of its bounds" } else { "" };
    let definers = Definers::read(&sweep.sources, &chosen.part.project.package.dir);
    let Some(definer) = definers.of(kernel) else {
        let place = text::if_any(" at ", kernel.definition.as_ref(), "");
        return format!("Put this after `__global__ void`{place}{instead}");
    };
    let kernels = chosen.part.evaluation.verdicts.iter().map(|verdict| &verdict.kernel);
    let others = kernels.filter(|other| other.id.arch == kernel.id.arch && other.id.signature != kernel.id.signature);
    let siblings = others.filter(|other| definers.of(other).as_ref() == Some(&definer));
    let siblings: Vec<_> = siblings.map(|other| &other.name).collect();
    let (name, place) = (&definer.name, &definer.place);
    if siblings.is_empty() {
        return format!("The macro {name} defines it. Put this after `__global__ void` at {place}{instead}");
    }
    format!(
        "The macro {name} defines it and {}. To bound this one alone, make the bounds a parameter of the macro. \
         They go after `__global__ void` at {place}{instead}",
        other_kernels(siblings)
    )
}

/// What holds beyond the table.
pub fn remarks(chosen: &Chosen<'_>, code: &Code<'_>, sweep: &Sweep, options: &Tune) -> Vec<String> {
    let (kernel, rows) = (&chosen.verdict.kernel, &sweep.rows);
    let mut remarks = Vec::new();
    let hardware = &chosen.part.project.config.hardware;
    let offered = offered(rows);
    if let Some((threads, _)) = offered.and_then(|row| row.trial.bounds)
        && kernel.figures.required_threads().is_none()
        && chosen.verdict.model(hardware).is_some_and(|model| threads < model.limits.max_block_size)
    {
        // With other macros, its launches may be other ones too.
        let verdict = options.defines.is_empty().then_some(chosen.verdict);
        remarks.push(start::risk_of_bounds(verdict, threads));
    }
    remarks.extend(rows.iter().flat_map(|row| row.launch.caveats.clone()));
    if let Some(doubt) = kernel.figures.doubt {
        remarks.push(format!("These figures are unreliable: {}.", doubt.sentence()));
    }
    if !options.defines.is_empty() {
        remarks.extend(on_macros(rows, &options.defines, options.bench.is_some()));
    }
    if options.maxrregcount && kernel.figures.launch_bounds.is_some() {
        remarks.push("Its own launch bounds outrank -maxrregcount.".to_owned());
    }
    if let Code::Source(_) = code
        && kernel.name.contains('<')
        && rows.iter().any(|row| row.cap == Cap::LaunchBounds)
    {
        remarks
            .push("Bounds on a template hold for all its instances, unless they depend on its parameters.".to_owned());
    }
    if let Code::Ptx(_) = code
        && offered.is_some()
    {
        remarks.push("A compiler that is given bounds can write other PTX, so check its output again.".to_owned());
    }
    if options.bench.is_none() {
        let way = if let Code::Source(_) = code { "--bench 'COMMAND' times each candidate" } else { "time it" };
        remarks.push(format!("More occupancy is not always faster; {way}."));
    }
    remarks
}

fn on_macros(rows: &[Candidate], macros: &[Macro], is_timed: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    let idle = ranking::idle_macros(rows, macros);
    if !idle.is_empty() && !is_timed {
        remarks.push(format!("Every value of {} gives this kernel the same figures.", text::join(&idle, " and of ")));
    }
    let hit: Vec<&String> = rows.iter().filter(|row| row.cap == Cap::None).flat_map(|row| &row.also_hits).collect();
    if !hit.is_empty() {
        remarks.push(format!("These macros also change {}.", other_kernels(hit)));
    }
    if rows[1..].iter().any(|row| !row.launch.follows_macros()) {
        let remark =
            "The block size was kept as the macros changed. If your launch follows them, tune each size apart.";
        remarks.push(remark.to_owned());
    }
    let sizes: Vec<&str> =
        macros.iter().filter(|own| own.size(&own.values[0]).is_some()).map(|own| own.name.as_str()).collect();
    if !sizes.is_empty() && !is_timed {
        remarks.push(format!(
            "A row is unbeaten if no other does as well in occupancy, spills and stack with {} at least as large.",
            text::join(sizes, " and ")
        ));
    }
    remarks
}
