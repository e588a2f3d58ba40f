//! The launch as a whole, in words: opt-ins, clusters, the grid and the stack.

use nvocc_core::text::{count, percent};
use nvocc_core::{Certainty, DEFAULT_STACK, WARP_SIZE};

use super::Line;
use crate::calc::launch::Waves;
use crate::calc::{Answer, Question};

const GIVE_SMS: &str = "--gpu or --sms gives the total";

pub fn lines(question: &Question<'_>, answer: &Answer) -> Vec<Line> {
    let outcome = &answer.launch;
    let opt_ins = outcome.obstacles.iter().filter(|reason| reason.depends_on == Certainty::OptIn);
    let mut lines: Vec<_> = opt_ins.map(|reason| ("Opt-in", reason.message.clone())).collect();
    // The largest grid is still the thing to know when this one is too large for the device.
    if outcome.obstacles.iter().any(|reason| reason.depends_on == Certainty::Architecture) {
        return lines;
    }
    let caveat = if answer.registers.is_none() { ". Registers can lower this; give --registers" } else { "" };
    if let Some(size) = outcome.cluster_size {
        lines.push(("Clusters", clusters(question, answer, size) + caveat));
    }
    if question.launch.cooperative {
        lines.push(("Cooperative", cooperative(question, answer) + caveat));
    } else if outcome.can_launch && answer.registers.is_some() {
        lines.push(("Grid", full_grid(question, answer)));
        if let (Some(run), Some(full)) = (&outcome.waves, outcome.smallest_full_grid) {
            lines.push(("Waves", waves(run, full) + bound_caveat(answer)));
        }
    }
    if question.launch.stack > 0 {
        lines.push(("Stack", stack(question, answer)));
    }
    lines
}

fn bound_caveat(answer: &Answer) -> &'static str {
    if answer.launch.clusters_exact == Some(false) { ", if the clusters reach their upper bound" } else { "" }
}

fn blocks_per_sm(question: &Question<'_>, answer: &Answer) -> u32 {
    match answer.launch.cluster_size {
        Some(_) => question.model.clustered_blocks_per_sm(answer.occupancy.block_size),
        None => answer.occupancy.blocks_per_sm,
    }
}

fn clusters(question: &Question<'_>, answer: &Answer, size: u64) -> String {
    let (Some(clusters), Some(sms)) = (answer.launch.clusters, answer.sms) else {
        let blocks = count(blocks_per_sm(question, answer), "block");
        return format!("each SM holds at most {blocks} in clusters; {GIVE_SMS}");
    };
    let warps = clusters * size * u64::from(answer.occupancy.block_size.div_ceil(WARP_SIZE));
    let occupancy = warps as f64 * 100.0 / (f64::from(sms) * f64::from(question.model.limits.max_warps));
    let clusters = format!("{} of {}", count(clusters, "cluster"), count(size, "block"));
    let resident = format!("{clusters} resident at once, for {} occupancy over the whole GPU", percent(occupancy));
    if answer.launch.clusters_exact == Some(true) {
        resident
    } else {
        format!("at most {resident}. That is an upper bound: a cluster cannot span GPCs, and this GPU's are not known")
    }
}

fn cooperative(question: &Question<'_>, answer: &Answer) -> String {
    let (per_sm, grid) = (blocks_per_sm(question, answer), question.launch.grid);
    let (Some(largest), Some(sms)) = (answer.launch.largest_cooperative_grid, answer.sms) else {
        let needs = match grid {
            Some(grid) => format!(", so this one needs at least {}", count(grid.count().div_ceil(per_sm.into()), "SM")),
            None => String::new(),
        };
        return format!("the largest grid is {} for each SM{needs}; {GIVE_SMS}", count(per_sm, "block"));
    };
    let because = match answer.launch.clusters {
        Some(clusters) => count(clusters, "cluster"),
        None => format!("{} x {per_sm}", count(sms, "SM")),
    };
    let fits = match grid {
        Some(grid) if answer.launch.can_launch => format!(", so a grid of {grid} fits"),
        _ => String::new(),
    };
    format!("the largest grid is {} ({because}){fits}{}", count(largest, "block"), bound_caveat(answer))
}

fn full_grid(question: &Question<'_>, answer: &Answer) -> String {
    match answer.launch.smallest_full_grid {
        Some(full) => {
            let grid = format!("{} ({} threads)", count(full, "block"), full * u64::from(answer.occupancy.block_size));
            format!("{grid} is the smallest grid that fills the GPU{}", bound_caveat(answer))
        }
        None => {
            let and_waves = if question.launch.grid.is_some() { " and the waves" } else { "" };
            let blocks = count(blocks_per_sm(question, answer), "block");
            format!("{blocks} for each SM fill the GPU; {GIVE_SMS}{and_waves}")
        }
    }
}

fn waves(run: &Waves, full: u64) -> String {
    let waves = format!("{} run in {}", count(run.grid, "block"), count(run.waves, "wave"));
    let [last, overall] = [run.last_wave_idle_percent, run.overall_idle_percent].map(percent);
    let idle = format!("{last} of it is idle, {overall} of the whole");
    format!("{waves}; the last has {} of {full} blocks, so {idle}", run.blocks_in_last_wave)
}

fn stack(question: &Question<'_>, answer: &Answer) -> String {
    let (limits, stack) = (question.model.limits, question.launch.stack);
    if stack <= DEFAULT_STACK {
        return format!("within the {DEFAULT_STACK} bytes that every thread has by default, so it reserves no more");
    }
    let sms = answer.sms.unwrap_or(1);
    let threads = u64::from(sms) * u64::from(limits.max_warps * WARP_SIZE);
    let each = format!("{} past the default {DEFAULT_STACK}", count(stack - DEFAULT_STACK, "byte"));
    let total = memory(limits.stack_reservation(stack, sms));
    let reserved = format!("reserves {total} of device memory: {each}, for each of the {threads} threads");
    match answer.sms {
        Some(_) => format!("{reserved} that the GPU can hold"),
        None => format!("each SM {reserved} that it can hold; {GIVE_SMS}"),
    }
}

fn memory(bytes: u64) -> String {
    let (shift, unit) = match bytes.checked_ilog2() {
        Some(30..) => (30, "GiB"),
        Some(20..) => (20, "MiB"),
        _ => (10, "KiB"),
    };
    format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift))
}
