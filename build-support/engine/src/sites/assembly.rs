//! Reads launches from a probe's assembly, for x86-64 or AArch64.

use std::collections::{BTreeSet, HashMap, HashSet};

use nvocc_core::text;

use super::copies::{self, DYNAMIC_SHARED, Figures, Mark};
use super::stub::TABLE;
use super::{Found, Probe, Site, guards};
use crate::parse::cpp::tokens::{is_word, word_end};

const MARK: &[u8] = b"\"nvocc-launch ";
/// The prelude's numbers for the marks that are no launches.
const ASKS_LIMITS: usize = 1_000_000_001;
const SETS_CARVEOUT: usize = 1_000_000_002;
/// Labels that only bound a call for exception tables. Nothing jumps to them from ordinary code.
const QUIET_LABELS: [&[u8]; 3] = [b".LEHB", b".LEHE", b".Ltmp"];
/// The directives that can store an address.
const DATA: [&[u8]; 3] = [b".quad", b".xword", b".8byte"];
/// Type information, local statics, the standard library, and the words of the compiler and the assembler.
const NEVER_KERNELS: [&str; 15] = [
    "_ZT", "_ZG", "_ZZ", "_ZS", "_ZNS", "_ZNKS", "__", "_GLOBAL_", "GOT", "PLT", "got_", "nvocc_", "stdin", "stdout",
    "stderr",
];

/// The launches that the host compiler left in `assembly`, which it made of `probe`.
pub fn read(assembly: &[u8], probe: &Probe) -> Result<Found, String> {
    let mut listing = Listing::default();
    let mut start = 0;
    while start < assembly.len() {
        let end = text::line_end(assembly, start);
        listing.take(assembly[start..end].trim_ascii())?;
        start = end + 1;
    }
    listing.lose_call();
    // The table ends with a zero.
    if listing.table.len() != probe.symbols.len() + 1 {
        return Err("the host compiler's assembly does not list the file's kernels".to_owned());
    }
    let kernels: HashMap<&[u8], &String> = listing.table.iter().copied().zip(&probe.symbols).collect();

    let (mut marks, mut carveouts, mut asked_about) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut launched = HashSet::new();
    for (callee, mut mark) in std::mem::take(&mut listing.marks) {
        mark.symbol = kernels.get(callee).map_or_else(|| text::lossy(callee), |symbol| (*symbol).clone());
        if mark.place == ASKS_LIMITS {
            asked_about.insert(mark.symbol);
        } else if mark.place == SETS_CARVEOUT {
            carveouts.push(mark);
        } else {
            launched.insert(callee);
            marks.push(mark);
        }
    }
    let mut sites = copies::sites(marks, &probe.places)?;
    carveouts.iter().for_each(|mark| apply_carveout(mark, &mut sites));
    let asks_the_device = listing.called.iter().chain(&listing.addressed).any(|name| guards::is_device_query(name));
    guards::mark(&mut sites, &|symbol| asks_the_device || asked_about.contains(symbol));

    let mut escaped = BTreeSet::new();
    for &name in listing.called.iter().chain(&listing.addressed) {
        if let Some(&symbol) = kernels.get(name) {
            escaped.insert(symbol.clone());
        } else if launched.contains(name) || listing.may_be_foreign_kernel(name) {
            escaped.insert(text::lossy(name));
        }
    }
    for name in &probe.device_launched {
        let is_named = |symbol: &&String| *symbol == name || symbol.contains(&format!("{}{name}", name.len()));
        // A pointer or a template parameter can stand for any of them.
        let is_indirect = !probe.symbols.iter().any(|symbol| is_named(&symbol));
        escaped.extend(probe.symbols.iter().filter(|symbol| is_indirect || is_named(symbol)).cloned());
    }
    Ok(Found { sites, escaped: escaped.into_iter().collect() })
}

fn apply_carveout(mark: &Mark, sites: &mut [Site]) {
    let Some(percent) = mark.figures[DYNAMIC_SHARED].filter(|percent| (0..=100).contains(percent)) else { return };
    for site in sites.iter_mut().filter(|site| site.symbol == mark.symbol) {
        site.carveout = Some(site.carveout.unwrap_or(100).min(percent as u32));
    }
}

#[derive(Default)]
struct Listing<'a> {
    /// The host symbol of each of the file's kernels.
    table: Vec<&'a [u8]>,
    /// Each with the host symbol that was called just before it.
    marks: Vec<(&'a [u8], Mark)>,
    /// Called with no mark to follow.
    called: HashSet<&'a [u8]>,
    /// Named by data, or by an instruction that is not a call.
    addressed: HashSet<&'a [u8]>,
    defined: HashSet<&'a [u8]>,
    /// The last call, until a label lets another path join.
    call: Option<&'a [u8]>,
    is_arm: bool,
    in_table: bool,
    function: usize,
}

impl<'a> Listing<'a> {
    fn take(&mut self, line: &'a [u8]) -> Result<(), String> {
        if matches!(line, [] | [b'#' | b'/', ..]) {
            return Ok(());
        }
        let mut split = 0;
        while split < line.len() && line[split] > b' ' {
            split += 1;
        }
        let (head, operands) = (&line[..split], line[split..].trim_ascii_start());
        if let [label @ .., b':'] = head {
            self.take_label(label);
        } else if head == b".comm" || head == b".set" {
            self.defined.insert(&operands[..word_end(operands, 0)]);
        } else if head == b".size" {
            self.function += 1;
        } else if let Some(operands) = operands.strip_prefix(MARK) {
            let mark = mark(operands, self.function).ok_or("the host compiler's assembly has a damaged mark")?;
            // After a call through a pointer there is no name. That kernel's address was taken somewhere.
            self.marks.extend(self.call.take().map(|callee| (callee, mark)));
        } else if DATA.contains(&head) && self.in_table {
            self.table.push(&operands[..word_end(operands, 0)]);
            self.in_table = !operands.starts_with(b"0");
        } else if head == b".zero" && self.in_table {
            self.table.push(b"0");
            self.in_table = false;
        } else if matches!(head, b"call" | b"callq" | b"bl" | b"blr") {
            self.take_call(head, operands);
        } else if !head.starts_with(b".") || DATA.contains(&head) {
            self.take_addresses(operands);
        }
        Ok(())
    }

    fn take_label(&mut self, label: &'a [u8]) {
        self.in_table = label == TABLE.as_bytes();
        self.defined.insert(label);
        if !QUIET_LABELS.iter().any(|quiet| label.starts_with(quiet)) {
            self.lose_call();
        }
    }

    fn take_call(&mut self, instruction: &[u8], target: &'a [u8]) {
        self.lose_call();
        self.is_arm |= instruction.starts_with(b"bl");
        // What follows the word is `@PLT`, or the suffix of a clone.
        let end = word_end(target, 0);
        if end > 0 && instruction != b"blr" {
            self.call = Some(&target[..end]);
        } else {
            self.take_addresses(target);
        }
    }

    fn lose_call(&mut self) {
        self.called.extend(self.call.take());
    }

    fn take_addresses(&mut self, operands: &'a [u8]) {
        let mut at = 0;
        while at < operands.len() {
            match operands[at] {
                b'%' | b'.' | b'0'..=b'9' => at = word_end(operands, at + 1),
                byte if is_word(byte) => {
                    let end = word_end(operands, at);
                    self.addressed.insert(&operands[at..end]);
                    at = end;
                }
                _ => at += 1,
            }
        }
    }

    fn may_be_foreign_kernel(&self, name: &[u8]) -> bool {
        // On Arm, registers and their modifiers look like short names.
        let is_register = self.is_arm && name.len() <= 4;
        let is_ruled_out = is_register || NEVER_KERNELS.iter().any(|start| name.starts_with(start.as_bytes()));
        !is_ruled_out && self.addressed.contains(name) && !self.defined.contains(name)
    }
}

/// Reads `7/$256/$1/%eax/...`. An operand that is not a number is a register or memory.
fn mark(operands: &[u8], function: usize) -> Option<Mark> {
    let operands = text::lossy(&operands[..text::find_from(operands, 0, "\"")?]);
    let value = |operand: &str| operand.trim_start_matches(['$', '#']).parse::<i64>().ok();
    let mut values: Vec<_> = operands.split('/').map(value).collect();
    let place = usize::try_from(values.remove(0)?).ok()?;
    Some(Mark { symbol: String::new(), place, function, figures: Figures::try_from(values).ok()? })
}
