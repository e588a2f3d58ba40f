//! What loads where, and the kernels that are absent or empty.

use super::*;
use crate::kernel::{Body, Reach};
use crate::model::{Arch, Image, ImageKind};
use crate::report::Report;
use crate::summary;
use crate::survey::{Load, Module, ModuleFrom, Origin};

/// `images` are such as `sm_80@12.0 compute_80@12.8`, each with the driver that it needs.
fn module(unit: &str, images: &str, kernels: &str, wanted: &str) -> Module {
    let image = |text: &str| {
        let (arch, needs) = text.split_once('@').unwrap_or((text, ""));
        let kind = if arch.starts_with("compute_") { ImageKind::Ptx } else { ImageKind::MachineCode };
        Image { kind, arch: arch.parse().unwrap(), needs: needs.parse().ok() }
    };
    Module {
        unit: unit.to_owned(),
        images: images.split(' ').map(image).collect(),
        kernels: kernels.split(' ').map(str::to_owned).collect(),
        wanted: Arch::parse_list(wanted).unwrap(),
        ..Module::default()
    }
}

fn load(text: &str, modules: &[Module]) -> Evaluation {
    judge_with(text, Survey { modules: modules.to_vec(), ..survey(&[]) }, None, Options::default())
}

fn messages(evaluation: &Evaluation) -> Vec<&str> {
    all_findings(evaluation).iter().map(|finding| finding.message.as_str()).collect()
}

#[test]
fn each_architecture_gets_machine_code_the_jit_or_nothing() {
    let rows = [
        ("sm_80@12.0 compute_80@12.9", "75,80,86", "75 Nothing, 80 MachineCode 12.0, 86 MachineCode 12.0"),
        ("sm_80@12.0 compute_80@12.9", "87,90", "87 Jit 12.9, 90 Jit 12.9"),
        ("sm_86@12.0", "80,89,90", "80 Nothing, 89 MachineCode 12.0, 90 Nothing"),
        ("sm_90a@13.0 compute_90a@13.0", "90,120", "90 MachineCode 13.0, 120 Nothing"),
        ("sm_100f@12.0", "103,120", "103 MachineCode 12.9, 120 Nothing"),
        ("compute_75@11.0", "90a,120", "90 Jit 11.8, 120 Jit 12.8"),
        ("sm_75@12.0 sm_90 compute_90@12.4", "", "75 MachineCode 12.0, 90 MachineCode"),
    ];
    for (images, wanted, expected) in rows {
        let evaluation = load("", &[module("k.o", images, "k", wanted)]);
        let show =
            |load: &Load| format!("{} {:?}{}", load.arch.code(), load.code, crate::text::if_any(" ", load.driver, ""));
        assert_eq!(crate::text::list(evaluation.modules[0].loads.iter().map(show)), expected);
        assert_eq!(findings(&evaluation).len(), usize::from(expected.contains("Nothing")), "{images}");
    }
}

#[test]
fn the_driver_must_be_new_enough_for_the_image_that_it_takes() {
    let rows: [(_, _, &[&str]); 8] = [
        ("sm_80@12.0 compute_80@12.8", "86", &[]),
        ("sm_80@12.0 compute_80@12.8", "", &[]),
        ("sm_80@12.0 compute_80@12.8", "90", &["error cannot-load"]),
        // No driver for that GPU is as old as 12.4.
        ("sm_80@12.0 compute_80@12.8", "120", &[]),
        ("compute_80@12.8", "", &["error cannot-load"]),
        ("compute_80@12.4", "90", &[]),
        ("sm_80@13.0 compute_80@13.0", "80,90,120", &["error cannot-load"]),
        ("sm_80", "80", &["warning cannot-load"]),
    ];
    for (images, wanted, expected) in rows {
        let evaluation = load("driver = '12.4'", &[module("k.o", images, "k", wanted)]);
        assert_eq!(findings(&evaluation), expected, "{images} on {wanted}");
    }
}

#[test]
fn modules_with_the_same_kernels_are_alternatives() {
    let pair = |old, new| [module("old", old, "a b", "80,90"), module("new", new, "a b", "80,90")];
    assert_eq!(findings(&load("", &pair("sm_80", "sm_90"))), NONE);
    assert_eq!(findings(&load("driver = 12.4", &pair("compute_75@12.0", "compute_90@12.8"))), NONE);
    assert_eq!(findings(&load("", &pair("sm_75", "sm_90"))), ["error cannot-load"; 2]);

    // Two toolkits' builds of one file.
    let with_cub = |unit, images, kernel| module(unit, images, &format!("a _ZN3cub{kernel}Ev"), "80");
    let modules = [with_cub("old", "sm_80@12.0", "4sort"), with_cub("new", "sm_80@13.0", "6detail4sort")];
    assert_eq!(findings(&load("driver = 12.4", &modules)), NONE);

    let modules = [module("old", "sm_80", "a", "80"), module("new", "sm_90", "a b", "80")];
    assert_eq!(
        messages(&load("gpus = 'A100'", &modules)),
        ["1 kernel (`b`) of new cannot load on sm_80 (A100): it has only machine code for sm_90"]
    );
}

#[test]
fn only_what_is_certain_is_an_error() {
    let plain = module("k", "sm_80@13.0", "k", "80,90");
    let following = Module { follows_gpu: true, ..plain.clone() };
    let rows: [(_, _, _, &[&str]); 6] = [
        (Module { from: ModuleFrom::Data, ..plain.clone() }, Origin::Files, "", &["warning cannot-load"]),
        (following.clone(), Origin::Files, "", &["warning cannot-load"]),
        (following.clone(), Origin::Build, "", &[]),
        (following.clone(), Origin::Build, "driver = 12.4", &["error cannot-load"]),
        (Module { from: ModuleFrom::Helper, ..following }, Origin::Helper, "", &[]),
        (plain, Origin::Build, "", &["error cannot-load"]),
    ];
    for (module, origin, text, expected) in rows {
        let survey = Survey { origin, modules: vec![module.clone()], ..survey(&[]) };
        let evaluation = judge_with(text, survey, None, Options::default());
        assert_eq!(findings(&evaluation), expected, "{module:?} in {origin:?}");
        assert_eq!(Report::of(&evaluation).is_incomplete(), expected == ["warning cannot-load"]);
    }
}

#[test]
fn a_budget_allows_a_module_that_a_gpu_does_without() {
    let modules = [module("hopper.o", "sm_90a", "wide tall", "75,80,90")];
    let allowing = |selector| load(&format!("[[budget]]\n{selector}\nallow = 'cannot-load'"), &modules);
    assert_eq!(findings(&allowing("files = 'hopper.o'")), NONE);
    assert!(messages(&allowing("kernels = 'wide'"))[0].starts_with("1 kernel (`tall`)"));
    assert!(messages(&allowing("archs = 75"))[0].contains("cannot load on sm_80:"));
}

#[test]
fn files_that_fail_alike_are_shown_as_one() {
    let modules =
        [module("a.o", "sm_90", "a", "80"), module("b.o", "sm_90", "b", "80"), module("c.o", "sm_75", "c", "80")];
    let merged = summary::merge(&Report::of(&load("", &modules)));
    assert_eq!(merged.len(), 2);
    assert!(merged[0].headline().ends_with("(also b.o)"), "{}", merged[0].headline());
}

#[test]
fn gpus_add_their_architectures_once() {
    let rows = [
        ("gpus = ['T4', 'RTX 3090', 'RTX 3080']", "sm_75, sm_86"),
        ("archs = '90a'\ngpus = ['H100', 'A100']", "sm_90a, sm_80"),
        ("archs = '120f'\ngpus = 'GB10'", "sm_120f, sm_121f"),
        ("gpus = 'T4'\n[[target]]\nname = 'a'", "sm_75"),
        ("gpus = ['T4', 'H100']\n[[target]]\nname = 'a'\narchs = 80", "sm_80, sm_90"),
    ];
    for (text, expected) in rows {
        assert_eq!(crate::text::list(&config(text).all_targets()[0].archs), expected);
    }
}

#[test]
fn a_kernel_is_absent_where_its_unit_compiled_without_it() {
    let mut compiled = survey(&[on("80", kernel("brain", 16)), on("86", kernel("brain", 16))]);
    ["75", "80", "86"].iter().for_each(|arch| compiled.add_job("k.cu", arch.parse().unwrap()));
    let of = |text, survey: &Survey| judge_with(text, survey.clone(), None, Options::default());
    assert_eq!(messages(&of("", &compiled)), ["`brain` does not exist on sm_75, only on sm_80, sm_86"]);
    assert_eq!(findings(&of("[[budget]]\nkernels = 'brain'\nallow = 'absent-kernel'", &compiled)), NONE);
    compiled.fail(Some("k.cu"), "75".parse().ok(), "it does not compile");
    assert_eq!(findings(&of("", &compiled)), NONE);

    let of_thrust = |archs: &str| format!("_ZN6thrust23THRUST_200802_SM_{archs}_NS1kEv");
    assert_eq!(findings(&judge("", &[on("80", kernel(&of_thrust("800"), 16)), kernel(&of_thrust("900"), 16)])), NONE);
}

#[test]
fn a_stub_counts_where_it_may_be_launched() {
    let stub = |symbol, body| {
        let mut stub = on("86", kernel(symbol, 4));
        stub.figures.body = Some(body);
        stub
    };
    let (squeeze, warm_up) = ("_Z7squeezePf", "_Z7warm_upv");
    let rows = [
        (vec![launched(stub(squeeze, Body::Empty), &[site(5, 256)])], true),
        (vec![launched(stub(squeeze, Body::Trap), &[recorded("86", 256)])], true),
        (vec![launched(stub(squeeze, Body::Trap), &[Launch { reach: Reach::Never, ..site(5, 256) }])], false),
        (vec![launched(stub(warm_up, Body::Empty), &[site(5, 256)])], false),
        (vec![stub(squeeze, Body::Empty), kernel(squeeze, 16)], false),
        (vec![stub("from_rust", Body::Empty), kernel("from_rust", 16)], true),
        (vec![stub("from_rust", Body::Empty)], false),
    ];
    for (index, (kernels, fires)) in rows.into_iter().enumerate() {
        assert_eq!(findings(&judge("", &kernels)) == ["note empty-kernel"], fires, "row {index}");
    }
}
