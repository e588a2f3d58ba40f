//! Finds and runs nvdisasm.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use nvocc_core::text;
use nvocc_engine::parse::cubin;
use nvocc_engine::tools::toolkit::{executable, installed_roots};
use nvocc_engine::{Scratch, Toolkit, files, process};

use crate::{Result, error};

pub const INSTALL: &str = "`cargo nvocc toolkit install` brings it";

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
        let mut command = Command::new(&self.0);
        // The list can be too long for a command line.
        let options = scratch.write("options", format!("-fun {wanted}").as_bytes())?;
        command.arg("-c").arg("-optf").arg(options).args(flags).arg(scratch.write("kernel.cubin", image)?);
        // Its warnings would land in the middle of a line.
        let listing = scratch.path().join("listing");
        process::run(&mut command, Some(&listing), process::timeout()?)?.success()?;
        Ok(text::lossy(&files::read(&listing, files::MAX_DATA_BYTES)?))
    }
}
