//! The sections and symbols of a cubin, which is a 64-bit ELF file.

use std::collections::HashMap;

use nvocc_core::text::find;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Rel64, Rela64, Sym64};
use object::pod::slice_from_all_bytes;
use object::read::elf::{FileHeader, SectionHeader};

pub struct Elf<'a> {
    bytes: &'a [u8],
    pub header: &'a FileHeader64<LE>,
    pub sections: Vec<Section<'a>>,
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub name: &'a str,
    kind: u32,
    pub flags: u64,
    pub size: u64,
    link: u32,
    pub info: u64,
    pub data: &'a [u8],
}

/// An address that the driver fills in.
pub struct Relocation {
    pub offset: u64,
    pub kind: u64,
    pub symbol: usize,
    pub addend: u64,
}

/// Names may overlap in a string table, so a small file could otherwise hold gigabytes of them.
pub struct Strings<'a> {
    table: &'a [u8],
    allowance: usize,
}

impl<'a> Strings<'a> {
    fn new(table: &'a [u8]) -> Self {
        Self { table, allowance: table.len().saturating_mul(16) }
    }

    pub fn at(&mut self, offset: u32) -> Option<&'a str> {
        let rest = self.table.get(offset as usize..)?;
        let length = find(rest, b"\0")?;
        self.allowance = self.allowance.checked_sub(length)?;
        std::str::from_utf8(&rest[..length]).ok()
    }
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = FileHeader64::<LE>::parse(bytes).ok()?;
        let headers = header.section_headers(LE, bytes).ok()?;
        let names = headers.get(header.shstrndx(LE, bytes).ok()? as usize)?;
        let mut names = Strings::new(names.data(LE, bytes).ok()?);
        let mut sections = Vec::new();
        for section in headers {
            let name = names.at(section.sh_name(LE))?;
            let kind = section.sh_type(LE);
            let data = section.data(LE, bytes).ok();
            // Shared and local memory have sizes, and no bytes in the file.
            let holds_figures = kind == elf::SHT_SYMTAB || name.starts_with(".nv.info");
            sections.push(Section {
                name,
                kind,
                flags: section.sh_flags(LE),
                size: section.sh_size(LE),
                link: section.sh_link(LE),
                info: section.sh_info(LE).into(),
                data: if holds_figures { data? } else { data.unwrap_or_default() },
            });
        }
        Some(Self { bytes, header, sections })
    }

    /// A cubin ends with its tables of sections and segments.
    pub fn length(&self) -> Option<usize> {
        let header = self.header;
        let end = |start: u64, size: u16, count: u64| start.checked_add(u64::from(size) * count);
        let sections = end(header.e_shoff(LE), header.e_shentsize(LE), self.sections.len() as u64)?;
        let segments = end(header.e_phoff(LE), header.e_phentsize(LE), header.e_phnum(LE).into())?;
        usize::try_from(sections.max(segments)).ok().filter(|end| *end <= self.bytes.len())
    }

    /// By the section that they apply to, in its order.
    pub fn relocations(&self) -> Option<HashMap<usize, Vec<Relocation>>> {
        let mut found = HashMap::<_, Vec<_>>::new();
        let mut allowance = self.bytes.len();
        for section in self.sections.iter().filter(|section| matches!(section.kind, elf::SHT_REL | elf::SHT_RELA)) {
            allowance = allowance.checked_sub(section.data.len())?;
            let entries: Vec<Rela64<LE>> = match section.kind {
                elf::SHT_REL => {
                    slice_from_all_bytes::<Rel64<LE>>(section.data).ok()?.iter().map(|own| (*own).into()).collect()
                }
                _ => slice_from_all_bytes(section.data).ok()?.to_vec(),
            };
            found.entry(section.info as usize).or_default().extend(entries.iter().map(|entry| Relocation {
                offset: entry.r_offset.get(LE),
                kind: entry.r_type(LE, false).into(),
                symbol: entry.r_sym(LE, false) as usize,
                addend: entry.r_addend.get(LE) as u64,
            }));
        }
        found.values_mut().for_each(|list| list.sort_by_key(|own| (own.offset, own.kind)));
        Some(found)
    }

    pub fn symbols(&self) -> Option<(&'a [Sym64<LE>], Strings<'a>)> {
        let table = self.sections.iter().find(|section| section.kind == elf::SHT_SYMTAB)?;
        let names = Strings::new(self.sections.get(table.link as usize)?.data);
        Some((slice_from_all_bytes(table.data).ok()?, names))
    }
}
