use nvocc_core::{Arch, Figures, Measurement};
use nvocc_engine::parse::signatures::{listing, source};

use super::*;

fn names(launchers: &Launchers<'_>) -> String {
    let untyped = launchers.untyped.iter().map(|(kernel, why)| format!("{}: {why}", kernel.name));
    nvocc_core::text::join(launchers.methods.iter().map(|method| method.name.clone()).chain(untyped), "; ")
}

#[test]
fn a_method_is_named_as_rust_would() {
    for (name, expected) in [
        ("vectorAdd", "vector_add"),
        ("RMSNorm2D_q4_K", "rms_norm2d_q4_k"),
        ("a::b::k", "a_b_k"),
        ("match", "r#match"),
        ("self", "self_"),
        ("module", "module_"),
        ("k<unsigned char const*, (a::Edge)1, -5l, true>", "k_u8_ptr_1_minus_5_true"),
        ("k<__half, __nv_bfloat16, float4, Tile<16u, long long> >", "k_f16_bf16_float4_tile_16_i64"),
        ("k<size_t, unsigned long, uint64_t>", "k_u64_u64_u64"),
        ("größe", "gr_e"),
        ("核", "__"),
    ] {
        let kernel = Kernel { name: name.to_owned(), ..Kernel::default() };
        assert_eq!(names::of_methods(&[kernel]), [Ok(expected.to_owned())]);
    }
}

#[test]
fn no_name_stands_for_two_kernels() {
    let taken = "another kernel would also be called";
    for (kernels, expected) in [
        (&["k(float*, int, float)", "k(half*, int, half)"][..], "k_f16; k_f32".to_owned()),
        (&["k(float*)", "k(float*, float)", "k(int*)"], "k_f32; k_f32_f32; k_i32".to_owned()),
        (&["k(float*)", "k(const float*)"], format!("k: {taken} `k`; k: {taken} `k`")),
        (&["addOne()", "add_one()"], format!("add_one; addOne: {taken} `add_one`")),
    ] {
        let text: String = kernels.iter().map(|kernel| format!("__global__ void {kernel} {{}}")).collect();
        assert_eq!(names(&sketch::of_sketches("k.cu", [source::read(text.as_bytes())].into_iter())), expected);
    }
}

#[test]
fn a_signature_must_fit_the_ptx_of_every_architecture() {
    let archs = [80, 90].map(|number| Arch::new(number, None));
    for (each, expected) in [
        ([("float *a, int n", "b64, b32"); 2], "k"),
        ([("struct S s", "b8[24] align 8"), ("struct S other", "b8[24] align 8")], "k"),
        ([("long long n", "b8[16] align 16"); 2], "k: `n` seems to be a `int64_t`, but takes 16 bytes in the PTX"),
        ([("int a, int b", "b32"); 2], "k: it has 2 parameters in C++, and 1 in the PTX"),
        ([("void (*)(void)", "b64"); 2], "k: parameter 1 points to a function, which Rust has no type for"),
        ([("_Float16 x", "b16"); 2], "k: `x` is a `_Float16`, which Rust has no type for"),
        ([("float x", "f32"), ("int x", "b32")], "k: its parameters differ between architectures"),
        ([("struct S s", "b32"), ("struct S s", "b64")], "k: its parameters differ between architectures"),
        ([("int x", "b32"), ("int x(", "b32")], "k: the compiler lists it in a form that we do not know"),
    ] {
        let mut signatures = BTreeMap::new();
        let mut verdicts = Vec::new();
        for (arch, (in_c, in_ptx)) in archs.into_iter().zip(each) {
            signatures.insert(arch, listing::read(format!("struct S; __global__ void k({in_c}) {{}}").as_bytes(), b""));
            let (symbol, ptx_parameters) = ("k".to_owned(), Some(in_ptx.to_owned()));
            let figures = Figures { symbol, arch: Some(arch), ptx_parameters, ..Figures::default() };
            verdicts.push(Verdict::unjudged(Measurement::new(figures, None, "k.cu")));
        }
        assert_eq!(names(&compiled::of_verdicts("k.cu", &archs, &signatures, verdicts.iter())), expected);
    }
}

#[test]
fn a_long_number_is_grouped() {
    for (number, expected) in [(-1024, "-1024"), (49152, "49_152"), (-123_456, "-123_456"), (1 << 30, "1_073_741_824")]
    {
        assert_eq!(crate::codegen::literal(number), expected);
    }
}

#[test]
fn a_files_name_stays_text() {
    let sketch = source::read(b"__global__ void k() {}");
    let code = render(&[sketch::of_sketches("a`\n}\u{202e}/mod.cu", [sketch].into_iter())], Dialect::default());
    assert!(code.contains("/// Launchers for the kernels of `a  } /mod.cu`.\n") && code.contains("pub mod r#mod {"));
}
