//! Reads the saved output of the deviceQuery sample, from CUDA 2 on.

use std::sync::LazyLock;

use regex::Regex;

use super::gpus::Gpu;
use crate::engine::model::Arch;

/// One pattern for every field, so that it also reads output whose line breaks a paste has lost.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let fields = [
        r#"device\s+[0-9]+\s*:\s*["“”](?<name>[^"“”\n]{1,200})["“”]"#,
        r"major\s*/\s*minor\s+version\s+number\s*:\s*(?<both>[0-9]+\s*[.,]\s*[0-9]+)",
        r"major\s+revision\s+number\s*:\s*(?<major>[0-9]+)",
        r"minor\s+revision\s+number\s*:\s*(?<minor>[0-9]+)",
        r"\(\s*(?<sms>[0-9]+)\s*\)\s*multiprocessors",
        r"number\s+of\s+multiprocessors\s*:\s*(?<sms2>[0-9]+)",
        r"cores\s*:\s*(?<sms3>[0-9]+)\s*\(mp\)",
    ];
    Regex::new(&format!("(?i){}", fields.join("|"))).expect("the pattern is valid")
});

#[derive(Default)]
struct Device {
    name: Option<String>,
    major: Option<u32>,
    minor: Option<u32>,
    sms: Option<u32>,
}

pub fn parse(text: &str) -> Result<Vec<Gpu>, String> {
    let mut devices: Vec<Device> = Vec::new();
    for field in FIELD.captures_iter(&text.replace(['\u{200b}', '\u{feff}'], "")) {
        let number = |name| field.name(name).and_then(|found| found.as_str().parse().ok());
        let has_version = field.name("both").or(field.name("major")).is_some();
        if field.name("name").is_some() || devices.last().is_none_or(|last| has_version && last.major.is_some()) {
            devices.push(Device {
                name: field.name("name").map(|name| name.as_str().split_whitespace().collect::<Vec<_>>().join(" ")),
                ..Device::default()
            });
        }
        let Some(device) = devices.last_mut() else { continue };
        if let Some((major, minor)) = field.name("both").and_then(|both| both.as_str().split_once(['.', ','])) {
            (device.major, device.minor) = (major.trim().parse().ok(), minor.trim().parse().ok());
        }
        (device.major, device.minor) = (device.major.or(number("major")), device.minor.or(number("minor")));
        device.sms = device.sms.or(number("sms")).or(number("sms2")).or(number("sms3")).filter(|sms| *sms > 0);
    }
    if devices.is_empty() {
        return Err(
            "it has no `CUDA Capability Major/Minor version number` line; save the whole output of deviceQuery"
                .to_owned(),
        );
    }
    let gpu = |device: Device| match (device.major, device.minor) {
        (Some(major @ 1..=99), Some(minor @ 0..=9)) => {
            Ok(Gpu { name: device.name, arch: Arch::new(major * 10 + minor, None), sms: device.sms })
        }
        (Some(9999), _) => Err("it shows CUDA's emulation device, which means that no GPU was found".to_owned()),
        _ => Err(format!(
            "the compute capability of {} is missing or not readable",
            device.name.as_deref().unwrap_or("a device")
        )),
    };
    devices.into_iter().map(gpu).collect()
}
