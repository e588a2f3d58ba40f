//! Kernels that a program compiles while it runs: NVRTC, and source in Rust strings.

use cargo_nvocc::read::rust::kernel_strings;
use proptest::prelude::*;
use serde_json::Value;

use crate::support::*;

const NVRTC: &str = "archs = 90\ncompiler = 'nvrtc'\n";

/// Says so where the toolkit under test has no NVRTC.
pub fn lacks_nvrtc() -> bool {
    let project = Project::with(&[("k.cu", SMALL), ("nvocc.toml", NVRTC)]);
    let lacks = project.run("check").stderr.contains("has no NVRTC");
    if lacks {
        skip("the toolkit has no NVRTC; `cargo nvocc toolkit install --with nvrtc` adds it");
    }
    lacks
}

fn package(config: &str, rust: &str) -> Project {
    let manifest = "[package]\nname = 'demo'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n";
    Project::with(&[("Cargo.toml", manifest), ("nvocc.toml", config), ("src/lib.rs", rust)])
}

fn not_measured(report: &Value) -> Vec<String> {
    let inputs = list(report, "inputs").iter().filter(|input| input["state"] == "not-measured");
    inputs.map(|input| format!("{} {}", input["path"].as_str().unwrap(), input["reason"].as_str().unwrap())).collect()
}

/// Writes the cubin that NVRTC itself makes of a source, with the options that follow.
const ORACLE: &str = r#"
#include <nvrtc.h>
#include <stdio.h>
static char source[1 << 16], cubin[1 << 22];
int main(int count, const char** words) {
    nvrtcProgram program; size_t size;
    fread(source, 1, sizeof source, stdin);
    if (nvrtcCreateProgram(&program, source, 0, 0, 0, 0) || nvrtcCompileProgram(program, count - 1, words + 1)) return 1;
    if (nvrtcGetCUBINSize(program, &size) || nvrtcGetCUBIN(program, cubin)) return 1;
    return fwrite(cubin, 1, size, stdout) != size;
}"#;

#[test]
fn nvrtc_gives_the_figures_of_its_own_cubin() {
    if lacks_nvrtc() {
        return;
    }
    let only_for_nvrtc = "typedef long long int64_t; float wave(float x) { return sinf(x); }\n\
        extern \"C\" __global__ void tile(float* p) { __shared__ float s[N]; s[threadIdx.x] = wave(*p); __syncthreads(); *p = s[1]; }\n";
    let source = format!("{only_for_nvrtc}{}", heavy("heavy", 40, ""));
    let project = Project::with(&[("k.cu", &source), ("../oracle.c", ORACLE)]);
    let root = NVCC.ancestors().nth(2).unwrap().display();
    project.sh(&format!("cc ../oracle.c -I{root}/include {root}/lib*/libnvrtc.so.?? -o ../oracle"));
    let mut seen = Vec::new();
    for flags in ["-default-device -DN=100", "-default-device -D N=7 --use_fast_math --maxrregcount=32"] {
        project.write("nvocc.toml", format!("{NVRTC}output = 'cubin'\nflags = '{flags}'"));
        project
            .sh(&format!("LD_LIBRARY_PATH={root}/lib:{root}/lib64 ../oracle -arch=sm_90 {flags} < k.cu > ../k.cubin"));
        let fields = "name registers stack static_shared";
        seen.push(figures(&project.json("k.cu", 0), fields));
        assert_eq!(seen.last().unwrap(), &figures(&project.json("../k.cubin", 0), fields));
    }
    assert!(seen[0][0] != seen[1][0] && seen[0][1] != seen[1][1], "{seen:?}");
}

#[test]
fn name_expressions_reach_the_sources_that_define_them() {
    if lacks_nvrtc() {
        return;
    }
    let project = Project::with(&[
        (
            "a.cu",
            "// __global__ void fill() {}\n#include \"inc/blur.h\"\n#define MAKE(T) __global__ void make_##T(T* p) { *p = 1; }\n\nMAKE(int)\n",
        ),
        ("inc/blur.h", "namespace image {\ntemplate <int N> __global__ void\nblur(float* p) { *p = N; } }"),
        (
            "b.cu",
            "template <class T> __global__ void fill(T* p) { *p = 1; }\n__global__ void twin(int*) {}\n__global__ void twin(float*) {}",
        ),
        (
            "nvocc.toml",
            &format!("{NVRTC}name-expressions = ['image::blur<3>', '&image::blur<5>', 'fill<double>', 'gone<1>']"),
        ),
    ]);
    let report = project.json("", 0);
    assert_eq!(
        figures(&report, "name file line"),
        [
            "fill<double> b.cu 1",
            "image::blur<3> inc/blur.h 3",
            "image::blur<5> inc/blur.h 3",
            "make_int a.cu 5",
            "twin b.cu 2",
            "twin b.cu 3"
        ]
    );
    assert_eq!(findings(&report), ["warning incomplete-check"]);
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("`gone<1>`"));

    project.write("nvocc.toml", format!("{NVRTC}name-expressions = 'fill<nothing>'"));
    project.run("check b.cu").exits(2).says("Check `name-expressions`");
    project.write("nvocc.toml", "name-expressions = 'fill<int>'");
    project.run("check").exits(2).says("nvocc.toml:1").says("only NVRTC takes");
}

#[test]
fn the_cache_follows_what_nvrtc_reads() {
    if lacks_nvrtc() {
        return;
    }
    let kernel = "__global__ void k(char* p) { __shared__ char s[N]; s[*p] = 1; __syncthreads(); *p = s[1]; }";
    let project = Project::with(&[
        ("src/k.cu", &format!("#include \"outer.h\"\n{kernel}")),
        ("inc/outer.h", "#include <size.h>"),
        ("inc/size.h", "#define N 16"),
        ("nvocc.toml", &format!("{NVRTC}include = ['first', 'inc']")),
    ]);
    let shared = || project.json("", 0)["kernels"][0]["static_shared"].as_u64().unwrap();
    assert_eq!(shared(), 16);
    // The loader tells of each library that is opened.
    let loads_nvrtc = || Ran::of(project.command(BINARY).env("LD_DEBUG", "files")).exits(0).stderr.contains("libnvrtc");
    assert!(!loads_nvrtc());
    project.write("inc/size.h", "#define N 32");
    assert!(loads_nvrtc());
    assert_eq!(shared(), 32);
    project.write("first/size.h", "#define N 48");
    assert_eq!(shared(), 48);
    project.write("src/outer.h", "#define SIZE \"computed.h\"\n#include SIZE");
    for size in [64, 80] {
        project.write("src/computed.h", format!("#define N {size}"));
        assert_eq!(shared(), size);
    }
}

#[test]
fn nvrtc_takes_its_own_flags_and_says_what_it_refuses() {
    if lacks_nvrtc() {
        return;
    }
    let source = "\u{feff}#include <cuda_fp16.h>\r\n__global__ void k(__half* p) { __shared__ char s[__CUDA_ARCH__]; s[threadIdx.x] = 1; __syncthreads(); *p = s[1]; }";
    let project = Project::with(&[("k.cu", source), ("nvocc.toml", NVRTC)]);
    assert_eq!(
        figures(&project.json("check -- -arch=compute_80 -std c++17", 0), "arch static_shared line"),
        ["sm_90 800 2"]
    );
    project.run("check -- -arch=compute_100").exits(2).says("cannot be assembled for sm_90");
    project.run("check -- -O3").exits(2).says("unrecognized option -O").says("fewer flags than nvcc");
    project.write("k.cu", "\n__global__ void k() { nothing(); }");
    project.run("check").exits(2).says("k.cu(2): error");
    project.write("k.cu", "\0");
    project.run("check").exits(2).says("NUL");
    project.write("nvocc.toml", format!("{NVRTC}output = 'static-lib'"));
    project.run("check").exits(2).says("use nvcc");
}

#[test]
fn the_helper_ships_and_links_what_nvrtc_compiles() {
    if lacks_nvrtc() {
        return;
    }
    let script = "for name in [\"text\", \"linked\"] { nvocc_build::Build::new().compile(name); }";
    let project = Project::package("with-nvrtc", "HELPER", script);
    let targets = "[[target]]\nname = 'text'\nsources = 'k.cu'\noutput = 'ptx'\nname-expressions = 'fill<N>'\n\
                   [[target]]\nname = 'linked'\nsources = 'rdc'\nrdc = true\n";
    project.write("nvocc.toml", format!("{NVRTC}{targets}"));
    project.write(
        "k.cu",
        "#include \"n.h\"\n#ifdef __CUDACC_RTC__\ntemplate <int M> __global__ void fill(int* p) { *p = M; }\n#endif",
    );
    project.write("rdc/a.cu", "extern __device__ int far(); extern \"C\" __global__ void near(int* p) { *p = far(); }");
    project.write("rdc/b.cu", "__device__ int far() { return 1; }");
    let modules = ["text", "linked"]
        .map(|name| format!("mod {name} {{ include!(concat!(env!(\"OUT_DIR\"), \"/{name}.rs\")); }}"));
    let body = "print!(\"{} {}\", text::K.ptx(), linked::A.kernel(\"near\", 90).unwrap().symbol);";
    project.write("src/main.rs", format!("{} fn main() {{ {body} }}", modules.concat()));
    for size in [3, 4] {
        project.write("n.h", format!("#define N {size}"));
        project.cargo("run -q").exits(0).says(&format!(".entry _Z4fillILi{size}EEvPi")).says("near").omits(".loc\t");
    }
}

/// The line of each string, and whether it is whole.
fn classes(rust: &str) -> Vec<(u32, bool)> {
    let rust = rust.replace('K', "__global__ void k()");
    kernel_strings(&rust).unwrap().iter().map(|string| (string.line, string.text.is_some())).collect()
}

#[test]
fn strings_are_told_by_how_the_program_uses_them() {
    let whole = [
        r#"const A: &'static str = "K {}"; fn f() { compile(A); println!("{A}"); }"#,
        r#"fn f() { assert!(compile(c"K {}").is_ok()); }"#,
        r#"const A: &[u8] = concat!("__global__ ", r"void k() {}",).as_bytes();"#,
        r#"fn f() { let a = format!("K {{}}"); }"#,
        r#"fn f() { let ptx = compile("K {}"); format!("{ptx:?}"); }"#,
        "fn f() { let a = \"K {}\"; }\nfn g(a: &str) { format!(\"{a}\"); }",
        r#"macro_rules! m { () => { indoc! {"K {}"} } }"#,
    ];
    for rust in whole {
        assert_eq!(classes(rust), [(1, true)], "{rust}");
    }
    let assembled = [
        r#"fn f() { format!("K {{ {body} }}"); }"#,
        r#"fn f() { format!("{}{}", PRELUDE, "K {}"); }"#,
        r#"fn f() { writeln!(out, "K {{}}"); }"#,
        r#"fn f() { out.push_str("K {}"); }"#,
        r#"fn f() { "K {}".to_string() + tail; }"#,
        r#"fn f() { [head, "K {}"].join("\n"); }"#,
        r#"const A: &str = "K { f(N); }"; fn f() { A.replace("N", "4"); }"#,
        r#"fn f() { text.replace("@", "K {}"); }"#,
        r#"const A: &str = concat!(include_str!("a.h"), "K {}");"#,
        r#"const A: &str = stringify!(K {});"#,
    ];
    for rust in assembled {
        assert_eq!(classes(rust), [(1, false)], "{rust}");
    }
    let none = [
        "// \"K {}\"\n/// K {}\n#[doc = \"K {}\"] fn f() {}",
        r#"fn f() { assert!(text.contains("K")); assert_eq!(text, "K {}"); text.replace("K", ""); }"#,
        r#"const A: &str = "__global__";"#,
    ];
    for rust in none {
        assert_eq!(classes(rust), [], "{rust}");
    }
    assert_eq!(classes(&format!("{}\"K {{}}\"{}", "(".repeat(50_000), ")".repeat(50_000))), [(1, true)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_literal_has_the_value_that_rust_gives_it(tail in "(\\PC|[\n\r\t\0\\\\\"\u{200b}])*") {
        let value = format!("__global__ void{tail}");
        for spelling in [format!("{value:?}"), format!("\"{}\"", value.escape_default())] {
            let text = kernel_strings(&format!("\r\nf({spelling})")).unwrap().remove(0).text.unwrap();
            prop_assert_eq!((&text.value, text.lines), (&value, vec![2; value.split_inclusive('\n').count()]));
        }
    }
}

#[test]
fn a_string_is_measured_as_a_file_would_be_and_placed_at_its_line() {
    let big = heavy("big", 40, "");
    let escaped = r#"const B: &str = "\
        #include \"inc/n.h\"\n\n\n\
        extern \"C\" __global__ void \
        first(int* p) { *p = N; }
        __global__ void second() {}\0";"#;
    let rust = format!("const A: &str = r#\"\n{big}\"#;\n{escaped}\n");
    for compiler in ["nvcc", "nvrtc"] {
        if compiler == "nvrtc" && lacks_nvrtc() {
            continue;
        }
        let project = package(&format!("archs = 90\ncompiler = '{compiler}'"), &rust);
        project.write("inc/n.h", "#define N 1");
        project.write("plain.cu", big.replace("big", "plain"));
        for shift in [0, 2] {
            project.write("src/lib.rs", ("\n".repeat(shift) + &rust).replace('\n', "\r\n"));
            let report = project.json("", 0);
            let places = [("big", 2), ("first", 12), ("second", 14)]
                .map(|(name, line)| format!("{name} src/lib.rs {}", line + shift));
            assert_eq!(figures(&report, "name file line"), [&places[0], &places[1], "plain plain.cu 1", &places[2]]);
            assert_eq!(kernel(&report, "big")["registers"], kernel(&report, "plain")["registers"]);
            assert_eq!(findings(&report), [""; 0]);
        }
        project.write("inc/n.h", "");
        assert!(not_measured(&project.json("", 0))[0].contains("\"N\" is undefined"));
    }
}

#[test]
fn a_string_that_cannot_be_measured_is_a_warning() {
    let rust = r#"const A: &str = "__global__ void fine() {}";
        const B: &str = "
            __global__ void broken() { helper(); }";
        const C: &str = "template <int N> __global__ void later() {}";
        fn f() { format!("__global__ void {name}() {{}}"); }"#;
    let mut project = package("archs = 90", rust);
    project.write("src/cut.rs", "const A: &str = \"__global__ void k(");
    project.write("build.rs", "const A: &str = \"__global__ void generated() {}\";");
    let report = project.json("", 0);
    assert_eq!(figures(&report, "name"), ["fine"]);
    assert_eq!(findings(&report), ["warning incomplete-check"; 4]);
    let expected = [
        "src/cut.rs it is not valid Rust",
        "src/lib.rs:2 it does not compile alone for sm_90: src/lib.rs(3): error",
        "src/lib.rs:4 it yields no kernel",
        "src/lib.rs:5 the program assembles",
    ];
    for (found, expected) in not_measured(&report).iter().zip(expected) {
        assert!(found.starts_with(expected) && found.contains("nvocc simulate") != found.contains("cut.rs"), "{found}");
    }

    project.write("k.cu", SMALL);
    project.write("nvocc.toml", "archs = 90\nexclude = 'src'");
    let report = project.json("", 0);
    assert_eq!((figures(&report, "name"), findings(&report)), (vec!["small".to_owned()], Vec::new()));

    project.write("nvocc.toml", "archs = 90\nexclude = 'k.cu'");
    project.set("NVCC", "/nonexistent");
    assert!(not_measured(&project.json("", 2))[1].starts_with("src/lib.rs:1 no nvcc"));
}

#[test]
fn a_target_gives_strings_their_compiler_and_they_can_be_tuned() {
    if lacks_nvrtc() {
        return;
    }
    let targets = "[[target]]\nname = 'files'\narchs = 90\nflags = '-O3'\n\
        [[target]]\nname = 'strings'\nsources = 'src/*.rs'\ncompiler = 'nvrtc'\nname-expressions = 'later<2>'";
    let big = heavy("big", 40, "__launch_bounds__(256)");
    let rust =
        format!("const A: &str = \"template <int N> __global__ void later() {{}}\";\nconst B: &str = r#\"{big}\"#;");
    let project = package(targets, &rust);
    project.write("k.cu", SMALL);
    let report = project.json("", 0);
    assert_eq!(figures(&report, "name arch"), ["big sm_90", "later<2> sm_90", "small sm_90"]);
    assert_eq!(findings(&report), [""; 0]);

    let tuned = project.json("tune big", 0);
    let registers = list(&tuned, "candidates").iter().map(|row| row["registers"].as_u64().unwrap());
    assert_eq!(registers.min(), Some(32), "{tuned}");
}

#[test]
fn paths_lead_to_strings_too() {
    let project = package("archs = 90", &format!("const A: &str = {SMALL:?};"));
    project.write("src/plain.rs", "// __global__ void k() {}");
    project.write("k.cu", SMALL.replace("small", "other"));
    assert_eq!(figures(&project.json("check src/lib.rs", 0), "name file"), ["small src/lib.rs"]);
    project.run("check src/plain.rs").exits(2).says("none of its string literals");
    project.run("baseline").exits(0);
    let report = project.json("check .", 0);
    assert_eq!((list(&report, "kernels").len(), findings(&report)), (2, Vec::new()));
}

#[test]
fn builds_do_not_call_the_kernels_in_strings_missing() {
    let project = Project::package("with-strings", "HELPER", "nvocc_build::Build::new().check();");
    let targets = "[[target]]\nname = 'files'\n[[target]]\nname = 'strings'\nsources = 'src/*.rs'";
    project.write("nvocc.toml", format!("archs = 90\n{targets}\n[[budget]]\nkernels = 'small'\nmax-registers = 32"));
    project.write("src/main.rs", format!("fn main() {{ String::from({SMALL:?}).len(); }}"));
    project.write("k.cu", SMALL.replace("small", "other"));
    project.run("baseline").exits(0);
    project.cargo("build").exits(0).omits("missing-kernel").omits("unused-budget");
    project.run("build --all-features").exits(0).omits("missing-kernel").omits("unused-budget");
}

#[test]
fn lines_hold_through_comments_macros_and_another_working_folder() {
    if lacks_nvrtc() {
        return;
    }
    let rust = r#"

        const A: &str = "/* a\n b */\n#define MAKE(name, value) \\\n__global__ void name(int* p) { *p = value; }\n\
            MAKE(first,\n1)\n\n\n\
            MAKE(second, 2)";"#;
    for compiler in ["nvcc", "nvrtc"] {
        let mut project = package(&format!("archs = 90\ncompiler = '{compiler}'"), rust);
        project.dir.push("src");
        assert_eq!(
            figures(&project.json("", 0), "name file line"),
            ["first src/lib.rs 4", "second src/lib.rs 5"],
            "{compiler}"
        );
    }
}

#[test]
fn a_string_is_measured_as_nvrtc_would_get_it() {
    if lacks_nvrtc() {
        return;
    }
    let tile = |size: &str| {
        format!("__global__ void k(char* p) {{ __shared__ char s[{size}]; s[*p] = 1; __syncthreads(); *p = s[1]; }}")
    };
    let settable = format!("#ifndef N\n#define N 16\n#endif\n{}", tile("N"));
    let (by_arch, header) = (tile("__CUDA_ARCH__"), format!("#include <stdint.h>\n{}", tile("4")));
    for (source, call, config, expected) in [
        (&settable, "compile_ptx(K)", "", Err("depends on the macro N")),
        (&settable, "compile_ptx(K)", "flags = '-DN=32'", Ok("32")),
        (&settable, "compile_ptx(K)", "flags = '-UN'", Ok("16")),
        (&by_arch, "compile_ptx(K)", "", Ok("750")),
        (&by_arch, "compile_ptx_with_opts(K, Options { arch: Some(\"compute_80\") })", "", Ok("800")),
        (&by_arch, "compile_ptx_with_opts(K, Options { arch })", "", Ok("900")),
        (&by_arch, "", "", Err("the target that the program asks for is not known")),
        (&header, "compile_ptx(K)", "", Err("stdint.h")),
    ] {
        let rust = format!("const K: &str = r#\"{source}\"#;\nfn load() {{ {call}; }}");
        let project = package(&format!("archs = 90\n{config}"), &rust);
        project.write("other.cu", SMALL);
        let report = project.json("", 0);
        match expected {
            Ok(bytes) => assert_eq!(kernel(&report, "k")["static_shared"].to_string(), bytes, "{rust}"),
            Err(reason) => assert!(not_measured(&report).concat().contains(reason), "{rust}\n{report}"),
        }
    }
    package("archs = 90", &format!("const K: &str = \"{}\";", tile("80000"))).run("").exits(2).says("shared memory");
}

#[test]
fn a_file_that_only_rust_includes_is_accounted_for() {
    let project = package("archs = 90", r#"const A: [&str; 2] = [include_str!("a.cuh"), include_str!("b.cuh")];"#);
    project.write("k.cu", "#include \"src/a.cuh\"");
    project.write("src/a.cuh", SMALL);
    project.write("src/b.cuh", SMALL);
    let left_out = not_measured(&project.json("", 0));
    assert!(matches!(&left_out[..], [only] if only.starts_with("src/b.cuh Rust code includes it")), "{left_out:?}");
    // The larger source takes the first shard, so that the includer is in the second.
    project.write("other.cu", SMALL);
    project.sh("$NVOCC --shard 1/2 -o 1.json && $NVOCC --shard 2/2 -o 2.json && rm other.cu");
    assert_eq!(not_measured(&project.json("1.json 2.json", 0)), left_out);
    project.write("nvocc.toml", "archs = 90\nsources = ['k.cu', 'src/b.cuh']");
    assert_eq!(figures(&project.json("--deny-warnings", 0), "unit"), ["k.cu", "src/b.cuh"]);
}

#[test]
fn a_template_is_named_by_its_namespace_and_never_left_out_in_silence() {
    if lacks_nvrtc() {
        return;
    }
    let project = package(&format!("{NVRTC}name-expressions = 'a::sum<float>'"), "");
    for space in ["a", "b"] {
        project.write(
            &format!("{space}.cu"),
            format!("namespace {space} {{\ntemplate <class T> __global__ void sum(T* a) {{}} }}"),
        );
    }
    assert_eq!(figures(&project.json("", 0), "name unit"), ["a::sum<float> a.cu"]);
    project.run("--deny-warnings").exits(1).says("no instance was measured of `sum` at b.cu:2");
}

#[test]
fn ptx_in_a_string_and_an_idle_template_in_a_header_are_not_passed_over() {
    if lacks_nvrtc() {
        return;
    }
    let project = package(NVRTC, r#"const A: &str = ".version 7.1\n.target sm_80\n.visible .entry a() { ret; }";"#);
    project.write("k.cu", format!("#include \"t.cuh\"\n{SMALL}"));
    project.write("t.cuh", "template <int N> __global__ void idle() {}");
    project.run("check").exits(0).says("src/lib.rs:1 was not measured: it is PTX").says("`idle` at t.cuh:1");
}
