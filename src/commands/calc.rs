//! `calc`: puts the question together and prints the answer.

use nvocc_core::gpus::{self, Gpu};
use nvocc_core::model::Launch;
use nvocc_core::{Model, text};
use nvocc_engine::files;

use crate::calc::{Question, device_query, show};
use crate::cli::{Calc, Common, Format};
use crate::project::{Finder, current_dir};
use crate::render::{Destinations, json};
use crate::{Result, Status, bail, console, error};

pub fn run(common: &Common, options: &Calc) -> Result<Status> {
    if options.list_gpus {
        let rows = gpus::all().iter().map(|part| format!("{:32}{:8}{:>4} SMs\n", part.name, part.arch, part.sms));
        return console::print(&rows.collect::<String>()).map(|()| Status::Passed);
    }
    let destinations = Destinations::of(common, Format::OF_CALC)?;
    let mut gpu = match (&options.gpu, &options.device_query, &common.archs[..]) {
        (Some(name), ..) => from_name(name, options.sms.is_some())?,
        (_, Some(path), _) => from_device_query(path, options.device)?,
        (.., [arch]) => Gpu { name: None, arch: *arch, sms: None },
        _ => bail!("calc needs one GPU: give --arch sm_86, --gpu \"RTX 4090\" or --device-query FILE"),
    };
    gpu.sms = options.sms.or(gpu.sms);
    if options.registers == Some(0) {
        bail!("--registers must be at least 1; leave it out to ask for the most that fit");
    }
    let config = Finder::new(common, current_dir()?).here()?.config;
    let model = Model {
        static_shared: options.static_shared,
        barriers: options.barriers,
        dynamic_shared: common.dynamic_shared.unwrap_or(0),
        carveout: options.carveout.and_then(|carveout| carveout.0),
        ..Model::new(config.hardware.limits(gpu.arch)?, options.registers.unwrap_or(0))
    };
    let launch = Launch {
        block: common.block,
        grid: options.grid,
        cluster: options.cluster_size,
        cooperative: options.cooperative,
        stack: options.stack.unwrap_or(0),
    };
    let question =
        Question { gpu, model, launch, want_occupancy: options.want_occupancy, want_blocks: options.want_blocks };
    let answer = question.answer();
    destinations.write(|format| match format {
        Format::Json => json(&answer),
        Format::Html => show::html(&question, &answer),
        _ => Ok(show::human(&question, &answer, console::width())),
    })?;
    Ok(Status::Passed)
}

fn from_name(name: &str, sms_given: bool) -> Result<Gpu> {
    let part = gpus::named(name)
        .map_err(|problem| error!("{problem}; for any other, use --arch with --sms, or --device-query"))?;
    let namesakes = gpus::namesakes(name, part);
    if !namesakes.is_empty() && !sms_given {
        console::note(format!("this is the {part}; name yours in full if it is the {}", text::join(namesakes, " or ")));
    }
    Ok(part.gpu())
}

fn from_device_query(path: &std::path::Path, index: Option<usize>) -> Result<Gpu> {
    let bytes = match path.as_os_str() == "-" {
        true => files::read_stream(std::io::stdin(), path, 0, files::MAX_SETTINGS_BYTES)?,
        false => files::read(path, files::MAX_SETTINGS_BYTES)?,
    };
    let chosen = device_query::choose(&text::decode(&bytes), index);
    let (gpu, notes) = chosen.map_err(|problem| error!("{}: {problem}", path.display()))?;
    notes.iter().for_each(|note| console::note(format!("{}: {note}", path.display())));
    Ok(gpu)
}
