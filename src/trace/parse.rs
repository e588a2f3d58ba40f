//! Reads the file of one process, in the format that `protocol` describes.

use std::str::FromStr;
use std::time::Duration;

use nvocc_core::{Arch, CudaVersion};

use super::{Error, Gpu, Launches, Process, Shape};

/// Every `image` and `kernel` in it is a valid index.
#[derive(Debug, Default)]
pub struct Log {
    /// Without its kernels.
    pub process: Process,
    pub problem: Option<Error>,
    pub gpus: Vec<Gpu>,
    pub images: Vec<Image>,
    pub functions: Vec<Function>,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Image {
    pub hash: u64,
    pub caller: String,
}

#[derive(Debug)]
pub struct Function {
    pub image: Option<usize>,
    pub symbol: String,
    pub caller: String,
}

#[derive(Debug)]
pub struct Row {
    pub function: usize,
    pub gpu: usize,
    pub launches: Launches,
}

/// Takes any bytes, in time and memory linear in their number. This is the entry point for the fuzzer.
pub fn parse(bytes: &[u8]) -> Result<Log, String> {
    let text = String::from_utf8_lossy(bytes);
    if !text.starts_with("process ") || !text.ends_with('\n') {
        return Err("it is cut short".to_owned());
    }
    let mut log = Log::default();
    for (index, line) in text.lines().enumerate() {
        log.add(&mut Words(line)).ok_or_else(|| format!("line {} is damaged", index + 1))?;
    }
    Ok(log)
}

impl Log {
    fn add(&mut self, words: &mut Words<'_>) -> Option<()> {
        match words.word() {
            "process" => (self.process.id, self.process.program) = (words.value()?, words.rest().into()),
            "problem" => self.problem = Some(problem(words)?),
            "gpu" => {
                let (major, minor): (u8, u8) = (words.value()?, words.value()?);
                let arch = Arch::new(u32::from(major) * 10 + u32::from(minor), None);
                self.gpus.push(Gpu { arch, sms: words.value()?, name: words.rest(), is_simulated: false });
            }
            "image" => self.images.push(Image { hash: words.value()?, caller: words.rest() }),
            "kernel" => {
                let image = words.optional()?;
                if image.is_some_and(|image| image >= self.images.len()) {
                    return None;
                }
                self.functions.push(Function { image, symbol: words.word().to_owned(), caller: words.rest() });
            }
            kind @ ("ran" | "failed") => {
                let function = words.value().filter(|function| *function < self.functions.len())?;
                self.rows.push(Row { function, gpu: words.value()?, launches: launches(words, kind == "failed")? });
            }
            "lost" => self.process.lost = words.value()?,
            "ended" => self.process.complete = true,
            _ => return None,
        }
        Some(())
    }
}

fn problem(words: &mut Words<'_>) -> Option<Error> {
    match words.word() {
        "no-cupti" => Some(Error::NoCupti { driver: CudaVersion::of_number(words.value()?) }),
        "subscribed" => Some(Error::AnotherProfiler),
        "other" => Some(Error::Other(words.rest())),
        _ => None,
    }
}

fn launches(words: &mut Words<'_>, has_failed: bool) -> Option<Launches> {
    let shape = Shape {
        block: words.extents()?,
        cluster: Some(words.extents()?).filter(|cluster| *cluster != [0; 3]),
        carveout: words.optional()?,
        cooperative: words.value()?,
        dynamic_shared: words.value()?..=words.value()?,
    };
    Some(Launches {
        shape,
        smallest_grid: words.extents()?,
        largest_grid: words.extents()?,
        count: words.value()?,
        time: Duration::from_nanos(words.value()?),
        error: has_failed.then(|| words.rest()),
        settings: None,
        is_answered: false,
    })
}

/// What is left of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        self.0 = rest;
        word
    }

    fn value<T: FromStr>(&mut self) -> Option<T> {
        self.word().parse().ok()
    }

    fn optional<T: FromStr>(&mut self) -> Option<Option<T>> {
        match self.word() {
            "-" => Some(None),
            word => word.parse().ok().map(Some),
        }
    }

    fn extents(&mut self) -> Option<[u32; 3]> {
        Some([self.value()?, self.value()?, self.value()?])
    }

    fn rest(&self) -> String {
        self.0.to_owned()
    }
}
