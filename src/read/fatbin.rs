//! The fatbin container: a list of images, each perhaps compressed.

use std::borrow::Cow;
use std::io::Read;

use nvocc_core::model::{self, ImageKind};
use nvocc_core::{Arch, CudaVersion};
use nvocc_engine::files::MAX_DATA_BYTES;
use nvocc_engine::parse::cubin::{integer, slice};
use nvocc_engine::parse::ptx;

/// The magic number, version 1 and the header's size.
pub const START: &[u8] = &[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const HEADER_BYTES: u64 = 16;
const SMALLEST_IMAGE_HEADER: u64 = 48;

/// Under `-concat`, one entry holds several images. Its header lists them, in headers of at least this size.
const CONCATENATED: u64 = 0x100;
const PART_HEADER_BYTES: usize = 64;
const LEGACY_COMPRESSION: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ACCELERATED: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Ptx,
    Cubin,
    /// The input of link-time optimization.
    ForLink,
    /// What the driver compiles for tile kernels.
    Tile,
    /// By its number.
    Unknown(u16),
}

pub struct Image<'a> {
    pub code: Code,
    pub arch: Arch,
    flags: u64,
    /// The major and the minor version that its header gives PTX.
    version: Option<(u64, u64)>,
    stored: &'a [u8],
    /// Of all that is stored, once it is unpacked.
    pub size: u64,
    /// Where in that the image starts, and its length, if there are several.
    part: Option<(u64, u64)>,
}

/// Tells a fatbin from a program that merely holds the magic number.
pub fn is_plausible(bytes: &[u8]) -> bool {
    integer(bytes, 8, 8) == Some(0) || integer(bytes, 18, 2) == Some(0x0101)
}

/// The images of the fatbin that starts `bytes`, and its length.
pub fn images(bytes: &[u8]) -> Option<(Vec<Image<'_>>, usize)> {
    let mut rest = slice(bytes, HEADER_BYTES, integer(bytes, 8, 8)?)?;
    let (length, mut images) = (HEADER_BYTES as usize + rest.len(), Vec::new());
    while !rest.is_empty() {
        let header = slice(rest, 0, integer(rest, 4, 4).filter(|size| *size >= SMALLEST_IMAGE_HEADER)?)?;
        let payload = slice(rest, header.len() as u64, integer(header, 8, 8)?)?;
        let flags = integer(header, 40, 8)?;
        let (stored, size) = match flags & (LZ4 | ZSTD) {
            0 => (payload, payload.len() as u64),
            _ => (slice(payload, 0, integer(header, 16, 4)?)?, integer(header, 56, 8)?),
        };
        let described = |header: &[u8], part| {
            let version = integer(header, 26, 2).zip(integer(header, 24, 2));
            Some(Image { code: code_of(header)?, arch: arch_of(header)?, flags, version, stored, size, part })
        };
        if integer(header, 0, 2)? == CONCATENATED {
            let list = header.get(integer(header, 20, 4)? as usize..)?;
            let parts = slice(list, 8, integer(list, 4, 4)?.checked_sub(8)?)?;
            let size =
                parts.len().checked_div(integer(list, 0, 4)? as usize).filter(|size| *size >= PART_HEADER_BYTES)?;
            for part in parts.chunks_exact(size) {
                images.push(described(part, integer(part, 4, 4).zip(integer(part, 8, 8)))?);
            }
        } else {
            images.push(described(header, None)?);
        }
        rest = &rest[header.len() + payload.len()..];
    }
    Some((images, length))
}

/// The one that the driver takes, if it is new enough.
pub fn image_for<'i, 'a>(images: &'i [Image<'a>], gpu: Arch) -> Result<&'i Image<'a>, model::NoImage> {
    let (loadable, forms): (Vec<_>, Vec<_>) = images.iter().filter_map(|image| Some((image, image.form()?))).unzip();
    model::Image::choose(&forms, gpu, None).map(|index| loadable[index])
}

fn code_of(header: &[u8]) -> Option<Code> {
    Some(match integer(header, 0, 2)? {
        1 => Code::Ptx,
        2 => Code::Cubin,
        8 => Code::ForLink,
        0x80 => Code::Tile,
        kind => Code::Unknown(kind as u16),
    })
}

fn arch_of(header: &[u8]) -> Option<Arch> {
    let flags = integer(header, 40, 8)?;
    let suffix = if flags & FAMILY != 0 { Some('f') } else { (flags & ACCELERATED != 0).then_some('a') };
    Some(Arch::new(integer(header, 28, 4)? as u32, suffix))
}

impl<'a> Image<'a> {
    pub fn plain(code: Code, arch: Arch, content: &'a [u8]) -> Self {
        Self { code, arch, flags: 0, version: None, stored: content, size: content.len() as u64, part: None }
    }

    /// Without the driver that it needs, which only its content shows. `None` for what no driver loads as it is.
    pub fn form(&self) -> Option<model::Image> {
        let kind = match self.code {
            Code::Cubin => ImageKind::MachineCode,
            Code::Ptx => ImageKind::Ptx,
            _ => return None,
        };
        Some(model::Image { kind, arch: self.arch, needs: None })
    }

    /// For PTX: the oldest driver that reads its version.
    pub fn driver_for_ptx(&self) -> Option<CudaVersion> {
        match self.version {
            Some((0, _)) => None,
            Some((major, minor)) => Some(CudaVersion::of_ptx(major as u32, minor as u32)),
            None => ptx::needs(self.stored),
        }
    }

    /// The oldest driver for it, if its content needs this one. Drivers know zstd from 12.4.
    pub fn driver_to_unpack(&self, needs: CudaVersion) -> CudaVersion {
        if self.flags & ZSTD != 0 { needs.max(CudaVersion::new(12, 4)) } else { needs }
    }

    pub fn content(&self) -> Result<Cow<'a, [u8]>, String> {
        let whole = self.unpacked()?;
        let Some((start, length)) = self.part else { return Ok(whole) };
        let part =
            slice(&whole, start, length).ok_or_else(|| format!("an image for {} lies outside its entry", self.arch))?;
        Ok(Cow::Owned(part.to_vec()))
    }

    fn unpacked(&self) -> Result<Cow<'a, [u8]>, String> {
        let damaged =
            |problem: &dyn std::fmt::Display| format!("a compressed image for {} is damaged: {problem}", self.arch);
        if self.flags & LEGACY_COMPRESSION != 0 {
            return Err(
                "an image uses the compression of toolkits older than CUDA 12, which is not supported".to_owned()
            );
        }
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(Cow::Borrowed(self.stored));
        }
        if self.size > MAX_DATA_BYTES {
            let most = MAX_DATA_BYTES >> 20;
            return Err(format!("an image would unpack to {} bytes, above the limit of {most} MiB", self.size));
        }
        let mut content = Vec::new();
        if self.flags & ZSTD != 0 {
            let decoder = ruzstd::decoding::StreamingDecoder::new(self.stored).map_err(|problem| damaged(&problem))?;
            decoder.take(self.size + 1).read_to_end(&mut content).map_err(|problem| damaged(&problem))?;
        } else if self.size <= self.stored.len() as u64 * 256 {
            content =
                lz4_flex::block::decompress(self.stored, self.size as usize).map_err(|problem| damaged(&problem))?;
        }
        if content.len() as u64 == self.size { Ok(Cow::Owned(content)) } else { Err(damaged(&"it has the wrong size")) }
    }
}
