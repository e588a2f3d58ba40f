//! Tells library kernels from the program's own, by the file whose code launched them.

use std::sync::LazyLock;

use regex::Regex;

use super::Kernel;

/// Symbols that only NVIDIA's generators make. They give away a library that is linked statically.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    let symbols = [
        "nvjet_",
        "sm[0-9]+_xmma_",
        "(maxwell|volta|turing|ampere)_[a-z0-9_]*gemm_[a-z0-9_]*[0-9]x[0-9][a-z0-9_]*_[nt]{2}$",
        "_Z[0-9]+nccl(Dev)?Kernel_",
        "_ZN(5cudnn|8cublasLt)",
    ];
    Regex::new(&format!("^({})", symbols.join("|"))).expect("the patterns are well formed")
});

/// How the file names of NVIDIA's libraries and of PyTorch's kernels start, after `lib`.
const LIBRARIES: [&str; 20] = [
    "cublas",
    "cudnn",
    "cudss",
    "cufft",
    "cufile",
    "curand",
    "cusolver",
    "cusparse",
    "custatevec",
    "cutensor",
    "nccl",
    "npp",
    "nvblas",
    "nvcomp",
    "nvcuvid",
    "nvinfer",
    "nvjpeg",
    "nvoptix",
    "nvshmem",
    "torch_cuda",
];

/// The library that a kernel belongs to, by the name of the file that launched or holds it; `None` for the program's own.
pub fn library_of(file: &str, symbol: &str) -> Option<String> {
    let name = file.strip_prefix("lib").filter(|name| name.contains(".so")).unwrap_or_default();
    if LIBRARIES.iter().any(|start| name.starts_with(start)) {
        return Some(file.to_owned());
    }
    GENERATED.is_match(symbol).then(|| "NVIDIA".to_owned())
}

impl Kernel {
    pub fn library(&self) -> Option<String> {
        library_of(&self.caller, &self.symbol)
    }
}
