//! Tells which kernels an edit can reach, by the names in the preprocessed text. Pure.
//!
//! This does not understand C++. A mistake costs a first look at one kernel too many or too few, and never a figure.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nvocc_core::Key;
use nvocc_engine::files;
use nvocc_engine::parse::definitions::declarations;
use nvocc_engine::parse::preprocessed::each_line;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[0-9][\w.']*|[\w$\x80-\xff]+|::|\S"#)
        .expect("it is valid")
});

/// Words that take parentheses and name no function.
const NOT_FUNCTIONS: [&[u8]; 6] = [b"__attribute__", b"__declspec", b"decltype", b"alignas", b"sizeof", b"requires"];
/// Stands for what code can use without naming it, such as an operator.
const UNNAMED: &[u8] = b"";

/// For each kernel's identifier, a hash of its code and of all the code that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline(pub BTreeMap<String, Key>);

impl Outline {
    /// Code under `system_dirs` is left out.
    pub fn of(source: &[u8], system_dirs: &[PathBuf]) -> Self {
        let is_own = |file: &str| {
            let path = files::normalize(Path::new(file));
            !system_dirs.iter().any(|dir| path.starts_with(dir))
        };
        let (mut code, mut current) = (Vec::new(), (String::new(), true));
        each_line(source, |_, line, file, _| {
            if current.0 != file {
                current = (file.to_owned(), is_own(file));
            }
            if current.1 {
                code.extend_from_slice(line);
                code.push(b'\n');
            }
        });
        let tokens: Vec<&[u8]> = TOKEN.find_iter(&code).map(|found| found.as_bytes()).collect();
        let items = items(&tokens);

        let mut kernels = declarations(source);
        kernels.retain(|kernel| kernel.body.is_some() && is_own(&kernel.location.file));
        let graph = Graph::new(&items, kernels.iter().map(|kernel| kernel.identifier.as_bytes()).collect());
        let hashed = |name: &&[u8]| (String::from_utf8_lossy(name).into_owned(), graph.fingerprint(name));
        Self(graph.kernels.iter().map(hashed).collect())
    }

    /// The kernels that are new or may have changed.
    pub fn edited_since(&self, earlier: &Self) -> Vec<&str> {
        let edited = self.0.iter().filter(|(name, hash)| earlier.0.get(*name) != Some(hash));
        edited.map(|(name, _)| name.as_str()).collect()
    }
}

/// A declaration or definition outside any function or class.
struct Item<'a> {
    tokens: &'a [&'a [u8]],
    defines: Vec<&'a [u8]>,
}

fn is_word(token: &[u8]) -> bool {
    matches!(token.first(), Some(b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..))
}

fn items<'a>(mut tokens: &'a [&'a [u8]]) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let mut reader = Reader::default();
        let length = (0..tokens.len()).find(|at| reader.ends_with(tokens, *at)).map_or(tokens.len(), |at| at + 1);
        if length > 1 && !reader.opens_scope {
            let defines = match reader.function {
                Some(name) => vec![name],
                None if reader.names.is_empty() => vec![UNNAMED],
                None => reader.names,
            };
            items.push(Item { tokens: &tokens[..length], defines });
        }
        tokens = &tokens[length..];
    }
    items
}

/// Reads one item, token by token.
#[derive(Default)]
struct Reader<'a> {
    brackets: usize,
    angles: usize,
    /// The last word outside all brackets.
    word: Option<&'a [u8]>,
    is_initialized: bool,
    is_enum: bool,
    /// After the colon in the head of a class or an enum.
    names_bases: bool,
    opens_scope: bool,
    function: Option<&'a [u8]>,
    names: Vec<&'a [u8]>,
}

impl<'a> Reader<'a> {
    fn ends_with(&mut self, tokens: &[&'a [u8]], at: usize) -> bool {
        let token = tokens[at];
        if self.brackets == 0 {
            self.read_outside_brackets(tokens, at);
        } else if self.is_enum && is_word(token) && matches!(tokens[at - 1], b"{" | b",") {
            self.names.push(token);
        }
        match token {
            b"(" | b"[" | b"{" => self.brackets += 1,
            b")" | b"]" | b"}" => self.brackets = self.brackets.saturating_sub(1),
            _ => {}
        }
        let closes_body = token == b"}" && (self.function.is_some() || at == 0);
        self.opens_scope || self.brackets == 0 && (token == b";" || closes_body)
    }

    fn read_outside_brackets(&mut self, tokens: &[&'a [u8]], at: usize) {
        let token = tokens[at];
        match token {
            b"{" if is_scope(&tokens[..at]) => self.opens_scope = true,
            _ if self.function.is_some() => {}
            b"operator" => self.function = Some(UNNAMED),
            // A `<` that compared has left the count of angles wrong.
            b"{" if self.angles > 0 && tokens[at - 1] == b")" => self.function = Some(UNNAMED),
            b"<" if !self.is_initialized => self.angles += 1,
            b">" => self.angles = self.angles.saturating_sub(1),
            _ if self.angles > 0 => {}
            b"," if self.is_initialized => self.is_initialized = false,
            b"{" if self.names_bases => self.names_bases = false,
            _ if self.is_initialized || self.names_bases => {}
            b"enum" => self.is_enum = true,
            b"(" if at > 0 && NOT_FUNCTIONS.contains(&tokens[at - 1]) => {}
            b"(" if tokens.get(at + 1).is_some_and(|next| *next == b"*") => self.word = tokens.get(at + 2).copied(),
            b"(" if tokens[0] != b"typedef" && (at == 0 || tokens[at - 1] != b")") => self.function = self.word,
            b"=" | b";" | b"," | b"[" | b"{" | b":" => {
                (self.is_initialized, self.names_bases) = (token == b"=", token == b":");
                self.names.extend(self.word.take());
            }
            b"struct" | b"class" | b"union" | b"typedef" | b"final" => {}
            _ if is_word(token) && !NOT_FUNCTIONS.contains(&token) => self.word = Some(token),
            _ => {}
        }
    }
}

/// `namespace a::b` or `extern "C"`, perhaps after a pragma.
fn is_scope(head: &[&[u8]]) -> bool {
    let is_linkage = matches!(head, [.., b"extern", language] if language.starts_with(b"\""));
    is_linkage || head.iter().any(|token| *token == b"namespace")
}

struct Graph<'a> {
    kernels: HashSet<&'a [u8]>,
    hashes: Vec<Key>,
    /// For each item, the defined names in it.
    mentions: Vec<BTreeSet<&'a [u8]>>,
    /// The items that bear on each name.
    by_name: HashMap<&'a [u8], Vec<usize>>,
}

impl<'a> Graph<'a> {
    fn new(items: &[Item<'a>], kernels: HashSet<&'a [u8]>) -> Self {
        let (mut by_name, mut templates): (HashMap<_, Vec<usize>>, _) = (HashMap::new(), HashSet::new());
        for (index, item) in items.iter().enumerate() {
            for name in &item.defines {
                by_name.entry(*name).or_default().push(index);
                if kernels.contains(name) && item.tokens.iter().any(|token| *token == b"template") {
                    templates.insert(*name);
                }
            }
        }
        let known = |item: &Item<'a>| item.tokens.iter().copied().filter(|word| by_name.contains_key(word)).collect();
        let mentions: Vec<BTreeSet<&[u8]>> = items.iter().map(known).collect();
        // A template's arguments stand where it is launched.
        for (index, names) in mentions.iter().enumerate() {
            for name in names.iter().filter(|name| templates.contains(*name)) {
                by_name.entry(*name).or_default().push(index);
            }
        }
        let hashes = items.iter().map(|item| Key::of(&item.tokens.join(&b' '))).collect();
        Self { kernels, hashes, mentions, by_name }
    }

    fn fingerprint(&self, kernel: &'a [u8]) -> Key {
        let (mut pending, mut seen) = (vec![kernel, UNNAMED], HashSet::from([kernel, UNNAMED]));
        let mut reached = BTreeSet::new();
        while let Some(name) = pending.pop() {
            for index in self.by_name.get(name).into_iter().flatten().filter(|index| reached.insert(**index)) {
                let names = self.mentions[*index].iter().filter(|name| !self.kernels.contains(*name));
                pending.extend(names.filter(|name| seen.insert(*name)));
            }
        }
        reached.into_iter().fold(Key::of(kernel), |hash, index| hash.and(self.hashes[index]))
    }
}
