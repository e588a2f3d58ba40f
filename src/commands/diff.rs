//! `diff`: what changed between two reports, or since a git revision.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cli::{Common, Inputs};
use crate::engine::baseline::Baseline;
use crate::engine::plan::record::build_script_digest;
use crate::engine::report::Report;
use crate::engine::tools::process;
use crate::engine::tools::scratch::Scratch;
use crate::engine::{files, text};
use crate::gather::Gatherer;
use crate::project::records;
use crate::render::{Destinations, Page};
use crate::{Result, Status, bail, console, error, read};

pub fn run(mut gatherer: Gatherer<'_>, inputs: &Inputs, revision: Option<&str>) -> Result<Status> {
    let destinations = Destinations::of(gatherer.common, &[])?;
    destinations.spare(&inputs.paths)?;
    let (old, mut page) = match (revision, &inputs.paths[..]) {
        (Some(revision), _) => {
            let checkout = Checkout::of(revision, &gatherer.finder.cwd)?;
            gatherer.gather(inputs, None)?;
            gatherer.judge()?;
            (
                checkout.measure(&gatherer, inputs).map_err(|problem| error!("at {revision}: {problem}"))?,
                gatherer.into_page(),
            )
        }
        (None, [old, new]) => {
            let common = gatherer.common;
            (load(old, common)?, Page { report: load(new, common)?, ..gatherer.into_page() })
        }
        _ => bail!("diff takes two reports from `check --format json`, as in `diff OLD.json NEW.json`, or --rev REV"),
    };
    let report = &mut page.report;
    report.failures.extend(old.failures.iter().cloned());
    report.changes = Baseline::of(&old).diff(report);
    (report.findings, report.excused) = Default::default();
    let toolkits =
        |report: &Report| report.kernels.iter().filter_map(|kernel| kernel.toolkit.clone()).collect::<BTreeSet<_>>();
    let (then, now) = (toolkits(&old), toolkits(report));
    report.notes = Vec::from_iter((then != now && !then.is_empty() && !now.is_empty()).then(|| {
        format!(
            "the toolkit went from {} to {}, which is a likely cause of changes",
            text::join(then, ", "),
            text::join(now, ", ")
        )
    }));
    report.notes.extend(report.gaps.iter().chain(&old.gaps).cloned().collect::<BTreeSet<_>>());
    page.is_diff = true;
    super::show(&page, &destinations)
}

fn load(path: &Path, common: &Common) -> Result<Report> {
    let mut report = read::saved_report(&files::read_text(path, files::MAX_DATA_BYTES)?)
        .map_err(|problem| error!("{}: {problem}", path.display()))?;
    report.kernels.retain(|kernel| common.archs.is_empty() || read::selects(&common.archs, kernel.arch));
    Ok(report)
}

/// A revision's files in a temporary folder. The work tree, the index and the repository stay as they are.
struct Checkout {
    scratch: Scratch,
    repository: PathBuf,
}

fn git(dir: &Path, arguments: &[&str], index: Option<&Path>) -> Result<String> {
    let mut command = Command::new("git");
    command.current_dir(dir).args(arguments).envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    Ok(process::run(command, None, process::timeout()?)?.success()?.trim_end().to_owned())
}

impl Checkout {
    fn of(revision: &str, cwd: &Path) -> Result<Self> {
        let up = git(cwd, &["rev-parse", "--show-cdup"], None)
            .map_err(|problem| error!("--rev needs a git repository: {problem}"))?;
        let checkout = Self { scratch: Scratch::new()?, repository: files::normalize(&cwd.join(up)) };
        let commit = git(
            cwd,
            &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")],
            None,
        );
        let commit = commit.map_err(|_| {
            error!("git knows no revision `{revision}`; in CI, fetch it first, as a shallow clone lacks it")
        })?;
        checkout.unpack(Path::new(""), &commit)?;
        Ok(checkout)
    }

    /// Also each submodule, at the commit that the revision names.
    fn unpack(&self, within: &Path, commit: &str) -> Result<()> {
        let (dir, index) = (self.repository.join(within), self.scratch.path().join(files::unique_name("index")));
        git(&dir, &["read-tree", commit], Some(&index))?;
        git(
            &dir,
            &["checkout-index", "--all", "--force", &format!("--prefix={}/", files::portable(&self.twin(&dir)))],
            Some(&index),
        )?;
        for entry in git(&dir, &["ls-files", "--stage", "-z"], Some(&index))?
            .split('\0')
            .filter_map(|entry| entry.strip_prefix("160000 "))
        {
            if let Some((commit, path)) =
                entry.split_once(" 0\t").filter(|(_, path)| dir.join(path).join(".git").exists())
            {
                self.unpack(&within.join(path), commit)?;
            }
        }
        Ok(())
    }

    /// The same place in the checkout; a place outside the repository is itself.
    fn twin(&self, path: &Path) -> PathBuf {
        files::normalize(
            &path
                .strip_prefix(&self.repository)
                .map_or(path.to_owned(), |inside| self.scratch.path().join("tree").join(inside)),
        )
    }

    fn measure(&self, today: &Gatherer<'_>, inputs: &Inputs) -> Result<Report> {
        let cwd = &today.finder.cwd;
        let twin = |path: &PathBuf| self.twin(&files::normalize(&cwd.join(path)));
        let paths: Vec<PathBuf> = inputs.paths.iter().map(twin).filter(|path| path.exists()).collect();
        if !self.twin(cwd).exists() || paths.is_empty() && !inputs.paths.is_empty() {
            return Ok(Report::new());
        }
        let config = today
            .common
            .config
            .as_ref()
            .map(|path| Some(twin(path)).filter(|then| then.exists()).unwrap_or_else(|| cwd.join(path)));
        let common =
            Common { config, manifest_path: today.common.manifest_path.as_ref().map(twin), ..today.common.clone() };
        console::detail("Measuring", "the older revision");
        let mut gatherer = Gatherer::new(&common, self.twin(cwd));
        // The older build script never ran here, so it is taken to add what today's adds.
        gatherer.recorded = today
            .subjects
            .iter()
            .filter_map(|subject| Some((subject.project.package.name.clone()?, subject.project.recorded())))
            .collect();
        gatherer.gather(&Inputs { paths, flags: inputs.flags.clone() }, None)?;
        gatherer.judge()?;
        let mut report = Report::new();
        gatherer.subjects.into_iter().for_each(|subject| report.absorb(subject.report));
        for project in today.subjects.iter().map(|subject| &subject.project) {
            let [now, then] = [project.package.dir.clone(), self.twin(&project.package.dir)];
            if build_script_digest(&now) != build_script_digest(&then)
                && [&now, &then].iter().any(|dir| records::script_adds_settings(dir))
            {
                report.gaps.push(format!(
                    "{} has changed, and the older one is not run, so both sides have today's settings from code; \
                     to see their effect, compare two saved reports",
                    files::relative(&now.join("build.rs"), cwd)
                ));
            }
        }
        report.failures.iter_mut().for_each(|failure| failure.message.insert_str(0, "in the older revision, "));
        Ok(report)
    }
}
