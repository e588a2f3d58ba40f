//! Finds the folder of a header that a compile with guessed flags lacks.

use std::path::{Path, PathBuf};

use nvocc_core::{Survey, extend_unique, text};

use crate::files;
use crate::inventory::Inventory;
use crate::plan::Plan;

/// What GCC, clang and MSVC write before and after the name of a missing header.
const COMPLAINTS: [(&str, &str); 3] = [
    ("fatal error: ", ": No such file"),
    ("error: '", "' file not found"),
    ("Cannot open include file: '", "': No such"),
];

fn missing(message: &str) -> Option<PathBuf> {
    let named_in = |line| COMPLAINTS.iter().find_map(|(before, after)| text::between(line, before, after));
    message.lines().find_map(named_in).map(|name| files::normalize(Path::new(name)))
}

/// Gives each unit that lacks a header the one folder of the package that has it, and returns a note for each folder.
/// Where several have it, the failure says so.
pub fn add_folders(plan: &mut Plan, survey: &mut Survey) -> Vec<String> {
    let mut notes = Vec::new();
    let mut listing = None;
    for failure in &mut survey.failures {
        let Some(header) = missing(&failure.message) else { continue };
        let all = listing.get_or_insert_with(|| Inventory::of(&plan.root).files);
        let places: Vec<&PathBuf> = all.iter().filter(|path| path.ends_with(&header) && path.is_file()).collect();
        let [place] = places[..] else {
            if !places.is_empty() {
                let names = text::list(places.iter().take(5).map(|path| files::relative(path, &plan.root)));
                failure.message +=
                    &format!("\nSeveral files have that name: {names}. Name the right folder in `include`.");
            }
            continue;
        };
        let dir = files::relative(place.ancestors().nth(header.components().count()).unwrap_or(&plan.root), &plan.root);
        let units = plan.units.iter_mut().filter(|unit| failure.unit.as_ref() == Some(&unit.source));
        for (_, flags) in units.flat_map(|unit| &mut unit.builds) {
            if flags.dir.is_none() && !flags.includes.contains(&dir) {
                flags.includes.push(dir.clone());
                let found = format!("{} was found in {dir}, which was added to the include path", header.display());
                extend_unique(&mut notes, [found + "; `include` in nvocc.toml says so for good"]);
            }
        }
    }
    notes
}
