fn main() {
    nvocc_build::Build::new().compile("kernels");
}
