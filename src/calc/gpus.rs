//! GPUs by name. A new one is one row of `gpus.csv`.

use crate::engine::model::Arch;
use crate::engine::text;
use crate::{Result, bail};

#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub name: Option<String>,
    pub arch: Arch,
    pub sms: Option<u32>,
}

pub fn all() -> Vec<Gpu> {
    let row = |line: &str| {
        let mut cells = line.split(',');
        Some(Gpu {
            name: cells.next().map(str::to_owned),
            arch: cells.next()?.parse().ok()?,
            sms: Some(cells.next()?.parse().ok()?),
        })
    };
    include_str!("gpus.csv").lines().skip(1).map(|line| row(line).expect("gpus.csv is well formed")).collect()
}

/// Lower case, without brands, spaces, or the words for memory and sockets.
fn folded(name: &str, keep_memory: bool) -> String {
    let is_memory = |word: &str| word.strip_suffix("gb").is_some_and(|size| size.parse::<u32>().is_ok());
    let is_noise = |word: &str| {
        ["nvidia", "geforce", "tesla", "jetson", "generation"].contains(&word)
            || ["sxm", "hbm"].iter().any(|lead| word.starts_with(lead))
    };
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !is_noise(word) && (keep_memory || !is_memory(word)))
        .collect()
}

/// Takes names as people and nvidia-smi write them: `4090`, `rtx4090`, `NVIDIA A100-SXM4-80GB`.
pub fn named(name: &str) -> Result<Gpu> {
    let gpus = all();
    let known = |gpu: &Gpu| folded(gpu.name.as_deref().unwrap_or_default(), true);
    let spellings = [folded(name, true), folded(name, false), folded(name, false).replace("pcie", "")];
    let exact = spellings.iter().find_map(|wanted| gpus.iter().find(|gpu| known(gpu) == *wanted));
    let without_series =
        |gpu: &&Gpu| ["rtx", "gtx"].iter().any(|series| known(gpu) == format!("{series}{}", spellings[1]));
    if let Some(gpu) = exact.or_else(|| gpus.iter().find(without_series)) {
        return Ok(gpu.clone());
    }
    let folded_names: Vec<String> = gpus.iter().map(known).collect();
    let near = text::near_matches(&spellings[1], folded_names.iter().map(String::as_str));
    let near: Vec<_> =
        near.iter().take(5).filter_map(|near| gpus.iter().find(|gpu| known(gpu) == *near)?.name.clone()).collect();
    let hint = if near.is_empty() { String::new() } else { format!(" The nearest are: {}.", near.join(", ")) };
    bail!("unknown GPU `{name}`.{hint}\n--list-gpus shows all; for any other, use --arch with --sms, or --device-query")
}
