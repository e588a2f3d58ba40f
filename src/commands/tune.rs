//! `tune`: the trade between registers, spills and occupancy, and the line to paste.

use anstyle::Style;
use nvocc_core::text::{self, percent};
use nvocc_engine::tools::toolkit::local_gpus;
use nvocc_engine::{Keep, Trial};
use serde::Serialize;

use crate::cli::{Format, Tune};
use crate::console::{self, BOLD, GOOD};
use crate::context::Context;
use crate::inspect::advice::{self, Advice, Tuned};
use crate::inspect::candidate::{Candidate, Cap, Refused, cap_label, label, short_label};
use crate::inspect::choose::{Chosen, choose};
use crate::inspect::code::Code;
use crate::inspect::sweep::sweep;
use crate::inspect::{macros, ranking, timing};
use crate::machine_code::profiler::Profiler;
use crate::machine_code::subject::Subject;
use crate::render::Destinations;
use crate::render::table::{Table, wrap};
use crate::sass::kind::Kind;
use crate::sass::profile::{Launch, Profile};
use crate::{Result, Status, bail, pipeline};

#[derive(Serialize)]
struct Tuning {
    kernel: String,
    #[serde(skip)]
    shown: String,
    symbol: String,
    file: Option<String>,
    line: Option<u32>,
    /// The kernel as it is, on each architecture.
    current: Vec<Candidate>,
    candidates: Vec<Candidate>,
    refused: Vec<Refused>,
    /// The steps to take, and then the remarks.
    advice: Vec<String>,
    #[serde(skip)]
    steps: usize,
}

pub fn run(context: &Context, options: &Tune) -> Result<Status> {
    let destinations = Destinations::of(&context.common, Format::PLAIN)?;
    // Before anything is compiled.
    macros::combinations(&options.defines)?;
    let judged = pipeline::kernels(context, &options.inputs, Keep::Nothing)?;
    let mut chosen = choose(&judged, &options.kernel)?;
    if options.bench.is_some() {
        keep_the_timed_one(&mut chosen)?;
    }
    let kernel = &chosen[0].verdict.kernel;
    let (mut tuned, mut timed) = (Vec::new(), None);
    for own in &chosen {
        let code = Code::of(own, &options.inputs.flags)?;
        if options.bench.is_some() && matches!(code, Code::Ptx(_)) {
            bail!("--bench has the helper build each candidate, so it needs a source; {} is PTX", kernel.id.unit);
        }
        let mut sweep = sweep(context, own, &code, options)?;
        match &options.bench {
            Some(command) => timed = Some(timing::rank(&mut sweep.rows, command, options)?),
            None => ranking::rank(&mut sweep.rows, &options.defines),
        }
        count_spills_in_loops(context, own, &mut sweep.rows)?;
        tuned.push(Tuned { chosen: own, code, sweep });
    }
    let Advice { steps, remarks } = advice::advise(&tuned, timed, options);
    let mut tuning = Tuning {
        kernel: kernel.name.clone(),
        shown: kernel.shown().to_owned(),
        symbol: kernel.figures.symbol.clone(),
        file: kernel.definition.as_ref().map(|at| at.file.clone()),
        line: kernel.definition.as_ref().map(|at| at.line),
        current: Vec::new(),
        candidates: Vec::new(),
        refused: Vec::new(),
        steps: steps.len(),
        advice: [steps, remarks].concat(),
    };
    for Tuned { mut sweep, .. } in tuned {
        tuning.current.push(sweep.rows.remove(0));
        tuning.candidates.append(&mut sweep.rows);
        tuning.refused.append(&mut sweep.refused);
    }
    context.close()?;
    destinations.write_json_or(&tuning, || human(&tuning))?;
    Ok(Status::Passed)
}

fn count_spills_in_loops(context: &Context, chosen: &Chosen<'_>, rows: &mut [Candidate]) -> Result<()> {
    let (profiler, own) = (Profiler::new(context)?, Subject::of(chosen.verdict, Some(chosen.part)));
    let spilling = rows.iter().filter(|row| row.spills());
    let subjects =
        spilling.map(|row| Subject { figures: &row.figures, launch: Launch::Unknown, trial: Some(&row.trial), ..own });
    let profiles = profiler.profiles(&Vec::from_iter(subjects))?;
    for (row, profile) in rows.iter_mut().filter(|row| row.spills()).zip(profiles) {
        let in_loops = |profile: Profile| profile.count(|tally| tally.kind == Kind::Spill && tally.in_loop.is_some());
        row.spills_in_loops = profile.ok().map(in_loops);
    }
    profiler.close()
}

fn keep_the_timed_one(chosen: &mut Vec<Chosen<'_>>) -> Result<()> {
    if chosen.len() > 1 {
        let gpus = local_gpus();
        chosen.retain(|own| own.verdict.kernel.id.arch.is_some_and(|arch| gpus.first() == Some(&arch.base())));
    }
    if chosen.len() != 1 {
        bail!("--bench times one architecture; name the one that the command runs on with --arch");
    }
    Ok(())
}

fn human(tuning: &Tuning) -> String {
    let (width, mut out) = (console::width(), String::new());
    let paragraph = |words: &str| wrap(&text::one_line(words), width, "  ") + "\n";
    for current in &tuning.current {
        let mut rows = vec![current];
        rows.extend(tuning.candidates.iter().filter(|row| row.arch == current.arch));
        let name = text::shorten(&text::one_line(&tuning.shown), 100);
        out += &format!("{BOLD}{name} on {}{BOLD:#}\n", current.arch);
        out += &paragraph(&current.launch.description);
        out += &table(&rows, width);
        for row in rows.iter().filter(|row| row.cap != Cap::None && !row.also_hits.is_empty()) {
            out += &paragraph(&format!("{} also changes {}", label(&row.trial), advice::other_kernels(&row.also_hits)));
        }
        for refused in tuning.refused.iter().filter(|refused| refused.arch == Some(current.arch)) {
            out += &paragraph(&format!("{} is left out: {}", refused.label, refused.message));
        }
        out += "\n";
    }
    let (steps, remarks) = tuning.advice.split_at(tuning.steps);
    for step in steps {
        let (words, paste) = step.split_once('\n').unwrap_or((step, ""));
        out += &paragraph(words);
        if !paste.is_empty() {
            out += &format!("{paste}\n");
        }
    }
    out.extend(remarks.iter().map(|remark| paragraph(&format!("note: {remark}"))));
    out
}

/// A column's title, whether it is shown only where its rows differ, and its cell.
type Column = (&'static str, bool, fn(&Candidate) -> String);

const COLUMNS: [Column; 8] = [
    (">regs", false, |row| row.registers.to_string()),
    (">spill st/ld", false, |row| format!("{}/{}", row.spill_stores, row.spill_loads)),
    (">in loops", true, |row| {
        row.spills_in_loops.filter(|count| *count > 0).map_or(String::new(), |count| format!("{count} instr"))
    }),
    (">stack", false, |row| row.stack.to_string()),
    (">shared", true, |row| row.shared.to_string()),
    (">threads", true, |row| row.block_size.to_string()),
    (">blocks", false, |row| row.blocks_per_sm.to_string()),
    (">occ", false, |row| percent(row.percent)),
];

/// Where the macros' names leave no room, they stand once above their values, and the blocks are left out.
fn table(rows: &[&Candidate], width: usize) -> String {
    let mut columns = COLUMNS.to_vec();
    columns.retain(|(_, if_varied, cell)| !if_varied || rows.iter().any(|row| cell(row) != cell(rows[0])));
    let full = table_of(rows, &columns, label);
    let Some(swept) = rows.last().map(|row| &row.trial.defines).filter(|defines| defines.len() > 1) else {
        return full;
    };
    if full.lines().all(|line| anstream::adapter::strip_str(line).to_string().len() <= width) {
        return full;
    }
    let names = text::list(swept.iter().filter_map(|define| define.split('=').next()));
    columns.retain(|(title, ..)| *title != ">blocks");
    format!("The values are those of {names}.\n{}", table_of(rows, &columns, short_label))
}

fn table_of(rows: &[&Candidate], columns: &[Column], label: fn(&Trial) -> String) -> String {
    let is_timed = rows.iter().any(|row| row.timing.is_some());
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| row.timing.as_ref().map_or(usize::MAX, |timing| timing.rank));

    let mut titles = vec!["candidate"];
    titles.extend(columns.iter().map(|(title, ..)| *title));
    titles.push(if is_timed { "result" } else { "" });
    let mut table = Table::new(&titles);
    for row in rows {
        let follows_its_macros = !is_timed && row.cap != Cap::None && !row.defines.is_empty();
        let mut cells =
            vec![if follows_its_macros { format!("  {}", cap_label(&row.trial)) } else { label(&row.trial) }];
        cells.extend(columns.iter().map(|(.., cell)| cell(row)));
        let mark = match (row.best, row.unbeaten) {
            (true, _) => "best",
            (_, true) => "unbeaten",
            _ => "",
        };
        cells.push(row.timing.as_ref().map_or(mark.to_owned(), |timing| format!("{timing} {mark}")));
        table.row(cells, if row.best { GOOD } else { Style::new() });
    }
    // A shortened label could lose the value that tells its row apart.
    table.render(usize::from(u16::MAX))
}
