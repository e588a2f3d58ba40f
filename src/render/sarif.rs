//! SARIF 2.1.0, for code scanning.

use std::collections::HashMap;

use nvocc_core::report::Finding;
use nvocc_core::{Identity, Key, Rule, text};
use serde_json::{Value, json};

use super::Page;
use super::line_hash::LineHashes;
use super::places::{Place, Places};
use crate::rules;

/// GitHub shows 5,000 results of a run and refuses more than 25,000.
const MAX_RESULTS: usize = 5000;

fn location(Place { file, line, .. }: &Place) -> Value {
    let uri = super::percent_encoded(file);
    let artifact = match std::path::Path::new(file).is_absolute() {
        true => json!({ "uri": format!("file:///{}", uri.trim_start_matches('/')) }),
        false => json!({ "uri": uri, "uriBaseId": "%SRCROOT%" }),
    };
    json!({ "physicalLocation": { "artifactLocation": artifact, "region": { "startLine": line.unwrap_or(1).max(1) } } })
}

/// Brackets would make a link, and braces a placeholder.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn message(text: &str) -> Value {
    json!({ "text": escaped(text) })
}

/// Survives moved lines and checkouts, and changed figures.
fn fingerprint(finding: &Finding) -> String {
    let of_run = || Identity {
        package: finding.package.clone(),
        unit: finding.unit.clone().unwrap_or_default(),
        signature: finding.message.clone(),
        arch: finding.arch,
        variant: None,
    };
    let Identity { package, unit, variant, signature, arch } = finding.identity().unwrap_or_else(of_run);
    let parts = [package.unwrap_or_default(), unit, signature, arch.map(|arch| arch.to_string()).unwrap_or_default()];
    Key::of(finding.rule.as_bytes()).with_all(parts.into_iter().chain(variant)).hex()
}

/// The message and the related locations. GitHub shows only those that the message links to.
fn described(places: &Places<'_>, finding: &Finding) -> (Value, Vec<Value>) {
    let headline = finding.arch.map_or(finding.message.clone(), |arch| format!("{} ({arch})", finding.message));
    let mut lines = vec![escaped(&text::one_line(&headline))];
    lines.extend(finding.help.as_ref().map(|help| format!("Help: {}", escaped(&text::one_line(help)))));
    let reason = finding.budget.as_ref().and_then(|budget| budget.reason.as_ref());
    let mut related = Vec::new();
    for (label, place, remark) in [("Launch", places.launch(finding), None), ("Budget", places.budget(finding), reason)]
    {
        let Some(place) = place else { continue };
        let id = related.len() + 1;
        let remark = remark.map(|remark| format!(" ({})", escaped(&text::one_line(remark)))).unwrap_or_default();
        lines.push(format!("{label}: [{}]({id}){remark}", escaped(&text::one_line(&place.to_string()))));
        let mut location = location(&place);
        (location["id"], location["message"]) = (id.into(), message(&format!("the {}", label.to_lowercase())));
        related.push(location);
    }
    (json!({ "text": lines.join("\n") }), related)
}

fn results(page: &Page, findings: &[&Finding]) -> Vec<Value> {
    let places = Places::new(page, &page.repository);
    let (mut repeats, mut hashes) = (HashMap::new(), LineHashes::default());
    let mut results = Vec::new();
    for finding in findings {
        let place = places.primary(finding).unwrap_or_else(|| places.of_run());
        let fingerprint = fingerprint(finding);
        let repeat = repeats.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        let mut fingerprints = json!({ "nvocc/v1": format!("{fingerprint}:{repeat}") });
        if let Some(hash) = hashes.at(&place.path, place.line.unwrap_or(1).max(1)) {
            fingerprints["primaryLocationLineHash"] = hash.into();
        }
        let (message, related) = described(&places, finding);
        results.push(json!({
            "ruleId": finding.rule,
            "level": finding.level,
            "message": message,
            "locations": [location(&place)],
            "relatedLocations": related,
            "partialFingerprints": fingerprints,
        }));
    }
    results
}

/// GitHub shows `help` beside each alert.
fn descriptor(rule: Rule) -> Value {
    let (summary, entry) = (json!({ "text": rules::summary(rule) }), rules::entry(rule));
    json!({
        "id": rule.name(),
        "shortDescription": summary,
        "fullDescription": summary,
        "help": { "text": format!("`cargo nvocc explain {rule}` gives an example and its fix."), "markdown": entry },
        "helpUri": rules::link(rule),
        "defaultConfiguration": { "level": rule.default_level() },
    })
}

pub fn render(page: &Page) -> Value {
    let mut findings: Vec<&Finding> = page.report.findings.iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    let results = results(page, &findings[..findings.len().min(MAX_RESULTS)]);
    let failures = page.report.failures.iter().map(|failure| text::shorten(&failure.to_string(), 4000));
    let failures = failures.map(|text| json!({ "level": "error", "message": message(&text) }));
    let cut = (findings.len() > MAX_RESULTS).then(|| json!({ "level": "warning", "message": message(&format!("only the gravest {MAX_RESULTS} of {} findings are listed", findings.len())) }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "cargo-nvocc", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": Rule::all().map(descriptor).collect::<Vec<_>>() } },
            "invocations": [{ "executionSuccessful": page.report.failures.is_empty(), "toolExecutionNotifications": failures.chain(cut).collect::<Vec<_>>() }],
            "results": results,
        }],
    })
}
