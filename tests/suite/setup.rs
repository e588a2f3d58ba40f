//! Installing a toolkit, and the environments that people have.

use nvocc_core::Arch;
use nvocc_engine::parse::commands::{self, Commands, Step, Tool};

use crate::support::*;

fn put_on_path(project: &mut Project, name: &str, script: &str) {
    let program = project.script(&format!("bin/{name}"), script);
    let dir = program.strip_suffix(name).unwrap();
    project.set("PATH", &format!("{dir}:{}", std::env::var("PATH").unwrap()));
}

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(p C CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
    add_executable(p p.c)\ntarget_link_libraries(p CUDA::cuda_driver CUDA::nvrtc CUDA::nvml)\n";
const PROGRAM: &str = "#define CUDA_API_PER_THREAD_DEFAULT_STREAM\n#include <cuda.h>\n#include <nvml.h>\n#include <nvrtc.h>\n\
    int main(void) { int v; return cuMemcpyHtoD(0, 0, 0) + cuStreamQuery(0) + nvmlInit() + nvrtcVersion(&v, &v); }\n";

#[test]
fn added_libraries_and_the_driver_link_through_cmake() {
    let mut project = Project::with(&[("CMakeLists.txt", CMAKE_LISTS), ("p.c", PROGRAM), ("k.cu", "int main() {}")]);
    project.write(
        "pip.conf",
        "[install]\nuser = true\nno-deps = true\nprefix = elsewhere\nroot = elsewhere\nconstraint = absent.txt\n",
    );
    let config = project.dir.join("pip.conf").display().to_string();
    // An inherited config file may name the index, so it stays.
    if std::env::var_os("PIP_CONFIG_FILE").is_none() {
        project.set("PIP_CONFIG_FILE", &config);
    }
    let nvcc = project.set("PIP_REQUIRE_VIRTUALENV", "1").run("toolkit install").exits(0).stdout;
    project.set("ROOT", nvcc.trim().strip_suffix("/bin/nvcc").unwrap());
    let build = "cmake -B out -DCUDAToolkit_ROOT=\"$ROOT\" && cmake --build out";
    project.sh(&format!("! ({build})")).says("CUDA::nvrtc");

    // As an earlier release left it.
    project.sh("rm -r out \"$ROOT/lib/stubs\" \"$ROOT/targets\"");
    project.run("toolkit install --with nvrtc,nvml").exits(0).says("Adding nvml, nvrtc");
    project.sh(build);
    project.sh("readelf -d out/p").says("[libcuda.so.1]");
    project.sh("\"$ROOT/bin/nvcc\" k.cu -lcuda && test -f \"$ROOT\"/targets/*/lib/stubs/libcuda.so");
    project.run("toolkit install --with nvml").exits(0).omits("Adding");
    match which::which("aarch64-linux-gnu-g++") {
        Ok(_) => drop(project.sh("\"$ROOT/bin/nvcc\" -ccbin aarch64-linux-gnu-g++ -c k.cu")),
        Err(_) => skip("there is no cross compiler for Arm"),
    }

    let listing = |project: &Project| project.sh("find ../cache/toolkits | sort").stdout;
    let before = listing(&project);
    project.run("toolkit install --with cudnn").exits(2).says("choose from cublas");
    project.set("PIP_NO_INDEX", "1").run("toolkit install --with curand").exits(2).says("cannot add curand");
    assert_eq!(listing(&project), before);
}

#[test]
fn the_oldest_release_that_compiles_is_chosen() {
    let project = Project::new();
    let clash = "echo 'mathcalls.h(206): error: exception specification is incompatible'; exit 1";
    project.script("cache/toolkits/13.0.2/bin/nvcc", clash);
    for version in ["13.4.3", "13.5.0"] {
        project.script(&format!("cache/toolkits/{version}/bin/nvcc"), "exit 0");
    }
    let ran = project.run("toolkit install").exits(0).says("CUDA 13.0.2 does not work here").says("C library");
    assert!(ran.stdout.ends_with("13.4.3/bin/nvcc\n"), "{}", ran.stdout);
    project.run("toolkit install 13.0").exits(2).says("Leave out the version");
    assert_eq!(project.read("../cache/toolkits/current"), "13.4.3");
    project.sh("rm -r ../cache/toolkits/13.0.2");
    project.run("toolkit install").exits(0).says("C library").omits("Installing");
}

#[test]
fn cudaarchs_takes_cmakes_keywords() {
    let mut project = Project::with(&[("k.cu", SMALL)]);
    put_on_path(&mut project, "nvidia-smi", "echo 8.6");
    let lists_four =
        format!("[ \"$1\" = --list-gpu-code ] && exec printf 'sm_%s\\n' 75 80 90 89\nexec '{}' \"$@\"", NVCC.display());
    let nvcc = project.script("nvcc", &lists_four);
    project.set("NVCC", &nvcc);
    let cases = [
        ("all", "sm_75 sm_80 sm_89 sm_90"),
        ("all-major", "sm_75 sm_80 sm_90"),
        ("native", "sm_86"),
        ("OFF", "sm_86"),
        ("archs-NOTFOUND", "sm_86"),
    ];
    for (value, expected) in cases {
        assert_eq!(figures(&project.set("CUDAARCHS", value).json("check k.cu", 0), "arch").join(" "), expected);
    }
    project.set("CUDAARCHS", "most").run("check k.cu").exits(2).says("CUDAARCHS");
}

#[test]
fn a_gpu_that_the_toolkit_has_dropped_is_passed_over() {
    let mut project = Project::with(&[("k.cu", SMALL)]);
    put_on_path(&mut project, "nvidia-smi", "echo 3.5; echo 8.6");
    project.run("check k.cu").exits(0).says("sm_35 is too old for the toolkit, so sm_86 is used");
}

/// The code that the helper generates, with made-up modules.
#[allow(dead_code, clippy::all)]
mod generated {
    include!("../../build-support/src/runtime.rs.in");

    /// Each image holds its architecture's name. The result is the one that a GPU gets.
    pub fn pick(built: &str, is_code: bool, gpu: u32) -> Option<&'static str> {
        let variant = |name: &str| {
            let digits = name.trim_end_matches(['a', 'f']);
            let target = Target(digits.parse().unwrap(), name.bytes().nth(digits.len()).unwrap_or(b' '));
            let image = name.to_owned().leak().as_bytes();
            Variant { target, has_code: is_code, has_ptx: !is_code, image, kernels: &[] }
        };
        let module = Module { ptx: "", variants: built.split(' ').map(variant).collect::<Vec<_>>().leak() };
        module.image(gpu).map(|image| std::str::from_utf8(image).unwrap())
    }
}

#[test]
fn an_image_is_given_only_to_gpus_that_run_it() {
    // What was built, a GPU, and the cubin and the PTX that it gets.
    let cases = [
        ("80 86", 89, Some("86"), Some("86")),
        ("80 86", 87, None, Some("86")),
        ("80 87", 89, Some("80"), Some("87")),
        ("80 87", 87, Some("87"), Some("87")),
        ("70", 72, None, Some("70")),
        ("80 90a", 90, Some("90a"), Some("90a")),
        ("80 90a", 120, None, Some("80")),
        ("100a", 103, None, None),
        ("100f", 103, Some("100f"), Some("100f")),
        ("90 100f", 101, None, Some("90")),
        ("101f", 103, None, None),
        ("100f", 120, None, None),
        ("120f 121a", 121, Some("121a"), Some("121a")),
        ("86", 80, None, None),
    ];
    for (built, gpu, cubin, ptx) in cases {
        let picked = [true, false].map(|is_code| generated::pick(built, is_code, gpu));
        assert_eq!(picked, [cubin, ptx], "{built} on {gpu}");
    }
    let numbers = [53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121];
    for built in numbers.iter().flat_map(|number| ["", "a", "f"].map(|suffix| format!("{number}{suffix}"))) {
        for gpu in numbers {
            let runs = built.parse::<Arch>().unwrap().runs_on(Arch::new(gpu, None));
            assert_eq!(generated::pick(&built, true, gpu).is_some(), runs, "{built} on {gpu}");
        }
    }
}

#[test]
fn plain_ptx_ships_beside_specific_code_whatever_rust_the_package_declares() {
    let mut project = Project::package("specific", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    project.write("Cargo.toml", project.read("Cargo.toml").replace("edition", "rust-version = '1.70'\nedition"));
    project.write("nvocc.toml", "archs = ['sm_80', 'sm_90a']");
    project.write("kernels/k.cu", "extern \"C\" __global__ void NAME() {}");
    let main = "fn main() { println!(\"{} {}\", K.kernels(120)[0].name, K.ptx().contains(\".target sm_80\")); }";
    project.write("src/main.rs", format!("include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); {main}"));
    project.set("CXX", "ccache g++ -DNAME=named").cargo("run -q").exits(0).says("named true");
    for compiler in ["ccache g++", "nice -n 5 env A=gcc g++ -std=c++20"] {
        project.set("CXX", &format!("{compiler} -DNAME=named"));
        assert_eq!(figures(&project.json("--arch 80", 0), "name"), ["named"]);
    }
    project.write("nvocc.toml", "archs = [75, 86]");
    project.write("src/main.rs", project.read("src/main.rs").replace("(120)", "(80)").replace("sm_80", "sm_75"));
    project.cargo("run -q").exits(0).says("named true");
}

/// Listings of nvcc.exe 13.0.88. tests/data/windows/README.md says how they were made.
fn windows_listing(name: &str) -> (String, Commands) {
    let listing = std::fs::read_to_string(data(&format!("windows/{name}.txt"))).unwrap();
    let commands = Commands::parse(&listing, true).unwrap();
    (listing, commands)
}

fn names(commands: &Commands) -> String {
    commands.steps.iter().map(Step::name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_dry_run_on_windows_is_read() {
    let (listing, commands) = windows_listing("dryrun");
    assert_eq!(names(&commands), "cl cudafe++ cl cicc ptxas fatbinary cl");
    let [_, _, preprocessor, cicc, ptxas, _, compiler] = &commands.steps[..] else { unreachable!() };
    assert!(preprocessor.has("-IC:/a b/") && preprocessor.has("X=\"a b\""));
    assert_eq!(cicc.program, r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.0\bin/../nvvm/bin\cicc");
    assert!(cicc.reads_output_of(preprocessor) && ptxas.reads_output_of(cicc));
    assert_eq!(compiler.output(), Some("NVOCC_KEEP/nvocc_output"));
    assert_eq!(commands::remarks(&listing, true), "");
    let warned = format!("nvcc warning : see k.cu\r\n{listing}");
    assert_eq!(commands::remarks(&warned, true), "nvcc warning : see k.cu");
}

#[test]
fn a_real_run_on_windows_is_read() {
    let (listing, commands) = windows_listing("verbose");
    assert_eq!(names(&commands), "cl cicc ptxas");
    assert_eq!(commands.steps[0].tool(), Tool::Preprocessor);
    assert_eq!(commands::toolkit_version(&commands.steps).as_deref(), Some("13.0.88"));
    assert!(commands.variable("INCLUDE").unwrap().ends_with("ucrt") && commands.variable("USERNAME").is_none());
    assert!(commands.variable("PATH").unwrap().starts_with(r"C:\Program Files\NVIDIA"));
    assert_eq!(commands::remarks(&listing, true), commands.steps[2].printed.trim_end());

    let (_, threaded) = windows_listing("threads");
    assert_eq!(names(&threaded), "cl cl cicc ptxas cicc ptxas fatbinary");
    for (at, step) in threaded.steps.iter().enumerate().skip(2) {
        let is_fed = threaded.steps[..at].iter().any(|earlier| step.reads_output_of(earlier));
        assert!(step.threaded && step.stdout.is_none() && (is_fed || step.name() == "fatbinary"), "{step:?}");
    }
    assert_eq!(threaded.steps[1].printed, "");
}

#[test]
fn the_action_annotates_beside_the_users_own_formats() {
    let mut project = Project::with(&[("k.log", &log("k", 90, 64, 8, 0))]);
    put_on_path(&mut project, "cargo-nvocc", &format!("exec '{BINARY}' \"$@\""));
    let act = |arguments| Ran::of(project.command(format!("{REPOSITORY}/.github/action/check")).arg(arguments));
    let annotates_once = |ran: Ran| {
        assert_eq!(ran.stdout.matches("title=spill").count(), 1, "{}{}", ran.stdout, ran.stderr);
        ran
    };
    annotates_once(act("check k.log -o 'a $(b).html'").exits(0)).says("warning[");
    annotates_once(act("check k.log --format json").exits(0)).says("\"kernels\"");
    annotates_once(act("--format=junit=k.xml check k.log --deny-warnings").exits(1)).says("warning[");
    annotates_once(act("check --format sarif -o k.out k.log").exits(0));
    annotates_once(act("k.log --format github").exits(0));
    for (file, start) in [("a $(b).html", "<!"), ("k.xml", "<?xml"), ("k.out", "{")] {
        assert!(project.read(file).starts_with(start), "{file}");
    }
    act("calc --arch 90 --registers 64 --block-size 256").exits(0).says("50%");
}

#[test]
fn the_action_takes_a_release_only_if_it_matches() {
    let mut project = Project::with(&[("rust-toolchain", "1.60"), ("action/src/main.rs", "")]);
    put_on_path(&mut project, "cargo", "echo \"building in $PWD\"");
    let repository = format!("version = \"1.2.3\"\nrepository = \"file://{}\"\n", project.dir.display());
    project.write("action/Cargo.toml", repository);
    project.set("RELEASE", "releases/download/v1.2.3").sh(&format!(
        "cp -r '{REPOSITORY}/.ci' '{REPOSITORY}/.github' action; mkdir -p action/build-support/src $RELEASE
         (cd action; touch Cargo.lock build.rs build-support/Cargo.toml); echo released > cargo-nvocc; touch $RELEASE/a.whl
         tar -czf $RELEASE/cargo-nvocc-$(uname -m)-unknown-linux-gnu.tar.gz cargo-nvocc; action/.ci/checksums $RELEASE"
    ));
    let install = "action/.github/action/install tool";
    project.sh(install).omits("building");
    assert_eq!(project.read("tool/bin/cargo-nvocc"), "released\n");
    project.sh(&format!("echo damage >> $(echo $RELEASE/*.tar.gz); ! {install}")).says("FAILED");
    project.write("action/src/main.rs", "// newer than the release");
    project.sh(install).says("building in").omits(project.dir.to_str().unwrap());
}

#[test]
fn the_action_caches_the_folders_that_its_shell_sees() {
    let action = include_str!("../../action.yml");
    let first_script = action.split("run: |\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let mut project = Project::with(&[("step", first_script)]);
    project.set("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR")).set("RUNNER_TEMP", "/__w/_temp");
    project.sh("GITHUB_OUTPUT=output GITHUB_ENV=env GITHUB_PATH=path bash -eo pipefail step");
    let output = project.read("output");
    let folder = output.lines().find_map(|line| line.strip_prefix("folder=")).unwrap();
    assert_eq!(project.read("env"), format!("NVOCC_CACHE_DIR={folder}/cache\n"));
    assert_eq!(project.read("path"), format!("{folder}/tool/bin\n"));
    for of_the_host in ["${{ runner.temp", "${{ github.workspace", "${{ github.action_path"] {
        assert!(!action.contains(of_the_host), "{of_the_host}");
    }
}
