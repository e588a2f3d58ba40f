//! Seeded random edits to a small project. After each, the warm verdict must equal one computed from plain nvcc.
//!
//! `NVOCC_EDITS_SECONDS=N` runs successive seeds for that long, and counts the steps and faults.
//! `NVOCC_EDITS_SEED=N` is the first of those seeds. Alone, it replays that seed.

mod disk;
mod drivers;
mod edits;
mod model;
mod oracle;
mod verdict;

use std::io::Write;
use std::time::{Duration, Instant};

use disk::Files;
use drivers::{Driver, Session};
use edits::{Editor, REWRITE_BASELINE};
use model::Model;
use oracle::Registers;

/// Its first edits are those that a cache or a baseline most easily misses.
const DEFAULT_SEED: u64 = 2;
const STEPS_IN_A_PROJECT: usize = 48;

#[test]
fn check_agrees_with_nvcc() {
    test(Driver::Check, 22);
}

#[test]
fn the_helper_agrees_with_nvcc() {
    test(Driver::Helper, 12);
}

#[test]
fn build_under_cargo_agrees_with_nvcc() {
    test(Driver::BuildUnderCargo, 11);
}

#[test]
fn build_under_make_agrees_with_nvcc() {
    test(Driver::BuildUnderMake, 4);
}

#[test]
fn build_in_two_folders_behind_ccache_agrees_with_nvcc() {
    if !crate::support::lacks(&["ccache"]) {
        test(Driver::BuildInFolders, 4);
    }
}

fn test(driver: Driver, quick_steps: usize) {
    let seed = setting("NVOCC_EDITS_SEED");
    if let Some(seconds) = setting("NVOCC_EDITS_SECONDS") {
        return run_for(Duration::from_secs(seconds), driver, seed.unwrap_or(DEFAULT_SEED));
    }
    let steps = if seed.is_some() { STEPS_IN_A_PROJECT } else { quick_steps };
    if let Err(fault) = Run::new(driver, seed.unwrap_or(DEFAULT_SEED)).edit_while(|done| done < steps) {
        panic!("{fault}");
    }
}

/// A fault ends its project, since it would be counted again at each later step.
fn run_for(duration: Duration, driver: Driver, first_seed: u64) {
    let start = Instant::now();
    let (mut seed, mut steps, mut faults) = (first_seed, 0, 0);
    while start.elapsed() < duration {
        let mut run = Run::new(driver, seed);
        if let Err(fault) = run.edit_while(|done| done < STEPS_IN_A_PROJECT && start.elapsed() < duration) {
            print_past_capture(&fault);
            faults += 1;
        }
        steps += run.steps;
        seed += 1;
    }
    print_past_capture(&format!(
        "RANDOM EDITS: {driver:?}: {steps} steps, {faults} faults, seeds {first_seed}..{seed}"
    ));
    assert_eq!(faults, 0, "the faults are printed above");
}

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{value}`")))
}

fn print_past_capture(text: &str) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// One seed's edits to one project.
struct Run {
    driver: Driver,
    seed: u64,
    session: Session,
    model: Model,
    on_disk: Files,
    baseline: Registers,
    history: Vec<String>,
    steps: usize,
}

impl Run {
    fn new(driver: Driver, seed: u64) -> Self {
        Self {
            driver,
            seed,
            session: Session::new(driver),
            model: Model::new(),
            on_disk: Files::new(),
            baseline: Registers::new(),
            history: Vec::new(),
            steps: 0,
        }
    }

    /// Stops at the first fault. `go_on` is given the number of edits so far.
    fn edit_while(&mut self, go_on: impl Fn(usize) -> bool) -> Result<(), String> {
        let mut editor = Editor::new(self.seed);
        // Apart from the editor's, so that a seed gives every driver the same edits.
        let mut coin = fastrand::Rng::with_seed(!self.seed);
        self.step("start", false)?;
        self.step(REWRITE_BASELINE, false)?;
        while go_on(self.steps) {
            let edit = editor.edit(&mut self.model);
            self.steps += 1;
            if self.driver == Driver::BuildInFolders {
                self.history.push(self.session.switch_folder(&mut coin));
            }
            self.step(&edit, self.driver.has_its_own_build() && coin.usize(..3) == 0)?;
        }
        Ok(())
    }

    fn step(&mut self, edit: &str, build_plainly: bool) -> Result<(), String> {
        self.history.push(edit.to_owned());
        let files = self.session.files(&self.model);
        disk::update(&self.session.project, &self.on_disk, &files);
        self.on_disk = files;
        self.session.remove_stale_unrecorded_objects(&self.model);
        if build_plainly {
            self.history.push("(a plain build)".to_owned());
            self.session.build_plainly(&self.model);
        }
        let today = oracle::measure(&self.session.project, &self.model);
        if edit == REWRITE_BASELINE {
            self.session.write_baseline().map_err(|why| self.fault(&why))?;
            self.baseline = today.clone();
        }
        let expected = oracle::judge(&self.model, &today, &self.baseline).lines(self.driver.compared());
        let found = self.session.verdict().map_err(|why| self.fault(&why))?.lines(self.driver.compared());
        if expected == found { Ok(()) } else { Err(self.fault(&verdict::difference(&expected, &found))) }
    }

    fn fault(&self, details: &str) -> String {
        let Self { driver, seed, history, .. } = self;
        format!("FAULT: {driver:?} with NVOCC_EDITS_SEED={seed}, after:\n  {}\ngave:\n{details}", history.join("\n  "))
    }
}
