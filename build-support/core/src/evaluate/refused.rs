//! Explains the launches that CUDA refused while `record` watched.

use std::mem::discriminant;

use super::case::Case;
use super::launches::CLUSTER_ADVICE;
use crate::kernel::Launch;
use crate::model::Obstacle::{BlockExtent, BlockRegisters, BlockSize, LaunchBounds, NoRoom};
use crate::model::{self, Certainty, Device, Model, Obstacle};
use crate::rules::BuiltIn;
use crate::text;
use crate::text::count;

impl Case<'_> {
    /// One finding for each error and cause, at the smallest block that met it.
    pub(super) fn check_refused_launches(&mut self) {
        let bare = self.shapes.first().map(|shape| shape.model.with_shared(shape.model.static_shared));
        let mut refused: Vec<&Launch> = self.kernel.launches.iter().filter(|launch| launch.error.is_some()).collect();
        refused.sort_by_key(|launch| (launch.block.map(|block| block.count()), launch.dynamic_shared));
        let mut explained = Vec::new();
        for launch in refused {
            let model = bare.map(|bare| Model { dynamic_shared: launch.dynamic_shared.unwrap_or(0), ..bare });
            let obstacle = model.and_then(|model| self.cause(launch, &model));
            let kind = (&launch.error, obstacle.as_ref().map(discriminant));
            if !explained.contains(&kind) {
                explained.push(kind);
                let (message, help) = explain(launch, model, obstacle, self.cluster_clash(launch));
                self.fire(BuiltIn::CannotLaunch, message, help);
            }
        }
    }

    fn cause(&self, launch: &Launch, model: &Model<'_>) -> Option<Obstacle> {
        let figures = &self.kernel.figures;
        let Launch { block, grid, cooperative, .. } = *launch;
        let cluster = figures.cluster.or(launch.cluster);
        let asked = model::Launch { block, grid, cluster, cooperative, stack: figures.stack.unwrap_or(0) };
        let obstacles = model.obstacles(&asked, launch.sms.map_or(Device::Unknown, Device::Sms));
        // The program may have the opt-in. Any other error than these says that it does.
        let error = launch.error.as_deref().unwrap_or_default();
        let may_lack_opt_in = error.ends_with("INVALID_VALUE") || error.ends_with("INVALID_CLUSTER_SIZE");
        obstacles.into_iter().find(|obstacle| may_lack_opt_in || obstacle.certainty() != Certainty::OptIn)
    }
}

/// The message and the help.
fn explain(
    launch: &Launch,
    model: Option<Model<'_>>,
    obstacle: Option<Obstacle>,
    clash: Option<String>,
) -> (String, String) {
    let threads = launch.block.map_or(0, |block| block.count());
    let error = launch.error.as_deref().unwrap_or_default();
    let lead = format!("failed to launch {} with {error}", count(threads, "thread"));
    if obstacle.is_none() && (clash.is_some() || error.ends_with("INVALID_CLUSTER_SIZE")) {
        let cause = text::if_any(": ", clash, "");
        return (lead + &cause, CLUSTER_ADVICE.to_owned());
    }
    let (Some(model), Some(obstacle)) = (model, obstacle) else {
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
