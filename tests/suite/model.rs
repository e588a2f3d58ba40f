//! The occupancy model against a real GPU, worked examples and NVIDIA's own header.

use nvocc_core::gpus::gpc_layout;
use nvocc_core::model::{Launch, PoolShortfall, RegisterPool};
use nvocc_core::{Arch, Certainty, Device, Extent, Hardware, Limits, Model, Obstacle, Resident};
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

fn limits(arch: &str) -> &'static Limits {
    Hardware::default().nearest(arch.parse().unwrap())
}

#[test]
fn clusters_equal_the_hardware_in_every_h100_launch() {
    let launches = rows("h100-clusters.csv");
    assert_eq!(launches.len(), 324);
    let h100 = Device::Gpcs(gpc_layout("NVIDIA H100 80GB HBM3", 132).unwrap());
    for row in launches {
        let [registers, block_size, dynamic_shared, size, measured_blocks] =
            [0, 1, 2, 3, 6].map(|at| row[at].parse::<u32>().unwrap());
        let model = Model { dynamic_shared: dynamic_shared.into(), ..Model::new(limits("90"), registers) };
        let measured = u64::from(measured_blocks / size);
        assert_eq!(
            model.resident_clusters(block_size, size.into(), h100),
            Some(Resident::Exactly(measured)),
            "{row:?}"
        );
        let bound = model.resident_clusters(block_size, size.into(), Device::Sms(132)).unwrap();
        assert!(bound.count() >= measured, "{row:?}");

        let (block, cluster) = (Some(Extent::along_x(block_size)), Some(Extent::along_x(size)));
        let obstacles = model.obstacles(&Launch { block, cluster, ..Launch::default() }, h100);
        assert_eq!(obstacles.iter().any(Obstacle::is_certain), measured == 0, "{row:?}");
    }
}

/// Sides that are left empty are unknown.
fn launch(block: &str, grid: &str, cluster: &str) -> Launch {
    let [block, grid, cluster] = [block, grid, cluster].map(Extent::parse);
    Launch { block, grid, cluster, ..Launch::default() }
}

#[test]
fn each_limit_of_a_launch_is_met_exactly_and_passed_by_one() {
    use Obstacle::*;
    let block = |sides| launch(sides, "", "");
    let grid = |sides| launch("", sides, "");
    let cluster = |sides| launch("", "", sides);
    let stack = |stack| Launch { stack, ..Launch::default() };
    for (arch, fits, passes, obstacle) in [
        ("90", block("32x32"), block("25x41"), BlockSize { threads: 1025, most: 1024 }),
        ("13", block("1x512"), block("1x513"), BlockSize { threads: 513, most: 512 }),
        ("90", block("1x1x64"), block("1x1x65"), BlockExtent { axis: 'z', side: 65, most: 64 }),
        ("90", grid("1x65535"), grid("1x65536"), GridExtent { axis: 'y', side: 65536, most: 65535 }),
        ("30", grid("2147483647"), grid("2147483648"), GridExtent { axis: 'x', side: 1 << 31, most: (1 << 31) - 1 }),
        ("21", grid("65535x1x65535"), grid("65536"), GridExtent { axis: 'x', side: 65536, most: 65535 }),
        ("13", grid("9x9"), grid("9x9x2"), GridExtent { axis: 'z', side: 2, most: 1 }),
        ("20", stack(524_288), stack(524_289), Stack { bytes: 524_289, most: 524_288 }),
        ("13", stack(16_384), stack(16_385), Stack { bytes: 16_385, most: 16_384 }),
        ("89", cluster("1"), cluster("2"), NoClusters),
        ("90", cluster("2x4"), cluster("3x3"), ClusterOptIn { size: 9 }),
        ("90", cluster("8"), cluster("17"), ClusterSize { size: 17, most: 16 }),
        ("110", cluster("8"), cluster("9"), ClusterSize { size: 9, most: 8 }),
        (
            "90",
            launch("", "4x2", "2x2"),
            launch("", "4x3", "2x2"),
            PartialCluster { grid: Extent([4, 3, 1]), cluster: Extent([2, 2, 1]) },
        ),
    ] {
        let model = Model::new(limits(arch), 8);
        assert_eq!(model.obstacles(&fits, Device::Unknown), [], "{arch} {fits:?}");
        assert_eq!(model.obstacles(&passes, Device::Unknown), [obstacle], "{arch} {passes:?}");
    }
    let empty = Launch { cluster: Some(Extent([2, 0, 1])), ..launch("32", "4", "") };
    assert_eq!(Model::new(limits("90"), 8).obstacles(&empty, Device::Sms(4)), [Empty]);
}

#[test]
fn a_kernels_own_needs_are_obstacles_too() {
    let at = |model: Model<'_>, block| model.obstacles(&launch(block, "", ""), Device::Unknown);
    let model = Model::new(limits("86"), 72);
    assert_eq!(at(model, "896"), []);
    assert_eq!(at(model, "1024"), [Obstacle::BlockRegisters { registers: 72, threads: 1024, largest_block: 896 }]);
    assert_eq!(
        at(Model { max_threads: Some(128), ..model }, "129"),
        [Obstacle::LaunchBounds { threads: 129, most: 128 }]
    );
    assert_eq!(at(Model { registers: 256, ..model }, ""), [Obstacle::ThreadRegisters { registers: 256, most: 255 }]);
    assert_eq!(at(model.with_shared(49_152), "32"), []);
    assert_eq!(at(model.with_shared(101_376), "32"), [Obstacle::SharedOptIn { bytes: 101_376, default: 49_152 }]);
    assert_eq!(at(model.with_shared(101_377), ""), [Obstacle::SharedMemory { bytes: 101_377, most: 101_376 }]);
}

#[test]
fn only_what_holds_on_every_gpu_is_certain() {
    let certainties = |arch, launch: Launch, device| {
        let obstacles = Model::new(limits(arch), 128).obstacles(&launch, device);
        obstacles.iter().map(Obstacle::certainty).collect::<Vec<_>>()
    };
    let cooperative = |grid| Launch { cooperative: true, ..launch("256", grid, "") };
    assert_eq!(certainties("86", cooperative("164"), Device::Sms(82)), []);
    assert_eq!(certainties("86", cooperative("165"), Device::Sms(82)), [Certainty::Device]);
    assert_eq!(certainties("86", cooperative("165"), Device::Unknown), []);
    assert_eq!(certainties("60", cooperative("1"), Device::Unknown), []);
    assert_eq!(certainties("53", cooperative("1"), Device::Unknown), [Certainty::Architecture]);
    assert_eq!(certainties("90", launch("256", "", "16"), Device::Gpcs(&[16])), [Certainty::OptIn]);
    assert_eq!(
        certainties("90", launch("256", "", "16"), Device::Gpcs(&[14, 14])),
        [Certainty::Device, Certainty::OptIn]
    );
}

#[test]
fn a_warpgroup_gains_only_what_the_others_release() {
    let most =
        |block_size, registers, lowest_release, request| match (RegisterPool { block_size, registers, lowest_release })
            .shortfall(request)?
        {
            PoolShortfall::Alone { most, .. } => Some(most),
            other => panic!("{other}"),
        };
    assert_eq!(most(256, 128, Some(24), 232), None);
    assert_eq!(most(256, 128, Some(24), 240), Some(232));
    assert_eq!(most(384, 168, Some(24), 240), None);
    assert_eq!(most(256, 128, None, 136), Some(128));
    assert_eq!(most(128, 128, Some(24), 136), Some(128));
    assert_eq!(most(256, 125, Some(24), 232), None);
    assert_eq!(most(u32::MAX, u32::MAX, Some(0), u32::MAX), None);
}

#[test]
fn the_warpgroups_of_a_block_share_one_pool() {
    let pool = RegisterPool { block_size: 384, registers: 168, lowest_release: Some(24) };
    let short = PoolShortfall::Together { asked: 520, pool: 504, warpgroups: 3 };
    assert_eq!(pool.joint_shortfall(&[Some(24), Some(240), Some(240), Some(240)]), None);
    assert_eq!(pool.joint_shortfall(&[Some(40), Some(240), Some(240)]), Some(short));
    assert_eq!(pool.joint_shortfall(&[Some(40), None, Some(240)]), None);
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

/// Where a toolkit's header predates an architecture or a correction, as docs/figures.md lists.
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
