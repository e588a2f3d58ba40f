//! Reads GCC's dump of its last GIMPLE pass, and the data and linkage that only the assembly has.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use super::module::Module;
use super::syntax::{last_list, split};
use super::{Comparison, Exit, Instruction, Operand, Operation, Phi, Variable, Width};
use crate::sites::stub::TABLE;

/// The directives that can store an address.
const DATA: [&str; 3] = [".quad", ".xword", ".8byte"];

pub fn read(assembly: &str, dump: &str, module: &mut Module) -> Option<()> {
    read_data(assembly, module);
    for text in dump.split("\n;; Function ").skip(1) {
        let (header, body) = text.split_once('\n')?;
        let name = header.split_once(", funcdef_no=")?.0.rsplit('(').next()?.trim_start_matches('*');
        let (declarations, blocks) = body.split_once("\n;;   basic block ")?;
        let mut reader = Reader::new(Builder::new(module, name), declarations, blocks)?;
        let blocks: Vec<&str> = blocks.split("\n;;   basic block ").collect();
        for (index, block) in blocks.iter().enumerate() {
            reader.block(block, blocks.get(index + 1).copied().map(number_of))?;
        }
        reader.builder.finish();
    }
    // A dump in another form would otherwise pass for one without launches.
    (module.has_launch() || !assembly.contains("nvocc-launch")).then_some(())
}

fn read_data(assembly: &str, module: &mut Module) {
    let mut is_in_table = false;
    for line in assembly.lines().filter(|line| !line.starts_with(".L")) {
        let mut words = line.split_ascii_whitespace();
        let Some(head) = words.next() else { continue };
        if let Some(label) = head.strip_suffix(':') {
            is_in_table = label == TABLE;
            let symbol = module.symbol(label);
            module.defined.insert(symbol);
        } else if head.starts_with('.')
            && let Some(name) = words.next().and_then(|operand| operand.split(['+', ',']).next())
            && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        {
            let symbol = module.symbol(name);
            match head {
                ".globl" | ".global" | ".weak" => _ = module.exported.insert(symbol),
                ".comm" | ".set" => _ = module.defined.insert(symbol),
                _ if DATA.contains(&head) && is_in_table => module.table.push(symbol),
                _ if DATA.contains(&head) => _ = module.in_data.insert(symbol),
                _ => {}
            }
        }
    }
}

fn number_of(block: &str) -> &str {
    block.split([',', '\n']).next().unwrap_or_default()
}

/// `size_t`, of `size_tD.20965`.
fn without_uid(name: &str) -> &str {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match stem.strip_suffix("D.") {
        Some(bare) if stem.len() < name.len() => bare,
        _ => name,
    }
}

/// The variable and the version of a name such as `n_2` or `n_2(D)`.
fn ssa_parts(name: &str) -> Option<(&str, &str)> {
    let (variable, version) = name.trim_end_matches("(ab)").trim_end_matches("(D)").rsplit_once('_')?;
    let is_plain = !variable.contains(['[', '(', '>', '*', '&', ' ', '"']);
    (is_plain && !version.is_empty() && version.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((variable, version))
}

fn width_of(name: &str) -> Option<Width> {
    let name = without_uid(name.trim_start_matches("const ").trim_start_matches("volatile "));
    let (bits, is_signed) = match name {
        "bool" | "_Bool" => (1, false),
        "int" | "int32_t" => (32, true),
        "unsigned int" | "uint32_t" => (32, false),
        "long int" | "long long int" | "int64_t" | "ssize_t" | "ptrdiff_t" | "signed long" => (64, true),
        "long unsigned int" | "long long unsigned int" | "uint64_t" | "size_t" | "sizetype" | "unsigned long" => {
            (64, false)
        }
        _ => return None,
    };
    Some(Width { bits, is_signed })
}

fn operation(code: &str) -> Operation {
    match code.trim_end_matches("_expr") {
        "nop" | "convert" => Operation::Convert,
        "plus" => Operation::Add,
        "minus" => Operation::Subtract,
        "mult" => Operation::Multiply,
        "trunc_div" | "exact_div" => Operation::Divide,
        "trunc_mod" => Operation::Remainder,
        "bit_and" => Operation::And,
        "bit_ior" => Operation::Or,
        "bit_xor" => Operation::Xor,
        "lshift" => Operation::ShiftLeft,
        "rshift" => Operation::ShiftRight,
        "min" => Operation::Least,
        "max" => Operation::Most,
        _ => Operation::Other,
    }
}

struct Reader<'a> {
    builder: Builder<'a>,
    /// The parameters and the locals in memory, with their uids.
    locals: FxHashSet<&'a str>,
    /// Each parameter's whole name, by the name without its uid.
    parameters: FxHashMap<&'a str, &'a str>,
    /// By a name without its uid. `None` where two of that name differ.
    widths: FxHashMap<&'a str, Option<Width>>,
    /// The block of each label, and of each landing pad such as `[LP 4]`.
    labels: FxHashMap<&'a str, &'a str>,
}

impl<'a> Reader<'a> {
    fn new(builder: Builder<'a>, declarations: &'a str, blocks: &'a str) -> Option<Self> {
        let (locals, parameters, widths, labels) = Default::default();
        let mut reader = Self { builder, locals, parameters, widths, labels };
        let (head, locals) = declarations.split_once("\n{")?;
        let signature = head.lines().find(|line| line.ends_with(')') && !line.starts_with("__attribute__"))?;
        for parameter in split(last_list(signature)?.1, b',') {
            let name = reader.declare(parameter);
            reader.parameters.insert(without_uid(name), name);
            reader.builder.parameter(name);
        }
        for local in locals
            .lines()
            .map(str::trim_ascii)
            .filter(|line| !line.starts_with("static ") && !line.starts_with("extern "))
        {
            reader.declare(local.trim_end_matches(';').split(" [value-expr").next()?);
        }
        for block in blocks.split("\n;;   basic block ") {
            for label in block.lines().filter_map(|line| line.trim_ascii_start().strip_prefix("gimple_label <")) {
                let (name, pad) = label.rsplit_once('>')?;
                reader.labels.extend([name, pad.trim_ascii()].map(|key| (key, number_of(block))));
            }
        }
        Some(reader)
    }

    /// Returns the name in a declaration such as `intD.9 valuesD.12[4]`.
    fn declare(&mut self, declaration: &'a str) -> &'a str {
        let (kind, name) = declaration.rsplit_once(' ').unwrap_or(("", declaration));
        let name = name.split('[').next().unwrap_or_default();
        self.locals.insert(name);
        let width = width_of(kind);
        self.widths
            .entry(without_uid(name))
            .and_modify(|known| *known = known.filter(|own| Some(*own) == width))
            .or_insert(width);
        name
    }

    fn block(&mut self, text: &str, next: Option<&str>) -> Option<()> {
        self.builder.enter(number_of(text));
        let (body, successors) = text.split_once("\n;;    succ:")?;
        let mut lines = body.lines().skip(1).map(str::trim_ascii);
        let mut exit = None;
        let mut handler = None;
        while let Some(mut line) = lines.next() {
            if line.starts_with('[') {
                let (region, rest) = line.split_at(line.find("] ")? + 1);
                handler = self.labels.get(region).copied();
                line = rest.trim_ascii_start();
            }
            if let Some(target) = target_of(line) {
                exit = Some(Exit::Jump(self.builder.block(target)));
                continue;
            }
            let Some((kind, inside)) =
                line.trim_start_matches("# ").strip_prefix("gimple_").and_then(|rest| rest.split_once(" <"))
            else {
                continue;
            };
            let inside = inside.rsplit_once('>').map_or(inside, |(inside, _)| inside);
            match kind {
                "assign" => self.assign(&split(inside, b','))?,
                "call" => self.call(&split(inside, b','))?,
                "phi" => self.phi(&split(inside, b','))?,
                "asm" => self.assembly(&mut lines)?,
                "return" => exit = Some(Exit::Return(self.operand(inside)?)),
                "cond" => {
                    let [code, left, right, ..] = split(inside, b',')[..] else { return None };
                    let comparison = self.comparison(code, left, right)?;
                    let mut targets = lines.filter_map(target_of).map(|target| self.builder.block(target));
                    let (then, otherwise) = (targets.next()?, targets.next()?);
                    return self.builder.branch(comparison, then, otherwise);
                }
                "switch" => return self.switch(&split(inside, b',')),
                "label" | "nop" | "predict" | "debug" => {}
                _ => return None,
            }
        }
        let falls_through =
            |next: &&str| handler != Some(*next) && successors.split_ascii_whitespace().any(|own| own == *next);
        let exit = exit.or_else(|| next.filter(falls_through).map(|next| Exit::Jump(self.builder.block(next))));
        let handler = handler.map(|handler| self.builder.block(handler));
        let block = self.builder.here()?;
        block.exit = exit.unwrap_or_default();
        block.handler = handler;
        Some(())
    }

    fn comparison(&mut self, code: &str, left: &str, right: &str) -> Option<Comparison> {
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        if let Some(known) = Comparison::new(code.trim_end_matches("_expr"), left, right) {
            return Some(known);
        }
        let flag = self.builder.temporary();
        self.builder.compute(flag, Operation::Other, vec![left, right], None)?;
        Some(Comparison::is_nonzero(Operand::Variable(flag)))
    }

    fn assign(&mut self, parts: &[&str]) -> Option<()> {
        let [code, target, ref sources @ ..] = *parts else { return None };
        let sources: Vec<&str> = sources.iter().copied().filter(|source| *source != "NULL").collect();
        let Some(result) = self.ssa_name(target) else {
            let address = self.roots(target);
            let values = sources.iter().flat_map(|source| self.roots(source)).collect();
            return self.builder.store(target, address, values);
        };
        let width = self.width(target);
        match (code, &sources[..]) {
            ("ssa_name" | "integer_cst" | "addr_expr", [source]) => {
                let source = self.operand(source)?;
                self.builder.compute(result, Operation::Copy, vec![source], width)
            }
            ("cond_expr", [condition, then, otherwise]) => {
                let comparison = match condition.split(' ').collect::<Vec<_>>()[..] {
                    [left, sign, right] => self.comparison(relation_of(sign), left, right)?,
                    _ => Comparison::is_nonzero(self.operand(condition)?),
                };
                let values = [self.operand(then)?, self.operand(otherwise)?];
                self.builder.select(result, comparison, values)
            }
            ("lt_expr" | "le_expr" | "gt_expr" | "ge_expr" | "eq_expr" | "ne_expr", [left, right]) => {
                let comparison = self.comparison(code, left, right)?;
                self.builder.push(Instruction::Compare { result, comparison })
            }
            ("bit_not_expr", [source]) => {
                let operands = vec![self.operand(source)?, Operand::Number(-1)];
                self.builder.compute(result, Operation::Xor, operands, width)
            }
            (_, [source]) if code.ends_with("_ref") || code.ends_with("_decl") || code == "view_convert_expr" => {
                let address = self.roots(source);
                self.builder.load(result, source, address)
            }
            _ => {
                let operands = sources.iter().map(|source| self.operand(source)).collect::<Option<_>>()?;
                self.builder.compute(result, operation(code), operands, width)
            }
        }
    }

    fn call(&mut self, parts: &[&str]) -> Option<()> {
        let [callee, target, ref arguments @ ..] = *parts else { return None };
        let callee = match self.ssa_name(callee) {
            Some(pointer) => Operand::Variable(pointer),
            None if callee.starts_with("OBJ_TYPE_REF") => Operand::Unknown,
            None => self.symbol(callee),
        };
        let arguments = arguments.iter().map(|argument| self.operand(argument)).collect::<Option<_>>()?;
        if target == "NULL" || ssa_parts(target).is_some() {
            let result = self.ssa_name(target);
            return self.builder.push(Instruction::Call { result, callee, arguments });
        }
        let (result, address) = (self.builder.temporary(), self.roots(target));
        self.builder.push(Instruction::Call { result: Some(result), callee, arguments })?;
        self.builder.push(Instruction::Store { address, values: vec![Operand::Variable(result)] })
    }

    fn phi(&mut self, parts: &[&str]) -> Option<()> {
        let (target, sources) = parts.split_first()?;
        let mut phi = Phi { result: self.ssa_name(target)?, incoming: Vec::new() };
        for source in sources {
            let (value, block) = source.strip_suffix(')')?.rsplit_once('(')?;
            // Nothing can be computed between two blocks.
            let value = self.plain_operand(value).or_else(|| self.roots(value).first().copied());
            phi.incoming.push((self.builder.block(block), value.unwrap_or(Operand::Unknown)));
        }
        self.builder.here()?.phis.push(phi);
        Some(())
    }

    fn switch(&mut self, parts: &[&str]) -> Option<()> {
        let (value, arms) = parts.split_first()?;
        let value = self.operand(value)?;
        let mut cases = Vec::new();
        let mut default = None;
        for arm in arms {
            let (values, label) = arm.split_once(": ")?;
            let target = self.builder.block(self.labels.get(label.split(' ').next()?)?);
            match values.strip_prefix("case ").map(|range| range.split_once(" ... ").unwrap_or((range, range))) {
                Some((first, last)) => cases.push((first.parse().ok()?, last.parse().ok()?, target)),
                None => default = Some(target),
            }
        }
        self.builder.switch(value, &cases, default?)
    }

    /// Its text stands on lines of its own, and then each list of operands.
    fn assembly<'l>(&mut self, lines: &mut impl Iterator<Item = &'l str>) -> Option<()> {
        let text = lines.nth(1)?;
        lines.find(|line| *line == ">")?;
        let mut result = None;
        let mut operands = Vec::new();
        for (list, items) in lines.take_while(|line| *line != ">").filter_map(|line| line.split_once(": ")) {
            for value in split(items, b',').into_iter().filter_map(|item| Some(item.split_once("\" ")?.1)) {
                match self.ssa_name(value) {
                    Some(output) if list == "OUTPUT" => result = Some(output),
                    _ => operands.push(self.operand(value)?),
                }
            }
        }
        self.builder.assembly(text, result, operands)
    }

    fn ssa_name(&mut self, text: &str) -> Option<Variable> {
        let (variable, version) = ssa_parts(text)?;
        // `(D)` marks the value that a variable has on entry.
        let parameter = if text.contains("(D)") { self.parameters.get(without_uid(variable)) } else { None };
        let variable = self.builder.variable(parameter.unwrap_or(&version));
        self.builder.note_integer(variable, self.width(text));
        Some(variable)
    }

    fn width(&self, ssa_name: &str) -> Option<Width> {
        let of_variable = || self.widths.get(without_uid(ssa_parts(ssa_name)?.0));
        *self.widths.get(ssa_name).or_else(of_variable)?
    }

    fn symbol(&mut self, name: &str) -> Operand {
        Operand::Symbol(self.builder.module.symbol(without_uid(name.trim_start_matches('*'))))
    }

    fn plain_operand(&mut self, text: &str) -> Option<Operand> {
        let number = text.trim_end_matches('B').parse().ok().map(Operand::Number);
        number.or_else(|| self.ssa_name(text).map(Operand::Variable))
    }

    /// What is no number, name or symbol becomes an unknown value that is made from its roots.
    fn operand(&mut self, text: &str) -> Option<Operand> {
        if let Some(plain) = self.plain_operand(text) {
            return Some(plain);
        }
        Some(match self.roots(text)[..] {
            [] => Operand::Unknown,
            [symbol @ Operand::Symbol(_)] => symbol,
            ref roots => {
                let result = self.builder.temporary();
                self.builder.compute(result, Operation::Other, roots.to_vec(), None)?;
                Operand::Variable(result)
            }
        })
    }

    /// The variables and symbols in a reference such as `MEM[(intD.9 *)&configD.12 + 4B].sidesD.7[i_3]`.
    fn roots(&mut self, text: &str) -> Vec<Operand> {
        let mut roots = Vec::new();
        let mut rest = if text.starts_with('"') { "" } else { text };
        let mut before = "";
        let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.' | '#');
        while let Some(start) = rest.find(is_in_name) {
            before = if start > 0 { &rest[..start] } else { before };
            rest = &rest[start..];
            let end = rest.find(|c| !is_in_name(c)).unwrap_or(rest.len());
            let (word, is_first) = (&rest[..end], rest.len() + start == text.len());
            let end = if rest[end..].starts_with("(D)") { end + "(D)".len() } else { end };
            // The fields of a variable follow its uid.
            let name = word.match_indices("D.").map(|(at, _)| at + 2).find_map(|at| {
                let digits = word[at..].bytes().take_while(u8::is_ascii_digit).count();
                (digits > 0).then(|| &word[..at + digits])
            });
            let is_field = word.starts_with('.') || before.ends_with("->");
            match name {
                _ if is_field => {}
                Some(local) if self.locals.contains(local) && ssa_parts(word).is_none() => {
                    roots.push(Operand::Variable(self.builder.variable(local)));
                }
                Some(global) if is_first || before.ends_with('&') => roots.push(self.symbol(global)),
                _ => roots.extend(self.ssa_name(&rest[..end]).map(Operand::Variable)),
            }
            rest = &rest[end..];
        }
        roots
    }
}

fn target_of(line: &str) -> Option<&str> {
    Some(line.strip_prefix("goto <bb ")?.split_once('>')?.0)
}

fn relation_of(sign: &str) -> &'static str {
    let relations = [("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge"), ("==", "eq"), ("!=", "ne")];
    relations.iter().find(|(own, _)| *own == sign).map_or("", |(_, relation)| relation)
}
