//! Rewrites cudafe++'s output so that every launch leaves a mark in what the host compiler makes of it.

use std::ops::Range;

use nvocc_core::{Location, text};
use rustc_hash::FxHashSet;

use super::stub;
use super::unused::Names;
use crate::parse::cpp::Lines;
use crate::parse::cpp::tokens::{expression_end, is_word, word_end};
use crate::parse::definitions::{Edit, edited};

const PRELUDE: &str = include_str!("prelude.h");
/// `k<<<shape>>>(arguments)` is `(__cudaPushCallConfiguration(shape)) ? (void)0 : k(arguments)`.
const PUSH: &str = "(__cudaPushCallConfiguration(";
const UNKNOWN_WAY: &str = "cudafe++ wrote a launch in an unknown way";
const OTHERWISE: &str = "(void)0 :";
const FORCE_INLINE: &str = "(always_inline)";
/// Calls of these go to `nvocc_site` in the prelude, because they need their place or cannot be defined again.
const REPLACED: [&str; 10] = [
    "cudaLaunchKernel",
    "cudaLaunchKernelEx",
    "cudaLaunchKernelExC",
    "cudaLaunchCooperativeKernel",
    "cudaGraphAddKernelNode",
    "cudaGraphKernelNodeSetParams",
    "cudaGraphExecKernelNodeSetParams",
    "cudaGraphAddNode",
    "cudaOccupancyMaxPotentialBlockSize",
    "cudaOccupancyMaxPotentialBlockSizeWithFlags",
];

/// C++ to compile, and what is needed to read the result.
#[derive(Clone, Debug, Default)]
pub struct Probe {
    /// Includes no other file.
    pub source: Vec<u8>,
    /// The same without the declarations that it does not use. If this does not compile, `source` must.
    pub short_source: Vec<u8>,
    /// By the number in each mark. `None` inside the toolkit.
    pub(super) places: Vec<Option<Location>>,
    /// The device symbols of this file's kernels, in the order of the table.
    pub(super) symbols: Vec<String>,
    /// The plain names of the kernels that device code launches, or the arguments of another launch.
    unmarked: Vec<String>,
    /// The global functions that the toolkit and the standard library declare.
    pub(super) library_functions: FxHashSet<String>,
    /// The words in the bodies of the user's functions and classes.
    mentioned: FxHashSet<String>,
}

impl Probe {
    pub(super) fn mentions(&self, word: &str) -> bool {
        self.mentioned.contains(word)
    }

    /// Whether the kernel may have a launch that leaves no mark.
    pub(super) fn may_launch_unmarked(&self, symbol: &str) -> bool {
        let names = |name: &String, symbol: &str| symbol == name || symbol.contains(&format!("{}{name}", name.len()));
        // A pointer or a template parameter can stand for any kernel.
        let is_indirect = |name: &String| !self.symbols.iter().any(|symbol| names(name, symbol));
        self.unmarked.iter().any(|name| names(name, symbol) || is_indirect(name))
    }
}

/// Takes the files that nvcc calls `*.cudafe1.cpp` and `*.cudafe1.stub.c`.
pub fn probe_source(cudafe1_cpp: &[u8], stub_c: &[u8]) -> Result<Probe, String> {
    let stub = stub::read(stub_c)?;
    let include = stub_include(cudafe1_cpp).ok_or("cudafe++'s output does not include its stub")?;
    let source = &cudafe1_cpp[..include];
    // The runtime's types are complete here, and none of the user's code has come yet.
    let declaration = text::find(source, b"unsigned __cudaPushCallConfiguration(")
        .ok_or("cudafe++'s output does not declare the runtime's launch functions")?;
    let prelude_at = text::line_end(source, text::find_from(source, declaration, ";").unwrap_or(declaration));

    let lines = Lines::of(source);
    let toolkit = lines.location_at(declaration).file.strip_suffix("crt/device_functions.h").map(str::to_owned);
    // CUB and Thrust are system headers from CUDA 13, and GCC respells the paths of those.
    let is_toolkit_file = |file: &String| {
        toolkit.as_ref().is_some_and(|dir| !dir.is_empty() && file.starts_with(dir)) || file.contains("/include/cccl/")
    };
    let is_standard = |file: &String| file.contains("/include/c++/") || file.contains("/usr/include/");
    let libraries: Vec<bool> = lines.files.iter().map(|file| is_toolkit_file(file) || is_standard(file)).collect();
    let is_library = |at| lines.line_at(at).is_some_and(|line| libraries[line.file]);
    let Names { unused, library_functions, mentioned } =
        Names::of(source, &[PRELUDE.as_bytes(), &stub.table], &is_library);

    let edits = vec![(prelude_at..prelude_at, format!("\n{PRELUDE}").into())];
    let probe = Probe { symbols: stub.symbols, library_functions, mentioned, ..Probe::default() };
    let mut rewriter = Rewriter { source, lines: &lines, is_toolkit_file: &is_toolkit_file, edits, probe };
    rewriter.mark_chevrons(prelude_at)?;
    rewriter.mark_launch_functions(prelude_at);
    rewriter.empty_kernel_templates();
    let Rewriter { mut edits, probe, .. } = rewriter;
    edits.push((include..cudafe1_cpp.len(), stub.table));

    let is_used = |(edited, _): &&Edit| {
        unused
            .get(unused.partition_point(|range| range.end <= edited.start))
            .is_none_or(|range| range.start >= edited.end)
    };
    let mut short_edits: Vec<Edit> = edits.iter().filter(is_used).cloned().collect();
    short_edits.extend(unused.into_iter().map(|range| (range, Vec::new())));
    Ok(Probe { source: apply(cudafe1_cpp, edits)?, short_source: apply(cudafe1_cpp, short_edits)?, ..probe })
}

/// Edits that overlap would garble a launch.
fn apply(source: &[u8], mut edits: Vec<Edit>) -> Result<Vec<u8>, &'static str> {
    edits.sort_by_key(|(range, _)| range.start);
    let are_apart = edits.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start);
    are_apart.then(|| edited(source, edits)).ok_or(UNKNOWN_WAY)
}

/// Where the line that includes the stub starts. Only tables for the linker follow it.
fn stub_include(source: &[u8]) -> Option<usize> {
    text::find_from(source, text::find(source, b"\n#define _NV_ANON_NAMESPACE")?, "\n#include \"").map(|at| at + 1)
}

struct Rewriter<'a> {
    source: &'a [u8],
    lines: &'a Lines,
    is_toolkit_file: &'a dyn Fn(&String) -> bool,
    edits: Vec<Edit>,
    probe: Probe,
}

impl Rewriter<'_> {
    /// `None` inside the toolkit.
    fn place(&self, at: usize) -> Option<Location> {
        Some(self.lines.location_at(at)).filter(|place| !(self.is_toolkit_file)(&place.file))
    }

    /// Gives the launch at `at` the number that its marks will carry.
    fn number(&mut self, at: usize) -> usize {
        self.probe.places.push(self.place(at));
        self.probe.places.len() - 1
    }

    /// Makes each `<<<>>>` into `(nvocc_configure(shape)).mark(number, (k(arguments), 0))`.
    fn mark_chevrons(&mut self, mut done: usize) -> Result<(), String> {
        // cudafe++ keeps device code between these.
        let [openings, closings] = ["\n#if", "\n#endif"].map(|mark| Vec::from_iter(text::ends_of(self.source, mark)));
        while let Some(start) = text::find_from(self.source, done, PUSH) {
            let (between, end) = self.chevron_parts(start).ok_or(UNKNOWN_WAY)?;
            done = end;
            let inner = text::ends_of(&self.source[start + PUSH.len()..end], PUSH).map(|offset| start + offset);
            let inner: Vec<_> = inner.filter_map(|start| self.chevron_parts(start)).collect();
            self.probe
                .unmarked
                .extend(inner.into_iter().map(|(between, end)| plain_name(&self.source[between.end..end])));
            if openings.partition_point(|at| *at < start) > closings.partition_point(|at| *at < start) {
                // The toolkit's libraries launch only their own kernels.
                if self.place(start).is_some() {
                    self.probe.unmarked.push(plain_name(&self.source[between.end..end]));
                }
                continue;
            }
            let number = self.number(start);
            self.edits.push((start..start + PUSH.len(), "(nvocc_configure(".into()));
            self.edits.push((between, format!(".mark({number}, (").into()));
            self.edits.push((end..end, ", 0))".into()));
        }
        Ok(())
    }

    /// What stands between the shape and the call, and where the call ends.
    fn chevron_parts(&self, start: usize) -> Option<(Range<usize>, usize)> {
        let after_shape = expression_end(self.source, start + 1)? + 1;
        let call = text::find_from(self.source, after_shape, OTHERWISE)? + OTHERWISE.len();
        Some((after_shape..call, expression_end(self.source, call)?))
    }

    /// Sends each call of a function that the prelude replaces to that.
    fn mark_launch_functions(&mut self, mut done: usize) {
        let source = self.source;
        while let Some(start) = text::find_from(source, done, "cuda") {
            done = word_end(source, start);
            let word = text::lossy(&source[start..done]);
            // Per-thread default streams and newer versions add a suffix.
            let name = word.trim_end_matches("_ptsz").trim_end_matches("_v2");
            if REPLACED.contains(&name) && self.is_runtime_call(start..done) {
                let number = self.number(start);
                self.edits.push((start..done, format!("nvocc_site<{number}>::{name}").into()));
            }
        }
    }

    /// A call that is passed over hands its kernel to an unknown function, so it is never mistaken for a known one.
    fn is_runtime_call(&self, word: Range<usize>) -> bool {
        let (before, after) = (&self.source[..word.start], &self.source[word.end..]);
        let scope = before.strip_suffix(b"::").unwrap_or(before);
        let is_part_of_a_name = scope.last().is_some_and(|byte| is_word(*byte) || b".>".contains(byte));
        let is_declared = before.trim_ascii_end().ends_with(b"cudaError_t");
        let file = self.lines.location_at(word.start).file;
        let is_wrapper = file.ends_with("cuda_runtime.h") || file.ends_with("crt/device_functions.h");
        // cudafe++ puts this call into a template that it never instantiates.
        let is_filler = after.starts_with(b"(0, 0, 0, 0, 0, 0)");
        matches!(after.first(), Some(b'(' | b'<')) && !(is_part_of_a_name || is_declared || is_wrapper || is_filler)
    }

    /// Without the stub, a plain kernel is only declared. A template has a body, which must not be inlined.
    fn empty_kernel_templates(&mut self) {
        let source = self.source;
        let mut done = 0;
        while let Some(name) = text::find_from(source, done, "__wrapper__device_stub_") {
            let mut start = name;
            while start > done && (source[start - 1] == b':' || is_word(source[start - 1])) {
                start -= 1;
            }
            let declaration = done..start;
            done = word_end(source, name);
            if source[..start].ends_with(b"{") {
                for end in text::ends_of(&source[declaration.clone()], FORCE_INLINE) {
                    let end = declaration.start + end;
                    self.edits.push((end - FORCE_INLINE.len()..end, "()".into()));
                }
                done = text::find_from(source, done, ";").unwrap_or(source.len());
                let arguments = source[start..done].iter().rposition(|byte| *byte == b'(').unwrap_or(0);
                self.edits.push((start..start + arguments, "nvocc_kernel_body(), nvocc_expose".into()));
            }
        }
    }
}

/// `k`, from `space::k<int>(arguments)`.
fn plain_name(call: &[u8]) -> String {
    let call = text::lossy(call);
    let callee = call.split(['(', '<']).next().unwrap_or_default();
    callee.rsplit("::").next().unwrap_or_default().trim().to_owned()
}
