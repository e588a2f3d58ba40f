//! What every stage of a command shares: its options, its projects and its compiler.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use nvocc_core::{Options, text};
use nvocc_engine::{Cache, Outcome, Request, Session, Toolkit, env};

use crate::cli::Common;
use crate::project::Finder;
use crate::{Result, console, install};

pub struct Context {
    pub common: Common,
    pub cwd: PathBuf,
    pub finder: Finder,
    session: Arc<OnceLock<Result<Session>>>,
}

impl Context {
    pub fn new(common: &Common, cwd: PathBuf) -> Self {
        Self { common: common.clone(), finder: Finder::new(common, cwd.clone()), cwd, session: Arc::default() }
    }

    /// The same run with other options. It shares the compiler.
    pub fn with(&self, common: &Common) -> Self {
        Self { session: Arc::clone(&self.session), ..Self::new(common, self.cwd.clone()) }
    }

    pub fn options(&self) -> Options {
        Options { block: self.common.block, dynamic_shared: self.common.dynamic_shared, ..Options::default() }
    }

    /// How many programs may run at once.
    pub fn jobs(&self) -> usize {
        self.common.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }

    /// The compiler is looked for only once something needs it.
    pub fn session(&self) -> Result<&Session> {
        let open = || {
            let toolkit = self.find_toolkit()?;
            console::detail("Using", format!("{}, found by {}", toolkit.nvcc.display(), toolkit.found_by));
            Session::new(toolkit, Cache::open(!self.common.no_cache)?, self.common.jobs.map(usize::from))
        };
        self.session.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn find_toolkit(&self) -> Result<Toolkit> {
        match Toolkit::find() {
            // An NVCC that names no program is a mistake that an install would not mend.
            Err(_) if self.common.install_toolkit && env::unwatched("NVCC").is_none() => {
                install::install(None, &[""; 0])?;
                Toolkit::find()
            }
            found => found,
        }
    }

    /// Compiles side by side, with a progress bar.
    pub fn compile(&self, requests: &[Request<'_>]) -> Result<Vec<Outcome>> {
        let needs_nvrtc = requests.iter().any(|request| request.plan.uses_nvrtc());
        if needs_nvrtc && self.common.install_toolkit && !self.session()?.has_nvrtc() {
            install::install(None, &["nvrtc"])?;
        }
        let jobs = requests.iter().map(|request| request.plan.jobs().count()).sum();
        let session = self.session()?;
        let bar = console::progress(jobs);
        let outcomes = session.measure(requests, &|unit| {
            bar.set_message(text::one_line(unit));
            bar.inc(1);
        });
        bar.finish_and_clear();
        Ok(outcomes)
    }

    /// Trims the cache, and says so if it could not be written.
    pub fn close(&self) -> Result<()> {
        if let Some(Ok(session)) = self.session.get() {
            session.cache.close()?.into_iter().for_each(console::note);
        }
        Ok(())
    }
}
