//! Hands out the launches and attributes that cross units.

use std::collections::HashMap;

use super::{Gap, Survey};
use crate::kernel::{Attribute, Launch, LaunchFrom, Measurement, Reach, Setting};
use crate::lists::grouped;
use crate::model::Extent;

/// What a unit does with a kernel that another defines.
#[derive(Clone, Debug, Default)]
pub struct ForeignLaunch {
    /// Empty for settings of the whole device, and for a launch through a pointer to any kernel.
    pub symbol: String,
    /// The output of the call that compiled the unit.
    pub product: Option<String>,
    /// Its `arch` is the one that it holds on.
    pub launch: Launch,
}

impl Survey {
    /// Once every unit is in: hands out the launches that cross units, and puts each kernel's in order.
    pub fn settle_launches(&mut self) {
        self.hand_out_foreign_launches();
        self.kernels.iter_mut().for_each(settle);

        self.unread_host_code.sort();
        self.unread_host_code.dedup_by(|a, b| a.0 == b.0);
        if let Some((unit, reason)) = self.unread_host_code.first().cloned() {
            self.omit(Gap::UnreadHostCode { unit, total: self.unread_host_code.len(), reason });
        }
    }

    fn hand_out_foreign_launches(&mut self) {
        let mut by_symbol: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, kernel) in self.kernels.iter().enumerate().filter(|_| !self.foreign_launches.is_empty()) {
            if !kernel.figures.is_private {
                by_symbol.entry(kernel.figures.symbol.clone()).or_default().push(index);
            }
        }
        for ForeignLaunch { symbol, product, launch } in std::mem::take(&mut self.foreign_launches) {
            let mut owners: Vec<usize> = match (symbol.as_str(), launch.from) {
                ("", LaunchFrom::Settings) => (0..self.kernels.len()).collect(),
                ("", _) if self.may_hide_addresses => by_symbol.values().flatten().copied().collect(),
                _ => by_symbol.get(&symbol).cloned().unwrap_or_default(),
            };
            owners.retain(|index| launch.arch.is_none_or(|arch| Some(arch) == self.kernels[*index].id.arch));
            // What one call compiles and links is one program.
            let is_beside = |index: &usize| product.is_some() && self.kernels[*index].provenance.product == product;
            if !symbol.is_empty() && owners.iter().any(is_beside) {
                owners.retain(is_beside);
            }
            for namesakes in grouped(owners, |index| self.kernels[*index].id.arch) {
                let figures = |index: &usize| &self.kernels[*index].figures;
                let are_alike = namesakes.iter().all(|index| figures(index) == figures(&namesakes[0]));
                let reach =
                    if are_alike || symbol.is_empty() { launch.reach } else { launch.reach.min(Reach::Unclear) };
                for index in namesakes {
                    let kernel = &mut self.kernels[index];
                    let mut launch = Launch { arch: None, reach, ..launch.clone() };
                    if let Some(settings) = launch.settings.as_mut().filter(|_| launch.from == LaunchFrom::Site) {
                        Setting::inherit(settings, kernel.settings.iter().copied());
                    }
                    kernel.launches.push(launch);
                }
            }
        }
    }
}

fn settle(kernel: &mut Measurement) {
    let launches = &mut kernel.launches;
    let carriers = launches.extract_if(.., |launch| launch.from == LaunchFrom::Settings);
    let mut elsewhere: Vec<Setting> = carriers.flat_map(|carrier| carrier.settings).flatten().collect();
    // Whoever gets the kernel's address can give it what it needs.
    if launches.iter().any(|launch| launch.from == LaunchFrom::Pointer) {
        let needs = [Attribute::OptIn, Attribute::LargeClusters, Attribute::Cluster];
        elsewhere.extend(needs.map(|attribute| Setting::possible(attribute, None)));
    }
    // An address that is taken is no launch. It only puts the known ones in doubt.
    if launches.iter().all(|launch| launch.from == LaunchFrom::Pointer) {
        launches.clear();
    }
    for launch in launches.iter_mut().filter(|launch| launch.from == LaunchFrom::Site) {
        if let Some(settings) = &mut launch.settings {
            Setting::inherit(settings, elsewhere.iter().copied());
            launch.carveout = launch.carveout_by_settings();
        }
    }
    if kernel.figures.sets_own_block {
        for launch in launches.iter_mut().filter(|launch| launch.from != LaunchFrom::Recorded) {
            launch.block = kernel.figures.required_threads().map(Extent::along_x);
            launch.block_sides = None;
            launch.grid = None;
            launch.grid_sides = None;
            launch.spans = None;
        }
    }
    weigh_recordings(kernel);
    kernel.launches.sort();
    kernel.launches.dedup();
}

/// A recording speaks for its own architecture, and for the sites that it fits.
fn weigh_recordings(kernel: &mut Measurement) {
    let (mut recorded, sites): (Vec<Launch>, Vec<Launch>) =
        std::mem::take(&mut kernel.launches).into_iter().partition(|launch| launch.from == LaunchFrom::Recorded);
    let here = kernel.id.base_arch();
    let is_from_here = |launch: &Launch| launch.arch.zip(here).is_none_or(|(then, now)| then.base() == now);
    let has_own = recorded.iter().any(|launch| is_from_here(launch) && launch.reach != Reach::Unclear);
    let live = || sites.iter().filter(|site| site.reach != Reach::Never);
    let fits_a_site = |launch: &Launch| sites.is_empty() || live().any(|site| site.fits(launch));
    // Where the host code shows that this GPU goes another way, another's recording says nothing.
    let is_for_other_gpus = |launch: &Launch| !fits_a_site(launch) && sites.iter().any(|site| site.fits(launch));
    recorded.retain(|launch| is_from_here(launch) || !has_own && !is_for_other_gpus(launch));
    for launch in recorded.iter_mut().filter(|launch| launch.reach != Reach::Unclear) {
        launch.reach = match (fits_a_site(launch), is_from_here(launch)) {
            (false, _) => Reach::Unclear,
            (true, false) => Reach::Hidden,
            (true, true) => Reach::Input,
        };
    }
    kernel.launches = [sites, recorded].concat();
}
