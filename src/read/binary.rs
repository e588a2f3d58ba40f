//! Finds the cubins and fatbins in any binary file.
//!
//! It searches for their magic numbers rather than for sections, because Rust programs embed them as plain data.

use std::collections::{BTreeSet, HashSet};

use memchr::memmem::Finder;

use super::fatbin::{self, Code, Image};
use crate::engine::model::Arch;
use crate::engine::parse::cubin::{self, NOT_LINKED};
use crate::engine::report::Kernel;
use crate::engine::text;

/// All images of a file together may unpack to this, plus `MAX_EXPANSION` times the file's size.
const UNPACK_ALLOWANCE: u64 = 1 << 30;
const MAX_EXPANSION: u64 = 100;
const MAX_KERNELS: usize = 1_000_000;

pub const AWAITS_LINK: &str =
    "it holds code for link-time optimization, which has no figures before the device link; check the linked file";

#[derive(Default)]
pub struct Found {
    pub kernels: Vec<Kernel>,
    pub cubins: Vec<(Arch, Vec<u8>)>,
    /// Modules with kernels, from fatbins that hold no machine code.
    pub only_as_ptx: Vec<Vec<u8>>,
    /// What the filter left out.
    pub other_archs: BTreeSet<Arch>,
}

pub fn is_binary(head: &[u8]) -> bool {
    // ELF, an archive, a fatbin, and COFF objects for x86-64 and Arm, plain and big.
    let starts: [&[u8]; 6] = [b"\x7fELF", b"!<arch>\n", &fatbin::START[..4], b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff"];
    starts.iter().any(|start| head.starts_with(start)) || head.starts_with(b"MZ") && head.contains(&0)
}

struct Search<'a> {
    wanted: &'a [Arch],
    keep_cubins: bool,
    allowance: u64,
    awaits_link: bool,
    found: Found,
}

/// An empty `wanted` takes every architecture.
pub fn read(bytes: &[u8], wanted: &[Arch], keep_cubins: bool) -> Result<Found, String> {
    let mut search = Search {
        wanted,
        keep_cubins,
        allowance: UNPACK_ALLOWANCE + bytes.len() as u64 * MAX_EXPANSION,
        awaits_link: false,
        found: Found::default(),
    };
    if cubin::is_cubin(bytes) {
        search.cubin(bytes, None)?;
        return Ok(search.found);
    }
    check_whole(bytes)?;
    let (fatbins, elves) = (Finder::new(fatbin::START), Finder::new(b"\x7fELF\x02\x01\x01"));
    let mut at = 0;
    while at < bytes.len() {
        let next = fatbins.find(&bytes[at..]).map_or(bytes.len(), |offset| at + offset);
        while let Some(start) = elves.find(&bytes[at..next]).map(|offset| at + offset) {
            at = start + 1;
            if cubin::is_cubin(&bytes[start..]) {
                let length = cubin::length(&bytes[start..next])
                    .ok_or_else(|| format!("the cubin at byte {start} is cut short or damaged"))?;
                search.cubin(&bytes[start..start + length], None)?;
                at = start + length.max(1);
            }
        }
        at = next + 1;
        if next == 0 || next < bytes.len() && fatbin::is_plausible(&bytes[next..]) {
            let (images, length) = fatbin::images(&bytes[next..])
                .ok_or_else(|| format!("the fatbin at byte {next} is cut short or damaged"))?;
            search.fatbin(&images)?;
            at = next + length;
        }
    }
    let mut found = search.found;
    // A program or shared library keeps the input of its device link beside the result.
    let is_program = bytes.starts_with(b"\x7fELF") && matches!(cubin::integer(bytes, 16, 2), Some(2 | 3));
    if search.awaits_link && (!is_program || found.kernels.is_empty() && found.other_archs.is_empty()) {
        return Err(AWAITS_LINK.to_owned());
    }
    // A linked library keeps its relocatable input too.
    let is_linked = |kernel: &Kernel| kernel.unreliable.as_deref() != Some(NOT_LINKED);
    let linked: HashSet<_> = found
        .kernels
        .iter()
        .filter(|kernel| is_linked(kernel))
        .map(|kernel| (kernel.symbol.clone(), kernel.arch))
        .collect();
    found.kernels.retain(|kernel| is_linked(kernel) || !linked.contains(&(kernel.symbol.clone(), kernel.arch)));
    Ok(found)
}

/// A file cut between two fatbins would otherwise pass with kernels missing.
fn check_whole(bytes: &[u8]) -> Result<(), String> {
    let number = |at, size| cubin::integer(bytes, at, size);
    let mut end = 0;
    if bytes.starts_with(b"\x7fELF\x02\x01") {
        end = number(0x28, 8).zip(number(0x3c, 2)).map_or(u64::MAX, |(table, count)| table.saturating_add(count * 64));
    } else if bytes.starts_with(b"!<arch>\n") {
        end = 8;
        while end + 1 < bytes.len() as u64 {
            let size = cubin::slice(bytes, end + 48, 10)
                .and_then(|digits| std::str::from_utf8(digits).ok()?.trim().parse::<u64>().ok());
            end = size.map_or(u64::MAX - 1, |size| (end + 60 + size).next_multiple_of(2));
        }
        end -= 1;
    } else if bytes.starts_with(&fatbin::START[..4]) && !bytes.starts_with(fatbin::START) {
        return Err("it is a fatbin of a version that is not known, or cut short".to_owned());
    }
    if end > bytes.len() as u64 { Err("the file is cut short or damaged".to_owned()) } else { Ok(()) }
}

impl Search<'_> {
    fn takes(&mut self, arch: Arch) -> bool {
        let takes = self.wanted.is_empty() || super::selects(self.wanted, Some(arch));
        self.found.other_archs.extend((!takes).then_some(arch));
        takes
    }

    fn unpack<'i>(&mut self, image: &Image<'i>) -> Result<std::borrow::Cow<'i, [u8]>, String> {
        let content = image.content()?;
        self.allowance = self
            .allowance
            .checked_sub(image.size)
            .ok_or_else(|| format!("its images unpack to more than 1 GiB plus {MAX_EXPANSION} times its size"))?;
        Ok(content)
    }

    fn fatbin(&mut self, images: &[Image<'_>]) -> Result<(), String> {
        let of = |code| images.iter().filter(move |image| image.code == code);
        for image in of(Code::Cubin) {
            if self.takes(image.arch) {
                let content = self.unpack(image)?;
                self.cubin(&content, Some(image.arch))?;
            }
        }
        if of(Code::Cubin).next().is_some() {
            return Ok(());
        }
        let runs = |image: &&Image<'_>| {
            self.wanted.is_empty() || self.wanted.iter().any(|arch| image.arch.assembled_for(*arch).is_some())
        };
        match of(Code::Ptx).filter(runs).max_by_key(|image| image.arch) {
            Some(image) => {
                let content = self.unpack(image)?;
                if self.found.only_as_ptx.iter().map(Vec::len).sum::<usize>() + content.len()
                    > UNPACK_ALLOWANCE as usize
                {
                    return Err("it holds more than the limit of 1 GiB of PTX without machine code".to_owned());
                }
                self.found.only_as_ptx.extend(text::contains(&content, ".entry").then(|| content.into_owned()));
            }
            None if of(Code::Ptx).next().is_none() && !images.is_empty() => {
                self.awaits_link = true;
            }
            None => self.found.other_archs.extend(images.iter().map(|image| image.arch)),
        }
        Ok(())
    }

    fn cubin(&mut self, bytes: &[u8], stated: Option<Arch>) -> Result<(), String> {
        let mut cubin = cubin::parse(bytes)?;
        let arch = stated.filter(|stated| stated.base() == cubin.arch).unwrap_or(cubin.arch);
        if cubin.kernels.is_empty() || !self.takes(arch) {
            return Ok(());
        }
        cubin.kernels.iter_mut().for_each(|kernel| kernel.arch = Some(arch));
        self.found.kernels.append(&mut cubin.kernels);
        self.found.cubins.extend(self.keep_cubins.then(|| (arch, bytes.to_vec())));
        if self.found.kernels.len() > MAX_KERNELS {
            Err(format!("it holds more than the limit of {MAX_KERNELS} kernels"))
        } else {
            Ok(())
        }
    }
}
