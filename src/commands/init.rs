//! `init`: a first config, from what the project holds.

use std::collections::BTreeSet;

use nvocc_core::Arch;
use nvocc_core::text::{self, count};
use nvocc_engine::plan::archs::{self, ChosenBy};
use nvocc_engine::stored::config::FILE_NAME;
use nvocc_engine::{Inclusion, Inventory, files};

use crate::context::Context;
use crate::{Result, Status, bail, console};

const BUDGETS: &str = r#"
# Without a selector, a budget holds for every kernel.
[[budget]]
max-spill = 0

# Later entries override earlier ones, key by key. State the block size where the launch is not in the .cu file.
# [[budget]]
# kernels = ["matmul*"]
# block-size = [16, 16]
# min-occupancy = "50%"
"#;

pub fn run(context: &Context) -> Result<Status> {
    let project = context.finder.here()?;
    let dir = &project.package.dir;
    if let Some(path) = &project.config.path {
        bail!("{} already configures this project, and was left as it is", path.display());
    }
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    choice.archs.iter().try_for_each(|arch| project.config.hardware.limits(*arch).map(drop))?;
    let chosen = if choice.chosen_by == ChosenBy::Default { Arch::parse_list("80 90")? } else { choice.archs };
    let archs: Vec<String> = chosen.iter().map(ToString::to_string).collect();
    let sources = Inclusion::new(Vec::new()).sort(&Inventory::of(dir).sources()).alone;
    let has_headers = |folder: &&str| files::children(&dir.join(folder)).iter().any(|path| files::is_header(path));
    let includes: BTreeSet<&str> =
        ["include", "kernels/include", "cuda/include"].into_iter().filter(has_headers).collect();
    let include = if includes.is_empty() {
        "# include = [\"kernels/include\"]".to_owned()
    } else {
        format!("include = {:?}", Vec::from_iter(includes))
    };
    let config = format!(
        "# The architectures to check, and for the helper to ship.\narchs = {archs:?}\n\n\
         # Without `sources`: every .cu file in the package that no other file includes.\n# sources = [\"kernels/**/*.cu\"]\n\
         {include}\n# flags = [\"-O3\", \"-std=c++17\"]\n{BUDGETS}"
    );
    files::write(&dir.join(FILE_NAME), config.as_bytes())?;
    let name = files::relative(&dir.join(FILE_NAME), &context.cwd);
    console::status("Wrote", format!("{name} for {} on {}", count(sources.len(), ".cu file"), text::list(&archs)));
    let members = context.finder.workspace().ok().flatten().map(|workspace| workspace.members).unwrap_or_default();
    console::note(match members.iter().find(|member| member.dir == *dir).and_then(|member| member.other_builder()) {
        Some(builder) => format!("this package builds with {builder}: run `cargo nvocc build` to check what it compiles"),
        None => "run `cargo nvocc` to check. To build the kernels too, add nvocc-build to [build-dependencies] and put this in build.rs:\n    \
                 fn main() { nvocc_build::Build::new().compile(\"kernels\"); }"
            .to_owned(),
    });
    Ok(Status::Passed)
}
