//! cuBLAS, cuBLASLt and cuRAND. Like a kernel, a computation does nothing.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::call::{Handle, Handler, Pointer, new_handle, nothing, of};
use super::status::{Result, Status};
use super::{client, copies, lock};

const BLAS_NOT_SUPPORTED: Status = Status(15);
const RAND_INTERNAL_ERROR: Status = Status(999);

/// What a program has set on each handle, by the setting's name.
static SETTINGS: Mutex<BTreeMap<(Handle, &str), usize>> = Mutex::new(BTreeMap::new());

/// A `cublasLtMatmulHeuristicResult_t` that succeeds and needs no workspace.
type Heuristic = [u64; 12];

pub fn handler(name: &'static str) -> Handler {
    let plain = name.trim_end_matches("_64").trim_end_matches("_v2");
    match plain.trim_end_matches("Async") {
        "cublasSetStream" | "cublasSetMathMode" | "cublasSetPointerMode" | "cublasSetAtomicsMode" => {
            of(move |handle: Handle, value: usize| {
                lock(&SETTINGS).insert((handle, &plain["cublasSet".len()..]), value);
                nothing()
            })
        }
        "cublasGetStream" => of(|handle, stream: Pointer<usize>| stream.write(setting(handle, "Stream"))),
        "cublasGetMathMode" | "cublasGetPointerMode" | "cublasGetAtomicsMode" => {
            of(move |handle, mode: Pointer<u32>| mode.write(setting(handle, &plain["cublasGet".len()..]) as u32))
        }
        "cublasDestroy" => of(|handle: Handle| {
            lock(&SETTINGS).retain(|(own, _), _| *own != handle);
            nothing()
        }),
        "cublasSetVector" | "cublasGetVector" => of(|count: u32, unit: u32, from, from_step, to, to_step| {
            copy([1, count], unit, (from, from_step), (to, to_step))
        }),
        "cublasSetMatrix" | "cublasGetMatrix" => {
            of(|rows: u32, columns: u32, unit: u32, from, from_step, to, to_step| {
                copy([rows, columns], unit, (from, from_step), (to, to_step))
            })
        }
        "cublasLtMatmulAlgoGetHeuristic" => Box::new(|[.., results, count, _]| {
            Pointer(results as *mut Heuristic).offer([0; 12]);
            Pointer(count as *mut i32).offer(1);
            0
        }),
        "cublasGetStatusName" | "cublasGetStatusString" | "cublasLtGetStatusName" | "cublasLtGetStatusString" => {
            let text =
                |status: u32| if status == 0 { c"CUBLAS_STATUS_SUCCESS" } else { c"CUBLAS_STATUS_NOT_SUPPORTED" };
            of(move |status| text(status).as_ptr() as usize)
        }
        // These return the figure itself, where 0 says that there is none.
        "cublasGetCudartVersion" | "cublasLtGetCudartVersion" | "cublasLtGetVersion" => refuse(name, Status::SUCCESS),
        _ if name.contains("Create") => of(new_handle),
        _ if name.starts_with("curandGet") => refuse(name, RAND_INTERNAL_ERROR),
        _ if name.contains("Get")
            || ["cublasAlloc", "cublasXtMaxBoards", "cublasLtMatmulAlgoCheck"].contains(&name) =>
        {
            refuse(name, BLAS_NOT_SUPPORTED)
        }
        _ => of(nothing),
    }
}

fn refuse(name: &'static str, status: Status) -> Handler {
    of(move || {
        client::unmodelled(name);
        status.0 as usize
    })
}

fn setting(handle: Handle, name: &'static str) -> usize {
    lock(&SETTINGS).get(&(handle, name)).copied().unwrap_or(0)
}

/// Each side is an address, and the items from one column to the next.
fn copy([rows, columns]: [u32; 2], unit: u32, from: (usize, u32), to: (usize, u32)) -> Result {
    let bytes = |items: u32| items as usize * unit as usize;
    copies::now(copies::rows(to.0, bytes(to.1), from.0, bytes(from.1), bytes(rows), columns as usize))
        .map_err(|_| BLAS_NOT_SUPPORTED)
}
