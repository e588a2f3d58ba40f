//! The calculator.

use nvocc_core::gpus;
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

/// The output on one line, wherever it was wrapped.
fn prose(arguments: &str) -> String {
    let printed = Project::new().run(&format!("calc {arguments}")).exits(0).stdout;
    printed.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn clusters_are_exact_only_where_the_layout_is_known() {
    let kernel = "--registers 168 --block-size 384 --cluster-size 2x2";
    for (gpu, clusters, exact) in [
        ("--gpu H100", json!(30), json!(true)),
        ("--gpu H200", json!(30), json!(true)),
        ("--gpu H800", json!(33), json!(false)),
        ("--gpu H100 --sms 60", json!(15), json!(false)),
        ("--arch 90", json!(null), json!(null)),
        ("--gpu A100", json!(0), json!(true)),
    ] {
        let answer = calc(&format!("{gpu} {kernel}"));
        assert_eq!((&answer["clusters"], &answer["clusters_exact"]), (&clusters, &exact), "{gpu}");
    }
    assert!(prose(&format!("--gpu H800 {kernel}")).contains("at most 33 clusters"));
    // Without clusters, 128 blocks would be one wave.
    let answer = calc(&format!("--gpu H100 {kernel} --grid 64x2"));
    assert_eq!((&answer["smallest_full_grid"], &answer["waves"]["waves"]), (&json!(120), &json!(2)));
    assert_eq!(calc(&format!("--gpu H100 {kernel} --cooperative"))["largest_cooperative_grid"], 120);
    assert_eq!(gpus::gpc_layout("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 60), None);
    assert_eq!(gpus::gpc_layout("NVIDIA H100 NVL", 132), None);
}

#[test]
fn a_launch_that_cannot_start_is_an_answer() {
    for (arguments, why) in [
        ("--arch 90 --block-size 1x1x85", "85 threads along z, and the limit is 64"),
        ("--arch 90 --registers 72 --block-size 1024", "at most 896 threads"),
        ("--gpu A100 --registers 32 --grid 1x65536", "65536 blocks along y"),
        ("--arch 90 --stack 600000", "passes the 524288"),
        ("--gpu 3090 --registers 128 --block-size 256 --cooperative --grid 165", "no more than 164"),
        ("--gpu H100 --registers 32 --cluster-size 4 --grid 10", "does not divide"),
        (
            "--gpu H100 --registers 4294967295 --block-size 4294967295 --cluster-size 4294967295x99 --cooperative",
            "limit of 16",
        ),
    ] {
        let (printed, answer) = (prose(arguments), calc(arguments));
        assert!(printed.contains("cannot launch") && printed.contains(why), "{printed}");
        assert_eq!((&answer["can_launch"], &answer["waves"]), (&json!(false), &json!(null)), "{arguments}");
    }
    assert!(prose("--gpu 3090 --registers 128 --block-size 256 --cooperative --grid 164").contains("164 fits"));
    let answer = calc("--gpu H100 --registers 32 --cluster-size 16");
    assert_eq!((&answer["can_launch"], &answer["obstacles"][0]["depends_on"]), (&json!(true), &json!("opt-in")));
    for bad in ["--cluster-size 0", "--grid 1x2x3x4", "--grid 4294967295x4294967295x9", "--stack lots"] {
        Project::new().run(&format!("calc --gpu H100 --registers 32 {bad}")).exits(2);
    }
}

#[test]
fn a_stack_is_reserved_for_every_thread_that_the_gpu_can_hold() {
    assert_eq!(calc("--gpu H100 --registers 255 --stack 5KiB")["stack_reserved"], 4096 * 270_336);
    assert_eq!(calc("--gpu H100 --stack 1000")["stack_reserved"], 0);
    assert!(prose("--arch 86 --stack 2KiB").contains("each SM reserves 1.5 MiB"));
}

#[test]
fn a_name_means_one_part() {
    for part in gpus::all() {
        assert_eq!(gpus::named(part.name).unwrap().name, part.name);
    }
    for (name, sms) in [
        ("NVIDIA GeForce RTX 2060 12GB", 34),
        ("RTX 2060 6 GB", 30),
        ("rtx 3050 6g", 18),
        ("GTX 1050 3GB", 6),
        ("NVIDIA GeForce RTX 3050 6GB Laptop GPU", 20),
        ("RTX 4090 Mobile", 76),
        ("GeForce GTX 1070 with Max-Q Design", 16),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 188),
        ("NVIDIA RTX 4000 Ada Generation Laptop GPU", 58),
        ("4090D", 114),
        ("rtx4070ti super", 66),
        ("NVIDIA H800 PCIe", 114),
        ("NVIDIA A800-SXM4-80GB", 108),
        ("Tesla V100-SXM2-16GB", 80),
        ("NVIDIA GH200 144G HBM3e", 132),
        ("NVIDIA H20-3e", 78),
        ("NVIDIA B300 SXM6 AC", 148),
        ("NVIDIA GB200", 152),
        ("NVIDIA A10G", 80),
    ] {
        assert_eq!(gpus::named(name).map(|part| part.sms).ok(), Some(sms), "{name}");
    }
    for (name, candidate) in [
        ("H100 80GB", "H100 PCIe (114 SMs)"),
        ("H100 94GB", "H100 NVL"),
        ("H100 PCIe 96GB", "H100 PCIe"),
        ("RTX 3060 6GB", "RTX 3060 Laptop"),
        ("RTX 3090 Laptop", "RTX 3090"),
        ("RTX 4050", "RTX 4050 Laptop"),
        ("RTX 3080 Super", "RTX 3080"),
        ("RTX 6000", "Quadro RTX 6000"),
        ("Orin", "Jetson Orin NX"),
        ("Titan", "Titan V"),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "--sms"),
        ("", "--list-gpus"),
    ] {
        Project::new().run(&format!("calc --gpu '{name}' --registers 32")).exits(2).says(candidate);
    }
    Project::new().run("calc --gpu 'RTX 2060' --registers 32").exits(0).says("RTX 2060 12GB (34 SMs)");
    Project::new().run("calc --gpu 'RTX 2060 6GB' --registers 32").exits(0).omits("12GB");
}

#[test]
fn the_rules_know_the_smallest_and_largest_gpu_that_calc_lists() {
    let (hardware, mut checked) = (nvocc_core::model::Hardware::default(), 0);
    for row in include_str!("../../build-support/core/src/gpus/gpus.csv").lines().skip(1) {
        let fields: Vec<&str> = row.split(',').collect();
        let limits = hardware.limits(fields[1].parse().unwrap()).unwrap();
        if limits.number >= 50 {
            assert!(limits.sm_counts().is_some_and(|counts| counts.contains(&fields[2].parse().unwrap())), "{row}");
            checked += 1;
        }
    }
    assert!(checked > 100);
}
