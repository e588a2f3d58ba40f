//! Makes a flag fit to be published in a variant's name: no path of the checkout, and no value that may be a secret.

use std::path::Path;

use crate::key::Key;
use crate::{paths, text};

const DEFINES: [&str; 3] = ["--define-macro", "-D", "/D"];
const TYPE_WORDS: &str = "true false bool char short int long float double half half2 unsigned size_t __half __half2 \
    __nv_bfloat16 nv_bfloat16 float2 float4 int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t";
const SECRET_WORDS: [&str; 6] = ["SECRET", "TOKEN", "PASS", "KEY", "PIN", "AUTH"];
const MAX_NUMBER_CHARS: usize = 7;
/// Too few to confirm a guess at the value, and enough to tell a few values apart.
const DIGEST_CHARS: usize = 4;

/// `root` is the package's folder.
pub(super) fn redact(setting: &str, root: &Path) -> String {
    let starts_a_word = |at: &usize| *at == 0 || setting[..*at].ends_with([' ', '=', ',', '"']);
    let starts = DEFINES.iter().flat_map(|option| setting.match_indices(option).map(|(at, _)| at));
    let is_path = |at: &usize| setting[*at..].starts_with('/') && !setting[*at..].contains('=');
    let start = starts.filter(|at| starts_a_word(at) && !is_path(at)).min().unwrap_or(setting.len());
    let (before, defines) = setting.split_at(start);
    without_checkout(before, root) + &without_values(defines)
}

/// The same for a name that an earlier release stored.
pub fn redact_variant(variant: &str, root: &Path) -> String {
    let starts = [" -", " linked into "].into_iter().flat_map(|sign| variant.match_indices(sign)).map(|(at, _)| at);
    let mut ends: Vec<usize> = starts.chain([variant.len()]).collect();
    ends.sort();
    let mut start = 0;
    let mut settings = Vec::new();
    for end in ends {
        settings.push(redact(variant[start..end].trim_start(), root));
        start = end;
    }
    settings.join(" ")
}

fn without_checkout(flag: &str, root: &Path) -> String {
    let shorten = |item: &str| {
        let start = item.find('/').filter(|at| {
            let before = &item[..*at];
            matches!(before, "" | "-I" | "-L" | "-isystem" | "-include") || before.ends_with([' ', '=', '"'])
        });
        let Some(start) = start else { return item.to_owned() };
        let path = paths::relative(Path::new(&item[start..]), root);
        format!("{}{}{path}", &item[..start], if path.starts_with(['/', '.']) { "" } else { "./" })
    };
    text::join(flag.split(',').map(shorten), ",")
}

/// nvcc takes a list of macros, so a value that holds a comma has several parts.
fn without_values(defines: &str) -> String {
    let mut parts = Vec::new();
    let mut is_in_value = false;
    for part in defines.split(',') {
        // The option itself can end in `=`.
        let name_at =
            DEFINES.iter().find_map(|option| part.strip_prefix(option)).unwrap_or(part).trim_start_matches('=');
        parts.push(match name_at.split_once('=') {
            Some((name, value)) => {
                is_in_value = true;
                format!("{}{}", &part[..part.len() - value.len()], shown(name, value))
            }
            None if is_in_value => shown("", part),
            None => part.to_owned(),
        });
    }
    parts.join(",")
}

fn shown(name: &str, value: &str) -> String {
    let is_digest = value.len() == 1 + DIGEST_CHARS && value.starts_with('#');
    let is_number = value.len() <= MAX_NUMBER_CHARS && value.trim_end_matches(['f', 'u', 'U']).parse::<f64>().is_ok();
    let is_type = TYPE_WORDS.split(' ').any(|word| word == value);
    let has_secret_name = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    if is_digest || value.is_empty() || (is_number || is_type) && !has_secret_name {
        return value.to_owned();
    }
    format!("#{}", &Key::of(value.as_bytes()).hex()[..DIGEST_CHARS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_become_relative_and_only_plain_values_stay() {
        let root = Path::new("/home/me/project");
        let hidden = shown("", "s3cret");
        for (setting, expected) in [
            ("-DN=4", "-DN=4"),
            ("-DT=float,SCALE=0.5f", "-DT=float,SCALE=0.5f"),
            ("-DFAST", "-DFAST"),
            ("-maxrregcount=32", "-maxrregcount=32"),
            ("-Igpu/inc", "-Igpu/inc"),
            ("-I/home/me/project/a", "-I./a"),
            ("-I /home/me/project/a,/home/me/other", "-I ./a,../other"),
            ("-isystem=/usr/include", "-isystem=/usr/include"),
            ("-Xcompiler=-O2,-I/home/me/project", "-Xcompiler=-O2,-I."),
            ("-DNAME=s3cret", "-DNAME=HIDDEN"),
            ("-D NAME=s3cret", "-D NAME=HIDDEN"),
            ("--define-macro=N=4,NAME=s3cret", "--define-macro=N=4,NAME=HIDDEN"),
            ("-Xcompiler -DNAME=s3cret,s3cret", "-Xcompiler -DNAME=HIDDEN,HIDDEN"),
        ] {
            let expected = expected.replace("HIDDEN", &hidden);
            assert_eq!(redact(setting, root), expected);
            assert_eq!(
                redact_variant(&format!("{setting} linked into a.o"), root),
                format!("{expected} linked into a.o")
            );
            assert_eq!(redact_variant(&expected, root), expected, "a second pass changes nothing");
        }
        for setting in ["-DPIN=1234", "-DID=123456789012", "-DROOT=\"/home/me/project\""] {
            assert!(redact(setting, root).contains("=#"), "{setting}");
        }
    }
}
