//! Saved logs, read with no toolkit.

use crate::support::*;

fn without_toolkit() -> Project {
    let mut project = Project::new();
    project.set("NVCC", "/nonexistent/nvcc");
    project
}

#[test]
fn every_known_form_gives_its_figures() {
    let (project, table) = (without_toolkit(), std::fs::read_to_string(data("logs/expected.tsv")).unwrap());
    let mut expected: std::collections::BTreeMap<&str, Vec<String>> = Default::default();
    for (file, row) in table.lines().skip(1).filter_map(|line| line.split_once('\t')) {
        expected
            .entry(file)
            .or_default()
            .push(row.split('\t').map(|cell| if cell == "-" { "null" } else { cell }).collect::<Vec<_>>().join(" "));
    }
    assert!(expected.len() > 30);
    for (file, mut rows) in expected {
        let report = serde_json::from_str(
            &project.run(&format!("check --format json {}", data(&format!("logs/{file}")))).stdout,
        )
        .unwrap();
        rows.sort();
        assert_eq!(
            figures(&report, "symbol arch registers static_shared stack spill_stores spill_loads"),
            rows,
            "{file}"
        );
    }
}

#[test]
fn prefixes_encodings_and_repeats_change_nothing() {
    let (project, clean) = (without_toolkit(), std::fs::read_to_string(data("logs/classic-multi-arch.log")).unwrap());
    let prefixed = |prefix: &str, end: &str| {
        clean.lines().map(|line| format!("{prefix}{line}{end}")).collect::<String>().into_bytes()
    };
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let forms = [
        prefixed("2026-01-02T03:04:05.678Z ", "\n"),
        prefixed("#12 3.456 ", "\n"),
        prefixed("  3>", "\r\n"),
        prefixed("warning: demo@0.1.0: ", "\r"),
        prefixed("\x1b[1;33m", "\x1b[0m\n"),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"\xff\x00\x93 junk\n", clean.as_bytes()].concat(),
        clean.repeat(3).into_bytes(),
        clean.replace(' ', "\u{a0}").into_bytes(),
    ];
    project.write("log", &clean);
    let expected = project.json("check log", 0);
    for form in forms {
        project.write("log", &form);
        assert_eq!(project.json("check log", 0), expected, "{}", String::from_utf8_lossy(&form));
    }
    assert!(project.sh("$NVOCC check - < log").stdout.contains("assign_cell"));
}

#[test]
fn arch_fills_in_or_filters() {
    let project = without_toolkit();
    assert_eq!(
        figures(&project.json(&format!("check --arch 13 {}", data("logs/cuda2-no-arch.log")), 0), "arch"),
        ["sm_13"]
    );
    assert_eq!(
        figures(&project.json(&format!("check --arch 70 {}", data("logs/classic-multi-arch.log")), 0), "registers"),
        ["56"]
    );
    project
        .run(&format!("check --arch 90 {}", data("logs/classic-multi-arch.log")))
        .exits(2)
        .says("only for sm_52, sm_70");
}

#[test]
fn what_a_log_cannot_tell_never_passes_a_budget() {
    let project = without_toolkit();
    project.write("nvocc.toml", "[[budget]]\nmax-registers = 255");
    let report = project.json(&format!("check {}", data("logs/interleaved-parallel.log")), 1);
    assert_eq!(findings(&report).iter().filter(|finding| *finding == "error unknown-figure").count(), 2);
    project.run(&format!("check {}", data("logs/error-regcount.log"))).exits(2).says("max regcount");
    project.run(&format!("check {}", data("logs/error-shared-then-record.log"))).exits(1).says("cannot-launch");
    project.write("quiet.log", "Compiling demo v0.1.0\n");
    project.run("check quiet.log").exits(2).says("-Xptxas -v");
}

#[test]
fn callees_and_remarks_are_attributed() {
    let project = without_toolkit();
    let report = project.json(&format!("check {}", data("logs/device-functions-after.log")), 0);
    assert_eq!(figures(&report, "name spill_stores callee_spill_stores"), ["pack_bits 0 0", "score_pair 0 12"]);
    for (file, rule) in [
        ("wgmma-serialized", "compiler-note"),
        ("setmaxnreg-ignored", "compiler-note"),
        ("launch-bounds-ignored", "compiler-note"),
        ("stack-undetermined", "unbounded-stack"),
    ] {
        project.run(&format!("check {}", data(&format!("logs/{file}.log")))).exits(0).says(&format!("warning[{rule}]"));
    }
}

#[test]
fn an_amount_in_parts_is_their_sum() {
    let project = without_toolkit();
    for (parts, sum) in [("28+16", "44"), ("28+16+4", "48")] {
        project.write("k.log", log("k", 80, 32, 0, 777).replace("777", parts));
        assert_eq!(figures(&project.json("k.log", 0), "static_shared"), [sum]);
    }
}

fn read(text: &str) -> Vec<nvocc_core::Figures> {
    cargo_nvocc::read::log::read(text.as_bytes()).unwrap().kernels(None)
}

#[test]
fn a_terminal_of_any_width_changes_nothing() {
    let long = format!("_ZN5stack{}6kernelEPfi", "11tile_of_128".repeat(30));
    let mut samples = vec![log(&long, 90, 168, 24, 40960)];
    for name in [
        "classic-multi-arch",
        "cuobjdump-fatbin",
        "device-functions-after",
        "error-shared-then-record",
        "jit-linker",
        "notes-only",
        "nvlink-sm90-reserved",
        "smem-spilling-negative",
        "spill-warning-only-glog",
        "stack-undetermined",
        "wgmma-serialized",
    ] {
        samples.push(std::fs::read_to_string(data(&format!("logs/{name}.log"))).unwrap());
    }
    // A remark can lose or gain a space at a break, which nothing shows.
    let squeezed = |text: &str| format!("{:#?}", read(text)).replace(' ', "");
    let mut misread = Vec::new();
    for sample in samples {
        let expected = squeezed(&sample);
        let pastes = [(false, ""), (true, ""), (false, "    "), (true, "> ")];
        for (width, (trims, margin)) in (60..=160).flat_map(|width| pastes.map(|paste| (width, paste))) {
            let mut wrapped = String::new();
            for piece in sample.lines().flat_map(|line| line.as_bytes().chunks(width)) {
                let piece = std::str::from_utf8(piece).unwrap();
                wrapped.extend([margin, if trims { piece.trim_end() } else { piece }, "\r\n"]);
            }
            if squeezed(&wrapped) != expected {
                misread.push(wrapped);
            }
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn other_output_between_the_lines_is_not_taken_for_their_rest() {
    let plain = log("a_kernel_with_a_name_that_fills_a_narrow_terminal", 80, 32, 8, 512);
    for noise in ["done", "42", "1 warning generated.", "make: Leaving directory 'out'", "4096 bytes written"] {
        assert_eq!(read(&plain.replace('\n', &format!("\n{noise}\n"))), read(&plain), "{noise}");
    }
}

#[test]
fn a_listing_says_what_it_cannot_know() {
    let project = without_toolkit();
    let listing = std::fs::read_to_string(data("logs/cuobjdump-fatbin.log")).unwrap();
    project.write("pasted.txt", &listing);
    assert_eq!(findings(&project.json("check pasted.txt", 0)), ["warning unbounded-stack"]);
    project.write("pasted.txt", listing.replace("ptxasOptions =", "ptxasOptions = --compile-only"));
    project.run("check pasted.txt").exits(0).says("before its device link");
    project.write("pasted.txt", " Function k:\n  REG:40 STACK:0 SHARED:40");
    project.run("check pasted.txt").exits(0).says("cut short");
    project.write("pasted.txt", "  REG:40 STACK:0 SHARED:0 LOCAL:0");
    project.run("check pasted.txt").exits(2).says("cannot be attributed");
    project.write("nvocc.toml", "[[budget]]\nmax-spill = 0");
    for file in ["cuobjdump-fatbin", "notes-only"] {
        project.run(&format!("check {}", data(&format!("logs/{file}.log")))).exits(1).says("unknown-figure");
    }
}

#[test]
fn notes_without_figures_are_findings() {
    let report = without_toolkit().json(&format!("check {}", data("logs/notes-only.log")), 0);
    assert_eq!(findings(&report), ["warning compiler-note"; 2]);
}

#[test]
fn a_negative_count_takes_back_a_callees_spills_and_never_stands_alone() {
    let (project, text) =
        (without_toolkit(), std::fs::read_to_string(data("logs/smem-spilling-negative.log")).unwrap());
    project.write("whole.log", &text);
    project.write("cut.log", text.split("ptxas info    : Compile time").next().unwrap());
    project.write("nvocc.toml", "[[budget]]\nmax-spill = 24");
    project.run("check whole.log").exits(0);
    project.run("check cut.log").exits(1).says("unknown-figure");
    project.write("nvocc.toml", "[[budget]]\nmax-spill = 23");
    project.run("check whole.log").exits(1).says("max-spill");
}

#[test]
fn part_of_a_device_query_is_read_by_its_printed_numbers() {
    let project = without_toolkit();
    let calc = |flags: &str| {
        let file = data("device-query/cut-at-both-ends.txt");
        project.run(&format!("calc --device-query {file} --registers 32 --block-size 256 {flags}"))
    };
    calc("").exits(0).says("sm_86").says("has devices 2, 3");
    calc("--device 3").exits(0).says("sm_75").says("lacks the compute capability of Tesla T4");
    calc("--device 0").exits(2).says("no device 0, only 2, 3");
}

#[test]
fn a_listing_that_is_cut_or_on_one_line_loses_no_kernel() {
    let function = |name, registers| format!(" Function {name}:\n  REG:{registers} STACK:0 SHARED:0 LOCAL:0\n");
    let project = without_toolkit();
    project.write("joined.txt", (function("a", 18) + &function("b", 72)).replace('\n', " "));
    assert_eq!(figures(&project.json("joined.txt --arch 80", 0), "name registers"), ["a 18", "b 72"]);
    project.write("cut.txt", function("a", 18) + " Function b:\n");
    assert_eq!(figures(&project.json("cut.txt --arch 80", 0), "name registers"), ["a 18", "b null"]);
}

#[test]
fn a_line_that_is_cut_inside_a_figure_gives_none() {
    let start = "ptxas info    : Compiling entry function 'k' for 'sm_90'\nptxas info    : Used 32 registers";
    for rest in [", used 1 barrier", ", used 1 barriers, 400 bytes cumulative stack s", ", 4000", ", 8 bytes cmem["] {
        assert_eq!(read(&format!("{start}{rest}\n"))[0].static_shared, None, "{rest}");
    }
}

#[test]
fn a_lone_warning_and_a_mailed_listing_give_their_figures() {
    let warning = read("ptxas warning : Local memory used for function 'k', size of stack frame: 400 bytes");
    assert_eq!((warning[0].symbol.as_str(), warning[0].stack), ("k", Some(400)));
    let mailed =
        read(" Function\n_Z4longPf:\n  REG:40 STACK:0 SHARED:0 LOCAL:0 CONSTANT[0]:540 TEXTURE:0\nSURFACE:0 SAMPLER:0");
    assert_eq!((mailed[0].symbol.as_str(), mailed[0].registers), ("_Z4longPf", Some(40)));
}

#[test]
fn figures_without_a_name_are_one_kernels() {
    let paste = "48 bytes stack frame, 44 bytes spill stores, 96 bytes spill loads\nptxas info    : Used 168 registers, 32 bytes smem\n";
    let found = |text: &str| Vec::from_iter(read(text).iter().map(|kernel| (kernel.registers, kernel.spill_loads)));
    assert_eq!(found(paste), [(Some(168), Some(96))]);
    assert_eq!(found(&paste.repeat(2)), []);
}
