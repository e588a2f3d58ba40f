//! What a recorded launch speaks for.

use super::*;
use crate::kernel::Reach;

const BUDGET: &str = "[rules]\nshared-opt-in = 'allow'\n[[budget]]\nmin-occupancy = 25";

#[test]
fn an_architectures_own_recording_wins_over_anothers() {
    let small = Launch { dynamic_shared: Some(32 << 10), ..recorded("sm_86", 512) };
    let large = Launch { dynamic_shared: Some(112 << 10), ..recorded("sm_90", 512) };
    let on_86 = |launches: &[Launch]| findings(&judge(BUDGET, &[launched(on("sm_86", kernel("k", 32)), launches)]));
    assert_eq!(on_86(&[small, large.clone()]), NONE);
    assert!(on_86(&[large]).contains(&"warning launch-may-fail".to_owned()));
    assert_eq!(on_86(&[recorded("sm_90", 512)]), ["warning assumed-launch"]);
}

#[test]
fn a_recording_answers_only_for_the_sites_that_it_fits() {
    let beside = |bytes| {
        let site = Launch { dynamic_shared: Some(bytes), ..computed_site(2) };
        findings(&judge(BUDGET, &[launched(kernel("k", 32), &[site, recorded("sm_90", 512)])]))
    };
    assert_eq!(beside(0), NONE);
    assert_eq!(beside(1024), ["warning assumed-launch"]);
}

#[test]
fn a_recording_that_may_be_old_or_anothers_is_no_error() {
    let wide = recorded("sm_90", 1024);
    for (launches, expected) in [
        (vec![wide.clone()], "error cannot-launch"),
        (vec![wide.clone(), site(2, 256)], "warning launch-may-fail"),
        (vec![Launch { reach: Reach::Unclear, ..wide }], "warning launch-may-fail"),
    ] {
        let evaluation = judge("", &[launched(kernel("k", 72), &launches)]);
        assert_eq!(findings(&evaluation), [expected]);
        assert!(all_findings(&evaluation)[0].help.as_ref().is_some_and(|help| help.contains("record --fresh")));
    }
}

#[test]
fn another_architectures_recording_is_held_beside_what_the_config_states() {
    let on_86 = |stated: u32, threads: &[u32]| {
        let launches = Vec::from_iter(threads.iter().map(|threads| recorded("sm_90", *threads)));
        let text = format!("[[budget]]\nblock-size = {stated}\nmin-occupancy = 75");
        findings(&judge(&text, &[launched(on("sm_86", kernel("k", 32)), &launches)]))
    };
    assert_eq!(on_86(256, &[512]), NONE);
    assert_eq!(on_86(256, &[512, 1024]), ["error min-occupancy"]);
    assert_eq!(on_86(1024, &[512]), ["error min-occupancy"]);
}
