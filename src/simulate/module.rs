//! Loads an image as the driver does. PTX is assembled only as far as its kernels are asked about.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use nvocc_core::model::{Image, ImageKind, NoImage};
use nvocc_core::{Arch, CudaVersion, Error, ErrorKind, Figures, text};
use nvocc_engine::measure::split;
use nvocc_engine::parse::{cubin, ptx};
use nvocc_engine::{Blob, Keep, Session, lock};

use super::device::Device;
use super::status::Status;
use crate::read::{self, fatbin};

/// Up to this size, ptxas takes little longer than it takes to start. Such PTX is assembled when it is loaded, so that a
/// slip in what a person or a program wrote fails where it would on a GPU.
const SMALL_PTX_BYTES: usize = 32 << 10;

/// Why a module gives no code.
#[derive(Clone)]
pub enum Fault {
    /// The GPU would refuse it.
    Refused { status: Status, cause: String, help: String },
    /// The driver might do this, and we cannot.
    Unmodelled(&'static str),
    /// Our own tools failed.
    Failed(Error),
}

pub struct Module {
    /// The file that it was read from, or the program or library that holds it.
    pub file: Option<String>,
    /// Its kernels' symbols, as far as they can be read even where it does not load.
    pub symbols: Vec<String>,
    code: Result<Code, Fault>,
}

enum Code {
    Machine(Arc<Cubin>),
    Ptx(Box<Jit>),
}

pub struct Cubin {
    pub bytes: Arc<[u8]>,
    pub kernels: HashMap<String, Figures>,
}

type Assembled = Result<Arc<Cubin>, Fault>;

struct Jit {
    text: Vec<u8>,
    ptx: ptx::Ptx,
    arch: Arch,
    /// The kernels whose figures depend on each other, by their indexes.
    tied: Vec<usize>,
    parts: Mutex<BTreeMap<Vec<usize>, Assembled>>,
}

fn refused(status: Status, cause: impl ToString, help: &str) -> Fault {
    Fault::Refused { status, cause: cause.to_string(), help: help.to_owned() }
}

fn damaged(cause: impl ToString) -> Fault {
    refused(Status::INVALID_IMAGE, cause, "load a cubin, a fatbin, or PTX that ends in a NUL")
}

fn bad_ptx(cause: impl ToString) -> Fault {
    refused(Status::INVALID_PTX, cause, "correct the PTX or its source")
}

impl Module {
    /// `image` is `None` for a file that cannot be read. `is_linked` says that the image is the result of a device link.
    pub fn new(image: Option<&[u8]>, file: Option<String>, is_linked: bool, device: &Device<'_>) -> Self {
        let mut symbols = Vec::new();
        let code = match image {
            None => Err(refused(Status::FILE_NOT_FOUND, "the file cannot be read", "correct its path")),
            Some(image) if image.starts_with(fatbin::START) => of_fatbin(image, is_linked, device, &mut symbols),
            Some(image) => of_image(image, None, device, &mut symbols),
        };
        Self { file, symbols, code }
    }

    pub fn load(&self, session: &Session) -> Result<(), Fault> {
        match self.code.as_ref().map_err(Fault::clone)? {
            Code::Ptx(jit) if jit.is_small() => jit.cubin(None, session).map(drop),
            _ => Ok(()),
        }
    }

    /// A cubin that holds this kernel. Without a `symbol`, one that holds the module's variables.
    pub fn cubin(&self, symbol: Option<&str>, session: &Session) -> Assembled {
        match self.code.as_ref().map_err(Fault::clone)? {
            Code::Machine(cubin) => Ok(Arc::clone(cubin)),
            Code::Ptx(jit) => jit.cubin(symbol, session),
        }
    }
}

fn of_fatbin(bytes: &[u8], is_linked: bool, device: &Device<'_>, symbols: &mut Vec<String>) -> Result<Code, Fault> {
    let (images, _) = fatbin::images(bytes).ok_or_else(|| damaged("the fatbin is cut short or damaged"))?;
    let failed = |why: String| Fault::Failed(why.into());
    let lacking = match fatbin::image_for(&images, device.arch()) {
        Ok(image) => return of_image(&image.content().map_err(failed)?, Some(image), device, symbols),
        Err(lacking) => lacking,
    };
    if let Some(other) = images.iter().find(|image| image.form().is_some()) {
        *symbols = read::image::symbols(&other.content().map_err(failed)?);
    }
    if is_linked || images.iter().any(|image| image.form().is_none()) {
        return Err(Fault::Unmodelled("a link by the driver's JIT"));
    }
    Err(refused(Status::NO_BINARY_FOR_GPU, &lacking, &lacking.remedy()))
}

/// `listed` is its entry in a fatbin.
fn of_image(
    bytes: &[u8],
    listed: Option<&fatbin::Image<'_>>,
    device: &Device<'_>,
    symbols: &mut Vec<String>,
) -> Result<Code, Fault> {
    let choose = |kind, arch, needs: Option<CudaVersion>| {
        let needs = needs.map(|needs| listed.map_or(needs, |entry| entry.driver_to_unpack(needs)));
        let image = Image { kind, arch: listed.map_or(arch, |entry| entry.arch), needs };
        Image::choose(&[image], device.arch(), Some(device.driver)).map_err(|lacking| {
            let status = match (kind, &lacking) {
                (ImageKind::MachineCode, NoImage::ForGpu { .. }) => Status::NO_BINARY_FOR_GPU,
                (ImageKind::MachineCode, NoImage::ForDriver { .. }) => Status::INVALID_IMAGE,
                (ImageKind::Ptx, NoImage::ForGpu { .. }) => Status::INVALID_PTX,
                (ImageKind::Ptx, NoImage::ForDriver { .. }) => Status::UNSUPPORTED_PTX_VERSION,
            };
            refused(status, &lacking, &lacking.remedy())
        })
    };
    if cubin::is_cubin(bytes) {
        let parsed = cubin::parse(bytes).map_err(damaged)?;
        symbols.extend(parsed.kernels.iter().map(|kernel| kernel.symbol.clone()));
        choose(ImageKind::MachineCode, parsed.arch, parsed.needs)?;
        let kernels = read::image::kernels(parsed, bytes);
        return Ok(Code::Machine(Arc::new(Cubin { bytes: bytes.into(), kernels })));
    }
    let text = &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
    if !ptx::is_ptx(text) {
        return Err(damaged("it is no cubin, fatbin or PTX"));
    }
    let ptx = ptx::parse(text).map_err(bad_ptx)?;
    symbols.extend(ptx.entries.iter().map(|entry| entry.symbol.clone()));
    let target = ptx.target.ok_or_else(|| bad_ptx("the PTX has no .target"))?;
    choose(ImageKind::Ptx, target, ptx.needs)?;
    let arch = target.assembled_for(device.arch()).unwrap_or(device.arch());
    let tied = if split::is_separable(text, &ptx) {
        split::tied_and_free(text, &ptx).0
    } else {
        (0..ptx.entries.len()).collect()
    };
    Ok(Code::Ptx(Box::new(Jit { text: text.to_vec(), ptx, arch, tied, parts: Mutex::default() })))
}

impl Jit {
    fn is_small(&self) -> bool {
        self.text.len() <= SMALL_PTX_BYTES
    }

    fn cubin(&self, symbol: Option<&str>, session: &Session) -> Assembled {
        let part = match self.ptx.entries.iter().position(|entry| Some(entry.symbol.as_str()) == symbol) {
            _ if self.is_small() => (0..self.ptx.entries.len()).collect(),
            Some(index) if self.tied.contains(&index) => self.tied.clone(),
            index => index.into_iter().collect(),
        };
        lock(&self.parts).entry(part).or_insert_with_key(|part| self.assemble(part, session)).clone()
    }

    fn assemble(&self, part: &[usize], session: &Session) -> Assembled {
        let text = Blob::new(split::reduce(&self.text, &self.ptx, part).0);
        let assemble = |arch| session.measure_ptx(&text, Path::new("module.ptx"), arch, &[], Keep::Cubins);
        let assembled = match assemble(self.arch) {
            // The JIT takes the GPU's own target, such as sm_90a, which allows more static shared memory.
            Err(problem) if problem.kind() == ErrorKind::Refused && self.arch.number() >= 90 => {
                assemble(Arch::new(self.arch.number(), Some('a'))).or(Err(problem))
            }
            assembled => assembled,
        };
        let assembled = assembled.map_err(|problem| self.blame(problem, session))?;
        let kernels = assembled.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect();
        Ok(Arc::new(Cubin { bytes: assembled.cubin.map(|cubin| cubin.bytes).unwrap_or_default(), kernels }))
    }

    /// Whether it is the PTX or our ptxas that falls short.
    fn blame(&self, problem: Error, session: &Session) -> Fault {
        let toolkit = session.toolkit.version().ok().and_then(|version| version.parse::<CudaVersion>().ok());
        let message = text::collapsed(&problem.to_string());
        let is_about_the_ptx =
            problem.kind() == ErrorKind::Refused || message.contains(", line ") || message.contains("Unresolved");
        if self.ptx.needs > toolkit || !is_about_the_ptx {
            Fault::Failed(problem)
        } else {
            bad_ptx(text::shorten(&message, 400))
        }
    }
}
