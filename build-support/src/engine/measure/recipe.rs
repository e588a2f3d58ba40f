//! Asks nvcc which steps it would run, so that we can run and cache each one apart.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::front::Front;
use super::{Request, Session};
use crate::engine::config::Output;
use crate::engine::error::{Error, Result};
use crate::engine::model::Arch;
use crate::engine::parse::commands::{Commands, Step, Tool};
use crate::engine::plan::{Flags, Linkage, Plan, Unit};
use crate::engine::report::Kernel;
use crate::engine::tools::cache::Key;
use crate::engine::tools::process;
use crate::engine::{env, files, text};
use crate::{bail, error};

// nvcc never sees a user's path or define, which it would split at commas or hand to a shell.
pub const KEEP: &str = "NVOCC_KEEP";
pub const SOURCE: &str = "nvocc_unit.cu";
pub const OUTPUT: &str = "NVOCC_KEEP/nvocc_output";

/// What nvcc, or the host compiler under it, reads from the environment.
const VARIABLES: [&str; 12] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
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

#[derive(Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// Each program is an absolute path.
    pub steps: Vec<Step>,
    variables: Vec<(String, String)>,
    /// The recipe holds while none of these files changes.
    stamps: Vec<(PathBuf, String)>,
    /// The device tools by content, so that a restored or moved toolkit keeps its results.
    pub device_tools: Key,
    pub host_tools: Key,
    pub version: String,
    /// Where the host compiler looks for headers unasked, if it will say.
    pub built_in_dirs: Option<Vec<String>>,
    /// What nvcc itself remarked, such as a deprecated architecture.
    pub warnings: String,
}

/// One unit on one architecture.
#[derive(Clone)]
pub struct Job<'a> {
    pub session: &'a Session,
    pub request: Request<'a>,
    pub unit: &'a Unit,
    pub arch: Arch,
    pub flags: &'a Flags,
    pub recipe: Arc<Recipe>,
}

pub fn gencode(arch: Arch, codes: &[&str]) -> String {
    let codes = text::join(codes.iter().map(|kind| format!("{kind}_{}", arch.code())), ",");
    format!("-gencode=arch=compute_{},code=[{codes}]", arch.code())
}

impl<'a> Job<'a> {
    pub fn new(session: &'a Session, request: Request<'a>, unit: &'a Unit, variant: usize) -> Result<Self> {
        let (plan, (arch, flags)) = (request.plan, &unit.variants[variant]);
        let whole_program = plan.linkage == Linkage::WholeProgram;
        // Code can see the list of architectures, so ask for the same list as the shipped image has.
        let (mode, archs) = match plan.output {
            Output::StaticLib => ("-c", unit.archs()),
            Output::Ptx | Output::Cubin if whole_program => ("-cubin", vec![*arch]),
            _ => ("-fatbin", unit.archs()),
        };
        let mut args = vec![mode.to_owned(), SOURCE.to_owned()];
        args.extend(archs.iter().map(|arch| match plan.linkage {
            Linkage::LinkTimeOptimized => gencode(*arch, &["compute", "lto"]),
            _ if mode != "-cubin" && Some(arch) == archs.last() => gencode(*arch, &["sm", "compute"]),
            _ => gencode(*arch, &["sm"]),
        }));
        args.extend((!whole_program).then(|| "-rdc=true".to_owned()));
        args.extend((0..flags.includes.len()).map(|index| format!("-INVOCC_INCLUDE_{index}_")));
        args.extend((0..flags.defines.len()).map(|index| format!("-DNVOCC_DEFINE_{index}_")));
        let recipe = session.recipe(&plan.root, args, flags)?;
        Ok(Self { session, request, unit, arch: *arch, flags, recipe })
    }

    pub fn plan(&self) -> &'a Plan {
        self.request.plan
    }

    /// The step that runs `tool` for this job's architecture.
    pub fn step(&self, tool: Tool) -> Result<&Step> {
        let is_mine = |step: &&Step| step.tool() == tool && step.arch() == Some(self.arch) && step.output().is_some();
        self.recipe.steps.iter().find(is_mine).ok_or_else(|| self.unknown_steps())
    }

    /// The preprocessing whose output `reader` takes.
    pub fn preprocessing_for(&self, reader: &Step) -> Result<&Step> {
        let feeds = |step: &&Step| step.tool() == Tool::Preprocessor && reader.reads_output_of(step);
        self.recipe.steps.iter().find(feeds).ok_or_else(|| self.unknown_steps())
    }

    pub fn unknown_steps(&self) -> Error {
        let steps = text::join(self.recipe.steps.iter().map(Step::name), ", ");
        error!(
            "`{} --dryrun` lists steps for {} that are not those of CUDA 12 or 13 ({steps}); \
             check the flags, and that NVCC names NVIDIA's nvcc",
            self.session.toolkit.nvcc.display(),
            self.arch
        )
    }

    /// Says where a kernel of this job lives.
    pub fn place(&self, kernel: Kernel, front: &Front) -> Kernel {
        let location = front.locations.get(&kernel.symbol);
        Kernel {
            package: self.plan().package.clone(),
            unit: self.unit.source.clone(),
            file: location.map(|at| files::relative(Path::new(&at.file), &self.plan().root)),
            line: location.map(|at| at.line),
            arch: Some(self.arch),
            toolkit: Some(self.recipe.version.clone()),
            ..kernel
        }
    }
}

impl Recipe {
    pub fn set_environment(&self, command: &mut Command) {
        for (name, value) in &self.variables {
            let mut value = std::ffi::OsString::from(value);
            value
                .extend(env::path(name).filter(|_| SEARCH_PATHS.contains(&name.as_str())).map(PathBuf::into_os_string));
            command.env(name, value);
        }
    }

    fn variable(&self, name: &str) -> &str {
        self.variables.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    pub fn top(&self) -> PathBuf {
        files::normalize(Path::new(self.variable("TOP")))
    }

    /// Those that nvcc names, and those where wheels and conda really keep the libraries.
    pub fn library_dirs(&self) -> Vec<PathBuf> {
        let named = self
            .variable("LIBRARIES")
            .split('"')
            .filter_map(|word| word.strip_prefix("-L").or_else(|| word.strip_prefix("/LIBPATH:")));
        let dirs = named.map(PathBuf::from).chain(["lib64", "lib", "lib/x64"].map(|dir| self.top().join(dir)));
        dirs.map(|dir| files::normalize(&dir)).filter(|dir| !dir.ends_with("stubs") && dir.is_dir()).collect()
    }
}

impl Session {
    pub(super) fn recipe(&self, root: &Path, mut args: Vec<String>, flags: &Flags) -> Result<Arc<Recipe>> {
        args.extend(flags.nvcc.iter().cloned());
        let variables = VARIABLES.map(|name| env::var(name).unwrap_or_default());
        let asked = Key::new("recipe")
            .with(self.toolkit.nvcc.as_os_str().as_encoded_bytes())
            .with_all(&args)
            .with_all(&variables);
        self.recipes.get(asked.with(root.as_os_str().as_encoded_bytes()), || {
            let host =
                flags.named_host_compiler().unwrap_or_else(|| if cfg!(windows) { "cl" } else { "gcc" }.to_owned());
            let host = which::which_in(host, env::path("PATH"), root).unwrap_or_default();
            let key =
                asked.with(host.as_os_str().as_encoded_bytes()).with_all(options_files(root, &args, &variables[..2]));
            let holds = |recipe: &Recipe| recipe.stamps.iter().all(|(path, stamp)| files::stamp(path) == *stamp);
            if let Some(recipe) = self.cache.get(key).filter(holds) {
                return Ok(Arc::new(recipe));
            }
            let recipe = self.ask_nvcc(root, &args, &variables)?;
            // A script can pick another toolkit on each call, so it is asked every time.
            if !head_and_tail(&self.toolkit.nvcc).starts_with(b"#!") {
                self.cache.put(key, &recipe);
            }
            Ok(Arc::new(recipe))
        })
    }

    fn ask_nvcc(&self, root: &Path, args: &[String], environment: &[String]) -> Result<Recipe> {
        let nvcc = &self.toolkit.nvcc;
        let mut command = Command::new(nvcc);
        command.current_dir(root).args(["--dryrun", "--keep", "--keep-dir", KEEP, "-o", OUTPUT]).args(args);
        let finished = process::probe(command)?;
        let remarks = text::join(finished.output.lines().filter(|line| !line.starts_with("#$")), "\n");
        if !finished.status.success() {
            return Err(finished.failure(&remarks));
        }
        let Commands { mut variables, mut steps } =
            Commands::parse(&finished.output, cfg!(windows)).map_err(Error::new)?;
        steps.retain(|step| !matches!(step.name(), "rm" | "erase"));
        if steps.is_empty() {
            bail!(
                "`{} --dryrun` listed no steps, so it is not an nvcc that we know; check {}. It said:\n{}",
                nvcc.display(),
                self.toolkit.found_by,
                text::shorten(&remarks, 400)
            );
        }
        let search = variables
            .iter()
            .find(|(name, _)| name == "PATH")
            .map(|(_, path)| PathBuf::from(path))
            .or_else(|| env::path("PATH"));
        for step in &mut steps {
            let found = which::which_in(&step.program, search.as_ref(), root);
            let found = found.map_err(|_| {
                error!(
                    "nvcc needs `{}`, which is not installed; install it, or name a host compiler in NVCC_CCBIN",
                    step.program
                )
            })?;
            step.program = found.to_string_lossy().into_owned();
        }
        for (name, value) in variables.iter_mut().filter(|(name, _)| SEARCH_PATHS.contains(&name.as_str())) {
            let inherited = env::path(name).unwrap_or_default();
            *value = value.strip_suffix(&*inherited.to_string_lossy()).unwrap_or(value).to_owned();
        }
        let blank = Key::new("tools");
        let mut recipe = Recipe {
            steps,
            variables,
            stamps: Vec::new(),
            device_tools: blank,
            host_tools: blank,
            version: String::new(),
            built_in_dirs: None,
            warnings: remarks,
        };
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
        let watched: std::collections::BTreeSet<_> = programs.chain(watched).chain(device.iter().cloned()).collect();
        recipe.stamps = watched.into_iter().map(|path| (path.clone(), files::stamp(&path))).collect();

        let define = |name: &str| recipe.steps.iter().find_map(|step| step.value(&format!("-D__CUDACC_VER_{name}__")));
        let version: Option<Vec<_>> = ["MAJOR", "MINOR", "BUILD"].into_iter().map(define).collect();
        recipe.version = version.map_or_else(|| self.toolkit.version(), |parts| Ok(parts.join(".")))?;
        recipe.device_tools =
            recipe.device_tools.with(&recipe.version).with_all(device.iter().map(|path| head_and_tail(path)));
        recipe.host_tools =
            recipe.device_tools.with_all(host.iter().map(|path| head_and_tail(path))).with_all(environment);
        if let Some(host) = host.filter(|_| !cfg!(windows)) {
            let key = Key::new("search").with(host.as_os_str().as_encoded_bytes());
            let mut command = Command::new(&host);
            command.args(["-E", "-v", "-x", "c++", "/dev/null"]).env("LC_ALL", "C");
            let said = self.facts.get(key, || process::probe(command).and_then(process::Finished::success).ok());
            recipe.built_in_dirs = said.as_deref().and_then(search_list);
        }
        Ok(())
    }
}

/// The folders in the output of `cc -E -v`, with those that do not exist yet.
fn search_list(output: &str) -> Option<Vec<String>> {
    let listed = output.split_once("search starts here:")?.1.split_once("End of search list.")?.0;
    let absent = output
        .lines()
        .filter_map(|line| line.strip_prefix("ignoring nonexistent directory "))
        .map(|dir| dir.trim_matches('"'));
    Some(listed.lines().filter_map(|line| line.strip_prefix(' ')).chain(absent).map(str::to_owned).collect())
}

/// A program's size and both ends, which hold its build id. Hashing all of it would cost a second.
fn head_and_tail(path: &Path) -> Vec<u8> {
    const END: u64 = 32 << 10;
    let read = || -> std::io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        let length = file.metadata()?.len();
        Read::by_ref(&mut file).take(END).read_to_end(&mut bytes)?;
        file.seek(SeekFrom::Start(length.saturating_sub(END)))?;
        file.read_to_end(&mut bytes)?;
        bytes.extend(length.to_le_bytes());
        Ok(bytes)
    };
    read().unwrap_or_default()
}

/// The contents of the options files that the flags name, and of those that they name in turn.
fn options_files(root: &Path, args: &[String], variables: &[String]) -> Vec<String> {
    options_file_paths(root, args, variables)
        .iter()
        .map(|path| files::read_text(path, files::MAX_SETTINGS_BYTES).unwrap_or_default())
        .collect()
}

pub fn options_file_paths(root: &Path, args: &[String], variables: &[String]) -> Vec<PathBuf> {
    let split = |text: &str| shlex::split(text).unwrap_or_default();
    let mut words: Vec<String> = args.iter().cloned().chain(variables.iter().flat_map(|flags| split(flags))).collect();
    let (mut paths, mut at) = (Vec::new(), 0);
    while let Some(word) = words.get(at).cloned() {
        at += 1;
        let Some((_, rest)) = word.split_once("-optf").or_else(|| word.split_once("--options-file")) else { continue };
        let names = if rest.is_empty() {
            words.get(at).cloned().unwrap_or_default()
        } else {
            rest.trim_start_matches(['=', ',', ' ']).to_owned()
        };
        for path in names.split(',').map(|name| root.join(name)) {
            if !paths.contains(&path) {
                words.extend(split(&files::read_text(&path, files::MAX_SETTINGS_BYTES).unwrap_or_default()));
                paths.push(path);
            }
        }
    }
    paths
}
