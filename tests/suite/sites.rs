//! Launches are read from real host code by real compilers, and equal what a GPU runs.

use nvocc_core::{Arch, Attribute, Hardware, Launch, LaunchFrom, Name};
use nvocc_engine::parse::commands::{Commands, Step};
use nvocc_engine::sites::{self, Compiler, Reading};

use crate::parsers::{self, SKETCH};
use crate::support::*;

const STYLES: &str = include_str!("../data/launches/styles.cu");
const FILES: [(&str, &str); 3] = [
    ("styles.cu", STYLES),
    ("elsewhere.cu", include_str!("../data/launches/elsewhere.cu")),
    ("report.cuh", include_str!("../data/launches/report.cuh")),
];
const FLAGS: &str = "-arch=sm_90 -std=c++17 --extended-lambda -w";

type Site = (String, Launch);

#[derive(Debug, PartialEq)]
struct Found {
    sites: Vec<Site>,
    escaped: Vec<String>,
}

/// On a GPU of which nothing is known.
fn found(reading: Reading) -> Found {
    let reading: Reading = serde_json::from_str(&serde_json::to_string(&reading).unwrap()).unwrap();
    let launches = reading.on(&[Arch::new(999, None)], &[], &Hardware::default()).unwrap().remove(0).launches;
    let from = |wanted| launches.iter().filter(move |(_, launch)| launch.from == wanted).cloned();
    Found {
        sites: from(LaunchFrom::Site).collect(),
        escaped: from(LaunchFrom::Pointer).map(|(symbol, _)| symbol).filter(|symbol| !symbol.is_empty()).collect(),
    }
}

/// Runs only the steps that the probe needs, then the probe. No fatbin is ever made.
fn find(project: &Project, stem: &str, flags: &str) -> Found {
    let listed = project.nvcc(&format!("-c {stem}.cu {FLAGS} {flags} --keep --dryrun")).stderr;
    let commands = Commands::parse(&listed, false).unwrap();
    let run = |step: &Step, arguments: &[String]| {
        let mut command = project.command(&step.program);
        Ran::of(command.env("PATH", commands.variable("PATH").unwrap()).args(arguments)).exits(0).stdout
    };
    for step in &commands.steps {
        if step.has("-E") || ["cudafe++", "cicc"].contains(&step.name()) {
            run(step, &step.args);
        }
    }
    let (host_code, stub) = (format!("{stem}.cudafe1.cpp"), format!("{stem}.cudafe1.stub.c"));
    let probe = sites::probe_source(&project.bytes(&host_code), &project.bytes(&stub)).unwrap();
    let (host, compiler) = (sites::host_step(&commands.steps).unwrap(), Compiler::of(&commands.steps).unwrap());
    let [short, whole] = [&probe.short_source, &probe.source].map(|source| {
        project.write("probe.cpp", source);
        let printed = run(host, &sites::compile_arguments(host, compiler, "probe"));
        found(Reading::of(compiler, &project.read(&compiler.output("probe")), &printed, &probe).unwrap())
    });
    assert!(probe.short_source.len() < probe.source.len());
    assert_eq!(short.sites, whole.sites);
    assert!(
        whole.escaped.iter().filter(|symbol| symbol.starts_with("_Z")).all(|symbol| short.escaped.contains(symbol))
    );
    short
}

fn name(symbol: &str) -> String {
    let readable = Name::of(symbol).readable;
    if readable.starts_with("apply<") { "apply<..>".to_owned() } else { readable }
}

fn figure(value: Option<impl ToString>) -> String {
    value.map_or("?".to_owned(), |value| value.to_string())
}

/// As the comments of the test programs spell it.
fn describe((symbol, site): &Site) -> String {
    let sides = |sides: [nvocc_core::Span; 3]| {
        sides.map(|side| figure(side.exact())).join("x").trim_end_matches("x1").replace("?x?x?", "?")
    };
    let (grid, block, shared) = (sides(site.figures().grid), sides(site.figures().block), figure(site.dynamic_shared));
    let mut text = format!("{}: {} <{grid}, {block}, {shared}>", figure(site.line), name(symbol));
    if site.cluster.is_some() || site.settings_of(Attribute::Cluster).any(|setting| setting.value.is_none()) {
        text += &format!(" cluster {}", figure(site.cluster));
    }
    if site.cooperative {
        text += " cooperative";
    }
    text
}

#[track_caller]
fn assert_sites(found: &Found, source: &str, escaped: &[&str]) {
    let mut expected = Vec::new();
    for (index, line) in source.lines().enumerate() {
        if let Some((_, sites)) = line.split_once("// => ") {
            expected.extend(sites.split("; ").map(|site| format!("{}: {site}", index + 1)));
        }
    }
    let described: Vec<String> = found.sites.iter().map(describe).collect();
    let missing: Vec<_> = expected.iter().filter(|site| !described.contains(site)).collect();
    let extra: Vec<_> = described.iter().filter(|site| !expected.contains(site)).collect();
    assert!(missing.is_empty() && extra.is_empty(), "missing: {missing:#?}\nextra: {extra:#?}");

    let mut names: Vec<String> = found.escaped.iter().map(|symbol| name(symbol)).collect();
    names.sort();
    assert_eq!(names, escaped);
}

fn finds_every_style(compiler: &str, flags: &str) {
    if which::which(compiler).is_err() {
        return skip(&format!("{compiler} is not installed"));
    }
    let project = Project::with(&FILES);
    let found = find(&project, "styles", &format!("-ccbin {compiler} {flags}"));
    assert_sites(&found, STYLES, &["foreign_stored", "handed", "tabled"]);

    let ptx = project.read("styles.ptx");
    for (symbol, site) in &found.sites {
        assert_eq!(site.file.as_deref(), Some("styles.cu"));
        assert!(ptx.contains(&format!(".entry {symbol}(")) != symbol.contains("foreign"), "{site:?}");
    }
}

#[test]
fn gcc_finds_every_style_whatever_the_users_flags() {
    let host = "-fPIC,-O0,-flto,-Werror,-Wall,-fsanitize=address,-fno-inline,-fno-plt,--coverage,-funroll-loops";
    finds_every_style("g++", &format!("-g -Xcompiler {host}"));
}

#[test]
fn clang_finds_every_style_with_separate_compilation() {
    finds_every_style("clang++", "-O3 -rdc=true -Xcompiler -fPIC");
}

#[test]
fn arm_gcc_finds_every_style_with_per_thread_streams() {
    finds_every_style("aarch64-linux-gnu-g++", "--default-stream per-thread");
}

#[test]
fn device_code_and_headers_launch_too() {
    let source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 7>>>(); }\n#include \"go.cuh\"\n\
        void run() { child<<<1, 8>>>(); go(); } // => child <1, 8, 0>\n";
    let header = "\ninline void go() { parent<<<1u << 31, 9, 1ul << 40>>>(); }\n";
    let mut found = find(&Project::with(&[("k.cu", source), ("go.cuh", header)]), "k", "-rdc=true");
    let in_header = found.sites.pop().unwrap();
    assert_eq!(describe(&in_header), "2: parent <2147483648, 9, 1099511627776>");
    assert!(in_header.1.file.unwrap().ends_with("go.cuh"));
    assert_sites(&found, source, &["child"]);
}

#[test]
fn constant_launches_equal_what_a_gpu_runs() {
    if gpu_arch() < Some(90) {
        return skip("no GPU with clusters");
    }
    let project = Project::with(&FILES);
    let found = find(&project, "styles", "");
    project.nvcc(&format!("styles.cu elsewhere.cu {FLAGS} -o styles -L {}", NVCC.with_file_name("../lib").display()));
    let mut runs: Vec<Vec<u64>> = Vec::new();
    for line in project.sh("./styles").stdout.lines() {
        runs.push(line.split(' ').map(|number| number.parse().unwrap()).collect());
    }

    let agrees = |(_, site): &Site, run: &[u64]| {
        let figures = site.figures();
        let line = [nvocc_core::Span::of(site.line.map(u64::from))];
        let cluster =
            site.cluster.map_or([None; 3], |cluster| cluster.0.map(|side| Some(side.into()))).map(nvocc_core::Span::of);
        let claimed = [&line[..], &figures.block, &[figures.dynamic_shared], &figures.grid, &cluster].concat();
        claimed.iter().zip(run).all(|(claimed, ran)| claimed.contains(*ran))
    };
    for site in &found.sites {
        assert!(runs.iter().any(|run| agrees(site, run)), "{} never ran", describe(site));
    }
    for run in runs.iter().filter(|run| run[0] != 0) {
        assert!(found.sites.iter().any(|site| agrees(site, run)), "no site accounts for {run:?}");
    }
    let constant = found.sites.iter().filter(|(_, site)| site.block.is_some() && site.dynamic_shared.is_some()).count();
    println!("{} launches ran at {} sites, {constant} of them constant", runs.len(), found.sites.len());
}

#[test]
fn launches_inside_the_toolkit_have_no_line_and_must_agree() {
    let host_code =
        SKETCH[0].replace("\"k.cu\"", "\"cuda/crt/device_functions.h\"").replace("# 9", "# 9 \"cuda/cub.h\"");
    let probe = sites::probe_source(host_code.as_bytes(), SKETCH[1].as_bytes()).unwrap();
    let other_tuning = SKETCH[4].split_once('\n').unwrap().1.replace("256", "384").replace("@run", "@other");
    for (more, expected) in [("", "?: device_k <1, 256, 0>"), (&other_tuning, "?: device_k <1, ?, 0>")] {
        let reading = Reading::of(Compiler::Clang, &[SKETCH[4], more].concat(), "", &probe).unwrap();
        assert_eq!(found(reading).sites.iter().map(describe).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn output_in_an_unknown_form_is_refused() {
    let probe = sites::probe_source(SKETCH[0].as_bytes(), SKETCH[1].as_bytes()).unwrap();
    let read = |assembly: &str, dump: &str| Reading::of(Compiler::Gcc, assembly, dump, &probe);
    let whole = found(read(SKETCH[2], SKETCH[3]).unwrap());
    assert_eq!(whole.sites.iter().map(describe).collect::<Vec<_>>(), ["9: device_k <1, 256, 0>"]);
    assert!(read("", SKETCH[3]).is_err());
    assert!(read(SKETCH[2], &SKETCH[3].replace("gimple_call", "gimple_other")).is_err());
    assert!(read(SKETCH[2], &SKETCH[3].replace("gimple_", "")).is_err());
    assert!(read(SKETCH[2], &SKETCH[3].replace(";; Function", "Function")).is_err());
}

#[test]
fn only_text_with_a_launch_may_launch() {
    for source in ["k<<<1, 2>>>()", "k << <1, 2>> >()", "cudaLaunchKernelEx(&c, k)", "cudaLaunchCooperativeKernel(k)"] {
        assert!(sites::may_launch(source.as_bytes()), "{source}");
    }
    assert!(!sites::may_launch(b"__global__ void k(int* p) { *p <<= 1 << 2; }"));
}

#[test]
fn damaged_input_never_panics() {
    for input in SKETCH.map(str::as_bytes) {
        for at in 0..input.len() {
            parsers::launches(&input[..at]);
            for stray in ["", "\n", "(", ")", "\"", "'", "\\", ";", "/", "\0", "\u{e9}"] {
                parsers::launches(&[&input[..at], stray.as_bytes(), &input[at + 1..]].concat());
            }
        }
    }
}

#[test]
fn a_kernel_escapes_through_a_pointer_on_the_device_or_from_another_file() {
    let source = "__global__ void a() {}\n__global__ void parent() { auto alias = a; alias<<<1, 7>>>(); }\n\
        extern \"C\" __global__ void foreign();\nvoid take(void (*)());\n\
        void run() { take(foreign); a<<<1, 8>>>(); } // => a <1, 8, 0>\n";
    assert_sites(&find(&Project::with(&[("k.cu", source)]), "k", "-rdc=true"), source, &["a", "foreign", "parent"]);
}
