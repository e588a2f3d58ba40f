//! Gives each kernel the launches that were found for it.

use std::collections::HashMap;

use nvocc_core::{Arch, ForeignLaunch, Launch, LaunchFrom, Measurement, Reach, Survey};

use super::Found;

/// One compile of a unit's host code.
pub struct HostUnit<'a> {
    pub name: &'a str,
    pub product: Option<&'a String>,
    /// The architectures that it goes with.
    pub archs: &'a [Arch],
    /// Nothing shows that the build compiles it, or with which flags.
    pub is_presumed: bool,
    /// Turns a file's name in the compile into that in the report.
    pub name_of: &'a dyn Fn(&str) -> String,
}

impl HostUnit<'_> {
    /// `found` has one for each of those architectures, and `kernels` are the unit's own on them.
    pub(crate) fn add_launches(&self, found: Vec<Found>, kernels: &mut [Measurement], survey: &mut Survey) {
        let indexes: HashMap<(Option<Arch>, String), usize> =
            kernels.iter().map(|kernel| (kernel.id.arch, kernel.figures.symbol.clone())).zip(0..).collect();
        let index_of = |arch: Arch, symbol: &str| indexes.get(&(Some(arch), symbol.to_owned())).copied();

        for (&arch, Found { launches }) in self.archs.iter().zip(found) {
            for (symbol, mut launch) in launches {
                launch.file = launch.file.as_deref().map(self.name_of);
                if self.is_presumed {
                    launch.reach = launch.reach.min(Reach::Hidden);
                }
                match index_of(arch, &symbol).map(|index| &mut kernels[index]) {
                    Some(kernel) if launch.from == LaunchFrom::Settings => {
                        kernel.settings = launch.settings.unwrap_or_default()
                    }
                    Some(kernel) => kernel.launches.push(launch),
                    None => {
                        let launch = Launch { arch: Some(arch), ..launch };
                        survey.foreign_launches.push(ForeignLaunch { symbol, product: self.product.cloned(), launch });
                    }
                }
            }
        }
        kernels.iter_mut().for_each(doubt_other_tunings);
    }
}

/// The toolkit's libraries hold a launch for each architecture's tuning. A kernel's bounds show which is meant here.
fn doubt_other_tunings(kernel: &mut Measurement) {
    let Some(bound) = kernel.figures.bound_threads() else { return };
    for launch in kernel.launches.iter_mut().filter(|launch| launch.from == LaunchFrom::Site && launch.file.is_none()) {
        if launch.block.is_none_or(|block| block.threads() != bound) {
            *launch = Launch { reach: launch.reach, ..Launch::default() };
        }
    }
}
