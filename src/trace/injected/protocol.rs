//! What the command and the injected library agree on. Both compile this file.
//!
//! Each process keeps one file, `*.trace`, in the shared folder, and replaces it whole. Its lines are:
//!
//! ```text
//! process PID PROGRAM
//! problem no-cupti DRIVER_VERSION | problem subscribed | problem other TEXT
//! gpu MAJOR MINOR SMS NAME                 numbered from 0, as are the next two
//! image HASH CALLER                        a cubin that was loaded, in the file HASH.cubin
//! kernel IMAGE|- SYMBOL CALLER
//! ran LAUNCHES
//! failed LAUNCHES ERROR
//! lost COUNT
//! ended
//!
//! LAUNCHES = KERNEL GPU BLOCK*3 CLUSTER*3 CARVEOUT|- COOPERATIVE SHARED*2 SMALLEST_GRID*3 LARGEST_GRID*3 COUNT NS
//! ```

pub const FOLDER_VARIABLE: &str = "NVOCC_TRACE_DIR";
/// The folders to look for CUPTI in, joined as in `PATH`.
pub const CUPTI_VARIABLE: &str = "NVOCC_TRACE_CUPTI";
pub const EXTENSION: &str = "trace";
/// The versions whose layouts we know, best first.
pub const CUPTI_MAJORS: [u32; 2] = [13, 12];

pub fn cupti_name(major: u32) -> String {
    format!("libcupti.so.{major}")
}

pub fn image_name(hash: u64) -> String {
    format!("{hash}.cubin")
}
