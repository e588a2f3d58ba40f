//! Asks nvcc which steps it would run, so that we can run and cache each one apart.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use nvocc_core::{Error, Key, Result, bail, text};
use serde::{Deserialize, Serialize};

use super::Session;
use crate::fingerprint::Fingerprint;
use crate::nvcc::{CommandLine, OptionsFile, Role, Target, inline_tool_options};
use crate::parse::commands::{self, Commands, Step, Tool, toolkit_version};
use crate::plan::{FLAG_VARIABLES, Flags};
use crate::tools::process;
use crate::{env, files};

// nvcc never sees a user's path or define, which it would split at commas or hand to a shell.
pub const KEEP: &str = "NVOCC_KEEP";
pub const SOURCE: &str = "nvocc_unit.cu";
pub const OUTPUT: &str = "NVOCC_KEEP/nvocc_output";

/// The folders of a toolkit that hold its headers.
pub const HEADER_DIRS: [&str; 2] = ["include", "targets"];

/// What nvcc, or the host compiler under it, reads from the environment.
pub const TOOL_VARIABLES: [&str; 12] = [
    FLAG_VARIABLES[0],
    FLAG_VARIABLES[1],
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "NVVM_FLAGS",
];
/// nvcc puts its own folders in front of these.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// Each program is an absolute path.
    pub steps: Vec<Step>,
    variables: Vec<(String, String)>,
    /// The recipe holds while none of these files changes.
    programs: Fingerprint,
    /// The device tools by content, so that a restored or moved toolkit keeps its results.
    pub device_tools: Key,
    pub host_tools: Key,
    pub version: String,
    /// Where the host compiler looks for headers unasked, if it will say.
    pub built_in_dirs: Option<Vec<String>>,
    /// What nvcc itself remarked, such as a deprecated architecture.
    pub warnings: String,
    /// Those of nvcc, and those whose content now stands in a step's arguments.
    #[serde(skip)]
    pub options_files: Vec<OptionsFile>,
}

impl Recipe {
    pub fn set_environment(&self, command: &mut Command) {
        for (name, value) in &self.variables {
            let mut value = OsString::from(value);
            if SEARCH_PATHS.contains(&name.as_str())
                && let Some(inherited) = env::path(name)
            {
                value.push(inherited);
            }
            command.env(name, value);
        }
    }

    fn variable(&self, name: &str) -> &str {
        self.variables.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// The toolkit's folder.
    pub fn top(&self) -> PathBuf {
        files::normalize(Path::new(self.variable("TOP")))
    }

    pub fn header_dirs(&self) -> [PathBuf; 2] {
        HEADER_DIRS.map(|dir| self.top().join(dir))
    }

    /// The steps that make a fatbin or an object of the device code.
    pub fn packing_steps(&self) -> Vec<&Step> {
        self.steps.iter().filter(|step| step.tool() == Tool::Other).collect()
    }

    /// The folders that nvcc names for libraries, and those where wheels and conda really keep them.
    pub fn library_dirs(&self) -> Vec<PathBuf> {
        let words = self.variable("LIBRARIES").split('"');
        let named = words.filter_map(|word| word.strip_prefix("-L").or_else(|| word.strip_prefix("/LIBPATH:")));
        let dirs = named.map(PathBuf::from).chain(["lib64", "lib", "lib/x64"].map(|dir| self.top().join(dir)));
        dirs.map(|dir| files::normalize(&dir)).filter(|dir| !dir.ends_with("stubs") && dir.is_dir()).collect()
    }
}

impl Session {
    pub(super) fn recipe(&self, root: &Path, mut args: Vec<String>, flags: &Flags) -> Result<Arc<Recipe>> {
        args.extend(flags.nvcc.iter().cloned());
        let variables = TOOL_VARIABLES.map(|name| env::var(name).unwrap_or_default());
        let asked = Key::new("recipe").and(Key::of_path(&self.toolkit.nvcc)).with_all(&args).with_all(&variables);
        self.recipes.get(asked.and(Key::of_path(root)), || {
            let host =
                flags.named_host_compiler().unwrap_or_else(|| if cfg!(windows) { "cl" } else { "gcc" }.to_owned());
            let host = which::which_in(host, env::path("PATH"), root).unwrap_or_default();
            let added = variables[..2].iter().filter_map(|flags| shlex::split(flags)).flatten();
            let (_, mut options_files) = CommandLine::parse(args.iter().cloned().chain(added)).inlined(root);
            let key = asked.and(Key::of_path(&host)).with_all(options_files.iter().map(|file| &file.content));
            let holds = |recipe: &Recipe| recipe.programs.first_change(root, &self.seen).is_none();
            let mut recipe = match self.cache.get(key).filter(holds) {
                Some(recipe) => recipe,
                None => {
                    let recipe = self.ask_nvcc(root, &args, &flags.nvcc, &variables)?;
                    // A script can pick another toolkit on each call, so it is asked every time.
                    if !head_and_tail(&self.toolkit.nvcc).starts_with(b"#!") {
                        self.cache.put(key, &recipe);
                    }
                    recipe
                }
            };
            // Every key is made from a step's arguments, so they must hold all of its options.
            for step in &mut recipe.steps {
                inline_tool_options(&mut step.args, root, &mut options_files);
            }
            Ok(Arc::new(Recipe { options_files, ..recipe }))
        })
    }

    /// What nvcc makes of these options about architectures. It has many spellings for them.
    pub fn targets(&self, dir: &Path, options: Vec<String>) -> Result<Vec<Target>> {
        let flags = Flags { nvcc: options, ..Flags::default() };
        let recipe = self.recipe(dir, vec!["-fatbin".to_owned(), SOURCE.to_owned()], &flags)?;
        Ok(commands::targets(&recipe.steps))
    }

    fn ask_nvcc(&self, root: &Path, args: &[String], user_flags: &[String], environment: &[String]) -> Result<Recipe> {
        let nvcc = &self.toolkit.nvcc;
        let mut command = Command::new(nvcc);
        command.current_dir(root).args(["--dryrun", "--keep", "--keep-dir", KEEP, "-o", OUTPUT]).args(args);
        for (name, flags) in TOOL_VARIABLES.iter().zip(&environment[..2]).filter(|(_, flags)| !flags.is_empty()) {
            command.env(name, CommandLine::parse(flags.split(' ')).without(Role::Threads).words().join(" "));
        }
        let finished = process::probe(&mut command)?;
        let remarks = commands::remarks(&finished.output, cfg!(windows));
        if !finished.status.success() {
            return Err(finished.failure(&remarks));
        }
        let Commands { mut variables, mut steps } =
            Commands::parse(&finished.output, cfg!(windows)).map_err(Error::new)?;
        // `--` starts nvcc's own work on a dependency file.
        steps.retain(|step| !matches!(step.name(), "rm" | "erase" | "--"));
        if steps.is_empty() {
            bail!(
                "`{} --dryrun` listed no steps, so it is not an nvcc that we know; {}",
                nvcc.display(),
                self.toolkit.advice_on_answer(&remarks)
            );
        }
        if cfg!(windows) {
            // A dry run does not call vcvars, so it lacks the variables that cl.exe needs.
            let listing = self.toolkit.narrate_real_run(root, user_flags)?;
            variables = Commands::parse(&listing, true).map_err(Error::new)?.variables;
            steps.iter_mut().flat_map(|step| &mut step.args).for_each(drop_path_to_keep_folder);
        }
        find_programs(&mut steps, &variables, root)?;
        for (name, value) in variables.iter_mut().filter(|(name, _)| SEARCH_PATHS.contains(&name.as_str())) {
            let inherited = env::path(name).unwrap_or_default();
            *value = value.strip_suffix(&*inherited.to_string_lossy()).unwrap_or(value).to_owned();
        }
        let mut recipe = Recipe { steps, variables, warnings: remarks, ..Recipe::default() };
        self.describe_tools(&mut recipe, environment)?;
        Ok(recipe)
    }

    fn describe_tools(&self, recipe: &mut Recipe, environment: &[String]) -> Result<()> {
        let bin = PathBuf::from(recipe.variable("_HERE_"));
        let named =
            |tool: Tool| recipe.steps.iter().find(|step| step.tool() == tool).map(|step| PathBuf::from(&step.program));
        let host = named(Tool::Preprocessor);
        let mut device: Vec<_> =
            [Tool::FrontEnd, Tool::Assembler, Tool::Linker].into_iter().filter_map(named).collect();
        device.extend(files::children(Path::new(recipe.variable("NVVMIR_LIBRARY_DIR"))));
        let watched = [self.toolkit.nvcc.clone(), bin.join("nvcc"), bin.join("nvcc.profile")];
        let programs = recipe.steps.iter().map(|step| PathBuf::from(&step.program));
        let watched = BTreeSet::from_iter(programs.chain(watched).chain(device.iter().cloned()));
        recipe.programs = Fingerprint::of_stamps(watched);

        recipe.version = toolkit_version(&recipe.steps).map_or_else(|| self.toolkit.version(), Ok)?;
        recipe.device_tools =
            Key::new("tools").with(&recipe.version).with_all(device.iter().map(|path| head_and_tail(path)));
        recipe.host_tools =
            recipe.device_tools.with_all(host.iter().map(|path| head_and_tail(path))).with_all(environment);
        if let Some(host) = host {
            recipe.built_in_dirs = self.search_lists.get(host.clone(), || built_in_dirs(&host));
        }
        Ok(())
    }
}

/// Makes each step's program an absolute path.
fn find_programs(steps: &mut [Step], variables: &[(String, String)], root: &Path) -> Result<()> {
    let own = variables.iter().find(|(name, _)| name == "PATH");
    let search = own.map(|(_, path)| PathBuf::from(path)).or_else(|| env::path("PATH"));
    for step in steps {
        let program = &step.program;
        let Ok(found) = which::which_in(program, search.as_ref(), root) else {
            bail!("nvcc needs `{program}`, which is not installed; install it, or name a host compiler in NVCC_CCBIN");
        };
        step.program = found.to_string_lossy().into_owned();
    }
    Ok(())
}

/// cl.exe is given the keep folder by its absolute path.
fn drop_path_to_keep_folder(argument: &mut String) {
    if let Some((_, file)) = argument.split_once(&format!("\\{KEEP}\\")) {
        *argument = format!("{KEEP}/{file}");
    }
}

/// Where a host compiler looks for headers unasked, with the folders that do not exist yet. MSVC does not say.
pub fn built_in_dirs(host: &Path) -> Option<Vec<String>> {
    if cfg!(windows) {
        return None;
    }
    let mut command = Command::new(host);
    command.args(["-E", "-v", "-x", "c++", "/dev/null"]).env("LC_ALL", "C");
    let output = process::probe(&mut command).and_then(process::Finished::success).ok()?;
    let listed = text::between(&output, "search starts here:", "End of search list.")?;
    let absent = output.lines().filter_map(|line| line.strip_prefix("ignoring nonexistent directory "));
    let absent = absent.map(|dir| dir.trim_matches('"'));
    Some(listed.lines().filter_map(|line| line.strip_prefix(' ')).chain(absent).map(str::to_owned).collect())
}

/// A program's size and both ends, which hold its build id. Hashing all of it would cost a second.
pub fn head_and_tail(path: &Path) -> Vec<u8> {
    const END: u64 = 32 << 10;
    let read = || -> std::io::Result<Vec<u8>> {
        let mut file = std::fs::File::open(path)?;
        let mut bytes = Vec::new();
        let length = file.metadata()?.len();
        Read::by_ref(&mut file).take(END).read_to_end(&mut bytes)?;
        file.seek(SeekFrom::Start(length.saturating_sub(END)))?;
        file.read_to_end(&mut bytes)?;
        bytes.extend(length.to_le_bytes());
        Ok(bytes)
    };
    read().unwrap_or_default()
}
