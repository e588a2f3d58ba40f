//! Chooses the GPUs to simulate, each with its driver.

use nvocc_core::gpus::{self, NamedGpu};
use nvocc_core::{Config, CudaVersion, Survey};
use nvocc_engine::archs;

use crate::cli::Simulate;
use crate::context::Context;
use crate::simulate::Device;
use crate::{Result, error};

pub fn choose<'a>(
    context: &Context,
    options: &Simulate,
    config: &'a Config,
    toolkit: CudaVersion,
    survey: &mut Survey,
) -> Result<Vec<Device<'a>>> {
    let given = &context.common.archs;
    let mut gpus: Vec<NamedGpu> =
        if options.gpus.is_empty() && given.is_empty() { &config.gpus } else { &options.gpus }.clone();
    if gpus.is_empty() || !given.is_empty() {
        for target in config.all_targets() {
            let choice = archs::to_check(given, target)?;
            survey.note(choice.note());
            for arch in choice.archs {
                gpus.push(
                    gpus::typical(arch).ok_or_else(|| error!("no GPU of {arch} is known; name another with --gpu"))?,
                );
            }
        }
    }
    let wanted = options.driver.or(config.driver).unwrap_or(toolkit);
    let mut devices: Vec<Device<'_>> = Vec::new();
    for named in gpus {
        let driver = wanted.max(CudaVersion::first_for(named.part.arch));
        let device = Device { named, limits: config.hardware.limits(named.part.arch)?, driver };
        if driver != wanted {
            survey.note(format!(
                "no driver for CUDA {wanted} runs {}, so it has the first that does, {driver}",
                device.name()
            ));
        }
        if devices.iter().all(|known| known.name() != device.name()) {
            devices.push(device);
        }
    }
    Ok(devices)
}
