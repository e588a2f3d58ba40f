//! Accounts of surveys that are written down.

use super::*;
use crate::kernel::{Figures, Identity, Location};
use crate::model::Arch;
use crate::survey::{Gap, Outdated};

const ARCH: Arch = Arch::new(90, None);

/// A run that compiled `k.cu`.
fn survey(omissions: impl IntoIterator<Item = Omission>) -> Survey {
    let mut survey = Survey { omissions: omissions.into_iter().collect(), ..Survey::default() };
    survey.add_job("k.cu", ARCH);
    survey
}

fn state(survey: &Survey, path: &str) -> String {
    let inputs = account(survey).inputs;
    let describe = |input: Input| format!("{:?}({:?})", input.state, input.reason.unwrap_or_default());
    inputs.into_iter().find(|input| input.path == path).map_or("unlisted".to_owned(), describe)
}

fn included_by(unit: &str, has_plain_kernels: bool) -> Reason {
    Reason::IncludedBy { unit: unit.to_owned(), has_plain_kernels }
}

#[test]
fn a_file_has_the_state_that_its_reason_and_the_compiles_give_it() {
    let excluded = || Reason::Excluded("nvocc.toml:2".to_owned());
    for (path, reason, is_read, expected) in [
        ("x.cu", excluded(), false, "Excluded(\"nvocc.toml:2"),
        ("x.cu", excluded(), true, "Included(\"another source"),
        ("x.cu", Reason::NotCompiled, false, "Excluded"),
        ("x.cu", Reason::NewerThanBuild, false, "NotMeasured"),
        ("x.cu", Reason::NewerThanBuild, true, "Included"),
        ("x.cu", Reason::OutputLost, false, "NotMeasured"),
        ("x.cu", included_by("k.cu", false), true, "Included(\"k.cu includes it"),
        ("x.cu", included_by("k.cu", true), true, "NotMeasured(\"k.cu includes it, but compiles none"),
        ("x.cu", included_by("k.cu", false), false, "NotMeasured(\"k.cu includes it only under a condition"),
        ("x.cu", included_by("other-shard.cu", false), false, "unlisted"),
        ("x.cuh", Reason::IncludedAsText, false, "NotMeasured"),
        ("x.cuh", Reason::IncludedAsText, true, "unlisted"),
        ("x.o", Reason::Duplicate, false, "Included"),
        ("x.o", Reason::OtherBuild, false, "Excluded"),
        ("data/", Reason::Unreadable("denied".to_owned()), false, "NotMeasured"),
        ("data/", Reason::NotListed, false, "Excluded"),
        ("k.cu", excluded(), false, "Measured"),
    ] {
        let mut survey = survey([Omission::Input(path.to_owned(), reason.clone())]);
        survey.included.extend(is_read.then(|| path.to_owned()));
        let found = state(&survey, path);
        assert!(found.starts_with(expected), "{reason:?}, read: {is_read}: {found}");
    }
}

#[test]
fn an_included_source_whose_kernel_was_measured_is_no_gap() {
    let mut survey = survey([Omission::Input("x.cu".to_owned(), included_by("k.cu", true))]);
    survey.included.insert("x.cu".to_owned());
    let mut kernel = Measurement::new(Figures::default(), None, "k.cu");
    kernel.definition = Some(Location { file: "x.cu".to_owned(), line: 1 });
    survey.kernels.push(kernel);
    assert!(state(&survey, "x.cu").starts_with("Included"));
}

#[test]
fn the_order_of_omissions_does_not_matter() {
    let [one, other] = [Reason::NotNamed, Reason::NoPackage].map(|reason| Omission::Input("x.cu".to_owned(), reason));
    let forwards = state(&survey([one.clone(), other.clone()]), "x.cu");
    assert!(forwards.starts_with("NotMeasured"));
    assert_eq!(state(&survey([other, one]), "x.cu"), forwards);
}

#[test]
fn coverage_follows_from_the_omissions() {
    let old_build = Gap::OldBuild { command: String::new(), cause: Outdated::UnknownLayout };
    let input = |reason| Omission::Input("x".to_owned(), reason);
    for (omission, every_unit, whole_config) in [
        (input(Reason::NotNamed), true, true),
        (Gap::OnlyLibraryKernels.into(), true, true),
        (Unselected::Archs.into(), true, false),
        (Unselected::Packages.into(), true, false),
        (Gap::ArchsNotBuilt { built: Vec::new(), missing: Vec::new() }.into(), true, false),
        (Unselected::Units.into(), false, false),
        (Unselected::OtherShards.into(), false, false),
        (old_build.into(), false, false),
        (input(Reason::Unreadable(String::new())), false, false),
    ] {
        let coverage = account(&survey([omission.clone()])).coverage;
        assert_eq!(
            (coverage.has_every_unit(), coverage.has_whole_config()),
            (every_unit, whole_config),
            "{omission:?}"
        );
    }
}

#[test]
fn a_kernel_is_missed_only_where_the_run_looked() {
    let sees = |survey: &Survey, unit: &str, arch: u32| {
        let id = Identity { unit: unit.to_owned(), arch: Some(Arch::new(arch, None)), ..Identity::default() };
        account(survey).coverage.would_see(&id, &Whereabouts::default())
    };
    let mut failed = survey([]);
    failed.fail(Some("k.cu"), None, "broken");
    assert!(state(&failed, "k.cu").starts_with("NotMeasured"));
    for (survey, expected) in [
        (survey([]), [true, true, false]),
        (survey([Unselected::Units.into()]), [true, false, false]),
        (survey([Unselected::Kernels.into()]), [false, false, false]),
        (failed, [false, false, false]),
    ] {
        let found = [sees(&survey, "k.cu", 90), sees(&survey, "other.cu", 90), sees(&survey, "k.cu", 80)];
        assert_eq!(found, expected, "{:?}", survey.omissions);
    }
}
