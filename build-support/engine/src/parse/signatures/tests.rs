use super::*;

/// As cicc 13.0 writes them.
const TYPES: &str = "typedef char __nv_bool; typedef unsigned long size_t; typedef unsigned long _ZSt6size_t;
    typedef unsigned long __uint64_t; typedef __uint64_t uint64_t; struct __half; typedef struct __half half;
    typedef const float *Floats; typedef long long wide;
    enum Op { Add, Sub = (-2), Mul}; enum _ZN1a4ModeE { _ZN1a4Mode4FastE = 1U}; enum Huge { All = 1099511627776L};
    struct Unseen; struct P { float a; double b; int c[3];char __nv_no_debug_dummy_end_padding_0[4];};
    struct _Z3ArrIfLi3EE { float v[3];}; union U { int i; struct P p;}; struct Empty {};
    struct A { char x; int y __attribute__((__aligned__(16)));} __attribute__((__aligned__(64)));
    struct V { char c; struct float2 v; half h;}; struct Bits { signed int a: 3;}; struct W { long long w;};
    struct Tight { char c; int i;} __attribute__((__packed__));
#pragma pack(1)
    struct Packed { char c; int i;};
#pragma pack()
    struct After { char c; int i;};\n";

fn listed(symbol: &str, parameters: &str, stub: &str) -> Signatures {
    let head = "__launch_bounds__(128,2) __global__ __var_used__";
    let listing = format!("{TYPES} {head} extern void {symbol}(int); {head} void {symbol}(\n{parameters}){{ {{ }}}}");
    listing::read(listing.as_bytes(), stub.as_bytes())
}

#[test]
fn a_listing_gives_each_type_without_its_typedefs() {
    for (symbol, parameters, stub, expected) in [
        ("k", "void", "", ""),
        ("k", "__nv_bool a, char b, signed char c, unsigned short d", "", "bool a, char b, int8_t c, uint16_t d"),
        ("k", "size_t a, _ZSt6size_t b, uint64_t c, long long d", "", "size_t a, size_t b, uint64_t c, int64_t d"),
        (
            "k",
            "Floats a, const Floats *b, half *const __restrict__ c",
            "",
            "const float* a, const float* const* b, __half* c",
        ),
        (
            "k",
            "volatile int *a, const void *b, float (*c)[4], float (*d)(int)",
            "",
            "int* a, const void* b, float[4]* c, function* d",
        ),
        ("k", "struct float4 a, const struct _Z3ArrIfLi3EE __val_param(b)", "", "float4 a, Arr<float, 3> b"),
        ("k", "int __T3, int __2_786_69_rest, long double *x", "", "int, int rest, long double* x"),
        (
            "k",
            "enum Op a, unsigned char b, const unsigned char *c",
            "__device_stub__Z1k2OpN1a4ModeEPKS1_(",
            "Op a, a::Mode b, const a::Mode* c",
        ),
        ("_Z1knPo", "wide a, unsigned long long *b", "", "__int128 a, unsigned __int128* b"),
    ] {
        assert_eq!(listed(symbol, parameters, stub).declared()[symbol].parameters, expected);
    }
}

#[test]
fn a_size_is_given_only_where_it_is_sure() {
    let sure = [("P", 32), ("_Z3ArrIfLi3EE", 12), ("U", 32), ("Empty", 1), ("A", 64), ("V", 24), ("After", 8)];
    let sure = sure.into_iter().chain([("Op", 4), ("Huge", 8)]).map(|(name, size)| (name, Some(size)));
    for (name, size) in sure.chain(["Unseen", "Bits", "W", "Tight", "Packed"].map(|name| (name, None))) {
        let signatures = listed("k", &format!("struct {name} *p"), "");
        assert_eq!(signatures.kernels["k"][0].kind.innermost().bytes(), size, "{name}");
    }
}

#[test]
fn only_the_enums_of_parameters_are_kept() {
    let enums = listed("k", "enum Op a", "").enums;
    assert_eq!(Vec::from_iter(enums.keys()), ["Op"]);
    assert_eq!(enums["Op"], [("Add", 0), ("Sub", -2), ("Mul", -1)].map(|(name, value)| (name.to_owned(), value)));
}

#[test]
fn a_source_gives_its_kernels_and_the_instances_that_it_names() {
    for (text, expected) in [
        ("__global__ void k(float* a, int n = 1) {} __global__ void declared(int);", "k(float*, int)"),
        (
            "namespace a { extern \"C\" { __global__ void c(uint32_t) {} } namespace { __global__ void k(Foreign& f) {} } }",
            "a::k(Foreign*); c(unsigned)",
        ),
        (
            "namespace a { using real = double; } using namespace a; static __global__ void __launch_bounds__(1) k(real x[], std::size_t) {}",
            "k(double*, size_t)",
        ),
        (
            "struct S { enum class E : char { X }; void f() {} }; typedef struct { int x; } T; __global__ void k(S::E, const T*) {}",
            "k(S::E, const T*)",
        ),
        (
            "constexpr int N = 4; template <class T, int M = 2> __global__ void k(T*) {} void* all[] = { (void*)k<half, N>, (void*)k<int> };",
            "k<__half, 4>(__half*); k<int, 2>(int*)",
        ),
        (
            "enum E { A, B }; template <E e, bool b> __global__ void k() {} template __global__ void k<B, false>();",
            "k<1, false>()",
        ),
        (
            "template <class T> __global__ void k(const T*, T) {} template __global__ void k(const float*, float);",
            "k<float>(const float*, float)",
        ),
        (
            "template <int N> __global__ void k() {} template <int M> void f() { k<M><<<1, 1>>>(); k<-3><<<1, 1>>>(); }",
            "k<-3>()",
        ),
        ("__global__ void k(int) { unbalanced", ""),
    ] {
        assert_eq!(text::join(source::read(text.as_bytes()).signatures.kernels.keys(), "; "), expected, "{text}");
    }
}

#[test]
fn a_listing_names_the_enum_arguments_that_it_is_sure_of() {
    for (enums, symbol, expected) in [
        ("", "_Z1kIL2Opn1EEvv", Some("k<Mul>")),
        ("", "_Z1kILN1a4ModeE1EEvv", Some("k<a::Mode::Fast>")),
        ("", "_Z1kIL2Op5EEvv", None),
        ("enum E { MIN = (-2147483647-1), NEXT};", "_Z1kIL1En2147483647EEvv", Some("k<NEXT>")),
        ("enum E { A = (1 << 4), B};", "_Z1kIL1E1EEvv", None),
        ("enum _ZN12_GLOBAL__N_11EE { _ZN12_GLOBAL__N_11AE};", "_Z1kILN12_GLOBAL__N_11EE0EEvv", Some("k<A>")),
        ("enum _ZN12_GLOBAL__N_11EE { _ZN12_GLOBAL__N_11AE}; enum E { B};", "_Z1kIL1E0EEvv", None),
    ] {
        let listing = format!("{TYPES} {enums} __global__ void {symbol}(void){{}}");
        let signatures = listing::read(listing.as_bytes(), b"");
        assert_eq!(signatures.declared()[symbol].label.as_deref(), expected, "{enums} {symbol}");
    }
}
