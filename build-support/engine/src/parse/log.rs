//! Collects the lines of a ptxas or nvlink log into records, in memory that grows only with the kernels.

pub mod refusal;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{Hash, Hasher};

use nvocc_core::{Arch, Doubt, extend_unique};

use super::log_commands::{self, Doubts};
use super::log_line::{self, Line};

pub use super::log_line::{Frame, Usage};

/// From sm_90, linked code counts this much of the system's shared memory as the kernel's own.
pub const RESERVED_SHARED: u64 = 1024;
/// Stands for the kernel of figures or a remark that name none.
const UNNAMED: &str = "(unnamed kernel)";

/// What one tool said about one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub symbol: String,
    pub arch: Option<Arch>,
    pub linked: bool,
    /// cuobjdump listed it.
    pub from_binary: bool,
    pub frame: Option<Frame>,
    pub usage: Option<Usage>,
    /// The functions whose records follow it: in a whole-program build, those that it calls.
    pub following: Vec<(String, Frame)>,
    /// Its module compiled functions on their own (`-G`, `-rdc`), so order says nothing about calls.
    pub separate_functions: bool,
    /// Another record was open at the same time, and `Used` lines carry no name.
    pub interleaved: bool,
    /// What the command line before it showed.
    pub doubt: Option<Doubt>,
    pub notes: Vec<String>,
}

impl Record {
    /// An interleaved record gets none, since the line may be another's.
    fn with_usage(self, usage: Option<Usage>) -> Self {
        Self { usage: if self.interleaved { None } else { usage }, ..self }
    }
}

// Field by field, hashing would be the slowest part of reading a log.
impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (frame, usage) = (self.frame.unwrap_or_default(), self.usage.unwrap_or_default());
        let figures = [
            u64::from(self.arch.map_or(0, Arch::number)) << 32 | u64::from(usage.registers),
            frame.size << 32 ^ usage.shared,
            (frame.spill_stores << 32 ^ frame.spill_loads) as u64,
        ];
        (&self.symbol, figures, &self.following).hash(state);
    }
}

/// What warnings and errors said about a symbol.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    pub unbounded_stack: bool,
    pub spills: Option<Frame>,
    pub frame_size: Option<u64>,
    pub too_much_shared: Option<(u64, Option<Arch>)>,
    /// On performance. ptxas prints these without `-v` too.
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Log {
    /// In order of first appearance, without duplicates.
    pub records: Vec<Record>,
    /// The frames of functions that are not kernels; the largest, where a name has several.
    pub functions: BTreeMap<String, Frame>,
    pub remarks: BTreeMap<String, Remarks>,
    pub errors: BTreeSet<String>,
    /// Lines of figures that belong to no kernel that the log names.
    pub unattributed: u64,
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let mut reader = Reader::default();
        text.split(['\n', '\r']).for_each(|line| reader.line(line.as_bytes()));
        reader.finish()
    }
}

/// A tool's output without the lines that `-v` added.
pub fn without_figures(output: &str) -> String {
    let is_figure = |line: &str| {
        let is_info = ["ptxas info", "nvlink info"].iter().any(|lead| line.starts_with(lead))
            && !line.contains("Performance Loss");
        is_info || line.contains(" bytes stack frame, ")
    };
    output.split_inclusive('\n').filter(|line| !is_figure(line)).collect()
}

/// The state of one stream of output. MSBuild and Docker number theirs, which keeps them apart.
#[derive(Default)]
struct Stream {
    /// Entries that still wait for their `Used` line.
    open: Vec<Record>,
    /// `Used` lines still owed to entries that overlapped.
    owed: usize,
    /// The names whose frame lines are due.
    awaiting_frame: Vec<String>,
    /// A function's frame, held back because the JIT announces a kernel in the same way.
    function: Option<(String, Frame)>,
    last: Option<Record>,
    separate_functions: bool,
    /// ptxas prints its remarks before the module that they concern.
    next_notes: Vec<(Option<String>, String)>,
    notes: Vec<(Option<String>, String)>,
    linking: Vec<Record>,
    doubts: Doubts,
}

#[derive(Default)]
struct Collected {
    log: Log,
    order: HashMap<Record, usize>,
    /// The last frame that came with no name.
    nameless_frame: Option<Frame>,
    /// The last `Used` line that belongs to no record.
    nameless_usage: Option<Usage>,
}

/// More open records than any machine has compilers: the oldest will never be completed.
const MAX_PENDING: usize = 1024;
const MAX_COMMAND_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Reader {
    /// In the order of their numbers.
    streams: Vec<(u16, Stream)>,
    collected: Collected,
    /// A command whose last line ended in a backslash.
    continued: Vec<u8>,
}

impl Reader {
    pub fn line(&mut self, raw: &[u8]) {
        match raw.strip_suffix(b" \\").or_else(|| raw.strip_suffix(b"\t\\")) {
            Some(start) if self.continued.len() < MAX_COMMAND_BYTES => self.continued.extend([start, b" "].concat()),
            _ if self.continued.is_empty() => self.whole_line(raw),
            _ => {
                let command = [&std::mem::take(&mut self.continued), raw].concat();
                self.whole_line(&command);
            }
        }
    }

    fn whole_line(&mut self, raw: &[u8]) {
        if !log_line::may_matter(raw) {
            return;
        }
        let text = clean(raw);
        if let Some(line) = log_line::parse(&text) {
            Stream::of(&text, &mut self.streams).take(line, &mut self.collected);
        } else if !text.starts_with("ptxas")
            && let Some(doubt) = log_commands::compile(&text)
        {
            Stream::of(&text, &mut self.streams).doubts.announce(doubt);
        }
    }

    /// How many kernels it holds, or how many other functions if those are more.
    pub fn size(&self) -> usize {
        self.collected.order.len().max(self.collected.log.functions.len()).max(self.collected.log.remarks.len())
    }

    pub fn finish(mut self) -> Log {
        for (_, stream) in &mut self.streams {
            stream.close_last(&mut self.collected);
            for (_, text) in stream.next_notes.iter().filter(|(named, _)| named.is_none()) {
                self.collected.note(UNNAMED, text);
            }
            for record in stream.open.drain(..).chain(stream.linking.drain(..)) {
                self.collected.add(record);
            }
        }
        self.collected.adopt_nameless();
        let mut records: Vec<_> = self.collected.order.into_iter().collect();
        records.sort_by_key(|(_, position)| *position);
        Log { records: records.into_iter().map(|(record, _)| record).collect(), ..self.collected.log }
    }
}

impl Collected {
    fn add(&mut self, record: Record) {
        let position = self.order.len();
        self.order.entry(record).or_insert(position);
    }

    /// People paste a kernel's figures without the line that names it. They count only if the log has no others.
    fn adopt_nameless(&mut self) {
        let (frame, usage) = (self.nameless_frame, self.nameless_usage);
        if self.order.is_empty() && usage.is_some() && self.log.unattributed == 1 {
            self.log.unattributed = 0;
            let notes = self.log.remarks.get(UNNAMED).map(|remarks| remarks.notes.clone()).unwrap_or_default();
            self.add(Record { symbol: UNNAMED.to_owned(), frame, usage, notes, ..Record::default() });
        }
    }

    fn note(&mut self, symbol: &str, text: &str) {
        if text.contains("Performance Loss") || text.contains("ignored") {
            let notes = &mut self.remarks(symbol).notes;
            extend_unique(notes, (notes.len() < MAX_PENDING).then(|| text.to_owned()));
        }
    }

    fn remarks(&mut self, symbol: &str) -> &mut Remarks {
        self.log.remarks.entry(symbol.to_owned()).or_default()
    }
}

impl Stream {
    fn of<'a>(line: &str, streams: &'a mut Vec<(u16, Self)>) -> &'a mut Self {
        let number = stream_number(line);
        let index = streams.partition_point(|(own, _)| *own < number);
        if streams.get(index).is_none_or(|(own, _)| *own != number) {
            streams.insert(index, (number, Self::default()));
        }
        &mut streams[index].1
    }

    fn take(&mut self, line: Line<'_>, collected: &mut Collected) {
        match line {
            Line::ModuleStart => {
                self.close_last(collected);
                self.separate_functions = false;
                self.notes = std::mem::take(&mut self.next_notes);
            }
            Line::Entry(symbol, arch) => self.open(symbol, arch, collected),
            Line::Properties(symbol) => {
                self.settle_function(collected);
                self.awaiting_frame.truncate(MAX_PENDING);
                self.awaiting_frame.push(symbol.to_owned());
            }
            Line::Frame(frame) => self.frame(frame, collected),
            Line::Used(usage) => self.used(usage, collected),
            Line::LinkedEntry(symbol, arch) => {
                if self.linking.len() >= MAX_PENDING {
                    collected.add(self.linking.remove(0));
                }
                self.linking.push(Record { symbol: symbol.to_owned(), arch, linked: true, ..Record::default() });
                let rivals = self.linking.iter().filter(|record| record.arch == arch).count() > 1;
                self.linking.iter_mut().for_each(|record| record.interleaved |= rivals && record.arch == arch);
            }
            Line::LinkedUsed(usage, arch) => match self.linking.iter().position(|record| record.arch == arch) {
                Some(at) => {
                    collected.add(self.linking.remove(at).with_usage(usage));
                }
                None => collected.log.unattributed += 1,
            },
            Line::Spilled(symbol, frame) => collected.remarks(symbol).spills = Some(frame),
            Line::LocalMemory(symbol, bytes) => collected.remarks(symbol).frame_size = Some(bytes),
            Line::UnboundedStack(symbol) => collected.remarks(symbol).unbounded_stack = true,
            Line::TooMuchShared(symbol, bytes, arch) => collected.remarks(symbol).too_much_shared = Some((bytes, arch)),
            Line::Note(symbol, text) => {
                symbol.into_iter().for_each(|symbol| collected.note(symbol, text));
                match self.open.last_mut().filter(|open| symbol.is_none_or(|symbol| symbol == open.symbol)) {
                    Some(open) => extend_unique(&mut open.notes, [text.to_owned()]),
                    None if self.next_notes.len() < 16 * MAX_PENDING => {
                        self.next_notes.push((symbol.map(str::to_owned), text.to_owned()))
                    }
                    None => {}
                }
            }
            Line::Error(text) if collected.log.errors.len() < MAX_PENDING => {
                collected.log.errors.insert(text.to_owned());
            }
            Line::Error(_) => {}
        }
    }

    fn open(&mut self, symbol: &str, arch: Option<Arch>, collected: &mut Collected) {
        self.close_last(collected);
        if !self.next_notes.is_empty() {
            self.notes = std::mem::take(&mut self.next_notes);
        }
        let mut record = Record {
            symbol: symbol.to_owned(),
            arch,
            separate_functions: self.separate_functions,
            doubt: self.doubts.of_next_record(),
            ..Record::default()
        };
        let mine = self.notes.iter().filter(|(named, _)| named.as_deref().is_none_or(|named| named == symbol));
        extend_unique(&mut record.notes, mine.map(|(_, text)| text.clone()));
        self.owed += 1;
        record.interleaved = self.owed > 1;
        if let Some(previous) = self.open.last_mut() {
            previous.interleaved = true;
        }
        if self.open.len() >= MAX_PENDING {
            collected.add(self.open.remove(0));
        }
        self.open.push(record);
    }

    fn frame(&mut self, frame: Frame, collected: &mut Collected) {
        let Some(symbol) = self.awaiting_frame.pop() else {
            collected.nameless_frame = Some(frame);
            return;
        };
        if !self.awaiting_frame.is_empty() {
            // Two names wait and the line has none, so neither gets a frame.
            self.awaiting_frame.clear();
            return;
        }
        let mut candidates = self.open.iter_mut().filter(|record| record.symbol == symbol);
        match (candidates.next(), candidates.next()) {
            (Some(record), None) => record.frame = Some(frame),
            (Some(_), Some(_)) => {}
            (None, _) => {
                self.settle_function(collected);
                self.function = Some((symbol, frame));
            }
        }
    }

    fn used(&mut self, usage: Option<Usage>, collected: &mut Collected) {
        if self.owed == 0 {
            let Some((symbol, frame)) = self.function.take() else {
                collected.log.unattributed += 1;
                collected.nameless_usage = usage;
                return;
            };
            self.open(&symbol, None, collected);
            self.open[0].frame = Some(frame);
        }
        self.owed -= 1;
        if self.owed > 0 {
            return;
        }
        self.awaiting_frame.clear();
        for record in std::mem::take(&mut self.open) {
            self.close_last(collected);
            self.last = Some(record.with_usage(usage));
        }
    }

    fn settle_function(&mut self, collected: &mut Collected) {
        let Some((symbol, frame)) = self.function.take() else { return };
        match &mut self.last {
            Some(last) if last.following.len() < 16 * MAX_PENDING => last.following.push((symbol.clone(), frame)),
            Some(_) => {}
            None => {
                self.separate_functions = true;
                self.open.iter_mut().for_each(|record| record.separate_functions = true);
            }
        }
        let known = collected.log.functions.entry(symbol).or_insert(frame);
        if (frame.spill_stores, frame.spill_loads) > (known.spill_stores, known.spill_loads) {
            *known = frame;
        }
    }

    fn close_last(&mut self, collected: &mut Collected) {
        self.settle_function(collected);
        if let Some(last) = self.last.take() {
            collected.add(last);
        }
    }
}

/// The number in MSBuild's `12>` or Docker's `#12 `, if the line has one near its start.
fn stream_number(line: &str) -> u16 {
    let stream = |word: &str| word.strip_prefix('#').or_else(|| Some(word.split_once('>')?.0))?.parse().ok();
    if line.starts_with("ptxas") { 0 } else { line.split_ascii_whitespace().take(2).find_map(stream).unwrap_or(0) }
}

/// In whole blocks, the last one overlapping, so that each is one vector comparison.
fn is_printable_ascii(bytes: &[u8]) -> bool {
    let printable = |block: &[u8]| block.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte));
    match bytes.last_chunk::<16>() {
        Some(last) => printable(last) && bytes.as_chunks::<16>().0.iter().all(|block| printable(block)),
        None => printable(bytes),
    }
}

/// Drops colour codes, control characters and stray bytes, and folds odd spaces.
pub fn clean(raw: &[u8]) -> Cow<'_, str> {
    if is_printable_ascii(raw)
        && let Ok(text) = std::str::from_utf8(raw)
    {
        return Cow::Borrowed(text);
    }
    let text = String::from_utf8_lossy(raw);
    let mut cleaned = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => drop(chars.by_ref().find(char::is_ascii_alphabetic)),
            '\u{fffd}' | '\u{feff}' | '\u{200b}' => {}
            c if c.is_whitespace() => cleaned.push(' '),
            c if c.is_control() => {}
            c => cleaned.push(c),
        }
    }
    Cow::Owned(cleaned)
}
