//! `explain KERNEL`: a kernel's source with live registers and spill traffic on each line, and its profile.

use std::collections::HashMap;
use std::path::Path;

use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Level, Occupancy};
use nvocc_engine::{Artifact, Keep, Kind, files, parallel_map};
use serde::Serialize;

use crate::cli::{Format, Inputs};
use crate::console::{self, BOLD, style_of};
use crate::context::Context;
use crate::inspect::choose::{Chosen, choose, recompile, twin};
use crate::inspect::lines::{self, Line};
use crate::inspect::start::Start;
use crate::machine_code::cubins::{Found, LINES};
use crate::machine_code::disassembler::Detail;
use crate::machine_code::profiler::Profiler;
use crate::machine_code::subject::Subject;
use crate::render::table::wrap;
use crate::render::{self, Destinations};
use crate::sass::listing::{Code, Instruction, Listing};
use crate::sass::profile::{FIRST_ARCH, Profile};
use crate::{Result, Status, error, pipeline};

const NO_LINES: &str = "This input has no line information; explain its source, or build it with -lineinfo.";

#[derive(Serialize)]
struct Explanation {
    kernel: String,
    #[serde(skip)]
    shown: String,
    symbol: String,
    arch: Option<Arch>,
    registers: Option<u32>,
    peak_live_registers: u32,
    launch: Option<Start>,
    occupancy: Option<Occupancy>,
    lines: Vec<Line>,
    notes: Vec<String>,
    profile: Option<Profile>,
    sass: Option<Vec<String>>,
}

pub fn run(context: &Context, pattern: &str, inputs: &Inputs, sass: bool) -> Result<Status> {
    let destinations = Destinations::of(&context.common, Format::PLAIN)?;
    let judged = pipeline::kernels(context, inputs, Keep::Nothing)?;
    let mut candidates = choose(&judged, pattern)?;
    let chosen = candidates.pop().ok_or_else(|| error!("no kernel matches `{pattern}`"))?;
    let mut notes = Vec::new();
    if !candidates.is_empty() {
        let others = text::join(candidates.iter().filter_map(|other| other.verdict.kernel.id.arch), " or ");
        notes.push(format!("This is the highest architecture; --arch shows {others}."));
    }
    let (subject, kernel) = (Subject::of(chosen.verdict, Some(chosen.part)), &chosen.verdict.kernel.figures);
    let tool = Profiler::new(context)?.disassembler()?.clone();
    let Found { cubin, functions, .. } = cubin_with_lines(context, &chosen, inputs, &mut notes)?;
    let list = |detail: &Detail| tool.list(&cubin.bytes, &functions.iter().map(String::as_str).collect(), *detail);
    let listings =
        parallel_map(&[Detail::Lines, Detail::LiveRegisters], 2, list).into_iter().collect::<Result<Vec<_>>>()?;
    let code = with_live_registers(&listings, &subject, &functions).ok_or_else(|| {
        let tool = tool.0.display();
        error!(
            "{tool} printed no live registers in a form that we know; use the one from `cargo nvocc toolkit install`"
        )
    })?;
    let (root, instructions) = (chosen.part.project.root(), &code.instructions);
    let lines = lines::by_line(instructions, root);
    let peak =
        instructions.iter().enumerate().rev().max_by_key(|(_, instruction)| instruction.live).map_or(0, |(at, _)| at);
    let lacks_lines = lines.is_empty().then(|| NO_LINES.to_owned());
    let profile = subject.profile(code.clone()).filter(|_| kernel.arch.is_some_and(|arch| arch.number() >= FIRST_ARCH));
    let live = instructions.get(peak).map_or(0, |instruction| instruction.live);
    notes.splice(0..0, remarks(&subject, instructions).into_iter().chain(lacks_lines));
    let (start, occupancy) = (Start::of(chosen.verdict, &context.common), chosen.verdict.occupancy.clone());
    if let Some((start, at)) = start.as_ref().zip(occupancy.as_ref()) {
        notes.splice(0..0, [at_its_launch(start, at)].into_iter().chain(start.caveats.clone()));
    }
    let explanation = Explanation {
        kernel: chosen.verdict.kernel.name.clone(),
        shown: chosen.verdict.kernel.shown().to_owned(),
        symbol: kernel.symbol.clone(),
        arch: kernel.arch,
        registers: kernel.registers,
        peak_live_registers: live,
        launch: start,
        occupancy,
        lines,
        notes,
        profile,
        sass: sass.then(|| listing(&code, peak, &subject, root)),
    };
    context.close()?;
    destinations.write_json_or(&explanation, || human(&explanation, root, &context.cwd))?;
    Ok(Status::Passed)
}

/// From a listing with lines, and one with live registers.
fn with_live_registers<'a>(listings: &'a [String], subject: &Subject<'_>, functions: &[String]) -> Option<Code<'a>> {
    let mut code = subject.with_spills(Listing::parse(&listings[0]).code(functions)?);
    let counted = Listing::parse(&listings[1]).code(functions)?.instructions;
    code.instructions.iter_mut().zip(&counted).for_each(|(own, twin)| own.live = twin.live);
    counted.iter().any(|own| own.live > 0).then_some(code)
}

/// Every instruction, under the line that it comes from.
fn listing(code: &Code<'_>, peak: usize, subject: &Subject<'_>, root: &Path) -> Vec<String> {
    let (mut listing, mut sources, mut last) = (Vec::new(), HashMap::new(), None);
    for (at, instruction) in code.instructions.iter().enumerate() {
        listing.extend(code.labels_before(at).map(|label| format!("{label}:")));
        if let Some(place) = subject.place(&instruction.places).filter(|place| last.as_ref() != Some(place)) {
            let source: &Vec<String> =
                sources.entry(place.file.clone()).or_insert_with(|| source_lines(&root.join(&place.file)));
            listing.push(format!("{place}: {}", source.get(place.line as usize - 1).map_or("", |line| line.trim())));
            last = Some(place);
        }
        let (mark, spill) = (if at == peak { '>' } else { ' ' }, if instruction.is_spill { "  // spill" } else { "" });
        listing
            .push(format!("{mark} {:>4}  {:05x}  {}{spill}", instruction.live, instruction.address, instruction.text));
    }
    listing.iter().map(|line| text::one_line(line)).collect()
}

fn source_lines(path: &Path) -> Vec<String> {
    let source = if path.is_file() { files::text_or_empty(path) } else { String::new() };
    source.lines().map(|line| line.replace('\t', "  ")).collect()
}

/// A source is compiled again with `-lineinfo`; any other input has what lines it came with.
fn cubin_with_lines(context: &Context, chosen: &Chosen<'_>, inputs: &Inputs, notes: &mut Vec<String>) -> Result<Found> {
    let (unit, kernel) = (&chosen.verdict.kernel.id.unit, &chosen.verdict.kernel.figures);
    let Some(mut plan) = chosen.plan.clone() else {
        let mut with_lines = context.common.clone();
        with_lines.flags.push(LINES.to_owned());
        let again = pipeline::kernels(&Context::new(&with_lines, context.cwd.clone()), inputs, Keep::Cubins)?;
        let artifacts = again.iter().flat_map(|judged| &judged.outcome.artifacts);
        let mut cubins = artifacts.filter(|artifact| artifact.kind == Kind::Cubin && artifact.arch == kernel.arch);
        let found = cubins.find_map(|cubin| Found::named(&cubin.blob, &kernel.symbol));
        return found.ok_or_else(|| error!("explain needs a source, PTX or a binary; {unit} holds only figures"));
    };
    plan.flags_mut().for_each(|flags| flags.nvcc.push(LINES.to_owned()));
    let measured = recompile(context, &[(plan, None)], Keep::Cubins)?.remove(0)?;
    let twin = twin(&chosen.verdict.kernel, &measured)?;
    if twin.digest != kernel.digest {
        let registers = twin.registers.unwrap_or(0);
        notes.push(format!(
            "With -lineinfo, which this listing needs, the code differs, and takes {registers} registers."
        ));
    }
    let is_its = |own: &&Artifact| own.kind == Kind::Cubin && own.unit.as_ref().is_none_or(|own| own == unit);
    let found = measured.artifacts.iter().filter(is_its).find_map(|cubin| Found::named(&cubin.blob, &twin.symbol));
    found.ok_or_else(|| error!("the compile gave no cubin"))
}

fn at_its_launch(start: &Start, at: &Occupancy) -> String {
    if at.blocks_per_sm == 0 {
        return format!("With {}, it cannot launch; `cargo nvocc check` says why.", start.description);
    }
    let limiters = text::join(&at.limiters, " and ");
    format!("With {}, it reaches {} occupancy, limited by {limiters}.", start.description, text::percent(at.percent))
}

/// What the columns for spills and stack do not say. The profile tells which loops those are in.
fn remarks(subject: &Subject<'_>, instructions: &[Instruction<'_>]) -> Vec<String> {
    let (kernel, mut notes) = (subject.figures, Vec::new());
    if instructions.iter().any(|instruction| instruction.is_spill) {
        if let Some((stores, loads)) = kernel.total_spill_stores().zip(kernel.total_spill_loads()) {
            notes.push(format!("Its spills are {stores} bytes of stores and {loads} of loads."));
        }
        if subject.has_unmarked_spills() {
            let doubt = "This toolkit does not mark spills, so accesses to fixed stack slots are taken for them.";
            notes.push(doubt.to_owned());
        }
    }
    let others = instructions.iter().filter(|instruction| instruction.uses_stack() && !instruction.is_spill).count();
    if others > 0 {
        let these_use = count(others, "instruction") + if others == 1 { " uses" } else { " use" };
        notes.push(format!("{these_use} the stack for an array or a call, which more registers would not remove."));
    }
    notes
}

fn human(explanation: &Explanation, root: &Path, cwd: &Path) -> String {
    let (width, peak) = (console::width(), explanation.peak_live_registers);
    let arch = text::if_any(" on ", explanation.arch, "");
    let name = text::shorten(&text::one_line(&explanation.shown), 100);
    let registers = explanation.registers.unwrap_or(0);
    let mut out = format!("{BOLD}{name}{arch}: {registers} registers, {peak} live at the peak{BOLD:#}\n");
    for lines in explanation.lines.chunk_by(|a, b| a.file == b.file) {
        let path = root.join(&lines[0].file);
        let source = source_lines(&path);
        let by_number: HashMap<u32, &Line> = lines.iter().map(|line| (line.line, line)).collect();
        out +=
            &format!("\n{BOLD}{}{BOLD:#}\n     live spill stack  line\n", text::one_line(&files::relative(&path, cwd)));
        let mut previous = None;
        for line in lines {
            // Short gaps are shown, so that the code reads as code.
            let first =
                previous.filter(|previous| line.line - previous <= 4).map_or(line.line, |previous| previous + 1);
            if previous.is_some_and(|previous| previous + 1 < first) {
                out += "                        ...\n";
            }
            for number in first..=line.line {
                let own = by_number.get(&number);
                let figures =
                    own.map_or([0; 3], |own| [own.live_registers, own.spill_instructions, own.stack_instructions]);
                let [live, spill, stack] =
                    figures.map(|value| if value > 0 { value.to_string() } else { String::new() });
                let is_peak = own.is_some_and(|line| line.live_registers == peak);
                let (mark, style) =
                    if is_peak { ("peak", style_of(Level::Warning)) } else { ("", anstyle::Style::new()) };
                let code = text::one_line(source.get((number as usize).wrapping_sub(1)).map_or("", String::as_str));
                let code: String = code.chars().take(width - 29).collect();
                let code = code.trim_end();
                out += &format!("{style}{mark:4} {live:>4} {spill:>5} {stack:>5} {number:>5} {code}{style:#}\n");
            }
            previous = Some(line.line);
        }
    }
    if let Some(profile) = &explanation.profile {
        let sections = [render::profile::loops(profile, width), render::profile::requests(profile, width)];
        out.extend(sections.iter().filter(|section| !section.is_empty()).map(|section| format!("\n{section}")));
    }
    if let Some(listing) = &explanation.sass {
        out += &format!("\n{BOLD}Machine code, with > at the peak{BOLD:#}\n  live  address\n{}\n", listing.join("\n"));
    }
    let notes = explanation.notes.iter().map(|note| wrap(&text::one_line(note), width, "  ") + "\n");
    out + "\n" + &notes.collect::<String>()
}
