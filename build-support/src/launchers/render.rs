//! The Rust source of launchers.

use std::collections::BTreeMap;

use nvocc_core::{Slot, Verdict, text};
use nvocc_engine::parse::signatures::{Scalar, Type};

use super::argument::{Argument, RustTypes};
use super::names::{Namespace, identifier, pascal_case, snake_case};
use super::{Kernel, Launchers, Method};
use crate::codegen::{constant, literal};

/// The types and functions that every launcher uses.
const RUNTIME: &str = include_str!("cudarc.rs.in");
/// What a module imports, or takes from the prelude.
const TAKEN_TYPES: &str = "Arc Argument CUdeviceptr CudaContext CudaModule CudaStream DeviceRepr Error From Grid Input Into \
    Kernels Launch LaunchConfig Loaded None Option Output Result Shape Sized Some Value";
const TAKEN_VARIABLES: &str = "stream grid config shape cluster arguments";
/// Shared memory beyond this needs an opt-in.
const DEFAULT_SHARED: u64 = 48 << 10;
const LINE_WIDTH: usize = 112;

/// What the crate that includes the code has.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    /// It depends on the `half` crate.
    pub has_half: bool,
}

pub fn render(sources: &[Launchers<'_>], dialect: Dialect) -> String {
    let modules: String = sources.iter().map(|launchers| module(launchers, dialect)).collect();
    format!(
        "\n#[allow(unused_imports)]\npub use self::__launch::{{Address, Error, Extent, Grid, Input, OrNull, Output, Shape}};\n\n\
         #[allow(unsafe_code)]\nmod __launch {{\n{}}}\n{modules}",
        indent(RUNTIME)
    )
}

fn indent(code: &str) -> String {
    code.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") }).collect()
}

/// Users' text as code in a comment.
fn quoted(text: &str) -> String {
    format!("`{}`", plain(text))
}

/// Without what would end a comment's line or its code, or turn its direction.
fn plain(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || c.is_ascii_graphic() && c != '`';
    text::shorten(text, 2000).replace(|c: char| !is_safe(c), " ")
}

/// On one line if that fits, and otherwise with one item on each.
fn list(before: &str, items: &[String], after: &str) -> String {
    let line = format!("{before}{}{after}", items.join(", "));
    if line.len() <= LINE_WIDTH {
        return line;
    }
    format!("{before}\n{}{after}", indent(&items.iter().map(|item| format!("{item},\n")).collect::<String>()))
}

fn module(launchers: &Launchers<'_>, dialect: Dialect) -> String {
    let (source, constant) = (quoted(&launchers.source), constant(&launchers.source));
    let name = identifier(&constant.to_ascii_lowercase());
    let (enums, definitions) = enums(launchers);
    let types = RustTypes { dialect, enums: &enums };
    let methods = launchers.methods.iter().enumerate().map(|(index, own)| method(index, own, &types));
    let methods = indent(&methods.collect::<String>());
    let mut untyped = String::new();
    for (kernel, why) in &launchers.untyped {
        let advice = "Launch it by hand, through `Kernels::module`";
        untyped += &format!("///\n/// {} has no launcher: {}. {advice}.\n", quoted(&kernel.name), text::one_line(why));
    }
    let variant = |variant: usize| {
        let row = |method: &Method<'_>| method.kernel.verdicts[variant].map_or("None".to_owned(), launch);
        indent(&format!("&[\n{}],", indent(&launchers.methods.iter().map(|own| row(own) + ",\n").collect::<String>())))
    };
    let launches: String = (0..launchers.variants).map(variant).collect();
    let body = format!(
        "use ::std::sync::Arc;

use ::cudarc::driver::sys::CUdeviceptr;
use ::cudarc::driver::{{CudaContext, CudaModule, CudaStream, DeviceRepr, LaunchConfig}};

use super::__launch::{{Argument, Error, Grid, Input, Launch, Loaded, Output, Shape, Value}};

/// The kernels of {source} on one GPU.
#[derive(Debug)]
pub struct Kernels(Loaded);

/// Loads the image for the context's GPU, finds each kernel, and sets what its launches need.
///
/// # Errors
///
/// If nothing that was built runs on that GPU, or the driver refuses the image.
pub fn load(context: &Arc<CudaContext>) -> Result<Kernels, Error> {{
    Loaded::new(context, super::{constant}, LAUNCHES).map(Kernels)
}}

impl Kernels {{
    /// For its global variables, and for launches by hand.
    #[must_use]
    pub fn module(&self) -> &Arc<CudaModule> {{
        &self.0.module
    }}
{methods}}}
{definitions}
/// For each architecture, an item for each method.
const LAUNCHES: &[&[Option<Launch>]] = &[
{launches}];
"
    );
    format!(
        "\n/// Launchers for the kernels of {source}.\n{untyped}\
         #[allow(unsafe_code, unused_imports, clippy::too_many_arguments, clippy::many_single_char_names, clippy::similar_names)]\n\
         pub mod {name} {{\n{}}}\n",
        indent(&body)
    )
}

/// The names of the enums that the methods take, and their definitions.
fn enums<'a>(launchers: &'a Launchers<'_>) -> (BTreeMap<&'a str, String>, String) {
    let mut used = BTreeMap::new();
    for parameter in launchers.methods.iter().flat_map(|method| &method.kernel.parameters) {
        if let Type::Enum { name, integer } = parameter.kind.innermost() {
            used.insert(name.as_str(), *integer);
        }
    }
    let short = |name: &str| pascal_case(name.rsplit("::").next().unwrap_or(name));
    let mut types = Namespace::without(TAKEN_TYPES);
    let mut names = BTreeMap::new();
    let mut definitions = String::new();
    for (&name, &integer) in &used {
        let has_namesake = used.keys().any(|other| *other != name && short(other) == short(name));
        let own = types.claim(&if has_namesake { pascal_case(name) } else { short(name) });
        let enumerators = launchers.enums.get(name).map_or(&[][..], Vec::as_slice);
        definitions += &define_enum(&own, name, integer, enumerators);
        names.insert(name, own);
    }
    (names, definitions)
}

/// A struct with constants, since a C++ enum may hold any number of its size.
fn define_enum(own: &str, name: &str, integer: Scalar, enumerators: &[(String, i64)]) -> String {
    let bits = integer.bytes() * 8;
    let is_unsigned = matches!(integer, Scalar::Integer { is_signed: false, .. });
    let (inner, other, cast) = match is_unsigned {
        true => (format!("u{bits}"), format!("i{bits}"), "cast_unsigned"),
        false => (format!("i{bits}"), format!("u{bits}"), "cast_signed"),
    };
    let mut constants = String::new();
    let mut taken = Namespace::without("");
    let spare_bits = 128 - bits.min(64);
    for (enumerator, value) in enumerators {
        let at_top = i128::from(*value) << spare_bits;
        let value =
            if is_unsigned { (at_top.cast_unsigned() >> spare_bits).cast_signed() } else { at_top >> spare_bits };
        let constant = taken.claim(&snake_case(enumerator).to_uppercase());
        constants +=
            &format!("    /// {}\n    pub const {constant}: Self = Self({});\n", quoted(enumerator), literal(value));
    }
    format!(
        "
/// The enum {}.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct {own}({inner});

impl {own} {{
{constants}}}

// SAFETY: it is a plain integer.
unsafe impl DeviceRepr for {own} {{}}

impl From<{inner}> for {own} {{
    fn from(value: {inner}) -> Self {{
        Self(value)
    }}
}}

impl From<{other}> for {own} {{
    fn from(value: {other}) -> Self {{
        Self(value.{cast}())
    }}
}}
",
        quoted(name)
    )
}

/// Whether the config states its dynamic shared memory, or it uses none.
fn knows_shared(verdict: &Verdict) -> bool {
    verdict.stated_shared != (None, None) || !verdict.kernel.may_use_dynamic_shared()
}

/// Whether the config leaves nothing of the launch open but its grid.
fn is_stated(verdict: &Verdict) -> bool {
    verdict.launcher.is_some_and(|launcher| launcher.block.is_some()) && knows_shared(verdict)
}

fn method(index: usize, Method { name, kernel }: &Method<'_>, types: &RustTypes<'_>) -> String {
    let (shape, shape_type) = match kernel.compiled().next() {
        None => ("shape", "impl Into<Shape>"),
        Some(_) if kernel.compiled().all(is_stated) => ("grid", "Grid"),
        Some(_) => ("config", "LaunchConfig"),
    };
    let arguments = arguments(kernel, types);
    let generics: Vec<&str> = arguments.iter().filter_map(|argument| argument.generic.as_deref()).collect();
    let generics = if generics.is_empty() { String::new() } else { format!("<{}>", generics.join(", ")) };
    let mut declarations = vec!["&self".to_owned(), "stream: &CudaStream".to_owned(), format!("{shape}: {shape_type}")];
    declarations.extend(kernel.needs_cluster.then(|| "cluster: [u32; 3]".to_owned()));
    declarations.extend(arguments.iter().map(|argument| argument.declaration.clone()));
    let head = list(&format!("pub unsafe fn {name}{generics}("), &declarations, ") -> Result<(), Error> {");

    let mut body: Vec<String> = arguments.iter().filter_map(|argument| argument.check.clone()).collect();
    let values: Vec<String> = arguments.into_iter().map(|argument| argument.value).collect();
    body.push(list(&format!("let arguments: [&dyn Argument; {}] = [", values.len()), &values, "];"));
    let label = text::shorten(&kernel.name, 200);
    let cluster = if kernel.needs_cluster { "cluster" } else { "[1; 3]" };
    body.push(format!(
        "unsafe {{ self.0.launch(({index}, {label:?}), stream, {shape}.into(), {cluster}, &arguments) }}"
    ));
    let documentation: String =
        documentation(kernel).lines().map(|line| format!("/// {line}").trim_end().to_owned() + "\n").collect();
    format!("\n{documentation}{head}\n{}}}\n", indent(&body.join("\n")))
}

fn arguments(kernel: &Kernel<'_>, types: &RustTypes<'_>) -> Vec<Argument> {
    let slots = kernel.compiled().find_map(|verdict| Slot::parse_list(verdict.kernel.figures.ptx_parameters.as_ref()?));
    let slots = slots.unwrap_or_default();
    let mut variables = Namespace::without(TAKEN_VARIABLES);
    let mut generics = Namespace::without(&text::join(types.enums.values(), " "));
    let mut arguments = Vec::new();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let written = parameter.name.as_deref().map(snake_case).filter(|name| !name.is_empty());
        let name = variables.claim(&written.unwrap_or(format!("argument_{}", index + 1)));
        let generic = generics.claim(&format!("T{}", index + 1));
        arguments.push(types.argument(&name, &generic, &parameter.kind, slots.get(index).copied()));
    }
    arguments
}

fn documentation(kernel: &Kernel<'_>) -> String {
    let place = kernel.compiled().find_map(|verdict| verdict.kernel.definition.as_ref());
    let place = text::if_any(", from ", place.map(|place| quoted(&place.to_string())), "");
    let declaration = plain(&format!("__global__ void {}({})", kernel.name, text::list(&kernel.parameters)));
    let figures = match kernel.compiled().next() {
        None => "This was generated without nvcc, so it has no figures and launches nothing.".to_owned(),
        Some(_) => format!(
            "| arch | block | registers | spill | stack | shared memory | occupancy |\n|---|---|---|---|---|---|---|\n{}",
            text::join(kernel.compiled().map(figures), "\n")
        ),
    };
    let absent =
        if kernel.verdicts.iter().any(Option::is_none) { "On a GPU whose image lacks the kernel, or if" } else { "If" };
    format!(
        "Launches {}{place}.\n\n```cpp\n{declaration}\n```\n\n{figures}\n\n\
         # Errors\n\n{absent} the launch cannot start.\n\n\
         # Safety\n\nThe kernel must stay within the memory that it is given.",
        quoted(&text::shorten(&kernel.name, 200)),
    )
}

/// A row of the table in a method's documentation.
fn figures(verdict: &Verdict) -> String {
    let figures = &verdict.kernel.figures;
    let shown = |value: Option<u64>| value.map_or("?".to_owned(), |value| value.to_string());
    let block = verdict.launcher.and_then(|launcher| launcher.block);
    let occupancy = verdict.occupancy.as_ref();
    let dynamic = occupancy.and_then(|at| at.dynamic_shared).filter(|bytes| *bytes > 0);
    let bound = if is_stated(verdict) { "" } else { "up to " };
    let cells = [
        text::if_any("`", figures.arch, "`"),
        block.map_or_else(|| text::if_any("up to ", verdict.max_block_size, ""), |block| block.to_string()),
        shown(figures.registers.map(u64::from)),
        shown(figures.total_spill_stores()),
        shown(figures.stack),
        shown(figures.static_shared) + &text::if_any(" + ", dynamic, ""),
        text::if_any(bound, occupancy.map(|at| text::percent(at.percent)), ""),
    ];
    format!("| {} |", cells.join(" | "))
}

/// An item of `LAUNCHES`.
fn launch(verdict: &Verdict) -> String {
    let figures = &verdict.kernel.figures;
    let launcher = verdict.launcher.unwrap_or_default();
    let per_block = verdict.stated_shared.0.unwrap_or(0);
    let per_thread = verdict.stated_shared.1.unwrap_or(0);
    let states_shared = verdict.stated_shared != (None, None);
    let threads = launcher.block.map_or(verdict.max_block_size.unwrap_or(0).into(), |block| block.count());
    let most_shared =
        if knows_shared(verdict) { per_block.saturating_add(per_thread.saturating_mul(threads)) } else { u64::MAX };
    let needs_opt_in = most_shared.saturating_add(figures.static_shared.unwrap_or(0)) > DEFAULT_SHARED;
    let bytes = |bytes: u64| u32::try_from(bytes).map_or("u32::MAX".to_owned(), literal);
    let fields = [
        Some(format!("symbol: {:?}", figures.symbol)),
        launcher.block.map(|block| format!("block: Some({:?})", block.0)),
        states_shared.then(|| format!("shared: Some(({}, {}))", bytes(per_block), bytes(per_thread))),
        needs_opt_in.then(|| format!("opt_in: Some({})", bytes(most_shared))),
        launcher.carveout.map(|percent| format!("carveout: Some({percent})")),
        figures.cluster.map(|cluster| format!("cluster: Some({:?})", cluster.0)),
        figures.needs_cluster.then(|| "cluster: None".to_owned()),
        figures.grid_sync.map(|_| "is_cooperative: true".to_owned()),
    ];
    format!("Some(Launch {{ {}, ..Launch::PLAIN }})", text::list(fields.into_iter().flatten()))
}
