//! What a call of nvcc takes from its environment.

use nvocc_engine::plan::FLAG_VARIABLES;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The flags that nvcc adds to its own: before its arguments, and after them.
pub fn added_flags(variable: Lookup<'_>) -> [Vec<String>; 2] {
    FLAG_VARIABLES.map(|name| variable(name).and_then(|flags| shlex::split(&flags)).unwrap_or_default())
}

/// Flags that do what the host compiler's search paths do.
pub fn implied_flags(variable: Lookup<'_>) -> Vec<String> {
    let mut flags = Vec::new();
    for (name, option) in [("CPATH", "-I"), ("CPLUS_INCLUDE_PATH", "-isystem=")] {
        let Some(list) = variable(name) else { continue };
        // An empty item is the current folder.
        let folders = std::env::split_paths(&list).map(|dir| std::path::Path::new(".").join(dir));
        flags.extend(folders.map(|dir| format!("{option}{}", dir.display())));
    }
    flags
}
