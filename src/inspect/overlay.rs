//! A copy of a unit's sources in which its own `#define` of a swept macro gives way to the command line's.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use nvocc_core::{Location, text};
use nvocc_engine::{Plan, Relocation, Scratch, files};
use regex::bytes::{Captures, Regex};

use crate::cli::Macro;
use crate::{Result, error};

pub struct Overlay {
    scratch: Scratch,
    /// Each swept macro that a source defines with no `#ifndef`, and where.
    pub replaced: Vec<(String, Location)>,
}

/// Matches the guard if there is one, the directive, and the name.
fn directives(macros: &[Macro]) -> Result<Regex> {
    let names = text::join(macros.iter().map(|own| &own.name), "|");
    let guard = format!(r"#[ \t]*(?:ifndef[ \t]+|if[ \t]*![ \t]*defined[ \t(]*)(?:{names})\b.*\n\s*");
    Regex::new(&format!(r"(?m-u)^(?:\xef\xbb\xbf)?[ \t]*({guard})?#[ \t]*(define|undef)[ \t]+({names})\b"))
        .map_err(|problem| error!("--define: {problem}"))
}

impl Overlay {
    /// `None` where no source stands in the way. `sources` are all that the compile reads.
    pub fn of(macros: &[Macro], sources: &BTreeSet<PathBuf>, root: &Path) -> Result<Option<Self>> {
        let (pattern, mut replaced) = (directives(macros)?, Vec::new());
        for path in sources.iter().filter(|path| path.is_file()) {
            let source = files::read(path, files::MAX_DATA_BYTES)?;
            for found in pattern.captures_iter(&source) {
                let Some(name) = found.get(3).filter(|_| found.get(1).is_none() && &found[2] == b"define") else {
                    continue;
                };
                let line = text::line_at(&source, name.start());
                replaced.push((text::decode(name.as_bytes()), Location { file: files::relative(path, root), line }));
            }
        }
        if replaced.is_empty() {
            return Ok(None);
        }
        let overlay = Self { scratch: Scratch::new()?, replaced };
        // Another value can include another header.
        let dirs: BTreeSet<&Path> = sources.iter().filter_map(|path| path.parent()).collect();
        let beside = dirs.into_iter().flat_map(files::children).filter(|path| files::is_header(path));
        for path in beside.chain(sources.iter().cloned()).filter(|path| path.is_file()).collect::<BTreeSet<_>>() {
            overlay.copy(&path, &pattern)?;
        }
        Ok(Some(overlay))
    }

    /// Renames the macro where it is defined, which leaves every line and comment in its place.
    fn copy(&self, path: &Path, pattern: &Regex) -> Result<()> {
        let source = files::read(path, files::MAX_DATA_BYTES)?;
        let renamed = pattern.replace_all(&source, |found: &Captures<'_>| [&found[0], b"_BEFORE_TUNE"].concat());
        files::write(&self.twin(path), &renamed)
    }

    /// The copy is laid out as the whole disk is, so that `..` leads where it did.
    fn twin(&self, path: &Path) -> PathBuf {
        let inside = path.components().filter(|part| matches!(part, Component::Normal(_)));
        self.scratch.path().join(inside.collect::<PathBuf>())
    }

    /// Makes the plan compile the copy.
    pub fn apply(&self, plan: &mut Plan) -> Result<()> {
        let from = plan.root.ancestors().last().unwrap_or(&plan.root).to_owned();
        plan.relocate(&Relocation { from, to: self.scratch.path().to_owned() });
        let builds = plan.units.iter_mut().flat_map(|unit| &mut unit.builds);
        for dir in builds.filter_map(|(_, flags)| flags.dir.as_mut()).chain([&mut plan.root]) {
            *dir = self.twin(dir);
            files::create_dir(dir)?;
        }
        Ok(())
    }

    /// A compiler's message with the real paths.
    pub fn restore(&self, message: &str) -> String {
        message.replace(&files::portable(self.scratch.path()), "")
    }
}
