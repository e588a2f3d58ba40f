//! The device code that lies in one file, and which of it is the same code for different GPUs.

use std::collections::{BTreeSet, HashMap, HashSet};

use memchr::memmem::Finder;
use nvocc_core::Arch;
use nvocc_engine::parse::{cubin, ptx};

use super::{link_input, ptx_text};
use crate::read::allowance::Allowance;
use crate::read::fatbin::{self, Code, Image};
use crate::{Result, error};

/// Images of the same kernels, of which a GPU runs one.
pub struct Bundle<'a> {
    pub images: Vec<Image<'a>>,
    /// They lie in the file one by one, and in no fatbin.
    pub is_loose: bool,
}

impl<'a> Bundle<'a> {
    pub fn of(&self, code: Code) -> impl Iterator<Item = &Image<'a>> {
        self.images.iter().filter(move |image| image.code == code)
    }

    pub fn image_for(&self, gpu: Arch) -> Option<&Image<'a>> {
        fatbin::image_for(&self.images, gpu).ok()
    }

    fn has(&self, image: &Image<'_>) -> bool {
        self.of(image.code).any(|own| own.arch == image.arch)
    }
}

type Symbols = BTreeSet<String>;

#[derive(Default)]
pub struct Contents<'a> {
    fatbins: Vec<Bundle<'a>>,
    /// The relocatable code that a program keeps beside the result of its device link.
    pub link_inputs: Vec<Bundle<'a>>,
    loose: Vec<(Image<'a>, Symbols)>,
    /// A program can hold a constant several times.
    seen: HashSet<&'a [u8]>,
    /// There is PTX of a kernel outside any whole module.
    pub has_fragments: bool,
}

impl<'a> Contents<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self> {
        let (mut contents, fatbins) = (Self::default(), Finder::new(fatbin::START));
        let (mut done, link_input) = (0, link_input::range(bytes).unwrap_or_default());
        for start in fatbins.find_iter(bytes) {
            if start < done || start > 0 && !fatbin::is_plausible(&bytes[start..]) {
                continue;
            }
            contents.add_cubins(&bytes[..start], done)?;
            let (images, length) = fatbin::images(&bytes[start..])
                .ok_or_else(|| error!("the fatbin at byte {start} is cut short or damaged"))?;
            let bundles = if link_input.contains(&start) { &mut contents.link_inputs } else { &mut contents.fatbins };
            bundles.push(Bundle { images, is_loose: false });
            done = start + length;
        }
        contents.add_cubins(bytes, done)?;
        Ok(contents)
    }

    /// Searches from `done` on, where there is no fatbin.
    fn add_cubins(&mut self, bytes: &'a [u8], mut done: usize) -> Result<()> {
        let from = done;
        for start in memchr::memmem::find_iter(&bytes[from..], b"\x7fELF\x02\x01\x01").map(|offset| from + offset) {
            if start < done || !cubin::is_cubin(&bytes[start..]) {
                continue;
            }
            self.add_ptx(&bytes[done..start]);
            let length = cubin::length(&bytes[start..])
                .ok_or_else(|| error!("the cubin at byte {start} is cut short or damaged"))?;
            done = start + length;
            let cubin = cubin::parse(&bytes[start..done])?;
            let symbols = cubin.kernels.into_iter().map(|kernel| kernel.symbol).collect();
            self.add_loose(Code::Cubin, cubin.arch, &bytes[start..done], symbols);
        }
        self.add_ptx(&bytes[done..]);
        Ok(())
    }

    fn add_ptx(&mut self, bytes: &'a [u8]) {
        let mut done = 0;
        for (range, target) in ptx_text::modules(bytes) {
            let Ok(module) = ptx::parse(&bytes[range.clone()]) else { continue };
            self.has_fragments |= ptx_text::has_fragment(&bytes[done..range.start]);
            done = range.end;
            let symbols = module.entries.into_iter().map(|entry| entry.symbol).collect();
            self.add_loose(Code::Ptx, target, &bytes[range], symbols);
        }
        self.has_fragments |= ptx_text::has_fragment(&bytes[done..]);
    }

    fn add_loose(&mut self, code: Code, arch: Arch, bytes: &'a [u8], symbols: Symbols) {
        if !symbols.is_empty() && self.seen.insert(bytes) {
            self.loose.push((Image::plain(code, arch, bytes), symbols));
        }
    }

    /// A program that embeds the same kernels for several GPUs is taken to choose among them as the driver would.
    pub fn into_bundles(self, allowance: &mut Allowance) -> Result<Vec<Bundle<'a>>> {
        let mut bundles = self.fatbins;
        let mut by_symbols: HashMap<Symbols, usize> = HashMap::new();
        if self.loose.iter().any(|(image, _)| image.code == Code::Ptx) {
            for (index, bundle) in bundles.iter().enumerate() {
                let Some(image) = bundle.of(Code::Cubin).next() else { continue };
                let kernels = cubin::parse(&allowance.unpack(image)?)?.kernels;
                by_symbols.insert(kernels.into_iter().map(|kernel| kernel.symbol).collect(), index);
            }
        }
        for (image, symbols) in self.loose {
            match by_symbols.get(&symbols).map(|index| &mut bundles[*index]) {
                Some(bundle) if !bundle.has(&image) => bundle.images.push(image),
                // A fatbin's own PTX, kept beside it as text.
                Some(bundle) if !bundle.is_loose && image.code == Code::Ptx => {}
                _ => {
                    by_symbols.insert(symbols, bundles.len());
                    bundles.push(Bundle { images: vec![image], is_loose: true });
                }
            }
        }
        Ok(bundles)
    }
}
