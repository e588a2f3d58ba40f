//! Has a linker or rustc take the shared CUDA runtime in place of the static one, which cannot be simulated.

use std::ffi::OsString;
use std::path::Path;

const STATIC: &str = "cudart_static";

/// `shared` is a file name, and `dir` the toolkit's folder that has it. The program keeps working without us.
pub fn for_linker(arguments: Vec<OsString>, shared: &str, dir: Option<&Path>) -> Vec<OsString> {
    let is_static = |word: &OsString| {
        word.to_str().is_some_and(|word| word == format!("-l{STATIC}") || word.ends_with(&format!("lib{STATIC}.a")))
    };
    let mut words = Vec::new();
    for word in arguments {
        if !is_static(&word) {
            words.push(word);
            continue;
        }
        words.extend(["--push-state", "-Bdynamic", &format!("-l:{shared}"), "--pop-state"].map(OsString::from));
        words.extend(dir.into_iter().flat_map(|dir| ["-L".into(), dir.into(), "-rpath".into(), dir.into()]));
    }
    words
}

pub fn for_rustc(arguments: &[OsString], shared: &str) -> Vec<OsString> {
    let mut words = Vec::<OsString>::new();
    let library = OsString::from(format!("dylib:+verbatim={shared}"));
    for word in arguments {
        let text = word.to_str().unwrap_or_default();
        let is_library = words.last().is_some_and(|last| last == "-l") && text.rsplit('=').next() == Some(STATIC);
        // rustc refuses a library with a modifier that is named twice.
        if is_library && let Some(earlier) = words.iter().position(|own| *own == library) {
            words.drain(earlier - 1..=earlier);
        }
        words.push(match text.strip_suffix(&format!("-l{STATIC}")) {
            _ if is_library => library.clone(),
            Some(option) if option.ends_with("link-arg=") => format!("{option}-l:{shared}").into(),
            _ => word.clone(),
        });
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn only_the_static_runtime_is_replaced() {
        let shared = "--push-state -Bdynamic -l:rt.so --pop-state -L /c -rpath /c";
        for own in ["-lcudart_static", "/c/libcudart_static.a"] {
            let linked = for_linker(words(&format!("k.o {own} -lrt")), "rt.so", Some(Path::new("/c")));
            assert_eq!(linked, words(&format!("k.o {shared} -lrt")));
        }
        for (given, expected) in [
            ("-l static:-bundle=cudart_static -l rt", "-l dylib:+verbatim=rt.so -l rt"),
            ("-l cudart_static", "-l dylib:+verbatim=rt.so"),
            ("-l cudart_static -l k -l static=cudart_static", "-l k -l dylib:+verbatim=rt.so"),
            ("-C link-arg=-lcudart_static", "-C link-arg=-l:rt.so"),
            ("--crate-name cudart_static", "--crate-name cudart_static"),
        ] {
            assert_eq!(for_rustc(&words(given), "rt.so"), words(expected));
        }
    }
}
