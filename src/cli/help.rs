//! What `--help` shows. Every command accepts every shared option, and lists only those that it uses.

use clap::builder::StyledStr;
use clap::{Arg, Command, CommandFactory};

use super::{Cli, Format};

const GROUPS: [(&str, &[&str]); 5] = [
    ("Set up", &["init", "doctor", "toolkit"]),
    ("Check", &["check", "build", "baseline", "diff"]),
    ("Run a program or a GPU", &["simulate", "record", "verify"]),
    ("Work on a kernel", &["explain", "tune", "watch", "calc"]),
    ("Other", &["cache", "completions"]),
];

const ENDING: &str = "\
`cargo nvocc COMMAND --help` lists a command's options, and `cargo nvocc explain` the rules.
Exit status: 0 within budget, 1 a finding at error level, 2 the check could not be made.";

// The shared options, by their ids.
const ARCH: &[&str] = &["archs"];
const SHAPE: &[&str] = &["block_size", "dynamic_shared"];
const CONFIG: &[&str] = &["config", "manifest_path"];
const PACKAGE: &[&str] = &["packages"];
const CARGO: &[&str] =
    &["workspace", "release", "profile", "features", "all_features", "no_default_features", "target"];
const TOOLKIT: &[&str] = &["install_toolkit"];
const COMPILES: &[&str] = &["no_cache", "jobs"];
const OUTPUT: &[&str] = &["outputs", "formats"];
const ALL: &[&str] = &["all"];
const VERDICT: &[&str] = &["deny_warnings"];
const PROGRESS: &[&str] = &["quiet", "verbose"];
const COLOR: &[&str] = &["color"];

fn shared_options(command: &str) -> Vec<&'static str> {
    let measures = &[ARCH, CONFIG, PACKAGE, CARGO, TOOLKIT, COMPILES, PROGRESS, COLOR].concat();
    let observes = &[SHAPE, CONFIG, PACKAGE, TOOLKIT, OUTPUT, ALL, VERDICT, PROGRESS, COLOR].concat();
    match command {
        "check" | "build" | "watch" => [measures, SHAPE, OUTPUT, ALL, VERDICT].concat(),
        "diff" | "verify" => [measures, SHAPE, OUTPUT, ALL].concat(),
        "explain" | "tune" => [measures, SHAPE, OUTPUT].concat(),
        "baseline" => [measures, SHAPE, ALL].concat(),
        "init" | "doctor" => measures.clone(),
        "simulate" => [observes, ARCH, COMPILES].concat(),
        "record" => observes.clone(),
        "calc" => [ARCH, SHAPE, CONFIG, OUTPUT, COLOR].concat(),
        _ => Vec::new(),
    }
}

fn formats(command: &str) -> &'static [Format] {
    match command {
        "explain" | "tune" | "verify" => Format::PLAIN,
        "calc" => Format::OF_CALC,
        _ => Format::ALL,
    }
}

/// The parser, with its help arranged.
pub fn command() -> Command {
    let whole = Cli::command();
    let shared: Vec<Arg> = whole.get_arguments().filter(|option| option.is_global_set()).cloned().collect();
    let overview = overview(&whole);
    whole.override_help(overview).mut_subcommands(|command| with_shared_options(command, &shared))
}

/// clap hands a global option down only to the commands that lack one of that id.
fn with_shared_options(command: Command, shared: &[Arg]) -> Command {
    let used = shared_options(command.get_name());
    let format_help =
        format!("One of {}; repeat it as FORMAT=FILE", nvocc_core::text::list(formats(command.get_name())));
    let own = shared.iter().map(|option| option.clone().hide(!used.contains(&option.get_id().as_str())));
    command.args(own).mut_arg("formats", |option| option.help(format_help))
}

fn overview(whole: &Command) -> StyledStr {
    let (header, literal) = (whole.get_styles().get_header(), whole.get_styles().get_literal());
    let about = |command: &Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut text = format!("{}\n\n", about(whole));
    text += &format!("{header}Usage:{header:#} {literal}cargo nvocc{literal:#} [COMMAND] [OPTIONS]\n\n");
    for (title, names) in GROUPS {
        text += &format!("{header}{title}:{header:#}\n");
        for command in names.iter().filter_map(|name| whole.find_subcommand(name)) {
            text += &format!("  {literal}{:13}{literal:#}{}\n", command.get_name(), about(command));
        }
        text += "\n";
    }
    (text + ENDING).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn help_of(arguments: &str) -> String {
        let words = ["nvocc"].into_iter().chain(arguments.split_whitespace()).chain(["--help"]);
        command().try_get_matches_from(words).unwrap_err().to_string()
    }

    #[test]
    fn the_overview_fits_a_screen_and_names_each_command_once() {
        let overview = help_of("");
        assert!(overview.lines().count() <= 36 && overview.lines().all(|line| line.len() <= 100), "{overview}");
        for name in Cli::command().get_subcommands().map(Command::get_name) {
            assert_eq!(overview.matches(&format!("\n  {name} ")).count(), 1, "{name}");
            assert!(help_of(name).lines().count() <= 64, "{}", help_of(name));
        }
    }

    #[test]
    fn a_command_lists_the_options_that_it_uses_and_accepts_the_others() {
        for (name, listed, unlisted) in [
            ("calc", "--block-size", "--features"),
            ("record", "--deny-warnings", "--arch"),
            ("tune", "--jobs", "--deny-warnings"),
            ("tune", "human, json", "sarif"),
            ("baseline", "--accept-regressions", "--format"),
            ("toolkit install", "--with", "--manifest-path"),
        ] {
            assert!(help_of(name).contains(listed) && !help_of(name).contains(unlisted), "{}", help_of(name));
        }
        for line in ["nvocc -j 3 cache clean", "nvocc cache clean -j 3", "nvocc -j 3 doctor", "nvocc doctor -j 3"] {
            assert_eq!(Cli::from_arguments(line.split(' ').map(Into::into).collect()).common.jobs, Some(3), "{line}");
        }
        let whole = Cli::command();
        let ids = whole.get_arguments().map(|option| option.get_id().as_str());
        assert_eq!(std::collections::BTreeSet::from_iter(ids), shared_options("check").into_iter().collect());
    }
}
