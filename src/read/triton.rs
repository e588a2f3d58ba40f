//! The metadata that Triton writes beside a kernel, which says how it launches it.

use nvocc_core::{Attribute, Extent, Launch, Measurement, Reach, Setting, WARP_SIZE};
use serde::Deserialize;

use crate::{Result, error};

/// Far more than any has.
pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub struct Metadata {
    name: Option<String>,
    num_warps: u16,
    shared: Option<u32>,
    num_ctas: Option<u16>,
    /// Newer releases lay every cluster along x.
    cluster_dims: Option<[u16; 3]>,
    launch_cooperative_grid: Option<bool>,
}

/// `NAME.json`, for `NAME.cubin` or `NAME.ptx`.
pub fn metadata_of(code: &str) -> Option<String> {
    Some(format!("{}.json", code.strip_suffix(".cubin").or_else(|| code.strip_suffix(".ptx"))?))
}

/// Triton loads the cubin, so that stands for the PTX and the metadata of the same name.
pub fn cubin_of(other: &str) -> Option<String> {
    Some(format!("{}.cubin", other.strip_suffix(".ptx").or_else(|| other.strip_suffix(".json"))?))
}

pub fn is_metadata(json: &[u8]) -> bool {
    nvocc_core::text::contains(json, "\"num_warps\"")
}

impl Metadata {
    /// `None` for any other file. `file` is its name in the report.
    pub fn parse(json: &[u8], file: &str) -> Result<Option<Self>> {
        let malformed =
            |problem| error!("{file} is not Triton's metadata as we know it: {problem}; restore or remove it");
        is_metadata(json).then(|| serde_json::from_slice(json).map_err(malformed)).transpose()
    }

    /// Gives the launch to the kernel that it names.
    pub fn launch<'a>(&self, kernels: impl Iterator<Item = &'a mut Measurement>, file: &str) {
        let stated = self.cluster_dims.map(|sides| Extent(sides.map(u32::from))).filter(|sides| sides.count() > 1);
        let cluster =
            stated.or(self.num_ctas.filter(|blocks| *blocks > 1).map(|blocks| Extent::along_x(blocks.into())));
        // Triton asks for whatever the launch needs.
        let set = |attribute, value| Setting { attribute, value, is_final: true };
        let settings = vec![
            set(Attribute::OptIn, self.shared.map(i64::from)),
            set(Attribute::SharedMode, Some(Setting::ALLOW_OVERSIZED)),
            set(Attribute::LargeClusters, Some(1)),
        ];
        let launch = Launch {
            file: Some(file.to_owned()),
            line: Some(1),
            block: Some(Extent::along_x(u32::from(self.num_warps) * WARP_SIZE)),
            dynamic_shared: self.shared.map(u64::from),
            cluster,
            cooperative: self.launch_cooperative_grid == Some(true),
            reach: Reach::Input,
            settings: Some(settings),
            ..Launch::default()
        };
        for kernel in kernels.filter(|kernel| self.name.as_ref().is_none_or(|name| *name == kernel.figures.symbol)) {
            kernel.launches.push(launch.clone());
        }
    }
}
