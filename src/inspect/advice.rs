//! What `tune` says to do, and what to keep in mind.

use std::collections::BTreeSet;

use nvocc_core::text::{self, count, percent};
use nvocc_core::{Limiter, Rule, extend_unique};

use super::candidate::{Candidate, Cap, label};
use super::choose::Chosen;
use super::code::Code;
use super::definer::Definers;
use super::sweep::Sweep;
use super::{ranking, start};
use crate::cli::{Macro, Tune};

/// `5 other kernels: a, b, c and 2 more`
pub fn other_kernels<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = Vec::from_iter(BTreeSet::from_iter(names).into_iter().map(|name| text::shorten(name, 40)));
    format!("{}: {}", count(names.len(), "other kernel"), text::some_of(&names))
}

/// The ranked candidates on one architecture.
pub struct Tuned<'a> {
    pub chosen: &'a Chosen<'a>,
    pub code: Code<'a>,
    pub sweep: Sweep,
}

impl Tuned<'_> {
    fn as_it_is(&self) -> &Candidate {
        &self.sweep.rows[0]
    }

    /// Its row for the same change, unless that would make the kernel worse here.
    fn accepts(&self, change: &Candidate) -> Option<&Candidate> {
        let own = self.sweep.rows.iter().find(|row| label(&row.trial) == label(&change.trial))?;
        let is_no_worse = !own.spills() && (own.percent >= self.as_it_is().percent || self.as_it_is().spills());
        (own.best || is_no_worse).then_some(own)
    }
}

/// The one thing to do. All architectures share the source, so they get the same advice.
pub struct Advice {
    /// Each is a sentence, and then on a line of its own any text to paste.
    pub steps: Vec<String>,
    /// What holds beyond the tables.
    pub remarks: Vec<String>,
}

/// `timed` is what the timings came to, where there are any.
pub fn advise(tuned: &[Tuned<'_>], timed: Option<String>, options: &Tune) -> Advice {
    let offer = offer(tuned);
    let mut steps = offer.map(|(own, row)| steps(own, row)).unwrap_or_default().into_iter();
    let outcome = timed.unwrap_or_else(|| offer.map_or_else(|| no_gain(tuned), |(_, row)| gain(tuned, row)));
    let first = outcome + &text::if_any(" ", steps.next(), "");

    let mut remarks = offer.map(|(own, row)| on_offer(own, row, options)).unwrap_or_default();
    for own in tuned {
        extend_unique(&mut remarks, on_table(own, options));
    }
    let has_choice = tuned.iter().flat_map(|own| &own.sweep.rows[1..]).any(|row| row.unbeaten);
    if has_choice && options.bench.is_none() {
        let way = if let Code::Source(_) = tuned[0].code { "--bench 'COMMAND' times each row" } else { "time it" };
        remarks.push(format!("More occupancy is not always faster; {way}."));
    }
    Advice { steps: [first].into_iter().chain(steps).collect(), remarks }
}

/// Of the best changes on each architecture, the one that suits most of them.
fn offer<'t, 'a>(tuned: &'t [Tuned<'a>]) -> Option<(&'t Tuned<'a>, &'t Candidate)> {
    let best = |own: &'t Tuned<'a>| Some((own, own.sweep.rows[1..].iter().find(|row| row.best)?));
    tuned.iter().filter_map(best).max_by_key(|(_, change)| {
        let rows = Vec::from_iter(tuned.iter().filter_map(|own| own.accepts(change)));
        (rows.len(), rows.iter().map(|row| row.percent as u32).sum::<u32>())
    })
}

fn gain(tuned: &[Tuned<'_>], change: &Candidate) -> String {
    let (mut suited, mut others) = (Vec::new(), Vec::new());
    for own in tuned {
        match own.accepts(change) {
            Some(row) => suited.push(format!("{} on {}", percent(row.percent), row.arch)),
            None => others.push(own.as_it_is().arch),
        }
    }
    let own_block = tuned.iter().any(|own| own.as_it_is().block_size == change.block_size);
    let launch = (!own_block && change.defines.is_empty()).then_some(change.block_size);
    let launch = text::if_any(", launched with ", launch, " threads,");
    let gain = format!("{}{launch} gives {} without spills.", label(&change.trial), text::list(suited));
    if others.is_empty() {
        return gain;
    }
    let guard = format!("#if __CUDA_ARCH__ == {}", change.arch.number() * 10);
    format!("{gain} It does not suit {}, so keep it under `{guard}`.", text::list(others))
}

fn no_gain(tuned: &[Tuned<'_>]) -> String {
    let registers_break_a_budget = |Tuned { chosen, .. }: &Tuned<'_>| {
        let is_limiter = chosen.verdict.occupancy.as_ref().is_some_and(|at| at.limiters.contains(&Limiter::Registers));
        is_limiter && chosen.verdict.findings.iter().any(|finding| matches!(finding.rule, Rule::Limit(_)))
    };
    let shrink = "`explain`, in place of `tune`, shows where its registers go";
    if tuned.iter().any(|own| own.sweep.rows.iter().all(|row| !row.best)) {
        format!("Make the kernel or its block smaller: every row spills or cannot launch. {shrink}.")
    } else if tuned.iter().any(registers_break_a_budget) {
        format!("Make the kernel smaller to meet its budget: no row gives more occupancy without spills. {shrink}.")
    } else {
        "Keep the kernel as it is: no row gives more occupancy without spills.".to_owned()
    }
}

fn steps(Tuned { chosen, code, sweep }: &Tuned<'_>, best: &Candidate) -> Vec<String> {
    let mut steps = Vec::new();
    let mut flags = Vec::new();
    for (name, value) in &best.defines {
        let places = sweep.replaced.iter().filter(|(own, _)| own == name).map(|(_, place)| place);
        match text::join(places, " and ") {
            places if places.is_empty() => flags.push(text::quote(&format!("-D{name}={value}"))),
            places => steps.push(format!("Write this at {places}:\n    #define {name} {value}")),
        }
    }
    if !flags.is_empty() {
        steps.push(format!("Set that in the source, or add this to `flags`:\n    {}", flags.join(" ")));
    }
    steps.extend(cap_step(chosen, code, sweep, best));
    steps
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

/// What to know before pasting the row.
fn on_offer(Tuned { chosen, code, .. }: &Tuned<'_>, row: &Candidate, options: &Tune) -> Vec<String> {
    let (kernel, mut remarks) = (&chosen.verdict.kernel, Vec::new());
    let Some((threads, _)) = row.trial.bounds else { return remarks };
    let model = chosen.verdict.model(&chosen.part.project.config.hardware);
    if kernel.figures.required_threads().is_none() && model.is_some_and(|model| threads < model.limits.max_block_size) {
        // With other macros, its launches may be other ones too.
        let verdict = options.defines.is_empty().then_some(chosen.verdict);
        remarks.push(start::risk_of_bounds(verdict, threads));
    }
    if let Code::Ptx(_) = code {
        remarks.push("A compiler that is given bounds can write other PTX, so check its output again.".to_owned());
    } else if kernel.name.contains('<') {
        remarks
            .push("Bounds on a template hold for all its instances, unless they depend on its parameters.".to_owned());
    }
    remarks
}

fn on_table(Tuned { chosen, sweep, .. }: &Tuned<'_>, options: &Tune) -> Vec<String> {
    let figures = &chosen.verdict.kernel.figures;
    let mut remarks = Vec::from_iter(sweep.rows.iter().flat_map(|row| row.launch.caveats.clone()));
    if let Some(doubt) = figures.doubt {
        remarks.push(format!("These figures are unreliable: {}.", doubt.sentence()));
    }
    if !options.defines.is_empty() {
        remarks.extend(on_macros(&sweep.rows, &options.defines, options.bench.is_some()));
    }
    if options.maxrregcount && figures.launch_bounds.is_some() {
        remarks.push("Its own launch bounds outrank -maxrregcount.".to_owned());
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
