//! What a kernel's forms on all the checked architectures show of a block that is too large on some.

use crate::kernel::{Launch, LaunchFrom, Measurement, Reach};
use crate::lists::grouped;
use crate::model::Hardware;
use crate::survey::Survey;

pub fn weigh_wide_blocks(survey: &mut Survey, hardware: &Hardware) {
    let kernels = &mut survey.kernels;
    let is_open = |reach| matches!(reach, Reach::Hidden | Reach::Arguments);
    let with_choices = (0..kernels.len()).filter(|index| kernels[*index].launches.iter().any(|own| is_open(own.reach)));
    let bound = |kernel: &Measurement| kernel.figures.bound_threads().unwrap_or(u32::MAX);
    let largest_block = |kernel: &Measurement| {
        let model = kernel.id.arch.and_then(|arch| kernel.figures.model(hardware.limits(arch).ok()?));
        model.map_or(u32::MAX, |model| model.with_shared(0).max_block_size())
    };
    for forms in grouped(with_choices, |index| (&kernels[*index].id.unit, &kernels[*index].id.signature)) {
        let widest =
            |of: &dyn Fn(&Measurement) -> u32| forms.iter().map(|index| of(&kernels[*index])).max().unwrap_or(0);
        let (widest_bound, widest_block) = (widest(&bound), widest(&largest_block));
        for index in forms {
            let own_bound = bound(&kernels[index]);
            let fits = |launch: &&Launch| launch.least_block().is_none_or(|block| block.threads() <= widest_block);
            let with_a_fitting_block: Vec<_> = kernels[index].launches.iter().filter(fits).map(Launch::place).collect();
            for launch in kernels[index].launches.iter_mut().filter(|launch| launch.from == LaunchFrom::Site) {
                let Some(threads) = launch.least_block().map(|block| block.threads()) else { continue };
                launch.reach = match launch.reach {
                    // Where the bounds were written for each GPU, an argument that chooses the block may well name it.
                    Reach::Arguments if own_bound < threads && threads <= widest_bound => Reach::Hidden,
                    // Its line starts nowhere, and nothing in the sources could know better.
                    Reach::Hidden if !survey.may_adapt && !with_a_fitting_block.contains(&launch.place()) => {
                        Reach::Arguments
                    }
                    reach => reach,
                };
            }
        }
    }
}
