//! Turns recorded calls into plans, whose units have the calls' own files where those still hold.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::model::ImageKind;
use nvocc_core::{Arch, Gap, Module, Output, Reason, extend_unique};
use nvocc_engine::fingerprint::Change;
use nvocc_engine::nvcc::{self, Target};
use nvocc_engine::parse::ptx;
use nvocc_engine::plan::kept::{Kept, KeptLink};
use nvocc_engine::{CommandLine, Fingerprint, Flags, Linkage, Plan, Planned, Role, Seen, Unit, env, files};

use super::BuildCall;
use super::flags::{flags_for, todays_line};
use crate::builds::entry::Review;
use crate::intercept::call::Source;
use crate::intercept::environment::added_flags;
use crate::origins::compile::{self, Code, Compile, Terms};

/// When a call's own files may stand for a compile.
pub enum Trust {
    /// Whatever has changed since.
    AsBuilt,
    /// If nothing that it read has changed.
    Unchanged,
    /// If, besides, the call had the flags of our environment and the nvcc with this stamp.
    SameCompiler(Option<String>),
}

pub struct Replayer<'a> {
    pub terms: Terms,
    pub trust: Trust,
    /// What `-arch=native` means now, if that is not for the machine to say.
    pub gpus: &'a [Arch],
}

/// One source of one call, as it would be compiled today.
#[derive(Clone)]
pub struct Member<'a> {
    pub call: &'a BuildCall,
    pub source: &'a Source,
    pub review: &'a Review,
    pub inputs: Arc<Fingerprint>,
    /// The first of its inputs that has changed since.
    pub change: Option<PathBuf>,
    compile: Compile,
    /// The call's files hold the very figures that a compile would give.
    is_exact: bool,
}

pub struct Replay<'a> {
    pub plan: Plan,
    /// One for each unit.
    pub members: Vec<Member<'a>>,
    pub link: Option<&'a BuildCall>,
}

#[derive(Default)]
pub struct Replays<'a> {
    pub list: Vec<Replay<'a>>,
    pub modules: Vec<Module>,
    /// The architectures that kernels were compiled for, selected or not.
    pub built_archs: BTreeSet<Arch>,
    /// The required architectures that the build did not compile for.
    pub added_archs: Vec<Arch>,
}

impl Replays<'_> {
    pub fn add_to(self, planned: &mut Planned) {
        planned.plans.extend(self.list.into_iter().map(|replay| replay.plan));
        planned.known.survey.modules.extend(self.modules);
    }
}

impl Replay<'_> {
    /// The call whose output holds the finished code.
    pub fn last_call(&self) -> &BuildCall {
        self.link.unwrap_or(self.members[0].call)
    }
}

impl Member<'_> {
    fn was_given_to(&self, link: &BuildCall) -> bool {
        std::ptr::eq(self.call, link)
            || self.source.object.is_some_and(|object| link.entry.footprint.linked.contains(&object))
    }

    /// Whether the link took an object that this call has replaced.
    pub fn is_newer_than(&self, link: &BuildCall) -> bool {
        !self.was_given_to(link)
            && self.call.entry.former_objects.iter().any(|object| link.entry.footprint.linked.contains(object))
    }

    fn may_have_kernels(&self) -> bool {
        !self.call.logged.call.has_files
            || self.source.is_ptx()
            || self.source.modules.iter().any(|module| !module.locations.is_empty())
    }

    fn is_unrepeatable(&self) -> bool {
        self.review.is_unrepeatable || self.source.is_ptx()
    }

    /// The module that the driver is given. `compile` is the member's own, or has the targets of its link.
    fn module(&self, compile: &Compile, planned: &Planned, terms: &Terms) -> Module {
        let toolkit = self.call.logged.call.toolkit.as_ref().and_then(|version| version.parse().ok());
        let mut module = compile.module(planned.name(&self.review.path), toolkit, terms);
        module.follows_gpu = self.call.is_native();
        if self.source.is_ptx() {
            let text = files::read(&self.review.path, files::MAX_DATA_BYTES).unwrap_or_default();
            let needs = ptx::needs(&text);
            module.images.iter_mut().filter(|image| image.kind == ImageKind::Ptx).for_each(|image| image.needs = needs);
        }
        // Nothing of it will be measured, so the call's own list of kernels must do.
        if !terms.only.is_empty() && !terms.only.iter().any(|gpu| module.runs_on(*gpu)) {
            let symbols = self.source.modules.iter().flat_map(|module| module.locations.keys().cloned());
            module.kernels = BTreeSet::from_iter(symbols).into_iter().collect();
        }
        module
    }

    /// Gives the unit the call's files.
    fn keep(&self, unit: &mut Unit, is_unrepeatable: bool) {
        let call = &self.call.logged.call;
        let source = self.source;
        let mut modules = source.modules.clone();
        if source.is_ptx() && self.change.is_some() {
            for module in &mut modules {
                module.ptx = files::portable(&self.review.path);
                module.assemblies = Vec::new();
                module.ptx_key = files::digest(&self.review.path).unwrap_or(module.ptx_key);
            }
        }
        unit.kept = Some(Arc::new(Kept {
            dir: self.call.logged.dir.clone(),
            cwd: call.invocation.cwd.clone(),
            toolkit: call.toolkit.clone(),
            flags: unit.builds[0].1.nvcc.clone(),
            modules,
            host_code: source.host_files.clone(),
            may_adapt: source.may_adapt,
            inputs: Fingerprint::clone(&self.inputs),
            originals: self.review.originals.clone(),
            is_unrepeatable,
        }));
    }
}

impl Replayer<'_> {
    /// Says in `planned` what cannot be measured, but adds no plan to it.
    pub fn plan<'a>(&self, calls: &'a [BuildCall], planned: &mut Planned) -> Replays<'a> {
        let all = self.members(calls, planned);
        let links = links(calls, &all);
        let mut replays =
            Replays { added_archs: self.terms.missing_archs(all.iter().map(|own| &own.compile)), ..Replays::default() };
        for (index, member) in all.iter().enumerate() {
            if let Some(reason) = planned.project.excludes(&member.review.path) {
                planned.leave_out(&member.review.path, reason);
            } else if links.iter().any(|(_, members)| members.contains(&index)) {
                continue;
            } else if !member.source.modules.iter().any(|module| module.for_optimized_link) {
                self.add_alone(member, planned, &mut replays);
            } else if member.may_have_kernels() {
                let problem =
                    "it was compiled for link-time optimization, and no device link of this build holds its kernels";
                planned.known.survey.fail(Some(&planned.name(&member.review.path)), None, problem);
            }
        }
        let mut links_of_source: HashMap<&Path, usize> = HashMap::new();
        for index in links.iter().flat_map(|(_, members)| members) {
            *links_of_source.entry(&all[*index].review.path).or_default() += 1;
        }
        let mut linked_anew = Vec::new();
        for (link, members) in &links {
            let members: Vec<&Member<'a>> = members.iter().map(|index| &all[*index]).collect();
            let shares_a_source = members.iter().any(|member| links_of_source[&*member.review.path] > 1);
            linked_anew.extend(self.add_link(link, &members, shares_a_source, planned, &mut replays));
        }
        extend_unique(&mut replays.added_archs, linked_anew);
        for member in all.iter().filter(|member| member.review.is_unrepeatable && !member.is_exact) {
            if planned.project.excludes(&member.review.path).is_none() {
                let changed = member.change.as_ref().map(|path| planned.name(path));
                planned.omit(Gap::Unrepeatable { unit: planned.name(&member.review.path), changed });
            }
        }
        replays
    }

    fn members<'a>(&self, calls: &'a [BuildCall], planned: &mut Planned) -> Vec<Member<'a>> {
        let seen = Seen::default();
        let mut all = Vec::new();
        for recorded in calls {
            let call = &recorded.logged.call;
            if let Some(problem) = &call.problem {
                planned.leave_out(&call.output, Reason::NotRecorded(problem.clone()));
            }
            for (source, review) in call.sources.iter().zip(&recorded.entry.reviews) {
                let is_lost = !call.has_files && (review.is_unrepeatable || source.is_ptx());
                if source.is_optix || is_lost {
                    let reason = if source.is_optix { Reason::OptixIr } else { Reason::NotKept };
                    planned.exclude_or_leave_out(&review.path, reason);
                } else {
                    all.push(self.member(recorded, source, review, planned, &seen));
                }
            }
        }
        all.sort_by(|one, other| {
            (&one.review.path, &one.compile.product).cmp(&(&other.review.path, &other.compile.product))
        });
        all
    }

    fn is_for_other_gpus(&self, call: &BuildCall) -> bool {
        !self.gpus.is_empty() && self.gpus != call.logged.call.invocation.native && call.is_native()
    }

    fn member<'a>(
        &self,
        recorded: &'a BuildCall,
        source: &'a Source,
        review: &'a Review,
        planned: &Planned,
        seen: &Seen,
    ) -> Member<'a> {
        let call = &recorded.logged.call;
        let invocation = &call.invocation;
        let inputs = review.inputs(source, &invocation.cwd);
        let first_change = |inputs: &Fingerprint| match self.trust {
            Trust::AsBuilt => None,
            _ => inputs.first_change(&invocation.cwd, seen).and_then(Change::into_path),
        };
        let changed_options = first_change(&recorded.entry.options_files);
        let line = todays_line(recorded);
        let output = compile::output_of(&line);
        let stated = if changed_options.is_some() && output != Output::Ptx { nvcc::targets(&line) } else { Vec::new() };
        let is_for_other_gpus = self.is_for_other_gpus(recorded);
        let targets = if is_for_other_gpus {
            compile::native_targets(self.gpus, output)
        } else if stated.is_empty() {
            recorded_targets(source)
        } else {
            stated
        };
        let mut flags = flags_for(line, invocation, source, review, planned.project.root());
        flags.nvcc.extend(self.terms.flags.iter().cloned());
        let compile = Compile {
            source: review.path.clone(),
            flags,
            targets,
            output,
            is_relocatable: source.is_relocatable,
            finds_launches: source.has_host_code && !self.terms.skips_launches,
            product: planned.name(&call.output),
        };
        let is_trusted = match &self.trust {
            Trust::SameCompiler(nvcc) => {
                let added = added_flags(&env::unwatched);
                let has_same_flags =
                    added.iter().zip(&invocation.added).all(|(now, then)| now.is_empty() || now == then);
                has_same_flags && nvcc.as_ref() == Some(&invocation.nvcc)
            }
            Trust::AsBuilt | Trust::Unchanged => true,
        };
        let change = changed_options.or_else(|| first_change(&inputs));
        let is_exact =
            call.has_files && is_trusted && change.is_none() && !is_for_other_gpus && self.terms.flags.is_empty();
        Member { call: recorded, source, review, inputs: Arc::new(inputs), change, compile, is_exact }
    }

    /// Those of `codes` that the run selects. All of them count as built.
    fn selected(&self, member: &Member<'_>, mut codes: Vec<Code>, replays: &mut Replays<'_>) -> Vec<Code> {
        if member.may_have_kernels() {
            replays.built_archs.extend(codes.iter().map(|code| code.arch));
        }
        codes.retain(|code| self.terms.selects(code.arch));
        codes
    }

    /// For a member that no device link holds.
    fn add_alone<'a>(&self, member: &Member<'a>, planned: &Planned, replays: &mut Replays<'a>) {
        let compile = &member.compile;
        replays.modules.push(member.module(compile, planned, &self.terms));
        let added = replays.added_archs.iter().copied().map(Code::direct).collect();
        let ways = [
            (compile.output, compile.machine_code(), member.is_exact),
            (Output::Ptx, compile.just_in_time(&self.terms.for_ptx), member.is_exact),
            (compile.output, added, false),
        ];
        for (output, codes, is_exact) in ways {
            let codes = self.selected(member, codes, replays);
            if !codes.is_empty() {
                let mut plan = compile.plan(&planned.project.package, output, &codes);
                if is_exact || member.is_unrepeatable() {
                    member.keep(&mut plan.units[0], member.is_unrepeatable());
                }
                replays.list.push(Replay { plan, members: vec![member.clone()], link: None });
            }
        }
    }

    /// The required architectures that only the members' PTX serves. The driver would link that anew, so we do too.
    fn served_by_ptx(&self, members: &[&Member<'_>]) -> BTreeSet<Arch> {
        let codes = members.iter().flat_map(|member| member.compile.just_in_time(&self.terms.required));
        codes.map(|code| code.arch).filter(|arch| self.terms.required.contains(arch)).collect()
    }

    /// `shares_a_source` says that another link has one of its sources too. Returns the architectures that it adds to the
    /// link's own.
    fn add_link<'a>(
        &self,
        link: &'a BuildCall,
        members: &[&Member<'a>],
        shares_a_source: bool,
        planned: &Planned,
        replays: &mut Replays<'a>,
    ) -> BTreeSet<Arch> {
        let call = &link.logged.call;
        let project = &planned.project;
        let is_for_other_gpus = self.is_for_other_gpus(link);
        let archs =
            if is_for_other_gpus { self.gpus.to_vec() } else { call.links.iter().map(|run| run.arch).collect() };
        let mut added = self.served_by_ptx(members);
        added.retain(|arch| !archs.contains(arch));
        added.extend(&replays.added_archs);
        let is_optimized =
            members.iter().flat_map(|member| &member.source.modules).any(|module| module.for_optimized_link)
                && CommandLine::parse(&call.invocation.inlined).has(Role::OptimizedLink);
        let has_objects = members.iter().all(|member| member.compile.output == Output::StaticLib);
        let mut link_flags = Flags::of_call(&todays_line(link), &call.invocation.cwd);
        link_flags.nvcc.extend(self.terms.flags.iter().cloned());
        let output = planned.name(&call.output);
        let mut plan = Plan {
            package: project.package.name.clone(),
            root: project.root().to_owned(),
            output: if has_objects { Output::StaticLib } else { Output::Fatbin },
            linkage: if is_optimized { Linkage::LinkTimeOptimized } else { Linkage::Relocatable },
            link_name: shares_a_source.then(|| format!("linked into {output}")),
            link_flags: Some(link_flags),
            ..Plan::default()
        };
        let is_unrepeatable = members.iter().any(|member| member.is_unrepeatable());
        let is_current = |member: &&Member<'_>| {
            member.is_exact && (matches!(self.trust, Trust::AsBuilt) || !member.is_newer_than(link))
        };
        let is_exact = !is_for_other_gpus && added.is_empty() && members.iter().all(is_current);
        let is_kept = call.has_files && (is_exact || is_unrepeatable);
        let mut taken = Vec::new();
        for &member in members {
            let mut codes: Vec<Code> = archs.iter().filter_map(|arch| member.compile.for_link(*arch)).collect();
            let is_only_linked = project.excludes(&member.review.path).is_some();
            if !is_only_linked {
                // The driver links the PTX of a program's objects anew where their machine code does not run.
                let mut linked = member.compile.clone();
                linked.targets.retain(|target| has_objects && target.machine_code.is_none());
                linked.targets.extend(codes.iter().map(|code| Target { ptx: code.ptx, machine_code: Some(code.arch) }));
                replays.modules.push(member.module(&linked, planned, &self.terms));
            }
            codes.extend(added.iter().copied().map(Code::direct));
            codes.sort();
            let codes = self.selected(member, codes, replays);
            if !codes.is_empty() {
                let mut unit = Unit { is_only_linked, ..member.compile.unit(project.root(), &codes) };
                if is_kept {
                    member.keep(&mut unit, is_unrepeatable);
                }
                plan.units.push(unit);
                taken.push(member.clone());
            }
        }
        let runs = call.links.iter().filter(|run| self.terms.selects(run.arch)).cloned().collect();
        plan.kept_link = is_kept.then(|| Arc::new(KeptLink { dir: link.logged.dir.clone(), output, runs }));
        if plan.units.iter().any(|unit| !unit.is_only_linked) {
            replays.list.push(Replay { plan, members: taken, link: Some(link) });
        }
        added
    }
}

/// Each device link with the indexes of its members. A later link of the very same objects adds nothing.
fn links<'a>(calls: &'a [BuildCall], all: &[Member<'_>]) -> Vec<(&'a BuildCall, Vec<usize>)> {
    let mut linking: Vec<&BuildCall> = calls.iter().filter(|recorded| !recorded.logged.call.links.is_empty()).collect();
    linking.sort_by_key(|recorded| &recorded.logged.call.output);
    let runs = |link: &BuildCall| {
        link.logged.call.links.iter().map(|run| (run.arch, link_options(&run.options))).collect::<Vec<_>>()
    };
    let mut links: Vec<(&BuildCall, Vec<usize>)> = Vec::new();
    for link in linking {
        let is_in_it = |member: &Member<'_>| {
            member.source.is_relocatable && (member.was_given_to(link) || member.is_newer_than(link))
        };
        let members: Vec<usize> = (0..all.len()).filter(|index| is_in_it(&all[*index])).collect();
        if !members.is_empty() && !links.iter().any(|(known, own)| *own == members && runs(known) == runs(link)) {
            links.push((link, members));
        }
    }
    links
}

/// The options of a link that can change the code.
fn link_options(options: &[String]) -> Vec<String> {
    let is_about_files = |option: &&String| {
        !option.starts_with('-') || ["-L", "-l", "--register-link"].iter().any(|lead| option.starts_with(lead))
    };
    options.iter().filter(|option| !is_about_files(option)).cloned().collect()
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
