//! Turns records into plans, each with what it takes to answer for it without compiling.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::config::Output;
use nvocc_core::model::Arch;
use nvocc_core::survey::{State, Survey};
use nvocc_engine::files;
use nvocc_engine::measure::Seen;
use nvocc_engine::nvcc::{self, CommandLine, Role, Target};
use nvocc_engine::plan::record::artifact_unit;
use nvocc_engine::plan::{Flags, Linkage, Package, Plan};

use super::compile::{self, Build, Compile};
use super::record::{Call, Record, Source, Stored};
use super::todays_flags::{flags_for, todays_line};

/// What a run asks of the recorded calls.
#[derive(Default)]
pub struct Terms {
    /// Only these architectures, if there are any.
    pub only: Vec<Arch>,
    /// Those that PTX is judged for.
    pub for_ptx: Vec<Arch>,
    /// Those that are compiled for even if the build did not.
    pub required: Vec<Arch>,
    /// What `-arch=native` means now, if that is not for the machine to say.
    pub native: Vec<Arch>,
    /// More flags for nvcc.
    pub flags: Vec<String>,
    pub skips_launches: bool,
    /// Whether a call's own figures may stand for a compile, if nothing that it read has changed.
    pub trusts: Option<CallFilter>,
}

type CallFilter = Box<dyn Fn(&Call) -> bool>;

/// One source of one call.
#[derive(Clone, Debug)]
pub struct Member {
    pub stored: Arc<Stored>,
    index: usize,
    /// The first of its inputs that has changed since.
    pub change: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub plan: Plan,
    /// One for each unit.
    pub members: Vec<Member>,
    pub link: Option<Arc<Stored>>,
    /// The plan is about PTX that the driver compiles.
    pub is_just_in_time: bool,
    /// It is for architectures that the build did not compile for.
    pub is_added: bool,
    /// The kept files hold the very figures that the plan would give.
    pub is_exact: bool,
}

#[derive(Default)]
pub struct Replays {
    pub list: Vec<Replay>,
    /// The architectures that kernels were compiled for, and that the terms leave out.
    pub other_archs: BTreeSet<Arch>,
    /// Those of `required` that the build did not compile for.
    pub added_archs: Vec<Arch>,
}

impl Member {
    pub fn source(&self) -> &Source {
        &self.stored.record.sources[self.index]
    }

    pub fn call(&self) -> &Call {
        &self.stored.record.call
    }

    /// Whether the link took an object that a later compile has replaced.
    pub fn is_newer_than(&self, link: &Stored) -> bool {
        self.stored.dir != link.dir
            && self.source().objects.first().is_some_and(|own| !link.record.link_inputs.contains(own))
    }

    fn is_in(&self, link: &Stored) -> bool {
        let source = self.source();
        let was_given = || source.objects.iter().any(|object| link.record.link_inputs.contains(object));
        source.is_relocatable && (self.stored.dir == link.dir || was_given())
    }

    fn may_have_kernels(&self) -> bool {
        let source = self.source();
        !self.stored.record.has_files
            || source.is_ptx()
            || source.modules.iter().any(|module| !module.locations.is_empty())
    }
}

impl Replay {
    /// Otherwise only the record can answer.
    pub fn can_compile(&self) -> bool {
        self.members.iter().all(|member| !member.source().is_unrepeatable && !member.source().is_ptx())
    }

    /// The record of the file that holds its finished code.
    pub fn last_call(&self) -> &Stored {
        self.link.as_ref().unwrap_or(&self.members[0].stored)
    }

    /// Whether `plan` is still this one. Commands narrow, move and edit the plans that they are given.
    pub fn is_of(&self, plan: &Plan) -> bool {
        let own = &self.plan;
        let same_units = own.units.len() == plan.units.len()
            && own.units.iter().zip(&plan.units).all(|(own, other)| {
                (&own.source, &own.product, &own.builds) == (&other.source, &other.product, &other.builds)
            });
        same_units && (own.output, &own.link_name) == (plan.output, &plan.link_name) && plan.relocations.is_empty()
    }
}

/// A file's name in reports.
pub fn name(path: &Path, record: &Record, root: &Path) -> String {
    match &record.call.out_dir {
        Some(out_dir) => artifact_unit(path, root, out_dir),
        None => files::relative(path, root),
    }
}

/// A member as it would be compiled today.
struct Today {
    member: Member,
    compile: Compile,
    is_exact: bool,
}

/// Says in the survey what cannot be measured.
pub fn plan(stored: &[Arc<Stored>], package: &Package, terms: &Terms, survey: &mut Survey) -> Replays {
    let (seen, mut all) = (Seen::default(), Vec::new());
    for stored in stored {
        let record = &stored.record;
        if let Some(problem) = &record.problem {
            let state = State::NotMeasured(format!("its call of nvcc could not be recorded: {problem}"));
            survey.account(&name(&record.output.path, record, &package.dir), state);
        }
        for (index, source) in record.sources.iter().enumerate() {
            match why_not_measured(record, source) {
                Some(why) => {
                    survey.account(&name(source.original(), record, &package.dir), State::NotMeasured(why.to_owned()))
                }
                None => all.push(today(stored, index, package, terms, &seen)),
            }
        }
    }
    all.sort_by(|a, b| (&a.compile.source, &a.compile.product).cmp(&(&b.compile.source, &b.compile.product)));
    let links = links(stored, &all);
    let mut planner = Planner { package, terms, replays: Replays::default() };
    planner.replays.added_archs = missing_archs(all.iter().map(|today| &today.compile), terms);
    for (index, today) in all.iter().enumerate() {
        if links.iter().any(|(_, members)| members.contains(&index)) {
            continue;
        }
        if !today.member.source().modules.iter().any(|module| module.for_optimized_link) {
            planner.add_alone(today);
        } else if today.member.may_have_kernels() {
            let problem =
                "it was compiled for link-time optimization, and no device link of this build holds its kernels";
            survey.fail(Some(&files::relative(&today.compile.source, &package.dir)), None, problem);
        }
    }
    let mut links_of_source: HashMap<&Path, usize> = HashMap::new();
    for index in links.iter().flat_map(|(_, members)| members) {
        *links_of_source.entry(&all[*index].compile.source).or_default() += 1;
    }
    for (link, members) in &links {
        let members: Vec<&Today> = members.iter().map(|index| &all[*index]).collect();
        planner.add_link(link, &members, members.iter().any(|today| links_of_source[&*today.compile.source] > 1));
    }
    planner.replays
}

fn why_not_measured(record: &Record, source: &Source) -> Option<&'static str> {
    if source.is_optix {
        Some("it was compiled to OptiX IR, which has no figures until OptiX finishes it on a GPU")
    } else if !record.has_files && (source.is_unrepeatable || source.is_ptx()) {
        Some("nvcc's files could not be kept, and its compile cannot be repeated")
    } else {
        None
    }
}

/// Each device link with the indexes of its members. A later link of the very same objects adds nothing.
fn links<'a>(stored: &'a [Arc<Stored>], all: &[Today]) -> Vec<(&'a Arc<Stored>, Vec<usize>)> {
    let mut linking: Vec<&Arc<Stored>> = stored.iter().filter(|stored| !stored.record.links.is_empty()).collect();
    linking.sort_by_key(|stored| &stored.record.output.path);
    let runs =
        |link: &Stored| link.record.links.iter().map(|run| (run.arch, link_options(&run.options))).collect::<Vec<_>>();
    let mut links: Vec<(&Arc<Stored>, Vec<usize>)> = Vec::new();
    for link in linking {
        let members: Vec<usize> = (0..all.len()).filter(|index| all[*index].member.is_in(link)).collect();
        if !members.is_empty() && !links.iter().any(|(known, own)| *own == members && runs(known) == runs(link)) {
            links.push((link, members));
        }
    }
    links
}

/// Those that bear on the code.
fn link_options(options: &[String]) -> Vec<String> {
    let is_about_files = |option: &&String| {
        !option.starts_with('-') || ["-L", "-l", "--register-link"].iter().any(|lead| option.starts_with(lead))
    };
    options.iter().filter(|option| !is_about_files(option)).cloned().collect()
}

/// Those of `required` that nothing was compiled for.
pub fn missing_archs<'a>(compiles: impl Iterator<Item = &'a Compile>, terms: &Terms) -> Vec<Arch> {
    let mut missing = terms.required.clone();
    for compile in compiles {
        let builds = [compile.machine_code(), compile.just_in_time(&terms.for_ptx)].concat();
        missing.retain(|arch| !builds.iter().any(|build| build.arch.base() == arch.base()));
    }
    missing
}

fn today(stored: &Arc<Stored>, index: usize, package: &Package, terms: &Terms, seen: &Seen) -> Today {
    let (record, call, source) = (&stored.record, &stored.record.call, &stored.record.sources[index]);
    let changed_options = call.changed_options_file().map(Path::to_owned);
    let line = todays_line(call);
    let output = compile::output_of(&line);
    let stated = if changed_options.is_some() { nvcc::targets(&line) } else { Vec::new() };
    let is_other_gpu = call.is_native && !terms.native.is_empty() && terms.native != call.supplied;
    let targets = if is_other_gpu {
        compile::native_targets(&terms.native, output)
    } else if stated.is_empty() || output == Output::Ptx {
        recorded_targets(source)
    } else {
        stated
    };
    let mut flags = flags_for(line, call, source, &package.dir);
    flags.nvcc.extend(terms.flags.iter().cloned());
    let compile = Compile {
        source: source.original().to_owned(),
        flags,
        targets,
        output,
        is_relocatable: source.is_relocatable,
        finds_launches: source.has_host_code && !terms.skips_launches,
        product: name(&record.output.path, record, &package.dir),
    };
    let change = changed_options.or_else(|| source.first_change(&call.cwd, seen));
    let is_exact = record.has_files
        && change.is_none()
        && !is_other_gpu
        && terms.flags.is_empty()
        && terms.trusts.as_ref().is_none_or(|trusts| trusts(call))
        && (source.launches.is_some() || !compile.finds_launches);
    Today { member: Member { stored: Arc::clone(stored), index, change }, compile, is_exact }
}

fn recorded_targets(source: &Source) -> Vec<Target> {
    let mut targets = Vec::new();
    for module in &source.modules {
        let machine_code =
            module.assemblies.iter().map(|run| run.arch).chain(module.for_optimized_link.then_some(module.arch));
        let codes = machine_code.map(Some).chain(module.ships_ptx.then_some(None));
        targets.extend(codes.map(|machine_code| Target { ptx: module.arch, machine_code }));
    }
    targets
}

impl Terms {
    pub fn selects(&self, arch: Arch) -> bool {
        self.only.is_empty() || crate::read::selects(&self.only, Some(arch))
    }
}

struct Planner<'a> {
    package: &'a Package,
    terms: &'a Terms,
    replays: Replays,
}

impl Planner<'_> {
    fn wanted(&mut self, today: &Today, mut builds: Vec<Build>) -> Vec<Build> {
        let others = builds.iter().map(|build| build.arch).filter(|arch| !self.terms.selects(*arch));
        self.replays.other_archs.extend(others.filter(|_| today.member.may_have_kernels()));
        builds.retain(|build| self.terms.selects(build.arch));
        builds
    }

    fn add_alone(&mut self, today: &Today) {
        let compile = &today.compile;
        let added = self.replays.added_archs.iter().copied().map(Build::direct).collect();
        let ways = [
            (compile.output, compile.machine_code(), false, false),
            (Output::Ptx, compile.just_in_time(&self.terms.for_ptx), true, false),
            (compile.output, added, false, true),
        ];
        for (output, builds, is_just_in_time, is_added) in ways {
            let is_exact = today.is_exact && !is_added;
            let builds = self.wanted(today, builds);
            if !builds.is_empty() {
                let (plan, members) = (compile.plan(self.package, output, &builds), vec![today.member.clone()]);
                self.replays.list.push(Replay { plan, members, link: None, is_just_in_time, is_added, is_exact });
            }
        }
    }

    fn link_flags(&self, call: &Call) -> Flags {
        let mut flags = Flags::of_call(&todays_line(call), &call.cwd);
        flags.nvcc.extend(self.terms.flags.iter().cloned());
        flags
    }

    fn add_link(&mut self, link: &Arc<Stored>, members: &[&Today], has_rivals: bool) {
        let (record, root) = (&link.record, &self.package.dir);
        let is_other_gpu =
            record.call.is_native && !self.terms.native.is_empty() && self.terms.native != record.call.supplied;
        let archs =
            if is_other_gpu { self.terms.native.clone() } else { record.links.iter().map(|run| run.arch).collect() };
        let modules = members.iter().flat_map(|today| &today.member.source().modules);
        let is_optimized = modules.into_iter().any(|module| module.for_optimized_link)
            && CommandLine::parse(&record.call.inlined).has(Role::OptimizedLink);
        let has_objects = members.iter().all(|today| today.compile.output == Output::StaticLib);
        let mut plan = Plan {
            package: self.package.name.clone(),
            root: root.clone(),
            output: if has_objects { Output::StaticLib } else { Output::Fatbin },
            linkage: if is_optimized { Linkage::LinkTimeOptimized } else { Linkage::Relocatable },
            link_name: has_rivals.then(|| format!("linked into {}", name(&record.output.path, record, root))),
            link_flags: Some(self.link_flags(&record.call)),
            ..Plan::default()
        };
        let mut taken = Vec::new();
        for today in members {
            let mut builds: Vec<Build> = archs.iter().filter_map(|arch| today.compile.for_link(*arch)).collect();
            builds.extend(self.replays.added_archs.iter().copied().map(Build::direct));
            builds.sort();
            let builds = self.wanted(today, builds);
            if !builds.is_empty() {
                plan.units.push(today.compile.unit(root, &builds));
                taken.push(today.member.clone());
            }
        }
        let is_exact = record.has_files
            && !is_other_gpu
            && self.replays.added_archs.is_empty()
            && members.iter().all(|today| today.is_exact && !today.member.is_newer_than(link));
        if !taken.is_empty() {
            let link = Some(Arc::clone(link));
            self.replays.list.push(Replay {
                plan,
                members: taken,
                link,
                is_just_in_time: false,
                is_added: false,
                is_exact,
            });
        }
    }
}
