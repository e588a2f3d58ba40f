//! Follows one thread through a kernel's PTX, as far as its index decides the way.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nvocc_core::{GridSync, text};

use super::cpp::tokens::without_comments;

const WARPGROUP_THREADS: i64 = 128;
/// These hold the address of a grid's workspace, which is null outside a cooperative launch.
const WORKSPACE: [&str; 2] = ["%envreg1", "%envreg2"];

/// The registers whose values are known. No value that is negative or wide is kept, so types do not matter.
type Known<'a> = BTreeMap<&'a str, i64>;

struct Instruction<'a> {
    /// A register, and the value that it must have.
    guard: Option<(&'a str, i64)>,
    /// Such as `setp.lt.u32`.
    name: &'a str,
    operands: Vec<&'a str>,
}

struct Code<'a> {
    instructions: Vec<Instruction<'a>>,
    labels: HashMap<&'a str, usize>,
}

/// What the thread meets on its paths.
#[derive(Default)]
struct Met {
    /// The operands of `setmaxnreg`.
    trades: BTreeSet<i64>,
    /// A trap to which the known values alone lead.
    has_forced_trap: bool,
    returns: bool,
}

/// What each warpgroup of a block along x trades its registers for, where that is one number.
pub fn trades(body: &[u8]) -> [Option<u32>; 8] {
    let body = without_comments(&text::lossy(body));
    let code = Code::of(&body);
    std::array::from_fn(|warpgroup| {
        let trades = code.follow([("%tid.x", warpgroup as i64 * WARPGROUP_THREADS)].into()).trades;
        if trades.len() == 1 { trades.first().map(|count| *count as u32) } else { None }
    })
}

pub fn grid_sync(body: &[u8]) -> Option<GridSync> {
    if !text::contains(body, WORKSPACE[0]) {
        return None;
    }
    let body = without_comments(&text::lossy(body));
    let met = Code::of(&body).follow(WORKSPACE.map(|register| (register, 0)).into());
    met.has_forced_trap.then_some(if met.returns { GridSync::Sometimes } else { GridSync::Always })
}

impl<'a> Code<'a> {
    fn of(body: &'a str) -> Self {
        let mut code = Self { instructions: Vec::new(), labels: HashMap::new() };
        let is_directive = |line: &&str| line.starts_with(".loc");
        for statement in body.split(';') {
            let mut words = statement
                .lines()
                .map(str::trim)
                .filter(|line| !is_directive(line))
                .flat_map(|line| line.split([' ', '\t', ',', '{', '}']));
            let mut guard = None;
            while let Some(word) = words.find(|word| !word.is_empty()) {
                if let Some(label) = word.strip_suffix(':') {
                    code.labels.insert(label, code.instructions.len());
                } else if let Some(predicate) = word.strip_prefix('@') {
                    guard = Some((predicate.trim_start_matches('!'), i64::from(!predicate.starts_with('!'))));
                } else {
                    let operands = words.by_ref().filter(|word| !word.is_empty()).collect();
                    code.instructions.push(Instruction { guard, name: word, operands });
                }
            }
        }
        code
    }

    fn follow(&self, given: Known<'a>) -> Met {
        let mut met = Met::default();
        let targets = BTreeSet::from_iter(self.labels.values());
        let mut at_labels: HashMap<usize, Known<'a>> = HashMap::new();
        // Each with whether the last branch before it was decided.
        let mut pending = vec![(0, given, false)];
        while let Some((mut at, mut known, mut is_forced)) = pending.pop() {
            while let Some(instruction) = self.instructions.get(at) {
                if targets.contains(&at) {
                    if let Some(earlier) = at_labels.get(&at) {
                        known.retain(|register, value| earlier.get(register) == Some(value));
                        if known.len() == earlier.len() {
                            break;
                        }
                    }
                    at_labels.insert(at, known.clone());
                }
                at += 1;
                let runs =
                    instruction.guard.map_or(Some(true), |(register, wanted)| Some(*known.get(register)? == wanted));
                let operation = instruction.name.split('.').next().unwrap_or_default();
                is_forced = if instruction.guard.is_some() { runs.is_some() } else { is_forced };
                match operation {
                    _ if runs == Some(false) => continue,
                    "bra" => pending.extend(self.target(instruction).map(|target| (target, known.clone(), is_forced))),
                    "brx" => pending.extend(targets.iter().map(|target| (**target, known.clone(), false))),
                    "ret" | "exit" => met.returns = true,
                    "trap" => met.has_forced_trap |= is_forced,
                    "setmaxnreg" => {
                        met.trades.extend(instruction.operands.first().and_then(|count| count.parse::<i64>().ok()))
                    }
                    _ => instruction.apply(&mut known, runs.is_some()),
                }
                if runs.is_some() && matches!(operation, "bra" | "brx" | "ret" | "exit" | "trap") {
                    break;
                }
            }
        }
        met
    }

    fn target(&self, branch: &Instruction<'_>) -> Option<usize> {
        self.labels.get(branch.operands.first()?).copied()
    }
}

impl<'a> Instruction<'a> {
    fn apply(&self, known: &mut Known<'a>, is_sure_to_run: bool) {
        let result = self.result(known).filter(|value| is_sure_to_run && (0..1 << 15).contains(value));
        let written = self.written();
        for register in written.iter().flat_map(|operand| operand.split('|')) {
            known.remove(register);
        }
        known.extend(written.first().and_then(|target| target.split('|').next()).zip(result));
    }

    /// One that takes a vector may write any of its registers.
    fn written(&self) -> &[&'a str] {
        let is_vector = self.name.contains(".v")
            || self.name.starts_with("mov.") && self.operands.len() > 2
            || self.name.contains("mma");
        let count = if is_vector { self.operands.iter().take_while(|own| !own.starts_with('[')).count() } else { 1 };
        &self.operands[..count.min(self.operands.len())]
    }

    fn result(&self, known: &Known<'_>) -> Option<i64> {
        let value = |index: usize| {
            let operand = self.operands.get(index)?;
            known.get(operand).copied().or_else(|| operand.parse().ok())
        };
        let mut parts = self.name.split('.');
        match (parts.next()?, self.operands.len()) {
            _ if self.name.contains(".f") || self.name.ends_with('8') => None,
            // Every lane of a warp is in the same warpgroup.
            ("mov" | "cvt", 2) | ("shfl", _) => value(1),
            ("add", 3) => value(1)?.checked_add(value(2)?),
            ("sub", 3) => value(1)?.checked_sub(value(2)?),
            ("shr", 3) => value(1)?.checked_shr(value(2)?.try_into().ok()?),
            ("div", 3) => value(1)?.checked_div(value(2)?),
            ("and", 3) => Some(value(1)? & value(2)?),
            ("or", 3) => Some(value(1)? | value(2)?),
            ("bfi", 5) if value(1)? == 0 && value(2)? == 0 => Some(0),
            ("selp", 4) => value(if value(3)? == 1 { 1 } else { 2 }),
            ("setp", 3) if value(2)? >= 0 => {
                let order = value(1)?.cmp(&value(2)?);
                let outcomes = [
                    ("eq", order.is_eq()),
                    ("ne", order.is_ne()),
                    ("lt", order.is_lt()),
                    ("le", order.is_le()),
                    ("gt", order.is_gt()),
                    ("ge", order.is_ge()),
                ];
                let relation = parts.next()?;
                outcomes.iter().find(|(own, _)| *own == relation).map(|(_, outcome)| i64::from(*outcome))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warpgroup_trades_for_what_its_index_leads_to() {
        let with = |condition: &str| {
            let arms = "@%p1 bra $L1; setmaxnreg.inc.sync.aligned.u32 240; bra.uni $L2;\n$L1:\nsetmaxnreg.dec.u32 40;\n$L2: ret;";
            trades(format!("{{ mov.u32 %r1, %tid.x; // a comment; \n{condition} {arms} }}").as_bytes())[..3].to_vec()
        };
        assert_eq!(with("setp.lt.u32 %p1, %r1, 128;"), [Some(40), Some(240), Some(240)]);
        let shuffled = "shr.u32 %r2, %r1, 7; shfl.sync.idx.b32 %r3|%p2, %r2, 0, 31, -1; setp.ne.s32 %p1, %r3, 2;";
        assert_eq!(with(shuffled), [Some(40), Some(40), Some(240)]);
        assert_eq!(with("ld.global.u32 %r1, [%rd1]; setp.lt.u32 %p1, %r1, 128;"), [None; 3]);
    }

    #[test]
    fn a_grid_sync_is_a_trap_without_a_workspace() {
        let test = "mov.u32 %r1, %envreg1; setp.ne.s32 %p1, %r1, 0; @%p1 bra $L1;";
        for (body, expected) in [
            (format!("{test} trap; $L1: ret;"), Some(GridSync::Always)),
            (format!("@%p9 bra $L1; {test} trap; $L1: ret;"), Some(GridSync::Sometimes)),
            (format!("{test} $L1: @%p9 bra $L2; trap; $L2: ret;"), None),
            ("trap;".to_owned(), None),
        ] {
            assert_eq!(grid_sync(body.as_bytes()), expected, "{body}");
        }
    }
}
