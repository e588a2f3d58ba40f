//! `watch`, and the sharing of one file's work among idle cores.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use cargo_nvocc::watch::outline::Outline;
use nvocc_engine::parse::definitions::isolate;
use serde_json::Value;

use crate::support::*;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

struct Watching {
    child: Child,
    lines: Receiver<String>,
}

impl Watching {
    fn start(project: &Project, arguments: &str) -> Self {
        let errors = std::fs::File::create(project.dir.join("stderr.log")).unwrap();
        let mut command = project.command(BINARY);
        command.arg("watch").args(shlex::split(arguments).unwrap()).stdout(Stdio::piped()).stderr(errors);
        let mut child = command.spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    #[track_caller]
    fn next(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("a report")).unwrap()
    }

    /// A slow machine can show a save's halves apart, so earlier reports are passed over.
    #[track_caller]
    fn until(&self, holds: impl Fn(&Value) -> bool) -> Value {
        loop {
            let report = self.next();
            if report["provisional"] == false && holds(&report) {
                return report;
            }
        }
    }

    #[track_caller]
    fn until_figures(&self, wanted: &[&str]) -> Value {
        self.until(|report| list(report, "failures").is_empty() && figures(report, "name static_shared") == wanted)
    }

    #[track_caller]
    fn until_failure(&self, words: &str) -> Value {
        self.until(|report| report["failures"].to_string().contains(words))
    }

    #[track_caller]
    fn text_up_to(&self, last: &str) -> String {
        let mut text = String::new();
        while !text.lines().last().is_some_and(|line| line.starts_with(last)) {
            text +=
                &(self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no `{last}` after:\n{text}")) + "\n");
        }
        text
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// As most editors do it.
fn save(project: &Project, name: &str, content: &str) {
    project.write(&format!("{name}.new"), content);
    std::fs::rename(project.dir.join(format!("{name}.new")), project.dir.join(name)).unwrap();
}

/// A kernel with `floats` of shared memory, which is a figure that the test can foretell.
fn sized(name: &str, floats: &str) -> String {
    format!(
        "extern \"C\" __global__ void {name}(float* p) {{ __shared__ float s[{floats}]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }}\n"
    )
}

fn changes(report: &Value) -> Vec<String> {
    let shown = |change: &Value| format!("{} {}", change["kind"], change["kernel"]).replace('"', "");
    list(report, "changes").iter().map(shown).collect()
}

fn project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::with(files);
    project.set("NVOCC_ARCHS", "90");
    project
}

/// While the file `hold` exists, cicc waits before any source that holds the word `whole_file`, and leaves its id in
/// `held`.
fn hold_whole_compiles(project: &mut Project) {
    let gate = "if [ -e \"$GATE/hold\" ] && grep -qs whole_file ./*.ii; then echo $$ > \"$GATE/id\"; mv \"$GATE/id\" \"$GATE/held\"; \
                while [ -e \"$GATE/hold\" ]; do sleep 0.05; done; fi; exec \"$@\"";
    let (launcher, home) = (project.script("gate", gate), project.home.path().display().to_string());
    project.set("NVOCC_LAUNCHER", &launcher).set("GATE", &home);
}

const NEIGHBOUR: &str =
    "extern \"C\" __global__ void neighbour(float* p) { float whole_file = *p; *p = whole_file + 1; }\n";

#[test]
fn an_edited_kernel_comes_first_and_is_then_confirmed() {
    let source = format!(
        "#include \"work.cuh\"\n{NEIGHBOUR}__global__ void step(float* p, int n) {{ *p = work(p, n); }}\n\
         void launch(float* p) {{ step<<<1, 512>>>(p, 1); }}\n"
    );
    let header =
        |values| format!("__device__ inline float work(float* p, int n) {{\n{}return sum;\n}}\n", pressure(values));
    let config = "output = 'static-lib'\n[[budget]]\nmax-registers = 40";
    let project = project(&[("k.cu", &source), ("found/work.cuh", &header(8)), ("nvocc.toml", config)]);
    project.run("baseline").exits(0);
    let watching = Watching::start(&project, "--format json");
    assert_eq!(watching.next(), project.json("", 0));

    save(&project, "found/work.cuh", &header(70));
    let (first, confirmed) = (watching.next(), watching.next());
    assert_eq!((&first["provisional"], &confirmed["provisional"]), (&true.into(), &false.into()));
    assert_eq!(list(&first, "kernels"), std::slice::from_ref(kernel(&confirmed, "step")));
    assert_eq!(kernel(&first, "step")["occupancy"]["block_size"], 512);
    assert_eq!([changes(&first), changes(&confirmed)], [["worse step"], ["worse step"]]);
    assert!(findings(&first).contains(&"error max-registers".to_owned()));
    assert_eq!(findings(&first), findings(&confirmed));
    assert_eq!(confirmed["kernels"], project.json("--no-cache", 1)["kernels"]);
}

#[test]
fn a_provisional_figure_that_is_wrong_goes_no_further() {
    // With its neighbour emptied, `step` is not padded to the alignment of the dynamic array.
    let neighbour = "extern __shared__ __align__(256) float dynamic[];\n\
                     extern \"C\" __global__ void neighbour(float* p) { float whole_file = dynamic[threadIdx.x]; *p = whole_file; }\n";
    let mut project = project(&[("k.cu", &format!("{neighbour}{}", sized("step", "64")))]);
    hold_whole_compiles(&mut project);
    let watching = Watching::start(&project, "--format json --format html=../report.html");
    watching.until_figures(&["neighbour 0", "step 256"]);
    let page = project.read("../report.html");

    project.write("../hold", "");
    save(&project, "k.cu", &format!("{neighbour}{}", sized("step", "65")));
    assert_eq!(figures(&watching.next(), "name static_shared"), ["step 260"]);
    eventually(|| project.home.path().join("held").exists());
    assert_eq!(project.read("../report.html"), page);
    let meanwhile = project.sh("GATE=/nowhere $NVOCC check --format json").stdout;
    assert_eq!(kernel(&serde_json::from_str(&meanwhile).unwrap(), "step")["static_shared"], 512);

    project.sh("rm ../hold");
    let confirmed = watching.until_figures(&["neighbour 0", "step 512"]);
    assert!(confirmed["notes"].to_string().contains("`step` (static shared 260 -> 512)"), "{confirmed}");
    assert_ne!(project.read("../report.html"), page);
}

#[test]
fn a_newer_save_cancels_older_work() {
    let source = |a, b| format!("{NEIGHBOUR}{}{}", sized("a", a), sized("b", b));
    let mut project = project(&[("k.cu", &source("10", "10"))]);
    hold_whole_compiles(&mut project);
    let watching = Watching::start(&project, "--format json");
    watching.next();
    project.write("../hold", "");
    save(&project, "k.cu", &source("20", "10"));
    assert_eq!(figures(&watching.next(), "name static_shared"), ["a 80"]);
    eventually(|| project.home.path().join("held").exists());
    let older = format!("/proc/{}", project.read("../held").trim());

    save(&project, "k.cu", &source("20", "30"));
    assert_eq!(figures(&watching.next(), "name static_shared"), ["b 120"]);
    assert!(!std::path::Path::new(&older).exists());
    project.sh("rm ../hold");
    assert_eq!(changes(&watching.next()), ["changed a", "changed b"]);

    save(&project, "k.cu", &source("10", "30"));
    watching.until_figures(&["a 40", "b 120", "neighbour 0"]);
    // The cache has this code, so there is nothing to wait for.
    save(&project, "k.cu", &source("20", "30"));
    assert_eq!(watching.next()["provisional"], false);
}

#[test]
fn errors_are_survived() {
    let source = format!("#include \"size.h\"\n{}", sized("a", "SIZE"));
    let project = project(&[("k.cu", &source), ("nvocc.toml", "include = ['../include']")]);
    let watching = Watching::start(&project, "--format json");
    watching.until_failure("size.h");
    project.write("../include/size.h", "#error unfinished");
    watching.until_failure("unfinished");
    project.write("../include/size.h", "#define SIZE 10");
    watching.until_figures(&["a 40"]);

    save(&project, "k.cu", &format!("{source} oops"));
    assert!(changes(&watching.until_failure("oops")).is_empty());
    save(&project, "nvocc.toml", "include = [");
    watching.until_failure("nvocc.toml");
    save(&project, "k.cu", &source);
    save(&project, "nvocc.toml", "include = ['../include']");
    assert!(changes(&watching.until_figures(&["a 40"])).is_empty());
}

#[test]
fn every_input_is_followed() {
    let source = format!("#include <size.h>\n{}", sized("a", "SIZE * TIMES"));
    let config = |times| format!("include = ['early', 'current']\nflags = '-DTIMES={times}'");
    let project = project(&[("k.cu", &source), ("v1/size.h", "#define SIZE 10"), ("nvocc.toml", &config(1))]);
    project.write("v2/size.h", "#define SIZE 20");
    project.sh("ln -s v1 current");
    let watching = Watching::start(&project, "--format json");
    watching.until_figures(&["a 40"]);
    project.sh("ln -s v2 next && mv -T next current");
    watching.until_figures(&["a 80"]);
    project.sh("mkdir v3 && echo '#define SIZE 30' > v3/size.h && mv v2 old && mv v3 v2");
    watching.until_figures(&["a 120"]);
    project.write("v2/size.h", "#define SIZE 40");
    watching.until_figures(&["a 160"]);
    project.write("early/size.h", "#define SIZE 50");
    watching.until_figures(&["a 200"]);
    save(&project, "nvocc.toml", &config(2));
    watching.until_figures(&["a 400"]);
    project.write("new/folder/b.cu", sized("b", "10"));
    assert_eq!(changes(&watching.until_figures(&["a 400", "b 40"])), ["added b"]);
    project.sh("rm -r new");
    assert_eq!(changes(&watching.until_figures(&["a 400"])), ["removed b"]);
}

#[test]
fn the_flags_are_those_of_the_last_build() {
    let source = |times| format!("{NEIGHBOUR}{}", sized("a", &format!("SIZE * {times}")));
    let project = project(&[("k.cu", &source(1)), ("nvocc.toml", "")]);
    let build = |size| project.run(&format!("build --exec -- nvcc -cubin -arch=sm_90 -DSIZE={size} k.cu")).exits(0);
    build(10);
    let watching = Watching::start(&project, "--format json");
    watching.until_figures(&["a 40", "neighbour 0"]);
    save(&project, "k.cu", &source(2));
    assert_eq!(figures(&watching.next(), "name static_shared"), ["a 80"]);
    build(30);
    watching.until_figures(&["a 240", "neighbour 0"]);
}

#[test]
fn the_first_build_is_a_save_for_a_named_file() {
    let project = project(&[
        ("k.cu", &format!("#ifndef SIZE\n#define SIZE 1\n#endif\n{}", sized("a", "SIZE"))),
        ("nvocc.toml", ""),
    ]);
    let watching = Watching::start(&project, "k.cu --format json");
    watching.until_figures(&["a 4"]);
    project.run("build --exec -- nvcc -cubin -arch=sm_90 -DSIZE=10 k.cu").exits(0);
    watching.until_figures(&["a 40"]);
}

/// How often the threads of a process have gone to sleep.
#[cfg(target_os = "linux")]
fn sleeps(id: u32) -> u64 {
    let count = |task: std::io::Result<std::fs::DirEntry>| {
        let status = std::fs::read_to_string(task.ok()?.path().join("status")).ok()?;
        status.split_once("\nvoluntary_ctxt_switches:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    std::fs::read_dir(format!("/proc/{id}/task")).unwrap().filter_map(count).sum()
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_runs_between_saves() {
    let project = project(&[("k.cu", &sized("a", "10"))]);
    let watching = Watching::start(&project, ". --format json -o report.json --format json");
    eventually(|| project.read("stderr.log").contains("Watching"));
    let checks = project.read("stderr.log").matches("Checking").count();
    project.sh("touch k.cu; cp k.cu copy; mv copy k.cu; echo > .k.cu.swp; echo > notes.txt; mkdir empty");
    // Polling twice a second would never let this hold.
    eventually(|| {
        let before = sleeps(watching.child.id());
        std::thread::sleep(Duration::from_millis(1200));
        sleeps(watching.child.id()) == before
    });
    assert_eq!(project.read("stderr.log").matches("Checking").count(), checks);
}

#[test]
fn the_terminal_shows_what_moved_among_the_selected_kernels() {
    let source =
        |floats| format!("{}{}__global__ void idle() {{ int unused; }}", sized("tile", floats), sized("big", "9000"));
    let project = project(&[("k.cu", &source("10")), ("nvocc.toml", "[[budget]]\nmax-shared = 1000")]);
    let watching = Watching::start(&project, "--kernel 'til*' --poll");
    // With a pattern, even the first check has a first look.
    assert!(!watching.text_up_to("provisional").contains("big"));
    assert!(watching.text_up_to("ok").contains("--kernel hides 1 error"));
    save(&project, "k.cu", &source("20"));
    for last in ["provisional", "ok"] {
        let text = watching.text_up_to(last);
        assert!(text.contains("static shared 40 -> 80") && !text.contains("big"), "{text}");
    }
    assert_eq!(project.read("stderr.log").matches("never referenced").count(), 1);
}

#[test]
fn a_finding_is_printed_once_for_each_save() {
    let source = |floats| format!("{}{NEIGHBOUR}", sized("tile", floats));
    let project = project(&[("k.cu", &source("10")), ("nvocc.toml", "[[budget]]\nmax-shared = 1000")]);
    let watching = Watching::start(&project, "");
    watching.text_up_to("ok");
    for floats in ["300", "400"] {
        save(&project, "k.cu", &source(floats));
        assert!(watching.text_up_to("provisional").contains("error[max-shared]"));
        let confirmed = watching.text_up_to("failed");
        assert!(!confirmed.contains("error[max-shared]"), "{confirmed}");
    }
}

#[test]
fn mistakes_end_it_and_so_does_a_reader_that_leaves() {
    let project = project(&[("k.cu", &sized("tile", "10")), ("nvocc.toml", "[[budget]]\nmax-shared = 1")]);
    project.run("watch missing.cu").exits(2).says("missing.cu");
    project.run("watch -").exits(2).says("cannot be watched");
    project.sh("($NVOCC watch; echo \"exit $?\" >&2) | true").says("exit 1");
    Watching::start(&project, "--format json --kernel tiel").until_failure("did you mean `tile`");
}

const GLOBAL: &str = "__attribute__((global))";

#[test]
fn an_edit_reaches_the_kernels_that_name_it() {
    let source = "# 1 \"/usr/include/lib.h\"\n\
        inline int system_call() { return 100; }\n\
        # 1 \"k.cu\"\n\
        typedef struct { float d[101]; } block;\n\
        enum class Mode : int { Fast = 102, Slow };\n\
        static const int TILE = 103, OTHER[] = {104};\n\
        typedef float (*dot)(const block*);\n\
        namespace a::b { template <class T, int N = 105> struct __attribute__((aligned(16))) Pair : Base<T> { T get() { return 106; } }; }\n\
        static __attribute__((device)) float inner(block b) { return '}' + 107; }\n\
        template <bool B = (1 > 2)> float outer() { return inner({}) + sizeof(\"};\") + 108; }\n\
        struct Relu { float operator()(float x) { return 109; } };\n\
        extern \"C\" {\n\
        GLOBAL void calls(float* p) { *p = outer<true>() + system_call(); }\n\
        GLOBAL void __attribute__((launch_bounds(110))) bounded(dot f) { Mode::Slow; }\n\
        }\n\
        GLOBAL void tiled(a::b::Pair<int> p) {\n#pragma unroll 111\nfor (;;) TILE; }\n\
        template <class Op> GLOBAL void apply(Op op) { op(112); }\n\
        void host() { apply<<<1, 1>>>(Relu()); tiled<<<1, 1>>>({}); }\n\
        void unrelated() { calls<<<1, 113>>>(0); }\n\
        inline Wide operator+(Wide a, Wide b) { return 114; }\n"
        .replace("GLOBAL", GLOBAL);
    let outline = |text: &str| Outline::of(text.as_bytes(), &["/usr/include".into()]);
    let reached = [
        ("100", ""),
        ("101", "bounded calls"),
        ("102", "bounded"),
        ("103", "tiled"),
        ("105", "tiled"),
        ("106", "tiled"),
        ("107", "calls"),
        ("108", "calls"),
        ("109", "apply"),
        ("110", "bounded"),
        ("111", "tiled"),
        ("112", "apply"),
        ("113", ""),
        ("114", "apply bounded calls tiled"),
    ];
    for (number, kernels) in reached {
        let edited = outline(&source.replace(number, "7"));
        assert_eq!(edited.edited_since(&outline(&source)).join(" "), kernels, "{number}");
    }
    assert_eq!(outline(&source.replace("; ", ";\n\n  ")), outline(&source));

    let isolated = String::from_utf8(isolate(source.as_bytes(), &["apply"])).unwrap();
    assert!(isolated.contains("op(112)") && !isolated.contains("unroll") && !isolated.contains("outer<true>"));
    assert_eq!(isolated.lines().count(), source.lines().count());
    for cut in 0..source.len() {
        outline(&source[..cut]);
        outline(&source[cut..]);
    }
}

/// Has ptxas append the number of kernels in its input to the file `ptxas`.
fn count_kernels_in_ptxas(project: &mut Project) {
    let log = "for word; do case $word in *.ptx) grep -c '[.]entry' $word >> \"$COUNTS\";; esac; done";
    let ptxas =
        project.script("bin/ptxas", &format!("{log}; exec '{}' \"$@\"", NVCC.with_file_name("ptxas").display()));
    let nvcc = project.script("nvcc", &format!("'{}' \"$@\" 2>&1 | sed 's|^#$ ptxas|#$ {ptxas}|'", NVCC.display()));
    let counts = project.home.path().join("ptxas").display().to_string();
    project.set("NVCC", &nvcc).set("COUNTS", &counts);
}

#[test]
fn idle_cores_share_a_file_and_the_figures_stay() {
    let mut source = format!(
        "__constant__ float first[100], second[50];\nextern __shared__ __align__(512) float dynamic[];\n\
         __device__ __noinline__ float work(float* p, int n) {{ {} return sum; }}\n\
         __device__ int fib(int n) {{ return n < 2 ? n : fib(n - 1) + fib(n - 2); }}\n\
         __global__ void __launch_bounds__(1024, 2) tight_caller(float* p, int n) {{ *p = work(p, n) + first[n]; }}\n\
         __global__ void loose_caller(float* p, int n) {{ *p = work(p, n + 1); }}\n\
         __global__ void recursive(int* p) {{ *p = fib(*p); }}\n\
         __global__ void uses_dynamic(float* p, int n) {{ *p = dynamic[n] + second[n]; }}\n\
         __global__ void allocates(void** p, int n) {{ *p = malloc(n); }}\n\
         __global__ void __launch_bounds__(1024, 9) warns(float* p) {{ *p = 1; }}\n",
        pressure(40)
    );
    source += &(sized("padded", "3") + &heavy("spills", 40, "__launch_bounds__(1024, 2)"));
    let mut project = project(&[("k.cu", &source)]);
    project.nvcc("-ptx -arch=sm_90 k.cu");
    // Long comments make the module worth dividing, and cost no time.
    let padded = project.read("k.ptx").replace("\tret;", &format!("// {}\n\tret;", "x".repeat(100_000)));
    project.write("k.ptx", &padded);
    count_kernels_in_ptxas(&mut project);
    let check = |jobs| {
        project.write("../ptxas", "");
        let ran = project.run(&format!("check k.ptx --format json --no-cache -j {jobs}"));
        let counts: Vec<u32> = project.read("../ptxas").lines().map(|line| line.parse().unwrap()).collect();
        (ran, counts)
    };
    let ((whole, one), (divided, several)) = (check(1), check(8));
    assert_eq!((one, several.len() > 2, several.iter().sum()), (vec![8], true, 8), "{several:?}");
    assert_eq!(divided.stdout, whole.stdout);
    assert_eq!(kernel(&serde_json::from_str(&divided.stdout).unwrap(), "padded")["static_shared"], 512);
    divided.says("is out of range");

    project.write("k.ptx", padded.replace("fma.rn", "fma.wrong"));
    let [whole, divided] = [1, 8].map(|jobs| check(jobs).0.exits(2).stderr);
    assert_eq!(divided, whole);
}
