//! Files that users stored with a released version must open whole. Never edit a sample; add a folder.

use crate::support::*;

#[test]
fn version_1_files_still_open() {
    let project = Project::new();
    project.sh(&format!("cp {}/* .", data("v1")));
    let stored: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    let (report, baseline) = (project.json("check report.json", 0), project.read("nvocc-baseline.json"));
    for (old, new) in list(&stored, "kernels").iter().zip(list(&report, "kernels")) {
        assert!(old.as_object().unwrap().iter().all(|(key, value)| new[key] == *value), "{old} became {new}");
    }
    assert_eq!((list(&report, "kernels").len(), &report["excused"], list(&report, "changes").len()), (4, &2.into(), 0));
    project.run("baseline report.json").exits(0);
    assert_eq!(project.read("nvocc-baseline.json"), baseline);
    project.sh("rm nvocc.toml nvocc-baseline.json");
    assert_eq!(findings(&project.json("check report.json", 1)), findings(&stored));
    project.write("report.json", project.read("report.json").replace("\"schema_version\": 1", "\"schema_version\": 2"));
    project.run("check report.json").exits(2).says("newer cargo-nvocc");
}
