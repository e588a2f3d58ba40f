//! Finds and runs nvdisasm, or says why machine code was not read.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use nvocc_core::{Arch, text};
use nvocc_engine::parse::cubin;
use nvocc_engine::tools::toolkit::{executable, installed_roots};
use nvocc_engine::{Scratch, Toolkit, files, process};

use crate::sass::dictionary::BASE;
use crate::sass::profile::FIRST_ARCH;
use crate::{Error, Result, error};

const INSTALL: &str = "`cargo nvocc toolkit install` brings it";

/// Why a kernel's machine code was not read.
#[derive(Clone, Debug)]
pub enum Unread {
    NotInInput,
    OldArch,
    NoDisassembler,
    /// What nvdisasm said.
    Failed(String),
}

impl Unread {
    pub fn advice(&self) -> String {
        match self {
            Self::NotInInput => "check its source, PTX or binary, or save the report with --sass".to_owned(),
            Self::OldArch => format!("give the budget `archs = \">=sm_{FIRST_ARCH}\"`"),
            Self::NoDisassembler => INSTALL.to_owned(),
            Self::Failed(_) => "put the nvdisasm of the toolkit that compiled it beside nvcc".to_owned(),
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInInput => f.write_str("this input does not hold its machine code"),
            Self::OldArch => write!(f, "machine code is read only from sm_{FIRST_ARCH}"),
            Self::NoDisassembler => f.write_str("nvdisasm is not beside nvcc or on PATH"),
            Self::Failed(problem) => f.write_str(problem),
        }
    }
}

impl From<Unread> for Error {
    fn from(unread: Unread) -> Self {
        Self::new(format!("{unread}; {}", unread.advice()))
    }
}

pub type Reading<T> = std::result::Result<T, Unread>;

/// What a listing has beside its instructions. nvdisasm drops the lines when it prints live registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    None,
    Lines,
    LiveRegisters,
}

#[derive(Clone)]
pub struct Disassembler(pub PathBuf);

impl Disassembler {
    pub fn find(toolkit: Option<&Toolkit>) -> Result<Self> {
        let name = executable("nvdisasm");
        let in_root = |root: PathBuf| root.join("bin").join(&name);
        let own = toolkit.into_iter().flat_map(|toolkit| [toolkit.nvcc.with_file_name(&name), in_root(toolkit.root())]);
        let mut candidates = own.chain(which::which(&name)).chain(installed_roots().into_iter().map(in_root));
        let found = candidates.find(|path| path.is_file()).map(Self);
        found.ok_or_else(|| error!("machine code needs nvdisasm, which is not beside nvcc or on PATH; {INSTALL}"))
    }

    pub fn list(&self, image: &[u8], functions: &BTreeSet<&str>, detail: Detail) -> Result<String> {
        let indexes = cubin::symbol_indexes(image).unwrap_or_default();
        let wanted = text::join(functions.iter().filter_map(|name| indexes.get(name)), ",");
        let flags: &[&str] = match detail {
            Detail::None => &[],
            Detail::Lines => &["-gi"],
            Detail::LiveRegisters => &["-lrm", "count"],
        };
        let scratch = Scratch::new()?;
        // The list can be too long for a command line.
        let options = scratch.write("options", format!("-fun {wanted}").as_bytes())?;
        run(Command::new(&self.0).arg("-c").arg("-optf").arg(options).args(flags), image, &scratch)
    }

    /// Of instructions that come without a cubin.
    pub fn list_raw(&self, arch: Arch, code: &[u8]) -> Result<String> {
        let options = ["-b", &format!("SM{}", arch.code()), "-base", &BASE.to_string(), "-ndf"];
        run(Command::new(&self.0).args(options), code, &Scratch::new()?)
    }
}

fn run(command: &mut Command, input: &[u8], scratch: &Scratch) -> Result<String> {
    // Its warnings would land in the middle of a line.
    let listing = scratch.path().join("listing");
    process::run(command.arg(scratch.write("code", input)?), Some(&listing), process::timeout()?)?.success()?;
    Ok(text::lossy(&files::read(&listing, files::MAX_DATA_BYTES)?))
}
