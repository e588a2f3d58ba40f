//! The source's folders and files depend one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nvocc_engine::files;
use regex::Regex;

use crate::support::*;

type Module = Vec<String>;

fn flatten(tree: &syn::UseTree, before: &[String]) -> Vec<Module> {
    let with = |name: &syn::Ident| [before, &[name.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        syn::UseTree::Name(name) => vec![with(&name.ident)],
        syn::UseTree::Rename(name) => vec![with(&name.ident)],
        syn::UseTree::Glob(_) => vec![before.to_vec()],
        syn::UseTree::Group(group) => group.items.iter().flat_map(|item| flatten(item, before)).collect(),
    }
}

/// Every path in the source that starts with `crate` or `super`.
fn paths(source: &str) -> Vec<Module> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(crate|super)(::\w+)*::(\w+|\{[^;]*\})").unwrap());
    PATH.find_iter(source).flat_map(|path| flatten(&syn::parse_str(path.as_str()).unwrap(), &[])).collect()
}

fn module_of(file: &Path, root: &Path) -> Module {
    let path = files::relative(&file.with_extension(""), root);
    path.split('/').filter(|part| !["mod", "lib", "main"].contains(part)).map(str::to_owned).collect()
}

fn absolute(path: &[String], from: &[String]) -> Option<Module> {
    let ups = path.iter().take_while(|part| *part == "super").count();
    match path.first()?.as_str() {
        "crate" => Some(path[1..].to_vec()),
        "super" => Some([&from[..from.len().checked_sub(ups)?], &path[ups..]].concat()),
        _ => None,
    }
}

/// What each module uses of its siblings: `a::b::c` using `a::d::e` is `a::b` using `a::d`.
fn dependencies(root: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let sources: Vec<PathBuf> = files::walk(root, &mut |_| true).files;
    let sources: Vec<&PathBuf> = sources.iter().filter(|file| files::has_extension(file, "rs")).collect();
    let modules: BTreeSet<Module> = sources.iter().map(|file| module_of(file, root)).collect();
    let mut uses: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for file in sources {
        let own = module_of(file, root);
        for used in paths(&std::fs::read_to_string(file).unwrap()).iter().filter_map(|path| absolute(path, &own)) {
            let Some(fork) = own.iter().zip(&used).position(|(one, other)| one != other) else { continue };
            if modules.contains(&used[..=fork]) {
                uses.entry(own[..=fork].to_vec()).or_default().insert(used[..=fork].to_vec());
            }
        }
    }
    uses
}

fn way_back(uses: &BTreeMap<Module, BTreeSet<Module>>, start: &Module) -> Option<String> {
    let (mut pending, mut seen) = (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = pending.pop_front() {
        for next in uses.get(way[way.len() - 1]).into_iter().flatten() {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" -> "));
            }
            pending.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}

#[test]
fn no_folder_depends_on_one_that_depends_on_it() {
    let mut cycles = Vec::new();
    for root in
        ["src", "build-support/core/src", "build-support/engine/src"].map(|root| Path::new(REPOSITORY).join(root))
    {
        let uses = dependencies(&root);
        assert!(uses.values().flatten().count() > 20, "too few imports were understood in {}", root.display());
        let folders = uses.keys().filter(|module| root.join(module.join("/")).is_dir());
        cycles.extend(folders.filter_map(|folder| way_back(&uses, folder)));
    }
    assert_eq!(cycles, [""; 0]);
}
