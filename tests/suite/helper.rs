//! The build-script helper, under real cargo builds.

use crate::support::*;

const COMPILE: &str = "nvocc_build::Build::new().compile(\"kernels\");";

fn program(modules: &[&str], body: &str) -> String {
    let modules: String = modules
        .iter()
        .map(|name| format!("mod {name} {{ include!(concat!(env!(\"OUT_DIR\"), \"/{name}.rs\")); }}\n"))
        .collect();
    format!("#![deny(warnings)]\n{modules}fn main() {{ {body} }}")
}

#[test]
fn all_four_outputs_hold_the_code_that_nvcc_gives() {
    let names = ["fat", "bin", "text", "host", "linked", "joined"];
    let project = Project::package("outputs", "HELPER", &names.map(|name| COMPILE.replace("kernels", name)).concat());
    let targets = [("fat", "fatbin"), ("bin", "cubin"), ("text", "ptx"), ("host", "static-lib")]
        .map(|(name, output)| format!("[[target]]\nname = '{name}'\noutput = '{output}'\n"));
    let linked = "[[target]]\nname = 'linked'\nsources = 'rdc'\nrdc = true\n[[target]]\nname = 'joined'\nsources = 'rdc'\nrdc = true\noutput = 'static-lib'";
    project.write("nvocc.toml", format!("archs = [80, 90]\nsources = 'k.cu'\n{}{linked}", targets.concat()));
    project.write(
        "k.cu",
        format!("{}extern \"C\" int answer() {{ heavy<<<1, 1>>>(0, 0); return 42; }}", heavy("heavy", 90, "")),
    );
    project.write("rdc/a.cu", "extern __device__ int far(); __global__ void near(int* p) { *p = far(); }\nextern \"C\" int seven() { near<<<1, 1>>>(0); return 7; }");
    project.write("rdc/b.cu", "__device__ int far() { return 1; }");
    let body = r#"
        extern "C" { fn answer() -> i32; fn seven() -> i32; }
        const PTX: &str = text::K.ptx();
        std::fs::write("our.ptx", PTX).unwrap();
        std::fs::write("our.cubin", bin::K.image("sm_86").unwrap()).unwrap();
        std::fs::write("our.fatbin", fat::K.image((12, 0)).unwrap()).unwrap();
        std::fs::write("linked.fatbin", linked::A.image(90).unwrap()).unwrap();
        assert!(bin::K.image(75).is_none() && bin::K.image(120).is_none() && fat::K.kernel("absent", 90).is_none());
        assert!(std::ffi::CStr::from_bytes_with_nul(text::K.image("9.0").unwrap()).unwrap().to_str().unwrap().contains(".target sm_90"));
        assert!([fat::K.ptx(), bin::K.ptx(), host::K.ptx()] == [PTX; 3] && linked::A.ptx().is_empty());
        assert!(["sm_90a", "SM_90", " 9.0", "compute_90", "90"].iter().all(|gpu| bin::K.image(gpu) == bin::K.image(90)));
        assert!(["NVIDIA A100", "H100", "RTX 3090", "9.0.1", ""].iter().all(|name| fat::K.image(name).is_none()));
        let kernel = host::K.kernel("heavy", 90).unwrap();
        println!("{} {} {} {}", unsafe { answer() + seven() }, joined::A.kernel("near", 80).unwrap().symbol, kernel.max_block_size, kernel.suggested_block_size);"#;
    project.write("src/main.rs", program(&names, body));
    let ran = project.cargo("run -q").exits(0);
    let report = project.json("--arch 90", 0);
    assert_eq!(
        (ran.stdout, ran.stderr),
        (
            format!(
                "49 _Z4nearPi {} {}\n",
                kernel(&report, "heavy")["max_block_size"],
                kernel(&report, "heavy")["suggested_block_size"]
            ),
            String::new()
        )
    );

    project.nvcc("-ptx -arch=sm_80 k.cu");
    assert_eq!(project.read("our.ptx"), project.read("k.ptx"));
    // With -v, as we run it, since a cubin records ptxas's command line.
    project.nvcc("-cubin -arch=sm_80 k.cu -Xptxas -v");
    assert!(project.bytes("our.cubin") == project.bytes("k.cubin"));
    project.nvcc("-fatbin k.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]");
    let read = |file| figures(&project.json(file, 0), FIGURES);
    assert_eq!(read("our.fatbin"), read("k.fatbin"));
    assert_eq!(
        figures(&project.json("linked.fatbin", 0), "name arch unreliable"),
        ["near sm_80 null", "near sm_90 null"]
    );
}

#[test]
fn it_reruns_for_what_matters_and_agrees_with_the_command() {
    let mut project = Project::package("reruns", "HELPER", COMPILE);
    project.write("kernels/k.cu", format!("#include \"../far/limit.h\"\n{}", heavy("heavy", 50, "BOUNDS")));
    project.write("far/limit.h", "#define BOUNDS");
    project.set("CUDA_COMPUTE_CAP", "80");
    let is_fresh = |project: &Project| project.cargo("build -v").exits(0).stderr.contains("Fresh reruns");
    project.cargo("build").exits(0).omits("warning");
    assert!(is_fresh(&project));
    project.write("far/limit.h", "#define BOUNDS __launch_bounds__(1024, 2)");
    project.cargo("build").exits(0).says("kernels/k.cu:2: warning[spill]");
    project.write("nvocc.toml", "[[budget]]\nmax-spill = 0\nreason = \"a\\ncargo::rustc-cfg=x\"");
    project.cargo("build").exits(101).says("error[max-spill]").says("nvocc.toml:2 (a cargo::rustc-cfg=x)");
    project.run("").exits(1).says("error[max-spill]");
    project.run("baseline").exits(0);
    project.cargo("build").exits(0).omits("warning");
    assert!(is_fresh(&project));
    project
        .set("NVOCC_ARCHS", "90")
        .cargo("build")
        .exits(0)
        .says("baseline has no entries for sm_90")
        .says("warning[max-spill]");
    project.set("NVOCC_ARCHS", "80");
    project.write(
        "nvocc-baseline.json",
        regex::Regex::new(r#""spill_stores":\d+"#)
            .unwrap()
            .replace(&project.read("nvocc-baseline.json"), "\"spill_stores\":4")
            .as_bytes(),
    );
    project.cargo("build").exits(101).says("error[regression]");
    project
        .write("nvocc-baseline.json", project.read("nvocc-baseline.json").replace("\"toolkit\":\"", "\"toolkit\":\"0"));
    project.cargo("build").exits(0).says("warning[regression]").says("likely cause");
    project.run("").exits(1).says("likely cause");
    project.write("kernels/k/K.cu", SMALL);
    project.cargo("build").exits(101).says("would both become the constant `K`");
    project.sh("rm -r kernels/k; echo 'oops' > kernels/k.cu");
    project.cargo("build").exits(101).says("kernels/k.cu(1): error");
}

#[test]
fn a_broken_budget_says_little_and_can_be_made_a_warning() {
    let mut project = Project::package("brief", "HELPER", COMPILE);
    project.write("k.cu", String::from_iter((0..20).map(|number| heavy(&format!("k{number}"), 20 + number, ""))));
    project.write("nvocc.toml", "archs = 80\n[[budget]]\nmax-registers = 16");
    project.cargo("build").exits(101);
    let failed = project.cargo("build --features fast").exits(101);
    let failed = failed.says("20 budget errors; `cargo nvocc --features fast` shows the whole report");
    assert!(failed.stderr.lines().count() < 25, "{}", failed.stderr);
    project.set("NVOCC_LEVEL", "warn").cargo("build").exits(0).says("warning[max-registers]").says("15 more warnings");
    project.run("").exits(1);
    project.set("NVOCC_LEVEL", "off").cargo("build").exits(101).says("NVOCC_LEVEL is `off`");
    project.set("NVOCC_LEVEL", "").cargo("build").exits(101).says("error[max-registers]");
}

#[test]
fn what_the_script_writes_into_out_dir_does_not_rerun_it() {
    let script = r##"let out = std::env::var("OUT_DIR").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
        std::fs::create_dir_all(format!("{out}/deep")).unwrap();
        std::fs::write(format!("{out}/deep/size.h"), "#define N 4").unwrap();
        std::fs::write(format!("{out}/made.cu"), "#include \"deep/size.h\"\n__global__ void made() {}").unwrap();
        nvocc_build::Build::new().include(&out).file("k.cu").file(format!("{out}/made.cu")).compile("kernels");"##;
    let project = Project::package("generating", "HELPER", script);
    project.write("k.cu", format!("#include <deep/size.h>\n{SMALL}"));
    project.write("nvocc.toml", "archs = 80\nsources = 'k.ptx'");
    project.write("../other.cu", SMALL);
    project.nvcc("-ptx ../other.cu -o k.ptx");
    project.cargo("build").exits(0).omits("warning");
    project.cargo("build -v").exits(0).says("Fresh generating");
    project.write("nvocc.toml", "archs = 80\nsources = 'k.ptx'\n[[budget]]\nfiles = 'k.ptx'\nmax-registers = 1");
    project.cargo("build").exits(101).says("k.ptx: error[max-registers]");
}

#[test]
fn a_new_header_that_shadows_another_reruns_it() {
    let project = Project::package("shadows", "HELPER", COMPILE);
    project.write("nvocc.toml", "archs = 80\ninclude = ['early', 'late']");
    project.write("kernels/k.cu", format!("#include <limit.h>\n{}", heavy("heavy", 50, "BOUNDS")));
    project.write("early/other.h", "");
    project.write("late/limit.h", "#define BOUNDS");
    project.cargo("build").exits(0).omits("warning");
    project.write("early/limit.h", "#define BOUNDS __launch_bounds__(1024, 2)");
    project.cargo("build").exits(0).says("warning[spill]");
}

#[test]
fn new_folders_links_and_options_files_rerun_it_and_nothing_else_does() {
    let project = Project::package("watching", "HELPER", COMPILE);
    project.write("nvocc.toml", "archs = 80\ninclude = 'current'\nflags = '-Xptxas=-optf=options'");
    project.write("k.cu", format!("#include <limit.h>\n{}", heavy("heavy", 50, "BOUNDS")));
    project.write("options", "-maxrregcount=128");
    project.write("../loose/limit.h", "#define BOUNDS");
    project.write("../tight/limit.h", "#define BOUNDS __launch_bounds__(1024, 2)");
    project.write("../new/gpu/more.cu", heavy("more", 50, "__launch_bounds__(1024, 2)"));
    project.sh("ln -s ../loose current; mkdir -p .git target");
    for (change, undo) in [
        ("mv ../new new", "mv new ../new"),
        ("ln -sfn ../tight current", "ln -sfn ../loose current"),
        ("echo -maxrregcount=32 > options", "echo -maxrregcount=128 > options"),
        ("cp -p ../tight/limit.h ../loose/new; mv ../loose/new current/limit.h", ""),
    ] {
        project.cargo("build").exits(0).omits("warning");
        project.sh("touch .git/index target/output");
        project.cargo("build -v").exits(0).says("Fresh watching");
        project.sh(change);
        project.cargo("build").exits(0).says("warning[spill]");
        project.sh(undo);
    }
}

#[test]
fn a_changed_module_of_the_script_has_the_command_run_it() {
    let script = "#[path = \"flags.rs\"] mod flags; nvocc_build::Build::new().define(\"N\", flags::N).check();";
    let project = Project::package("modular", "HELPER", script);
    project.write("k.cu", crate::build::sized("k", "N"));
    project.write("nvocc.toml", "archs = 80");
    project.write("flags.rs", "pub const N: &str = \"16\";");
    project.cargo("build").exits(0);
    assert_eq!(figures(&project.json("--deny-warnings", 0), "static_shared"), ["16"]);
    project.write("flags.rs", "pub const N: &str = \"32\";");
    assert_eq!(figures(&project.json("--deny-warnings", 0), "static_shared"), ["32"]);
}

#[test]
fn settings_in_code_reach_the_command() {
    let script = r#"let mut build = nvocc_build::Build::new();
        build.file("src/odd name.cu").include("a,b").define("SIZE", "(1,25)").flag("-O3").arch(86).output(nvocc_build::Output::Ptx);
        assert_eq!(build.archs(), ["sm_86"]);
        assert_eq!(build.try_compile("kernels").unwrap().kernels[0].static_shared, Some(100));
        let checked = nvocc_build::Build::new().try_check_artifact("other.ptx");
        assert_eq!(checked.is_err(), std::env::var("PROFILE").unwrap() == "debug");
        assert_eq!(checked.unwrap_or_else(|failed| failed.report().unwrap().clone()).findings[0].rule, "max-registers");"#;
    let project = Project::package("in-code", "HELPER", script);
    project.write("a,b/h.h", "#define SECOND(a, b) b\n#define APPLY(f, list) f list");
    project.write("src/odd name.cu", "#include <h.h>\n__global__ void k(float* p) { __shared__ float s[APPLY(SECOND, SIZE)]; s[threadIdx.x] = p[0]; __syncthreads(); p[0] = s[1]; }");
    project.write("../other.cu", heavy("heavy", 50, ""));
    project.nvcc("-ptx -arch=sm_80 ../other.cu");
    project.write("nvocc.toml", "archs = 80\n[[budget]]\nmax-registers = 32");
    let expected = ["other.ptx sm_80 0", "src/odd name.cu sm_86 100"];
    project.cargo("build").exits(0);
    assert_eq!(figures(&project.json("--profile dev", 1), "unit arch static_shared"), expected);
    project.run("--profile dev").omits("Running");
    // No script has run in this profile.
    assert_eq!(figures(&project.json("--release", 1), "unit arch static_shared"), expected);
}

#[test]
fn a_dependency_never_fails_on_a_finding_and_docs_need_no_nvcc() {
    let mut project = Project::package("vendored", "HELPER", &format!("{COMPILE} nvocc_build::Build::new().check();"));
    project.write("k.cu", heavy("heavy", 50, ""));
    project.write("src/main.rs", program(&["kernels"], "println!(\"{:?}\", kernels::K.image(80).is_some());"));
    project.write("nvocc.toml", "archs = 90\nbuild-archs = 80\n[[budget]]\nmax-registers = 32");
    project.write(".cargo-checksum.json", "{}");
    project.cargo("run -q").exits(0).says("true");
    project.set("NVCC", "/nonexistent").cargo("build").exits(101).says("cargo nvocc toolkit install");
    project.set("DOCS_RS", "1").cargo("run -q").exits(0).says("false");
}

#[test]
fn tune_times_what_the_helper_builds() {
    let project = Project::package("timed", "HELPER", COMPILE);
    project.write("k.cu", heavy("heavy", 50, ""));
    project.write(
        "src/main.rs",
        program(&["kernels"], "println!(\"took {} ms\", kernels::K.kernel(\"heavy\", 80).unwrap().registers);"),
    );
    project.write("nvocc.toml", "archs = 80\n[[budget]]\nblock-size = 1024\nmax-spill = 0");
    let tuning =
        project.json(&format!("tune heavy --runs 2 --metric 'took (\\d+)' --bench '{} run -q'", env!("CARGO")), 0);
    assert!(
        list(&tuning, "candidates").iter().all(|row| row["timing"]["mean"].as_f64() == row["registers"].as_f64()
            && row["best"] == (row["min_blocks"] == 2)),
        "{tuning}"
    );
    project.run("tune heavy --bench true").exits(2).says("did not build k.cu");
}

#[test]
fn the_example_runs_and_its_feature_breaks_a_budget() {
    let project = Project::new();
    let manifest = format!("--manifest-path {REPOSITORY}/example-project/Cargo.toml");
    let ran = project.cargo(&format!("run -q {manifest}")).exits(0);
    if ran.stdout.contains("No GPU") {
        skip("there is no GPU, so the example's launches and `verify` were not run");
        project.run(&format!("verify {manifest}")).exits(2).says("needs an NVIDIA GPU");
    } else {
        assert_eq!(ran.stdout.matches("correct").count(), 7);
        project.run(&format!("verify {manifest}")).exits(0);
    }
    project.cargo(&format!("build --features over-budget {manifest}")).exits(101).says("error[min-occupancy]");
}
