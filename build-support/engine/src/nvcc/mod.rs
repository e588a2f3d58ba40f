//! nvcc's command line, read in this one place for the config, the recorder, the cache and logs.

mod options;
mod options_files;
mod targets;

pub use options::{Mode, Role};
pub use options_files::{OptionsFile, inline_tool_options};
pub use targets::{Target, targets};

use options::{Row, SWITCHES, WITH_VALUE, attaches_value};

/// An option with its value, or an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub role: Role,
    /// The option's short name, without its dash. Empty for an input, and for an option that we do not know.
    pub name: &'static str,
    /// Of an input, its path.
    pub value: Option<String>,
    /// As it was written.
    pub words: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandLine(pub Vec<Argument>);

impl CommandLine {
    pub fn parse(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut words = words.into_iter().map(|word| word.as_ref().to_owned()).filter(|word| !word.trim().is_empty());
        let mut arguments: Vec<Argument> = Vec::new();
        while let Some(word) = words.next() {
            let argument = Argument::read(word, &mut words);
            // An input has an extension. Any other word after an option that we do not know is that option's value.
            let is_bare_word = argument.role == Role::Input && !looks_like_a_file(&argument.words[0]);
            match arguments.last_mut() {
                Some(last) if is_bare_word && last.may_take_a_value() => last.words.extend(argument.words),
                _ => arguments.push(argument),
            }
        }
        Self(arguments)
    }

    pub fn has(&self, role: Role) -> bool {
        self.0.iter().any(|argument| argument.role == role)
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |argument| argument.role == role).filter_map(|argument| argument.value.as_deref())
    }

    /// Of an option that is repeated, nvcc takes the last.
    pub fn value(&self, role: Role) -> Option<&str> {
        self.values(role).last()
    }

    /// Whether it compiles device code that only a device link finishes.
    pub fn is_relocatable(&self) -> bool {
        self.has(Role::Mode(Mode::RelocatableObject)) || self.value(Role::Relocatable) == Some("true")
    }

    pub fn without(mut self, role: Role) -> Self {
        self.0.retain(|argument| argument.role != role);
        self
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|argument| argument.words.clone()).collect()
    }
}

impl Argument {
    fn read(word: String, rest: &mut dyn Iterator<Item = String>) -> Self {
        let Some(option) = word.strip_prefix('-').filter(|option| !option.is_empty()) else {
            return Self { role: Role::Input, name: "", value: Some(word.clone()), words: vec![word] };
        };
        // A config's list can hold an option and its value as one item.
        let (spelling, attached) =
            option.split_once(['=', ' ']).map_or((option, None), |(name, value)| (name, Some(value)));
        let is_it = |(long, short, _): &&Row| spelling == *short || spelling.strip_prefix('-') == Some(long);
        if let Some(&(_, name, role)) = SWITCHES.iter().find(is_it) {
            return Self { role, name, value: None, words: vec![word] };
        }
        if let Some(&(_, name, role)) = WITH_VALUE.iter().find(is_it) {
            let following = if attached.is_none() { rest.next() } else { None };
            let value = attached.map(str::to_owned).or_else(|| following.clone());
            return Self { role, name, value, words: std::iter::once(word).chain(following).collect() };
        }
        if let Some(&(_, name, role)) =
            WITH_VALUE.iter().find(|(_, short, _)| attaches_value(short) && option.starts_with(short))
            && (role != Role::Threads || option[1..].parse::<u32>().is_ok())
        {
            return Self { role, name, value: Some(option[1..].to_owned()), words: vec![word] };
        }
        Self { role: Role::Other, name: "", value: None, words: vec![word] }
    }

    fn may_take_a_value(&self) -> bool {
        self.role == Role::Other && self.name.is_empty() && matches!(&self.words[..], [word] if !word.contains('='))
    }

    /// The same option with another value.
    pub fn with_value(&self, value: String) -> Self {
        let glue = if attaches_value(self.name) { "" } else { "=" };
        Self { words: vec![format!("-{}{glue}{value}", self.name)], value: Some(value), ..self.clone() }
    }
}

/// A name with an extension, or a stream.
fn looks_like_a_file(word: &str) -> bool {
    word == "-"
        || word.starts_with("/dev/")
        || word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic) || word.contains(".so."))
}

/// Whether a word of a command names nvcc, also with a version or as Kokkos wraps it.
pub fn is_nvcc(word: &str) -> bool {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_ascii_lowercase();
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || "-.".contains(c));
    let rest = name.trim_end_matches(".exe").strip_prefix("nvcc");
    !word.starts_with('-') && rest.is_some_and(|rest| rest == "_wrapper" || is_version(rest))
}
