//! Writes the files that `protocol` describes.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use super::ledger::Ledger;
use super::protocol::{EXTENSION, image_name};
use super::tally::{Key, Sum};

pub struct Output {
    folder: PathBuf,
    /// Process ids come round again, and survive an `exec`, so the name holds the time too.
    name: String,
    heading: String,
    drafts: AtomicU64,
}

impl Output {
    pub fn new(folder: PathBuf) -> Self {
        let id = std::process::id();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let program = std::env::current_exe().unwrap_or_default();
        let heading = format!("process {id} {}", line(program.as_os_str().as_encoded_bytes()));
        Self { folder, name: format!("{now}-{id}.{EXTENSION}"), heading, drafts: AtomicU64::new(0) }
    }

    /// Returns the cubin's hash. All processes share one copy.
    pub fn keep_image(&self, cubin: &[u8]) -> io::Result<u64> {
        let mut hasher = DefaultHasher::new();
        hasher.write(cubin);
        let path = self.folder.join(image_name(hasher.finish()));
        if !path.exists() {
            self.replace(&path, cubin)?;
        }
        Ok(hasher.finish())
    }

    pub fn save(&self, lines: &[String]) -> io::Result<()> {
        self.replace(&self.folder.join(&self.name), format!("{}\n{}\n", self.heading, lines.join("\n")).as_bytes())
    }

    /// The process can die at any moment, so no reader may see half a file.
    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let draft = self.folder.join(format!("{}.{}", self.name, self.drafts.fetch_add(1, Ordering::Relaxed)));
        let result = std::fs::write(&draft, content).and_then(|()| std::fs::rename(&draft, path));
        if result.is_err() {
            drop(std::fs::remove_file(&draft));
        }
        result
    }
}

pub fn describe(ledger: &Ledger, error_name: impl Fn(u32) -> String) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(problem) = &ledger.problem {
        lines.push(format!("problem {problem}"));
    }
    for gpu in &ledger.gpus {
        lines.push(format!("gpu {} {} {} {}", gpu.major, gpu.minor, gpu.sms, line(&gpu.name)));
    }
    for image in &ledger.images {
        lines.push(format!("image {} {}", image.hash, line(&image.caller)));
    }
    for kernel in &ledger.kernels {
        let symbol = line(kernel.symbol).replace(' ', "?");
        lines.push(format!("kernel {} {symbol} {}", optional(kernel.image), line(&kernel.caller)));
    }
    for (key, sums) in &ledger.runs.0 {
        lines.extend(sums.iter().map(|sum| format!("ran {}", launches(key, sum))));
    }
    for (key, sums) in &ledger.failures.0 {
        lines.extend(sums.iter().map(|sum| format!("failed {} {}", launches(key, sum), error_name(key.error))));
    }
    lines.push(format!("lost {}", ledger.lost()));
    if ledger.ended {
        lines.push("ended".to_owned());
    }
    lines
}

fn launches(Key { kernel, gpu, shape, .. }: &Key, Sum { shared, grids, count, nanoseconds }: &Sum) -> String {
    let [block, cluster, smallest, largest] =
        [shape.block, shape.cluster, grids[0], grids[1]].map(|[x, y, z]| format!("{x} {y} {z}"));
    let carveout = optional(shape.carveout);
    let cooperative = shape.cooperative;
    let [least, most] = shared;
    format!(
        "{kernel} {gpu} {block} {cluster} {carveout} {cooperative} {least} {most} {smallest} {largest} {count} {nanoseconds}"
    )
}

fn optional(number: Option<impl ToString>) -> String {
    number.map_or_else(|| "-".to_owned(), |number| number.to_string())
}

fn line(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(char::is_control, "?")
}
