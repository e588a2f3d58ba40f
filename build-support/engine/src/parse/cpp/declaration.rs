//! Where a C++ declaration ends, and which names must occur for anything to use it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::tokens::{Tokens, is_word};

/// What these have in parentheses is no parameter list.
const ATTRIBUTES: [&[u8]; 11] = [
    b"__attribute__",
    b"__attribute",
    b"__asm__",
    b"__typeof__",
    b"__decltype",
    b"alignas",
    b"decltype",
    b"explicit",
    b"noexcept",
    b"requires",
    b"throw",
];
const NEVER_NAMES: &str = "struct class union enum final const void int override extern inline static constexpr";

#[derive(Default)]
pub struct Declaration<'a> {
    pub tokens: Range<usize>,
    /// It is used only if one of these occurs. Empty where that is not known.
    pub names: Vec<&'a [u8]>,
    /// What stands before the `::` of its name. If that is a class, it must occur too.
    pub owner: Option<&'a [u8]>,
    /// The classes that it is specialized for, all of which must occur.
    pub classes: Vec<&'a [u8]>,
    /// An operator has no name, so one of the classes among these stands for it.
    pub operands: Vec<&'a [u8]>,
    /// The namespaces around it, all of which must occur.
    pub namespaces: Vec<&'a [u8]>,
    /// The tokens between a class's braces.
    pub members: Option<Range<usize>>,
    pub is_class: bool,
    pub is_function: bool,
    /// Its words outside all brackets.
    words: Vec<&'a [u8]>,
    template_parameters: &'a [&'a [u8]],
}

impl<'a> Declaration<'a> {
    /// All in a range of tokens, with those of the namespaces there.
    pub fn all_in(tokens: &'a Tokens<'a>, Range { start: mut at, end }: Range<usize>) -> Vec<Self> {
        let mut found = Vec::new();
        let mut scopes = Vec::new();
        let mut declared = FxHashSet::default();
        while at < end {
            let keyword = at + usize::from(tokens.text(at) == b"inline");
            let is_namespace = tokens.text(keyword) == b"namespace";
            let may_open = is_namespace || tokens.text(at) == b"extern" && tokens.text(at + 2) == b"{";
            if may_open
                && let Some(opening) = (at..end).find(|at| matches!(tokens.text(*at), b"{" | b";"))
                && tokens.text(opening) == b"{"
            {
                let name = tokens.text(keyword + 1);
                scopes.push((is_namespace && is_word(name[0]) && !ATTRIBUTES.contains(&name)).then_some(name));
                at = opening + 1;
            } else if tokens.text(at) == b"}" {
                scopes.pop();
                at += 1;
            } else if matches!(tokens.text(at), b";" | b":" | b"public" | b"private" | b"protected") {
                at += 1;
            } else {
                let mut own = Self::read(tokens, at, end);
                own.namespaces = scopes.iter().flatten().copied().collect();
                // Without any overload, `get<0>` could not be parsed even where it is never instantiated.
                if own.is_function
                    && own.owner.is_none()
                    && declared.insert((own.namespaces.clone(), own.names.last().copied()))
                {
                    own.classes.clear();
                }
                at = own.tokens.end;
                found.push(own);
            }
        }
        found
    }

    /// The one that starts at `start`, and ends before `limit`.
    fn read(tokens: &'a Tokens<'a>, start: usize, limit: usize) -> Self {
        let mut own = Self::default();
        let mut at = start;
        let mut is_sure = true;
        let mut is_past_names = false;
        while at < limit && tokens.text(at) != b";" {
            let text = tokens.text(at);
            let mut next = tokens.after(at);
            match text {
                b"{" if own.is_function && !matches!(tokens.text(next), b"," | b"{" | b"catch") => {
                    at = next - 1;
                    break;
                }
                b"{" if own.has(b"enum") => {
                    own.names.extend(tokens.texts[at..next].iter().filter(|text| is_word(text[0])))
                }
                b"{" if own.is_class && tokens.text(next) == b";" => own.members = Some(at + 1..next - 1),
                b"{" if own.is_class => is_past_names = false,
                b"(" if !is_past_names && next == at + 4 && tokens.text(at + 1) == b"*" => {
                    own.names.push(tokens.text(at + 2));
                    is_past_names = true;
                }
                b"(" if !is_past_names => {
                    // As in `int (&name)[2]` and `int (name)()`.
                    is_sure &= !matches!(tokens.text(next), b"(" | b"[") && !matches!(tokens.text(at + 1), b"*" | b"&");
                    own.take_parameters(tokens, at..next);
                }
                b"=" => {
                    // As in `= delete;` and `= 0;`.
                    own.is_function &= tokens.text(next + 1) == b";";
                    is_past_names = true;
                }
                b":" | b"->" => is_past_names = true,
                // Another declarator.
                b"," if is_past_names && !own.is_function && !own.is_class => is_past_names = false,
                b"operator" if !is_past_names => {
                    next = (at + 2..limit).find(|at| matches!(tokens.text(*at), b"(" | b";")).unwrap_or(limit);
                    own.names.clear();
                    own.operands = tokens.texts[at..tokens.after(next).min(limit)].to_vec();
                    let is_qualified = tokens.text(at.wrapping_sub(1)) == b"::";
                    own.owner = if is_qualified { own.words.last().copied() } else { None };
                }
                _ if ATTRIBUTES.contains(&text) && tokens.text(next) == b"(" => next = tokens.after(next),
                _ if is_word(text[0]) => {
                    let after_arguments = tokens.after_arguments(at);
                    is_sure &= is_past_names || after_arguments.is_some();
                    next = after_arguments.unwrap_or(next);
                    if !is_past_names {
                        own.take_word(tokens, at..next);
                    }
                }
                _ => {}
            }
            at = next;
        }
        if !is_sure || own.has(b"namespace") {
            return Self::whole(start..(at + 1).min(limit));
        }
        Self { tokens: start..(at + 1).min(limit), ..own }
    }

    /// One that is always used.
    pub fn whole(tokens: Range<usize>) -> Self {
        Self { tokens, ..Self::default() }
    }

    pub fn has(&self, word: &[u8]) -> bool {
        self.words.contains(&word)
    }

    /// `word` takes in its template arguments.
    fn take_word(&mut self, tokens: &'a Tokens<'a>, word: Range<usize>) {
        let (text, follower) = (tokens.text(word.start), tokens.text(word.end));
        let is_declared = matches!(follower, b";" | b"=" | b"{" | b":" | b"," | b"[" | b"final")
            || follower == b"(" && tokens.text(word.end + 1) != b"*"
            || ATTRIBUTES.contains(&follower);
        if text == b"template" {
            self.template_parameters = &tokens.texts[word.clone()];
        } else if is_declared
            && !NEVER_NAMES.split(' ').any(|word| word.as_bytes() == text)
            && !ATTRIBUTES.contains(&text)
        {
            self.names.push(text);
            self.is_class |= follower != b"("
                && [&b"struct"[..], b"class", b"union"].iter().any(|key| self.words.last() == Some(key));
            if tokens.text(word.start.wrapping_sub(1)) == b"::" && !self.has(b"using") {
                self.owner = self.words.last().copied();
            }
            // Before an attribute, it may be the return type.
            if !ATTRIBUTES.contains(&follower) {
                self.take_types(tokens, word.start + 2..word.end, false);
            }
        }
        self.words.push(text);
    }

    fn take_parameters(&mut self, tokens: &Tokens<'a>, list: Range<usize>) {
        self.is_function = true;
        self.take_types(tokens, list.start + 1..list.end, true);
    }

    /// The classes that a list matches by their very name. A parameter does so only if it is deduced, since an
    /// argument converts to any other.
    fn take_types(&mut self, tokens: &Tokens<'a>, list: Range<usize>, are_parameters: bool) {
        let mut at = list.start;
        while at < list.end && tokens.text(at) != b"=" {
            let text = tokens.text(at);
            let after_word = if is_word(text[0]) { tokens.after_arguments(at) } else { None };
            let Some(next) = after_word else {
                at = tokens.after(at);
                continue;
            };
            let is_parameter = |word: &&[u8]| is_word(word[0]) && self.template_parameters.contains(word);
            let is_deduced = || tokens.texts[at + 1..next].iter().any(is_parameter);
            if !matches!(tokens.text(next), b"::" | b"(" | b"{")
                && !is_parameter(&text)
                && (!are_parameters || is_deduced())
            {
                self.classes.push(text);
            }
            at = next;
        }
    }
}
