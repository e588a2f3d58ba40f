//! The address of each kernel, and every name that the page gives it.

use std::collections::{BTreeSet, HashMap};

use nvocc_core::report::{Kernel, RunKernel};
use nvocc_core::{Arch, Key, Name, Row, text};
use serde::Serialize;

use crate::render::labels::shorten_apart;
use crate::render::rows::{Group, figure};
use crate::render::{Page, percent_encoded};

pub const NAME_WIDTH: usize = 48;
/// Enough that a million kernels are unlikely to share an id.
const ID_DIGITS: usize = 12;

#[derive(Serialize)]
pub struct Names {
    /// No other kernel or family has it.
    name: String,
    /// Where the name is too long for the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// What else the page calls it, for the filter.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    aliases: BTreeSet<String>,
}

impl Names {
    fn of(groups: &[Group<'_>]) -> Vec<Self> {
        let names: Vec<String> = groups.iter().map(|group| group.name.clone()).collect();
        let labels = shorten_apart(&names, NAME_WIDTH);
        let with_label = |(name, label): (String, String)| Self {
            label: (label != name).then_some(label),
            name,
            aliases: BTreeSet::new(),
        };
        names.into_iter().zip(labels).map(with_label).collect()
    }

    fn remember(&mut self, printed: &str) {
        if !self.name.contains(printed) && self.label.as_deref() != Some(printed) {
            self.aliases.insert(printed.to_owned());
        }
    }
}

/// One kernel, on all its architectures.
pub struct Entry<'a> {
    pub id: String,
    pub names: Names,
    /// The index of its family, if that has other members.
    pub family: Option<usize>,
    /// Worst first.
    pub rows: Vec<&'a Kernel>,
}

/// A kernel on one architecture that the page can lead to.
#[derive(Clone, Copy)]
pub struct Target {
    entry: usize,
    arch: Option<Arch>,
}

pub struct Directory<'a> {
    /// Worst first.
    pub entries: Vec<Entry<'a>>,
    pub families: Vec<Names>,
    by_row: HashMap<Row<'a>, Target>,
    /// By readable name and by symbol, worst first.
    by_name: HashMap<&'a str, Vec<Target>>,
}

/// From its identity, so that a link outlives the report that it was copied from.
fn id_of(kernel: &Kernel) -> String {
    let place = [kernel.package.as_deref(), Some(&kernel.unit), kernel.variant.as_deref()];
    let key = Key::of(Name::of(&kernel.symbol).signature.as_bytes()).with_all(place.map(Option::unwrap_or_default));
    key.hex()[..ID_DIGITS].to_owned()
}

impl<'a> Directory<'a> {
    pub fn of(page: &'a Page) -> Self {
        let (kernels, mut families) = (page.groups(false), page.groups(true));
        families.retain(|group| group.is_family);
        let mut family_of = HashMap::new();
        for (index, family) in families.iter().enumerate() {
            family_of.extend(family.members.iter().map(|(kernel, _)| (kernel.row(), index)));
        }

        let mut directory = Self {
            entries: Vec::new(),
            families: Names::of(&families),
            by_row: HashMap::new(),
            by_name: HashMap::new(),
        };
        let mut uses: HashMap<String, usize> = HashMap::new();
        for (entry, (group, names)) in kernels.iter().zip(Names::of(&kernels)).enumerate() {
            let rows: Vec<&Kernel> = group.members.iter().map(|(kernel, _)| *kernel).collect();
            for kernel in &rows {
                let target = Target { entry, arch: kernel.arch };
                directory.by_row.insert(kernel.row(), target);
                for name in BTreeSet::from([&kernel.name, &kernel.symbol]) {
                    directory.by_name.entry(name).or_default().push(target);
                }
            }
            // Two symbols of one file can have the same signature.
            let id = id_of(rows[0]);
            let number = *uses.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            let id = if number > 1 { format!("{id}-{number}") } else { id };
            directory.entries.push(Entry { id, names, family: family_of.get(&rows[0].row()).copied(), rows });
        }
        directory
    }

    pub fn find(&self, row: Row<'_>) -> Option<Target> {
        self.by_row.get(&row).copied()
    }

    /// `None` for a library's kernel, which is not judged.
    pub fn find_launched(&self, kernel: &RunKernel) -> Option<Target> {
        let targets = self.by_name.get(kernel.symbol.as_str()).or_else(|| self.by_name.get(kernel.name.as_str()))?;
        let is_on_its_gpu = |target: &&Target| target.arch.map(Arch::base) == kernel.arch.map(Arch::base);
        targets.iter().find(is_on_its_gpu).or(targets.first()).copied()
    }

    /// The address that shows `target`, in a view of the table. From now on the filter finds it by the link's `words`.
    pub fn link(&mut self, target: Target, words: &str, view: Option<&str>) -> String {
        let entry = &mut self.entries[target.entry];
        entry.names.remember(words);
        let view = text::if_any("&view=", view, "");
        format!("#kernel={}&on={}{view}", entry.id, figure(target.arch))
    }

    /// The same, by a name in a message about `unit`, which may be cut in the middle. Where several kernels fit, the
    /// address lists them.
    pub fn link_named(&mut self, name: &str, unit: Option<&String>, view: Option<&str>) -> Option<String> {
        let mut targets = match name.split_once('…') {
            None => self.by_name.get(name)?.clone(),
            Some((head, tail)) => {
                let fits = |kernel: &&Kernel| kernel.name.starts_with(head) && kernel.name.ends_with(tail);
                let kernels = self.entries.iter().map(|entry| entry.rows[0]).filter(fits);
                kernels.filter_map(|kernel| self.find(kernel.row())).collect()
            }
        };
        targets.retain(|target| unit.is_none_or(|unit| self.entries[target.entry].rows[0].unit == *unit));
        let first = *targets.first()?;
        if targets.iter().all(|target| target.entry == first.entry) {
            return Some(self.link(first, name, view));
        }
        Some(format!("#filter={}{}", percent_encoded(name), text::if_any("&view=", view, "")))
    }
}
