//! `watch`: checks on every save, the edited kernels first.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use nvocc_core::{Failure, Report, Unselected, text};
use nvocc_engine::measure::file_clock;
use nvocc_engine::{Judged, Plan, Planned, Settings, files, process};

use crate::cli::{Format, Watch};
use crate::context::Context;
use crate::origins::{Given, Profiles, Work};
use crate::pipeline::{self, Checked};
use crate::render::{Destinations, Page};
use crate::watch::focus::Focus;
use crate::watch::follow;
use crate::watch::history::History;
use crate::watch::preview::{self, Includes, Saved, Shown};
use crate::watch::saves::Saves;
use crate::{Result, Status, bail, console};

/// All that outlives one check.
struct Watcher<'a> {
    options: &'a Watch,
    on_stdout: Vec<Format>,
    in_files: Destinations,
    focus: Focus,
    saves: Arc<Saves>,
    includes: Includes,
    shown: Shown,
    history: History,
    /// What the compilers said in the last check, which is not printed again.
    warnings: HashSet<String>,
    /// Of the last confirmed report.
    status: Status,
    reader_has_left: bool,
}

/// Ends on an interrupt, or once nothing reads its output.
pub fn run(first: &Context, options: &Watch) -> Result<Status> {
    if options.inputs.paths.iter().any(|path| path.as_os_str() == "-") {
        bail!("standard input cannot be watched; name a file or a folder");
    }
    let destinations = Destinations::of(&first.common, Format::ALL)?;
    destinations.spare(&options.inputs.paths)?;
    let (on_stdout, in_files) = destinations.split();
    let mut watcher = Watcher {
        options,
        on_stdout,
        in_files,
        focus: Focus::new(&options.kernels),
        saves: Saves::start(&first.cwd, options.poll)?,
        includes: Includes::default(),
        shown: Shown::default(),
        history: History::default(),
        warnings: HashSet::new(),
        status: Status::NotChecked,
        reader_has_left: false,
    };
    let mut saved = BTreeSet::new();
    loop {
        console::status("Checking", occasion(&saved, first));
        // A context takes files not to change while it lives.
        let (context, started) = (Context::new(&first.common, first.cwd.clone()), Instant::now());
        match watcher.check(&context, started) {
            _ if process::is_cancelled() => {}
            // What stops the first check is a mistake in the command or the setup.
            Err(problem) if saved.is_empty() => return Err(problem),
            Err(problem) => watcher.show_problem(&context, &problem)?,
            Ok(()) => {}
        }
        if watcher.reader_has_left {
            return Ok(watcher.status);
        }
        if !process::is_cancelled() {
            console::status("Watching", format!("for a save; this check took {}", seconds(started)));
        }
        saved = watcher.saves.wait()?;
    }
}

fn occasion(saved: &BTreeSet<PathBuf>, context: &Context) -> String {
    let Some(path) = saved.first() else { return "now and on every save; Ctrl-C stops".to_owned() };
    let others = text::and_others(saved.len(), "file");
    format!("after a change to {}{others}", text::one_line(&files::relative(path, &context.cwd)))
}

fn seconds(since: Instant) -> String {
    format!("{:.1} s", since.elapsed().as_secs_f64())
}

impl Watcher<'_> {
    /// Shows nothing more once a newer save has cancelled it.
    fn check(&mut self, context: &Context, started: Instant) -> Result<()> {
        let (since, inputs) = (file_clock(), &self.options.inputs);
        let work =
            pipeline::plan(context, &inputs.paths, &Given { outputs: self.in_files.files(), ..Given::default() })?;
        let named: Vec<PathBuf> = inputs.paths.iter().map(|path| files::normalize(&context.cwd.join(path))).collect();
        let mut followed = follow::planned(context, &work, &named);
        self.saves.follow(&followed, since);

        let planned = preview::plans(&work);
        let plans = self.includes.apply(&planned);
        let units = preview::read_units(context, &plans)?;
        follow::add_units(&mut followed, &units);
        self.saves.follow(&followed, since);
        let code = Shown::of(&units);
        let first_look = self.look_first(context, &work, units, started)?;
        if !first_look.kernels.is_empty() {
            self.shown.update(&code, &HashSet::new());
        }
        if self.reader_has_left || process::is_cancelled() {
            return Ok(());
        }
        self.shown.add_new_units(&code);

        let checked = pipeline::check_quietly(context, work, Settings::default())?;
        if process::is_cancelled() {
            return Ok(());
        }
        follow::add_measured(&mut followed, &checked.packages);
        self.saves.follow(&followed, since);
        let failed = follow::failed_units(&checked.packages);
        self.shown.update(&code, &failed);
        if failed.is_empty() {
            self.saves.keep_only(followed);
        }
        self.learn_includes(context, &planned, &checked.packages)?;
        if process::is_cancelled() {
            return Ok(());
        }
        self.confirm(context, &checked, first_look)
    }

    /// Returns what it has shown.
    fn look_first(
        &mut self,
        context: &Context,
        planned: &Work,
        units: Vec<Saved<'_>>,
        started: Instant,
    ) -> Result<Report> {
        let edited = preview::first_look(context, &units, &self.shown, self.focus.identifiers(self.history.kernels()))?;
        if edited.is_empty() {
            return Ok(Report::new());
        }
        // Only the cache has the machine code of a first look.
        let profiles = if context.session()?.cache.dir().is_some() { Profiles::ForRules } else { Profiles::None };
        let mut work = Work { options: planned.options, profiles, ..Work::default() };
        for own in &planned.packages {
            let mut look = Planned::new(&own.project, own.known.survey.origin);
            // Or the baseline would miss the neighbours of the edited kernels.
            look.omit(Unselected::Kernels);
            work.packages.push(look);
        }
        for (index, mut kernel) in edited {
            let own = &planned.packages[index];
            let rename = |name: &mut String| *name = own.name(&files::normalize(&own.project.root().join(&name)));
            rename(&mut kernel.id.unit);
            kernel.definition.iter_mut().for_each(|at| rename(&mut at.file));
            kernel.launches = self.history.launches(&kernel);
            work.packages[index].known.survey.kernels.push(kernel);
        }
        let mut page = pipeline::check_quietly(context, work, Settings::default())?.page(context);
        self.focus.narrow(&mut page.report);
        if page.report.kernels.is_empty() || process::is_cancelled() {
            return Ok(Report::new());
        }
        page.report.provisional = true;
        page.after_save = true;
        page.report.notes.clear();
        self.history.add_provisional(context, &mut page)?;
        self.print(&page)?;
        console::status("Confirming", format!("with the whole file; these figures took {}", seconds(started)));
        Ok(page.report)
    }

    /// A unit that needs a folder which only the check has found could not be read before.
    fn learn_includes(&mut self, context: &Context, planned: &[(usize, Plan)], measured: &[Judged]) -> Result<()> {
        let includes = Includes::added(planned, measured);
        if includes != self.includes {
            self.shown.add_new_units(&Shown::of(&preview::read_units(context, &includes.apply(planned))?));
            self.includes = includes;
        }
        Ok(())
    }

    fn confirm(&mut self, context: &Context, checked: &Checked, first_look: Report) -> Result<()> {
        let (mut page, warnings) = (checked.page(context), checked.warnings());
        warnings.iter().filter(|text| !self.warnings.contains(**text)).for_each(|text| console::compiler_warning(text));
        self.warnings = warnings.iter().map(|text| (*text).to_owned()).collect();
        self.status = page.status();
        self.in_files.write(|format| page.render(format))?;

        page.after_save = self.history.has_report();
        let note = self.focus.narrow(&mut page.report);
        page.report.notes.extend(note);
        self.history.add_confirmed(context, &mut page, &checked.packages, &first_look.kernels)?;
        page.printed = first_look.findings;
        if process::is_cancelled() {
            return Ok(());
        }
        if page.after_save && page.report.changes.is_empty() && page.report.failures.is_empty() {
            console::status("Unchanged", "no figure has moved");
        }
        self.print(&page)
    }

    /// A config that does not parse is one more state between two saves. No report of an older state may stand.
    fn show_problem(&mut self, context: &Context, problem: &dyn ToString) -> Result<()> {
        let mut report = Report::new();
        report.failures.push(Failure::of_run(problem.to_string()));
        let page = pipeline::page(context, &[], report);
        self.status = page.status();
        if let Err(unwritten) = self.in_files.write(|format| page.render(format)) {
            console::error(&unwritten);
        }
        self.print(&page)
    }

    fn print(&mut self, page: &Page) -> Result<()> {
        super::tell_problems(&page.report, self.on_stdout.contains(&Format::Human));
        for format in &self.on_stdout {
            let rendered = match format {
                Format::Json => text::json(&page.report)? + "\n",
                // No other format can say that a figure is provisional.
                _ if page.report.provisional && *format != Format::Human => continue,
                _ => page.render(*format)?,
            };
            self.reader_has_left |= !console::try_print(&rendered)?;
        }
        Ok(())
    }
}
