//! The five ways to get a verdict from the product.

use std::collections::BTreeMap;
use std::fs;

use super::disk::{Entry, Files};
use super::model::{INCLUDE_FOLDERS, Model, OPTIONS_FILE};
use super::oracle::{self, BLOCK_SIZE, MAX_REGISTERS};
use super::verdict::{Compared, Verdict};
use crate::support::{Project, Ran};

/// It saves the outcome and succeeds, since cargo always reruns a script that failed, which would hide what the
/// helper forgot to watch. If cargo does not rerun it, the old outcome stays and is compared.
const HELPER_SCRIPT: &str = r#"
    let outcome = nvocc_build::Build::new().try_compile("kernels");
    let report = match &outcome {
        Ok(report) => report,
        Err(error) => error.report().unwrap_or_else(|| panic!("{error}")),
    };
    let saved = serde_json::json!({ "status": i32::from(outcome.is_err()), "report": report });
    std::fs::write("../outcome.json", saved.to_string()).unwrap();
"#;

/// It tells cargo of its list and its flags, but of no source or header, and leaves old outputs lying.
const NVCC_SCRIPT: &str = r#"
    for input in ["units.txt", "flags.txt", "OPTIONS_FILE"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let read = |name| std::fs::read_to_string(name).unwrap();
    for unit in read("units.txt").lines() {
        let output = format!("{}/{}.cubin", std::env::var("OUT_DIR").unwrap(), unit.replace('/', "-"));
        let mut nvcc = std::process::Command::new(std::env::var("NVCC").unwrap());
        nvcc.args(read("flags.txt").lines()).args(["-cubin", unit, "-o", &output]);
        assert!(nvcc.status().unwrap().success());
    }
"#;

/// It knows no header, and no source that another includes.
const MAKEFILE: &str = "\
OUT = out
OBJECTS := $(patsubst %.cu,$(OUT)/%.o,$(shell cat units.txt))
$(OUT)/libkernels.a: $(OBJECTS) units.txt
\trm -f $@ $(filter-out $(OBJECTS),$(shell find $(OUT) -name '*.o'))
\tar rc $@ $(OBJECTS)
$(OUT)/%.o: %.cu flags.txt OPTIONS_FILE
\t@mkdir -p $(@D)
\t$(LAUNCHER) $(NVCC) $(shell cat flags.txt) -c $< -o $@
";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Check,
    Helper,
    BuildUnderCargo,
    BuildUnderMake,
    /// Make behind ccache, in one of two build folders.
    BuildInFolders,
}

/// One project, with one cache and one target folder for all its steps.
pub struct Session {
    pub project: Project,
    driver: Driver,
    /// Make's command, and the folder that it builds in.
    make: (String, &'static str),
    /// By folder and unit: the objects that plain make compiled, with their content at the time.
    unrecorded: BTreeMap<(&'static str, String), String>,
}

impl Driver {
    pub fn has_its_own_build(self) -> bool {
        matches!(self, Self::BuildUnderCargo | Self::BuildUnderMake | Self::BuildInFolders)
    }

    pub fn compared(self) -> Compared {
        // A binary names no file, and only `check` is sure to count as a run that covered everything.
        Compared { files: !matches!(self, Self::BuildUnderMake | Self::BuildInFolders), missing: self == Self::Check }
    }
}

impl Session {
    pub fn new(driver: Driver) -> Self {
        let with_options = |text: &str| text.replace("OPTIONS_FILE", OPTIONS_FILE);
        let mut project = match driver {
            Driver::Check => Project::with(&[
                ("Cargo.toml", "[package]\nname = 'edited'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n"),
                ("src/lib.rs", ""),
            ]),
            Driver::Helper => Project::package("edited", "HELPER\nserde_json = '1'", HELPER_SCRIPT),
            Driver::BuildUnderCargo => Project::package("edited", "", &with_options(NVCC_SCRIPT)),
            Driver::BuildUnderMake | Driver::BuildInFolders => Project::with(&[("Makefile", &with_options(MAKEFILE))]),
        };
        if driver == Driver::Helper {
            // It keeps the suite's target folder, where the helper is compiled, but not the last project's output.
            project.cargo("clean -p edited").exits(0);
        } else {
            let target = project.home.path().join("target");
            project.set("CARGO_TARGET_DIR", target.to_str().unwrap());
        }
        if driver == Driver::BuildInFolders {
            let (cache, options) = (project.home.path().join("ccache"), project.dir.join(OPTIONS_FILE));
            project.set("LAUNCHER", "ccache").set("CCACHE_DIR", cache.to_str().unwrap());
            // Otherwise ccache itself misses a changed options file, and a link to system headers that points elsewhere.
            project.set("CCACHE_EXTRAFILES", options.to_str().unwrap()).set("CCACHE_NODIRECT", "1");
        }
        Self { project, driver, make: ("make".to_owned(), "out"), unrecorded: BTreeMap::new() }
    }

    /// Picks a folder and a job count, and may clean that folder so that ccache has the answers. Says what it did.
    pub fn switch_folder(&mut self, coin: &mut fastrand::Rng) -> String {
        let folder = ["out", "other"][coin.usize(..2)];
        self.make = (format!("make OUT={folder} -j{}", coin.usize(1..3)), folder);
        if coin.usize(..6) > 0 {
            return format!("({})", self.make.0);
        }
        self.project.sh(&format!("rm -rf {folder}"));
        self.unrecorded.retain(|(own, _), _| *own != folder);
        format!("({}, after a clean)", self.make.0)
    }

    /// The model's files, and those that tell this driver what to compile.
    pub fn files(&self, model: &Model) -> Files {
        let root = &self.project.dir;
        let mut files = model.files();
        let mut config = "archs = 'sm_90'\n".to_owned();
        if self.driver.has_its_own_build() {
            files.insert("units.txt".to_owned(), Entry::Text(model.units().join("\n")));
            files.insert("flags.txt".to_owned(), Entry::Text(model.nvcc_flags(root).join("\n")));
        } else {
            let excluded: Vec<_> =
                model.sources.iter().filter(|source| source.excluded).map(|source| &source.path).collect();
            config += &format!("include = {INCLUDE_FOLDERS:?}\nflags = {:?}\n", model.flags(root));
            config += &format!("exclude = {excluded:?}\n");
        }
        config += &format!("[[budget]]\nblock-size = {BLOCK_SIZE}\nmax-registers = {MAX_REGISTERS}\n");
        files.insert("nvocc.toml".to_owned(), Entry::Text(config));
        files
    }

    /// Builds as a user does who forgets the product.
    pub fn build_plainly(&mut self, model: &Model) {
        if self.driver == Driver::BuildUnderCargo {
            self.project.cargo("build").exits(0);
            return;
        }
        let commands = self.project.sh(&self.make.0).stdout;
        for unit in model.units() {
            if commands.contains(&format!("-c {unit}")) {
                self.unrecorded.insert((self.make.1, unit.to_owned()), oracle::content(&self.project, model, unit));
            }
        }
    }

    /// The product never saw the flags or headers of an object that plain make compiled, and may read it as it is.
    /// Once such an object is stale there is no one right verdict, so make must compile it again.
    pub fn remove_stale_unrecorded_objects(&mut self, model: &Model) {
        for ((folder, unit), content) in std::mem::take(&mut self.unrecorded) {
            if model.units().contains(&unit.as_str()) && content == oracle::content(&self.project, model, &unit) {
                self.unrecorded.insert((folder, unit), content);
            } else {
                fs::remove_file(self.project.dir.join(folder).join(unit).with_extension("o")).unwrap();
            }
        }
    }

    pub fn write_baseline(&self) -> Result<(), String> {
        let under_make = format!("build --write-baseline --accept-regressions --exec -- {}", self.make.0);
        let ran = self.project.run(match self.driver {
            Driver::Check | Driver::Helper => "baseline --accept-regressions",
            Driver::BuildUnderCargo => "build --write-baseline --accept-regressions",
            Driver::BuildUnderMake | Driver::BuildInFolders => {
                // `--exec` may cover a part only, so it may keep the entry of a source that the build has dropped.
                self.project.sh("rm -f nvocc-baseline.json");
                &under_make
            }
        });
        if ran.code == 0 { Ok(()) } else { Err(failure("the baseline was not written", &ran)) }
    }

    pub fn verdict(&self) -> Result<Verdict, String> {
        let under_make = format!("build --format json --exec -- {}", self.make.0);
        let ran = self.project.run(match self.driver {
            Driver::Check => "check --format json",
            Driver::Helper => return self.verdict_of_helper(),
            Driver::BuildUnderCargo => "build --format json",
            Driver::BuildUnderMake | Driver::BuildInFolders => &under_make,
        });
        match serde_json::from_str(&ran.stdout) {
            Ok(report) if ran.code != 2 => Ok(Verdict::of_report(&report, ran.code)),
            _ => Err(failure("there was no verdict", &ran)),
        }
    }

    /// No edit needs what cargo cannot watch, so a warning that says so excuses nothing here.
    fn verdict_of_helper(&self) -> Result<Verdict, String> {
        let ran = self.project.cargo("build");
        if ran.code != 0 {
            return Err(failure("there was no verdict", &ran));
        }
        let saved: serde_json::Value = serde_json::from_str(&self.project.read("../outcome.json")).unwrap();
        Ok(Verdict::of_report(&saved["report"], i32::from(saved["status"] != 0)))
    }
}

fn failure(what: &str, ran: &Ran) -> String {
    format!("  {what}; exit status {}:\n{}{}", ran.code, ran.stdout, ran.stderr)
}
