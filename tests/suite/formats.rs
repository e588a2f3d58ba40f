//! Every output format, with hostile text and at size.

use serde_json::Value;

use crate::support::*;

const HOSTILE: &str = "</script><img src=x onerror=document.title=1>|`*_&\"[a](b)%0A\n::error::x\x1b[31m";

pub fn hostile_project() -> Project {
    let reason = serde_json::to_string(HOSTILE).unwrap();
    let project = Project::with(&[
        ("a,b:c <i>.log", &log("k<b>|x&y", 80, 64, 0, 0)),
        ("nvocc.toml", &format!("[[budget]]\nmax-registers = 32\nmin-occupancy = 25\nreason = {reason}")),
    ]);
    project.run("check 'a,b:c <i>.log' --format json=r.json --format markdown=r.md --format sarif=r.sarif --format junit=r.xml --format html=r.html --format human=r.txt").exits(1);
    project
}

#[test]
fn users_text_stays_text() {
    let mut project = hostile_project();
    assert_eq!(
        serde_json::from_str::<Value>(&project.read("r.json")).unwrap()["findings"][0]["budget"]["reason"],
        HOSTILE
    );
    assert!(!project.read("r.txt").contains('\x1b') && !project.read("r.txt").contains("\n::"));
    assert!(!project.read("r.html").contains("<img") && !project.read("r.html").contains("<b>|"));

    let markdown = project.read("r.md");
    let outside_code: String = markdown.replace("\\`", "").split('`').step_by(2).collect();
    assert!(!markdown.contains('\x1b') && !markdown.contains("[a](b)") && !markdown.contains("<img"), "{markdown}");
    assert!(!outside_code.contains("<i>") && !markdown.contains("<b>"), "{markdown}");
    let cells = |line: &str| line.replace("\\|", "").matches('|').count();
    let rows: Vec<usize> = markdown.lines().filter(|line| line.starts_with('|')).map(cells).collect();
    assert_eq!(rows, [11; 3], "{markdown}");

    let xml = project.read("r.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(
        (failure.parent().unwrap().attribute("name"), document.root_element().attribute("failures")),
        (Some("k<b>|x&y (sm_80)"), Some("1"))
    );

    let annotations =
        project.set("GITHUB_STEP_SUMMARY", "summary.md").run("check r.json --format github").exits(1).stdout;
    assert!(
        annotations.starts_with("::error file=a%2Cb%3Ac <i>.log,title=max-registers::")
            && annotations.lines().count() == 2
            && annotations.contains("%250A"),
        "{annotations}"
    );
    assert_eq!(project.read("summary.md"), markdown);
}

#[test]
fn sarif_points_at_the_line_and_keeps_its_fingerprints() {
    let project = Project::with(&[
        ("my kernels/k.cu", &heavy("k", 50, "")),
        ("nvocc.toml", "archs = 80\n[[budget]]\nmax-registers = 32"),
    ]);
    let result = || {
        serde_json::from_str::<Value>(&project.run("--format sarif").exits(1).stdout).unwrap()["runs"][0]["results"][0]
            .clone()
    };
    let before = result();
    project.write("my kernels/k.cu", format!("\n\n{}", heavy("k", 50, "")));
    let after = result();
    let place = &after["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"], &after["level"]),
        (&"my%20kernels/k.cu".into(), &3.into(), &"error".into())
    );
    assert_eq!(before["partialFingerprints"], after["partialFingerprints"]);
    project.run("--format github").exits(1).says("file=my kernels/k.cu,line=3,");

    // GitHub's fingerprint follows the text from that line on, and ours the kernel.
    project.write("my kernels/k.cu", heavy("k", 60, ""));
    let [before, edited] = [before, result()].map(|result| result["partialFingerprints"].clone());
    assert_eq!(before["nvocc/v1"], edited["nvocc/v1"]);
    assert_ne!(before["primaryLocationLineHash"], edited["primaryLocationLineHash"]);
}

fn large_project() -> Project {
    let kernels: String = (0..1500)
        .flat_map(|index| {
            [80, 90].map(|arch| {
                log(&format!("kernel_{index}_{}", "é".repeat(60)), arch, 33 + index % 200, index % 7, index * 16)
            })
        })
        .collect();
    Project::with(&[
        ("k.log", &kernels),
        ("nvocc.toml", "[[budget]]\nblock-size = 128\nmax-registers = 32\nmin-occupancy = 50"),
    ])
}

#[test]
fn size_limits_hold() {
    let project = large_project();
    let output = |format| project.run(&format!("k.log --all --format {format}")).exits(1).stdout;
    assert!(output("markdown").len() < 65_536 && output("markdown").contains("more rows are left out"));
    assert_eq!(output("github").matches("::error ").count(), 10);
    assert_eq!(list(&serde_json::from_str::<Value>(&output("sarif")).unwrap()["runs"][0], "results").len(), 5000);
    project.run("k.log --format json --format sarif").exits(2).says("same place");
}
