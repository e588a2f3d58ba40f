//! From the code of tile kernels to their figures: tileiras, which runs beside ptxas from CUDA 13.5.

use nvocc_core::{Figures, Result};

use super::cicc::TILE_CODE;
use super::cubins;
use super::job::Job;
use super::translate::Translation;
use crate::parse::commands::{Step, TILE_ASSEMBLER, Tool};
use crate::parse::cubin;

impl Job<'_> {
    pub fn enables_tile_code(&self) -> bool {
        self.step(Tool::FrontEnd).is_ok_and(|cicc| cicc.has("--enable-tile"))
    }

    pub fn tile_step(&self) -> Option<&Step> {
        let input = self.step(Tool::FrontEnd).ok()?.value(TILE_CODE)?;
        let steps = || self.recipe.steps.iter().filter(|step| step.name() == TILE_ASSEMBLER);
        steps().find(|step| step.has(input) && step.arch().is_some_and(|arch| arch.base() == self.arch.base()))
    }

    /// tileiras prints no figures, so they are those of its cubin, without spills.
    pub fn tile_kernels(&self, step: &Step, translation: &Translation) -> Result<Vec<Figures>> {
        let code = translation.file(TILE_CODE);
        let input = self.step(Tool::FrontEnd)?.value(TILE_CODE);
        let (code, input) = code.zip(input).ok_or_else(|| self.unknown_steps())?;
        let output = step.output().ok_or_else(|| self.unknown_steps())?;
        let (made, _) = self.make(&[step], &[(input.to_owned(), code.clone())], &[output], |_| Ok(()))?;
        // The compiler chooses the block, whatever a launch says.
        let with_own_block = |kernel: Figures| Figures { sets_own_block: true, ..kernel };
        let kernels = cubin::parse(&made[0].bytes)?.kernels;
        cubins::save(&self.session.cache, &made[0], &kernels);
        Ok(kernels.into_iter().map(with_own_block).collect())
    }
}
