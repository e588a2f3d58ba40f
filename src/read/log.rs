//! Streams a saved log through the line reader.

use std::io::Read;

use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Figures, extend_unique, sizes};
use nvocc_engine::parse::log::refusal::{self, Setting};
use nvocc_engine::parse::log::{Log, Reader};

use super::resource_usage::Listing;
use super::unwrap::Joiner;
use crate::{Result, bail, error};

const CHUNK_BYTES: usize = 256 << 10;
/// Twice the longest kernel name.
const MAX_LINE_BYTES: usize = 2 * sizes::MAX_NAME_BYTES;
/// An endless stream with no line break is not a log.
const MAX_SKIPPED_BYTES: usize = 1 << 30;

/// One paste can hold the output of several tools.
#[derive(Default)]
struct Readers {
    joiner: Joiner,
    compilers: Reader,
    cuobjdump: Listing,
}

impl Readers {
    /// Other programs' lines may be of any length.
    fn line(&mut self, line: &[u8]) -> Result<()> {
        if line.len() <= MAX_LINE_BYTES {
            self.joiner.push(line, &mut deliver(&mut self.compilers, &mut self.cuobjdump));
        } else if regex::bytes::regex!(r"(?-u)(?:ptxas|nvlink) info|Function [\w$.]{256}").is_match(line) {
            bail!("a line of figures is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.compilers.size().max(self.cuobjdump.size())
    }

    fn finish(mut self) -> Result<Log> {
        self.joiner.flush(&mut deliver(&mut self.compilers, &mut self.cuobjdump));
        let mut log = self.compilers.finish();
        self.cuobjdump.add_to(&mut log);
        sizes::check(log.records.iter().map(|record| &record.symbol))?;
        Ok(log)
    }
}

fn deliver(compilers: &mut Reader, cuobjdump: &mut Listing) -> impl FnMut(&[u8], bool) {
    |line, is_a_tools| {
        compilers.line(line);
        if is_a_tools {
            cuobjdump.line(line);
        }
    }
}

pub fn read(source: impl Read) -> Result<Log> {
    // PowerShell saves a log as UTF-16.
    let mut source = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let (mut reader, mut pending) = (Readers::default(), Vec::new());
    let mut skipped = 0;
    loop {
        let known = pending.len();
        let read = source.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut pending);
        if read.map_err(|cause| error!("cannot read the log: {cause}"))? == 0 {
            reader.line(&pending)?;
            return reader.finish();
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', &pending[known..]).map(|offset| known + offset) {
            reader.line(&pending[start..end])?;
            (start, skipped) = (end + 1, 0);
        }
        pending.drain(..start);
        if pending.len() > MAX_LINE_BYTES {
            reader.line(&pending)?;
            skipped += pending.len();
            if skipped > MAX_SKIPPED_BYTES {
                bail!("a line is longer than the limit of {} GiB", MAX_SKIPPED_BYTES >> 30);
            }
            pending.clear();
        }
        sizes::check_count(reader.size())?;
    }
}

/// `wanted` filters the kernels that name an architecture, and fills in for those that name none.
pub fn kernels(log: &Log, wanted: &[Arch]) -> Result<Vec<Figures>> {
    let mut kernels = log.kernels(wanted.first().copied().filter(|_| wanted.len() == 1));
    if wanted.is_empty() || kernels.is_empty() {
        return Ok(kernels);
    }
    if kernels.iter().any(|kernel| kernel.arch.is_none()) {
        bail!("the log names no architecture, and its figures hold for only one; give a single --arch");
    }
    let named: std::collections::BTreeSet<Arch> = kernels.iter().filter_map(|kernel| kernel.arch).collect();
    kernels.retain(|kernel| super::selects(wanted, kernel.arch));
    if kernels.is_empty() {
        bail!("the log has no kernel for {}, only for {}", text::list(wanted), text::list(named));
    }
    Ok(kernels)
}

/// What the log shows to be missing from it.
pub fn problems(log: &Log, kernels: &[Figures]) -> Vec<String> {
    let explained = |error: &&String| {
        error.contains("aborted due to errors") && kernels.iter().any(|kernel| kernel.refused.is_some())
    };
    let setting = Setting { arch: None, place: &|_| None, is_given_ptx: false };
    let mut problems = Vec::new();
    for error in log.errors.iter().filter(|error| !explained(error)) {
        let words = refusal::explain(error, &setting).unwrap_or_else(|| error.clone());
        extend_unique(&mut problems, [format!("the compile that it records failed: {words}")]);
    }
    if log.unattributed > 0 {
        let lines = count(log.unattributed, "line");
        problems.push(format!("{lines} of figures cannot be attributed to a kernel; the log is cut or interleaved"));
    }
    problems
}
