//! What a baseline follows, ratchets and refuses.

use super::*;
use crate::baseline::{Acceptance, Update};
use crate::kernel::{Doubt, LaunchBounds};
use crate::survey::Reason;

const AT_256: &str = "[[budget]]\nblock-size = 256\n";
const REGRESSION: [&str; 1] = ["error regression"];

fn baseline_of(text: &str, kernels: &[Measurement]) -> Baseline {
    Baseline::of(&judge(text, kernels).verdicts)
}

fn after(text: &str, before: &[Measurement], now: &[Measurement]) -> Evaluation {
    judge_with(text, survey(now), Some(&baseline_of(text, before)), Options::default())
}

fn update(text: &str, before: &[Measurement], now: &[Measurement], acceptance: Acceptance) -> Update {
    let (baseline, evaluation) = (baseline_of(text, before), judge(text, now));
    baseline.compare(&evaluation, &config(text)).update(&evaluation.verdicts, acceptance)
}

fn in_unit(unit: &str, mut kernel: Measurement) -> Measurement {
    kernel.id.unit = unit.to_owned();
    kernel
}

#[test]
fn a_kernel_is_followed_through_a_new_signature_and_a_new_file() {
    let changed = [
        ("another parameter", "_Z4stepPfii"),
        ("another type", "_Z4stepPdi"),
        ("C linkage", "step"),
        ("a namespace", "_ZN3ops4stepEPfi"),
        ("a template parameter", "_Z4stepIfEvPT_i"),
    ];
    for (change, symbol) in changed {
        for unit in ["k.cu", "gpu/moved.cu"] {
            let with =
                |registers| after(AT_256, &[kernel("_Z4stepPfi", 32)], &[in_unit(unit, kernel(symbol, registers))]);
            assert_eq!(findings(&with(72)), REGRESSION, "{change} in {unit}");
            assert_eq!(findings(&with(32)), NONE, "{change} in {unit}");
        }
    }
}

#[test]
fn overloads_that_change_together_keep_their_own_entries() {
    let before = [kernel("_Z4stepPfi", 32), kernel("_Z4stepPdi", 64)];
    assert_eq!(findings(&after(AT_256, &before, &[kernel("_Z4stepPdii", 64), kernel("_Z4stepPfii", 32)])), NONE);
    assert_eq!(findings(&after(AT_256, &before, &[kernel("_Z4stepPdii", 32), kernel("_Z4stepPfii", 64)])), REGRESSION);
}

#[test]
fn another_instantiation_is_another_kernel() {
    let evaluation = after(AT_256, &[kernel("_Z4tileILi64EEvPf", 32)], &[kernel("_Z4tileILi128EEvPf", 72)]);
    assert_eq!(findings(&evaluation), ["warning missing-kernel"]);
}

#[test]
fn only_a_run_that_covered_everything_misses_a_kernel() {
    let (stays, goes) = (kernel("stays", 32), in_unit("other.cu", kernel("goes", 32)));
    let baseline = baseline_of("", &[stays.clone(), goes]);
    let (whole, mut partial) = (survey(std::slice::from_ref(&stays)), survey(&[stays]));
    partial.omit(Unselected::Units);
    let mut failed = whole.clone();
    failed.fail(Some("other.cu"), None, "it does not compile");
    let found = |survey| findings(&judge_with("", survey, Some(&baseline), Options::default()));
    assert_eq!(found(whole), ["warning missing-kernel"]);
    assert_eq!(found(partial), NONE);
    assert_eq!(found(failed), NONE);
}

#[test]
fn single_files_cover_everything_if_the_baseline_knows_no_others() {
    let baseline = baseline_of("", &[kernel("stays", 32), kernel("goes", 32)]);
    let mut named = survey(&[kernel("stays", 32)]);
    named.omit(Unselected::Units);
    assert_eq!(findings(&judge_with("", named, Some(&baseline), Options::default())), ["warning missing-kernel"]);
}

#[test]
fn a_new_offender_enters_only_when_it_is_accepted() {
    let text = "[[budget]]\nmax-registers = 32";
    let now = [kernel("small", 32), in_unit("new.cu", kernel("big", 72))];
    let refused = update(text, &now[..1], &now, Acceptance::NothingWorse);
    assert_eq!((refused.baseline.entries.len(), refused.would_loosen.len()), (1, 1));
    let accepted = update(text, &now[..1], &now, Acceptance::Everything);
    assert_eq!(findings(&judge_with(text, survey(&now), Some(&accepted.baseline), Options::default())), NONE);
}

#[test]
fn doubtful_figures_enter_no_baseline_and_pass_none() {
    let sound = [kernel("k", 64)];
    let mut debug = [kernel("k", 24)];
    debug[0].figures.doubt = Some(Doubt::DebugBuild);
    assert_eq!(update("", &[], &debug, Acceptance::Everything).baseline.entries, []);
    assert_eq!(update("", &sound, &debug, Acceptance::Everything).baseline, baseline_of("", &sound));
    assert_eq!(findings(&after("", &sound, &debug)), ["error unreliable-figures"]);
}

#[test]
fn each_known_launch_ratchets_and_not_only_the_worst() {
    // One warp a block gives 50% at either count; 256 threads fall from 100% to 75%.
    let with = |registers| [launched(kernel("k", registers), &[site(2, 32), site(3, 256)])];
    let evaluation = after("[rules]\nnarrow-block = 'allow'", &with(32), &with(40));
    assert_eq!(findings(&evaluation), REGRESSION);
    assert_eq!(all_findings(&evaluation)[0].launch, Some(at(3)));
}

#[test]
fn an_edit_of_a_launch_alone_can_be_a_regression() {
    let with = |line, threads| [launched(kernel("k", 32), &[site(line, threads)])];
    assert_eq!(findings(&after("", &with(2, 256), &with(2, 768))), REGRESSION);
    assert_eq!(findings(&after("", &with(2, 256), &with(9, 128))), NONE);
}

#[test]
fn an_unknown_launch_ratchets_at_the_usual_sizes_until_it_is_stated() {
    let with_shared = |bytes| {
        let mut kernel = kernel("k", 32);
        kernel.figures.static_shared = Some(bytes);
        [kernel]
    };
    let guessed = after("", &with_shared(4096), &with_shared(48_000));
    assert_eq!(findings(&guessed), REGRESSION);
    assert!(all_findings(&guessed)[0].help.as_ref().is_some_and(|help| help.contains("`block-size`")));
    let stated = "[[budget]]\nkernels = 'k'\nblock-size = 1024";
    assert_eq!(findings(&after(stated, &with_shared(4096), &with_shared(48_000))), NONE);
}

#[test]
fn to_learn_a_launch_is_no_regression_and_hides_none() {
    let mut baseline = baseline_of("", &[kernel("k", 32)]);
    // Version 1 did not say where a block size came from.
    for from in [baseline.entries[0].block_size_from, None] {
        baseline.entries[0].block_size_from = from;
        let with = |registers| {
            let now = survey(&[launched(kernel("k", registers), &[site(2, 768)])]);
            findings(&judge_with("", now, Some(&baseline), Options::default()))
        };
        assert_eq!(with(32), NONE);
        assert_eq!(with(48), REGRESSION);
    }
}

#[test]
fn a_lone_compile_is_known_by_its_flags_among_variants() {
    let built = |flag: &str, registers| {
        let mut kernel = kernel("k", registers);
        kernel.provenance.settings.push(flag.to_owned());
        kernel
    };
    assert_eq!(findings(&after(AT_256, &[built("-DA", 32)], &[built("-DA", 64), built("-DB", 32)])), REGRESSION);
    assert_eq!(findings(&after(AT_256, &[built("-DA", 32)], &[built("-DA", 32), built("-DB", 64)])), NONE);
    let alone = after(AT_256, &[built("-DA", 32), built("-DB", 64)], &[built("-DA", 64)]);
    assert_eq!(findings(&alone), ["error regression", "warning missing-kernel"]);
}

#[test]
fn an_edited_launch_ratchets_where_part_of_it_is_computed() {
    let with = |launch: Launch, dynamic_shared| Launch { dynamic_shared, ..launch };
    let edit = |before: &[Launch], now: &[Launch]| {
        let [before, now] = [before, now].map(|launches| [launched(kernel("k", 32), launches)]);
        findings(&after("[rules]\nnarrow-block = 'allow'", &before, &now))
    };
    assert_eq!(edit(&[with(site(2, 256), None)], &[with(site(2, 32), Some(64))]), REGRESSION);
    assert_eq!(edit(&[with(site(2, 256), None)], &[with(site(2, 256), Some(48_000))]), NONE);
    let [small, large] = [1024, 48_000].map(|bytes| with(computed_site(3), Some(bytes)));
    assert_eq!(edit(&[site(2, 256), small.clone()], &[site(2, 256), large.clone()]), REGRESSION);
    assert_eq!(edit(&[small], &[large]), REGRESSION);
}

#[test]
fn an_excused_launch_does_not_excuse_another() {
    let too_deep = |line, sides| Launch { block: Extent::parse(sides), ..computed_site(line) };
    let before = [launched(kernel("k", 32), &[too_deep(2, "1x1x128")])];
    assert_eq!(findings(&after("", &before, &[launched(kernel("k", 32), &[too_deep(9, "1x1x128")])])), NONE);
    let now = [launched(kernel("k", 32), &[too_deep(2, "1x1x256")])];
    assert_eq!(findings(&after("", &before, &now)), ["error cannot-launch"]);
    assert_eq!(update("", &before, &now, Acceptance::NothingWorse).would_loosen.len(), 1);
}

#[test]
fn constant_shared_memory_ratchets_whether_or_not_the_block_is_known() {
    let shared = |launch: Launch, bytes| Launch { dynamic_shared: Some(bytes), ..launch };
    let edit = |before: &[Launch], now: &[Launch]| {
        let [before, now] = [before, now].map(|launches| [launched(kernel("k", 32), launches)]);
        findings(&after("", &before, &now))
    };
    let (known, computed) = (|bytes| shared(site(2, 256), bytes), |bytes| shared(computed_site(3), bytes));
    assert_eq!(edit(&[computed(1024)], &[known(40_000)]), REGRESSION);
    assert_eq!(edit(&[known(1024)], &[computed(40_000)]), REGRESSION);
    assert_eq!(edit(&[known(0)], &[known(0), computed(40_000)]), REGRESSION);
    assert_eq!(edit(&[computed(40_000)], &[known(40_000)]), NONE);
    assert_eq!(edit(&[known(40_000)], &[computed(40_000)]), ["warning assumed-launch"]);
}

#[test]
fn a_computed_launch_ratchets_under_launch_bounds_and_against_a_new_cluster() {
    let bounded = |bytes, launches: &[Launch]| {
        let mut kernel = launched(kernel("k", 32), launches);
        kernel.figures.launch_bounds = Some(LaunchBounds { max_threads: Some(1024), ..LaunchBounds::default() });
        kernel.figures.static_shared = Some(bytes);
        [kernel]
    };
    let computed = [computed_site(2)];
    assert_eq!(findings(&after("", &bounded(4096, &computed), &bounded(48_000, &computed))), REGRESSION);
    assert_eq!(findings(&after("", &bounded(4096, &[]), &bounded(48_000, &[]))), REGRESSION);

    let mut clustered = [kernel("k", 32)];
    clustered[0].figures.cluster = Some(Extent::along_x(2));
    assert_eq!(findings(&after("", &[kernel("k", 32)], &clustered)), REGRESSION);
    assert_eq!(findings(&after("", &clustered, &clustered)), NONE);
}

#[test]
fn every_instance_of_a_new_template_is_held_to_the_old_kernel() {
    for registers in [[32, 64], [64, 32]] {
        let now = [kernel("_Z4stepILb0EEvPfi", registers[0]), kernel("_Z4stepILb1EEvPfi", registers[1])];
        assert_eq!(findings(&after(AT_256, &[kernel("_Z4stepPfi", 32)], &now)), REGRESSION);
    }
}

#[test]
fn an_excuse_reaches_a_new_architecture_only_beside_the_old_one() {
    let (text, old) = ("[[budget]]\nmax-registers = 32", kernel("k", 72));
    let new = on("sm_89", kernel("k", 80));
    let refused = |now: &[Measurement]| {
        update(text, std::slice::from_ref(&old), now, Acceptance::NothingWorse).would_loosen.len()
    };
    assert_eq!(refused(&[old.clone(), new.clone()]), 0);
    assert_eq!(refused(&[kernel("k", 128), new.clone()]), 2);
    assert_eq!(refused(&[new]), 1);
}

#[test]
fn a_size_that_becomes_computed_is_no_gain() {
    let with = |dynamic_shared| [launched(kernel("k", 32), &[Launch { dynamic_shared, ..site(2, 128) }])];
    let (before, now) = (with(Some(16 << 10)), with(None));
    assert_eq!(findings(&after("", &before, &now)), ["warning assumed-launch"]);
    assert_eq!(update("", &before, &now, Acceptance::NothingWorse).baseline, baseline_of("", &before));
}

#[test]
fn neither_a_flag_nor_a_recording_hides_a_loss() {
    let with = |bytes, launches: &[Launch]| {
        let mut kernel = launched(kernel("k", 32), launches);
        kernel.figures.static_shared = Some(bytes);
        [kernel]
    };
    let baseline = baseline_of("", &with(4096, &[site(2, 128)]));
    let options = Options { block: Some(Extent::along_x(1024)), ..Options::default() };
    assert_eq!(findings(&judge_with("", survey(&with(48_000, &[site(2, 128)])), Some(&baseline), options)), REGRESSION);

    let now = with(48_000, &[computed_site(2), recorded("sm_90", 1024)]);
    assert_eq!(findings(&after("", &with(4096, &[computed_site(2)]), &now)), REGRESSION);
}

#[test]
fn each_set_of_features_has_its_own_entries() {
    let under = |features: &[&str], kernels: &[Measurement], baseline: &Baseline| {
        let features = Some(features.iter().map(|feature| feature.to_string()).collect());
        judge_with(AT_256, Survey { features, ..survey(kernels) }, Some(baseline), Options::default())
    };
    let stored = |features: &[&str], kernels: &[Measurement], baseline: &Baseline| {
        let evaluation = under(features, kernels, baseline);
        baseline.compare(&evaluation, &config(AT_256)).update(&evaluation.verdicts, Acceptance::Everything).baseline
    };
    let (light, heavy) = ([kernel("k", 32)], [kernel("k", 72), kernel("extra", 32)]);
    let first = stored(&[], &light, &Baseline::default());
    assert_eq!(findings(&under(&["big"], &heavy, &first)), REGRESSION);

    let both = stored(&[], &light, &stored(&["big"], &heavy, &first));
    assert_eq!(both.entries.len(), 3);
    assert_eq!(findings(&under(&["big"], &heavy, &both)), NONE);
    assert_eq!(findings(&under(&[], &light, &both)), NONE);
    assert_eq!(findings(&under(&[], &heavy[..1], &both)), REGRESSION);
}

#[test]
fn an_input_that_is_not_measured_keeps_its_entries_and_fails_the_check() {
    let (stays, hidden) = (kernel("stays", 32), in_unit("src/lib.rs", kernel("hidden", 32)));
    let baseline = baseline_of("", &[stays.clone(), hidden]);
    let mut now = survey(&[stays]);
    now.leave_out("src/lib.rs:4", Reason::StringWithoutKernel);
    let evaluation = judge_with("", now, Some(&baseline), Options::default());
    assert_eq!(findings(&evaluation), ["error incomplete-check"]);
    let update = baseline.compare(&evaluation, &config("")).update(&evaluation.verdicts, Acceptance::Everything);
    assert_eq!(update.baseline.entries.len(), 2);
}
