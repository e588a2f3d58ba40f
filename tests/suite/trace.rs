//! The recorder of launches: the real injected library, against a stand-in driver and CUPTI.
#![cfg(can_trace)]

#[allow(dead_code)]
#[path = "../../src/trace/injected/abi.rs"]
mod abi;

use std::mem::offset_of;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cargo_nvocc::trace::{self, Code, Error, Launches, Process, Trace};

use crate::support::{NVCC, Project, Ran, SMALL, data, heavy, skip};

/// A machine with an H100 that is not there.
pub struct StandIn {
    /// Takes its steps as arguments; `tests/data/trace/program.c` lists them.
    pub program: PathBuf,
    pub driver_dir: PathBuf,
    pub cupti_dir: PathBuf,
}

/// Built on first use.
pub fn stand_in() -> &'static StandIn {
    static BUILT: LazyLock<StandIn> = LazyLock::new(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in-cupti");
        Ran::of(Command::new("sh").arg(data("trace/build.sh")).arg(&dir)).exits(0);
        StandIn { program: dir.join("program"), driver_dir: dir.join("driver"), cupti_dir: dir.join("cupti") }
    });
    &BUILT
}

impl StandIn {
    /// The variable with which the command finds both the driver and CUPTI, for `Project::set`.
    pub fn environment(&self) -> (&'static str, String) {
        ("LD_LIBRARY_PATH", format!("{}:{}", self.driver_dir.display(), self.cupti_dir.display()))
    }
}

fn command(project: &Project, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let (name, value) = stand_in().environment();
    let mut command = project.command(program);
    command.env(name, value).env("FAKE", &stand_in().program);
    command
}

fn record(project: &Project, steps: &[&str]) -> Result<Trace, Error> {
    trace::run(command(project, &stand_in().program).args(steps), &[])
}

/// Where CUPTI names the module, the recorder does not look inside it.
fn with_modules() -> Project {
    Project::with(&[("a", "first cubin"), ("b", "second cubin"), ("unused", "third cubin")])
}

fn describe(launches: &Launches) -> String {
    let Launches { shape, count, time, smallest_grid, largest_grid, .. } = launches;
    let mut text = format!("{count}x {:?} shared {:?}", shape.block, shape.dynamic_shared);
    text.extend(shape.cluster.map(|cluster| format!(" cluster {cluster:?}")));
    text.extend(shape.carveout.map(|carveout| format!(" carveout {carveout}")));
    text.extend(shape.cooperative.then_some(" cooperative"));
    format!("{text} grids {smallest_grid:?} {largest_grid:?} {time:?}")
}

fn rows(process: &Process) -> Vec<String> {
    let mut rows = Vec::new();
    for kernel in &process.kernels {
        for launches in &kernel.launches {
            let error = nvocc_core::text::if_any(" ", launches.error.as_ref(), "");
            rows.push(format!("{}{error} {}", kernel.symbol, describe(launches)));
        }
    }
    rows
}

fn cubin(trace: &Trace, code: &Code) -> Vec<u8> {
    let Code::Cubin(index) = code else { panic!("no one cubin: {code:?}") };
    std::fs::read(&trace.cubins[*index]).unwrap()
}

#[test]
fn shapes_are_added_up() {
    let steps = [
        "load a",
        "launch k block=32,4,2 grid=5,2,1 shared=1024 ns=300",
        "launch k block=32,4,2 grid=7 shared=1024 ns=200 runtime=1 times=2",
        "launch k block=32,4,2 shared=2048",
        "launch wide block=96 cluster=4 carveout=0 ex=1",
        "launch wide block=96 cooperative=1",
        "graph k block=64 times=3",
        "launch still_running ns=0",
        "exit 3",
    ];
    let trace = record(&with_modules(), &steps).unwrap();
    let [process] = &trace.processes[..] else { panic!("{trace:?}") };
    assert_eq!(
        rows(process),
        [
            "k 3x [32, 4, 2] shared 1024..=1024 grids [7, 1, 1] [5, 2, 1] 700ns",
            "k 1x [32, 4, 2] shared 2048..=2048 grids [1, 1, 1] [1, 1, 1] 1µs",
            "k 3x [64, 1, 1] shared 0..=0 grids [1, 1, 1] [1, 1, 1] 3µs",
            "still_running 1x [32, 1, 1] shared 0..=0 grids [1, 1, 1] [1, 1, 1] 0ns",
            "wide 1x [96, 1, 1] shared 0..=0 cooperative grids [1, 1, 1] [1, 1, 1] 1µs",
            "wide 1x [96, 1, 1] shared 0..=0 cluster [4, 1, 1] carveout 0 grids [1, 1, 1] [1, 1, 1] 1µs",
        ]
    );
    let gpu = process.kernels[0].gpu.as_ref().unwrap();
    assert_eq!((gpu.name.as_str(), gpu.arch.number(), gpu.sms), ("NVIDIA H100", 90, 132));
    assert_eq!((trace.ending.status.code(), process.complete, process.lost), (Some(3), true, 0));
}

#[test]
fn kernels_are_tied_to_their_cubins_and_callers() {
    let steps = [
        "load a",
        "load b",
        "load a",
        "load unused",
        "launch k module=1",
        "launch k module=2",
        "launch k module=3",
        "graph k module=2 times=5",
        "launch z_gemm module=1 library=1",
    ];
    let trace = record(&with_modules(), &steps).unwrap();
    let mut found = Vec::new();
    for kernel in &trace.processes[0].kernels {
        found.push((cubin(&trace, &kernel.code), kernel.launches[0].count, kernel.caller.as_str(), kernel.library()));
    }

    assert_eq!(
        found,
        [
            (b"first cubin".to_vec(), 2, "program", None),
            (b"second cubin".to_vec(), 6, "program", None),
            (b"first cubin".to_vec(), 1, "libcublas.so.13", Some("libcublas.so.13".to_owned())),
        ]
    );
    let kept = trace.cubins.clone();
    assert_eq!(kept.len(), 2);
    drop(trace);
    assert!(!kept[0].parent().unwrap().exists());
}

#[test]
fn a_record_with_an_unloaded_kernels_name_is_the_launched_kernels() {
    let steps = ["load a", "launch old", "unload", "load b", "launch other block=64 as=old", "launch k as=inner"];
    let trace = record(&with_modules(), &steps).unwrap();
    let kernels = &trace.processes[0].kernels;
    let launched = Vec::from_iter(kernels.iter().map(|kernel| (&*kernel.symbol, kernel.launches[0].shape.block[0])));
    assert_eq!(launched, [("inner", 32), ("old", 32), ("other", 64)]);
    assert_eq!(cubin(&trace, &kernels[2].code), b"second cubin");
}

#[test]
fn without_a_module_the_symbol_finds_the_cubin_or_the_doubt_is_stated() {
    let project = Project::with(&[("a.cu", SMALL), ("b.cu", &format!("{SMALL}{}", heavy("only", 4, "")))]);
    project.nvcc("-cubin -arch=sm_90 a.cu -o a");
    project.nvcc("-cubin -arch=sm_90 b.cu -o b");
    let steps = ["load a", "load b", "graph absent built=1", "graph only built=1", "launch only", "graph small"];
    let trace = record(&project, &steps).unwrap();
    let [absent, only, small] = &trace.processes[0].kernels[..] else { panic!("{trace:?}") };
    assert_eq!((&absent.code, &*absent.caller), (&Code::Unknown, ""));
    assert_eq!((cubin(&trace, &only.code), only.launches[0].count), (project.bytes("b"), 2));
    assert!(matches!(&small.code, Code::OneOf(cubins) if cubins.len() == 2), "{small:?}");
}

#[test]
fn failed_launches_count_once_and_never_as_runs() {
    let steps = [
        "load a",
        "launch k block=128",
        "launch k block=1024 error=701 runtime=1 times=2",
        "launch k block=1025 shared=7 error=9 runtime=1 early=1",
        "launch k block=1026 shared=8 error=1 cooperative=1",
        "launch k block=1027 shared=9 error=1 ex=1 cluster=17 carveout=50 grid=34",
        "launch k block=1028 shared=5000000000 error=777 ex=1 cooperative=1 runtime=1 early=1",
    ];
    let trace = record(&with_modules(), &steps).unwrap();
    let found: Vec<_> = rows(&trace.processes[0]).iter().map(|row| row.replace(", 1, 1", "")).collect();
    assert_eq!(
        found,
        [
            "k 1x [128] shared 0..=0 grids [1] [1] 1µs",
            "k CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES 2x [1024] shared 0..=0 grids [1] [1] 0ns",
            "k CUDA_ERROR_INVALID_VALUE 1x [1026] shared 8..=8 cooperative grids [1] [1] 0ns",
            "k CUDA_ERROR_INVALID_VALUE 1x [1027] shared 9..=9 cluster [17] carveout 50 grids [34] [34] 0ns",
            // The runtime's handle names no module, and this cubin has no symbols to search.
            "k cudaErrorInvalidConfiguration 1x [1025] shared 7..=7 grids [1] [1] 0ns",
            "k CUDA error 777 1x [1028] shared 5000000000..=5000000000 cooperative grids [1] [1] 0ns",
        ]
    );
}

#[test]
fn children_are_recorded_and_forks_do_not_count_twice() {
    let project = with_modules();
    let script = "$FAKE 'load a' 'launch one' fork 'launch one' && $FAKE && $FAKE subscribe 'launch unseen' \
                  && cd / && $FAKE \"load $OLDPWD/a\" 'launch two'";
    let trace = trace::run(command(&project, "sh").args(["-c", script]), &[]).unwrap();
    let counts: Vec<_> = trace.processes.iter().map(|process| rows(process).concat()[..6].to_owned()).collect();
    assert_eq!(counts, ["one 2x", "two 1x"]);
    assert_eq!((trace.cubins.len(), &trace.problems[..]), (1, &[Error::AnotherProfiler][..]));
}

#[test]
fn the_launch_of_what_is_no_kernel_has_no_symbol_to_read() {
    let trace = record(&with_modules(), &["launch k error=400", "launch k error=400 runtime=1 early=1"]).unwrap();
    assert_eq!(rows(&trace.processes[0]), [" CUDA error 400 2x [32, 1, 1] shared 0..=0 grids [1, 1, 1] [1, 1, 1] 0ns"]);
}

#[test]
fn launches_of_a_graph_whose_records_never_come_are_counted() {
    let steps = ["load a", "graph k times=3", "graph k built=1 error=1 times=5"];
    assert_eq!(record(&with_modules(), &steps).unwrap().processes[0].lost, 5);
}

#[test]
fn a_program_that_dies_keeps_what_it_ran() {
    let project = with_modules();
    std::thread::scope(|scope| {
        for (end, signal) in [("signal 11", Some(11)), ("signal 6", Some(6)), ("signal 9", Some(9)), ("_exit 0", None)]
        {
            let project = &project;
            scope.spawn(move || {
                let trace = record(project, &["load a", "launch k times=7", "sleep 2000", end]).unwrap();
                let process = &trace.processes[0];
                assert_eq!((trace.ending.status.signal(), process.complete), (signal, false), "{end}");
                assert_eq!(process.kernels[0].launches[0].count, 7, "{end}");
            });
        }
    });
}

#[test]
fn an_interrupt_stops_the_program_and_not_us() {
    // Signals belong to a whole process, so the test runs again in one of its own.
    if std::env::var_os("NVOCC_TEST_STAND_IN").is_none() {
        let (name, value) = stand_in().environment();
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "trace::an_interrupt_stops_the_program_and_not_us"]).env(name, value);
        Ran::of(again.env("NVOCC_TEST_STAND_IN", &stand_in().program)).exits(0).says("1 passed");
        return;
    }
    let mut command = Command::new(std::env::var_os("NVOCC_TEST_STAND_IN").unwrap());
    let trace = trace::run(command.args(["launch k", "sleep 2000", "signal-parent 15", "sleep 20000"]), &[]).unwrap();
    assert_eq!((trace.ending.status.signal(), trace.ending.interrupted), (Some(15), true));
    assert_eq!(trace.processes[0].kernels[0].symbol, "k");
}

#[test]
fn memory_stays_flat_when_shapes_depend_on_data() {
    let project = with_modules();
    let steps = ["load a", "launch k vary=1 times=100000", "peak", "launch k vary=1 times=2000000", "peak"];
    let output = std::fs::File::create(project.dir.join("peaks")).unwrap();
    let trace = trace::run(command(&project, &stand_in().program).args(steps).stdout(output), &[]).unwrap();
    assert_eq!(
        rows(&trace.processes[0]),
        ["k 2100000x [32, 1, 1] shared 0..=39999 grids [1, 1, 1] [2000000, 1, 1] 2.1s"]
    );
    let peaks: Vec<u64> = project.read("peaks").lines().map(|line| line.parse().unwrap()).collect();
    assert!(peaks[1] < peaks[0] + 1024, "{peaks:?} KiB");
}

#[test]
fn each_obstacle_has_its_error() {
    let project = with_modules();
    let fails = |command: &mut Command| trace::run(command, &[]).unwrap_err();
    let fake = || command(&project, &stand_in().program);
    assert!(matches!(fails(&mut fake()), Error::NoLaunch(_)));
    assert!(matches!(fails(&mut command(&project, "true")), Error::NoCuda(_)));
    assert_eq!(fails(fake().args(["subscribe", "launch k"])), Error::AnotherProfiler);
    assert_eq!(fails(fake().env("CUDA_INJECTION64_PATH", "other.so")), Error::AlreadyInjected("other.so".into()));
    assert_eq!(fails(fake().env("FAKE_DRIVER_VERSION", "11080")), Error::NoCupti { driver: "11.8".parse().unwrap() });
    assert_eq!(fails(&mut command(&project, "./absent")), Error::ProgramNotFound("./absent".into()));

    let system = Ran::of(project.command("sh").args(["-c", "PATH=$PATH:/sbin ldconfig -p"]).env("LC_ALL", "C"));
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    if system.stdout.contains("libcuda.so") || system.stdout.contains("libcupti.so") || inherited.contains("cuda") {
        return skip("this machine has a real driver or CUPTI");
    }
    // In a process of its own, since this one has loaded the driver.
    project.run("record -- true").exits(2).says("no NVIDIA driver");
    let mut driver_only = fake();
    driver_only.arg("launch k").env("LD_LIBRARY_PATH", &stand_in().driver_dir);
    let cupti = std::slice::from_ref(&stand_in().cupti_dir);
    assert_eq!(trace::driver_without_cupti(&driver_only, &[]), Ok("13.0".parse().ok()));
    assert_eq!(trace::driver_without_cupti(&driver_only, cupti), Ok(None));
    // The program brings its own.
    trace::run(&mut driver_only, &[]).unwrap();
    let lacking = |driver: &str| Error::NoCupti { driver: driver.parse().unwrap() }.to_string();
    assert!(lacking("13.0").contains("`cargo nvocc toolkit install --with cupti`"));
    assert!(lacking("12.4").contains("`cargo nvocc toolkit install 12.4 --with cupti`"));
}

#[test]
fn damaged_files_are_refused_without_a_panic() {
    let sound = "process 7 /p\ngpu 9 0 132 H\nimage 5 p\nkernel 0 k p\nran 0 0 32 1 1 0 0 0 - false 0 0 1 1 1 1 1 1 1 9\nended\n";
    assert_eq!(trace::parse(sound.as_bytes()).unwrap().rows.len(), 1);
    for (from, to) in [("kernel 0", "kernel 1"), ("ran 0", "ran 1"), ("gpu 9", "gpu 4294967295"), ("ended\n", "ended")]
    {
        assert!(trace::parse(sound.replace(from, to).as_bytes()).is_err(), "{to}");
    }
    for at in 0..sound.len() {
        for byte in [b' ', b'\n', b'9', b'-', 0, 0xff] {
            let mut bytes = sound.as_bytes().to_vec();
            bytes[at] = byte;
            if let Ok(log) = trace::parse(&bytes) {
                assert!(log.rows.iter().all(|row| row.function < log.functions.len()));
            }
        }
    }
}

/// C++ conditions that our fields lie where NVIDIA's do.
macro_rules! offsets {
    ($ours:ty = $theirs:literal: $($field:ident = $their_field:ident),*) => {
        vec![$(format!("offsetof({}, {}) == {}", $theirs, stringify!($their_field), offset_of!($ours, $field))),*]
    };
}

fn layout_conditions() -> Vec<String> {
    use abi::*;
    [
        offsets!(ApiCall = "CUpti_CallbackData": site = callbackSite, parameters = functionParams, context = context,
            result = functionReturnValue, symbol = symbolName, correlation = correlationId),
        offsets!(Resource = "CUpti_ResourceData": descriptor = resourceDescriptor),
        offsets!(Module = "CUpti_ModuleResourceData": id = moduleId, size = cubinSize, cubin = pCubin),
        offsets!(GraphEvent = "CUpti_GraphData": node = node, original_node = originalNode),
        offsets!(KernelRecord = "NEWEST_RECORD": kind = kind, start = start, end = end, device = deviceId,
            grid = gridX, block = blockX, dynamic_shared = dynamicSharedMemory, correlation = correlationId,
            name = name, launch_type = launchType, has_carveout = isSharedMemoryCarveoutRequested,
            carveout = sharedMemoryCarveoutRequested, node = graphNodeId, cluster = clusterX),
        offsets!(DriverLaunch = "cuLaunchKernel_params": function = f, grid = gridDimX, block = blockDimX,
            shared = sharedMemBytes),
        offsets!(DriverLaunch = "cuLaunchCooperativeKernel_params": function = f, grid = gridDimX, block = blockDimX,
            shared = sharedMemBytes),
        offsets!(RuntimeLaunch = "cudaLaunchKernel_v7000_params": function = func, grid = gridDim, block = blockDim,
            shared = sharedMem),
        offsets!(RuntimeLaunch = "cudaLaunchCooperativeKernel_v9000_params": function = func, grid = gridDim,
            block = blockDim, shared = sharedMem),
        offsets!(ExtendedLaunch<u32> = "cuLaunchKernelEx_params": config = config, function = f),
        offsets!(ExtendedLaunch<u64> = "cudaLaunchKernelExC_v11060_params": config = config, function = func),
        offsets!(Config<u32> = "CUlaunchConfig": grid = gridDimX, block = blockDimX, shared = sharedMemBytes,
            attributes = attrs, attribute_count = numAttrs),
        offsets!(Config<u64> = "cudaLaunchConfig_t": grid = gridDim, block = blockDim, shared = dynamicSmemBytes,
            attributes = attrs, attribute_count = numAttrs),
        offsets!(Attribute = "CUlaunchAttribute": id = id, value = value),
        offsets!(Attribute = "cudaLaunchAttribute": id = id, value = val),
    ]
    .concat()
}

fn constant_conditions(callback_ids: &str) -> Vec<String> {
    let constants = [
        ("CUPTI_CB_DOMAIN_DRIVER_API", abi::DOMAIN_DRIVER),
        ("CUPTI_CB_DOMAIN_RUNTIME_API", abi::DOMAIN_RUNTIME),
        ("CUPTI_CB_DOMAIN_RESOURCE", abi::DOMAIN_RESOURCE),
        ("CUPTI_API_ENTER", abi::SITE_ENTER),
        ("CUPTI_CBID_RESOURCE_MODULE_LOADED", abi::MODULE_LOADED),
        ("CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING", abi::MODULE_UNLOADING),
        ("CUPTI_CBID_RESOURCE_MODULE_PROFILED", abi::MODULE_PROFILED),
        ("CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED", abi::NODE_CREATED),
        ("CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED", abi::NODE_CLONED),
        ("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL", abi::CONCURRENT_KERNEL),
        ("CUPTI_ACTIVITY_FLAG_FLUSH_FORCED", abi::FLUSH_FORCED),
        ("CUPTI_ERROR_MAX_LIMIT_REACHED", abi::LIMIT_REACHED),
        ("CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", abi::MULTIPLE_SUBSCRIBERS),
        ("CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE", abi::COOPERATIVE_SINGLE_DEVICE.into()),
        ("CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE", abi::COOPERATIVE_MULTI_DEVICE.into()),
        ("CU_LAUNCH_ATTRIBUTE_COOPERATIVE", abi::ATTRIBUTE_COOPERATIVE),
        ("CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION", abi::ATTRIBUTE_CLUSTER),
        ("CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", abi::DEVICE_SMS),
        ("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", abi::DEVICE_MAJOR),
        ("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR", abi::DEVICE_MINOR),
        ("CU_GRAPH_NODE_TYPE_KERNEL", abi::KERNEL_NODE),
        ("CU_GRAPH_NODE_TYPE_GRAPH", abi::CHILD_NODE),
        ("sizeof(CUlaunchAttribute)", size_of::<abi::Attribute>() as u32),
        ("sizeof(cudaLaunchAttribute)", size_of::<abi::Attribute>() as u32),
    ];
    let mut conditions: Vec<_> = constants.iter().map(|(name, ours)| format!("{name} == {ours}")).collect();
    conditions.extend(abi::GRAPH_CALLS.map(|(id, _, name)| format!("CUPTI_DRIVER_TRACE_CBID_{name} == {id}")));
    for (domain, id, _, name) in abi::LAUNCHES {
        if domain == abi::DOMAIN_DRIVER {
            conditions.push(format!("CUPTI_DRIVER_TRACE_CBID_{name} == {id}"));
        } else if !name.ends_with("_v13000") || callback_ids.contains(name) {
            conditions.push(format!("CUPTI_RUNTIME_TRACE_CBID_{name} == {id}"));
        }
    }
    conditions
}

/// `NVOCC_TEST_CUPTI_INCLUDE` can name the headers of another CUPTI, as in the wheel `nvidia-cuda-cupti`.
#[test]
fn declarations_match_the_real_headers() {
    let toolkit = NVCC.parent().unwrap().parent().unwrap();
    let mut dirs: Vec<PathBuf> = std::env::var_os("NVOCC_TEST_CUPTI_INCLUDE").into_iter().map(Into::into).collect();
    dirs.extend(["include", "extras/CUPTI/include"].map(|dir| toolkit.join(dir)));
    let Some(dir) = dirs.iter().find(|dir| dir.join("cupti.h").exists()) else {
        return skip("CUPTI's headers are not in the toolkit or in NVOCC_TEST_CUPTI_INCLUDE");
    };
    let header = |name| std::fs::read_to_string(dir.join(name)).unwrap();
    let activity = header("cupti_activity.h");
    let newest = (9..99).rev().find(|version| activity.contains(&format!("}} CUpti_ActivityKernel{version};")));
    let mut source = format!("#include <cupti.h>\n#define NEWEST_RECORD CUpti_ActivityKernel{}\n", newest.unwrap());
    for condition in [layout_conditions(), constant_conditions(&header("cupti_runtime_cbid.h"))].concat() {
        source += &format!("static_assert({condition}, \"{condition}\");\n");
    }
    Project::with(&[("layout.cpp", &source)]).nvcc(&format!("-c layout.cpp -I '{}'", dir.display()));
}
