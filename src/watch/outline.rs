//! Tells which kernels an edit can reach, by the names in the preprocessed text. Pure.
//!
//! This does not understand C++. A mistake costs a first look at one kernel too many or too few, and never a figure.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use nvocc_core::{Key, text};
use nvocc_engine::files;
use nvocc_engine::parse::cpp::{Declaration, Lines, Tokens};
use nvocc_engine::parse::definitions::declarations;
use serde::{Deserialize, Serialize};

/// Stands for what code can use without naming it, such as an operator.
const UNNAMED: &[u8] = b"";

/// For each kernel's identifier, a hash of its code and of all the code that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline(pub BTreeMap<String, Key>);

impl Outline {
    /// Code under `system_dirs` is left out.
    pub fn of(source: &[u8], system_dirs: &[PathBuf]) -> Self {
        let is_own = |file: &String| !system_dirs.iter().any(|dir| files::normalize(Path::new(file)).starts_with(dir));
        let (lines, mut code) = (Lines::of(source), Vec::new());
        let own_files: Vec<bool> = lines.files.iter().map(is_own).collect();
        for line in lines.code.iter().filter(|line| own_files[line.file]) {
            code.extend_from_slice(&source[line.span.clone()]);
            code.push(b'\n');
        }
        let Some(tokens) = Tokens::of(&code) else { return Self::default() };
        let mut items = Vec::new();
        for Declaration { tokens: range, mut names, .. } in Declaration::all_in(&tokens, 0..tokens.texts.len()) {
            names.extend(names.is_empty().then_some(UNNAMED));
            // With its pragmas, which are no tokens.
            let mut text = code[tokens.bytes(&range)].to_vec();
            text.retain(|byte| !byte.is_ascii_whitespace());
            items.push(Item { tokens: &tokens.texts[range], hash: Key::of(&text), defines: names });
        }
        let mut kernels = declarations(source);
        kernels.retain(|kernel| kernel.body.is_some() && is_own(&kernel.location.file));
        let graph = Graph::new(&items, kernels.iter().map(|kernel| kernel.identifier.as_bytes()).collect());
        let hashed = |name: &&[u8]| (text::lossy(name), graph.fingerprint(name));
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
    hash: Key,
    defines: Vec<&'a [u8]>,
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
        let hashes = items.iter().map(|item| item.hash).collect();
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
