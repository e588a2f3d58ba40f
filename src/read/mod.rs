//! Recognises files by their content, and reads those that need no compiler.

mod allowance;
pub mod binary;
pub mod fatbin;
pub mod image;
pub mod log;
mod resource_usage;
pub mod rust;
pub mod triton;
mod unwrap;
pub mod wheel;

use std::fs::File;
use std::io::{Cursor, Read};
use std::ops::Deref;
use std::path::Path;

use nvocc_core::report::SCHEMA_VERSION;
use nvocc_core::{Arch, ArchSelector, Report, sizes, text};
use nvocc_engine::parse::log::Log;
use nvocc_engine::parse::ptx;
use nvocc_engine::{Blob, artifact, files};
use serde::Deserialize;

use crate::{Error, Result, bail, error};

/// Enough to get past a licence header to PTX's `.version`.
const HEAD_BYTES: u64 = 64 << 10;
const ZIP: &[u8] = b"PK\x03\x04";
/// In a folder, these may quote a log without being one.
const NEVER_LOGS: [&str; 17] =
    ["md", "rst", "rs", "py", "sh", "h", "hpp", "cuh", "c", "cc", "cpp", "toml", "yml", "yaml", "html", "sarif", "xml"];

pub enum Content {
    Ptx(Blob),
    /// Mapped, or else read.
    Binary(Box<dyn Deref<Target = [u8]>>),
    Wheel(Box<dyn Deref<Target = [u8]>>),
    Report(Box<Report>),
    Log(Log),
    Other,
}

/// Whether `--arch` lets this through. Without a suffix, it matches every suffix.
pub fn selects(wanted: &[Arch], arch: Option<Arch>) -> bool {
    arch.is_some_and(|arch| wanted.iter().any(|own| ArchSelector::exactly(*own).matches(arch)))
}

fn head_of(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

/// A `.cu` file, or C++ with kernels.
pub fn is_source(path: &Path) -> bool {
    let is_cpp = files::has_any_extension(path, &["cuh", "cpp", "cc", "cxx", "h", "hpp"]);
    let is_cu = files::has_extension(path, "cu");
    if !path.is_file() {
        return is_cu;
    }
    let head = File::open(path).and_then(head_of).unwrap_or_default();
    let is_log = || ["ptxas", " SAMPLER:", "Function properties for"].iter().any(|sign| text::contains(&head, sign));
    let has_kernels = || text::contains(&head, "__global__") && !is_log() && !head.starts_with(b"{");
    !binary::is_binary(&head) && !head.starts_with(ZIP) && !ptx::is_ptx(&head) && (is_cu || is_cpp || has_kernels())
}

/// `-` is stdin.
pub fn open(path: &Path, in_folder: bool) -> Result<Content> {
    let failed = |cause| Error::io("read", path, &cause);
    let file = if path.as_os_str() == "-" { None } else { Some(File::open(path).map_err(failed)?) };
    let mut reader: Box<dyn Read> =
        file.as_ref().map_or_else(|| Box::new(std::io::stdin()) as Box<dyn Read>, |file| Box::new(file));
    let head = head_of(&mut reader).map_err(failed)?;
    let is_wheel = head.starts_with(ZIP) && files::has_extension(path, "whl");
    let is_binary = is_wheel || binary::is_binary(&head);
    let binary = if is_wheel { Content::Wheel } else { Content::Binary };
    // SAFETY: the map is only read. If another program truncates the file meanwhile, we die rather than misreport.
    if let Some(map) = file.as_ref().filter(|_| is_binary).and_then(|file| unsafe { memmap2::Mmap::map(file) }.ok()) {
        return Ok(binary(Box::new(map)));
    }
    let start = text::decode(&head);
    let is_ptx = ptx::is_ptx(start.as_bytes());
    let is_json = start.trim_start().starts_with('{')
        && ["\"schema_version\"", "\"kernels\"", "\"findings\""].iter().any(|key| start.contains(key));
    let is_opaque = start.contains('\0') && !start.contains("ptxas");
    let is_no_log = is_opaque || start.contains("\"baseline_version\"") || files::has_any_extension(path, &NEVER_LOGS);
    if in_folder && !is_binary && !is_ptx && is_no_log {
        return Ok(Content::Other);
    }
    if head.starts_with(b"\x1f\x8b") || head.starts_with(ZIP) && !is_wheel {
        bail!("it is a compressed archive; unpack it first");
    }
    let stated = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |found| found.len());
    let whole = Cursor::new(&head).chain(reader);
    if !is_binary && !is_ptx && !is_json {
        return log::read(whole).map(Content::Log);
    }
    let bytes = files::read_stream(whole, path, stated, files::MAX_DATA_BYTES)?;
    match (is_binary, is_ptx) {
        (true, _) => Ok(binary(Box::new(bytes))),
        (_, true) => Ok(Content::Ptx(artifact::clean_ptx(&bytes))),
        _ if in_folder && !text::decode(&bytes).contains("\"schema_version\"") => Ok(Content::Other),
        _ => saved_report(&text::decode(&bytes)).map(|report| Content::Report(Box::new(report))),
    }
}

pub fn saved_report(json: &str) -> Result<Report> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
        #[serde(rename = "kernels")]
        _kernels: serde::de::IgnoredAny,
    }
    let malformed = |problem| error!("it is not a report from `cargo nvocc check --format json`: {problem}");
    let version = serde_json::from_str::<Versioned>(json).map_err(malformed)?.schema_version;
    nvocc_core::check_version("the report", version, SCHEMA_VERSION)?;
    let report: Report = serde_json::from_str(json).map_err(malformed)?;
    if report.kernels.iter().any(|kernel| kernel.symbol.is_empty()) {
        bail!("a kernel in this report has no `symbol`");
    }
    sizes::check(report.kernels.iter().map(|kernel| &kernel.symbol))?;
    Ok(report)
}
