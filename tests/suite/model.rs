//! The occupancy model against a real GPU, worked examples and NVIDIA's own header.

use nvocc_build::engine::model::{Arch, Hardware, Model};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::*;

fn rows(name: &str) -> Vec<Vec<String>> {
    std::fs::read_to_string(data(name))
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(str::to_owned).collect())
        .collect()
}

fn blocks(arch: &str, cells: &[String], carveout: Option<u32>) -> u32 {
    let [registers, static_shared, barriers, block_size, dynamic_shared] =
        [0, 1, 2, 3, 4].map(|at| cells[at].parse::<u32>().unwrap());
    let hardware = Hardware::default();
    let model = Model::new(hardware.limits(arch.parse().unwrap()).unwrap(), registers);
    Model { static_shared: static_shared.into(), barriers, dynamic_shared: dynamic_shared.into(), carveout, ..model }
        .at(block_size)
        .blocks
}

#[test]
fn equals_the_driver_in_every_h100_launch() {
    let launches = rows("h100-residency.csv");
    assert_eq!(launches.len(), 3306);
    for row in launches {
        assert_eq!(blocks("90", &row, row[5].parse().ok()).to_string(), row[6], "{row:?}");
    }
}

#[test]
fn answers_every_worked_example() {
    let examples = rows("worked-examples.csv");
    assert_eq!(examples.len(), 15);
    for row in examples {
        assert_eq!(blocks(&row[0], &row[1..], None).to_string(), row[6], "{row:?}");
    }
}

#[test]
fn knows_32_architectures_in_every_spelling() {
    assert_eq!(Hardware::default().all().count(), 32);
    for spelling in ["sm_86", "SM_86", "86", "8.6", "compute_86"] {
        assert_eq!(spelling.parse::<Arch>().unwrap().to_string(), "sm_86");
    }
    assert_eq!(
        ["90a", "sm_100f", "12.0"].map(|name| name.parse::<Arch>().unwrap().to_string()),
        ["sm_90a", "sm_100f", "sm_120"]
    );
}

const ORACLE: &str = r#"
#include <cuda_occupancy.h>
#include <cstdio>
int main() {
    long v[14];
    for (;;) {
        for (long& value : v) if (scanf("%ld", &value) != 1) return 0;
        cudaOccDeviceProp device;
        device.computeMajor = v[0] / 10; device.computeMinor = v[0] % 10; device.maxThreadsPerBlock = 1024;
        device.maxThreadsPerMultiprocessor = v[1] * 32; device.regsPerBlock = v[2]; device.regsPerMultiprocessor = v[3];
        device.warpSize = 32; device.sharedMemPerBlock = v[4]; device.sharedMemPerMultiprocessor = v[5]; device.numSms = 1;
        device.sharedMemPerBlockOptin = v[6]; device.reservedSharedMemPerBlock = v[7];
        cudaOccFuncAttributes function;
        function.maxThreadsPerBlock = 1024; function.numRegs = v[8]; function.sharedSizeBytes = v[9]; function.numBlockBarriers = v[10];
        function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN; function.maxDynamicSharedSizeBytes = v[6] - v[9];
        cudaOccDeviceState state;
        state.carveoutConfig = v[13];
        cudaOccResult result;
        int grid, suggested;
        bool knows = !cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state, v[11], v[12])
            && !cudaOccMaxPotentialOccupancyBlockSize(&grid, &suggested, &device, &function, &state, (size_t)v[12]);
        if (knows) printf("%d %d\n", result.activeBlocksPerMultiprocessor, suggested); else puts("unknown");
    }
}"#;

/// Where a toolkit's header predates an architecture or a correction, as docs/occupancy.md lists.
fn header_differs(version: (u32, u32), model: &Model<'_>) -> bool {
    let number = model.limits.number;
    let introduced = match number {
        107 => (13, 4),
        88 | 110 => (13, 0),
        100.. => (12, 9),
        _ => (12, 0),
    };
    // Older headers give 10.3 twice the barriers.
    version < introduced || number == 103 && version < (13, 4) && model.barriers > 1
}

#[test]
fn equals_the_toolkits_header_on_a_seeded_sweep() {
    let (hardware, mut random) = (Hardware::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let mut cases = Vec::new();
    for limits in
        hardware.all().filter(|limits| limits.number >= 30).flat_map(|limits| std::iter::repeat_n(limits, 2000))
    {
        let scale = 1 << random.random_range(0..8);
        let model = Model {
            static_shared: random.random_range(0..=49152) / scale,
            dynamic_shared: random.random_range(0..=u64::from(limits.shared_opt_in))
                / scale
                / random.random_range(1..4),
            barriers: random.random_range(1..=16u32).pow(3).div_ceil(256),
            carveout: (limits.number >= 70 && random.random_bool(0.3)).then(|| random.random_range(0..=100)),
            ..Model::new(limits, random.random_range(1..=limits.registers_per_thread) / random.random_range(1..4) + 1)
        };
        cases.extend(
            (model.registers <= limits.registers_per_thread)
                .then_some((model, random.random_range(1..=1024u32) >> random.random_range(0..3) | 1)),
        );
    }
    let line = |(model, size): &(Model<'_>, u32)| {
        let l = model.limits;
        let device = [
            l.number,
            l.max_warps,
            l.registers_per_block,
            l.registers_per_sm,
            l.shared_default,
            l.shared_per_sm,
            l.shared_opt_in,
            l.shared_reserved,
        ];
        let device = device.map(|value| value.to_string()).join(" ");
        format!(
            "{device} {} {} {} {size} {} {}\n",
            model.registers,
            model.static_shared,
            model.barriers,
            model.dynamic_shared,
            model.carveout.map_or(-1, i64::from)
        )
    };
    let project = Project::with(&[("oracle.cpp", ORACLE), ("cases", &cases.iter().map(line).collect::<String>())]);
    project.nvcc("-c oracle.cpp");
    let answers = project.sh("g++ oracle.o -o oracle && ./oracle < cases").stdout;
    let release = project
        .nvcc("--version")
        .stdout
        .split_once("release ")
        .unwrap()
        .1
        .split([',', '.'])
        .take(2)
        .map(|part| part.parse().unwrap())
        .collect::<Vec<u32>>();

    let (mut compared, mut wrong) = (0, std::collections::BTreeMap::new());
    for ((model, size), answer) in cases
        .iter()
        .zip(answers.lines())
        .filter(|((model, _), answer)| *answer != "unknown" && !header_differs((release[0], release[1]), model))
    {
        compared += 1;
        let ours = format!("{} {}", model.at(*size).blocks, model.suggested_block_size());
        if ours != answer {
            wrong
                .entry(model.limits.number)
                .or_insert_with(Vec::new)
                .push(format!("{} gives {answer}, we give {ours}", line(&(*model, *size)).trim()));
        }
    }
    assert!(
        wrong.is_empty(),
        "{:#?}",
        wrong.iter().map(|(number, cases)| (number, cases.len(), &cases[0])).collect::<Vec<_>>()
    );
    assert!(compared > 30_000, "{compared}");
}
