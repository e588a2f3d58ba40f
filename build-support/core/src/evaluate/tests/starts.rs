//! Whether a launch runs and starts, and how sure a finding about it is.

use super::*;
use crate::kernel::{Attribute, GridSync, Reach, Setting, Span, Spans};
use crate::survey::ForeignLaunch;

const QUIET: &str = "[rules]\nshared-opt-in = 'allow'\nnarrow-block = 'allow'\n";
const FAILS: &[&str] = &["error cannot-launch"];
const MAY_FAIL: &[&str] = &["warning launch-may-fail"];
const PASSES: &[&str] = &[];

fn with_shared(kib: u64) -> Launch {
    Launch { dynamic_shared: Some(kib << 10), ..site(2, 256) }
}

fn opt_in(kib: i64, is_final: bool) -> Setting {
    Setting { attribute: Attribute::OptIn, value: Some(kib << 10), is_final }
}

fn with_settings(launch: Launch, settings: &[Setting]) -> Launch {
    Launch { settings: Some(settings.to_vec()), ..launch }
}

#[test]
fn an_obstacle_is_an_error_where_nothing_can_keep_the_launch_from_it() {
    let reaches = [Reach::Never, Reach::Hidden, Reach::Arguments, Reach::Caller, Reach::Input];
    for (what, launch, expected) in [
        ("no GPU starts it", site(2, 2048), [PASSES, FAILS, FAILS, FAILS, FAILS]),
        ("no GPU has the memory", with_shared(512), [PASSES, FAILS, FAILS, FAILS, FAILS]),
        ("the registers forbid it", site(2, 1024), [PASSES, MAY_FAIL, FAILS, FAILS, FAILS]),
        ("another GPU has the memory", with_shared(160), [PASSES, MAY_FAIL, MAY_FAIL, MAY_FAIL, FAILS]),
    ] {
        for (reach, expected) in reaches.into_iter().zip(expected) {
            let kernel = launched(on("sm_86", kernel("k", 72)), &[Launch { reach, ..launch.clone() }]);
            let survey = Survey { may_adapt: true, ..survey(&[kernel]) };
            assert_eq!(findings(&judge_with(QUIET, survey, None, Options::default())), expected, "{what}, {reach:?}");
        }
    }
}

#[test]
fn a_hidden_choice_is_no_excuse_for_a_block_that_starts_nowhere() {
    let wide = [Launch { reach: Reach::Hidden, ..site(2, 1024) }];
    let on_both = |registers| [launched(on("sm_86", kernel("k", 72)), &wide), launched(kernel("k", registers), &wide)];
    assert_eq!(findings(&judge("", &on_both(72))), [FAILS, FAILS].concat());
    assert_eq!(findings(&judge("", &on_both(64))), MAY_FAIL);
}

#[test]
fn shared_memory_past_the_default_needs_its_opt_in() {
    let unknown = Setting::possible(Attribute::OptIn, None);
    for (kib, settings, expected) in [
        (48, &[][..], PASSES),
        (49, &[], FAILS),
        (64, &[opt_in(64, true)], PASSES),
        (96, &[opt_in(64, true)], FAILS),
        (96, &[opt_in(64, false), opt_in(96, false)], PASSES),
        (96, &[unknown], PASSES),
        (40, &[opt_in(8, true)], FAILS),
        (40, &[opt_in(8, false)], PASSES),
    ] {
        let kernel = launched(kernel("k", 32), &[with_settings(with_shared(kib), settings)]);
        assert_eq!(findings(&judge(QUIET, &[kernel])), expected, "{kib} KiB after {settings:?}");
    }
}

#[test]
fn an_opt_in_may_lie_in_another_file_unless_the_kernel_is_private() {
    let found = |is_private, change: fn(&mut Survey)| {
        let mut survey = survey(&[launched(kernel("k", 32), &[with_settings(with_shared(64), &[])])]);
        survey.kernels[0].figures.is_private = is_private;
        change(&mut survey);
        findings(&judge_with(QUIET, survey, None, Options::default()))
    };
    assert_eq!(found(false, |survey| survey.omit(Unselected::Units)), MAY_FAIL);
    assert_eq!(found(true, |survey| survey.omit(Unselected::Units)), FAILS);
    let set_elsewhere: fn(&mut Survey) = |survey| {
        let launch = with_settings(Launch { from: LaunchFrom::Settings, ..Launch::default() }, &[opt_in(64, false)]);
        survey.foreign_launches.push(ForeignLaunch { symbol: "k".to_owned(), product: None, launch });
    };
    assert_eq!(found(false, set_elsewhere), PASSES);
    assert_eq!(found(true, set_elsewhere), FAILS);
}

#[test]
fn a_launch_must_give_what_its_kernel_requires() {
    let plain = with_settings(site(2, 256), &[]);
    let clustered = Launch { cluster: Some(Extent::along_x(2)), ..plain.clone() };
    let cooperative = Launch { cooperative: true, ..plain.clone() };
    for (needs_cluster, grid_sync, launch, expected) in [
        (true, None, &plain, FAILS),
        (true, None, &clustered, PASSES),
        (false, Some(GridSync::Always), &plain, FAILS),
        (false, Some(GridSync::Sometimes), &plain, MAY_FAIL),
        (false, Some(GridSync::Always), &cooperative, PASSES),
    ] {
        let mut kernel = launched(kernel("k", 32), std::slice::from_ref(launch));
        (kernel.figures.needs_cluster, kernel.figures.grid_sync) = (needs_cluster, grid_sync);
        assert_eq!(findings(&judge("", &[kernel])), expected, "{needs_cluster}, {grid_sync:?}, {launch:?}");
    }
}

#[test]
fn the_oversized_mode_gives_more_shared_memory_only_where_it_is_set() {
    let mode = Setting { attribute: Attribute::SharedMode, value: Some(Setting::ALLOW_OVERSIZED), is_final: true };
    for (arch, settings, expected) in
        [("sm_107", &[mode][..], PASSES), ("sm_107", &[opt_in(227, true)], FAILS), ("sm_90", &[mode], MAY_FAIL)]
    {
        let kernel = launched(on(arch, kernel("k", 32)), &[with_settings(with_shared(300), settings)]);
        assert_eq!(findings(&judge(QUIET, &[kernel])), expected, "{arch} after {settings:?}");
    }
}

#[test]
fn a_carveout_wins_over_a_cache_preference() {
    let prefers_l1 = Setting::possible(Attribute::CachePreference, Some(2));
    let all = Setting::possible(Attribute::Carveout, Some(100));
    for (settings, blocks) in [(&[][..], 8), (&[prefers_l1], 1), (&[prefers_l1, all], 8)] {
        let evaluation = judge("", &[launched(kernel("k", 32), &[with_settings(with_shared(16), settings)])]);
        assert_eq!(evaluation.verdicts[0].occupancy.as_ref().unwrap().blocks_per_sm, blocks, "{settings:?}");
    }
}

#[test]
fn a_budget_fails_only_at_a_launch_that_runs() {
    let narrow = |reach| Launch { reach, ..site(2, 32) };
    let alone = Launch { grid: Some(Extent::along_x(1)), ..site(2, 32) };
    for (launches, expected) in [
        (vec![narrow(Reach::Input), site(3, 256)], &["error min-occupancy"][..]),
        (vec![narrow(Reach::Hidden), site(3, 256)], &["warning min-occupancy"]),
        (vec![narrow(Reach::Hidden)], &["error min-occupancy"]),
        (vec![narrow(Reach::Never), site(3, 256)], PASSES),
        (vec![alone, site(3, 256)], PASSES),
    ] {
        let text = format!("{QUIET}[[budget]]\nmin-occupancy = 75");
        assert_eq!(findings(&judge(&text, &[launched(kernel("k", 32), &launches)])), expected, "{launches:?}");
    }
}

#[test]
fn a_bound_on_shared_memory_proves_what_it_can() {
    let between = |least: u64, most: Option<u64>| {
        let dynamic_shared = Span { least: least << 10, most: most.map(|kib| kib << 10) };
        let launch = Launch::within(Spans { dynamic_shared, ..site(2, 256).figures() });
        findings(&judge("[[budget]]\nmax-shared = '16 KiB'", &[launched(kernel("k", 32), &[launch])]))
    };
    assert_eq!(between(0, Some(16)), PASSES);
    assert_eq!(between(0, Some(17)), ["warning assumed-launch"]);
    assert_eq!(between(0, None), ["warning assumed-launch"]);
    assert_eq!(between(17, None), ["error max-shared"]);
}
