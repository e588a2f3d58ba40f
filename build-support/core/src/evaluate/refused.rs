//! Explains the launches that CUDA refused while `record` watched.

use std::mem::discriminant;

use super::case::Case;
use super::start::against_the_kernel;
use crate::kernel::Launch;
use crate::model::Obstacle::{BlockExtent, BlockRegisters, BlockSize, LaunchBounds, NoRoom};
use crate::model::{self, CLUSTER_ADVICE, Certainty, Device, Model, Obstacle};
use crate::rules::BuiltIn;
use crate::text::count;

impl Case<'_> {
    /// One finding for each error and cause, at the smallest block that met it.
    pub(super) fn check_refused_launches(&mut self) {
        let mut refused: Vec<&Launch> = self.kernel.launches.iter().filter(|launch| launch.error.is_some()).collect();
        refused.sort_by_key(|launch| (launch.block.map(|block| block.count()), launch.dynamic_shared));
        let mut explained = Vec::new();
        for launch in refused {
            let model = self.bare.map(|bare| Model { dynamic_shared: launch.dynamic_shared.unwrap_or(0), ..bare });
            let obstacle = model.and_then(|model| self.cause(launch, &model));
            let kind = (&launch.error, obstacle.as_ref().map(discriminant));
            if !explained.contains(&kind) {
                explained.push(kind);
                let (message, help) = explain(launch, model, obstacle);
                self.fire(BuiltIn::CannotLaunch, message, help);
            }
        }
    }

    fn cause(&self, launch: &Launch, model: &Model<'_>) -> Option<Obstacle> {
        let figures = &self.kernel.figures;
        let Launch { block, grid, cooperative, .. } = *launch;
        let cluster = figures.cluster.or(launch.cluster);
        let asked = model::Launch { block, grid, cluster, cooperative, stack: figures.stack.unwrap_or(0) };
        let mut obstacles = model.obstacles(&asked, launch.sms.map_or(Device::Unknown, Device::Sms));
        obstacles.extend(against_the_kernel(launch, figures));
        // The program may have the opt-in. Any other error than these says that it does.
        let error = launch.error.as_deref().unwrap_or_default();
        let may_lack_opt_in = error.ends_with("INVALID_VALUE") || error.ends_with("INVALID_CLUSTER_SIZE");
        obstacles.into_iter().find(|obstacle| may_lack_opt_in || obstacle.certainty() != Certainty::OptIn)
    }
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
