//! The kernels are in `k.cu`.
