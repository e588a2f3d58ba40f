//! A Python wheel: the binaries and the PTX among its members.

use std::io::{Cursor, Read};

use nvocc_core::Reason;
use nvocc_engine::parse::ptx;
use zip::ZipArchive;

use super::allowance::Allowance;
use super::binary::{self, Found, Wanted};
use super::triton::{self, Metadata};
use crate::{Result, error};

/// A member is unpacked in memory.
const MAX_MEMBER_BYTES: u64 = 2 << 30;

/// A member that Triton compiled, with the name and the content of its metadata.
pub type TritonMember = (String, String, Metadata);

struct Wheel<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    allowance: Allowance,
}

fn damaged(problem: impl std::fmt::Display) -> crate::Error {
    error!("the wheel is cut short or damaged: {problem}")
}

pub fn read(bytes: &[u8], wanted: &Wanted<'_>) -> Result<(Found, Vec<TritonMember>)> {
    let archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let names: std::result::Result<Vec<String>, _> = archive.file_names().map(|name| name.map(String::from)).collect();
    let mut wheel = Wheel { archive, allowance: Allowance::of(bytes) };
    let (mut found, mut of_triton) = (Found::default(), Vec::new());
    for (index, name) in names.map_err(damaged)?.into_iter().enumerate() {
        let head = wheel.unpack(index, super::HEAD_BYTES)?;
        if !binary::is_binary(&head) && !ptx::is_ptx(&head) {
            continue;
        }
        let metadata = wheel.metadata(&name)?;
        if metadata.is_some() && triton::cubin_of(&name).is_some_and(|cubin| wheel.index(&cubin).is_some()) {
            found.unread.push((Some(name), Reason::Duplicate));
            continue;
        }
        let content = wheel.unpack(index, MAX_MEMBER_BYTES + 1)?;
        let own = if content.len() as u64 > MAX_MEMBER_BYTES {
            Err(error!("it is larger than the limit of {} GiB", MAX_MEMBER_BYTES >> 30))
        } else if content.starts_with(b"!<thin>") {
            Err(error!("it is a thin archive, whose members lie outside the wheel"))
        } else {
            binary::read(&content, None, wanted)
        };
        // A wheel holds many parties' files, and one that cannot be read must not hide the others.
        match own {
            Ok(own) => found.add_member(&name, own)?,
            Err(problem) => found.unread.push((Some(name.clone()), Reason::Failed(problem.to_string()))),
        }
        of_triton.extend(metadata.map(|(file, metadata)| (name, file, metadata)));
    }
    found.modules.iter_mut().for_each(|module| module.is_required = false);
    Ok((found, of_triton))
}

impl Wheel<'_> {
    fn index(&self, name: &str) -> Option<usize> {
        self.archive.index_for_name(name)
    }

    /// At most `limit` bytes of a member, whatever size it claims.
    fn unpack(&mut self, index: usize, limit: u64) -> Result<Vec<u8>> {
        let (member, mut content) = (self.archive.by_index(index).map_err(damaged)?, Vec::new());
        member.take(limit.min(self.allowance.left() + 1)).read_to_end(&mut content).map_err(damaged)?;
        self.allowance.spend(content.len() as u64)?;
        Ok(content)
    }

    fn metadata(&mut self, member: &str) -> Result<Option<(String, Metadata)>> {
        let Some(file) = triton::metadata_of(member) else { return Ok(None) };
        let Some(index) = self.index(&file) else { return Ok(None) };
        let metadata = Metadata::parse(&self.unpack(index, triton::MAX_BYTES)?, &file)?;
        Ok(metadata.map(|metadata| (file, metadata)))
    }
}
