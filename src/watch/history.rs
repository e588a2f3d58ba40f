//! The figures that `watch` has shown, and what has moved since.

use std::collections::HashSet;

use nvocc_core::report::{Change, ChangeKind, Kernel};
use nvocc_core::{Launch, LaunchFrom, Measurement, baseline, text};
use nvocc_engine::{Judged, process};

use crate::Result;
use crate::context::Context;
use crate::machine_code::compare::{Side, compare};
use crate::render::Page;

/// Of the kernels whose first look was off, this many are named.
const MAX_CORRECTIONS: usize = 3;

#[derive(Default)]
pub struct History {
    /// From the last compile of each whole file; `None` before the first report.
    confirmed: Option<Vec<Kernel>>,
    /// The first looks since then.
    provisional: Vec<Kernel>,
}

/// The same through a change of parameters.
fn slot(kernel: &Kernel) -> impl Eq + std::hash::Hash {
    (&kernel.package, &kernel.unit, &kernel.name, kernel.arch)
}

/// `packages` are those of the page, where its kernels can be compiled again for their lines.
fn changes<'a>(
    context: &Context,
    old: impl Iterator<Item = &'a Kernel>,
    page: &Page,
    packages: &[Judged],
) -> Result<Vec<Change>> {
    let (old, new) = (Side::new(old, &[]), Side::new(&page.report.kernels, packages));
    Ok(compare(context, &old, &new, &page.hardware)?.changes)
}

impl History {
    pub fn has_report(&self) -> bool {
        self.confirmed.is_some()
    }

    pub fn kernels(&self) -> &[Kernel] {
        self.confirmed.as_deref().unwrap_or_default()
    }

    /// A first look does not read the host code, so it takes the launches that were found last.
    pub fn launches(&self, kernel: &Measurement) -> Vec<Launch> {
        let id = &kernel.id;
        let is_namesake = |known: &&Kernel| {
            (&known.package, &known.unit, &known.name, known.arch) == (&id.package, &id.unit, &kernel.name, id.arch)
        };
        let namesakes = self.kernels().iter().filter(is_namesake);
        let known = namesakes.max_by_key(|known| known.symbol == kernel.figures.symbol);
        let mut launches = known.map(|known| known.measurement().launches).unwrap_or_default();
        // The recorded ones are read anew.
        launches.retain(|launch| matches!(launch.from, LaunchFrom::Site | LaunchFrom::Pointer));
        launches
    }

    /// Puts into the page what has moved since the figures that were shown last.
    pub fn add_provisional(&mut self, context: &Context, page: &mut Page) -> Result<()> {
        let looked_at: HashSet<_> = page.report.kernels.iter().map(slot).collect();
        let superseded: HashSet<_> = self.provisional.iter().map(slot).collect();
        let latest =
            self.kernels().iter().filter(|kernel| !superseded.contains(&slot(kernel))).chain(&self.provisional);
        let mut moved = changes(context, latest.filter(|kernel| looked_at.contains(&slot(kernel))), page, &[])?;
        moved.retain(|change| self.has_report() && change.kind != ChangeKind::Removed);

        let mut provisional = page.report.kernels.clone();
        provisional.extend(self.provisional.iter().filter(|kernel| !looked_at.contains(&slot(kernel))).cloned());
        drop((looked_at, superseded));
        self.provisional = provisional;
        page.report.changes = moved;
        Ok(())
    }

    /// Puts into the page what has moved since the last confirmed report. `first_look` is that of the same save.
    pub fn add_confirmed(
        &mut self,
        context: &Context,
        page: &mut Page,
        packages: &[Judged],
        first_look: &[Kernel],
    ) -> Result<()> {
        let mut kernels = page.report.kernels.clone();
        let note = correction(first_look, page);
        page.report.notes.extend(note);
        if let Some(earlier) = &self.confirmed {
            // A file that does not compile has not lost its kernels.
            let measured: HashSet<_> =
                page.report.kernels.iter().map(|kernel| (&kernel.package, &kernel.unit, kernel.arch)).collect();
            let (unseen, seen): (Vec<&Kernel>, Vec<&Kernel>) = earlier.iter().partition(|kernel| {
                has_failed(kernel, page) && !measured.contains(&(&kernel.package, &kernel.unit, kernel.arch))
            });
            page.report.changes = changes(context, seen.into_iter(), page, packages)?;
            kernels.extend(unseen.into_iter().cloned());
        }
        // A newer save has stopped nvdisasm, and this report is not shown.
        if process::is_cancelled() {
            return Ok(());
        }
        self.provisional.retain(|kernel| has_failed(kernel, page));
        self.confirmed = Some(kernels);
        Ok(())
    }
}

fn has_failed(kernel: &Kernel, page: &Page) -> bool {
    // A failed link takes every unit with it.
    page.report.failures.iter().any(|failure| failure.package.is_none() || failure.package == kernel.package)
}

fn correction(first_look: &[Kernel], page: &Page) -> Option<String> {
    if first_look.is_empty() {
        return None;
    }
    let [old, new] = [first_look, &page.report.kernels].map(|kernels| Side::new(kernels, &[]).verdicts);
    let mut wrong = baseline::diff(&old, &new, &page.hardware).changes;
    wrong.retain(|change| !matches!(change.kind, ChangeKind::Added | ChangeKind::Removed));
    let describe = |change: &Change| format!("`{}` ({})", text::shorten(&change.kernel, 60), change.describe());
    let listed = text::join(wrong.iter().take(MAX_CORRECTIONS).map(describe), "; ");
    let more = if wrong.len() > MAX_CORRECTIONS { "; and more" } else { "" };
    (!wrong.is_empty()).then(|| format!("the whole file corrects the provisional figures of {listed}{more}"))
}
