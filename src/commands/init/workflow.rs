//! A GitHub workflow that runs the check.

use nvocc_engine::{Project, files};
use serde_json::Value;

use crate::context::Context;
use crate::project::repository_root;
use crate::{Result, bail, console};

const PATH: &str = ".github/workflows/nvocc.yml";
const PLACEHOLDER: &str = "OWNER/cargo-nvocc";

pub fn write(context: &Context, project: &Project) -> Result<()> {
    let (common, root) = (&context.common, repository_root(project.root()));
    let path = root.join(PATH);
    let name = files::relative(&path, &context.cwd);
    if path.exists() {
        bail!("{name} exists already, and was left as it is");
    }
    let mut arguments = vec!["check"];
    arguments.extend(common.workspace.then_some("--workspace"));
    arguments.extend(common.packages.iter().flat_map(|package| ["-p", package]));
    // YAML takes JSON's strings.
    let mut inputs = format!("          args: {}\n", Value::from(arguments.join(" ")));
    let dir = (project.root() != root).then(|| Value::from(files::relative(project.root(), &root)));
    if let Some(dir) = &dir {
        inputs += &format!("          working-directory: {dir}\n");
    }
    let repository = env!("CARGO_PKG_REPOSITORY").strip_prefix("https://github.com/");
    let action =
        repository.map_or(format!("{PLACEHOLDER}@main"), |own| format!("{own}@v{}", env!("CARGO_PKG_VERSION")));
    let lead = if project.config.simulate_command.is_some() { "" } else { "# " };
    let mut simulation = format!(
        "      # With `command` under [simulate] in the config, this checks the program's own launches.\n      \
         {lead}- run: cargo nvocc simulate --locked\n"
    );
    if let Some(dir) = &dir {
        simulation += &format!("      {lead}  working-directory: {dir}\n");
    }
    let workflow = format!(
        "name: kernels

on: [push, pull_request]

permissions:
  contents: read

jobs:
  kernels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: {action}
        with:
{inputs}          # If the build links NVIDIA's libraries:
          # libraries: cublas,curand
{simulation}"
    );
    files::write(&path, workflow.as_bytes())?;
    console::status("Wrote", &name);
    if repository.is_none() {
        console::note(format!(
            "replace OWNER in {name} with the owner of the repository that you got cargo-nvocc from"
        ));
    }
    Ok(())
}
