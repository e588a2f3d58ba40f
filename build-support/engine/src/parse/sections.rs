//! The sections and symbols of a cubin, which is a 64-bit ELF file.

use nvocc_core::names::MAX_NAME_BYTES;
use nvocc_core::text::find;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Sym64};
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
        let length = find(rest, b"\0").filter(|length| *length <= MAX_NAME_BYTES)?;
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

    pub fn symbols(&self) -> Option<(&'a [Sym64<LE>], Strings<'a>)> {
        let table = self.sections.iter().find(|section| section.kind == elf::SHT_SYMTAB)?;
        let names = Strings::new(self.sections.get(table.link as usize)?.data);
        Some((object::pod::slice_from_all_bytes(table.data).ok()?, names))
    }
}
