//! Seeded properties of the parsers and the model, and the forms that only Windows produces.

use nvocc_core::names::Index;
use nvocc_core::{Hardware, Model, Name, Pattern, Spellings};
use nvocc_engine::parse::commands::{Commands, Tool};
use nvocc_engine::parse::definitions;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::parsers;
use crate::support::*;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[test]
fn no_damage_to_a_real_input_makes_a_parser_panic() {
    let project = Project::new();
    let source = format!("{REPOSITORY}/example-project/kernels/vector.cu");
    project.sh(&format!(
        "S='{source} -arch=sm_80'; $NVCC $S -ptx -o ptx; $NVCC $S -cubin -o cubin; $NVCC $S -fatbin -Xfatbin -compress-all -o fatbin; $NVCC $S -c --dryrun 2> arguments; \
         cat {0}/*.log > log; cat {1}/* > device-query; cp {REPOSITORY}/example-project/nvocc.toml patterns",
        data("logs"), data("device-query"),
    ));
    project.sh(&format!("cp {}/* . && cp {} recorded", data("seeds"), data("v1/launches.json")));
    project.sh(&format!("head -n 500 {} > sass", data("listings/sm_90.txt")));
    project.write("launches", parsers::SKETCH.concat());
    for (name, parser) in parsers::ALL {
        let sound = project.bytes(name);
        let damage = (prop::collection::vec((0..sound.len(), any::<u8>()), 1..12), 0..sound.len() * 3);
        let outcome = TestRunner::new(seeded(300)).run(&damage, |(edits, length)| {
            let mut bytes = sound.clone();
            edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(length);
            parser(&bytes);
            Ok(())
        });
        assert!(outcome.is_ok(), "{name}: {outcome:?}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]


    #[test]
    fn patterns_agree_with_a_regex(pattern in "[ab*]{0,6}", text in "[ab]{0,8}") {
        let regex = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
        prop_assert_eq!(Pattern::new(&pattern).matches(&Spellings::of(&text)), regex.is_match(&text));
    }

    #[test]
    fn an_index_finds_what_a_pattern_matches(pattern in "[ab*]{0,6}", names in prop::collection::vec("[ab]{0,5}", 0..12)) {
        let pattern = Pattern::new(&pattern);
        let expected: Vec<usize> = (0..names.len()).filter(|at| pattern.matches(&Spellings::of(&names[*at]))).collect();
        prop_assert_eq!(Index::new(names.iter().map(|name| Spellings::of(name))).matching(&pattern), expected);
    }

    #[test]
    fn the_next_step_is_enough_and_no_less_would_do(arch in 0..32usize, registers in 1..=255u32, shared in 0..60_000u64, size in 1..=1024u32) {
        let hardware = Hardware::default();
        let model = Model { static_shared: shared, ..Model::new(hardware.all().nth(arch).unwrap(), registers) };
        if let Some(step) = model.next_step(size) {
            let after = |fewer: u32, less: u64| Model { registers: registers - fewer, static_shared: shared - less, ..model }.at(size).blocks;
            let now = model.at(size).blocks;
            prop_assert!(after(step.registers, step.shared) > now);
            prop_assert!(step.registers == 0 || after(step.registers - 1, step.shared) <= now);
            prop_assert!(step.shared == 0 || after(step.registers, step.shared - 1) <= now);
        }
    }
}

#[test]
fn deep_and_long_names_fall_back_to_the_symbol() {
    let nested = format!("_Z1kI{}i{}Evv", "1aI".repeat(20_000), "E".repeat(20_000));
    let project = Project::with(&[
        ("k.log", &log(&nested, 80, 32, 0, 0)),
        ("long.log", &log(&"x".repeat(3 << 20), 80, 32, 0, 0)),
    ]);
    assert_eq!(project.json("k.log k.log", 0)["kernels"][0]["name"], nested);
    project.run("long.log").exits(2).says("longer than the limit");
    assert_eq!(Name::of(&format!("_Z1kI{}i{}Evv", "1aI".repeat(40), "E".repeat(40))).without_arguments(), "k");
}

#[test]
fn windows_commands_and_paths_are_read() {
    let printed = "#$ CICC_PATH=C:\\Program Files\\CUDA\\nvvm\\bin\r\n#$ cl.exe > \"K/a.cpp1.ii\" -nologo -E -TP \"-IC:\\Program Files\\CUDA\\include\" \"src\\a b.cu\"\r\n\
                   #$ \"%CICC_PATH%\\cicc.exe\" -arch compute_90 \"K/a.cpp1.ii\" -o \"K/a.ptx\"\r\n#$ ptxas.exe -arch=sm_90 -m64 \"K/a.ptx\" -o \"K/a.cubin\"\r\n";
    let steps = Commands::parse(printed, true).unwrap().steps;
    assert_eq!(
        steps.iter().map(|step| step.tool()).collect::<Vec<_>>(),
        [Tool::Preprocessor, Tool::FrontEnd, Tool::Assembler]
    );
    assert!(
        steps[0].has("-IC:\\Program Files\\CUDA\\include")
            && steps[0].has("src\\a b.cu")
            && steps[1].reads_output_of(&steps[0])
    );
    assert_eq!(steps[1].program, "C:\\Program Files\\CUDA\\nvvm\\bin\\cicc.exe");
    let source = b"#line 7 \"C:\\\\src\\\\a.cu\"\r\n__declspec(__global__) void k(int* p) { }\r\n";
    assert_eq!(
        definitions::declarations(source)[0].location,
        nvocc_core::Location { file: "C:\\src\\a.cu".to_owned(), line: 7 }
    );

    let project = Project::with(&[
        ("src/k.cu", "#ifdef MSVC\n__global__ void k() {}\n#endif"),
        ("nvocc.toml", "archs = 80\nsources = ['src\\*.cu']\n[[when]]\ntarget-env = 'msvc'\nflags = '-DMSVC'"),
    ]);
    project.run("--target x86_64-pc-windows-msvc").exits(0);
    project.run("--target aarch64-unknown-linux-gnu").exits(2).says("no kernel");
}
