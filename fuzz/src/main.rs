//! libFuzzer over the parser that NVOCC_FUZZ names.
#![no_main]

#[path = "../../tests/suite/parsers.rs"]
mod parsers;

static PARSER: std::sync::LazyLock<parsers::Parser> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("NVOCC_FUZZ").unwrap_or_default();
    parsers::ALL.iter().find(|(name, _)| *name == wanted).expect("NVOCC_FUZZ names a parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));
