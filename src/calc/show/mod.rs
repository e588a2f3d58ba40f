//! The calculator's answer for people: the verdict, the arithmetic, the advice and the curves.

mod advice;
mod arithmetic;
mod launch;
mod plots;

use maud::html;
use nvocc_core::text::{self, count, percent};
use nvocc_core::{Certainty, Model};
use serde_json::json;

use super::{Answer, Question};
use crate::console::BOLD;
use crate::curves::Axis;
use crate::render::html::{Curves, charts_panel, document};
use crate::render::table::wrap;
use arithmetic::arithmetic;
use plots::{bars, columns};

/// A label and its sentence.
type Line = (&'static str, String);

fn subject(answer: &Answer) -> String {
    let sms = answer.sms.map(|sms| format!(", {}", count(sms, "SM"))).unwrap_or_default();
    text::one_line(
        &answer.gpu.as_ref().map_or(format!("{}{sms}", answer.arch), |name| format!("{name} ({}{sms})", answer.arch)),
    )
}

/// Each reason why the launch cannot start, or else the occupancy.
fn verdicts(answer: &Answer, model: &Model<'_>) -> Vec<String> {
    let mut verdicts = Vec::new();
    for reason in &answer.launch.obstacles {
        if reason.depends_on != Certainty::OptIn {
            verdicts.push(format!("cannot launch: {}", reason.message));
        }
    }
    if verdicts.is_empty() && answer.registers.is_some() {
        let at = &answer.occupancy;
        verdicts.push(format!(
            "{} occupancy{}: {} of {} threads, {} of {} warps per SM, limited by {}",
            percent(at.percent),
            if answer.launch.cluster_size.is_some() { " without clusters" } else { "" },
            count(at.blocks_per_sm, "block"),
            at.block_size,
            at.warps_per_sm,
            model.limits.max_warps,
            text::join(&at.limiters, " and ")
        ));
    }
    verdicts
}

fn words(question: &Question<'_>, answer: &Answer, width: usize) -> String {
    let (model, size) = (&question.model, answer.occupancy.block_size);
    let hanging =
        |text: &str, indent: usize| wrap(text, width - indent, "").replace('\n', &format!("\n{:indent$}", ""));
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
    let own = |axis: Axis| axis.value(&question.model, size);
    let by_registers = bars(
        "Occupancy by registers per thread, up to",
        &curves.registers,
        answer.registers.map_or(u64::MAX, u64::from),
    );
    let by_size = answer.registers.map(|_| columns(&curves.block_size, size.into())).unwrap_or_default();
    words(question, answer, width)
        + &by_size
        + &by_registers
        + &bars("Occupancy by bytes of shared memory per block, up to", &curves.shared, own(Axis::Shared))
}

pub fn html(question: &Question<'_>, answer: &Answer) -> crate::Result<String> {
    let (at, mut curves) = (&answer.occupancy, Curves::default());
    let row = json!({
        "cells": [format!("{} registers", question.model.registers), subject(answer)],
        "place": verdicts(answer, &question.model).join(". "),
        "percent": at.percent,
        "charts": curves.charts(&question.model, at.block_size),
        "least": question.want_occupancy,
    });
    let body = html! { h1 { "Occupancy" } main { (charts_panel()) pre { (anstream::adapter::strip_str(&words(question, answer, 110))) } } };
    document("Occupancy", &body, &[row], curves)
}
