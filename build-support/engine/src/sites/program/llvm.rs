//! Reads the LLVM IR that clang prints. Its integers have no sign, and are read as signed.

use super::builder::Builder;
use super::module::Module;
use super::syntax::{last_list, split};
use super::{Comparison, Exit, Instruction, Operand, Operation, Phi, Variable, Width};
use crate::sites::stub::TABLE;

pub fn read(text: &str, module: &mut Module) -> Option<()> {
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(head) = line.strip_prefix("define ") {
            let mut reader = Reader::new(module, head)?;
            for statement in statements(&mut lines) {
                reader.statement(&statement)?;
            }
            reader.builder.finish();
        } else if let Some((name, value)) = line.strip_prefix('@').and_then(|rest| rest.split_once(" = ")) {
            let named: Vec<_> = globals(value).map(|global| module.symbol(global)).collect();
            let symbol = module.symbol(name.trim_matches('"'));
            if !value.starts_with("external ") {
                module.defined.insert(symbol);
            }
            if name == TABLE { module.table = named } else { module.in_data.extend(named) }
        }
    }
    Some(())
}

/// Those of one function. An `invoke` and a `switch` go on over several lines.
fn statements<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut statements: Vec<String> = Vec::new();
    for line in lines.take_while(|line| *line != "}").filter(|line| !line.is_empty()) {
        match statements.last_mut() {
            Some(last) if line.starts_with("   ") || line == "  ]" || line.starts_with("  ],") => {
                last.extend([" ", line.trim_ascii()])
            }
            _ => statements.push(line.to_owned()),
        }
    }
    statements
}

/// The names after each `@` outside strings. Some are in quotes themselves.
fn globals(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (sign, rest) = text[text.find(['@', '"'])?..].split_at(1);
            let (name, after) = match (sign, rest.strip_prefix('"')) {
                ("@", Some(quoted)) => quoted.split_once('"')?,
                ("@", None) => {
                    rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)).unwrap_or(rest.len()))
                }
                _ => ("", rest.split_once('"')?.1),
            };
            text = after;
            if !name.is_empty() {
                return Some(name);
            }
        }
    })
}

/// `i1` is a flag of 0 or 1.
fn width_of(kind: &str) -> Option<Width> {
    let bits = kind.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits))?;
    Some(Width { bits, is_signed: bits > 1 })
}

/// The operation, and whether it takes its operands as unsigned.
fn operation(name: &str) -> (Operation, bool) {
    match name {
        "add" => (Operation::Add, false),
        "sub" => (Operation::Subtract, false),
        "mul" => (Operation::Multiply, false),
        "sdiv" | "udiv" => (Operation::Divide, name == "udiv"),
        "srem" | "urem" => (Operation::Remainder, name == "urem"),
        "and" => (Operation::And, false),
        "or" => (Operation::Or, false),
        "xor" => (Operation::Xor, false),
        "shl" => (Operation::ShiftLeft, false),
        "ashr" | "lshr" => (Operation::ShiftRight, name == "lshr"),
        "smin" | "umin" => (Operation::Least, name == "umin"),
        "smax" | "umax" => (Operation::Most, name == "umax"),
        _ => (Operation::Other, false),
    }
}

struct Reader<'a> {
    builder: Builder<'a>,
}

impl<'a> Reader<'a> {
    fn new(module: &'a mut Module, head: &str) -> Option<Self> {
        let (linkage, rest) = head.split_once('@')?;
        let signature = *split(rest, b' ').first()?;
        let (name, parameters) = last_list(signature)?;
        let mut builder = Builder::new(module, name.trim_matches('"'));
        if !linkage.starts_with("internal ") && !linkage.starts_with("private ") && !linkage.starts_with("linkonce") {
            let symbol = builder.module.symbol(name.trim_matches('"'));
            builder.module.exported.insert(symbol);
        }
        let names: Vec<&str> = split(parameters, b',')
            .iter()
            .filter_map(|own| own.rsplit(' ').next())
            .filter(|own| *own != "...")
            .collect();
        names.iter().for_each(|name| builder.parameter(name));
        // The entry has no label, and takes the next number.
        builder.enter(&format!("%{}", names.len()));
        Some(Self { builder })
    }

    fn statement(&mut self, line: &str) -> Option<()> {
        if !line.starts_with(' ') {
            self.builder.enter(&format!("%{}", line.split_once(':')?.0));
            return Some(());
        }
        let line = line.trim_ascii();
        let (result, rest) = match line.split_once(" = ") {
            Some((name, rest)) if line.starts_with('%') => (Some(self.builder.variable(name)), rest),
            _ => (None, line),
        };
        let rest = ["tail ", "musttail ", "notail "].iter().fold(rest, |rest, prefix| rest.trim_start_matches(prefix));
        let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let mut parts = split(rest, b',');
        parts.retain(|part| !part.starts_with('!') && !part.starts_with("align "));
        match (name, &parts[..]) {
            ("call" | "invoke", _) => self.call(result, rest.split(", !").next()?),
            ("br", [target]) => self.end(|reader| Some(Exit::Jump(reader.label(target)?))),
            ("br", [flag, then, otherwise]) => {
                let flag = self.operand(flag);
                let then = self.label(then)?;
                let otherwise = self.label(otherwise)?;
                self.builder.branch(Comparison::is_nonzero(flag), then, otherwise)
            }
            ("switch", [value, arms]) => self.switch(value, arms),
            ("ret", [value]) => self.end(|reader| Some(Exit::Return(reader.operand(value)))),
            ("unreachable" | "resume" | "alloca" | "fence", _) => Some(()),
            ("indirectbr" | "callbr", _) => None,
            ("store", [value, address]) => {
                let (values, pointer) = (vec![self.operand(value)], self.operand(address));
                self.builder.store(address, vec![pointer], values)
            }
            ("load", [_, address]) => {
                let pointer = self.operand(address);
                self.builder.load(result?, address, vec![pointer])
            }
            ("phi", _) => self.phi(result?, &parts),
            ("select", [flag, then, otherwise]) => {
                let (flag, values) = (self.operand(flag), [self.operand(then), self.operand(otherwise)]);
                self.builder.select(result?, Comparison::is_nonzero(flag), values)
            }
            ("icmp", [left, right]) => self.compare(result?, left, right),
            ("zext" | "sext" | "trunc" | "bitcast" | "ptrtoint" | "inttoptr", [conversion]) => {
                self.convert(result?, name, conversion)
            }
            ("freeze", [value]) => {
                let value = self.operand(value);
                self.builder.compute(result?, Operation::Copy, vec![value], None)
            }
            _ => self.arithmetic(result?, name, &parts),
        }
    }

    fn end(&mut self, exit: impl FnOnce(&mut Self) -> Option<Exit>) -> Option<()> {
        let exit = exit(self)?;
        self.builder.here()?.exit = exit;
        Some(())
    }

    fn label(&mut self, text: &str) -> Option<usize> {
        Some(self.builder.block(text.rsplit(' ').next()?))
    }

    /// Of a value with its type and attributes before it.
    fn operand(&mut self, text: &str) -> Operand {
        match text.rsplit(' ').next().unwrap_or_default() {
            "true" => Operand::Number(1),
            "false" | "null" => Operand::Number(0),
            name if name.starts_with('%') && !name.ends_with([')', '*']) => {
                let variable = self.builder.variable(name);
                self.builder.note_integer(variable, text.split(' ').next().and_then(width_of));
                Operand::Variable(variable)
            }
            last => match (last.parse(), globals(text).next()) {
                (Ok(number), _) => Operand::Number(number),
                (_, Some(global)) => Operand::Symbol(self.builder.module.symbol(global)),
                _ => Operand::Unknown,
            },
        }
    }

    fn unsigned(&mut self, value: Operand, width: Option<Width>) -> Option<Operand> {
        let Some(width) = width.filter(|width| width.is_signed) else { return Some(value) };
        Some(match value {
            Operand::Number(number) => Operand::Number(number.rem_euclid(1 << width.bits)),
            Operand::Variable(signed) => {
                let result = self.builder.variable(&format!("unsigned {signed}"));
                self.builder.compute(
                    result,
                    Operation::Convert,
                    vec![value],
                    Some(Width { is_signed: false, ..width }),
                )?;
                Operand::Variable(result)
            }
            other => other,
        })
    }

    fn arithmetic(&mut self, result: Variable, name: &str, parts: &[&str]) -> Option<()> {
        let (operation, is_unsigned) = operation(name);
        let scalar = parts.first().filter(|first| !first.contains('<'));
        let width = scalar.and_then(|first| first.split(' ').find_map(width_of));
        let mut operands = Vec::new();
        for part in parts {
            let operand = self.operand(part);
            operands.push(if is_unsigned { self.unsigned(operand, width)? } else { operand });
        }
        if operation == Operation::Other || width.is_none() {
            return self.builder.compute(result, Operation::Other, operands, None);
        }
        self.builder.compute(result, operation, operands, width)
    }

    fn compare(&mut self, result: Variable, left: &str, right: &str) -> Option<()> {
        let (predicate, left) = left.trim_start_matches("samesign ").split_once(' ')?;
        let width = width_of(left.split(' ').next()?);
        let mut left = self.operand(left);
        let mut right = self.operand(right);
        if predicate.starts_with('u') {
            left = self.unsigned(left, width)?;
            right = self.unsigned(right, width)?;
        }
        let comparison = Comparison::new(predicate.trim_start_matches(['s', 'u']), left, right)?;
        self.builder.push(Instruction::Compare { result, comparison })
    }

    fn convert(&mut self, result: Variable, name: &str, conversion: &str) -> Option<()> {
        let (source, target) = conversion.rsplit_once(" to ")?;
        let mut value = self.operand(source);
        let from = source.split(' ').find_map(width_of);
        let to = width_of(target);
        let operation = match name {
            "bitcast" if target.ends_with('*') => Operation::Copy,
            "ptrtoint" | "inttoptr" => Operation::Copy,
            // A flag that is set extends to -1.
            "sext" if from.is_some_and(|from| from.bits == 1) => Operation::Other,
            "zext" | "sext" | "trunc" if to.is_some() => Operation::Convert,
            _ => Operation::Other,
        };
        if name == "zext" {
            value = self.unsigned(value, from)?;
        }
        self.builder.compute(result, operation, vec![value], to)
    }

    fn phi(&mut self, result: Variable, parts: &[&str]) -> Option<()> {
        let mut incoming = Vec::new();
        for part in parts {
            let (value, block) = part.rsplit_once("[ ")?.1.strip_suffix(" ]")?.rsplit_once(", ")?;
            incoming.push((self.label(block)?, self.operand(value)));
        }
        self.builder.here()?.phis.push(Phi { result, incoming });
        Some(())
    }

    fn switch(&mut self, value: &str, arms: &str) -> Option<()> {
        let (default, list) = arms.strip_suffix(']')?.split_once(" [")?;
        let words: Vec<&str> = list.split_ascii_whitespace().collect();
        let mut cases = Vec::new();
        for [_, number, _, label] in words.as_chunks::<4>().0 {
            let Operand::Number(number) = self.operand(number.trim_end_matches(',')) else { return None };
            cases.push((number, number, self.label(label)?));
        }
        let (value, default) = (self.operand(value), self.label(default)?);
        self.builder.switch(value, &cases, default)
    }

    fn call(&mut self, result: Option<Variable>, text: &str) -> Option<()> {
        let (text, labels) = text.rsplit_once(" to label ").map_or((text, None), |(call, labels)| (call, Some(labels)));
        let (head, list) = last_list(text.split(" [ \"").next()?)?;
        let parts = split(list, b',');
        let intrinsic = head.rsplit_once("@llvm.").and_then(|(_, name)| name.split('.').next());
        match (intrinsic, result) {
            (Some("lifetime" | "assume" | "dbg" | "experimental"), None) => {}
            (Some(name @ ("smin" | "smax" | "umin" | "umax")), Some(result)) => {
                self.arithmetic(result, name, &parts)?
            }
            _ => {
                let arguments = parts.iter().map(|part| self.operand(part)).collect();
                if let Some((_, assembly)) = head.split_once(" asm ") {
                    self.builder.assembly(assembly.split('"').nth(1)?, result, arguments)?;
                } else {
                    let callee = self.operand(head);
                    self.builder.push(Instruction::Call { result, callee, arguments })?;
                }
            }
        }
        if let Some((next, handler)) = labels.and_then(|labels| labels.split_once(" unwind label ")) {
            let (next, handler) = (self.builder.block(next), self.builder.block(handler));
            let block = self.builder.here()?;
            block.exit = Exit::Jump(next);
            block.handler = Some(handler);
        }
        Some(())
    }
}

#[test]
fn a_global_can_have_its_name_in_quotes() {
    let line = r#"{ ptr @plain.1, [3 x i8] c"a@b", ptr @"_ZZ4mainEN3$_08__invokeEv" }"#;
    assert_eq!(Vec::from_iter(globals(line)), ["plain.1", "_ZZ4mainEN3$_08__invokeEv"]);
}
