//! `empty-kernel`: a kernel that is launched where its body is compiled out, or only traps.

use std::collections::HashSet;

use super::case::Case;
use crate::kernel::{Body, Launch, LaunchFrom, Measurement, Reach};
use crate::rules::BuiltIn;
use crate::verdict::Runs;

/// The unit and signature of each kernel that is no stub on some architecture, and one on another.
pub fn with_a_body_elsewhere(kernels: &[Measurement]) -> HashSet<(String, String)> {
    let stubs = kernels.iter().filter(|kernel| kernel.figures.body.is_some());
    let stubs: HashSet<_> = stubs.map(|kernel| (&kernel.id.unit, &kernel.id.signature)).collect();
    let ordinary = kernels.iter().filter(|kernel| kernel.figures.body.is_none());
    let both = ordinary.filter(|kernel| stubs.contains(&(&kernel.id.unit, &kernel.id.signature)));
    both.map(|kernel| (kernel.id.unit.clone(), kernel.id.signature.clone())).collect()
}

impl Case<'_> {
    pub(super) fn check_body(&mut self) {
        let kernel = self.kernel;
        let Some(body) = kernel.figures.body else { return };
        let works_elsewhere = self.judge.partial_stubs.contains(&(kernel.id.unit.clone(), kernel.id.signature.clone()));
        let may_run = |launch: &Launch, runs| {
            matches!(launch.from, LaunchFrom::Site | LaunchFrom::Recorded)
                && launch.reach != Reach::Unclear
                && runs != Runs::No
        };
        let mut launches = kernel.launches.iter().zip(&self.starts);
        let launch = launches.find(|(launch, start)| may_run(launch, start.runs)).map(|(launch, _)| launch);
        // No launch from Rust is in sight. It needs a launcher, or a name that can be written down.
        let is_for_rust = kernel.launches.is_empty() && (kernel.has_launcher || kernel.figures.symbol == kernel.name);
        // Programs launch one with no parameters to warm up the GPU or to time a launch.
        let has_no_parameters =
            kernel.id.signature.ends_with("()") || kernel.figures.ptx_parameters.as_deref() == Some("");
        let is_idle_on_purpose = body == Body::Empty && has_no_parameters && !works_elsewhere;
        if launch.is_none() && !(is_for_rust && works_elsewhere) || is_idle_on_purpose || kernel.is_toolkits() {
            return;
        }
        let message = match body {
            Body::Empty => "has an empty body, so a launch does nothing and reports no error",
            Body::Trap => "does nothing but trap, so a launch ends the program's CUDA context",
        };
        let help = "look for a test of __CUDA_ARCH__ or of a template argument around its body; if the program does \
                    not launch it on this architecture, `allow` this rule for it";
        self.fire_at(launch, BuiltIn::EmptyKernel, message.to_owned(), help.to_owned());
    }
}
