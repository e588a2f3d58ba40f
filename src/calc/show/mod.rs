//! The calculator's answer for people: the verdict, the arithmetic, the advice and the curves.

mod advice;
mod arithmetic;
mod launch;
mod plots;

use maud::html;
use nvocc_core::text::{self, count, percent};
use nvocc_core::{Certainty, Model};

use super::{Answer, Question};
use crate::console::BOLD;
use crate::render::html::{Budget, charts_page};
use crate::render::table::{wrap, wrap_after};
use arithmetic::arithmetic;
use plots::{bars, columns};

/// A label and its sentence.
type Line = (&'static str, String);

fn subject(answer: &Answer) -> String {
    let arch = format!("{}{}", answer.arch, text::if_any(", ", answer.sms.map(|sms| count(sms, "SM")), ""));
    text::one_line(&answer.gpu.as_ref().map_or(arch.clone(), |name| format!("{name} ({arch})")))
}

/// Each reason why the launch cannot start, or else the occupancy.
fn verdicts(answer: &Answer, model: &Model<'_>) -> Vec<String> {
    let refusals = answer.launch.obstacles.iter().filter(|reason| reason.depends_on != Certainty::OptIn);
    let mut verdicts: Vec<_> = refusals.map(|reason| format!("cannot launch: {}", reason.message)).collect();
    if verdicts.is_empty() && answer.registers.is_some() {
        let at = &answer.occupancy;
        let caveat = if answer.launch.cluster_size.is_some() { " without clusters" } else { "" };
        let blocks = format!("{} of {} threads", count(at.blocks_per_sm, "block"), at.block_size);
        let warps = format!("{} of {} warps per SM", at.warps_per_sm, model.limits.max_warps);
        let limiters = text::join(&at.limiters, " and ");
        verdicts.push(format!("{} occupancy{caveat}: {blocks}, {warps}, limited by {limiters}", percent(at.percent)));
    }
    verdicts
}

fn words(question: &Question<'_>, answer: &Answer, width: usize) -> String {
    let (model, size) = (&question.model, answer.occupancy.block_size);
    let hanging = |text: &str, indent: usize| wrap_after(indent, text, width, &" ".repeat(indent));
    let mut out = format!("{BOLD}{}{BOLD:#}\n", subject(answer));
    for verdict in verdicts(answer, model) {
        out += &format!("{}\n", wrap(&verdict, width, ""));
    }
    if answer.registers.is_some() {
        out += &format!("\n{BOLD}Blocks that each resource allows{BOLD:#}\n");
        for (limiter, blocks) in model.at(size).allowed {
            let Some(blocks) = blocks else { continue };
            out += &format!("{limiter:13} {blocks:>4}  {}\n", hanging(&arithmetic(model, size, limiter), 20));
        }
    }
    out.push('\n');
    for (label, sentence) in [advice::lines(question, answer), launch::lines(question, answer)].concat() {
        out += &format!("{BOLD}{label:13}{BOLD:#}{}\n", hanging(&sentence, 13));
    }
    out
}

pub fn human(question: &Question<'_>, answer: &Answer, width: usize) -> String {
    let (size, curves) = (answer.occupancy.block_size, &answer.curves);
    let (registers, shared) = (answer.registers.map_or(u64::MAX, u64::from), question.model.shared_at(size));
    let mut out = words(question, answer, width);
    out.extend(answer.registers.map(|_| columns(&curves.block_size, size.into())));
    out += &bars("Occupancy by registers per thread, up to", &curves.registers, registers);
    out + &bars("Occupancy by bytes of shared memory per block, up to", &curves.shared, shared)
}

pub fn html(question: &Question<'_>, answer: &Answer) -> crate::Result<String> {
    let wish = Budget { percent: question.want_occupancy, blocks: question.want_blocks, ..Budget::default() };
    let above = html! { h1 { "Occupancy on " (subject(answer)) } p { (verdicts(answer, &question.model).join(". ")) } };
    let below = html! { pre { (anstream::adapter::strip_str(&words(question, answer, 110))) } };
    charts_page(&question.model, answer.occupancy.block_size, wish, &above, &below)
}
