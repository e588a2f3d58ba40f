//! The one error type: a kind, and a message that says what is wrong, where, and what to do.

use std::path::Path;

/// What a caller can act on without reading the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The code has no figures until link-time optimization has run.
    AwaitsLink,
    /// The code compiles, and asks for more than any GPU of the architecture has.
    Refused,
    Other,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, message: message.into() }
    }

    pub fn io(action: &str, path: &Path, cause: &std::io::Error) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

/// An [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format!($($format)*)) };
}

/// Returns an [`Error`] from a format string.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error!($($format)*)) };
}

/// Refuses a stored file that a later release wrote. `name` is the subject of the message.
pub fn check_version(name: &str, version: u32, newest: u32) -> Result<()> {
    if version > newest {
        let cause = format!("from a newer version of nvocc than this one, which reads {newest}");
        bail!("{name} is in format version {version}, {cause}; update cargo-nvocc and nvocc-build");
    }
    Ok(())
}
