//! Gives each kernel its recorded launches.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Entry, Recorded, private_to};
use crate::account::coverage;
use crate::kernel::{Launch, LaunchFrom, Measurement, Reach};
use crate::lists::grouped;
use crate::names::Name;
use crate::survey::Survey;
use crate::text;

impl Recorded {
    /// Returns whether each entry found a kernel. `file` is the file's name in the report. `is_anothers` says of a
    /// signature that another package has such a kernel too.
    pub fn add_to(&self, survey: &mut Survey, file: &str, is_anothers: &dyn Fn(&str) -> bool) -> Vec<bool> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        // A saved report holds the launches of the file as it was then.
        for kernel in &mut survey.kernels {
            kernel.launches.retain(|launch| launch.from != LaunchFrom::Recorded || launch.file.is_none());
        }
        let owners = self.owners(&survey.kernels, coverage(survey).has_every_unit());
        let (mut found, mut namesakes) = (Vec::new(), BTreeSet::new());
        for entry in &self.entries {
            let (mut own, signature) = (owners[entry.symbol.as_str()].clone(), Name::of(&entry.symbol).signature);
            drop_strangers(&mut own, &survey.kernels, entry);
            found.push(!own.is_empty());
            for on_one_arch in grouped(own, |index| survey.kernels[*index].id.base_arch()) {
                let first = &survey.kernels[on_one_arch[0]];
                let has_rivals = on_one_arch.iter().any(|index| !are_alike(&survey.kernels[*index], first))
                    || is_anothers(&signature);
                namesakes.extend(has_rivals.then(|| text::shorten(&first.name, 60)));
                // Under another signature, it may as well be a dependency's.
                let reach = if has_rivals || first.id.signature != signature { Reach::Unclear } else { Reach::Input };
                for index in on_one_arch {
                    survey.kernels[index].launches.push(Launch { reach, ..entry.launch(file) });
                }
            }
        }
        if let Some(first) = namesakes.first() {
            let others = text::and_others(namesakes.len(), "kernel");
            survey.note(format!(
                "several kernels are called `{first}`{others}, and {file} cannot tell which was launched; what breaks \
             at such a launch only warns"
            ));
        }
        found
    }

    /// For each recorded symbol, the indexes of the kernels that it can be. `is_whole` says that none is out of sight.
    fn owners(&self, kernels: &[Measurement], is_whole: bool) -> HashMap<&str, Vec<usize>> {
        let mut names: HashMap<&str, Name> = HashMap::new();
        for entry in &self.entries {
            names.entry(&entry.symbol).or_insert_with(|| Name::of(&entry.symbol));
        }
        let recorded: HashSet<&str> = names.values().map(|name| name.signature.as_str()).collect();
        let mut by_signature: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut unclaimed: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, kernel) in kernels.iter().enumerate() {
            if recorded.contains(kernel.id.signature.as_str()) {
                by_signature.entry(&kernel.id.signature).or_default().push(index);
            } else {
                unclaimed.entry(&kernel.name).or_default().push(index);
            }
        }
        // As in a baseline, a kernel may change its parameters. Among overloads, that would be a guess.
        unclaimed.retain(|_, own| own.iter().all(|index| kernels[*index].id.signature == kernels[own[0]].id.signature));

        let mut owners = HashMap::new();
        for (symbol, name) in &names {
            let own = by_signature.get(name.signature.as_str()).or_else(|| unclaimed.get(name.readable.as_str()));
            let mut own = own.cloned().unwrap_or_default();
            own.retain(|index| match (private_to(symbol), private_to(&kernels[*index].figures.symbol)) {
                (Some(then), Some(now)) => then == now,
                _ => true,
            });
            owners.insert(*symbol, own);
        }
        if is_whole {
            follow_moves(&mut owners, &names, kernels);
        }
        owners
    }
}

/// Gives a symbol that fits no kernel to the one that took another namespace, template parameter or file.
fn follow_moves(owners: &mut HashMap<&str, Vec<usize>>, names: &HashMap<&str, Name>, kernels: &[Measurement]) {
    if owners.values().all(|own| !own.is_empty()) {
        return;
    }
    let claimed: HashSet<usize> = owners.values().flatten().copied().collect();
    let name = |index: usize| Name::of(&kernels[index].id.signature);
    let identifiers: Vec<String> = (0..kernels.len()).map(|index| name(index).identifier()).collect();
    let mut free: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, identifier) in identifiers.iter().enumerate() {
        if !claimed.contains(&index) {
            free.entry(identifier).or_default().push(index);
        }
    }
    for (symbol, own) in owners.iter_mut().filter(|(_, own)| own.is_empty()) {
        let then = &names[symbol];
        // A dependency can have a kernel of the same name, but hardly one with the same parameters too.
        let is_like = |now: Name| then.is_instance_like(&now) && then.parameters() == now.parameters();
        let mut alike = free.get(then.identifier().as_str()).cloned().unwrap_or_default();
        alike.retain(|index| is_like(name(*index)));
        let home = |index: &usize| (&kernels[*index].id.unit, &kernels[*index].id.signature);
        if alike.iter().all(|index| home(index) == home(&alike[0])) {
            *own = alike;
        }
    }
}

/// Whether the same launch starts and fills an SM alike for both, as with copies of a header's kernel.
fn are_alike(one: &Measurement, other: &Measurement) -> bool {
    let shown = |Measurement { figures, .. }: &Measurement| {
        (figures.registers, figures.static_shared, figures.barriers, figures.launch_bounds, figures.cluster)
    };
    shown(one) == shown(other)
}

/// Of namesakes in several files, those whose launch bounds forbid the launch cannot have made it, if another can.
fn drop_strangers(own: &mut Vec<usize>, kernels: &[Measurement], entry: &Entry) {
    let threads = entry.block.threads();
    let home = |index: usize| kernels[index].definition.as_ref().map_or(&kernels[index].id.unit, |at| &at.file);
    let mut admits: HashMap<&str, bool> = HashMap::new();
    for &index in own.iter() {
        let figures = &kernels[index].figures;
        *admits.entry(home(index)).or_default() |= figures.bound_threads().is_none_or(|most| threads <= most)
            && figures.required_threads().is_none_or(|required| threads == required);
    }
    if admits.values().any(|admits| *admits) {
        admits.retain(|_, admits| *admits);
        own.retain(|index| admits.contains_key(home(*index).as_str()));
    }
}

impl Entry {
    fn launch(&self, file: &str) -> Launch {
        Launch {
            from: LaunchFrom::Recorded,
            file: Some(file.to_owned()),
            line: Some(self.line),
            block: Some(self.block),
            dynamic_shared: Some(self.dynamic_shared),
            cluster: self.cluster.filter(|cluster| cluster.count() > 1),
            cooperative: self.cooperative,
            carveout: self.carveout,
            gpu: Some(self.gpu.clone()),
            arch: Some(self.arch),
            small_grid: self.small_grid,
            one_block: self.one_block,
            simulated: self.simulated,
            ..Launch::default()
        }
    }
}
