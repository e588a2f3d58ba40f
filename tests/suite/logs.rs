//! Saved logs, read with no toolkit.

use crate::support::*;

fn without_toolkit() -> Project {
    let mut project = Project::new();
    project.set("NVCC", "/nonexistent/nvcc");
    project
}

#[test]
fn every_known_form_gives_its_figures() {
    let (project, table) = (without_toolkit(), std::fs::read_to_string(data("logs/expected.tsv")).unwrap());
    let mut expected: std::collections::BTreeMap<&str, Vec<String>> = Default::default();
    for (file, row) in table.lines().skip(1).filter_map(|line| line.split_once('\t')) {
        expected
            .entry(file)
            .or_default()
            .push(row.split('\t').map(|cell| if cell == "-" { "null" } else { cell }).collect::<Vec<_>>().join(" "));
    }
    assert!(expected.len() > 30);
    for (file, mut rows) in expected {
        let report = serde_json::from_str(
            &project.run(&format!("check --format json {}", data(&format!("logs/{file}")))).stdout,
        )
        .unwrap();
        rows.sort();
        assert_eq!(
            figures(&report, "symbol arch registers static_shared stack spill_stores spill_loads"),
            rows,
            "{file}"
        );
    }
}

#[test]
fn prefixes_encodings_and_repeats_change_nothing() {
    let (project, clean) = (without_toolkit(), std::fs::read_to_string(data("logs/classic-multi-arch.log")).unwrap());
    let prefixed = |prefix: &str, end: &str| {
        clean.lines().map(|line| format!("{prefix}{line}{end}")).collect::<String>().into_bytes()
    };
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let forms = [
        prefixed("2026-01-02T03:04:05.678Z ", "\n"),
        prefixed("#12 3.456 ", "\n"),
        prefixed("  3>", "\r\n"),
        prefixed("warning: demo@0.1.0: ", "\r"),
        prefixed("\x1b[1;33m", "\x1b[0m\n"),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"\xff\x00\x93 junk\n", clean.as_bytes()].concat(),
        clean.repeat(3).into_bytes(),
        clean.replace(' ', "\u{a0}").into_bytes(),
    ];
    project.write("log", &clean);
    let expected = project.json("check log", 0);
    for form in forms {
        project.write("log", &form);
        assert_eq!(project.json("check log", 0), expected, "{}", String::from_utf8_lossy(&form));
    }
    assert!(project.sh("$NVOCC check - < log").stdout.contains("assign_cell"));
}

#[test]
fn arch_fills_in_or_filters() {
    let project = without_toolkit();
    assert_eq!(
        figures(&project.json(&format!("check --arch 13 {}", data("logs/cuda2-no-arch.log")), 0), "arch"),
        ["sm_13"]
    );
    assert_eq!(
        figures(&project.json(&format!("check --arch 70 {}", data("logs/classic-multi-arch.log")), 0), "registers"),
        ["56"]
    );
    project
        .run(&format!("check --arch 90 {}", data("logs/classic-multi-arch.log")))
        .exits(2)
        .says("only for sm_52, sm_70");
}

#[test]
fn what_a_log_cannot_tell_never_passes_a_budget() {
    let project = without_toolkit();
    project.write("nvocc.toml", "[[budget]]\nmax-registers = 255");
    let report = project.json(&format!("check {}", data("logs/interleaved-parallel.log")), 1);
    assert_eq!(findings(&report).iter().filter(|finding| *finding == "error unknown-figure").count(), 2);
    project.run(&format!("check {}", data("logs/error-regcount.log"))).exits(2).says("max regcount");
    project.run(&format!("check {}", data("logs/error-shared-then-record.log"))).exits(1).says("cannot-launch");
    project.write("quiet.log", "Compiling demo v0.1.0\n");
    project.run("check quiet.log").exits(2).says("-Xptxas -v");
}

#[test]
fn callees_and_remarks_are_attributed() {
    let project = without_toolkit();
    let report = project.json(&format!("check {}", data("logs/device-functions-after.log")), 0);
    assert_eq!(figures(&report, "name spill_stores callee_spill_stores"), ["pack_bits 0 0", "score_pair 0 12"]);
    for (file, rule) in [
        ("wgmma-serialized", "compiler-note"),
        ("setmaxnreg-ignored", "compiler-note"),
        ("launch-bounds-ignored", "compiler-note"),
        ("stack-undetermined", "unbounded-stack"),
    ] {
        project.run(&format!("check {}", data(&format!("logs/{file}.log")))).exits(0).says(&format!("warning[{rule}]"));
    }
}

#[test]
fn an_amount_in_parts_is_their_sum() {
    let project = without_toolkit();
    for (parts, sum) in [("28+16", "44"), ("28+16+4", "48")] {
        project.write("k.log", log("k", 80, 32, 0, 777).replace("777", parts));
        assert_eq!(figures(&project.json("k.log", 0), "static_shared"), [sum]);
    }
}
