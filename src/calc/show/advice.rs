//! What to change in the kernel, and whether it is worth it.

use nvocc_core::text::{self, count, percent};

use super::Line;
use crate::calc::{Answer, Question, Room};

pub fn lines(question: &Question<'_>, answer: &Answer) -> Vec<Line> {
    let model = &question.model;
    let mut lines = Vec::new();
    if question.want_occupancy.is_some() || question.want_blocks.is_some() || answer.registers.is_none() {
        lines.push(("Wanted", wanted(question, answer)));
    }
    if answer.registers.is_none() {
        return lines;
    }
    if let Some(saving) = model.next_step(answer.occupancy.block_size) {
        lines.push(("Next step", saving.to_string()));
    }
    if let Some(room) = &answer.headroom {
        let (registers, bytes) = (count(room.registers, "register"), count(room.shared, "byte"));
        lines.push(("Headroom", format!("{registers} and {bytes} of shared memory before a block is lost")));
    }
    if let Some(best) = answer.best_block_sizes.first() {
        let Answer { suggested_block_size: suggested, max_block_size: largest, .. } = answer;
        let best =
            format!("{} threads give {}", text::list(&answer.best_block_sizes), percent(model.at(*best).percent));
        let sentence = format!("{best}; the driver suggests {suggested}; the largest that launches is {largest}");
        lines.push(("Best blocks", sentence));
    }
    if answer.launch.can_launch {
        lines.push(("Latency", latency(answer)));
    }
    lines
}

fn wanted(question: &Question<'_>, answer: &Answer) -> String {
    let wish = question.want_occupancy.map_or_else(|| count(question.want_blocks.unwrap_or(1), "block"), percent);
    let means = match &answer.wanted {
        Some(Room { registers, shared, blocks_per_sm }) => {
            let shared = match shared {
                0 => "no shared memory".to_owned(),
                bytes => format!("{bytes} bytes of shared memory per block"),
            };
            format!("at most {registers} registers per thread and {shared} ({} per SM)", count(*blocks_per_sm, "block"))
        }
        None => "out of reach at this block size, whatever the kernel uses".to_owned(),
    };
    format!("{wish} at {} threads: {means}", answer.occupancy.block_size)
}

fn latency(answer: &Answer) -> String {
    let (needed, resident) = (answer.warps_to_hide_latency, answer.occupancy.warps_per_sm);
    let verdict = match (answer.probably_enough, resident >= needed) {
        (true, _) => "Occupancy is probably enough already: measure before you trade anything for more.",
        (_, true) => "That covers arithmetic; a kernel that waits on memory may gain from more.",
        _ => "That is too few, unless each thread has independent work in flight.",
    };
    let caveat = if answer.launch.cluster_size.is_some() { " without clusters" } else { "" };
    format!("about {needed} warps hide arithmetic latency, and {resident} are resident{caveat}. {verdict}")
}
