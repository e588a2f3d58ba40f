//! Shortens the names of one table to what tells them apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use nvocc_core::text;
use unicode_width::UnicodeWidthStr;

/// Starts the count of a family's members, which is never cut.
pub const TIMES: char = '×';

/// With less of its own name than this, a kernel is not recognized.
const MIN_STEM_WIDTH: usize = 12;

/// One label of at most `width` columns for each name. Names that differ get labels that differ.
pub fn shorten_apart(names: &[String], width: usize) -> Vec<String> {
    shorten_apart_within(names, width, width)
}

/// The same, but a label may take `most` columns where `width` cannot hold what tells it apart.
pub fn shorten_apart_within(names: &[String], width: usize, most: usize) -> Vec<String> {
    if names.iter().all(|name| name.width() <= width) {
        return names.to_vec();
    }
    let distinct: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let bare: Vec<String> = distinct.iter().map(|name| without_casts(&without_scopes(name))).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    bare.iter().for_each(|name| *uses.entry(name).or_default() += 1);

    let mut split: Vec<(Vec<&str>, &str)> = Vec::new();
    for (name, bare) in distinct.iter().zip(&bare) {
        let drops_scopes = name.width() > width && uses[bare.as_str()] == 1;
        split.push((pieces(if drops_scopes { bare } else { name }), name));
    }
    split.sort();

    let mut labels: BTreeMap<&str, String> = BTreeMap::new();
    for ((pieces, name), forks) in split.iter().zip(forks(&split)) {
        labels.insert(name, label(pieces, &forks, width, most));
    }
    number_twins(&mut labels, most);
    names.iter().map(|name| labels[name.as_str()].clone()).collect()
}

fn label(pieces: &[&str], forks: &BTreeSet<usize>, width: usize, most: usize) -> String {
    for (stem_width, columns) in [(MIN_STEM_WIDTH, width), (MIN_STEM_WIDTH, most), (1, most)] {
        let kept = essentials(pieces, forks, stem_width);
        if joined(pieces, &kept).width() <= columns {
            return filled(pieces, kept, forks, columns);
        }
    }
    fitted(&joined(pieces, &essentials(pieces, forks, 1)), most)
}

/// Cut in the middle to `columns` of a terminal, where one character can take two.
fn fitted(text: &str, columns: usize) -> String {
    let mut shorter = (0..=columns).rev().map(|characters| text::shorten(text, characters));
    shorter.find(|cut| cut.width() <= columns).unwrap_or_default()
}

/// `cub::Reduce<std::plus>` is `Reduce<plus>`.
fn without_scopes(name: &str) -> String {
    let mut bare = String::with_capacity(name.len());
    for piece in name.split_inclusive("::") {
        let before = piece.strip_suffix("::").map(|rest| rest.trim_end_matches(text::is_in_word));
        bare.push_str(before.filter(|before| before.len() + 2 < piece.len()).unwrap_or(piece));
    }
    bare
}

/// `Tile<(Layout)2>` is `Tile<2>`.
fn without_casts(name: &str) -> String {
    let mut bare = String::with_capacity(name.len());
    for piece in name.split_inclusive('(') {
        let cast = piece.split_once(')').filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
        match cast.filter(|_| bare.ends_with("<(") || bare.ends_with(", (")) {
            Some((_, rest)) => bare.replace_range(bare.len() - 1.., rest),
            None => bare.push_str(piece),
        }
    }
    bare
}

fn is_mark(piece: &str) -> bool {
    matches!(piece, "<" | ">" | "(" | ")" | ", ")
}

/// The words of the kernel's own name, then whole arguments and the marks between them.
fn pieces(name: &str) -> Vec<&str> {
    let mut cuts = vec![0];
    let (mut depth, mut previous) = (0usize, ' ');
    for (at, c) in name.char_indices() {
        match c {
            '<' | '(' | '>' | ')' => {
                depth = if matches!(c, '<' | '(') { depth + 1 } else { depth.saturating_sub(1) };
                cuts.extend([at, at + 1]);
            }
            ' ' if previous == ',' => cuts.extend([at - 1, at + 1]),
            ' ' if depth == 0 => cuts.push(at),
            _ if depth == 0 && matches!(previous, '_' | ':' | '/') && c != previous => cuts.push(at),
            _ if depth == 0 && c.is_uppercase() && previous.is_lowercase() => cuts.push(at),
            _ => {}
        }
        previous = c;
    }
    cuts.push(name.len());
    cuts.dedup();
    cuts.windows(2).map(|ends| &name[ends[0]..ends[1]]).collect()
}

/// For each of the sorted names, the positions at which some other name first differs from it.
fn forks(sorted: &[(Vec<&str>, &str)]) -> Vec<BTreeSet<usize>> {
    let shared = |a: usize, b: usize| sorted[a].0.iter().zip(&sorted[b].0).take_while(|(a, b)| a == b).count();
    let mut forks = vec![BTreeSet::new(); sorted.len()];
    let forwards: Vec<usize> = (0..sorted.len()).collect();
    let backwards = forwards.iter().rev().copied().collect();
    for order in [forwards, backwards] {
        // The forks with all the names passed so far: those of the neighbour that lie before the fork with it.
        let mut open: Vec<usize> = Vec::new();
        for pair in order.windows(2) {
            let fork = shared(pair[0], pair[1]);
            open.retain(|earlier| *earlier < fork);
            open.push(fork);
            forks[pair[1]].extend(open.iter().filter(|at| **at < sorted[pair[1]].0.len()));
        }
    }
    forks
}

fn joined(pieces: &[&str], kept: &BTreeSet<usize>) -> String {
    let (mut out, mut next) = (String::new(), 0);
    for &at in kept.iter().chain([&pieces.len()]) {
        match &pieces[next..at] {
            [] => {}
            [", "] => out.push(','),
            [single] if single.len() == 1 => out.push_str(single),
            _ => out.push('…'),
        }
        out.push_str(pieces.get(at).unwrap_or(&""));
        next = at + 1;
    }
    out
}

/// The pieces of the kernel's own name: after its scopes, and before its first bracket.
fn stem(pieces: &[&str]) -> Range<usize> {
    let end = pieces.iter().position(|piece| is_mark(piece)).unwrap_or(pieces.len());
    pieces[..end].iter().rposition(|piece| piece.ends_with("::")).map_or(0, |at| at + 1)..end
}

/// The forks, the start of the kernel's own name, its outer brackets and a family's count.
fn essentials(pieces: &[&str], forks: &BTreeSet<usize>, stem_width: usize) -> BTreeSet<usize> {
    let (mut kept, mut taken) = (forks.clone(), 0);
    for at in stem(pieces) {
        if taken < stem_width {
            kept.insert(at);
        }
        taken += pieces[at].width();
    }
    kept.extend(pieces.iter().position(|piece| is_mark(piece)));
    kept.extend(pieces.iter().rposition(|piece| is_mark(piece)));
    kept.extend(pieces.iter().rposition(|piece| piece.trim_start().starts_with(TIMES)));
    kept
}

/// Adds as much as fits: the rest of the kernel's own name, the marks around the forks, then the other arguments.
fn filled(pieces: &[&str], mut kept: BTreeSet<usize>, forks: &BTreeSet<usize>, width: usize) -> String {
    let whole = pieces.concat();
    if whole.width() <= width {
        return whole;
    }
    let is_at_mark = |at: &usize| pieces.get(*at).is_some_and(|piece| is_mark(piece));
    let rounds: [Vec<usize>; 3] = [
        stem(pieces).chain(0..stem(pieces).start).collect(),
        forks.iter().flat_map(|at| [at.saturating_sub(1), at + 1]).filter(is_at_mark).collect(),
        (stem(pieces).end..pieces.len()).collect(),
    ];
    for round in rounds {
        for at in round {
            if kept.insert(at) && joined(pieces, &kept).width() > width {
                kept.remove(&at);
                break;
            }
        }
    }
    joined(pieces, &kept)
}

/// Where even the differences do not fit, a number tells the labels apart.
fn number_twins(labels: &mut BTreeMap<&str, String>, width: usize) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    labels.values().for_each(|label| *uses.entry(label.clone()).or_default() += 1);
    let twins = labels.iter_mut().filter(|(name, label)| uses[label.as_str()] > 1 && *name != label);
    for (index, (_, label)) in twins.enumerate() {
        let number = format!(" #{}", index + 1);
        *label = fitted(label, width.saturating_sub(number.len())) + &number;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(names: &[&str], width: usize) -> Vec<String> {
        shorten_apart(&names.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>(), width)
    }

    #[test]
    fn what_differs_is_kept() {
        let paged =
            ["64", "80"].map(|head| format!("ns::paged_attention<unsigned short, unsigned char, {head}, 32, false>"));
        assert_eq!(labels(&[&paged[0], &paged[1]], 28), ["paged_attention<…, 64, …>", "paged_attention<…, 80, …>"]);
        assert_eq!(
            labels(&["gemm_half_quantized_4bit_kernel<*> ×8", "gemm_half_quantized_8bit_kernel<*> ×8"], 24),
            ["gemm_half_…4bit_…<*> ×8", "gemm_half_…8bit_…<*> ×8"]
        );
        assert_eq!(labels(&["tile<(ns::Layout)2, (Side)-1>"], 20), ["tile<2, -1>"]);
        assert_eq!(labels(&["cub::detail::Reduce<std::plus>", "short"], 20), ["Reduce<plus>", "short"]);
        assert_eq!(
            labels(&["outer_scope::left::step", "outer_scope::right::step"], 20),
            ["outer_…left::step", "outer_…right::step"]
        );
    }

    #[test]
    fn a_label_grows_before_it_loses_what_differs() {
        let names = ["Marlin<__nv_bfloat16, 256, 1>", "Marlin<__nv_bfloat16, 128, 1>", "Marlin<__half, 256, 1>"];
        let names = names.map(str::to_owned);
        assert_eq!(shorten_apart_within(&names, 20, 80), [&names[0], &names[1], "Marlin<__half, 256…>"]);
    }

    #[test]
    fn labels_always_fit_and_differ() {
        let words =
            ["a", "_", "kernel_", "::", "<", ">", ", ", "unsigned long", "(", ")", " ", "64", "Tile", "é", "核", "×2"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut word =
                |count: usize| -> String { (0..random.usize(..count)).map(|_| words[random.usize(..16)]).collect() };
            let stem = word(20);
            let names: Vec<String> = (0..30).map(|_| format!("{stem}{}", word(12))).collect();
            let width = random.usize(12..40);
            let labels = shorten_apart(&names, width);
            assert!(labels.iter().all(|label| label.width() <= width), "{labels:?}");
            assert_eq!(BTreeSet::from_iter(&labels).len(), BTreeSet::from_iter(&names).len(), "{names:?}");
        }
    }
}
