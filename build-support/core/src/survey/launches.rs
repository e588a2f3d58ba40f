//! Hands out the launches that cross units.

use std::collections::HashMap;

use super::Survey;
use crate::kernel::{Launch, LaunchFrom};
use crate::model::{Arch, Extent};
use crate::text;

impl Survey {
    /// The foreign launches from index `first` on hold only on these architectures.
    pub fn limit_foreign_launches(&mut self, first: usize, archs: &[Arch]) {
        for (symbol, launch) in self.foreign_launches.split_off(first) {
            for arch in archs {
                self.foreign_launches.push((symbol.clone(), Launch { arch: Some(*arch), ..launch.clone() }));
            }
        }
    }

    /// Once every unit is in: hands out the launches that cross units, and puts each kernel's in order.
    pub fn settle_launches(&mut self) {
        let foreign_launches = std::mem::take(&mut self.foreign_launches);
        let mut foreign: HashMap<&str, Vec<Launch>> = HashMap::new();
        for (symbol, launch) in &foreign_launches {
            foreign.entry(symbol).or_default().push(launch.clone());
        }
        for kernel in &mut self.kernels {
            let launches = &mut kernel.launches;
            for launch in foreign.get(kernel.figures.symbol.as_str()).into_iter().flatten() {
                if !kernel.figures.is_private && launch.arch.is_none_or(|arch| Some(arch) == kernel.id.arch) {
                    launches.push(Launch { arch: None, ..launch.clone() });
                }
            }
            // An address that is taken is no launch. It only puts the known ones in doubt.
            if launches.iter().all(|launch| launch.from == LaunchFrom::Pointer) {
                launches.clear();
            }
            if kernel.figures.sets_own_block {
                let block = kernel.figures.required_threads().map(Extent::along_x);
                for launch in launches.iter_mut().filter(|launch| launch.from != LaunchFrom::Recorded) {
                    (launch.block, launch.block_sides, launch.grid, launch.grid_sides) = (block, None, None, None);
                }
            }
            launches.sort();
            launches.dedup();
        }
        self.unread_host_code.sort();
        self.unread_host_code.dedup_by(|a, b| a.0 == b.0);
        if let Some((unit, reason)) = self.unread_host_code.first() {
            let others = text::and_others(self.unread_host_code.len(), "file");
            self.note(format!("launches were not read from the host code of {unit}{others}: {reason}"));
        }
    }
}
