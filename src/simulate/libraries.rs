//! Has a program load the stand-in in place of each of CUDA's libraries.
//!
//! For each there is a facade: a library of that name with no code, which needs the stand-in. The loader takes a
//! library that it has already loaded for any of the same name, so preloaded facades win over every search path.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_engine::{env, files};
use object::read::elf::{Dyn, ElfFile64};
use object::write::elf::{FileHeader, ProgramHeader, Verdef, Writer};
use object::{Endianness, elf};

use crate::{Result, error, trace};

const STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libnvocc_cuda.so"));
/// The newest of each comes first.
const NAMES: [&str; 8] = [
    "libcuda.so.1",
    "libcudart.so.13",
    "libcudart.so.12",
    "libcublas.so.13",
    "libcublas.so.12",
    "libcublasLt.so.13",
    "libcublasLt.so.12",
    "libcurand.so.10",
];
const LARGEST_PAGE: u64 = 64 << 10;

/// `dir` must outlive the run, as a server that the program starts may. `toolkit_dir` has NVRTC.
pub fn preload(command: &mut Command, dir: &Path, toolkit_dir: Option<PathBuf>) -> Result<()> {
    let stand_in = dir.join("libnvocc_cuda.so");
    files::write(&stand_in, STAND_IN)?;
    let mut preloaded = Vec::new();
    for name in NAMES {
        // Under its own name, a linker would take it for the real one, and miss that one's symbols.
        let path = dir.join(format!("facade-{name}"));
        let bytes = facade(name, &stand_in).map_err(|problem| error!("cannot make {}: {problem}", path.display()))?;
        files::write(&path, &bytes)?;
        // A program may also open it without a version, or look for the driver's file.
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        for link in [stem, NAMES[0]].map(|name| dir.join(name)).iter().filter(|link| !link.is_symlink()) {
            files::link(&path, link)?;
        }
        // The list has no escapes. A bare name is looked for in LD_LIBRARY_PATH.
        preloaded.push(if path.to_string_lossy().contains(' ') { format!("facade-{name}").into() } else { path });
    }
    trace::check_loads(&stand_in, "NVOCC_CACHE_DIR or CARGO_TARGET_DIR")?;

    let join = |paths: Vec<PathBuf>| -> Result<OsString> {
        std::env::join_paths(paths).map_err(|problem| error!("cannot pass on {}: {problem}", dir.display()))
    };
    let searched = [dir.to_owned()].into_iter().chain(env::paths("LD_LIBRARY_PATH")).chain(toolkit_dir).collect();
    command
        .env("LD_LIBRARY_PATH", join(searched)?)
        .env("LD_PRELOAD", join([env::paths("LD_PRELOAD"), preloaded].concat())?);
    // AddressSanitizer refuses to start unless it is the first library.
    let others = env::unwatched("ASAN_OPTIONS").unwrap_or_default();
    command.env("ASAN_OPTIONS", format!("verify_asan_link_order=0:{others}"));
    Ok(())
}

/// NVIDIA gives the symbols of a library its name as their version, which the loader wants to find defined.
fn facade(name: &str, stand_in: &Path) -> object::write::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    let own = writer.add_dynamic_string(name.as_bytes());
    let needed = writer.add_dynamic_string(stand_in.as_os_str().as_encoded_bytes());
    writer.reserve_file_header();
    writer.reserve_program_headers(3);
    writer.reserve_null_dynamic_symbol_index();
    let tables = [
        (elf::DT_HASH, writer.reserve_hash(1, 1)),
        (elf::DT_SYMTAB, writer.reserve_dynsym()),
        (elf::DT_STRTAB, writer.reserve_dynstr()),
        (elf::DT_STRSZ, writer.dynstr_len()),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>()),
        (elf::DT_VERSYM, writer.reserve_gnu_versym()),
        (elf::DT_VERDEF, writer.reserve_gnu_verdef(1, 1)),
        (elf::DT_VERDEFNUM, 1),
        (elf::DT_NULL, 0),
    ];
    let dynamic = writer.reserve_dynamic(2 + tables.len()) as u64;
    let end = writer.reserved_len() as u64;

    let e_machine = if cfg!(target_arch = "aarch64") { elf::EM_AARCH64 } else { elf::EM_X86_64 };
    writer.write_file_header(&FileHeader {
        os_abi: 0,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine,
        e_entry: 0,
        e_flags: 0,
    })?;
    writer.write_align_program_headers();
    for (p_type, start, p_align) in
        [(elf::PT_LOAD, 0, LARGEST_PAGE), (elf::PT_DYNAMIC, dynamic, 8), (elf::PT_GNU_STACK, end, 8)]
    {
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags: elf::PF_R | elf::PF_W,
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: end - start,
            p_memsz: end - start,
            p_align,
        });
    }
    writer.write_hash(1, 1, |_| None);
    writer.write_null_dynamic_symbol();
    writer.write_dynstr();
    writer.write_null_gnu_versym();
    writer.write_align_gnu_verdef();
    writer.write_gnu_verdef(&Verdef {
        version: elf::VER_DEF_CURRENT,
        flags: elf::VER_FLG_BASE,
        index: elf::VER_NDX_GLOBAL,
        aux_count: 1,
        name: own,
    });
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, own);
    writer.write_dynamic_string(elf::DT_NEEDED, needed);
    tables.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
    Ok(bytes)
}

/// The major release of the shared runtime that this program or library was linked to.
pub fn linked_runtime(path: &Path) -> Option<u32> {
    let cache = object::ReadCache::new(std::fs::File::open(path).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let sections = file.elf_section_table();
    let endian = file.endian();
    let (entries, index) = sections.dynamic(endian, &cache).ok()??;
    let strings = sections.strings(endian, &cache, index).ok()?;
    let needed = entries.iter().filter(|entry| entry.tag32(endian) == Some(elf::DT_NEEDED));
    let mut names = needed.filter_map(|entry| std::str::from_utf8(strings.get(entry.val32(endian)?).ok()?).ok());
    names.find_map(|name| name.strip_prefix("libcudart.so.")?.split('.').next()?.parse().ok())
}
