//! Reads the saved output of the deviceQuery sample, from CUDA 2 on.

use std::sync::LazyLock;

use nvocc_core::gpus::{self, Gpu};
use nvocc_core::{Arch, text};
use regex::Regex;

/// One pattern for every field, so that it also reads output whose line breaks a paste has lost.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let fields = [
        r#"device\s+(?<number>[0-9]+)\s*:\s*["“”](?<name>[^"“”\n]{1,200})["“”]"#,
        r"major\s*/\s*minor\s+version\s+number\s*:\s*(?<both>[0-9]+\s*[.,]\s*[0-9]+)",
        r"major\s+revision\s+number\s*:\s*(?<major>[0-9]+)",
        r"minor\s+revision\s+number\s*:\s*(?<minor>[0-9]+)",
        r"\(\s*(?<sms>[0-9]+)\s*\)\s*multiprocessors",
        r"number\s+of\s+multiprocessors\s*:\s*(?<sms2>[0-9]+)",
        r"cores\s*:\s*(?<sms3>[0-9]+)\s*\(mp\)",
    ];
    Regex::new(&format!("(?i){}", fields.join("|"))).expect("the pattern is valid")
});

const NO_DEVICE: &str =
    "it has no `CUDA Capability Major/Minor version number` line; save the whole output of deviceQuery";

#[derive(Default)]
pub struct Device {
    /// As the listing prints it. A paste can start anywhere.
    number: Option<usize>,
    name: Option<String>,
    major: Option<u32>,
    minor: Option<u32>,
    sms: Option<u32>,
}

/// Never empty.
pub fn parse(text: &str) -> Result<Vec<Device>, String> {
    let mut devices: Vec<Device> = Vec::new();
    for field in FIELD.captures_iter(&text.replace(['\u{200b}', '\u{feff}'], "")) {
        let number = |name| field.name(name).and_then(|found| found.as_str().parse().ok());
        let has_version = field.name("both").or(field.name("major")).is_some();
        if field.name("name").is_some() || devices.last().is_none_or(|last| has_version && last.major.is_some()) {
            let next = devices.last().and_then(|last| last.number?.checked_add(1));
            devices.push(Device {
                number: number("number").map(|number: u32| number as usize).or(next),
                name: field.name("name").map(|name| text::collapsed(name.as_str())),
                ..Device::default()
            });
        }
        let Some(device) = devices.last_mut() else { continue };
        if let Some((major, minor)) = field.name("both").and_then(|both| both.as_str().split_once(['.', ','])) {
            device.major = major.trim().parse().ok();
            device.minor = minor.trim().parse().ok();
        }
        device.major = device.major.or(number("major"));
        device.minor = device.minor.or(number("minor"));
        device.sms = device.sms.or(number("sms")).or(number("sms2")).or(number("sms3")).filter(|sms| *sms > 0);
    }
    // The end of a device whose start was not pasted.
    devices.retain(|device| device.name.is_some() || device.major.is_some());
    let headless = devices.iter().take_while(|device| device.number.is_none()).count();
    let first = devices.get(headless).and_then(|next| next.number).unwrap_or(0).saturating_sub(headless);
    for (offset, device) in devices[..headless].iter_mut().enumerate() {
        device.number = Some(first + offset);
    }
    if devices.is_empty() { Err(NO_DEVICE.to_owned()) } else { Ok(devices) }
}

impl Device {
    /// What the paste lacks comes from the table of GPUs, with a note.
    fn gpu(&self, notes: &mut Vec<String>) -> Result<Gpu, String> {
        let name = self.name.as_deref().unwrap_or("a device");
        let listed = self.name.as_deref().and_then(|name| gpus::named(name).ok());
        let arch = match (self.major, self.minor, listed) {
            (Some(major @ 1..=99), Some(minor @ 0..=9), _) => Arch::new(major * 10 + minor, None),
            (Some(9999), ..) => {
                return Err("it shows CUDA's emulation device, which means that no GPU was found".to_owned());
            }
            (None, None, Some(part)) => {
                notes.push(format!("the listing lacks the compute capability of {name}; this is that of the {part}"));
                part.arch
            }
            _ => return Err(format!("the compute capability of {name} is missing or not readable")),
        };
        let mut sms = self.sms;
        if let Some(part) = listed.filter(|part| sms.is_none() && part.arch == arch) {
            notes.push(format!("the listing lacks the number of SMs of {name}; this is that of the {part}"));
            sms = Some(part.sms);
        }
        Ok(Gpu { name: self.name.clone(), arch, sms })
    }
}

/// The device that the listing numbers `wanted`, or else its first, and what the user should be told.
pub fn choose(text: &str, wanted: Option<usize>) -> Result<(Gpu, Vec<String>), String> {
    let devices = parse(text)?;
    let numbers = text::list(devices.iter().filter_map(|device| device.number));
    let mut matching = devices.iter().filter(|device| wanted.is_none() || device.number == wanted);
    let Some(device) = matching.next() else {
        return Err(format!("it has no device {}, only {numbers}", wanted.unwrap_or(0)));
    };
    let mut notes = Vec::new();
    if matching.next().is_some() {
        let way = if wanted.is_none() { ", and --device picks another" } else { " with that number" };
        notes.push(format!("the listing has devices {numbers}; this is the first{way}"));
    }
    Ok((device.gpu(&mut notes)?, notes))
}
