//! The kernels that come from one definition, and their findings as one.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Merged;
use crate::model::Arch;
use crate::report::{Change, ChangeKind, Finding, Kernel, Report};
use crate::rules::{BuiltIn, Level, Quantity, Rule};
use crate::verdict::Figure;
use crate::{grouped, names, text};

/// The instantiations of a template, or the copies of a header's kernel in the files that include it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    package: Option<String>,
    variant: Option<String>,
    /// `blur<*>`, or the name of a plain kernel.
    pub name: String,
    home: Home,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Home {
    Definition(String, Option<u32>),
    Unit(String),
    /// With no line to go by, a plain kernel's namesake can be an overload.
    Alone(String, String),
}

impl Family {
    pub fn of(kernel: &Kernel) -> Self {
        let Kernel { package, variant, name, unit, symbol, file, line, .. } = kernel;
        Self::new(package, variant, name, (unit, symbol), file.as_deref().map(|file| (file, *line)))
    }

    pub fn of_change(change: &Change) -> Self {
        let symbol = change.symbol.as_deref().unwrap_or_default();
        Self::new(&change.package, &change.variant, &change.kernel, (&change.unit, symbol), None)
    }

    fn of_finding(finding: &Finding) -> Option<Self> {
        let compiled = (finding.unit.as_deref()?, finding.symbol.as_deref().unwrap_or_default());
        let definition = finding.file.as_deref().map(|file| (file, finding.line));
        Some(Self::new(&finding.package, &finding.variant, finding.kernel.as_ref()?, compiled, definition))
    }

    fn new(
        package: &Option<String>,
        variant: &Option<String>,
        name: &str,
        (unit, symbol): (&str, &str),
        definition: Option<(&str, Option<u32>)>,
    ) -> Self {
        let template = names::template_of(name);
        let home = match definition {
            // The toolkit's kernels belong to the user's file that asks for them.
            Some((file, line)) if !names::is_toolkits(name, Some(file)) => Home::Definition(file.to_owned(), line),
            _ if template.is_some() => Home::Unit(unit.to_owned()),
            _ => Home::Alone(unit.to_owned(), names::on_any_arch(symbol).into_owned()),
        };
        let name = template.unwrap_or_else(|| name.to_owned());
        Self { package: package.clone(), variant: variant.clone(), name, home }
    }

    pub fn is_template(&self) -> bool {
        self.name.ends_with("<*>")
    }
}

/// How far each figure moved, the one that matters most first. What a worse kernel gained does not count.
pub fn size_of(change: &Change) -> [f64; 6] {
    Figure::ALL.map(|figure| {
        let own = change.figures.iter().filter(|moved| moved.figure == figure);
        let loss = own.filter_map(|moved| moved.loss()).reduce(f64::max).unwrap_or(0.0);
        if change.kind <= ChangeKind::Trade { loss.max(0.0) } else { loss.abs() }
    })
}

/// The figure that orders the findings of a rule.
fn measure_of(rule: Rule) -> Option<Quantity> {
    match rule {
        Rule::Limit(limit) => Some(limit.quantities()[0]),
        Rule::BuiltIn(BuiltIn::Spill) => Some(Quantity::SpillStores),
        Rule::BuiltIn(BuiltIn::SharedOptIn) => Some(Quantity::Shared),
        Rule::BuiltIn(BuiltIn::NarrowBlock) => Some(Quantity::Occupancy),
        Rule::BuiltIn(_) => None,
    }
}

fn value(kernel: &Kernel, quantity: Quantity) -> Option<f64> {
    let at = kernel.occupancy.as_ref();
    Some(match quantity {
        Quantity::Occupancy => text::tenths(at?.percent),
        Quantity::Blocks => at?.blocks_per_sm.into(),
        Quantity::Warps => at?.warps_per_sm.into(),
        Quantity::Registers => kernel.registers?.into(),
        Quantity::SpillStores => kernel.figures().least_spills()[0] as f64,
        Quantity::SpillLoads => kernel.figures().least_spills()[1] as f64,
        Quantity::Stack => kernel.stack? as f64,
        Quantity::Shared => {
            let launched = kernel.launches.iter().filter_map(|launch| launch.occupancy.as_ref());
            let shapes = at.into_iter().chain(launched.filter(|_| at.is_some_and(|at| at.block_size_from.is_launch())));
            kernel.static_shared?.saturating_add(shapes.filter_map(|at| at.dynamic_shared).max().unwrap_or(0)) as f64
        }
    })
}

fn unit_of(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Occupancy => "% occupancy",
        Quantity::Blocks => " blocks",
        Quantity::Warps => " warps",
        Quantity::Registers => " registers",
        Quantity::SpillStores => " bytes of stores",
        Quantity::SpillLoads => " bytes of loads",
        Quantity::Stack | Quantity::Shared => " bytes",
    }
}

/// A rule such as `cannot-launch` has several causes. They differ in their words, and members in names and numbers.
fn cause(finding: &Finding) -> String {
    if Rule::named(&finding.rule).and_then(measure_of).is_some() || finding.is(BuiltIn::Regression) {
        return String::new();
    }
    let unquoted = finding.message.split(['`', '\'']).step_by(2).flat_map(str::split_whitespace);
    let words = unquoted.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    words.map(|word| word.trim_end_matches([',', ';', ':', 's'])).collect()
}

/// What the findings that fold into one have in common.
#[derive(PartialEq, Eq, Hash)]
enum Fold {
    Family {
        family: Family,
        rule: String,
        level: Level,
        budget: Option<u32>,
        launch: Option<(String, u32)>,
        cause: String,
    },
    /// Files of one package that fail to load on the same GPUs for the same reason.
    Load {
        package: Option<String>,
        uncertain: bool,
        gpus_and_cause: String,
    },
    Alone(usize),
}

impl Fold {
    fn of(index: usize, finding: &Finding) -> Self {
        if let Some(family) = Family::of_finding(finding) {
            // Each launch of a plain kernel needs a fix of its own. A template's are the arms of one dispatch.
            let launch = if family.is_template() { None } else { finding.launch_file.clone().zip(finding.launch_line) };
            let budget = finding.budget.as_ref().map(|budget| budget.line);
            let rule = finding.rule.clone();
            return Self::Family { family, rule, level: finding.level, budget, launch, cause: cause(finding) };
        }
        match finding.message.rsplit_once(" load on ") {
            Some((_, rest)) if finding.is(BuiltIn::CannotLoad) => Self::Load {
                package: finding.package.clone(),
                uncertain: finding.uncertain,
                gpus_and_cause: rest.to_owned(),
            },
            _ => Self::Alone(index),
        }
    }
}

/// One finding for each cause in each family: the worst, with a word on the others.
pub fn fold(report: &Report, findings: Vec<Merged>) -> Vec<Merged> {
    let groups = grouped(findings.into_iter().enumerate(), |(index, merged)| Fold::of(*index, &merged.finding));
    let kernels: HashMap<_, usize> = report.kernels.iter().map(Kernel::row).zip(0..).collect();
    let changes: HashMap<_, usize> = report.changes.iter().map(Change::row).zip(0..).collect();
    let badness = |finding: &Finding| {
        let Some(quantity) = Rule::named(&finding.rule).and_then(measure_of) else {
            let change = changes.get(&finding.row()).filter(|_| finding.is(BuiltIn::Regression));
            return change.map_or([0.0; 6], |index| size_of(&report.changes[*index]));
        };
        let value = kernels.get(&finding.row()).and_then(|index| value(&report.kernels[*index], quantity));
        [quantity.loss(0.0, value.unwrap_or(0.0)); 6]
    };
    groups.into_iter().map(|group| worst_of(group.into_iter().map(|(_, merged)| merged).collect(), &badness)).collect()
}

fn worst_of(mut group: Vec<Merged>, badness: &dyn Fn(&Finding) -> [f64; 6]) -> Merged {
    if group.len() == 1 {
        return group.remove(0);
    }
    let scores: Vec<[f64; 6]> = group.iter().map(|merged| badness(&merged.finding)).collect();
    let (mut worst, mut best) = (0, 0);
    for (index, score) in scores.iter().enumerate() {
        if *score > scores[worst] {
            worst = index;
        }
        if *score < scores[best] {
            best = index;
        }
    }
    let mut others = describe(&group, &group[worst], worst != best);
    if let Some(quantity) = Rule::named(&group[0].finding.rule).and_then(measure_of).filter(|_| worst != best) {
        let (a, b) = (scores[worst][0].abs(), scores[best][0].abs());
        others += &format!(", with {}-{}{}", a.min(b), a.max(b), unit_of(quantity));
    }
    Merged { others: Some(others), ..group.swap_remove(worst) }
}

/// What `shown` stands for. `is_ranked` says that some members are worse than others.
fn describe(group: &[Merged], shown: &Merged, is_ranked: bool) -> String {
    let (mut kernels, mut launches, mut archs) = (HashSet::new(), HashSet::new(), BTreeSet::<Arch>::new());
    for Merged { finding, archs: own, .. } in group {
        kernels.insert((&finding.unit, &finding.kernel, finding.symbol.as_deref().map(names::on_any_arch)));
        launches.extend(finding.launch_file.as_deref().zip(finding.launch_line));
        archs.extend(own);
    }
    let mut words = if shown.finding.kernel.is_none() {
        let others = group.iter().filter(|merged| merged.finding.unit != shown.finding.unit);
        format!("also {}", text::some_of(&Vec::from_iter(others.filter_map(|merged| merged.finding.unit.clone()))))
    } else if kernels.len() > 1 {
        let is_template = shown.finding.kernel.as_deref().and_then(names::template_of).is_some();
        let noun = if is_template { "instantiations" } else { "kernels from this line" };
        let on = if archs == shown.archs { String::new() } else { format!(" on {}", text::list(archs)) };
        format!("{} of {} {noun}{on}", if is_ranked { "the worst" } else { "one" }, kernels.len())
    } else if archs != shown.archs && is_ranked {
        format!("the worst of {}", text::list(archs))
    } else if archs != shown.archs {
        format!("also on {}", text::list(archs.difference(&shown.archs)))
    } else {
        format!("and {} more like it", group.len() - 1)
    };
    if launches.len() > 1 {
        words += &format!(", launched from {} lines", launches.len());
    }
    words
}
