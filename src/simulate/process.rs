//! Answers the questions of one process, and keeps what it did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::{CudaVersion, Error, Extent, Name, Refusal, RefusedCall, text};
use nvocc_engine::files;

use super::kernel::{self, Kernel, NoCount};
use super::module::{Cubin, Fault, Module};
use super::protocol::{Allowance, Attempt, Configured, Question, Settings, Variable};
use super::refusals::{Kind, Refusals};
use super::server::Server;
use super::status::{Result, Status};
use super::tally::{Key, Sum};
use super::wire::Wire;
use crate::read::image;

#[derive(Default)]
pub struct Process {
    pub program: PathBuf,
    /// The files with kernels for the runtime.
    pub holders: BTreeSet<PathBuf>,
    /// The numbers of the modules that loaded.
    pub loaded: BTreeSet<usize>,
    pub ran: BTreeMap<Key, Vec<Sum>>,
    pub refusals: Refusals,
    pub unmodelled: BTreeMap<String, u64>,
    /// The files whose code wanted an interface of the driver that is not public.
    pub private_callers: BTreeSet<PathBuf>,
    pub failures: Vec<Error>,
    runtime: Option<CudaVersion>,
}

pub struct Conversation<'a> {
    pub server: &'a Server<'a>,
    pub process: Process,
}

fn quoted(symbol: &str) -> String {
    format!("`{}`", text::shorten(&text::one_line(&Name::of(symbol).readable), 100))
}

impl Conversation<'_> {
    /// Returns the encoded answer.
    pub fn answer(&mut self, question: Question) -> Result<Vec<u8>> {
        let server = self.server;
        let device = server.device;
        Ok(match question {
            Question::Hello { program } => {
                self.process.program = program.into();
                Vec::new()
            }
            Question::Runtime { caller } => self.start_runtime(Path::new(&caller))?.number().encoded(),
            Question::Holder { path } => {
                self.process.holders.insert(path.into());
                Vec::new()
            }
            Question::Name {} => device.name().encoded(),
            Question::Memory {} => device.named.memory.encoded(),
            Question::DeviceAttribute { number } => {
                let unknown = |name| self.unmodelled(format!("cuDeviceGetAttribute({name})"), Status::INVALID_VALUE);
                device.attribute(number).map_err(unknown)?.encoded()
            }
            Question::Properties { release } => device.properties(release).encoded(),
            Question::Register { image, file, is_linked } => {
                server.register(image.as_deref(), file, is_linked).encoded()
            }
            Question::Load { module } => {
                self.load(module, None)?;
                Vec::new()
            }
            Question::Find { module, symbol } => self.find(module, symbol)?.encoded(),
            Question::List { module } => self.load(module, None)?.symbols.encoded(),
            Question::Variable { module, symbol } => self.variable(module, &symbol)?.encoded(),
            Question::Attributes { kernel } => {
                let archs = image::archs(&self.cubin(kernel.number)?.0.bytes).ok_or(Status::UNKNOWN)?;
                self.with_kernel(kernel, |kernel| kernel.attributes(archs))?.encoded()
            }
            Question::Set { kernel, attribute, value } => self.set(kernel, attribute, value)?.encoded(),
            Question::Parameters { kernel } => self.parameters(kernel)?.encoded(),
            Question::Occupancy { threads: 0, .. } | Question::SpareShared { threads: 0, .. } => {
                return Err(Status::INVALID_VALUE);
            }
            Question::Occupancy { kernel, threads, shared } => {
                self.with_kernel(kernel, |kernel| kernel.blocks_per_sm(threads, shared))?.encoded()
            }
            Question::SpareShared { kernel, threads, blocks } => {
                let bytes = self.with_kernel(kernel, |kernel| kernel.spare_shared(threads, blocks))?;
                bytes.ok_or(Status::INVALID_VALUE)?.encoded()
            }
            Question::Clusters { kernel, launch } => {
                self.count(kernel, |kernel| kernel.clusters(&kernel.complete(&launch)))?.encoded()
            }
            Question::LargestCluster { kernel, launch } => {
                self.count(kernel, |kernel| kernel.largest_cluster(&kernel.complete(&launch)))?.encoded()
            }
            Question::Launch { attempt } => self.launch(&attempt)?.encoded(),
            Question::Ran { key, sums } => {
                self.process.ran.insert(key, sums);
                Vec::new()
            }
            Question::LauncherRefused { is_load, symbol, problem } => {
                self.report_launcher(is_load, symbol, &text::one_line(&problem));
                Vec::new()
            }
            Question::Unmodelled { call } => return Err(self.unmodelled(call, Status::NOT_SUPPORTED)),
            Question::Private { caller } => {
                self.process.private_callers.insert(caller.into());
                return Err(Status::NOT_SUPPORTED);
            }
        })
    }

    fn unmodelled(&mut self, call: String, status: Status) -> Status {
        *self.process.unmodelled.entry(text::one_line(&call)).or_default() += 1;
        status
    }

    fn refuse(&mut self, call: RefusedCall, symbol: Option<&str>, message: String, help: String, kernels: Vec<String>) {
        let arch = Some(self.server.device.arch());
        let symbol = symbol.map(str::to_owned);
        self.process.refusals.refuse_call(Refusal { call, symbol, arch, message, help, ..Refusal::default() }, kernels);
    }

    /// The runtime is the one that the caller or the program was linked to, and otherwise the toolkit's.
    fn start_runtime(&mut self, caller: &Path) -> Result<CudaVersion> {
        let toolkit = self.server.toolkit;
        let driver = self.server.device.driver;
        let linked = [caller, &self.process.program].into_iter().find_map(super::libraries::linked_runtime);
        let runtime =
            linked.filter(|major| *major != toolkit.major).map_or(toolkit, |major| CudaVersion::new(major, 0));
        if runtime.major > driver.major {
            let status = Status::INSUFFICIENT_DRIVER;
            let major = runtime.major;
            let message = format!(
                "the runtime failed to start with {status}: CUDA {major} needs a driver for {major}.0 or later, not {driver}"
            );
            let help = format!("build with CUDA {driver} or older, or require a newer driver");
            self.refuse(RefusedCall::Load, None, message, help, vec![String::new()]);
            return Err(status);
        }
        Ok(*self.process.runtime.insert(runtime))
    }

    /// `wanted` is the kernel that the program is after, if it has said so.
    fn report_fault(&mut self, fault: Fault, module: &Module, wanted: Option<&str>) -> Status {
        let (status, cause, help) = match fault {
            Fault::Refused { status, cause, help } => (status, cause, help),
            Fault::Unmodelled(what) => return self.unmodelled(what.to_owned(), Status::NOT_SUPPORTED),
            Fault::Failed(problem) => {
                if !self.process.failures.iter().any(|known| known.to_string() == problem.to_string()) {
                    self.process.failures.push(problem);
                }
                return Status::UNKNOWN;
            }
        };
        let symbol = wanted.or(module.symbols.first().map(String::as_str));
        let others = text::and_others(module.symbols.len(), "kernel");
        let subject =
            symbol.map_or("a module".to_owned(), |symbol| format!("the module of {}{others}", quoted(symbol)));
        let file = module.file.as_ref().map(|file| files::name(Path::new(file)));
        let file = file.filter(|name| *name != files::name(&self.process.program));
        let file = text::if_any(" in ", file.map(|name| text::one_line(&name)), "");
        let message = format!("{subject}{file} failed to load with {status}: {cause}");
        self.refuse(RefusedCall::Load, symbol, message, help, module.symbols.clone());
        status
    }

    fn report_launcher(&mut self, is_load: bool, symbol: String, problem: &str) {
        let subject = if symbol.is_empty() { "a module".to_owned() } else { quoted(&symbol) };
        let message = format!("the launcher of {subject} failed: {problem}");
        if is_load {
            let arch = self.server.device.arch();
            let help = format!("compile it for {arch} too: see `archs`, `build-archs` and the build script's arch()");
            self.refuse(RefusedCall::Load, Some(&symbol), message, help, vec![symbol.clone()]);
        } else {
            let help = "change the launch, or what the kernel's [[budget]] states of it".to_owned();
            self.refuse(RefusedCall::Launch, Some(&symbol), message, help, Vec::new());
        }
    }

    fn load(&mut self, number: usize, wanted: Option<&str>) -> Result<Arc<Module>> {
        let module = self.server.module(number).ok_or(Status::INVALID_HANDLE)?;
        module.load(self.server.session).map_err(|fault| self.report_fault(fault, &module, wanted))?;
        if self.process.loaded.insert(number) || wanted.is_none() {
            self.process.refusals.load(&module.symbols, true);
        }
        Ok(module)
    }

    fn find(&mut self, number: usize, symbol: String) -> Result<usize> {
        let module = self.load(number, Some(&symbol))?;
        if module.symbols.contains(&symbol) {
            self.process.refusals.load(std::slice::from_ref(&symbol), false);
            return Ok(self.server.number_kernel(number, symbol));
        }
        let message =
            format!("{} failed to load with {}: its module has no such kernel", quoted(&symbol), Status::NOT_FOUND);
        let mangled = module.symbols.iter().find(|own| Name::of(own).identifier() == symbol);
        let near = text::near_matches(&symbol, module.symbols.iter().map(String::as_str));
        let arch = self.server.device.arch();
        let help = match (mangled, near.first()) {
            (Some(own), _) => {
                format!("its symbol is `{}`; ask for that, or declare it extern \"C\"", text::shorten(own, 100))
            }
            (_, Some(near)) => {
                format!("it has {}; correct the name, or compile this kernel for {arch} too", quoted(near))
            }
            _ => format!("correct the name, or compile this kernel for {arch} too"),
        };
        self.refuse(RefusedCall::Load, Some(&symbol), message, help, vec![symbol.clone()]);
        Err(Status::NOT_FOUND)
    }

    fn variable(&mut self, number: usize, symbol: &str) -> Result<Variable> {
        let module = self.load(number, None)?;
        let cubin = self.assemble(&module, None)?;
        let (size, start) = image::variable(&cubin.bytes, symbol).ok_or(Status::NOT_FOUND)?;
        Ok(Variable { size, start: start.into() })
    }

    /// The kernel's cubin and its symbol.
    fn cubin(&mut self, kernel: usize) -> Result<(Arc<Cubin>, String)> {
        let (module, symbol) = self.server.kernel(kernel).ok_or(Status::INVALID_HANDLE)?;
        Ok((self.assemble(&module, Some(&symbol))?, symbol))
    }

    fn assemble(&mut self, module: &Module, symbol: Option<&str>) -> Result<Arc<Cubin>> {
        module.cubin(symbol, self.server.session).map_err(|fault| {
            self.process.refusals.take_back(&module.symbols);
            self.report_fault(fault, module, symbol)
        })
    }

    fn with_kernel<T>(&mut self, configured: Configured, ask: impl FnOnce(&Kernel<'_>) -> T) -> Result<T> {
        let (cubin, symbol) = self.cubin(configured.number)?;
        let device = self.server.device;
        let figures = cubin.kernels.get(&symbol).ok_or(Status::UNKNOWN)?;
        let bare = figures.model(device.limits).ok_or(Status::UNKNOWN)?;
        Ok(ask(&Kernel { figures, bare, settings: configured.settings, device }))
    }

    fn parameters(&mut self, kernel: usize) -> Result<Vec<[usize; 2]>> {
        let (cubin, symbol) = self.cubin(kernel)?;
        image::parameters(&cubin.bytes, &symbol).ok_or(Status::UNKNOWN)
    }

    fn count(
        &mut self,
        kernel: Configured,
        ask: impl FnOnce(&Kernel<'_>) -> std::result::Result<u32, NoCount>,
    ) -> Result<u32> {
        self.with_kernel(kernel, ask)?.map_err(|why| match why {
            NoCount::Refused(status) => status,
            NoCount::UnknownLayout => self.unmodelled("a count of clusters".to_owned(), Status::NOT_SUPPORTED),
        })
    }

    fn set(&mut self, kernel: Configured, attribute: i32, value: i32) -> Result<Settings> {
        let (settings, most) = self.with_kernel(kernel, |own| (own.with(attribute, value), own.largest_opt_in()))?;
        let status = Status::INVALID_VALUE;
        if settings.is_none() && attribute == kernel::OPT_IN && value > 0 {
            let (_, symbol) = self.cubin(kernel.number)?;
            let message = format!(
                "{} failed to get {value} bytes of dynamic shared memory with {status}: it can have {most}",
                quoted(&symbol)
            );
            let help = "use less in each block, or size it by the GPU's MAX_SHARED_MEMORY_PER_BLOCK_OPTIN".to_owned();
            self.refuse(RefusedCall::OptIn, Some(&symbol), message, help, Vec::new());
        }
        settings.ok_or(status)
    }

    fn launch(&mut self, attempt: &Attempt) -> Result<Allowance> {
        let Attempt { launch, thread, .. } = *attempt;
        self.process.refusals.attempt(thread, attempt.is_retry);
        let Some(configured) = attempt.kernel else {
            let block = Extent(launch.shape.block);
            let status = Status::INVALID_HANDLE;
            let message = format!("a launch of {block} threads failed with {status}: what it names is no kernel");
            let help = "look for a load that failed unnoticed, or a module that was unloaded".to_owned();
            self.refuse(RefusedCall::Launch, None, message, help, Vec::new());
            return Err(status);
        };
        let (launch, verdict, symbol) = self.with_kernel(configured, |kernel| {
            let launch = kernel.complete(&launch);
            (launch, kernel.judge(&launch), kernel.figures.symbol.clone())
        })?;
        let is_old_runtime = attempt.through_runtime && self.process.runtime.is_some_and(|own| own.major < 13);
        let status = match verdict {
            Ok(allowance) if attempt.has_arguments || self.parameters(configured.number)?.is_empty() => {
                self.process.refusals.launch(thread, &symbol);
                return Ok(allowance);
            }
            Ok(_) => Status::INVALID_VALUE,
            Err(obstacle) => kernel::status_of(&obstacle, &launch, is_old_runtime),
        };
        let kind = Kind { kernel: configured.number, launch, settings: configured.settings, status };
        self.process.refusals.refuse_launch(thread, kind, &symbol);
        Err(status)
    }
}
