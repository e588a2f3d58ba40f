//! The calculator.

use serde_json::json;

use crate::support::*;

fn calc(arguments: &str) -> serde_json::Value {
    Project::new().set("NVCC", "/nonexistent").json(&format!("calc {arguments}"), 0)
}

#[test]
fn it_answers_forwards() {
    let answer = calc("--gpu a100 --registers 52 --block-size 16x16 --grid 1000");
    assert_eq!(
        (&answer["blocks_per_sm"], &answer["percent"], &answer["limiters"], &answer["smallest_full_grid"]),
        (&json!(4), &json!(50.0), &json!(["registers"]), &json!(432))
    );
    assert_eq!(
        (&answer["next_step"]["free_registers"], &answer["headroom"]["registers"], &answer["probably_enough"]),
        (&json!(4), &json!(12), &json!(true))
    );
    assert_eq!((&answer["waves"]["waves"], &answer["waves"]["blocks_in_last_wave"]), (&json!(3), &json!(136)));
    assert_eq!(calc("--arch 89 --registers 162 --block-size 404")["blocks_per_sm"], 0);
    assert_eq!(calc("--arch 120 --registers 32 --block-size 64 --barriers 2")["limiters"], json!(["barriers"]));
    assert_eq!(calc("--arch 90 --registers 32 --block-size 64 --dynamic-shared 4096 --carveout 0")["blocks_per_sm"], 1);
    Project::new()
        .run("calc --arch 80 --registers 92 --block-size 224")
        .exits(0)
        .says("65536 / 3072 = 21 warps, rounded down to 20")
        .says("<- here");
    Project::new()
        .run("calc --gpu 'GTX 260' --registers 63 --block-size 192 --format html")
        .exits(0)
        .says("about 6 warps hide");
}

#[test]
fn it_answers_backwards() {
    assert_eq!(
        calc("--arch 80 --block-size 128 --want-occupancy 75")["wanted"],
        json!({ "blocks_per_sm": 12, "registers": 40, "shared": 12928 })
    );
    assert_eq!(calc("--arch 12 --block-size 512")["wanted"]["registers"], 32);
    assert!(calc("--arch 86 --block-size 32 --want-occupancy 100")["wanted"].is_null());
}

#[test]
fn gpus_are_found_as_people_write_them() {
    let gpu = |arguments: &str| {
        let answer = calc(&format!("--registers 16 {arguments}"));
        format!("{} {}", answer["arch"].as_str().unwrap(), answer["sms"])
    };
    for (name, expected) in [
        ("4090", "sm_89 128"),
        ("NVIDIA H100 80GB HBM3", "sm_90 132"),
        ("A100-PCIE-40GB", "sm_80 108"),
        ("h100 pcie", "sm_90 114"),
        ("GeForce 320M", "sm_12 6"),
        ("gtx260", "sm_13 24"),
        ("Jetson Orin Nano", "sm_87 8"),
    ] {
        assert_eq!(gpu(&format!("--gpu '{name}'")), expected, "{name}");
    }
    for (file, expected) in [
        ("cuda2.txt", "sm_13 27"),
        ("cuda3.txt", "sm_12 6"),
        ("cuda12.txt", "sm_86 68"),
        ("cuda12.txt --device 1", "sm_75 40"),
    ] {
        assert_eq!(gpu(&format!("--device-query {}", data(&format!("device-query/{file}")))), expected);
    }
    let pasted =
        std::fs::read_to_string(data("device-query/cuda12.txt")).unwrap().replace('\n', " ").replace("  ", "\u{a0}");
    assert_eq!(cargo_nvocc::calc::device_query::parse(&pasted).unwrap().len(), 2);
    Project::new().run("calc --gpu 'RTX 4095' --registers 32").exits(2).says("RTX 4090");
    Project::new().run("calc --arch 85 --registers 32").exits(2).says("sm_86");
    Project::with(&[("q.txt", "nothing")])
        .run("calc --device-query q.txt --registers 32")
        .exits(2)
        .says("whole output of deviceQuery");
}
