//! Chooses the translator that the config names.

use nvocc_core::config::Compiler;

use super::Session;
use super::cicc::Cicc;
use super::job::Job;
use super::nvrtc::{Library, Nvrtc};
use super::translate::Translator;

impl Job<'_> {
    pub fn translator(&self) -> &'static dyn Translator {
        match self.flags.compiler {
            Compiler::Nvcc => &Cicc,
            Compiler::Nvrtc => &Nvrtc,
        }
    }
}

impl Session {
    pub fn has_nvrtc(&self) -> bool {
        Library::find(&self.toolkit, None, "").is_ok()
    }
}
