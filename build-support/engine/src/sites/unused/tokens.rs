//! The tokens of cudafe++'s output, without its directives and its device code.

use crate::sites::scan;

/// None of these opens or closes a list of template arguments.
const PAIRS: [&[u8]; 5] = [b"::", b"->", b"<=", b">=", b"<<"];

pub struct Tokens<'a> {
    pub texts: Vec<&'a [u8]>,
    pub starts: Vec<usize>,
    /// For an opening bracket, the index of its partner. For any other token, its own.
    partners: Vec<usize>,
}

impl<'a> Tokens<'a> {
    /// `None` where brackets or quotes do not pair up.
    pub fn of(source: &'a [u8]) -> Option<Self> {
        let mut tokens = Self { texts: Vec::new(), starts: Vec::new(), partners: Vec::new() };
        let (mut at, mut open) = (0, Vec::new());
        while at < source.len() {
            let index = tokens.texts.len();
            let end = match source[at] {
                0..=b' ' => {
                    at += 1;
                    continue;
                }
                b'#' => {
                    at = directive_end(source, at)?;
                    continue;
                }
                quote @ (b'"' | b'\'') => scan::literal_end(source, at, quote)? + 1,
                b'(' | b'[' | b'{' => {
                    open.push(index);
                    at + 1
                }
                b')' | b']' | b'}' => {
                    tokens.partners[open.pop()?] = index;
                    at + 1
                }
                byte if scan::is_word(byte) => scan::word_end(source, at),
                b':' | b'-' | b'<' | b'>' if source.get(at..at + 2).is_some_and(|pair| PAIRS.contains(&pair)) => at + 2,
                _ => at + 1,
            };
            tokens.texts.push(&source[at..end]);
            tokens.starts.push(at);
            tokens.partners.push(index);
            at = end;
        }
        open.is_empty().then_some(tokens)
    }

    /// Empty past the end.
    pub fn text(&self, index: usize) -> &'a [u8] {
        self.texts.get(index).copied().unwrap_or_default()
    }

    /// What follows a token, or the brackets that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partners.get(index).unwrap_or(&index) + 1
    }

    /// What follows a word and any template arguments of it. `None` where a `<` is not closed.
    pub fn after_arguments(&self, word: usize) -> Option<usize> {
        let (mut at, mut depth) = (word + 1, 0);
        while depth > 0 || self.text(at) == b"<" && at == word + 1 {
            match self.text(at) {
                b"<" => depth += 1,
                b">" => depth -= 1,
                b"" | b";" | b")" | b"}" => return None,
                _ => {}
            }
            at = self.after(at);
        }
        Some(at)
    }
}

/// After `#if`, that of its `#endif`. cudafe++ writes no condition but `#if 0`.
fn directive_end(source: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        depth += usize::from(source[at..].starts_with(b"#if"));
        depth = depth.checked_sub(usize::from(source[at..].starts_with(b"#endif")))?;
        if depth == 0 {
            return Some(scan::line_end(source, at));
        }
        at = scan::find_from(source, at, "\n#")? + 1;
    }
}
