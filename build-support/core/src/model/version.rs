//! CUDA's releases, by which drivers, toolkits and PTX are dated.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Arch;
use crate::text;

/// A release of CUDA, such as 12.4. A driver goes by the newest one that it supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct CudaVersion {
    pub major: u32,
    pub minor: u32,
}

impl CudaVersion {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The first release that reads PTX of this `.version`.
    pub fn of_ptx(major: u32, minor: u32) -> Self {
        match (major, minor) {
            (..6, _) => Self::new(8, 0),
            (6, ..3) => Self::new(9, minor),
            (6, _) => Self::new(10, minor - 3),
            (8, 6..) => Self::new(12, minor.saturating_add(1)),
            _ => Self::new(major.saturating_add(4), minor),
        }
    }

    /// The first release whose driver runs a GPU of this architecture. Releases before 9.0 are not told apart.
    pub fn first_for(gpu: Arch) -> Self {
        match gpu.number() {
            ..70 => Self::new(8, 0),
            70..75 => Self::new(9, 0),
            75..80 => Self::new(10, 0),
            80..86 => Self::new(11, 0),
            86 => Self::new(11, 1),
            87 => Self::new(11, 4),
            89 | 90 => Self::new(11, 8),
            100 | 101 | 120 => Self::new(12, 8),
            103 | 121 => Self::new(12, 9),
            _ => Self::new(13, 0),
        }
    }

    /// The oldest driver for this toolkit's machine code and runtime, which any driver of the major release takes.
    pub fn first_of_major(self) -> Self {
        Self::new(self.major, 0)
    }

    /// The oldest driver for the PTX that this toolkit writes. Only 12.6 has no version of PTX of its own.
    pub fn first_for_its_ptx(self) -> Self {
        if self == Self::new(12, 6) { Self::new(12, 5) } else { self }
    }

    /// With the series of NVIDIA's Linux driver that came with it, where that is known: `12.4 (550)`.
    pub fn with_driver_series(self) -> String {
        let series: &[u32] = match self.major {
            10 => &[410, 418, 440],
            11 => &[450, 455, 460, 465, 470, 495, 510, 515, 520],
            12 => &[525, 530, 535, 545, 550, 555, 560, 565, 570, 575],
            13 => &[580, 590],
            _ => &[],
        };
        format!("{self}{}", text::if_any(" (", series.get(self.minor as usize), ")"))
    }

    pub fn of_number(number: u32) -> Self {
        Self::new(number / 1000, number % 1000 / 10)
    }

    /// As `cuDriverGetVersion` gives it.
    pub fn number(self) -> u32 {
        self.major * 1000 + self.minor * 10
    }
}

/// Takes `12`, `12.4` and `12.4.131`.
impl FromStr for CudaVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u32>> = text.trim().split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major @ 8..100]) => Ok(Self::new(major, 0)),
            Some(&[major @ 8..100, minor @ ..100] | &[major @ 8..100, minor @ ..100, _]) => Ok(Self::new(major, minor)),
            _ => Err(format!(
                "`{text}` is not a CUDA version; write it like 12.4, as nvidia-smi shows it after \"CUDA Version\""
            )),
        }
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl From<CudaVersion> for String {
    fn from(version: CudaVersion) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for CudaVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
