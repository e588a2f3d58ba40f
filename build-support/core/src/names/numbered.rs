//! Tells when a pattern may name an enum argument that a binary gives only as a number.

use super::{Pattern, plain, split_parameters};

/// In plain tokens.
const BUILT_IN_TYPES: &str = "bool char short int long signed unsigned float double const __half __nv_bfloat16";

/// A readable name with such an argument.
pub struct Numbered {
    /// What stands before the first of them, and after the last, in plain tokens.
    start: String,
    end: String,
    readable: String,
}

/// A pattern with a word among its template arguments that could be an enumerator.
pub struct Worded {
    /// In plain tokens, without parameters.
    form: String,
    words: Vec<String>,
}

fn is_built_in(word: &str) -> bool {
    BUILT_IN_TYPES.split(' ').any(|own| own == word)
}

impl Numbered {
    pub fn of(readable: &str) -> Option<Self> {
        let is_cast = |close: &usize| {
            let last_word = readable[..*close].rsplit(['(', ' ']).next().unwrap_or_default();
            !is_built_in(last_word) && readable[close + 1..].starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let casts: Vec<usize> = readable.match_indices(')').map(|(at, _)| at).filter(is_cast).collect();
        let start = &readable[..readable[..*casts.first()?].find('(')?];
        let end = readable[casts.last()? + 1..].trim_start_matches(|c: char| c == '-' || c.is_ascii_digit());
        // Names are made plain only within brackets.
        let depth = end.matches('>').count();
        let end = plain::tokens(&format!("{}{end}", "<".repeat(depth))).split_off(depth).concat();
        Some(Self { start: plain::tokens(start).concat(), end, readable: readable.to_owned() })
    }

    /// Whether some enumerators could make the pattern match.
    pub fn may_match(&self, Worded { form, words }: &Worded) -> bool {
        let (start, end) = (form.split('*').next().unwrap_or(form), form.rsplit('*').next().unwrap_or(form));
        (start.starts_with(&self.start) || self.start.starts_with(start))
            && (end.ends_with(&self.end) || self.end.ends_with(end))
            && words.iter().any(|word| !self.readable.contains(word))
    }
}

impl Worded {
    pub fn of(pattern: &Pattern) -> Option<Self> {
        let tokens = plain::tokens(split_parameters(&pattern.text).0);
        let arguments = tokens.iter().skip_while(|token| *token != "<");
        let is_word =
            |token: &&String| token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !is_built_in(token);
        let words: Vec<String> = arguments.filter(is_word).cloned().collect();
        (!words.is_empty()).then(|| Self { form: tokens.concat(), words })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_in_the_place_of_an_enum_is_in_doubt() {
        for (readable, pattern, expected) in [
            ("mul<(Type)14, 8u>", "mul<Q6_K, 8>", true),
            ("mul<(Type)14, 8u>", "mul<Q6_K, *>(float*)", true),
            ("mul<(Type)-1, Tile<8u> >", "*<ns::NONE, Tile<8>>", true),
            ("mul<__half, (Type)14>", "mul<half, Q6_*>", true),
            ("mul<(Type)14, 8u>", "mul<Q6_K, 16>", false),
            ("mul<(Type)14, 8u>", "add<Q6_K, 8>", false),
            ("mul<(Type)14, 8u>", "mu*<(Type)3, 8>", false),
            ("mul<(Type)14, float, 8u>", "mul<*, half, *>", false),
            ("mul<(Type)14, Tile>", "mul<3, Tile>", false),
            ("mul<(unsigned char)14>", "mul<Q6_K>", false),
            ("mul<14>", "mul<Q6_K>", false),
        ] {
            let both = Numbered::of(readable).zip(Worded::of(&Pattern::new(pattern)));
            assert_eq!(
                both.is_some_and(|(name, pattern)| name.may_match(&pattern)),
                expected,
                "{pattern} on {readable}"
            );
        }
    }
}
