//! The options of a run, which every command that one of its messages offers must repeat.

use serde::{Deserialize, Serialize};

use crate::text;

const COMMAND: &str = "`cargo nvocc";
/// These look at the same kernels as the run did. The empty one is the default, `check`.
const REPEATERS: [&str; 5] = ["", "explain", "tune", "baseline", "init"];

/// Those of cargo's options that decide what a build script does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CargoOptions {
    pub profile: Option<String>,
    /// Sorted.
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    pub target: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The words that choose packages, which cargo takes too.
    pub packages: Vec<String>,
    /// As the command line has them.
    pub given: CargoOptions,
    /// With what the config and the defaults add.
    pub effective: CargoOptions,
    /// Such as `--config` and its value.
    pub config: Vec<String>,
    /// `--arch` and its value.
    pub archs: Vec<String>,
    pub paths: Vec<String>,
    /// Those of them that lead to sources.
    pub sources: Vec<String>,
    /// `--`, and the flags for nvcc.
    pub flags: Vec<String>,
    /// The command of cargo's that runs the project: `run` or `test`.
    pub program: Option<&'static str>,
    /// The config names what `simulate` runs.
    pub has_simulate_command: bool,
}

impl CargoOptions {
    pub fn chooses_features(&self) -> bool {
        !self.features.is_empty() || self.all_features || self.no_default_features
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = match self.profile.as_deref() {
            Some("release") => vec!["--release"],
            Some(name) => vec!["--profile", name],
            None => Vec::new(),
        };
        let features = self.features.join(",");
        if !features.is_empty() {
            words.extend(["--features", &features]);
        }
        words.extend(self.all_features.then_some("--all-features"));
        words.extend(self.no_default_features.then_some("--no-default-features"));
        words.extend(self.target.iter().flat_map(|triple| ["--target", triple]));
        words.into_iter().map(str::to_owned).collect()
    }
}

impl Invocation {
    /// Adds the options to each command in backticks.
    pub fn complete(&self, message: &str) -> String {
        let mut pieces = message.split(COMMAND);
        let mut completed = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (arguments, rest) = piece.split_at(piece.find('`').unwrap_or(0));
            let whole = shlex::split(arguments).filter(|_| rest.starts_with('`')).and_then(|words| self.add_to(words));
            completed += &format!("{COMMAND}{}{rest}", whole.as_deref().unwrap_or(arguments));
        }
        completed
    }

    /// `None` for a command that needs no option.
    fn add_to(&self, mut words: Vec<String>) -> Option<String> {
        let has = |word: &str| words.iter().any(|own| own == word);
        let verb = words.first().filter(|word| !word.starts_with('-')).map_or("", String::as_str);
        let mut more = [&self.packages[..], &self.config].concat();
        if matches!(verb, "record" | "simulate") && has("COMMAND") {
            if verb == "record" || !self.has_simulate_command {
                let program = ["--", "cargo", self.program?].map(String::from);
                more.extend([&program[..], &self.packages, &self.effective.words()].concat());
            }
            words.truncate(words.len().saturating_sub(2));
        } else if REPEATERS.contains(&verb) || verb == "build" && !has("--exec") {
            let mut options = if verb == "build" { &self.effective } else { &self.given }.clone();
            options.profile.take_if(|_| has("--release"));
            more.extend([options.words(), self.archs.clone()].concat());
            let names_its_input = words.iter().filter(|word| !word.starts_with('-')).count() > 2;
            match verb {
                "build" | "init" => {}
                "explain" | "tune" if names_its_input => more.extend_from_slice(&self.flags),
                "explain" | "tune" => more.extend([&self.sources[..], &self.flags].concat()),
                _ => more.extend([&self.paths[..], &self.flags].concat()),
            }
        } else {
            return None;
        }
        Some(words.iter().chain(&more).map(|word| format!(" {}", text::quote(word))).collect())
    }
}

#[test]
fn an_offered_command_repeats_the_run() {
    let words = |line: &str| shlex::split(line).unwrap();
    let given = CargoOptions { features: words("a cuda"), ..CargoOptions::default() };
    let invocation = Invocation {
        packages: words("-p gpu"),
        effective: CargoOptions { profile: Some("fast".to_owned()), ..given.clone() },
        given,
        archs: words("--arch sm_90"),
        paths: words("'my k.cu' k.log"),
        sources: words("'my k.cu'"),
        flags: words("-- -DN=4"),
        program: Some("test"),
        has_simulate_command: true,
        ..Invocation::default()
    };
    let own = "-p gpu --features a,cuda --arch sm_90";
    for (offered, expected) in [
        ("", format!(" {own} 'my k.cu' k.log -- -DN=4")),
        (" tune 'k<1, 2>'", format!(" tune 'k<1, 2>' {own} 'my k.cu' -- -DN=4")),
        (" explain k k.ptx", format!(" explain k k.ptx {own} -- -DN=4")),
        (" build", " build -p gpu --profile fast --features a,cuda --arch sm_90".to_owned()),
        (" build --release", format!(" build --release {own}")),
        (" record -- COMMAND", " record -p gpu -- cargo test -p gpu --profile fast --features a,cuda".to_owned()),
        (" simulate -- COMMAND", " simulate -p gpu".to_owned()),
        (" build --exec -- COMMAND", " build --exec -- COMMAND".to_owned()),
        (" toolkit install", " toolkit install".to_owned()),
    ] {
        let message = |arguments: &str| format!("run {COMMAND}{arguments}`, or {COMMAND}{arguments}`.");
        assert_eq!(invocation.complete(&message(offered)), message(&expected));
    }
    assert_eq!(invocation.complete("`cargo nvocc is cut"), "`cargo nvocc is cut");
}
