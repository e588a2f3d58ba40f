//! Finds CUDA source in the string literals of a Rust file.
//!
//! It reads tokens and not syntax, because such strings often stand inside macros.

mod literal;

use nvocc_engine::plan::may_hold_ptx;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use literal::placeholders;
use nvocc_core::text;

pub use literal::Text;

const FORMATTERS: [&str; 5] = ["format", "format_args", "formatdoc", "formatcp", "dformat"];
const SPLICERS: [&str; 8] =
    ["write", "writeln", "writedoc", "concatcp", "concatdoc", "push_str", "insert_str", "stringify"];
/// Their arguments are patterns, messages and expected values, which nothing compiles.
const READERS: &str = "contains starts_with ends_with find rfind matches match_indices split split_once rsplit_once \
    strip_prefix strip_suffix expect assert assert_eq assert_ne debug_assert panic unreachable todo unimplemented \
    bail anyhow print println eprint eprintln";
/// Methods that leave a text as it is.
const CONVERSIONS: [&str; 7] = ["to_string", "to_owned", "into", "clone", "as_str", "trim", "trim_start"];
const EDITS: [&str; 6] = ["replace", "replacen", "push_str", "insert_str", "concat", "join"];

#[derive(Debug)]
pub struct KernelString {
    /// Where the literal starts.
    pub line: u32,
    /// Of the constant or variable that holds it.
    pub name: Option<String>,
    /// `None` where the program builds its source from this and more.
    pub text: Option<Text>,
}

/// In the order of the file.
pub fn kernel_strings(source: &str) -> Result<Vec<KernelString>, String> {
    let found = match source.replace("\r\n", "\n").parse::<TokenStream>() {
        Ok(tokens) => Ok(Scan::default().run(tokens)),
        Err(problem) => Err(format!("it is not valid Rust at line {}", problem.span().start().line)),
    };
    // The lexer keeps every text that it has seen, which `watch` would pile up.
    proc_macro2::extra::invalidate_current_thread_spans();
    found
}

/// What becomes of the literals that stand directly in a group.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Whole,
    Spliced,
    Read,
}

/// The constant, variable or function that a value belongs to.
#[derive(Clone)]
struct Binding {
    name: String,
    is_function: bool,
}

/// The tokens between two brackets.
struct Level {
    tokens: Vec<TokenTree>,
    usage: Use,
    /// What its value is bound to.
    binding: Option<Binding>,
    is_block: bool,
}

#[derive(Default)]
struct Scan {
    pending: Vec<Level>,
    found: Vec<KernelString>,
    /// What the calls of `replace` in the file look for.
    replaced: Vec<String>,
}

impl Scan {
    fn run(mut self, tokens: TokenStream) -> Vec<KernelString> {
        let tokens = tokens.into_iter().collect();
        self.pending.push(Level { tokens, usage: Use::Whole, binding: None, is_block: false });
        while let Some(level) = self.pending.pop() {
            self.level(&level);
        }
        // Whichever text such a call is given, it may be this one.
        self.replaced.retain(|pattern| pattern.contains(text::is_in_word));
        for string in &mut self.found {
            string.text.take_if(|text| self.replaced.iter().any(|pattern| text.value.contains(pattern)));
        }
        self.found.sort_by_key(|string| string.line);
        self.found
    }

    fn level(&mut self, level: &Level) {
        // A block's value is what follows its last statement.
        let last_statement = level.tokens.iter().rposition(|token| is_mark(token, ';')).filter(|_| level.is_block);
        let (mut binding, value_at) = (None, last_statement.map_or(0, |end| end + 1));
        for (at, token) in level.tokens.iter().enumerate() {
            if at == value_at {
                binding.clone_from(&level.binding);
            }
            let (before, after) = (&level.tokens[..at], &level.tokens[at + 1..]);
            let usage = if is_edited(before, after) { Use::Spliced } else { level.usage };
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ';' => binding = None,
                TokenTree::Punct(_) => {}
                // As in `stringify!` and `quote!`.
                TokenTree::Ident(word) if word == "__global__" => self.add(line(token), None, None),
                TokenTree::Ident(_) => binding = binding.or_else(|| Binding::after(token, after)),
                TokenTree::Literal(_) => self.literals(std::slice::from_ref(token), usage, binding.clone()),
                TokenTree::Group(group) => {
                    self.group(group, before, usage, binding.clone());
                    binding.take_if(|own| own.is_function && group.delimiter() == Delimiter::Brace);
                }
            }
        }
    }

    /// `outer` is what becomes of the group's own value.
    fn group(&mut self, group: &Group, before: &[TokenTree], outer: Use, binding: Option<Binding>) {
        let (callee, is_macro) = match before {
            [.., hash] if is_mark(hash, '#') && group.delimiter() == Delimiter::Bracket => return,
            [.., hash, bang] if is_mark(hash, '#') && is_mark(bang, '!') => return,
            [.., TokenTree::Ident(name), bang] if is_mark(bang, '!') => (name.to_string(), true),
            [.., TokenTree::Ident(name)] if group.delimiter() == Delimiter::Parenthesis => (name.to_string(), false),
            _ => (String::new(), false),
        };
        let (callee, tokens) = (callee.as_str(), group.stream().into_iter().collect::<Vec<_>>());
        let is_literal = tokens.iter().all(|token| matches!(token, TokenTree::Literal(_)) || is_mark(token, ','));
        if callee == "concat" && is_literal {
            return self.literals(&tokens, outer, binding);
        }
        if FORMATTERS.contains(&callee)
            && let Some(text) = constant_format(&tokens)
        {
            return self.judge(line(&tokens[0]), text, outer, binding);
        }
        let is_block = group.delimiter() == Delimiter::Brace;

        if callee.starts_with("replace")
            && let Some(comma) = tokens.iter().position(|token| is_mark(token, ','))
        {
            let mut pattern = Text::default();
            self.replaced.extend(pattern.append(&tokens[0].to_string(), 0).map(|()| pattern.value));
            let tokens = tokens[comma + 1..].to_vec();
            return self.pending.push(Level { tokens, usage: Use::Spliced, binding: None, is_block });
        }
        let passes_value_on = is_macro || callee == "from" || group.delimiter() == Delimiter::Bracket;
        let usage = if callee == "concat" || FORMATTERS.contains(&callee) || SPLICERS.contains(&callee) {
            Use::Spliced
        } else if READERS.split(' ').any(|reader| reader == callee) || callee.starts_with("replace") {
            Use::Read
        } else if passes_value_on {
            outer
        } else {
            Use::Whole
        };
        let binding = binding.filter(|_| passes_value_on || is_block);
        self.pending.push(Level { tokens, usage, binding, is_block });
    }

    /// One literal, or several with commas that make one text.
    fn literals(&mut self, tokens: &[TokenTree], mut usage: Use, binding: Option<Binding>) {
        let mut text = Text::default();
        for token in tokens.iter().filter(|token| !is_mark(token, ',')) {
            if text.append(&token.to_string(), line(token)).is_none() {
                usage = Use::Spliced;
            }
        }
        let Some(first) = tokens.first() else { return };
        self.judge(line(first), text, usage, binding);
    }

    fn judge(&mut self, line: u32, text: Text, usage: Use, binding: Option<Binding>) {
        let has = |part| text.value.contains(part);
        let is_cuda = has("__global__") && (has("void") || has("extern \"C\""));
        if usage != Use::Read && (is_cuda || may_hold_ptx(text.value.as_bytes())) {
            self.add(line, (usage == Use::Whole).then_some(text), binding);
        }
    }

    fn add(&mut self, line: u32, text: Option<Text>, binding: Option<Binding>) {
        self.found.push(KernelString { line, name: binding.map(|binding| binding.name), text });
    }
}

impl Binding {
    /// If `keyword` starts one.
    fn after(keyword: &TokenTree, rest: &[TokenTree]) -> Option<Self> {
        let is = |token: &TokenTree, wanted: &str| matches!(token, TokenTree::Ident(word) if word == wanted);
        let rest = if is(rest.first()?, "mut") { &rest[1..] } else { rest };
        let [TokenTree::Ident(name), next, ..] = rest else { return None };
        let is_value = ["let", "const", "static"].iter().any(|word| is(keyword, word))
            && (is_mark(next, ':') || is_mark(next, '='));
        (is_value || is(keyword, "fn")).then(|| Self { name: name.to_string(), is_function: !is_value })
    }
}

/// The value of a `format!` that has nothing to fill in.
fn constant_format(arguments: &[TokenTree]) -> Option<Text> {
    let mut text = Text::default();
    let ([first @ TokenTree::Literal(_)] | [first @ TokenTree::Literal(_), TokenTree::Punct(_)]) = arguments else {
        return None;
    };
    text.append(&first.to_string(), line(first))?;
    let value = text.value.replace("{{", "{").replace("}}", "}");
    placeholders(&text.value).is_empty().then_some(Text { value, lines: text.lines })
}

/// Whether the value between these tokens is added to another text, or changed by a method.
fn is_edited(before: &[TokenTree], after: &[TokenTree]) -> bool {
    let mut operators = before.iter().rev().take(3).skip_while(|token| is_mark(token, '&') || is_mark(token, '='));
    if operators.next().is_some_and(|token| is_mark(token, '+')) {
        return true;
    }
    match past_conversions(after) {
        [next, ..] if is_mark(next, '+') => true,
        [dot, TokenTree::Ident(method), TokenTree::Group(_), ..] => {
            is_mark(dot, '.') && EDITS.iter().any(|name| method == name)
        }
        _ => false,
    }
}

fn past_conversions(mut after: &[TokenTree]) -> &[TokenTree] {
    while let [dot, TokenTree::Ident(method), TokenTree::Group(_), rest @ ..] = after
        && is_mark(dot, '.')
        && CONVERSIONS.iter().any(|name| method == name)
    {
        after = rest;
    }
    after
}

fn is_mark(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(mark) if mark.as_char() == wanted)
}

fn line(token: &TokenTree) -> u32 {
    token.span().start().line as u32
}
