//! What the command lines in a log say of the figures that follow them.

use std::path::Path;

use nvocc_core::Doubt;

use crate::nvcc::{CommandLine, Role, is_nvcc};

/// The doubt that the records of one stream of output are under.
#[derive(Default)]
pub struct Doubts {
    doubt: Option<Doubt>,
    /// A compile was announced, and has printed no record yet.
    is_pending: bool,
    /// Compiles have overlapped, so a later record can belong to any earlier one.
    overlapped: bool,
}

/// `Some` for a line that runs nvcc on a source, or in which `nvcc -v` runs ptxas, with the doubt that its flags raise.
pub fn compile(line: &str) -> Option<Option<Doubt>> {
    if let Some((_, options)) = line.split_once("#$ ptxas ") {
        let has = |names: [&str; 2]| options.split(' ').any(|word| names.contains(&word));
        let debug = has(["-g", "--device-debug"]).then_some(Doubt::DebugBuild);
        return Some(debug.or(has(["-c", "--compile-only"]).then_some(Doubt::BeforeLink)));
    }
    let mut words = line.split(' ').map(|word| word.trim_matches(['"', '\'', '`']));
    words.find(|word| is_nvcc(word))?;
    let command = CommandLine::parse(words);
    let is_source = |input: &str| Path::new(input).extension().is_some_and(|ending| ending == "cu" || ending == "ptx");
    if !command.values(Role::Input).any(is_source) && command.value(Role::Language) != Some("cu") {
        return None;
    }
    let debug = command.has(Role::DeviceDebug).then_some(Doubt::DebugBuild);
    Some(debug.or(command.is_relocatable().then_some(Doubt::BeforeLink)))
}

impl Doubts {
    pub fn announce(&mut self, doubt: Option<Doubt>) {
        self.overlapped |= self.is_pending && doubt != self.doubt;
        self.doubt = if self.overlapped { self.doubt.into_iter().chain(doubt).min() } else { doubt };
        self.is_pending = true;
    }

    pub fn of_next_record(&mut self) -> Option<Doubt> {
        self.is_pending = false;
        self.doubt
    }
}
