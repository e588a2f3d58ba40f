//! Times the user's command with each candidate, and ranks them with their noise.

use std::process::Command;
use std::time::Instant;

use nvocc_core::text;
use nvocc_engine::measure::trial;
use nvocc_engine::{Scratch, Trial, process};
use serde::Serialize;

use super::candidate::{Candidate, label};
use crate::cli::Tune;
use crate::{Result, bail, console, error};

/// Builds differ a little by chance, which repeated runs of one build cannot show.
const SMALLEST_REAL_DIFFERENCE: f64 = 0.01;

#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    pub rank: usize,
    /// Seconds, or the figure that the command printed.
    pub samples: Vec<f64>,
    pub mean: f64,
    /// Half the width of the mean's 95% confidence interval.
    pub noise: f64,
}

impl Timing {
    fn of(samples: Vec<f64>) -> Self {
        // Student's t at 97.5%, by degrees of freedom.
        const T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / count;
        let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let t = T.get(samples.len() - 2).copied().unwrap_or(1.96 + 2.7 / (count - 1.0));
        Self { rank: 0, samples, mean, noise: t * (variance / count).sqrt() }
    }

    fn differs_from(&self, other: &Self) -> bool {
        (self.mean - other.mean).abs() > (self.noise + other.noise).max(SMALLEST_REAL_DIFFERENCE * other.mean.abs())
    }
}

impl std::fmt::Display for Timing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let decimals = (3.0 - self.mean.abs().max(1e-9).log10().floor()).max(0.0) as usize;
        write!(f, "{:.decimals$} ±{:.decimals$}", self.mean, self.noise)
    }
}

fn run_once(script: &str, trial: &Trial, options: &Tune) -> Result<f64> {
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    command.args([if cfg!(windows) { "/C" } else { "-c" }, script]).env(trial::VARIABLE, text::json(trial)?);
    let started = Instant::now();
    let output =
        process::output(&mut command)?.success().map_err(|problem| error!("the --bench command failed: {problem}"))?;
    let Some(metric) = &options.metric else { return Ok(started.elapsed().as_secs_f64()) };
    let last = metric.captures_iter(&output).last();
    let figure = last.and_then(|found| found.get(1).or(found.get(0))?.as_str().parse::<f64>().ok());
    figure.filter(|figure| figure.is_finite()).ok_or_else(|| {
        error!("--metric `{metric}` finds no number in the command's output:\n{}", text::shorten(output.trim(), 1000))
    })
}

/// Each row's timing; `None` for a candidate that cannot launch.
fn time(rows: &[Candidate], script: &str, options: &Tune) -> Result<Vec<Option<Timing>>> {
    let scratch = Scratch::new()?;
    let mut samples = vec![Vec::new(); rows.len()];
    let timed = || (0..rows.len()).filter(|index| *index == 0 || rows[*index].blocks_per_sm > 0);
    // Forwards and then backwards, so that a GPU that warms up favours no one.
    let forwards = timed().map(|index| (index, options.runs.div_ceil(2)));
    for (visit, (index, runs)) in forwards.chain(timed().rev().map(|index| (index, options.runs / 2))).enumerate() {
        let row = &rows[index];
        let name = if row.is_as_it_is() { "the kernel as it is".to_owned() } else { label(&row.trial) };
        console::status("Timing", &name);
        let receipt = scratch.path().join(visit.to_string());
        let trial = Trial { receipt: Some(receipt.to_string_lossy().into_owned()), ..row.trial.clone() };
        let run = || run_once(script, &trial, options).map_err(|problem| error!("with {name}, {problem}"));
        // The first run builds, and is not counted.
        run()?;
        if !receipt.exists() {
            bail!(
                "the --bench command did not build {} for {} with nvocc-build, so it would time the same code each time; use one that does, such as `cargo run --release`",
                trial.unit,
                row.arch
            );
        }
        for _ in 0..runs {
            samples[index].push(run()?);
        }
    }
    Ok(samples.into_iter().map(|samples| (!samples.is_empty()).then(|| Timing::of(samples))).collect())
}

/// Fills in each row's timing, marks the best, and says what it means. The first row is the kernel as it is.
pub fn rank(rows: &mut [Candidate], script: &str, options: &Tune) -> Result<String> {
    let timings = time(rows, script, options)?.into_iter().enumerate();
    let mut order: Vec<(usize, Timing)> = timings.filter_map(|(index, timing)| Some((index, timing?))).collect();
    let own = order[0].1.clone();
    let sign = if options.higher_is_better { -1.0 } else { 1.0 };
    order.sort_by(|(_, a), (_, b)| (sign * a.mean).total_cmp(&(sign * b.mean)));
    let (fastest, first) = &order[0];
    for (rank, (index, timing)) in order.iter().enumerate() {
        rows[*index].timing = Some(Timing { rank: rank + 1, ..timing.clone() });
        rows[*index].unbeaten = !timing.differs_from(first);
    }
    let is_real = first.differs_from(&own);
    rows[if is_real { *fastest } else { 0 }].best = true;
    let ties = rows.iter().filter(|row| row.unbeaten).count() - 1;
    let gain = ((first.mean - own.mean) / own.mean).abs() * 100.0;
    let beats = format!("The best beats the kernel as it is by {}", text::percent(gain));
    let outcome = match is_real {
        true if ties > 0 => &format!("{beats}, and is within the noise of {}", text::count(ties, "other")),
        true => &beats,
        false if ties + 1 == order.len() => {
            "Keep the kernel as it is: there is no real difference between the candidates"
        }
        false if ties == 0 => "Keep the kernel as it is: every candidate is slower",
        false => "Keep the kernel as it is: there is no real difference between it and the best candidate",
    };
    let unit = if options.metric.is_some() { "the command's figure" } else { "seconds" };
    Ok(format!("{outcome}. Results are {unit}, with 95% confidence over {} runs.", options.runs))
}
