//! What a source file or a preprocessor's command line may look for on disk.

use nvocc_core::text;

/// Errs towards too much: it reads comments and dead branches too.
#[derive(Debug, Default)]
pub struct Includes {
    pub quoted: Vec<String>,
    pub angled: Vec<String>,
    /// It has `#include MACRO`.
    pub computed: bool,
    /// It looks for a file that only preprocessing can name, and that leaves no trace when missing.
    pub unwatchable: bool,
    pub reads_clock: bool,
}

pub fn scan(source: &[u8]) -> Includes {
    let clock = ["__DATE__", "__TIME__", "__TIMESTAMP__"];
    let mut found =
        Includes { reads_clock: clock.iter().any(|name| text::contains(source, name)), ..Includes::default() };
    let is_directive = |before: &[u8]| before.trim_ascii_end().ends_with(b"#");
    found.unwatchable = text::ends_of(source, "embed").any(|end| is_directive(&source[..end - "embed".len()]));
    for end in text::ends_of(source, "include").chain(text::ends_of(source, "INCLUDE")) {
        let before = &source[..end - "include".len()];
        let asks = before.ends_with(b"has_") || before.ends_with(b"HAS_");
        if !asks && !is_directive(before) {
            continue;
        }
        let rest = &source[end..];
        let rest = rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start();
        let Some(rest) = (if asks { rest.strip_prefix(b"(").map(<[u8]>::trim_ascii_start) } else { Some(rest) }) else {
            continue;
        };
        let name = |close: u8| {
            let length = rest[1..].iter().take(4096).position(|byte| *byte == close)?;
            Some(text::lossy(&rest[1..=length]))
        };
        match rest.first() {
            Some(b'"') => found.quoted.extend(name(b'"')),
            Some(b'<') => found.angled.extend(name(b'>')),
            _ if asks => found.unwatchable = true,
            _ => found.computed = true,
        }
    }
    found
}

#[derive(Debug, Default)]
pub struct SearchPaths<'a> {
    pub dirs: Vec<&'a str>,
    /// Headers that `-include` reads before the source.
    pub forced: Vec<&'a str>,
    /// An argument changes the search in a way that cannot be followed.
    pub is_opaque: bool,
}

/// The options that name a folder or a header.
pub(crate) const PATH_OPTIONS: [&str; 5] = ["-I", "-isystem", "-iquote", "-idirafter", "-include"];
/// The starts of those that change the search in other ways.
const OPAQUE: &str = "@ --sysroot -isysroot -iprefix -iwithprefix -imacros -Wp, -stdlib --gcc-toolchain -specs -B";

pub fn from_arguments(arguments: &[String]) -> SearchPaths<'_> {
    let mut search = SearchPaths::default();
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        search.is_opaque |= OPAQUE.split(' ').any(|flag| word.starts_with(flag));
        let Some(flag) = PATH_OPTIONS.into_iter().find(|flag| word.starts_with(flag)) else { continue };
        let value = if word == flag { words.next().unwrap_or_default() } else { &word[flag.len()..] };
        if flag == "-include" { &mut search.forced } else { &mut search.dirs }.push(value);
    }
    search
}
