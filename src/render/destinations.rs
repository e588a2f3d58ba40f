//! Where each format goes.

use std::path::{Path, PathBuf};

use nvocc_core::text;
use nvocc_engine::{files, stored};

use crate::cli::{Common, Format};
use crate::{Result, bail, console};

/// Each format that was asked for, and its file; `None` is stdout.
pub(crate) struct Destinations(Vec<(Format, Option<PathBuf>)>);

fn format_of(file: &Path) -> Format {
    use Format::{Html, Human, Json, Junit, Markdown, Sarif};
    let known = [("json", Json), ("md", Markdown), ("sarif", Sarif), ("xml", Junit), ("html", Html)];
    known.into_iter().find(|(extension, _)| files::has_extension(file, extension)).map_or(Human, |(_, format)| format)
}

impl Destinations {
    /// Settled before any work, so that a slip does not cost a compile.
    pub fn of(common: &Common, offered: &[Format]) -> Result<Self> {
        let mut outputs = common.outputs.iter().cloned();
        let mut list: Vec<_> = common.formats.iter().map(|(format, file)| (*format, file.clone())).collect();
        let unnamed = list.iter().filter(|(_, file)| file.is_none()).count();
        // With fewer files than formats, the human one stays on the terminal.
        let waits = |(format, file): &&mut (Format, Option<PathBuf>)| {
            file.is_none() && (*format != Format::Human || common.outputs.len() >= unnamed)
        };
        list.iter_mut().filter(waits).for_each(|(_, file)| *file = outputs.next());
        list.extend(outputs.map(|file| (format_of(&file), Some(file))));
        list.iter_mut().for_each(|(_, file)| drop(file.take_if(|file| file.as_os_str() == "-")));
        if list.is_empty() || common.outputs.is_empty() && unnamed == 0 && list.iter().all(|(_, file)| file.is_some()) {
            list.push((Format::Human, None));
        }
        if let Some((format, _)) = list.iter().find(|(format, _)| !offered.contains(format)) {
            bail!("this command has no {format} format; use {}", text::join(offered, " or "));
        }
        let is_precious = |file: &&PathBuf| {
            let sources = ["cu", "cuh", "h", "hpp", "c", "cpp", "rs", "toml", "ptx", "cubin", "fatbin", "o", "a", "so"];
            file.ends_with(stored::baseline::FILE_NAME)
                || file.ends_with(stored::launches::FILE_NAME)
                || files::has_any_extension(file, &sources)
        };
        if let Some(file) = list.iter().flat_map(|(_, file)| file).find(is_precious) {
            bail!("--output names where the report goes, and {} is no name for one; choose another", file.display());
        }
        // Annotations are lines among any others.
        let shares = |format: Format| matches!(format, Format::Human | Format::Github);
        for (at, (format, file)) in list.iter().enumerate() {
            let mut rivals = list[..at].iter().filter(|(_, known)| known == file).map(|(other, _)| other);
            if let Some(other) = rivals.find(|other| file.is_some() || !shares(**other) || !shares(*format)) {
                bail!(
                    "the {other} and {format} formats would go to the same place; give each a file, as in --format {format}=FILE"
                );
            }
        }
        Ok(Self(list))
    }

    /// Refuses to write a report over one of its own inputs.
    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        let is_input = |file: &&PathBuf| {
            file.is_file() && inputs.iter().any(|input| input.canonicalize().ok() == file.canonicalize().ok())
        };
        match self.0.iter().flat_map(|(_, file)| file).find(is_input) {
            Some(file) => bail!("the report would overwrite its input {}; choose another --output", file.display()),
            None => Ok(()),
        }
    }

    pub fn write(&self, render: impl Fn(Format) -> Result<String>) -> Result<()> {
        self.0.iter().try_for_each(|(format, file)| {
            let rendered = render(*format)?;
            match file {
                Some(file) if *format == Format::Human => {
                    files::write(file, anstream::adapter::strip_str(&rendered).to_string().as_bytes())
                }
                Some(file) => files::write(file, rendered.as_bytes()),
                None => console::print(&rendered),
            }
        })
    }

    /// For a command that has only these two formats.
    pub fn write_json_or(&self, value: &impl serde::Serialize, human: impl Fn() -> String) -> Result<()> {
        self.write(|format| if format == Format::Json { super::json(value) } else { Ok(human()) })
    }

    pub fn has(&self, format: Format) -> bool {
        self.0.iter().any(|(own, _)| *own == format)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0.iter().filter_map(|(_, file)| file.clone()).collect()
    }

    /// Leaves the human report on the terminal to the caller, and returns whether there is one.
    pub fn take_terminal(&mut self) -> bool {
        let had_it = self.shows_human_on_stdout();
        self.0.retain(|own| *own != (Format::Human, None));
        had_it
    }

    /// The formats that go to stdout, and the destinations that are files.
    pub fn split(self) -> (Vec<Format>, Self) {
        let (on_stdout, files): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|(_, file)| file.is_none());
        (on_stdout.into_iter().map(|(format, _)| format).collect(), Self(files))
    }

    pub fn shows_human_on_stdout(&self) -> bool {
        self.0.contains(&(Format::Human, None))
    }
}
