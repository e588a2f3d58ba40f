//! JUnit XML: one test case for each kernel on each architecture.

use std::collections::{BTreeMap, HashMap};

use super::{Page, full_text};
use crate::engine::report::Finding;
use crate::engine::text;

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' | '\n' => format!("&#{};", u32::from(c)),
        // XML cannot hold these at all.
        c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => " ".to_owned(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

#[derive(Default)]
struct Suite {
    cases: String,
    names: HashMap<String, usize>,
    counts: [usize; 3],
}

impl Suite {
    fn case(&mut self, class: &str, name: &str, body: &str) {
        // Readers keep only the first of two cases with one name.
        let repeat = *self.names.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let name = if repeat > 1 { format!("{name} #{repeat}") } else { name.to_owned() };
        self.cases += &format!(
            "    <testcase classname=\"{}\" name=\"{}\" time=\"0\">{body}</testcase>\n",
            escaped(class),
            escaped(&name)
        );
        for (count, applies) in
            self.counts.iter_mut().zip([true, body.starts_with("<failure"), body.starts_with("<error")])
        {
            *count += usize::from(applies);
        }
    }
}

fn body(page: &Page, findings: &[&Finding]) -> String {
    let (failing, others): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().partition(|finding| page.fails(finding.level));
    let listed = |findings: &[&Finding]| {
        escaped(&text::join(
            findings.iter().map(|finding| {
                full_text(&format!("{}[{}]: {}", finding.level, finding.rule, finding.message), finding)
            }),
            "\n",
        ))
    };
    let failure = failing.first().map(|first| {
        format!(
            "<failure type=\"{}\" message=\"{}\">{}</failure>",
            escaped(&first.rule),
            escaped(&first.message),
            listed(&failing)
        )
    });
    failure.unwrap_or_default()
        + &if others.is_empty() { String::new() } else { format!("<system-out>{}</system-out>", listed(&others)) }
}

pub fn render(page: &Page) -> String {
    let report = &page.report;
    let mut by_kernel: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    report.findings.iter().for_each(|finding| by_kernel.entry(finding.key()).or_default().push(finding));
    let mut suites: BTreeMap<String, Suite> = BTreeMap::new();
    let class =
        |package: Option<&str>, unit: &str| package.map_or(unit.to_owned(), |package| format!("{package}: {unit}"));
    for kernel in &report.kernels {
        let class = class(kernel.package.as_deref(), &kernel.unit);
        let name = format!("{} ({})", text::shorten(&kernel.name, 200), super::overview::figure(kernel.arch));
        suites.entry(class.clone()).or_default().case(
            &class,
            &name,
            &body(page, &by_kernel.remove(&kernel.key()).unwrap_or_default()),
        );
    }
    for finding in by_kernel.into_values().flatten() {
        suites.entry("config".to_owned()).or_default().case("config", &finding.rule, &body(page, &[finding]));
    }
    for failure in &report.failures {
        let class = class(failure.package.as_deref(), failure.unit.as_deref().unwrap_or("check"));
        let body =
            format!("<error type=\"not-measured\" message=\"not measured\">{}</error>", escaped(&failure.to_string()));
        suites.entry(class.clone()).or_default().case(&class, "measure", &body);
    }
    let counts = |[tests, failures, errors]: [usize; 3]| {
        format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\"")
    };
    let totals = [0, 1, 2].map(|at| suites.values().map(|suite| suite.counts[at]).sum());
    let suites: String = suites
        .iter()
        .map(|(name, suite)| {
            format!(
                "  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n",
                escaped(name),
                counts(suite.counts),
                suite.cases
            )
        })
        .collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cargo-nvocc\" {}>\n{suites}</testsuites>\n",
        counts(totals)
    )
}
