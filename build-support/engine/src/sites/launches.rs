//! Gives each kernel the launches that were found for it.

use std::collections::HashMap;

use nvocc_core::{Arch, ForeignLaunch, Hardware, Launch, LaunchFrom, Measurement, Reach, Survey};

use super::{Found, Gpu, Reading};

/// The outcome of reading one unit's host code; the error is the reason why it could not be read.
pub type HostCode = Result<Reading, String>;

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
    /// `kernels` are the unit's own on those architectures.
    pub fn add_launches(&self, host: &HostCode, kernels: &mut [Measurement], hardware: &Hardware, survey: &mut Survey) {
        let reading = match host {
            Ok(reading) => reading,
            Err(reason) => return survey.unread_host_code.push((self.name.to_owned(), reason.clone())),
        };
        let indexes: HashMap<(Option<Arch>, String), usize> =
            kernels.iter().map(|kernel| (kernel.id.arch, kernel.figures.symbol.clone())).zip(0..).collect();
        let index_of = |arch: Arch, symbol: &str| indexes.get(&(Some(arch), symbol.to_owned())).copied();

        let measured = &*kernels;
        let lookups: Vec<_> = self
            .archs
            .iter()
            .map(|arch| move |symbol: &str| Some(measured[index_of(*arch, symbol)?].figures.clone()))
            .collect();
        let gpu = |(arch, figures): (&Arch, _)| Some(Gpu { limits: hardware.limits(*arch).ok()?, figures });
        let gpus: Vec<_> = self.archs.iter().zip(lookups.iter().map(|lookup| lookup as _)).map(gpu).collect();

        for (&arch, Found { launches }) in self.archs.iter().zip(reading.on(&gpus)) {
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
