//! Reads what `cuobjdump -res-usage` prints, whole or in part.

use std::collections::HashSet;

use nvocc_core::{Arch, Doubt};
use nvocc_engine::parse::log::{Log, RESERVED_SHARED, Record, Usage, clean};

#[derive(Default)]
pub struct Listing {
    records: Vec<Record>,
    /// Where the records of the present object file start.
    object_start: usize,
    unbounded: Vec<String>,
    unattributed: u64,
    arch: Option<Arch>,
    /// The name whose figures are due.
    function: Option<String>,
}

impl Listing {
    pub fn size(&self) -> usize {
        self.records.len()
    }

    pub fn line(&mut self, raw: &[u8]) {
        let matters = || regex::bytes::regex!(r"Function\s|REG:|arch\s=|ptxasOptions|member\s").is_match(raw);
        if raw.starts_with(b"ptxas ") || raw.ends_with(b"spill loads") || !matters() {
            return;
        }
        // A paste can lose its line ends.
        let (line, mut start) = (clean(raw), 0);
        for (at, _) in line.match_indices(" Function ") {
            self.piece(&line[start..at]);
            start = at;
        }
        self.piece(&line[start..]);
    }

    fn piece(&mut self, line: &str) {
        let (head, figures) = line.find("REG:").map_or((line, None), |at| (&line[..at], Some(&line[at..])));
        if let Some((_, arch)) = head.split_once("arch = ") {
            (self.arch, self.function) = (arch.split(' ').next().and_then(|arch| arch.parse().ok()), None);
        } else if head.starts_with("member ") {
            self.object_start = self.records.len();
        } else if head.contains("ptxasOptions") && head.contains("--compile-only") {
            self.mark_relocatable();
        }
        if let Some(name) = head.split_once("Function ").and_then(|(_, rest)| rest.trim_end().strip_suffix(':'))
            && !name.starts_with("properties for")
        {
            self.cut_short();
            self.function = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
        }
        if let Some(figures) = figures.filter(|figures| figures.contains(" STACK:")) {
            self.figures(figures);
        }
    }

    /// Other programs print such names too, so one counts only in a listing that has figures.
    fn cut_short(&mut self) {
        if let Some(symbol) = self.function.take().filter(|_| !self.records.is_empty()) {
            self.records.push(Record { symbol, arch: self.arch, linked: true, from_binary: true, ..Record::default() });
        }
    }

    fn figures(&mut self, line: &str) {
        let fields: Vec<(&str, &str)> = line.split(' ').filter_map(|word| word.split_once(':')).collect();
        let text = |key: &str| fields.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
        let Some(symbol) = self.function.take() else {
            self.unattributed += 1;
            return;
        };
        // Bank 0 holds a kernel's parameters, and other functions have none.
        if text("TEXTURE").is_some() && text("CONSTANT[0]").is_none() {
            return;
        }
        if text("STACK") == Some("UNKNOWN") {
            self.unbounded.push(symbol.clone());
        }
        let number = |key| text(key)?.parse::<u64>().ok();
        let banks = fields.iter().filter(|(key, _)| key.starts_with("CONSTANT["));
        let usage = || {
            Some(Usage {
                registers: number("REG")?.try_into().ok()?,
                barriers: None,
                shared: number("SHARED")?,
                // Also shows that the line was not cut inside the number before it.
                local: number("LOCAL")?,
                constant: banks.filter_map(|(_, size)| size.parse().ok()).reduce(u64::saturating_add),
                stack: number("STACK"),
            })
        };
        let record = Record { symbol, arch: self.arch, usage: usage(), ..Record::default() };
        self.records.push(Record { linked: true, from_binary: true, ..record });
    }

    fn mark_relocatable(&mut self) {
        for record in &mut self.records[self.object_start..] {
            (record.doubt, record.linked, record.from_binary) = (Some(Doubt::BeforeLink), false, false);
        }
        self.object_start = self.records.len();
    }

    pub fn add_to(mut self, log: &mut Log) {
        self.cut_short();
        let mut seen = HashSet::new();
        for mut record in self.records.into_iter().filter(|record| seen.insert(record.clone())) {
            let lacks_reserve = record.usage.is_some_and(|usage| (1..RESERVED_SHARED).contains(&usage.shared));
            if lacks_reserve && record.arch.is_some_and(|arch| arch.number() >= 90) {
                record.doubt = Some(Doubt::BeforeLink);
            }
            log.records.push(record);
        }
        for symbol in self.unbounded {
            log.remarks.entry(symbol).or_default().unbounded_stack = true;
        }
        log.unattributed += self.unattributed;
    }
}
