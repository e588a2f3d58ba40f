//! Rust names for what C++ names.

use std::collections::{HashMap, HashSet};

use nvocc_core::{grouped, text};
use nvocc_engine::parse::signatures::{Scalar, Type};

use super::Kernel;

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
    typeof unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers either.
const FORBIDDEN: [&str; 5] = ["self", "Self", "super", "crate", "_"];
/// The method that every module has.
const OWN_METHOD: &str = "module";

/// A word of ASCII letters, digits and `_`, as Rust takes it.
pub fn identifier(word: &str) -> String {
    if word.is_empty() || word.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{word}{}", if word.is_empty() { "_" } else { "" })
    } else if FORBIDDEN.contains(&word) {
        format!("{word}_")
    } else if KEYWORDS.split(' ').any(|keyword| keyword == word) {
        format!("r#{word}")
    } else {
        word.to_owned()
    }
}

/// In lower case: `ns::vectorAdd` gives `ns`, `vector` and `add`.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let letters = Vec::from_iter(name.chars());
    for (at, letter) in letters.iter().enumerate() {
        let previous = at.checked_sub(1).map_or('_', |at| letters[at]);
        let precedes_lower = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        let starts_word = previous.is_ascii_lowercase() || previous.is_ascii_alphanumeric() && precedes_lower;
        if !letter.is_ascii_alphanumeric() || letter.is_ascii_uppercase() && starts_word {
            words.push(String::new());
        }
        if letter.is_ascii_alphanumeric()
            && let Some(word) = words.last_mut()
        {
            word.push(letter.to_ascii_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

pub fn snake_case(name: &str) -> String {
    words(name).join("_")
}

pub fn pascal_case(name: &str) -> String {
    words(name).iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

/// Hands out names, none twice.
pub struct Namespace(HashSet<String>);

impl Namespace {
    pub fn without(taken: &str) -> Self {
        Self(taken.split(' ').map(str::to_owned).collect())
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        let mut choices = [wanted.to_owned()].into_iter().chain(numbered).map(|name| identifier(&name));
        choices.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}

/// As Rust abbreviates it. `size_t` has no word of its own, since a symbol does not tell it from `uint64_t`.
fn scalar_word(scalar: Scalar) -> String {
    match scalar {
        Scalar::Integer { is_signed, .. } | Scalar::Size { is_signed } => {
            format!("{}{}", if is_signed { 'i' } else { 'u' }, scalar.bytes() * 8)
        }
        Scalar::Half | Scalar::Float | Scalar::Double => format!("f{}", scalar.bytes() * 8),
        Scalar::BFloat16 => "bf16".to_owned(),
        Scalar::Bool | Scalar::Char => scalar.to_string(),
    }
}

/// `blur<unsigned char, (Edge)1, -5l>` gives `blur_u8_1_minus_5`.
fn spell(name: &str) -> String {
    let start = name.find('<').unwrap_or(name.len());
    let mut parts = vec![name[..start].to_owned()];
    let mut keywords = Vec::new();
    let mut rest = &name[start..];
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '(' => rest.find(')').map_or(rest.len(), |close| close + 1),
            _ => rest.find(|c| !text::is_in_word(c)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        let token = &rest[..length];
        rest = &rest[length..];
        if Type::is_keyword(token) {
            keywords.push(token);
        } else if token != " " && token != "const" {
            parts.extend((!keywords.is_empty()).then(|| type_word(&Type::of_keywords(&std::mem::take(&mut keywords)))));
            parts.push(match (Type::built_in(token).or_else(|| Type::of_headers(token)), text::parse_integer(token)) {
                (Some(Type::Scalar(scalar)), _) => scalar_word(scalar),
                (_, Some(number)) => number.to_string(),
                _ if first == '(' => continue,
                _ if first == '-' => "minus".to_owned(),
                _ if first == '*' => "ptr".to_owned(),
                _ => token.to_owned(),
            });
        }
    }
    snake_case(&parts.join("_"))
}

fn type_word(kind: &Type) -> String {
    match kind.innermost() {
        Type::Scalar(scalar) => scalar_word(*scalar),
        other => spell(&other.to_string()),
    }
}

/// One for each kernel; an `Err` where several would share it. Overloads add the types in which they differ.
pub fn of_methods(kernels: &[Kernel<'_>]) -> Vec<Result<String, String>> {
    let mut names: Vec<String> = kernels.iter().map(|kernel| spell(&kernel.name)).collect();
    for overloads in grouped(0..kernels.len(), |index| &kernels[*index].name) {
        if overloads.len() == 1 {
            continue;
        }
        let types = |index: usize| kernels[index].parameters.iter().map(|parameter| type_word(&parameter.kind));
        for &index in &overloads {
            let differs = |(position, word): &(usize, String)| {
                overloads.iter().any(|other| types(*other).nth(*position).as_ref() != Some(word))
            };
            let mut words =
                Vec::from_iter(types(index).enumerate().filter(differs).map(|(_, word)| format!("_{word}")));
            // `k_f32_f32` becomes `k_f32`, unless an overload with fewer parameters could have that name.
            if overloads.iter().all(|other| kernels[*other].parameters.len() == kernels[index].parameters.len())
                && words.iter().all(|word| *word == words[0])
            {
                words.truncate(1);
            }
            names[index] += &words.concat();
        }
    }
    let mut rivals: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, kernel) in names.iter().zip(kernels) {
        rivals.entry(name).or_default().push(&kernel.name);
    }
    let decide = |(name, kernel): (&String, &Kernel<'_>)| {
        let rivals = &rivals[name.as_str()];
        // Among several, it belongs to the one that is spelled just so.
        let is_spelled_so = kernel.name == *name && rivals.iter().filter(|rival| *rival == name).count() == 1;
        match rivals.len() == 1 || is_spelled_so {
            true if name == OWN_METHOD => Ok(format!("{name}_")),
            true => Ok(identifier(name)),
            false => Err(name.clone()),
        }
    };
    names.iter().zip(kernels).map(decide).collect()
}
