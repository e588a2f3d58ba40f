//! Files that users stored with a released version must open whole. Never edit a sample; add a folder.

use nvocc_engine::stored;
use serde_json::Value;

use crate::support::*;

fn entries(project: &Project) -> Value {
    serde_json::from_str::<Value>(&project.read("nvocc-baseline.json")).unwrap()["kernels"].take()
}

/// Objects may have gained fields.
#[track_caller]
fn assert_kept(old: &Value, new: &Value) {
    match (old, new) {
        (Value::Object(fields), _) => fields.iter().for_each(|(key, value)| assert_kept(value, &new[key])),
        (Value::Array(olds), Value::Array(news)) if olds.len() == news.len() => {
            olds.iter().zip(news).for_each(|(old, new)| assert_kept(old, new));
        }
        _ => assert_eq!(old, new),
    }
}

#[test]
fn version_1_files_still_open() {
    let project = Project::new();
    project.sh(&format!("cp {}/* .", data("v1")));
    let stored: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    let (report, baseline) = (project.json("check report.json", 0), entries(&project));
    assert_kept(&stored["kernels"], &report["kernels"]);
    assert_eq!((list(&report, "kernels").len(), &report["excused"], list(&report, "changes").len()), (4, &2.into(), 0));
    project.run("baseline report.json").exits(0);
    assert_kept(&baseline, &entries(&project));
    project.sh("rm nvocc.toml nvocc-baseline.json");
    assert_eq!(findings(&project.json("check report.json", 1)), findings(&stored));
    project.write("report.json", project.read("report.json").replace("\"schema_version\": 1", "\"schema_version\": 2"));
    project.run("check report.json").exits(2).says("from a newer version");
}

#[test]
fn a_version_1_baseline_keeps_its_numbered_namesakes_and_its_flag() {
    let line = |unit: &str, registers: u32, occupancy: u32| {
        format!(
            r#"{{"unit":"{unit}","kernel":"k","arch":"sm_80","registers":{registers},"occupancy":{occupancy},"block_size":256,
            "block_size_from_flag":true,"blocks":4,"spill_stores":0,"spill_loads":0,"stack":0,"static_shared":0}}"#
        )
    };
    let baseline =
        format!(r#"{{"baseline_version":1,"kernels":[{},{}]}}"#, line("k.log", 32, 100), line("k.log#2", 64, 50));
    let project = Project::with(&[("nvocc-baseline.json", &baseline)]);
    for (registers, code) in [([32, 64], 0), ([64, 32], 0), ([32, 72], 1), ([40, 64], 1)] {
        project.write("k.log", registers.map(|count| log("k", 80, count, 0, 0)).concat());
        project.run("k.log --block-size 256 --deny-warnings").exits(code);
    }
}

#[test]
fn a_version_2_baseline_still_opens() {
    let project = Project::new();
    project.sh(&format!("cp {}/* .", data("v2")));
    let (report, baseline) = (project.json("check report.json", 0), entries(&project));
    assert_eq!((&report["excused"], list(&report, "changes").len()), (&1.into(), 0));
    project.run("baseline report.json").exits(0);
    assert_kept(&baseline, &entries(&project));
}

#[test]
fn a_version_2_baseline_still_says_that_a_build_wrote_it() {
    let baseline = stored::baseline::load(data("v2/built-baseline.json").as_ref()).unwrap().unwrap();
    assert_eq!((baseline.entries.len(), Vec::from_iter(baseline.built)), (2, vec!["sample".to_owned()]));
}

#[test]
fn a_version_2_baseline_keeps_its_flags_and_launches() {
    let (project, sample) = (Project::new(), data("v2/launches-baseline.json"));
    let baseline = stored::baseline::load(sample.as_ref()).unwrap().unwrap();
    stored::baseline::save(baseline, &project.dir.join("nvocc-baseline.json")).unwrap();
    let stored: Value = serde_json::from_str(&std::fs::read_to_string(sample).unwrap()).unwrap();
    assert_kept(&stored["kernels"], &entries(&project));
}

#[test]
fn a_version_3_baseline_keeps_the_entries_of_each_set_of_features() {
    let project = Project::new();
    project.sh(&format!("cp -r {}/* . && mv manifest.toml Cargo.toml", data("v3")));
    let baseline = entries(&project);
    for features in ["", "--features large"] {
        let report = project.json(&format!("check {features}"), 0);
        assert_eq!((list(&report, "changes").len(), findings(&report)), (0, Vec::new()), "{features}");
        project.run(&format!("baseline {features}")).exits(0);
    }
    let stored = |entries: &Value| {
        figures(&serde_json::json!({"kernels": entries}), "kernel features static_shared computed_launches")
    };
    assert_eq!(stored(&entries(&project)), stored(&baseline));
    assert_eq!(kernel(&project.json("check", 0), "finish")["launches"][0]["one_block"], true);
}

#[test]
fn simulated_launches_keep_their_host_code_and_a_report_its_refusals() {
    let project = Project::new();
    project.sh(&format!("cp {}/* .", data("v4")));
    let (saved, report) =
        (serde_json::from_str::<Value>(&project.read("report.json")).unwrap(), project.json("check report.json", 1));
    assert_kept(&saved["run"], &report["run"]);
    assert_kept(&saved["refusals"], &report["refusals"]);
    project.run("check --deny-warnings").exits(0);
    project.write("k.cu", project.read("k.cu").replace("/ 4", "/ 2"));
    project.run("check --deny-warnings").exits(1).says("k.cu has changed since the launches of `step` were simulated");
}

#[test]
fn a_baseline_and_a_report_keep_what_was_read_in_machine_code() {
    let project = Project::new();
    project.sh(&format!("cp {}/* .", data("v5")));
    let (saved, baseline) = (serde_json::from_str::<Value>(&project.read("report.json")).unwrap(), entries(&project));
    let report = project.json("check report.json", 0);
    assert_kept(&saved["kernels"], &report["kernels"]);
    assert_eq!(report["excused"], 1);
    project.run("baseline report.json").exits(0);
    assert_kept(&baseline, &entries(&project));

    project.write(
        "report.json",
        project.read("report.json").replace("\"barrier\"", "\"fp64\"").replace("\"digest\": \"", "\"digest\": \"0"),
    );
    project.run("check report.json").exits(1).says("worse machine code than its baseline: FP64 0 -> 1");
}
