//! One line of ptxas or nvlink output, under whatever prefix a build tool gave it.

use nvocc_core::Arch;
use nvocc_core::text::find;
use serde::{Deserialize, Serialize};

/// A function's stack frame and spills, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub size: u64,
    pub spill_stores: i64,
    pub spill_loads: i64,
}

/// The figures of a `Used ...` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    pub registers: u32,
    pub barriers: Option<u32>,
    pub shared: u64,
    pub local: u64,
    pub constant: Option<u64>,
    pub stack: Option<u64>,
}

#[derive(Debug)]
pub enum Line<'a> {
    ModuleStart,
    Entry(&'a str, Option<Arch>),
    Properties(&'a str),
    Frame(Frame),
    /// `None` when the line is cut or in a form that we do not know.
    Used(Option<Usage>),
    LinkedEntry(&'a str, Option<Arch>),
    LinkedUsed(Option<Usage>, Option<Arch>),
    Spilled(&'a str, Frame),
    /// The size of its frame, from `-warn-lmem-usage`.
    LocalMemory(&'a str, u64),
    UnboundedStack(&'a str),
    TooMuchShared(&'a str, u64, Option<Arch>),
    /// A remark on performance, and the function that it names.
    Note(Option<&'a str>, &'a str),
    Error(&'a str),
}

const QUOTES: [char; 6] = ['\'', '‘', '’', '"', '`', '´'];

/// Whether a raw line may matter; most lines of a build log do not.
pub fn may_matter(line: &[u8]) -> bool {
    if line.starts_with(b"ptxas") {
        return !line.starts_with(b"ptxas info    : Compile time");
    }
    let has = |word: &[u8]| find(line, word).is_some();
    if line.ends_with(b"spill loads") || has(b"ptxas") || has(b"stack") || has(b"unction") {
        return true;
    }
    has(b"nv") && (has(b"nvlink") || has(b"nvcc"))
}

pub fn parse(line: &str) -> Option<Line<'_>> {
    if let Some(frame) = plain_frame(line) {
        return Some(Line::Frame(frame));
    }
    let Some((linker, severity, message)) = split_tool(line).or_else(|| split_jit_linker(line)) else {
        return frame(line).map(Line::Frame);
    };
    let (message, arch) = match message.ends_with(')').then(|| message.rsplit_once("(target: ")).flatten() {
        Some((message, target)) => (message.trim_end(), target.trim_end_matches(')').parse().ok()),
        None => (message, None),
    };
    if severity == "info" {
        if let Some(rest) = message.strip_prefix("Compiling entry function ") {
            let (symbol, rest) = quoted(rest)?;
            let arch = quoted(rest.strip_prefix(" for").unwrap_or(rest)).and_then(|(arch, _)| arch.parse().ok());
            return Some(Line::Entry(symbol, arch));
        }
        if let Some(rest) = message.strip_prefix("Function properties for ") {
            return Some(if linker {
                Line::LinkedEntry(quoted(rest)?.0, arch)
            } else {
                Line::Properties(rest.trim_ascii())
            });
        }
        if let Some(rest) = message.strip_prefix("Used ").or_else(|| message.strip_prefix("used ")) {
            return Some(if linker { Line::LinkedUsed(usage(rest), arch) } else { Line::Used(usage(rest)) });
        }
        if message.starts_with(|c: char| c.is_ascii_digit()) && message.contains("bytes gmem") {
            return (!linker).then_some(Line::ModuleStart);
        }
        if message.starts_with("Compile time") || !message.contains("Performance Loss") {
            return None;
        }
    }
    diagnostic(severity, message, arch)
}

fn diagnostic<'a>(severity: &str, message: &'a str, arch: Option<Arch>) -> Option<Line<'a>> {
    if let Some((_, sizes)) = message.split_once("uses too much shared data (") {
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let used = sizes.split(',').next()?.split(' ').filter_map(hex).fold(0, u64::saturating_add);
        return Some(Line::TooMuchShared(quoted(message)?.0, used, arch));
    }
    if matches!(severity, "error" | "fatal") {
        return Some(Line::Error(message));
    }
    if message.starts_with("Registers are spilled") {
        let (symbol, rest) = quoted(message)?;
        let spills = Frame {
            size: 0,
            spill_stores: before(rest, " bytes spill stores")?,
            spill_loads: before(rest, " bytes spill loads")?,
        };
        return Some(Line::Spilled(symbol, spills));
    }
    if message.starts_with("Local memory used") {
        let (symbol, rest) = quoted(message)?;
        return Some(Line::LocalMemory(symbol, before(rest, " bytes")?));
    }
    if message.contains("cannot be statically determined") {
        return Some(Line::UnboundedStack(quoted(message)?.0));
    }
    let symbol = ["function ", "entry ", "kernel "].iter().find_map(|lead| {
        let rest = message.rsplit_once(lead)?.1;
        if rest.starts_with(QUOTES) {
            Some(quoted(rest)?.0)
        } else if *lead == "entry " {
            rest.split(' ').next()
        } else {
            None
        }
    });
    let matters = symbol.is_some() || message.contains("Performance Loss") || message.contains("ignored");
    matters.then_some(Line::Note(symbol, message))
}

/// Splits `ptxas info    : message`, also with `file, line 9;` before the severity.
fn split_tool(line: &str) -> Option<(bool, &str, &str)> {
    if let Some(message) = line.strip_prefix("ptxas info    :") {
        return Some((false, "info", message.trim_ascii()));
    }
    let mut from = 0;
    loop {
        let rest = &line.as_bytes()[from..];
        let (linker, end) = match find(rest, b"ptxas") {
            Some(at) => (false, at + "ptxas".len()),
            None => (true, find(rest, b"nvlink")? + "nvlink".len()),
        };
        from += end;
        let mut rest = line[from..].trim_start_matches(".exe").trim_start();
        if !rest.starts_with("info") {
            let end = rest.get(..rest.len().min(4096)).and_then(|near| near.find("; "));
            rest = end.filter(|at| rest[..*at].contains(", line ")).map_or(rest, |at| &rest[at + 2..]);
        }
        for severity in ["info", "warning", "error", "fatal"] {
            if let Some(message) = rest.strip_prefix(severity).and_then(|rest| rest.trim_start().strip_prefix(':')) {
                return Some((linker, severity, message.trim()));
            }
        }
        // Only a prefix's few mentions of the tool are worth trying.
        if from > 4096 {
            return None;
        }
    }
}

/// The driver's linker prints nvlink's lines without a tool's name. Only those that no other program prints count.
fn split_jit_linker(line: &str) -> Option<(bool, &str, &str)> {
    ["info", "warning", "error"].into_iter().find_map(|severity| {
        let message = line.split_once(severity)?.1.trim_start().strip_prefix(':')?.trim();
        let is_from_linker = match severity {
            "info" => {
                message.starts_with("Function properties for ")
                    || message.starts_with("used ") && message.contains(" registers, ")
            }
            "warning" => message.starts_with("Stack size for entry function "),
            _ => message.starts_with("Entry function ") || message.starts_with("entry function "),
        };
        // A line of ptxas that has lost its start has no quotes.
        let is_quoted = message.contains(QUOTES) || message.starts_with("used ");
        (is_from_linker && is_quoted).then_some((true, severity, message))
    })
}

/// Quicker than `split_once` on a few words. `separator` is ASCII.
fn split_at_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// `split`, by [`split_at_byte`].
fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((piece, more)) = split_at_byte(text, separator) else { return Some(text) };
        rest = Some(more);
        Some(piece)
    })
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    let plain = text.trim_ascii_start().strip_prefix('\'').and_then(|rest| split_at_byte(rest, b'\''));
    plain.filter(|(inside, _)| inside.is_ascii()).or_else(|| text.split_once(QUOTES)?.1.split_once(QUOTES))
}

/// The number that stands just before `label`.
fn before<T: std::str::FromStr>(text: &str, label: &str) -> Option<T> {
    let head = &text[..find(text.as_bytes(), label.as_bytes())?];
    head[head.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-').len()..].parse().ok()
}

/// The line exactly as ptxas prints it, which needs no search.
fn plain_frame(line: &str) -> Option<Frame> {
    fn last_number<'a, T: std::str::FromStr>(text: &'a str, label: &str) -> Option<(&'a str, T)> {
        let text = text.strip_suffix(label)?;
        let head = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        Some((head, text[head.len()..].parse().ok()?))
    }
    let (rest, spill_loads) = last_number(line, " bytes spill loads")?;
    let (rest, spill_stores) = last_number(rest, " bytes spill stores, ")?;
    let (rest, size) = last_number(rest, " bytes stack frame, ")?;
    rest.ends_with(' ').then_some(Frame { size, spill_stores, spill_loads })
}

fn frame(line: &str) -> Option<Frame> {
    Some(Frame {
        size: before(line, " bytes stack frame")?,
        spill_stores: before(line, " bytes spill stores")?,
        spill_loads: before(line, " bytes spill loads")?,
    })
}

fn usage(text: &str) -> Option<Usage> {
    let mut usage = Usage::default();
    let mut registers = None;
    for item in pieces(text, b',') {
        let item = item.trim_ascii();
        let (amount, label) = split_at_byte(item.strip_prefix("used ").unwrap_or(item), b' ')?;
        // Old versions print `28+16 bytes smem`.
        let amount = pieces(amount, b'+').try_fold(0u64, |sum, part| sum.checked_add(part.parse().ok()?))?;
        let is = |word| label.starts_with(word);
        if is("register") {
            registers = Some(amount.try_into().ok()?);
        } else if is("barriers") {
            usage.barriers = Some(amount.try_into().ok()?);
        } else if is("bytes smem") {
            usage.shared = amount;
        } else if is("bytes cmem") && label.contains(']') {
            usage.constant = Some(usage.constant.unwrap_or(0).saturating_add(amount));
        } else if is("bytes lmem") {
            usage.local = amount;
        } else if is("bytes cumulative stack size") || is("stack") {
            usage.stack = Some(amount);
        } else if !["texture", "surface", "sampler"].into_iter().any(is) {
            // It could be shared memory under a new name, or a line cut short.
            return None;
        }
    }
    Some(Usage { registers: registers?, ..usage })
}
