fn main() -> std::process::ExitCode {
    cargo_nvocc::main()
}
