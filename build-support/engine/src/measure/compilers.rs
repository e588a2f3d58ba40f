//! Chooses the translator for a job.

use nvocc_core::Compiler;

use super::Session;
use super::cicc::Cicc;
use super::job::Job;
use super::nvrtc::{Library, Nvrtc};
use super::translate::Translator;

impl<'a> Job<'a> {
    pub fn translator(&self) -> &'a dyn Translator {
        if let Some(kept) = self.kept() {
            return kept;
        }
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
