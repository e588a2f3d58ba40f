//! Reads from PTX what the log does not say: every entry, its launch bounds, and who calls whom.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use nvocc_core::model::{Image, ImageKind};
use nvocc_core::text::{self, line_at, parse_integer, past};
use nvocc_core::{
    Arch, Body, CudaVersion, Extent, Figures, GridSync, LaunchBounds, Module, RegisterTrade, Slot, sizes,
};

use super::call_graph::{self, CallGraph, Node, Reachable};
use super::{local_arrays, ptx_thread, stubs};

/// How the functions of CUDA's math library start.
const LIBRARY: &str = "__internal_";

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub symbol: String,
    /// `None` where one is in a form that we do not know.
    pub slots: Option<Vec<Slot>>,
    pub bounds: Option<LaunchBounds>,
    pub cluster: Option<Extent>,
    /// `.explicitcluster`
    pub needs_cluster: bool,
    pub max_cluster_size: Option<u32>,
    pub grid_sync: Option<GridSync>,
    /// `.blocksareclusters`
    pub sets_own_block: bool,
    /// Neither `.visible` nor `.weak`, as for a `static` kernel.
    pub is_private: bool,
    pub register_trade: Option<RegisterTrade>,
    pub body: Option<Body>,
    /// Its whole text, from the linkage to the closing brace.
    pub span: Range<usize>,
    /// Its `.maxntid`, `.minnctapersm` and `.maxnreg` directives, which a trial replaces.
    pub caps: Vec<Range<usize>>,
    /// The position of its opening brace.
    pub body_start: usize,
    /// The first `.loc`: an index into `files`, and a line.
    pub location: Option<(u32, u32)>,
}

impl Entry {
    /// Adds what only the PTX shows. `reach` is the kernel's.
    pub fn describe(&self, reach: &Reachable<'_>, figures: Figures) -> Figures {
        Figures {
            ptx_parameters: self.slots.as_ref().map(text::list),
            needs_cluster: self.needs_cluster && self.cluster.is_none(),
            max_cluster_size: self.max_cluster_size,
            grid_sync: self.grid_sync.or(reach.syncs_grid.then_some(GridSync::Sometimes)),
            sets_own_block: self.sets_own_block,
            is_private: self.is_private,
            register_trade: self.register_trade,
            body: self.body.or(figures.body),
            // ptxas may have found registers for them.
            local_arrays: Some(reach.local_arrays).filter(|bytes| *bytes > 0 && figures.stack >= Some(*bytes)),
            may_hide_stack: false,
            ..figures
        }
    }
}

#[derive(Debug, Default)]
pub struct Ptx {
    pub target: Option<Arch>,
    /// The oldest driver that reads its `.version`.
    pub needs: Option<CudaVersion>,
    /// Compiled with `-G`.
    pub debug: bool,
    /// There was no text, as under link-time optimization, so only the entries' names are known.
    pub names_only: bool,
    pub entries: Vec<Entry>,
    pub files: HashMap<u32, String>,
    pub graph: CallGraph,
    /// The text of all that is not an entry or a comment, on which any entry may depend.
    pub context: Vec<Range<usize>>,
}

impl Ptx {
    /// What one of its kernels can reach, without other modules.
    pub fn reach<'a>(&'a self, entry: &'a Entry) -> Reachable<'a> {
        call_graph::reach(&[&self.graph], 0, &entry.symbol)
    }

    /// The file and line of one of its kernels, where it has line information.
    pub fn location(&self, entry: &Entry) -> Option<(&str, u32)> {
        let (file, line @ 1..) = entry.location? else { return None };
        Some((self.files.get(&file)?, line))
    }

    /// As a file of its own.
    pub fn module(&self, unit: &str) -> Module {
        let images =
            self.target.map(|arch| Image { kind: ImageKind::Ptx, arch, needs: self.needs }).into_iter().collect();
        let kernels = self.entries.iter().map(|entry| entry.symbol.clone()).collect();
        Module { unit: unit.to_owned(), images, kernels, ..Module::default() }
    }
}

/// Whether the text starts as a PTX module does.
pub fn is_ptx(start: &[u8]) -> bool {
    Tokens::of(start).next() == Some(b".version")
}

/// The oldest driver that reads it, from its start alone.
pub fn needs(start: &[u8]) -> Option<CudaVersion> {
    let mut tokens = Tokens::of(start);
    if tokens.eat(b".version") { driver_for(tokens.next()?) } else { None }
}

pub fn parse(text: &[u8]) -> Result<Ptx, String> {
    let mut parser = Parser {
        tokens: Tokens::of(text),
        ptx: Ptx::default(),
        dynamic_shared: HashSet::new(),
        trapping: HashSet::new(),
    };
    while let Some(first) = parser.tokens.next() {
        let start = parser.tokens.at - first.len();
        let entries = parser.ptx.entries.len();
        let malformed =
            || format!("the PTX is cut short or malformed in the item that starts on line {}", line_at(text, start));
        parser.item(first).ok_or_else(malformed)?;
        match parser.ptx.entries.get_mut(entries) {
            Some(entry) => entry.span = start..parser.tokens.at,
            None => parser.ptx.context.push(start..parser.tokens.at),
        }
    }
    sizes::check(parser.ptx.entries.iter().map(|entry| &entry.symbol)).map_err(|problem| problem.to_string())?;
    Ok(parser.ptx)
}

/// Words, strings and single punctuation marks. Plain index loops, because the helper runs unoptimized.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub fn skip_past(&mut self, end: &[u8]) {
        self.at = past(self.text, self.at, end);
    }

    pub fn next(&mut self) -> Option<&'a [u8]> {
        let (text, length) = (self.text, self.text.len());
        while self.at < length {
            let start = self.at;
            let mut at = start;
            while at < length && matches!(text[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.')
            {
                at += 1;
            }
            self.at = if at > start { at } else { at + 1 };
            match text[start] {
                0..=b' ' | 0x80.. => continue,
                b'/' if text.get(self.at) == Some(&b'/') => self.skip_past(b"\n"),
                b'/' if text.get(self.at) == Some(&b'*') => self.skip_past(b"*/"),
                b'"' => {
                    self.skip_past(b"\"");
                    return Some(&text[start..self.at]);
                }
                _ => return Some(&text[start..self.at]),
            }
        }
        None
    }

    fn peek(&self) -> Option<&'a [u8]> {
        self.clone().next()
    }

    pub fn eat(&mut self, token: &[u8]) -> bool {
        self.peek() == Some(token) && self.next().is_some()
    }

    fn number(&mut self) -> Option<u32> {
        parse_integer(std::str::from_utf8(self.next()?).ok()?)?.try_into().ok()
    }

    /// `16, 16, 1`
    fn extent(&mut self) -> Option<Extent> {
        let mut sides = [self.number()?, 1, 1];
        for side in &mut sides[1..] {
            if self.eat(b",") {
                *side = self.number()?;
            }
        }
        Some(Extent(sides))
    }

    /// Skips a parenthesized list, if one comes next.
    pub fn skip_list(&mut self) -> Option<()> {
        let mut depth = usize::from(self.eat(b"("));
        while depth > 0 {
            match self.next()? {
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => {}
            }
        }
        Some(())
    }

    /// Reads an entry's parameters, if they come next.
    fn slots(&mut self) -> Option<Vec<Slot>> {
        let mut slots = Vec::new();
        let mut has_more = self.eat(b"(") && !self.eat(b")");
        while has_more {
            let mut item = None;
            let mut length = 1;
            let mut align = None;
            has_more = loop {
                match self.next()? {
                    b"," => break true,
                    b")" => break false,
                    b"[" => length = self.number()?,
                    // After the type, it is that of what a pointer leads to.
                    b".align" if item.is_none() => align = Some(self.number()?),
                    [b'.', kind @ (b'b' | b'f' | b's' | b'u'), bits @ ..] if item.is_none() => {
                        item = Some((*kind == b'f', std::str::from_utf8(bits).ok()?.parse::<u32>().ok()? / 8));
                    }
                    _ => {}
                }
            };
            let (is_float, size) = item?;
            slots.push(Slot { size: size.checked_mul(length)?, align: align.unwrap_or(size), is_float });
        }
        Some(slots)
    }

    /// Moves to the end of a plain instruction, if nothing in it can name a symbol or open a scope.
    fn skip_plain_operands(&mut self) {
        let (text, length) = (self.text, self.text.len());
        let mut at = self.at;
        let mut in_word = false;
        while at < length {
            match text[at] {
                b';' => return self.at = at,
                b'%' | b'0'..=b'9' => in_word = true,
                b' ' | b'\t' | b',' | b'[' | b']' | b'+' | b'-' => in_word = false,
                b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'_' if in_word => {}
                _ => return,
            }
            at += 1;
        }
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    ptx: Ptx,
    dynamic_shared: HashSet<&'a [u8]>,
    /// The functions so far that trap on every path.
    trapping: HashSet<String>,
}

fn name(token: &[u8]) -> Option<&str> {
    let is_name = matches!(token[0], b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$');
    if is_name { std::str::from_utf8(token).ok() } else { None }
}

fn driver_for(version: &[u8]) -> Option<CudaVersion> {
    let (major, minor) = std::str::from_utf8(version).ok()?.split_once('.')?;
    Some(CudaVersion::of_ptx(major.parse::<u8>().ok()?.into(), minor.parse::<u8>().ok()?.into()))
}

impl<'a> Parser<'a> {
    fn item(&mut self, first: &'a [u8]) -> Option<()> {
        match first {
            b".version" => self.ptx.needs = driver_for(self.tokens.next()?),
            b".address_size" => drop(self.tokens.next()?),
            b".target" => loop {
                let word = name(self.tokens.next()?)?;
                self.ptx.debug |= word == "debug";
                self.ptx.target = self.ptx.target.or(word.parse().ok());
                if !self.tokens.eat(b",") {
                    break;
                }
            },
            b".file" => {
                let index = self.tokens.number()?;
                let path = String::from_utf8_lossy(self.tokens.next()?).trim_matches('"').replace("\\\\", "\\");
                self.ptx.files.insert(index, path);
                self.tokens.skip_past(b"\n");
            }
            b".loc" | b"@" | b"#" => self.tokens.skip_past(b"\n"),
            b".section" => while self.tokens.next()? != b"}" {},
            b";" => {}
            _ => return self.declaration(first),
        }
        Some(())
    }

    fn declaration(&mut self, first: &'a [u8]) -> Option<()> {
        let mut token = first;
        let mut external = false;
        let mut shared = false;
        let mut initializer = false;
        loop {
            match token {
                b".entry" | b".func" => return self.function(token == b".entry", token == first),
                b".extern" => external = true,
                b".shared" => shared = true,
                b"=" => initializer = true,
                b";" => return Some(()),
                _ if initializer => self.take_address(token),
                _ if external && shared && name(token).is_some() && self.tokens.eat(b"[") && self.tokens.eat(b"]") => {
                    self.dynamic_shared.insert(token);
                }
                _ => {}
            }
            token = self.tokens.next()?;
        }
    }

    fn take_address(&mut self, token: &[u8]) {
        if let Some(node) = name(token).and_then(|name| self.ptx.graph.0.get_mut(name)) {
            node.address_taken = true;
        }
    }

    fn function(&mut self, is_entry: bool, is_private: bool) -> Option<()> {
        if self.tokens.eat(b".attribute") {
            self.tokens.skip_list()?;
        }
        self.tokens.skip_list()?;
        let symbol = name(self.tokens.next()?)?.to_owned();
        let slots = if is_entry { self.tokens.clone().slots() } else { None };
        self.tokens.skip_list()?;
        if !is_entry {
            self.ptx.graph.0.entry(symbol.clone()).or_default().is_function = true;
        }
        let mut entry = Entry::default();
        let mut bounds = LaunchBounds::default();
        loop {
            let directive = self.tokens.next()?;
            let start = self.tokens.at - directive.len();
            match directive {
                b".maxntid" => bounds.max_threads = Some(self.tokens.extent()?.threads()),
                b".reqntid" => bounds.required_threads = Some(self.tokens.extent()?.threads()),
                b".minnctapersm" => bounds.min_blocks = Some(self.tokens.number()?),
                b".maxnreg" => bounds.max_registers = Some(self.tokens.number()?),
                b".reqnctapercluster" => entry.cluster = Some(self.tokens.extent()?),
                b".maxclusterrank" => entry.max_cluster_size = Some(self.tokens.number()?),
                b".explicitcluster" => entry.needs_cluster = true,
                b".blocksareclusters" => entry.sets_own_block = true,
                b".pragma" => while self.tokens.next()? != b";" {},
                b";" => return Some(()),
                b"{" => break,
                _ => {}
            }
            if matches!(directive, b".maxntid" | b".minnctapersm" | b".maxnreg") {
                entry.caps.push(start..self.tokens.at);
            }
        }
        entry.body_start = self.tokens.at - 1;
        let mut node = self.body(&mut entry)?;
        if symbol.starts_with(LIBRARY) {
            node.local_arrays = 0;
        }
        let uses_memory = node.allocates || node.uses_dynamic_shared || node.local_arrays > 0;
        if !is_entry || !node.calls.is_empty() || node.calls_indirectly || uses_memory {
            node.address_taken = self.ptx.graph.0.get(&symbol).is_some_and(|declared| declared.address_taken);
            self.ptx.graph.0.insert(symbol.clone(), Node { is_function: !is_entry, defined: true, ..node });
        }
        if !is_entry && entry.body == Some(Body::Trap) {
            self.trapping.insert(symbol);
        } else if is_entry {
            self.ptx.entries.push(Entry { symbol, slots, bounds: bounds.if_any(), is_private, ..entry });
        }
        Some(())
    }

    fn body(&mut self, entry: &mut Entry) -> Option<Node> {
        let mut node = Node::default();
        let mut requests = Vec::new();
        let mut releases = Vec::new();
        let mut depth = 1usize;
        let mut in_operands = false;
        let mut has_local = false;
        while depth > 0 {
            let token = self.tokens.next()?;
            match token[0] {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b';' => in_operands = false,
                b':' if self.tokens.text.get(self.tokens.at) == Some(&b':') => self.tokens.at += 1,
                b':' => in_operands = false,
                b'@' => {
                    self.tokens.eat(b"!");
                    self.tokens.next()?;
                }
                b'.' if token == b".loc" => {
                    let place = (self.tokens.number()?, self.tokens.number()?);
                    entry.location = entry.location.or(Some(place));
                    self.tokens.skip_past(b"\n");
                }
                b'.' => {
                    has_local |= token == b".local";
                    in_operands = true;
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' if in_operands => {
                    node.uses_dynamic_shared |= self.dynamic_shared.contains(token);
                    self.take_address(token);
                }
                b'c' if token == b"call" || token.starts_with(b"call.") => {
                    self.tokens.skip_list()?;
                    self.tokens.eat(b",");
                    match name(self.tokens.next()?).filter(|target| self.ptx.graph.0.contains_key(*target)) {
                        Some(target) => drop(node.calls.insert(target.to_owned())),
                        None => node.calls_indirectly = true,
                    }
                    in_operands = true;
                }
                b's' if token.len() > 14 && token.starts_with(b"setmaxnreg.") => {
                    let counts = if token.starts_with(b"setmaxnreg.inc") { &mut requests } else { &mut releases };
                    counts.extend(self.tokens.clone().number());
                    in_operands = true;
                }
                b'a'..=b'z' => {
                    node.allocates |= token[0] == b'a' && token.starts_with(b"alloca.");
                    in_operands = true;
                    self.tokens.skip_plain_operands();
                }
                _ => {}
            }
        }
        let lowest_release = releases.into_iter().min();
        let body = &self.tokens.text[entry.body_start..self.tokens.at];
        let trade =
            |highest_request| RegisterTrade { highest_request, lowest_release, by_warpgroup: ptx_thread::trades(body) };
        entry.register_trade = requests.into_iter().max().map(trade);
        entry.body = stubs::in_ptx(body, &self.trapping);
        entry.grid_sync = ptx_thread::grid_sync(body);
        node.syncs_grid = entry.grid_sync.is_some();
        if has_local {
            node.local_arrays = local_arrays::own_bytes(body);
        }
        Some(node)
    }
}
