//! JUnit XML: one test case for each kernel on each architecture.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nvocc_core::report::Finding;
use nvocc_core::text;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Page;
use super::labels::shorten_apart;
use super::places::Places;
use super::rows::{figure, with_variant};
use crate::{Result, error};

/// By class, which is also the suite's name.
#[derive(Default)]
struct Suites {
    suites: BTreeMap<String, TestSuite>,
    names: HashMap<(String, String), usize>,
}

impl Suites {
    fn add(&mut self, class: &str, name: &str, (status, remarks): Outcome) {
        // Readers keep only the first of two cases with one name.
        let repeat = self.names.entry((class.to_owned(), name.to_owned())).or_default();
        *repeat += 1;
        let mut case = TestCase::new(if *repeat > 1 { format!("{name} #{repeat}") } else { name.to_owned() }, status);
        case.set_classname(class).set_time(Duration::ZERO);
        if !remarks.is_empty() {
            case.set_system_out(remarks);
        }
        self.suites.entry(class.to_owned()).or_insert_with(|| TestSuite::new(class)).add_test_case(case);
    }
}

/// A status, and the findings that do not fail the case.
type Outcome = (TestCaseStatus, String);

fn outcome(page: &Page, places: &Places<'_>, findings: &[&Finding]) -> Outcome {
    let (failing, others): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().partition(|finding| page.fails(finding.level));
    let describe = |finding: &&Finding| {
        let place = text::if_any("", places.subject(finding), ": ");
        places.full_text(&format!("{place}{}[{}]: {}", finding.level, finding.rule, finding.message), finding)
    };
    let mut status = TestCaseStatus::success();
    if let Some(first) = failing.first() {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_type(&first.rule).set_message(&first.message);
        status.set_description(text::join(failing.iter().map(describe), "\n"));
    }
    (status, text::join(others.iter().map(describe), "\n"))
}

pub fn render(page: &Page) -> Result<String> {
    let (report, mut suites) = (&page.report, Suites::default());
    let places = Places::new(page, &page.repository);
    let mut by_kernel: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    report.findings.iter().for_each(|finding| by_kernel.entry(finding.row()).or_default().push(finding));
    let class = |package: &Option<String>, unit: &str| {
        package.as_ref().map_or(unit.to_owned(), |package| format!("{package}: {unit}"))
    };
    let names: Vec<String> = report.kernels.iter().map(|kernel| kernel.name.clone()).collect();
    for (kernel, label) in report.kernels.iter().zip(shorten_apart(&names, 200)) {
        let name = format!("{} ({})", with_variant(&label, &kernel.variant), figure(kernel.arch));
        let findings = by_kernel.remove(&kernel.row()).unwrap_or_default();
        suites.add(&class(&kernel.package, &kernel.unit), &name, outcome(page, &places, &findings));
    }
    for finding in by_kernel.into_values().flatten() {
        suites.add("config", &finding.rule, outcome(page, &places, &[finding]));
    }
    for failure in &report.failures {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type("not-measured").set_message("not measured").set_description(failure.to_string());
        let unit = failure.unit.as_deref().unwrap_or("check");
        suites.add(&class(&failure.package, unit), "measure", (status, String::new()));
    }
    let mut document = quick_junit::Report::new("cargo-nvocc");
    document.add_test_suites(suites.suites.into_values());
    document.to_string().map_err(|problem| error!("cannot write JUnit XML: {problem}"))
}
