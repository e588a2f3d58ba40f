//! Reads `compile_commands.json`. Pure.

use std::path::{Path, PathBuf};

use nvocc_core::text;
use nvocc_engine::nvcc::is_nvcc;
use nvocc_engine::{CommandLine, Role, files};
use serde_json::Value;

use crate::intercept::environment::{added_flags, implied_flags};

pub const FILE_NAME: &str = "compile_commands.json";

/// One entry that compiles with nvcc, or compiles CUDA with something else.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// As the entry spells nvcc.
    pub nvcc: Option<String>,
    /// nvcc's arguments; `None` for another compiler.
    pub line: Option<CommandLine>,
}

/// `dir` is where the database lies.
pub fn parse(json: &str, dir: &Path) -> Result<Vec<Entry>, String> {
    let entries: Vec<Value> = serde_json::from_str(json)
        .map_err(|problem| format!("it is not a JSON list of compile commands: {problem}"))?;
    let mut found = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let read = read_entry(entry, dir).map_err(|problem| {
            let file = text::if_any(" (", entry["file"].as_str(), ")");
            format!("entry {}{file} {problem}; generate the file again", index + 1)
        });
        found.extend(read?);
    }
    Ok(found)
}

fn read_entry(entry: &Value, dir: &Path) -> Result<Vec<Entry>, String> {
    if !entry.is_object() {
        return Err("is not an object".to_owned());
    }
    let text = |key: &str| {
        entry[key].as_str().filter(|text| !text.is_empty()).ok_or_else(|| format!("has no `{key}` that is a string"))
    };
    let directory = files::normalize(&dir.join(text("directory")?));
    let file = files::normalize(&directory.join(text("file")?));
    let words = words(entry)?;
    let says_cuda = words.windows(2).any(|pair| pair[0] == "-x" && ["cu", "cuda"].contains(&pair[1].as_str()));
    let is_cuda = files::has_extension(&file, "cu")
        || says_cuda
        || words.iter().any(|word| word.starts_with("-x=cu") || word == "-xcuda");
    if !is_cuda {
        // Kokkos's wrapper and nvc++ make CUDA of any C++, with flags of their own.
        let makes_it_cuda = words.iter().any(|word| word.ends_with("nvcc_wrapper") || word == "-cuda");
        return Ok(Vec::from_iter(makes_it_cuda.then_some(Entry { directory, file, nvcc: None, line: None })));
    }
    let calls = calls_of_nvcc(&words, &directory, &file);
    Ok(if calls.is_empty() { vec![Entry { directory, file, nvcc: None, line: None }] } else { calls })
}

/// The calls that compile `file` in a chain of commands, each with the folder and variables that it gets there.
fn calls_of_nvcc(words: &[String], directory: &Path, file: &Path) -> Vec<Entry> {
    let mut directory = directory.to_owned();
    let mut exported = Vec::new();
    let mut calls = Vec::new();
    for command in words.split(|word| ["&&", ";", "||", "|"].contains(&word.as_str())) {
        match command {
            [cd, .., folder] if cd == "cd" => directory = files::normalize(&directory.join(folder)),
            [export, settings @ ..] if export == "export" => exported.extend_from_slice(settings),
            _ => {}
        }
        // Launchers and `env` stand before the compiler.
        let Some(at) = command.iter().position(|word| is_nvcc(word)) else { continue };
        let variable = |name: &str| {
            let value = |word: &String| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned());
            exported.iter().chain(&command[..at]).rev().find_map(value)
        };
        let [before, after] = added_flags(&variable);
        let line = CommandLine::parse([&before, &command[at + 1..], &after, &implied_flags(&variable)].concat());
        let is_of_file = line.values(Role::Input).any(|input| files::normalize(&directory.join(input)) == file);
        if calls.is_empty() || is_of_file && !line.has(Role::Question) {
            calls.push(Entry {
                directory: directory.clone(),
                file: file.to_owned(),
                nvcc: Some(command[at].clone()),
                line: Some(line),
            });
        }
    }
    calls
}

fn words(entry: &Value) -> Result<Vec<String>, String> {
    let words = match (&entry["arguments"], &entry["command"]) {
        (Value::Array(list), _) => {
            let words: Option<Vec<String>> = list.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            words.ok_or("has `arguments` that are not all strings")?
        }
        (Value::Null, Value::String(command)) => {
            // On Windows a backslash is part of a path, except before a quote.
            let command =
                if cfg!(windows) { command.replace('\\', "/").replace("/\"", "\\\"") } else { command.clone() };
            shlex::split(&command).ok_or("has a `command` with an open quote")?
        }
        _ => return Err("has neither a list of `arguments` nor a `command`".to_owned()),
    };
    if words.is_empty() { Err("has an empty command".to_owned()) } else { Ok(words) }
}
