//! The flags with which a recorded call is made again.

use std::path::Path;

use nvocc_engine::{CommandLine, Flags, Role, env, files};

use super::BuildCall;
use crate::builds::entry::Review;
use crate::builds::{copied_folders, originals_of};
use crate::intercept::call::{Invocation, Source};
use crate::intercept::environment::{added_flags, implied_flags};

/// The call's line with its options files as they are now, less the flags that our own environment will add again.
pub fn todays_line(BuildCall { entry, logged, .. }: &BuildCall) -> CommandLine {
    let call = &logged.call.invocation;
    let own = added_flags(&env::unwatched);
    let added = |side: usize| if call.added[side] == own[side] { &[][..] } else { &call.added[side] };
    let line = CommandLine::parse(added(0).iter().chain(&call.arguments).chain(added(1)));
    let (line, found) = line.inlined(&call.cwd);
    let is_recorded = |path: &Path| entry.options_files.names().any(|known| Path::new(known) == files::normalize(path));
    // The build can delete or rewrite an options file after its call.
    if line.has(Role::OptionsFile) || !found.iter().all(|file| is_recorded(&file.path)) {
        return with_environment(CommandLine::parse(&call.inlined), call);
    }
    with_environment(line, call)
}

/// Adds flags in place of the variables that the build set and our own environment lacks.
fn with_environment(mut line: CommandLine, call: &Invocation) -> CommandLine {
    if call.implied != implied_flags(&env::unwatched) {
        line.0.extend(CommandLine::parse(&call.implied).0);
    }
    if !line.has(Role::HostCompiler) {
        line.0.extend(CommandLine::parse(call.host_compiler.iter().map(|program| format!("-ccbin={program}"))).0);
    }
    line
}

/// Headers are looked for among the originals first, and then where the script put its copies and what it generated.
pub fn flags_for(mut line: CommandLine, call: &Invocation, source: &Source, review: &Review, root: &Path) -> Flags {
    let has_folder = call.cwd.is_dir();
    if review.originals.is_empty() && has_folder {
        return Flags::of_call(&line, &call.cwd);
    }
    let folders = copied_folders(&review.originals, call.out_dir.as_deref());
    for argument in line.0.iter_mut().filter(|argument| argument.role == Role::SearchPath) {
        let mut words = Vec::new();
        for given in argument.value.iter().flat_map(|list| list.split(',')) {
            let path = files::normalize(&call.cwd.join(given));
            let paths = match argument.name {
                "include" => {
                    let header = review.originals.get(&path).unwrap_or(&path);
                    vec![if header.exists() { header.clone() } else { given.into() }]
                }
                _ => originals_of(&path, &folders).into_iter().chain([path]).collect(),
            };
            words.extend(paths.iter().flat_map(|path| argument.with_value(files::portable(path)).words));
        }
        argument.words = words;
    }
    let mut flags = Flags::of_call(&line, if has_folder { &call.cwd } else { root });
    let beside_copy = if review.path == source.path { None } else { source.path.parent().filter(|dir| dir.is_dir()) };
    flags.nvcc.extend(beside_copy.map(|dir| format!("-I{}", files::portable(dir))));
    flags
}
