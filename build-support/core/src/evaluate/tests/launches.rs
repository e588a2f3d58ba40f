//! The launch that a kernel is judged at, and the rules about launches.

use super::*;
use crate::kernel::{LaunchBounds, RegisterTrade};
use crate::verdict::BlockSizeFrom;

fn bounded(mut kernel: Measurement, threads: u32) -> Measurement {
    kernel.figures.launch_bounds = Some(LaunchBounds { max_threads: Some(threads), ..LaunchBounds::default() });
    kernel
}

#[test]
fn the_block_size_comes_from_the_first_source_that_has_one() {
    let judged = |flag: Option<u32>, text: &str, kernel: &Measurement| {
        let options = Options { block: flag.map(Extent::along_x), ..Options::default() };
        let evaluation = judge_with(text, survey(std::slice::from_ref(kernel)), None, options);
        evaluation.verdicts[0].occupancy.as_ref().map(|at| (at.block_size, at.block_size_from)).unwrap()
    };
    let general = "[[budget]]\nblock-size = 160\n";
    let both = format!("[[budget]]\nkernels = 'k'\nblock-size = 96\n{general}");
    let plain = kernel("k", 32);
    let with_bounds = bounded(plain.clone(), 512);
    let with_site = launched(with_bounds.clone(), &[site(2, 128)]);
    assert_eq!(judged(Some(64), &both, &with_site), (64, BlockSizeFrom::Flag));
    assert_eq!(judged(None, &both, &with_site), (96, BlockSizeFrom::Config));
    assert_eq!(judged(None, general, &with_site), (128, BlockSizeFrom::Site));
    assert_eq!(judged(None, general, &with_bounds), (512, BlockSizeFrom::LaunchBounds));
    assert_eq!(judged(None, general, &plain), (160, BlockSizeFrom::Config));
    assert_eq!(judged(None, "", &launched(plain, &[computed_site(2)])), (1024, BlockSizeFrom::Best));
}

#[test]
fn a_budget_holds_at_every_launch_and_its_finding_points_at_the_worst() {
    let text = "[rules]\nnarrow-block = 'allow'\n[[budget]]\nmin-occupancy = 75";
    let evaluation = judge(text, &[launched(kernel("k", 32), &[site(2, 256), site(3, 32), site(4, 128)])]);
    assert_eq!(findings(&evaluation), ["error min-occupancy"]);
    assert_eq!(all_findings(&evaluation)[0].launch, Some(at(3)));
}

#[test]
fn a_pass_says_so_when_another_launch_is_unknown() {
    let through_pointer = Launch { from: LaunchFrom::Pointer, ..Launch::default() };
    let under_budget = |launches: &[Launch]| {
        findings(&judge("[[budget]]\nmin-occupancy = 75", &[launched(kernel("k", 32), launches)]))
    };
    assert_eq!(under_budget(&[site(2, 256)]), NONE);
    assert_eq!(under_budget(&[site(2, 256), computed_site(3)]), ["warning assumed-launch"]);
    assert_eq!(under_budget(&[site(2, 256), through_pointer]), ["warning assumed-launch"]);
}

#[test]
fn a_launch_that_cannot_start_is_an_error_whatever_size_is_stated() {
    let too_wide = [launched(kernel("k", 72), &[site(2, 1024)])];
    assert_eq!(findings(&judge("", &too_wide)), ["error cannot-launch"]);
    let stated = judge("[[budget]]\nkernels = 'k'\nblock-size = 256", &too_wide);
    assert_eq!(findings(&stated), ["error cannot-launch", "warning launch-mismatch"]);
    assert_eq!(findings(&judge("", &[launched(kernel("k", 72), &[site(2, 896)])])), NONE);
}

#[test]
fn only_what_fails_on_every_gpu_of_the_architecture_is_an_error() {
    let with = |change: fn(&mut Launch)| {
        let mut launch = site(2, 256);
        change(&mut launch);
        findings(&judge("[rules]\nshared-opt-in = 'allow'", &[launched(bounded(kernel("k", 32), 256), &[launch])]))
    };
    assert_eq!(with(|_| ()), NONE);
    assert_eq!(with(|launch| launch.block = Some(Extent::along_x(288))), ["error cannot-launch"]);
    assert_eq!(with(|launch| launch.block = Extent::parse("1x1x85")), ["error cannot-launch"]);
    assert_eq!(with(|launch| launch.grid = Extent::parse("1x65536")), ["error cannot-launch"]);
    assert_eq!(with(|launch| launch.dynamic_shared = Some(227 << 10)), NONE);
    assert_eq!(with(|launch| launch.dynamic_shared = Some(228 << 10)), ["warning launch-may-fail"]);
    assert_eq!(with(|launch| launch.cluster = Some(Extent::along_x(17))), ["error cannot-launch"]);
    assert_eq!(
        with(|launch| (launch.cooperative, launch.grid) = (true, Some(Extent::along_x(100_000)))),
        ["warning launch-may-fail"]
    );
}

#[test]
fn a_narrow_block_is_noted_unless_its_grid_is_small_or_an_entry_allows_it() {
    let narrow = |text: &str, threads, grid: Option<u32>| {
        let launch = Launch { grid: grid.map(Extent::along_x), ..site(2, threads) };
        findings(&judge(text, &[launched(kernel("k", 32), &[launch])]))
    };
    assert_eq!(narrow("", 32, None), ["note narrow-block"]);
    assert_eq!(narrow("", 32, Some(1_000_000)), ["note narrow-block"]);
    assert_eq!(narrow("", 32, Some(8)), NONE);
    assert_eq!(narrow("", 64, None), NONE);
    assert_eq!(narrow("[[budget]]\nkernels = 'k'\nallow = 'narrow-block'", 32, None), NONE);
    assert_eq!(narrow("[[budget]]\nkernels = 'other'\nallow = 'narrow-block'", 32, None), ["note narrow-block"]);
}

#[test]
fn a_request_for_registers_is_held_to_the_pool_of_the_real_block() {
    let at_size = |threads| {
        let mut kernel = launched(bounded(kernel("k", 168), 384), &[site(2, threads)]);
        kernel.figures.register_trade =
            Some(RegisterTrade { highest_request: 240, lowest_release: Some(24), ..RegisterTrade::default() });
        findings(&judge("", &[kernel]))
    };
    assert_eq!(at_size(384), NONE);
    assert_eq!(at_size(256), NONE);
    assert_eq!(at_size(128), ["error register-pool"]);
}

#[test]
fn the_shared_memory_of_a_launch_counts_whatever_its_block() {
    let large = Launch { dynamic_shared: Some(40 << 10), ..computed_site(3) };
    let evaluation = judge("[[budget]]\nmax-shared = '16 KiB'", &[launched(kernel("k", 32), &[site(2, 128), large])]);
    assert_eq!(findings(&evaluation), ["error max-shared"]);
    assert_eq!(all_findings(&evaluation)[0].launch, Some(at(3)));
}

#[test]
fn a_refused_launch_is_explained_by_the_kernels_own_cluster() {
    let error = Some("CUDA_ERROR_INVALID_CLUSTER_SIZE".to_owned());
    let launch = Launch { from: LaunchFrom::Recorded, cluster: Some(Extent::along_x(4)), error, ..site(2, 512) };
    let mut kernel = launched(kernel("k", 32), &[launch]);
    kernel.figures.cluster = Some(Extent::along_x(2));
    let evaluation = judge("", &[kernel]);
    assert_eq!(findings(&evaluation), ["error cannot-launch"]);
    assert!(all_findings(&evaluation)[0].message.ends_with("clusters of 4, but its __cluster_dims__ are 2"));
}

#[test]
fn a_known_launch_is_judged_beside_a_stated_size() {
    let text = "[rules]\nnarrow-block = 'allow'\n[[budget]]\nkernels = 'k'\nblock-size = 256\nmin-occupancy = 75";
    let evaluation = judge(text, &[launched(kernel("k", 32), &[site(2, 32)])]);
    assert_eq!(findings(&evaluation), ["error min-occupancy", "warning launch-mismatch"]);

    let with_shared = Launch { dynamic_shared: Some(4096), ..computed_site(2) };
    let too_wide = judge("[[budget]]\nkernels = 'k'\nblock-size = 1024", &[launched(kernel("k", 72), &[with_shared])]);
    assert_eq!(findings(&too_wide), ["error cannot-launch"]);
}

#[test]
fn launch_bounds_are_a_maximum_and_prove_no_occupancy() {
    let under_budget =
        |text: &str, kernel| findings(&judge(&format!("[[budget]]\nmin-occupancy = 75\n{text}"), &[kernel]));
    assert_eq!(under_budget("", bounded(kernel("k", 32), 256)), ["warning assumed-launch"]);
    assert_eq!(under_budget("block-size = 256", bounded(kernel("k", 32), 256)), NONE);
    assert_eq!(under_budget("", bounded(kernel("k", 72), 256)), ["error min-occupancy"]);
}

#[test]
fn occupancy_at_an_assumed_launch_is_an_upper_bound() {
    let computed_shared = Launch { dynamic_shared: None, ..site(2, 256) };
    for (launches, shown) in [
        (vec![site(2, 768)], "75%"),
        (vec![], "≤100%"),
        (vec![computed_shared], "≤100%"),
        (vec![site(2, 768), computed_site(3)], "≤75%"),
    ] {
        let evaluation = judge("", &[launched(kernel("k", 32), &launches)]);
        assert_eq!(evaluation.verdicts[0].occupancy.as_ref().unwrap().shown(), shown, "{launches:?}");
    }
}

#[test]
fn a_kernel_with_a_launcher_is_judged_at_the_launch_that_it_makes() {
    let general = "[[budget]]\nblock-size = [16, 16]\nmin-occupancy = 50\n";
    let with = |bound: Option<u32>, launches: &[Launch]| {
        let mut kernel = Measurement { has_launcher: true, ..launched(kernel("k", 72), launches) };
        kernel.figures.launch_bounds =
            bound.map(|most| crate::LaunchBounds { max_threads: Some(most), ..Default::default() });
        kernel
    };
    let own = "[[budget]]\nkernels = 'k'\nblock-size = 64\ndynamic-shared = '64 KiB'";
    for (config, kernel, block, reported, expected) in [
        (general, with(Some(512), &[]), "16x16", 256, &["error min-occupancy"][..]),
        (general, with(Some(128), &[]), "128", 128, &["error min-occupancy"]),
        ("[[budget]]\nblock-size = 1024", with(None, &[recorded("sm_90", 128)]), "1024", 128, &["error cannot-launch"]),
        (own, with(None, &[]), "64", 64, &[]),
    ] {
        let evaluation = judge(config, &[kernel]);
        let verdict = &evaluation.verdicts[0];
        assert_eq!(verdict.launcher.unwrap().block.unwrap().to_string(), block);
        assert_eq!(verdict.occupancy.as_ref().unwrap().block_size, reported);
        assert_eq!(findings(&evaluation), expected, "{config}");
    }
}
