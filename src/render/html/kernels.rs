//! The kernels as the script reads them. `script/data.js` declares the same types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Not;

use nvocc_core::report::{self, Change, Occupancy};
use nvocc_core::{Extent, LaunchFrom, Level, Runs};
use serde::{Deserialize, Serialize};

use super::charts::{Budget, ChartSet, Charts};
use super::directory::{Directory, Entry, Names};
use super::loading::{Answer, Loading};
use super::marks::Figure;
use super::pool::Pool;
use crate::render::Page;
use crate::render::launches::Source;
use crate::render::places::Places;
use crate::render::profile::{Part, outline};
use crate::render::rows::{cells, figure, is_toolkits};
use crate::sass::profile::Profile;

#[derive(Serialize)]
pub struct Data<'a> {
    /// Worst first.
    kernels: Vec<Kernel<'a>>,
    families: &'a [Names],
    /// What each word under `from` means.
    sources: BTreeMap<&'static str, &'static str>,
    #[serde(flatten)]
    pools: Pools,
}

/// What kernels refer to by its index.
#[derive(Default, Serialize)]
struct Pools {
    places: Pool<String>,
    figures: Pool<Figures>,
    findings: Pool<Finding>,
    launches: Pool<Vec<Launch>>,
    loadings: Pool<Vec<Answer>>,
    outlines: Pool<Vec<Part>>,
    #[serde(flatten)]
    charts: Charts,
}

#[derive(Serialize)]
struct Kernel<'a> {
    id: &'a str,
    #[serde(flatten)]
    names: &'a Names,
    #[serde(skip_serializing_if = "Option::is_none")]
    family: Option<usize>,
    #[serde(skip_serializing_if = "Not::not")]
    toolkit: bool,
    place: usize,
    loading: usize,
    /// Worst first.
    rows: Vec<Row>,
}

/// A kernel on one architecture.
#[derive(Serialize)]
struct Row {
    figures: usize,
    #[serde(skip_serializing_if = "Not::not")]
    stub: bool,
    /// The gravest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    launches: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outline: Option<usize>,
}

/// As the terminal's table words them.
#[derive(Debug, Serialize)]
struct Figures {
    arch: String,
    registers: String,
    spill: String,
    stack: String,
    shared: String,
    block: String,
    from: String,
    occupancy: String,
    limit: String,
    /// `None` where the input gives too few figures.
    charts: Option<ChartSet>,
}

#[derive(Debug, Serialize)]
struct Finding {
    level: Level,
    rule: String,
    message: String,
    help: Option<String>,
    /// Those whose cells it marks.
    figures: Vec<Figure>,
}

#[derive(Debug, Serialize)]
struct Launch {
    place: String,
    block: String,
    grid: String,
    shared: String,
    occupancy: String,
    /// Whether the kernel's figures are those at this launch.
    judged: bool,
    charts: Option<ChartSet>,
}

struct Builder<'a> {
    page: &'a Page,
    places: &'a Places<'a>,
    loading: Loading<'a>,
    findings: HashMap<nvocc_core::Row<'a>, Vec<&'a report::Finding>>,
    changes: HashMap<nvocc_core::Row<'a>, &'a Change>,
    pools: Pools,
}

pub fn data<'a>(page: &'a Page, places: &'a Places<'a>, directory: &'a Directory<'a>) -> Data<'a> {
    let mut findings: HashMap<_, Vec<&report::Finding>> = HashMap::new();
    page.report.findings.iter().for_each(|finding| findings.entry(finding.row()).or_default().push(finding));
    findings.values_mut().for_each(|own| own.sort_by_key(|finding| Reverse(finding.level)));
    let changes = page.report.changes.iter().map(|change| (change.row(), change)).collect();

    let mut builder = Builder { page, places, loading: Loading::new(page), findings, changes, pools: Pools::default() };
    let kernels = directory.entries.iter().map(|entry| builder.kernel(entry)).collect();
    let sources = page.report.kernels.iter().filter_map(Source::of).map(Source::legend).collect();
    Data { kernels, families: &directory.families, sources, pools: builder.pools }
}

impl Finding {
    /// It stands below its kernel's name, so it does without that. Many kernels then share it.
    fn of(finding: &report::Finding, change: Option<&Change>) -> Self {
        let after_name = finding.message.strip_prefix('`').and_then(|rest| rest.split_once("` "));
        Self {
            level: finding.level,
            rule: finding.rule.clone(),
            message: after_name.map_or(finding.message.clone(), |(_, rest)| format!("This kernel {rest}")),
            help: finding.help.clone(),
            figures: Figure::of(finding, change),
        }
    }
}

impl<'a> Builder<'a> {
    fn kernel(&mut self, entry: &'a Entry<'a>) -> Kernel<'a> {
        let first = entry.rows[0];
        let file = first.file.as_ref().filter(|_| !is_toolkits(first));
        let place = self.places.at(&first.package, file.unwrap_or(&first.unit), file.and(first.line));
        Kernel {
            id: &entry.id,
            names: &entry.names,
            family: entry.family,
            toolkit: is_toolkits(first),
            place: self.pools.places.add(place.to_string()),
            loading: self.pools.loadings.add(self.loading.of(&entry.rows)),
            rows: entry.rows.iter().map(|kernel| self.row(kernel)).collect(),
        }
    }

    fn row(&mut self, kernel: &'a report::Kernel) -> Row {
        let [_, arch, registers, spill, stack, shared, block, from, occupancy, limit] = cells(String::new(), &[kernel]);
        let charts = self.charts(kernel, kernel.occupancy.as_ref());
        let figures = Figures { arch, registers, spill, stack, shared, block, from, occupancy, limit, charts };
        let launches: Vec<Launch> = kernel.launches.iter().map(|launch| self.launch(kernel, launch)).collect();
        let profile = kernel.profile.as_ref().and_then(|saved| Profile::deserialize(saved).ok());
        let change = self.changes.get(&kernel.row()).copied();
        let findings = self.findings.get(&kernel.row()).into_iter().flatten();
        Row {
            figures: self.pools.figures.add(figures),
            stub: kernel.body.is_some(),
            findings: findings.map(|finding| self.pools.findings.add(Finding::of(finding, change))).collect(),
            launches: (!launches.is_empty()).then(|| self.pools.launches.add(launches)),
            outline: profile.map(|profile| self.pools.outlines.add(outline(&profile))),
        }
    }

    fn charts(&mut self, kernel: &report::Kernel, at: Option<&Occupancy>) -> Option<ChartSet> {
        let (at, limits) = (at?, self.page.hardware.limits(kernel.arch?).ok()?);
        let model = at.shape(kernel.figures().model(limits)?);
        Some(self.pools.charts.add(&model, at.block_size, Budget::of(kernel, &model, at.block_size)))
    }

    fn launch(&mut self, kernel: &report::Kernel, launch: &report::Launch) -> Launch {
        let report::Launch { made, occupancy, runs, .. } = launch;
        let place = match (made.from, &made.file) {
            (LaunchFrom::Recorded, _) => format!("recorded on {}", made.gpu.as_deref().unwrap_or("a GPU")),
            (LaunchFrom::Pointer | LaunchFrom::Settings, _) => "through a pointer".to_owned(),
            (LaunchFrom::Site, Some(file)) => self.places.at(&kernel.package, file, made.line).to_string(),
            (LaunchFrom::Site, None) => "inside a library".to_owned(),
        };
        let doubt = match runs {
            Runs::Yes => "",
            Runs::Maybe => " (may run)",
            Runs::No => " (does not run)",
        };
        let sides = |sides: Option<Extent>| sides.map_or("unknown".to_owned(), |sides| sides.to_string());
        Launch {
            place: place + doubt,
            block: sides(made.block),
            grid: sides(made.grid),
            shared: made.dynamic_shared.map_or("unknown".to_owned(), |bytes| bytes.to_string()),
            occupancy: figure(occupancy.as_ref().map(Occupancy::shown)),
            judged: occupancy.is_some() && *occupancy == kernel.occupancy,
            charts: self.charts(kernel, occupancy.as_ref()),
        }
    }
}
