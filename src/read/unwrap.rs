//! Joins the lines of a tool's output that a terminal or a mail program broke.
//!
//! Lines are joined only where the result is a whole line in a known form, so other output never becomes a figure.

use std::sync::LazyLock;

use nvocc_engine::parse::log::clean;
use regex::{Regex, bytes};

/// Anything narrower was not broken inside a word.
const NARROWEST_TERMINAL: usize = 60;
const WIDEST_TERMINAL: usize = 1024;
/// A name can take hundreds of lines. The rest of a line takes no more than this many.
const MOST_LINES_OF_TEXT: usize = 5;
const MOST_LINES: usize = 256;

fn pattern(alternatives: &[&str]) -> Regex {
    let text = format!("(?:{})$", alternatives.join("|"))
        .replace("SPILLS", "-?[0-9]+ bytes spill stores, -?[0-9]+ bytes spill loads")
        .replace("NAME", "QUOTE[^'‘’]+QUOTE")
        .replace("QUOTE", "['‘’]")
        .replace("SYMBOL", "[A-Za-z0-9_$.]+")
        .replace("TARGET", r"(?: \(target: sm_[0-9a-z]+\))");
    Regex::new(&text).expect("the pattern is valid")
}

/// Lines that nothing can continue.
static CLOSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "Compiling entry function NAME for NAME",
        "[0-9] bytes stack frame, SPILLS",
        "Registers are spilled to local memory in function QUOTESYMBOLQUOTE, SPILLS",
        "Local memory used for function QUOTESYMBOLQUOTE, size of stack frame: [0-9]+ bytes",
        r"Performance Loss: .*\.",
        r"function QUOTESYMBOLQUOTE uses too much (?:[a-z]+ data|parameter space) \(0x[0-9a-f]+ bytes, 0x[0-9a-f]+ max\)",
        "Stack size for entry function QUOTESYMBOLQUOTE cannot be statically determined",
        "Function SYMBOL:",
        r"REG:[0-9]+(?: [A-Z]+(?:\[[0-9]+\])?:(?:[0-9]+|UNKNOWN))+ SAMPLER:[0-9]+",
    ])
});
/// Lines that are whole, but could be the start of a longer one.
static OPEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "Compiling entry function QUOTESYMBOLQUOTE",
        "Performance Loss: .* function QUOTESYMBOLQUOTE(?: in line [0-9]+)?",
        "Function properties for (?:SYMBOL|QUOTESYMBOLQUOTE:TARGET?)",
        concat!(
            "[Uu]sed [0-9]+ registers(?:, (?:used )?[0-9+]+ (?:barriers|stack|textures|surfaces|samplers|",
            r"bytes (?:smem|lmem|cmem\[[0-9]+\]|cumulative stack size)))*TARGET?"
        ),
    ])
});

#[derive(Default)]
pub struct Joiner {
    /// The last line that a tool began; empty once it has been passed on.
    held: Vec<u8>,
    /// The lines since, which may continue it.
    tail: Vec<Vec<u8>>,
    /// What was held before.
    previous: Vec<u8>,
}

impl Joiner {
    /// `pass_on` also hears whether a tool may have printed the line, which spares a search of most.
    pub fn push(&mut self, line: &[u8], pass_on: &mut impl FnMut(&[u8], bool)) {
        if line.is_empty() {
            return;
        }
        let is_a_tools =
            || bytes::regex!(r"ptxas|nvlink|stack\sframe|info\s+:|Function\s|REG:|arch\s=\s|^member\s").is_match(line);
        if line.starts_with(b"ptxas ") || line.ends_with(b" Function") || line == b"Function" || is_a_tools() {
            self.flush(pass_on);
            self.held.extend_from_slice(line);
        } else if self.held.is_empty() {
            pass_on(line, false);
        } else if line.len() > WIDEST_TERMINAL {
            self.flush(pass_on);
            pass_on(line, false);
        } else {
            self.tail.push(line.to_vec());
            let is_text = |line: &&Vec<u8>| line.trim_ascii().iter().skip(2).any(|byte| *byte == b' ');
            if self.tail.len() >= MOST_LINES || self.tail.iter().filter(is_text).count() >= MOST_LINES_OF_TEXT {
                self.flush(pass_on);
            }
        }
    }

    pub fn flush(&mut self, pass_on: &mut impl FnMut(&[u8], bool)) {
        if self.held.is_empty() {
            return;
        }
        if let Some((line, used)) = self.joined() {
            self.held = line.into_bytes();
            self.tail.drain(..used);
        }
        pass_on(&self.held, true);
        std::mem::swap(&mut self.held, &mut self.previous);
        self.held.clear();
        self.tail.drain(..).for_each(|line| pass_on(&line, false));
    }

    /// Nothing marks the end of this name, but the line before has it in quotes.
    fn repeats_the_entry(&self, line: &str) -> bool {
        let name = line.split_once("properties for ").map(|(_, name)| name.trim());
        name.is_some_and(|name| clean(&self.previous).contains(&format!("'{name}'")))
    }

    /// The whole line, and how many lines of the tail went into it.
    fn joined(&self) -> Option<(String, usize)> {
        let first = self.tail.first().map(|_| clean(&self.held))?;
        if CLOSED.is_match(first.trim_end()) || self.repeats_the_entry(&first) {
            return None;
        }
        let lines: Vec<_> = std::iter::once(first).chain(self.tail.iter().map(|line| clean(line))).collect();
        let width = lines[0].chars().count();
        let mut longest = None;
        // A terminal breaks at its edge, even inside a word, and a paste can drop the space that ended the first line.
        // A mail program breaks between words.
        let mut readings = [width, width + 1, usize::MAX].map(|edge| (edge, lines[0].to_string()));
        for (used, pair) in lines.windows(2).enumerate() {
            let (before, line) = (pair[0].chars().count(), without_margin(&pair[1], &lines[0]));
            for (edge, text) in &mut readings {
                append(text, line, before >= NARROWEST_TERMINAL.max(*edge), before);
                let candidate = text.trim_end();
                if CLOSED.is_match(candidate) {
                    return Some((candidate.to_owned(), used + 1));
                }
                if OPEN.is_match(candidate) && longest.as_ref().is_none_or(|(_, lines)| *lines <= used) {
                    longest = Some((candidate.to_owned(), used + 1));
                }
            }
        }
        longest
    }
}

/// Without the indentation or quote marks that it shares with `first`, and that came after the break.
fn without_margin<'a>(line: &'a str, first: &str) -> &'a str {
    let is_margin = |(own, other): &(u8, u8)| own == other && b" >".contains(own);
    let rest = &line[line.bytes().zip(first.bytes()).take_while(is_margin).count()..];
    rest.strip_prefix("> ").unwrap_or(rest)
}

/// `before` is the length of the line that `line` continues.
fn append(text: &mut String, line: &str, broke_in_word: bool, before: usize) {
    if before >= NARROWEST_TERMINAL && ends_in_name(text) && !line.trim_start().starts_with("for ") {
        text.push_str(line.trim_start());
    } else if broke_in_word || text.ends_with(' ') || line.starts_with(' ') {
        text.push_str(line);
    } else {
        text.extend([" ", line]);
    }
}

/// Whether the last word is a name that is not known to have ended.
fn ends_in_name(text: &str) -> bool {
    let Some((before, word)) = text.rsplit_once(' ') else { return false };
    let quotes = word.matches(['\'', '‘', '’']).count();
    quotes == 1
        || quotes == 0 && !word.is_empty() && (before.ends_with("properties for") || before.trim() == "Function")
}
