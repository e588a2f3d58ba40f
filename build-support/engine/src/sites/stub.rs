//! Reads which kernels cicc's stub file registers, and writes the table that takes the file's place.

use nvocc_core::text;

use crate::parse::cpp::tokens::expression_end;

/// The label of the table in the assembly.
pub const TABLE: &str = "nvocc_kernels";

pub struct Stub {
    /// The device symbol of each row of the table.
    pub symbols: Vec<String>,
    /// C++ that lists each kernel's host function, so that the assembly shows its host symbol.
    pub table: Vec<u8>,
}

pub fn read(stub: &[u8]) -> Result<Stub, String> {
    let head =
        text::find(stub, b"static void __nv_cudaEntityRegisterCallback").ok_or("nvcc's stub registers nothing")?;
    // The head declares the names by which the registration knows lambdas and other local types.
    let stays = |line: &&[u8]| !line.starts_with(b"#") && !text::contains(line, "__device_stub_");
    let mut table = Vec::from_iter(stub[..head].split_inclusive(|byte| *byte == b'\n').filter(stays)).concat();

    let mut symbols = Vec::new();
    table.extend_from_slice(format!("void (*{TABLE}[])() = {{\n").as_bytes());
    for arguments in calls(stub, "__cudaRegisterEntry(")? {
        let (function, symbol) = entry(arguments).ok_or("nvcc's stub registers a kernel in an unknown way")?;
        table.extend_from_slice(&[b"(void (*)())", function, b",\n"].concat());
        symbols.push(text::lossy(symbol));
    }

    // The runtime sets a managed variable's pointer. Unless its address is taken, the optimizer takes it for null.
    table.extend_from_slice(b"0};\nconst volatile void *nvocc_managed[] = {\n");
    for arguments in calls(stub, "__cudaRegisterManagedVariable(")? {
        let variable = managed(arguments).ok_or("nvcc's stub registers a managed variable in an unknown way")?;
        table.extend_from_slice(&[b"&", variable, b",\n"].concat());
    }
    table.extend_from_slice(b"0};\n");
    Ok(Stub { symbols, table })
}

/// The arguments of each call that starts with `opening`.
fn calls<'a>(stub: &'a [u8], opening: &str) -> Result<Vec<&'a [u8]>, String> {
    let mut calls = Vec::new();
    let mut done = 0;
    while let Some(at) = text::find_from(stub, done, opening) {
        let start = at + opening.len();
        done = expression_end(stub, start).ok_or("nvcc's stub is cut short")?;
        calls.push(&stub[start..done]);
    }
    Ok(calls)
}

/// Splits `handle, (function), symbol, limit`.
fn entry(arguments: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = text::find_from(arguments, 0, "(")?;
    let end = expression_end(arguments, start + 1)? + 1;
    let rest = arguments[end..].strip_prefix(b",")?;
    Some((&arguments[start..end], rest[..text::find_from(rest, 0, ",")?].trim_ascii()))
}

/// The name in `handle, __shadow_var(symbol, name), ...`.
fn managed(arguments: &[u8]) -> Option<&[u8]> {
    let start = text::find_from(arguments, text::find_from(arguments, 0, "(")?, ",")? + 1;
    Some(&arguments[start..expression_end(arguments, start)?])
}
