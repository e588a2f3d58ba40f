//! Finds the cubins, fatbins and PTX in any binary file.
//!
//! It searches for their magic numbers rather than for sections, because Rust programs embed them as plain data.

mod contents;
mod link_input;
mod loadable;
mod ptx_text;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use nvocc_core::{Arch, Doubt, ErrorKind, Figures, Reason, extend_unique, sizes, text};
use nvocc_engine::parse::{cubin, ptx};
use nvocc_engine::{Blob, artifact, files};
use object::read::archive::ArchiveFile;

use self::contents::{Bundle, Contents};
use self::loadable::Seen;
use super::allowance::Allowance;
use super::fatbin::{self, Code, Image};
use crate::{Result, bail, error};

/// Of the PTX that one file leaves to be assembled, which is all held in memory.
const MAX_PTX_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Wanted<'a> {
    /// Without any, every architecture that the file has code for.
    pub only: &'a [Arch],
    /// Then these too, where the file's code for another runs on them.
    pub also: &'a [Arch],
    pub keeps_cubins: bool,
}

/// The name of an archive's member; `None` for the file itself.
type Member = Option<String>;

#[derive(Default)]
pub struct Found {
    pub kernels: Vec<(Member, Figures)>,
    pub cubins: Vec<(Arch, Vec<u8>)>,
    pub modules: Vec<Module>,
    /// What `only` left out.
    pub other_archs: BTreeSet<Arch>,
    /// What the driver is given, whichever architectures are wanted. They have no unit yet.
    pub loadable: Vec<nvocc_core::Module>,
    /// Those with pieces of a kernel's PTX outside any whole module.
    pub with_fragments: BTreeSet<Member>,
    /// Those with a part that may hold kernels, and that was not read.
    pub unread: Vec<(Member, Reason)>,
    /// Modules of PTX with the same kernels were taken for one, built for several GPUs.
    pub has_alternatives: bool,
}

/// PTX with kernels, which the driver would compile.
pub struct Module {
    pub member: Member,
    pub blob: Blob,
    /// A fault in it counts only once it is to be assembled.
    pub parsed: std::result::Result<ptx::Ptx, String>,
    /// Without any, its own target.
    pub archs: Vec<Arch>,
    /// False where only `also` asks for it, and for text that merely lies in a program.
    pub is_required: bool,
}

impl Found {
    /// Adds what was found in one member of a wheel. That of an archive in it is `lib.a/k.o`.
    pub(super) fn add_member(&mut self, name: &str, mut own: Found) -> Result<()> {
        let within = |member: &Member| Some(format!("{name}{}", text::if_any("/", member.as_ref(), "")));
        own.modules.iter_mut().for_each(|module| module.member = within(&module.member));
        own.loadable.iter_mut().for_each(|module| module.product = within(&module.product));
        self.kernels.extend(own.kernels.into_iter().map(|(member, kernel)| (within(&member), kernel)));
        self.unread.extend(own.unread.into_iter().map(|(member, reason)| (within(&member), reason)));
        self.with_fragments.extend(own.with_fragments.iter().map(within));
        self.cubins.extend(own.cubins);
        self.modules.extend(own.modules);
        self.loadable.extend(own.loadable);
        self.other_archs.extend(own.other_archs);
        self.has_alternatives |= own.has_alternatives;
        self.check_limits()
    }

    fn check_limits(&self) -> Result<()> {
        if self.modules.iter().map(|module| module.blob.bytes.len()).sum::<usize>() > MAX_PTX_BYTES {
            bail!("it holds more than the limit of 1 GiB of PTX without machine code");
        }
        sizes::check_count(self.kernels.len())
    }
}

pub fn is_binary(head: &[u8]) -> bool {
    // ELF, an archive and a thin one, a fatbin, and COFF objects for x86-64 and Arm, plain and big.
    let starts: [&[u8]; 7] =
        [b"\x7fELF", b"!<arch>\n", b"!<thin>\n", &fatbin::START[..4], b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff"];
    starts.iter().any(|start| head.starts_with(start)) || head.starts_with(b"MZ") && head.contains(&0)
}

struct Search<'a> {
    wanted: &'a Wanted<'a>,
    member: Member,
    allowance: Allowance,
    awaits_link: bool,
    /// Of the bundle at hand.
    seen: Seen,
    relocatable: Vec<nvocc_core::Module>,
    found: Found,
}

/// `dir` is where a thin archive's members are.
pub fn read(bytes: &[u8], dir: Option<&Path>, wanted: &Wanted<'_>) -> Result<Found> {
    let mut search = Search {
        wanted,
        member: None,
        allowance: Allowance::of(bytes),
        awaits_link: false,
        seen: Seen::default(),
        relocatable: Vec::new(),
        found: Found::default(),
    };
    if bytes.starts_with(b"!<") {
        search.archive(bytes, dir.unwrap_or(Path::new("")))?;
    } else {
        search.file(bytes)?;
    }
    search.add_ptx_of_links();
    let mut found = search.found;
    // A program or shared library keeps the input of its device link beside the result.
    let is_program = bytes.starts_with(b"\x7fELF") && matches!(cubin::integer(bytes, 16, 2), Some(2 | 3));
    if search.awaits_link && (!is_program || found.kernels.is_empty() && found.other_archs.is_empty()) {
        let message = "it holds code for link-time optimization, which has no figures before the device link; check the linked file";
        return Err(error!("{message}").of_kind(ErrorKind::AwaitsLink));
    }
    // A linked library keeps its relocatable input too.
    let is_linked = |kernel: &Figures| kernel.doubt != Some(Doubt::BeforeLink);
    let linked = found.kernels.iter().filter(|(_, kernel)| is_linked(kernel));
    let linked: HashSet<_> = linked.map(|(_, kernel)| (kernel.symbol.clone(), kernel.arch)).collect();
    found.kernels.retain(|(_, kernel)| is_linked(kernel) || !linked.contains(&(kernel.symbol.clone(), kernel.arch)));
    Ok(found)
}

/// Those of all the kernels in a program or library, as this GPU would find them.
pub fn symbols(bytes: &[u8], gpu: Arch) -> Result<Vec<String>> {
    let (mut symbols, mut allowance) = (Vec::new(), Allowance::of(bytes));
    for bundle in Contents::of(bytes)?.into_bundles(&mut allowance)? {
        if let Some(image) = bundle.image_for(gpu).or(bundle.images.first()) {
            symbols.extend(super::image::symbols(&allowance.unpack(image)?));
        }
    }
    Ok(symbols)
}

/// A file cut between two fatbins would otherwise pass with kernels missing.
fn check_whole(bytes: &[u8]) -> std::result::Result<(), String> {
    let number = |at, size| cubin::integer(bytes, at, size);
    let mut end = 0;
    if bytes.starts_with(b"\x7fELF\x02\x01") {
        end = number(0x28, 8).zip(number(0x3c, 2)).map_or(u64::MAX, |(table, count)| table.saturating_add(count * 64));
    } else if bytes.starts_with(&fatbin::START[..4]) && !bytes.starts_with(fatbin::START) {
        return Err("it is a fatbin of a version that is not known, or cut short".to_owned());
    }
    if end > bytes.len() as u64 { Err("the file is cut short or damaged".to_owned()) } else { Ok(()) }
}

impl Search<'_> {
    fn archive(&mut self, bytes: &[u8], dir: &Path) -> Result<()> {
        let damaged = |problem| error!("the archive is cut short or damaged: {problem}");
        for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let name = text::lossy(member.name());
            let content = match member.is_thin() {
                true => Cow::Owned(files::read(&dir.join(&name), files::MAX_DATA_BYTES)?),
                false => Cow::Borrowed(member.data(bytes).map_err(damaged)?),
            };
            self.member = Some(name);
            self.file(&content)?;
        }
        Ok(())
    }

    fn file(&mut self, bytes: &[u8]) -> Result<()> {
        if cubin::is_cubin(bytes) {
            return self.bare_cubin(bytes);
        }
        if ptx::is_ptx(bytes) {
            let target = ptx::parse(bytes)?.target.ok_or_else(|| error!("a PTX member has no .target"))?;
            return self.bundle(&Bundle { images: vec![Image::plain(Code::Ptx, target, bytes)], is_loose: false });
        }
        check_whole(bytes)?;
        let mut contents = Contents::of(bytes)?;
        if contents.has_fragments {
            self.found.with_fragments.insert(self.member.clone());
        }
        for input in std::mem::take(&mut contents.link_inputs).iter().filter(|own| own.of(Code::Ptx).next().is_some()) {
            self.seen.is_relocatable = true;
            self.add_module(input)?;
        }
        for bundle in contents.into_bundles(&mut self.allowance)? {
            self.bundle(&bundle)?;
        }
        Ok(())
    }

    fn is_wanted(&self, arch: Arch) -> bool {
        self.wanted.only.is_empty() || super::selects(self.wanted.only, Some(arch))
    }

    fn bare_cubin(&mut self, bytes: &[u8]) -> Result<()> {
        let cubin = cubin::parse(bytes)?;
        let module = nvocc_core::Module { product: self.member.clone(), ..cubin.module("") };
        self.found.loadable.extend((!module.kernels.is_empty()).then_some(module));
        if self.is_wanted(cubin.arch) {
            return self.add(cubin.kernels, bytes, cubin.arch);
        }
        self.found.other_archs.extend((!cubin.kernels.is_empty()).then_some(cubin.arch));
        Ok(())
    }

    fn bundle(&mut self, bundle: &Bundle<'_>) -> Result<()> {
        self.read_wanted(bundle)?;
        self.add_module(bundle)
    }

    /// Unpacks one more image if those that were wanted do not show its kernels, or the toolkit of its cubins.
    fn add_module(&mut self, bundle: &Bundle<'_>) -> Result<()> {
        let newest = |code| bundle.of(code).max_by_key(|image| image.arch);
        if let Some(image) = newest(Code::Cubin) {
            if !self.seen.has_cubin() {
                let cubin = cubin::parse(&self.allowance.unpack(image)?)?;
                self.seen.add_cubin(&cubin, &[]);
            }
        } else if let Some(image) = newest(Code::Ptx).filter(|_| !self.seen.has_kernels())
            && let Ok(parsed) = ptx::parse(&self.allowance.unpack(image)?)
        {
            self.seen.add_ptx(&parsed, &[]);
        }
        let seen = std::mem::take(&mut self.seen);
        let awaits_link = seen.is_relocatable || bundle.of(Code::ForLink).next().is_some();
        // What cannot be read may run on any GPU.
        let has_unknown = bundle.images.iter().any(|image| matches!(image.code, Code::Unknown(_) | Code::Tile));
        if seen.has_kernels() && !has_unknown {
            let modules = if awaits_link { &mut self.relocatable } else { &mut self.found.loadable };
            modules.push(seen.into_module(bundle, self.member.clone()));
        }
        Ok(())
    }

    fn add_ptx_of_links(&mut self) {
        for module in &mut self.found.loadable {
            let Some(image) = loadable::ptx_to_link(module, &self.relocatable) else { continue };
            for &gpu in self.wanted.only.iter().filter(|gpu| !module.runs_on(**gpu) && image.runs_on(**gpu)) {
                extend_unique(&mut self.found.unread, [(module.product.clone(), Reason::LinkedByDriver(gpu))]);
            }
            module.images.push(image);
        }
    }

    fn read_wanted(&mut self, bundle: &Bundle<'_>) -> Result<()> {
        let Wanted { only, also, .. } = *self.wanted;
        self.found.has_alternatives |=
            bundle.is_loose && bundle.of(Code::Ptx).count() > 1 && only.len() + also.len() > 0;
        for image in bundle.of(Code::Cubin) {
            if self.is_wanted(image.arch) {
                self.add_image(image, None)?;
            }
        }
        self.note_unread(bundle);
        let Some(sample) = bundle.of(Code::Cubin).chain(bundle.of(Code::Ptx)).next() else {
            self.awaits_link |= bundle.of(Code::ForLink).next().is_some();
            return Ok(());
        };
        let mut served: Vec<Arch> = bundle.of(Code::Cubin).map(|image| image.arch.base()).collect();
        // Like a PTX file, loose PTX is judged on its own target only where the config names none that runs it.
        let config_decides = bundle.is_loose && also.iter().any(|gpu| bundle.image_for(*gpu).is_some());
        if served.is_empty() && only.is_empty() && !config_decides {
            for image in bundle.of(Code::Ptx) {
                self.add_ptx(image, Vec::new(), !bundle.is_loose)?;
                served.push(image.arch.base());
            }
        }
        let mut unserved = if only.is_empty() { also } else { only }.to_vec();
        unserved.retain(|arch| !served.contains(&arch.base()));
        if unserved.is_empty() {
            return Ok(());
        }
        let own_archs = || bundle.images.iter().map(|image| image.arch).filter(|_| !only.is_empty());
        if !self.has_finished_kernels(sample)? {
            self.found.other_archs.extend(own_archs());
            return Ok(());
        }
        for gpu in unserved {
            match bundle.image_for(gpu) {
                Some(image) if image.code == Code::Cubin => self.add_image(image, Some(gpu))?,
                Some(image) => self.add_ptx(image, vec![gpu], !only.is_empty() && !bundle.is_loose)?,
                None => self.found.other_archs.extend(own_archs()),
            }
        }
        Ok(())
    }

    fn note_unread(&mut self, bundle: &Bundle<'_>) {
        for image in &bundle.images {
            let reason = match image.code {
                Code::Unknown(kind) => Reason::UnknownEntry(kind),
                Code::Tile if bundle.of(Code::Cubin).next().is_none() => Reason::TileCode(image.arch),
                _ => continue,
            };
            extend_unique(&mut self.found.unread, [(self.member.clone(), reason)]);
        }
    }

    /// Relocatable code never runs as it is, on any architecture.
    fn has_finished_kernels(&mut self, image: &Image<'_>) -> Result<bool> {
        let content = self.allowance.unpack(image)?;
        if image.code == Code::Ptx {
            return Ok(text::contains(&content, ".entry"));
        }
        Ok(cubin::parse(&content)?.kernels.iter().any(|kernel| kernel.doubt != Some(Doubt::BeforeLink)))
    }

    fn add_ptx(&mut self, image: &Image<'_>, archs: Vec<Arch>, is_required: bool) -> Result<()> {
        let blob = artifact::clean_ptx(&self.allowance.unpack(image)?);
        let parsed = ptx::parse(&blob.bytes);
        if let Ok(parsed) = &parsed {
            self.seen.add_ptx(parsed, &archs);
        }
        if text::contains(&blob.bytes, ".entry") {
            self.found.modules.push(Module { member: self.member.clone(), blob, parsed, archs, is_required });
        }
        self.found.check_limits()
    }

    /// `gpu` is the architecture to judge it on, if not its own.
    fn add_image(&mut self, image: &Image<'_>, gpu: Option<Arch>) -> Result<()> {
        let content = self.allowance.unpack(image)?;
        let cubin = cubin::parse(&content)?;
        // The fatbin can know of a suffix that the cubin does not show.
        let own = if image.arch.base() == cubin.arch { image.arch } else { cubin.arch };
        self.seen.add_cubin(&cubin, &[gpu.unwrap_or(own)]);
        self.add(cubin.kernels, &content, gpu.unwrap_or(own))
    }

    fn add(&mut self, kernels: Vec<Figures>, cubin: &[u8], arch: Arch) -> Result<()> {
        if self.wanted.keeps_cubins && !kernels.is_empty() {
            self.found.cubins.push((arch, cubin.to_vec()));
        }
        self.found
            .kernels
            .extend(kernels.into_iter().map(|kernel| (self.member.clone(), Figures { arch: Some(arch), ..kernel })));
        self.found.check_limits()
    }
}
