//! The cache never repeats work and is never stale. A launcher and a host compiler that log tell what ran.

use crate::support::*;

fn watched(files: &[(&str, &str)]) -> Project {
    let mut project = Project::with(files);
    let launcher = project.script(
        "launcher",
        r#"basename "$1" >> "$RAN"; case $1 in *ptxas) grep -o 'entry [a-z]*' *.ptx > "$RAN.entries";; esac; exec "$@""#,
    );
    let host = project.script(
        "host/g++",
        "case \"$*\" in *.ii) echo cpp >> \"$RAN\";; *cudafe1.cpp*) echo host >> \"$RAN\";; esac; exec g++ \"$@\"",
    );
    let ran = project.home.path().join("ran").display().to_string();
    project.set("NVOCC_LAUNCHER", &launcher).set("NVCC_CCBIN", &host).set("RAN", &ran).set("NVOCC_ARCHS", "80");
    project
}

/// The report, and the programs that it took.
fn check(project: &Project, flags: &str) -> (serde_json::Value, String) {
    project.write("../ran", "");
    (project.json(flags, 0), project.read("../ran").trim().replace('\n', ", "))
}

const SIZED: &str = "#include \"size.h\"\nextern \"C\" __global__ void sized(float* p) { __shared__ float s[SIZE]; s[threadIdx.x] = p[0]; __syncthreads(); p[1] = s[1]; }\n";

fn shared(project: &Project) -> u64 {
    check(project, "").0["kernels"][0]["static_shared"].as_u64().unwrap()
}

#[test]
fn each_edit_reruns_only_the_stages_that_it_reaches() {
    let source = format!("{SMALL}__global__ void other() {{ int idle; }}\n");
    let mut project = watched(&[("k.cu", &source), ("nvocc.toml", "output = 'static-lib'")]);
    assert_eq!(check(&project, "").1, "cpp, cicc, ptxas");
    assert_eq!(check(&project, "").1, "");
    project.write("nvocc.toml", "output = 'static-lib'\n[[budget]]\nmax-stack = 0");
    assert_eq!(check(&project, "").1, "");
    project.write("k.cu", format!("// a comment\n\n{source}"));
    let (report, ran) = check(&project, "");
    assert_eq!((ran.as_str(), &kernel(&report, "small")["line"]), ("cpp", &3.into()));
    project.run("").exits(0).says("k.cu(4): warning");
    project.write("k.cu", format!("{source}int host_only() {{ return 1; }}"));
    assert_eq!(check(&project, "").1, "cpp, cicc");
    project.sh("mv ../project ../moved");
    project.dir.set_file_name("moved");
    assert_eq!(check(&project, "").1, "");
    assert_eq!(check(&project, "--no-cache").1, "cpp, cicc, ptxas");
    project.run("cache clean").exits(0);
    assert_eq!(check(&project, "").1, "cpp, cicc, ptxas");
}

#[test]
fn the_toolkits_own_headers_do_not_defeat_the_cache() {
    let project = watched(&[("k.cu", &format!("#include <cuda/std/limits>\n{SMALL}"))]);
    assert_eq!([check(&project, "").1, check(&project, "").1], ["cpp, cicc, ptxas", ""]);
}

#[test]
fn ptxas_runs_only_on_the_kernels_that_changed() {
    let source =
        |values| format!("{SMALL}{}{}", heavy("steady", 40, "__launch_bounds__(1024, 2)"), heavy("edited", values, ""));
    let project = watched(&[("k.cu", &source(20))]);
    check(&project, "");
    project.write("k.cu", source(70));
    let (report, ran) = check(&project, "");
    assert_eq!((ran.as_str(), project.read("../ran.entries").trim()), ("cpp, cicc, ptxas", "entry edited"));
    assert_eq!(report, check(&project, "--no-cache").0);
}

#[test]
fn no_change_goes_unseen() {
    let mut project =
        watched(&[("k.cu", SIZED), ("late/size.h", "#define SIZE 10"), ("nvocc.toml", "include = ['early', 'late']")]);
    assert_eq!(shared(&project), 40);
    project.sh("cp -p late/size.h ../old && echo -n '#define SIZE 20' > late/size.h && touch -r ../old late/size.h");
    assert_eq!(shared(&project), 80);
    project.write("early/size.h", "#define SIZE 30");
    assert_eq!(shared(&project), 120);
    project.write(
        "size.h",
        "#if __has_include(\"extra.h\")\n#define SIZE 50\n#elif !defined SIZE\n#define SIZE 40\n#endif",
    );
    assert_eq!(shared(&project), 160);
    assert_eq!(shared(project.set("NVCC_APPEND_FLAGS", "-DSIZE=60")), 240);
    project.set("NVCC_APPEND_FLAGS", "--options-file options").write("options", "-DSIZE=70");
    assert_eq!(shared(&project), 280);
    project.write("options", "-DSIZE=80");
    assert_eq!(shared(&project), 320);
    project.set("NVCC_APPEND_FLAGS", "").write("late/extra.h", "");
    assert_eq!(shared(&project), 200);
}

#[test]
fn a_link_that_points_elsewhere_is_seen() {
    // GCC names a system header by its real path where that is shorter.
    let link = "the-version-that-is-current";
    let source = SIZED.replace("\"size.h\"", "<size.h>");
    let project = watched(&[("k.cu", &source), ("../1/size.h", "#define SIZE 10"), ("../2/size.h", "#define SIZE 20")]);
    project.write("nvocc.toml", format!("flags = ['-isystem', '{}/{link}']", project.dir.display()));
    for (version, bytes) in [(1, 40), (2, 80)] {
        project.sh(&format!("ln -sfn ../{version} {link}"));
        assert_eq!(shared(&project), bytes);
    }
}

#[test]
fn an_options_file_of_ptxas_is_an_input_also_through_another() {
    let project = watched(&[("k.cu", &heavy("heavy", 60, "")), ("outer", "--options-file inner")]);
    project.write("nvocc.toml", "flags = '-Xptxas=-optf=outer'");
    for most in [48, 32] {
        project.write("inner", format!("-maxrregcount={most}"));
        assert_eq!(check(&project, "").0["kernels"][0]["registers"], most);
    }
}

#[test]
fn another_toolkit_behind_the_same_path_is_seen() {
    let mut project = watched(&[("k.cu", SIZED), ("size.h", "")]);
    for size in [10, 20] {
        let nvcc = project.script("nvcc", &format!("exec '{}' -DSIZE={size} \"$@\"", NVCC.display()));
        assert_eq!(shared(project.set("NVCC", &nvcc)), size * 4);
    }
}

#[test]
fn a_header_edited_during_the_compile_is_not_remembered() {
    let mut project = watched(&[("k.cu", SIZED), ("size.h", "#define SIZE 10")]);
    let editor =
        project.script("editor", &format!("echo '#define SIZE 20' > '{}/size.h'; exec \"$@\"", project.dir.display()));
    assert_eq!(shared(project.set("NVOCC_LAUNCHER", &editor)), 40);
    assert_eq!(shared(project.set("NVOCC_LAUNCHER", "")), 80);
}

#[test]
fn damage_is_a_miss_and_the_size_is_capped() {
    let mut project = watched(&[("k.cu", SIZED), ("size.h", "#define SIZE 10")]);
    project.sh("for i in 1 2 3; do $NVOCC > ../out$i & done; wait; cmp ../out1 ../out2 && cmp ../out1 ../out3 && grep -q sized ../out1");
    for damage in ["sed -i 's/40/44/g' $f", "truncate -s 9 $f"] {
        project.sh(&format!("for f in ../cache/entries/*; do {damage}; done"));
        assert_eq!(shared(&project), 40);
    }
    project.set("NVOCC_CACHE_SIZE", "8 KiB").write("size.h", "#define SIZE 20");
    assert_eq!(shared(&project), 80);
    assert!(project.sh("cat ../cache/entries/* | wc -c").stdout.trim().parse::<u32>().unwrap() <= 8192);
}

#[test]
fn the_job_limit_holds() {
    let mut project = watched(&[("a.cu", SMALL), ("b.cu", SMALL), ("c.cu", SMALL)]);
    let launcher = project.script("alone", "mkdir \"$RAN.lock\" || exit 9; \"$@\"; rmdir \"$RAN.lock\"");
    project.set("NVOCC_LAUNCHER", &launcher).run("-j 1").exits(0);
    // Of make's two job slots, the first rule holds one.
    project.write("Makefile", "both: held checked\nheld:\n\twhile [ ! -e done ]; do sleep 0.1; done\nchecked:\n\t+$$NVOCC --no-cache; s=$$?; touch done; exit $$s\n");
    project.sh("make -j2 both");
}

#[test]
fn shards_merge_into_the_verdict_of_one_run() {
    let config =
        "archs = 80\n[[budget]]\nkernels = 'heavy'\nmax-registers = 32\n[[budget]]\nkernels = 'absent'\nmax-stack = 0";
    let project = Project::with(&[("a.cu", SMALL), ("b.cu", &heavy("heavy", 50, "")), ("nvocc.toml", config)]);
    let codes = [1, 2, 3].map(|index| {
        project.run(&format!("check --shard {index}/3 --block-size 128 --format json --output {index}.json")).code
    });
    assert_eq!(codes, [1, 0, 0]);
    let (merged, whole) = (project.json("check 1.json 2.json 3.json", 1), project.json("--block-size 128", 1));
    assert_eq!(findings(&merged), ["error max-registers", "warning unused-budget"]);
    assert_eq!(figures(&merged, "name registers occupancy"), figures(&whole, "name registers occupancy"));
    project.run("check 2.json 3.json").exits(2).says("missing: 1/3");
}

#[test]
fn figures_survive_a_hit_in_sccache() {
    if which::which("sccache").is_err() {
        return skip("sccache is not installed");
    }
    let mut project = Project::with(&[("k.cu", &heavy("tight", 60, "__launch_bounds__(1024, 2)"))]);
    let (direct, home) = (project.json("--arch 80", 0), project.home.path().display().to_string());
    project
        .set("NVOCC_LAUNCHER", "sccache")
        .set("SCCACHE_DIR", &format!("{home}/sccache"))
        .set("SCCACHE_SERVER_UDS", &format!("{home}/socket"))
        .set("SCCACHE_IDLE_TIMEOUT", "60");
    project.sh("sccache --start-server > /dev/null 2>&1");
    let reports = [(); 2].map(|()| project.json("--arch 80 --no-cache", 0));
    project.sh("sccache --stop-server").says("Cache hits 2");
    assert_eq!(reports, [direct.clone(), direct]);
}
