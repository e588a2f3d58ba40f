//! Which entries select a kernel, and what its figures can show.

use super::*;
use crate::kernel::Doubt;
use crate::rules::{Limit, Quantity};
use crate::survey::Reason;

#[test]
fn every_limit_holds_at_its_own_figure_and_breaks_one_step_past_it() {
    let mut kernel = launched(kernel("k", 64), &[site(2, 128)]);
    let figures = &mut kernel.figures;
    (figures.spill_stores, figures.spill_loads, figures.stack) = (Some(20), Some(24), Some(28));
    figures.static_shared = Some(1000);
    let figure = |quantity| match quantity {
        Quantity::Occupancy => 50,
        Quantity::Blocks => 8,
        Quantity::Warps => 32,
        Quantity::Registers => 64,
        Quantity::SpillStores => 20,
        Quantity::SpillLoads => 24,
        Quantity::Stack => 28,
        Quantity::Shared => 1000,
    };
    for limit in Limit::ALL {
        let tightest: i32 = limit.quantities().iter().copied().map(figure).max().unwrap();
        let too_tight = tightest + if limit.quantities()[0].more_is_better() { 1 } else { -1 };
        let under = |value| {
            let text = format!("[rules]\nspill = 'allow'\n[[budget]]\n{} = {value}", limit.name());
            findings(&judge(&text, &[kernel.clone()]))
        };
        assert_eq!(under(tightest), NONE, "{limit:?}");
        assert_eq!(under(too_tight), [format!("error {}", limit.name())]);
    }
}

#[test]
fn figures_from_a_debug_build_or_before_a_link_satisfy_no_limit() {
    for doubt in [Doubt::DebugBuild, Doubt::BeforeLink] {
        let mut doubtful = kernel("k", 24);
        doubtful.figures.doubt = Some(doubt);
        let under = |text| findings(&judge(text, &[doubtful.clone()]));
        assert_eq!(under(""), ["warning unreliable-figures"]);
        assert_eq!(under("[[budget]]\nmax-spill = 0"), ["error unreliable-figures"]);
        assert_eq!(under("[[budget]]\nmax-registers = { warn = 99 }"), ["warning unreliable-figures"]);
        assert_eq!(under("[[budget]]\nkernels = 'other'\nmax-spill = 0"), ["warning unreliable-figures"]);
    }
}

#[test]
fn a_selector_matches_template_arguments_as_people_write_them() {
    let selects = |pattern: &str, symbol: &str| {
        let text = format!("[[budget]]\nkernels = '{pattern}'\nmax-registers = 32");
        findings(&judge(&text, &[kernel(symbol, 40)])) == ["error max-registers"]
    };
    // int, unsigned, long, unsigned long, unsigned long long, short and unsigned char.
    for kind in ["i", "j", "l", "m", "y", "s", "h"] {
        let symbol = format!("_Z4tileIL{kind}64EEvPf");
        assert!(selects("tile<64>", &symbol), "{symbol}");
        assert!(!selects("tile<6>", &symbol), "{symbol}");
    }
    for pattern in ["tile<float,true,-4>", "tile<float, true, -4>", "tile< float, * >", "tile"] {
        assert!(selects(pattern, "_Z4tileIfLb1ELin4EEvPT_"), "{pattern}");
    }
}

#[test]
fn a_kernel_without_a_file_cannot_slip_past_a_files_selector() {
    let in_archive = |registers| {
        let mut kernel = kernel("k", registers);
        (kernel.definition, kernel.id.unit) = (None, "lib.a".to_owned());
        [kernel]
    };
    let by_source = "[[budget]]\nfiles = 'ops.cuh'\nmax-registers = 32";
    assert_eq!(findings(&judge(by_source, &in_archive(40))), ["error unknown-figure"]);
    assert_eq!(findings(&judge(by_source, &in_archive(32))), NONE, "it passes either way");
    assert_eq!(findings(&judge(by_source, &[kernel("k", 40)])), NONE, "it is known to be elsewhere");
    assert_eq!(findings(&judge(&by_source.replace("ops.cuh", "other.a"), &in_archive(40))), NONE);
}

#[test]
fn an_input_that_was_not_measured_is_a_finding_and_no_other_is() {
    let mut found = survey(&[kernel("k", 32)]);
    found.measured.insert("k.cu".to_owned());
    found.leave_out("old.cu", Reason::NotNamed);
    found.leave_out("part.cu", Reason::NewerThanBuild);
    found.included.insert("part.cu".to_owned());
    found.leave_out("lost.cu", Reason::NewerThanBuild);
    let evaluation = judge_with("", found, None, Options::default());
    assert_eq!(findings(&evaluation), ["warning incomplete-check"]);
    assert!(all_findings(&evaluation)[0].message.starts_with("lost.cu was not measured"));
    assert_eq!(evaluation.inputs.len(), 4);
}

#[test]
fn variants_are_named_by_what_differs_in_any_order_and_a_selector_takes_all() {
    let compiled = |define: &str, registers| {
        let mut kernel = kernel("k", registers);
        kernel.provenance.settings = vec!["-O3".to_owned(), define.to_owned()];
        kernel
    };
    let (small, large) = (compiled("-DN=4", 40), compiled("-DN=22", 72));
    for kernels in [[small.clone(), large.clone()], [large, small]] {
        let evaluation = judge("[[budget]]\nfiles = 'k.cu'\nmax-registers = 32", &kernels);
        assert_eq!(findings(&evaluation), ["error max-registers"; 2]);
        for verdict in &evaluation.verdicts {
            let expected = if verdict.kernel.figures.registers == Some(40) { "-DN=4" } else { "-DN=22" };
            assert_eq!(verdict.kernel.id.variant.as_deref(), Some(expected));
        }
    }
}

#[test]
fn a_pattern_that_misses_every_instance_is_noted_even_in_a_partial_run() {
    let with = |pattern: &str| {
        judge(&format!("[[budget]]\nkernels = '{pattern}'\nmax-registers = 8"), &[kernel("_Z2opIL2Op1EhEvPf", 32)])
    };
    for pattern in ["op<1, *>", "op<1, std::uint8_t>", "op<1, ::cuda::std::uint8_t>"] {
        assert_eq!((findings(&with(pattern)).len(), with(pattern).notes.len()), (1, 0), "{pattern}");
    }
    assert!(with("op<Op::Mul, *>").notes[0].contains("one is called `op<(Op)1, unsigned char>`"));
}

#[test]
fn an_input_that_is_not_measured_fails_where_a_limit_could_cover_it() {
    for (text, level) in [
        ("", "warning"),
        ("[[budget]]\nmax-registers = 64", "error"),
        ("[[budget]]\nfiles = 'ops.cpp'\nmax-registers = 64", "error"),
        ("[[budget]]\nfiles = 'k.cu'\nmax-registers = 64", "warning"),
        ("[[budget]]\nmax-registers = { warn = 64 }", "warning"),
        ("[[budget]]\nblock-size = 256", "warning"),
        ("[rules]\nincomplete-check = 'warn'\n[[budget]]\nmax-registers = 64", "warning"),
    ] {
        let mut survey = survey(&[kernel("k", 32)]);
        survey.leave_out("ops.cpp", Reason::KernelInCpp);
        let evaluation = judge_with(text, survey, None, Options::default());
        assert_eq!(findings(&evaluation), [format!("{level} incomplete-check")], "{text}");
    }
}

#[test]
fn a_launch_that_cannot_start_has_one_finding_unless_that_would_pass_it() {
    let budget = "[[budget]]\nmin-occupancy = 20\nmin-blocks = 1";
    let broken = ["error min-blocks", "error min-occupancy"];
    for (text, threads, expected) in [
        (budget.to_owned(), &[1024][..], &["error cannot-launch"][..]),
        (budget.to_owned(), &[1024, 128], &["error cannot-launch"]),
        (budget.replace("20", "50"), &[1024, 128], &["error cannot-launch", "error min-occupancy"]),
        (format!("{budget}\nblock-size = 1024"), &[], &["error cannot-launch"]),
        (format!("{budget}\nallow = 'cannot-launch'"), &[1024], &broken),
        (format!("[rules]\ncannot-launch = 'allow'\n{budget}"), &[1024], &broken),
        (
            format!("[rules]\ncannot-launch = 'warn'\n{budget}"),
            &[1024],
            &[broken[0], broken[1], "warning cannot-launch"],
        ),
    ] {
        let sites = Vec::from_iter((2..).zip(threads).map(|(line, threads)| site(line, *threads)));
        assert_eq!(findings(&judge(&text, &[launched(kernel("k", 128), &sites)])), expected, "{text}");
    }
}

#[test]
fn an_enum_selects_by_name_or_number_and_is_never_passed_over() {
    let in_binary = Measurement { definition: None, ..kernel("_Z3mulIL4Type14EEvv", 64) };
    let in_source =
        Measurement { label: Some("mul<Q6_K>".to_owned()), parameters: Some(String::new()), ..in_binary.clone() };
    let broken = &["error max-registers"][..];
    for (pattern, most, of_source, of_binary) in [
        ("mul<14>", 32, broken, broken),
        ("mul<(Type)14>", 32, broken, broken),
        ("mul<Q6_K>", 32, broken, &["error unknown-figure"][..]),
        ("mul<Q6_K>()", 64, &NONE, &NONE),
        ("mul<Q4_0>", 32, &NONE, &["error unknown-figure"]),
        ("mul<2>", 32, &NONE, &NONE),
    ] {
        let text =
            format!("[rules]\nunused-budget = 'allow'\n[[budget]]\nkernels = '{pattern}'\nmax-registers = {most}");
        assert_eq!(findings(&judge(&text, std::slice::from_ref(&in_source))), of_source, "{pattern}");
        assert_eq!(findings(&judge(&text, std::slice::from_ref(&in_binary))), of_binary, "{pattern}");
    }
}
