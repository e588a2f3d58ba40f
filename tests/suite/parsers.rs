//! Every parser behind one signature, for the property tests and the fuzzer. None may panic or hang.

use cargo_nvocc::sass::causes;
use cargo_nvocc::sass::listing::Listing;
use cargo_nvocc::sass::profile::{Launch, Profile};
use cargo_nvocc::watch::outline::Outline;
use cargo_nvocc::{calc, intercept, origins, read, trace};
use nvocc_core::recorded::Recorded;
use nvocc_core::{Figures, Measurement, Name, Pattern, Spellings, Survey, config, text};
use nvocc_engine::parse::cpp::tokens::without_comments;
use nvocc_engine::parse::log::refusal;
use nvocc_engine::parse::{call_graph, commands, cubin, definitions, includes, preprocessed, ptx, signatures};
use nvocc_engine::plan::kernel_text;
use nvocc_engine::{nvcc, sites};

pub type Parser = fn(&[u8]);

pub const ALL: &[(&str, Parser)] = &[
    ("log", log),
    ("ptx", ptx),
    ("cubin", cubin),
    ("fatbin", fatbin),
    ("device-query", device_query),
    ("patterns", patterns),
    ("arguments", arguments),
    ("launches", launches),
    ("signatures", signatures),
    ("strings", strings),
    ("database", database),
    ("outline", outline),
    ("trace", trace),
    ("recorded", recorded),
    ("sass", sass),
];

fn log(bytes: &[u8]) {
    let setting = refusal::Setting { arch: "sm_86".parse().ok(), place: &|_| None, is_given_ptx: true };
    assert!(refusal::reword(&text::decode(bytes), &setting).is_none_or(|words| !words.is_empty()));
    if let Ok(log) = read::log::read(bytes) {
        let kernels = log.kernels(None);
        assert!(kernels.len() <= log.records.len() + log.remarks.len());
    }
}

fn ptx(bytes: &[u8]) {
    for module in ptx::parse(bytes).iter() {
        for entry in &module.entries {
            assert!(text::contains(&bytes[entry.span.clone()], ".entry"));
            call_graph::reach(&[&module.graph], 0, &entry.symbol);
        }
    }
}

fn cubin(bytes: &[u8]) {
    drop((cubin::parse(bytes), cubin::annotated_functions(bytes), cargo_nvocc::sass::text::of_cubin(bytes)));
    for symbol in read::image::symbols(bytes).iter().take(4) {
        drop((read::image::parameters(bytes, symbol), read::image::variable(bytes, symbol), read::image::archs(bytes)));
    }
    assert!(cubin::length(bytes).is_none_or(|length| length <= bytes.len()));
}

fn fatbin(bytes: &[u8]) {
    drop(read::binary::read(bytes, Some("/nonexistent".as_ref()), &Default::default()));
}

fn device_query(bytes: &[u8]) {
    drop(calc::device_query::choose(&text::decode(bytes), Some(1)));
    assert!(calc::device_query::parse(&text::decode(bytes)).map_or(true, |gpus| !gpus.is_empty()));
}

/// A pattern, then a symbol; and the config that patterns stand in.
fn patterns(bytes: &[u8]) {
    let input = text::decode(bytes);
    let (pattern, symbol) = input.split_once('\n').unwrap_or(("", &input));
    let spellings = Spellings::of(symbol);
    Name::of(symbol).template_words();
    Pattern::new(pattern).matches(&spellings);
    assert!(Pattern::new("*").matches(&spellings));
    drop(config::Config::parse(&input, "nvocc.toml".as_ref()));
}

/// nvcc's command line, the commands that it prints, and the source that it preprocesses.
fn arguments(bytes: &[u8]) {
    let input = text::decode(bytes);
    let words: Vec<String> = input.split(' ').map(str::to_owned).collect();
    let line = nvcc::CommandLine::parse(&words);
    intercept::intent::Intent::of(&line);
    nvcc::targets(&line);
    includes::from_arguments(&words);
    for steps in [false, true].iter().filter_map(|windows| commands::Commands::parse(&input, *windows).ok()) {
        steps.steps.iter().for_each(|step| drop((step.tool(), step.arch(), step.assembler_options())));
    }
    includes::scan(bytes);
    definitions::declarations(bytes);
    preprocessed::kernel_locations(bytes, &[]);
    let source = preprocessed::Preprocessed::scan(bytes, false);
    source.attach(&source.detach(&input));
}

/// The smallest host code and stub that hold a launch, with what GCC and clang make of them.
pub const SKETCH: [&str; 5] = [
    "# 1 \"k.cu\"\nunsigned __cudaPushCallConfiguration();\n# 9\n(__cudaPushCallConfiguration(1, 2)) ? (void)0 : k(')');\n\
     cudaLaunchKernel(k); {__wrapper__device_stub_t();}\n#define _NV_ANON_NAMESPACE a\n#include \"stub\"\n",
    "static void __nv_cudaEntityRegisterCallback() { __cudaRegisterEntry(h, (k), device_k, 0); \
     __cudaRegisterManagedVariable(h, __shadow_var(m,::m), 0); }",
    "nvocc_kernels:\n\t.quad k\n\t.quad 0\n\tnvocc-launch\n",
    "\n;; Function run (run, funcdef_no=1)\nvoidD.1 runD.2 (intD.9 nD.3)\n{\n  intD.9 _1;\n\n;;   basic block 2, loop depth 0\n\
     # gimple_phi <i_2, 0(0), _1(2)>\ngimple_assign <plus_expr, _1, i_2, 1, NULL>\ngimple_call <kD.4, NULL>\n\
     gimple_asm <\nSTRING <\nnvocc-launch\n>\nINPUT: \"g\" 0, \"g\" 0B, \"g\" 256, \"g\" 1, \"g\" 1, \"g\" 0, \"g\" 1, \
     \"g\" 1, \"g\" 1, \"g\" 0, \"g\" 0, \"g\" 0, \"g\" 0, \"g\" -1, \"g\" -1, \"g\" -1\n>\n\
     gimple_cond <lt_expr, _1, n_3(D), NULL, NULL>\ngoto <bb 2>;\nelse\ngoto <bb 3>;\n;;    succ: 2\n\
     \n;;   basic block 3, loop depth 0\ngimple_return <NULL>\n;;    succ: EXIT\n",
    "@nvocc_kernels = global [2 x ptr] [ptr @k, ptr null]\ndefine void @run(i32 %0) {\n  call void @k()\n  \
     call void asm sideeffect \"nvocc-launch\", \"imr\"(i32 0, ptr null, i64 256, i64 1, i64 1, i64 0, i64 1, i64 1, \
     i64 1, i32 0, i32 0, i32 0, i32 0, i32 -1, i32 -1, i32 -1)\n  ret void\n}\n",
];

/// Puts `bytes` in the place of each input in turn.
pub fn launches(bytes: &[u8]) {
    for replaced in 0..SKETCH.len() {
        let mut inputs = SKETCH.map(str::as_bytes);
        inputs[replaced] = bytes;
        let Ok(probe) = sites::probe_source(inputs[0], inputs[1]) else { continue };
        let (archs, hardware) = ([90, 999].map(|number| nvocc_core::Arch::new(number, None)), Default::default());
        for (compiler, written, printed) in
            [(sites::Compiler::Gcc, inputs[2], inputs[3]), (sites::Compiler::Clang, inputs[4], &[])]
        {
            let [written, printed] = [written, printed].map(String::from_utf8_lossy);
            if let Ok(reading) = sites::Reading::of(compiler, &written, &printed, &probe) {
                assert_eq!(reading.on(&archs, &[], &hardware).unwrap().len(), 2);
            }
        }
    }
}

/// cicc's listing of device code, its stub, and a preprocessed source.
fn signatures(bytes: &[u8]) {
    for found in [signatures::listing::read(bytes, bytes), signatures::source::read(bytes).signatures] {
        assert_eq!(found.declared().len(), found.kernels.len());
        found.kernels.values().flatten().for_each(|parameter| _ = parameter.kind.bytes());
    }
}

/// Rust source with kernels in strings, and CUDA source that has not been preprocessed.
fn strings(bytes: &[u8]) {
    let input = text::decode(bytes);
    for string in read::rust::kernel_strings(&input).into_iter().flatten() {
        let Some(text) = string.text else { continue };
        assert_eq!(text.lines.len(), text.value.split_inclusive('\n').count());
        assert!(text.lines.is_sorted() && text.lines[0] >= string.line);
    }
    assert_eq!(without_comments(&input).matches('\n').count(), input.matches('\n').count());
    kernel_text::definitions(&input, "k.cu");
}

fn database(bytes: &[u8]) {
    drop(origins::database::parse::parse(&text::decode(bytes), "/build".as_ref()));
}

fn outline(bytes: &[u8]) {
    let outline = Outline::of(bytes, &[]);
    assert!(outline.edited_since(&outline).is_empty());
    assert!(definitions::isolate(bytes, &[]).len() <= bytes.len());
}

/// What the injected library writes.
fn trace(bytes: &[u8]) {
    if let Ok(log) = trace::parse(bytes) {
        assert!(log.rows.iter().all(|row| row.function < log.functions.len()));
        assert!(log.functions.iter().flat_map(|function| function.image).all(|image| image < log.images.len()));
    }
}

/// Whatever a recorded symbol is, it matches the kernel of that symbol.
fn recorded(bytes: &[u8]) {
    let Ok(recorded) = Recorded::parse(&text::decode(bytes), "nvocc-launches.json") else { return };
    let mut survey = Survey::default();
    for entry in recorded.entries.iter().take(20) {
        let figures = Figures { symbol: entry.symbol.clone(), ..Figures::default() };
        survey.kernels.push(Measurement::new(figures, None, "k.cu"));
    }
    assert!(
        recorded.add_to(&mut survey, "nvocc-launches.json", &|_| false).iter().take(20).all(|is_matched| *is_matched)
    );
}

/// nvdisasm's listing, through the whole analysis.
fn sass(bytes: &[u8]) {
    let input = text::lossy(bytes);
    let listing = Listing::parse(&input);
    for code in listing.functions().filter_map(|name| listing.code(&[name])) {
        assert!(code.normalized().len() >= code.instructions.len());
        let launch = Launch::Block(nvocc_core::Extent([16, 3, 1]));
        let profile = Profile::of(&code, nvocc_core::Arch::new(90, None), launch, &|_| None);
        assert!(profile.count(|_| true) <= profile.instructions && causes::between(&profile, &profile).is_empty());
        causes::lines(&causes::between(&Profile::default(), &profile), 3);
    }
}
