//! Explains the loads and launches that CUDA refused while a program ran.

use std::mem::discriminant;

use super::case::Case;
use super::start::obstacles;
use crate::config::{Budget, Config, any_selects};
use crate::gpus::Gpu;
use crate::kernel::{Identity, Launch};
use crate::model::Obstacle::{BlockExtent, BlockRegisters, BlockSize, LaunchBounds, NoRoom};
use crate::model::{CLUSTER_ADVICE, Device, Model, Obstacle};
use crate::names::Name;
use crate::rules::{BuiltIn, Level};
use crate::survey::{Refusal, RefusedCall};
use crate::text::count;
use crate::verdict::{About, Finding};

impl Case<'_> {
    /// One finding for each error and cause, at the smallest block that met it.
    pub(super) fn check_refused_launches(&mut self) {
        let Some(level) = self.judge.config.level(BuiltIn::CannotLaunch) else { return };
        let mut refused: Vec<&Launch> = self.kernel.launches.iter().filter(|launch| launch.error.is_some()).collect();
        refused.sort_by_key(|launch| (launch.answered, launch.block.map(|block| block.count()), launch.dynamic_shared));
        let mut explained = Vec::new();
        for launch in refused {
            let model = self.bare.map(|bare| Model { dynamic_shared: launch.dynamic_shared.unwrap_or(0), ..bare });
            let obstacle = model.and_then(|model| self.cause(launch, model));
            let kind = (&launch.error, obstacle.as_ref().map(discriminant));
            if !explained.contains(&kind) {
                explained.push(kind);
                let (message, help) = explain(launch, model, obstacle);
                let finding = Finding::new(BuiltIn::CannotLaunch, level, message, help);
                self.report(if launch.answered { as_note(finding, "launched") } else { finding });
            }
        }
    }

    fn cause(&self, launch: &Launch, model: Model<'_>) -> Option<Obstacle> {
        let figures = &self.kernel.figures;
        let gpu = launch.arch.map(|arch| Gpu { name: launch.gpu.clone(), arch, sms: launch.sms });
        let device = gpu.map_or(Device::Unknown, |gpu| gpu.device());
        let model = Model { carveout: launch.carveout, ..model };
        let first =
            |launch: &Launch| obstacles(launch, figures, model, device, figures.stack.unwrap_or(0)).first().copied();
        // `record` sees no settings. Any other error than these says that the program has its opt-ins.
        let error = launch.error.as_deref().unwrap_or_default();
        let may_lack_opt_in = error.ends_with("INVALID_VALUE") || error.ends_with("INVALID_CLUSTER_SIZE");
        let without_settings = Launch { settings: Some(Vec::new()), ..launch.clone() };
        first(launch).or_else(|| first(&without_settings).filter(|_| launch.settings.is_none() && may_lack_opt_in))
    }
}

/// A refusal that the program has answered needs no remedy.
fn as_note(finding: Finding, verb: &str) -> Finding {
    Finding { level: Level::Note, help: Some(format!("the program then {verb} it another way")), ..finding }
}

/// `None` where the config allows it.
pub fn finding(refusal: &Refusal, config: &Config) -> Option<(About, Finding)> {
    let (rule, verb) = match refusal.call {
        RefusedCall::Load => (BuiltIn::CannotLoad, "loaded"),
        RefusedCall::Launch | RefusedCall::OptIn => (BuiltIn::CannotLaunch, "launched"),
    };
    // A run does not show a kernel's source file.
    let selects =
        |budget: &Budget| budget.files.is_empty() && refusal.arch.is_none_or(|arch| any_selects(&budget.archs, arch));
    if refusal.symbol.as_ref().is_some_and(|symbol| config.allowing(rule, symbol).any(selects)) {
        return None;
    }
    let finding = Finding::new(rule, config.level(rule)?, refusal.message.clone(), refusal.help.clone());
    let about = About::Unmeasured(Identity {
        package: refusal.package.clone(),
        unit: refusal.program.clone(),
        variant: None,
        signature: refusal.symbol.as_ref().map(|symbol| Name::of(symbol).signature).unwrap_or_default(),
        arch: refusal.arch,
    });
    Some((about, if refusal.answered { as_note(finding, verb) } else { finding }))
}

/// The message and the help.
fn explain(launch: &Launch, model: Option<Model<'_>>, obstacle: Option<Obstacle>) -> (String, String) {
    let threads = launch.block.map_or(0, |block| block.count());
    let error = launch.error.as_deref().unwrap_or_default();
    let lead = format!("failed to launch {} with {error}", count(threads, "thread"));
    if obstacle.is_none() && error.ends_with("INVALID_CLUSTER_SIZE") {
        return (lead, CLUSTER_ADVICE.to_owned());
    }
    let (Some(model), Some(obstacle)) = (model, obstacle) else {
        if launch.simulated {
            return (format!("{lead}: it has parameters, and the launch gives no arguments"), "pass them".to_owned());
        }
        let why = if model.is_some() { "no limit of the GPU explains it" } else { "its figures are not known" };
        let help = "check its arguments and required block size, and look for an earlier kernel that faulted: \
                    `compute-sanitizer` finds it";
        return (format!("{lead}; {why}"), help.to_owned());
    };
    let is_about_the_block = matches!(
        obstacle,
        BlockRegisters { .. } | BlockSize { .. } | BlockExtent { .. } | LaunchBounds { .. } | NoRoom(_)
    );
    let largest = match model.max_block_size() {
        0 => "; no block would have started".to_owned(),
        threads if is_about_the_block => {
            format!("; the largest block that would have started has {}", count(threads, "thread"))
        }
        _ => String::new(),
    };
    (format!("{lead}: {obstacle}{largest}"), obstacle.remedy())
}
