//! The functions that CUPTI calls, on the program's threads and its own.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use super::abi::{self, ApiCall, Form, GraphCall, GraphEvent, KernelRecord, Module, Resource};
use super::ledger::{Image, Record};
use super::recent::{self, Handle, Recent};
use super::tally::{Launch, Shape};
use super::{Recorder, parameters, system};

/// CUPTI holds a buffer back until all its kernels have finished, so this bounds what a crash loses: 1,200 launches.
const BUFFER_BYTES: usize = 256 << 10;

/// A driver launch in progress, and what the events inside it have told us.
#[derive(Clone, Copy)]
struct Pending {
    function: usize,
    symbol: *const c_char,
    correlation: u32,
    module: Option<u32>,
    kernel: Option<usize>,
    /// The launch is being captured into this graph node, and does not run now.
    node: Option<u64>,
}

thread_local! {
    static PENDING: Cell<Option<Pending>> = const { Cell::new(None) };
    /// The runtime passes the driver's failure on, which must not count twice.
    static DRIVER_FAILED: Cell<bool> = const { Cell::new(false) };
}

pub unsafe extern "C" fn on_event(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(recorder) = Recorder::get() else { return };
    // SAFETY: the domain and the id say what `data` is, and CUPTI keeps it valid during the callback.
    unsafe {
        if domain == abi::DOMAIN_RESOURCE {
            let descriptor = (*data.cast::<Resource>()).descriptor;
            match id {
                _ if descriptor.is_null() => {}
                abi::MODULE_LOADED => module_loaded(recorder, &*descriptor.cast()),
                abi::MODULE_UNLOADING => recorder.ledger().unload((*descriptor.cast::<Module>()).id),
                abi::MODULE_PROFILED => module_launched(recorder, &*descriptor.cast()),
                abi::NODE_CREATED | abi::NODE_CLONED => node_made(recorder, id, &*descriptor.cast()),
                _ => {}
            }
        } else if let Some(&(_, _, form, _)) = abi::LAUNCHES.iter().find(|known| (known.0, known.1) == (domain, id)) {
            match domain {
                abi::DOMAIN_DRIVER => driver_launch(recorder, form, &*data.cast()),
                _ => runtime_launch(recorder, form, &*data.cast()),
            }
        } else if let Some(&(_, kind, _)) =
            abi::GRAPH_CALLS.iter().find(|known| (abi::DOMAIN_DRIVER, known.0) == (domain, id))
        {
            graph_call(recorder, kind, &*data.cast());
        }
    }
}

unsafe fn module_loaded(recorder: &Recorder, module: &Module) {
    if module.cubin.is_null() {
        return;
    }
    // SAFETY: CUPTI gives the cubin with its size.
    let cubin = unsafe { std::slice::from_raw_parts(module.cubin, module.size) };
    match recorder.output.keep_image(cubin) {
        Ok(hash) => {
            let image = Image { hash, caller: system::caller() };
            recorder.ledger().load(module.id, image);
        }
        Err(cause) => recorder.ledger().problem = Some(format!("other cannot keep a cubin in TMPDIR: {cause}")),
    }
}

unsafe fn module_launched(recorder: &Recorder, module: &Module) {
    let Some(mut pending) = PENDING.get() else { return };
    pending.module = Some(module.id);
    if !pending.symbol.is_null() {
        // SAFETY: the launch that named the symbol has not returned.
        let kernel = identify(recorder, pending.function, pending.module, unsafe { system::bytes(pending.symbol) });
        // Before the launch returns, as its record can come first.
        recent::note(pending.correlation, Recent { kernel, accepted: false });
        pending.kernel = Some(kernel);
    }
    PENDING.set(Some(pending));
}

unsafe fn node_made(recorder: &Recorder, id: u32, event: &GraphEvent) {
    let number = |node| {
        let mut number = 0;
        // SAFETY: the event's nodes are alive.
        unsafe { (recorder.cupti.node_id)(node, &mut number) };
        number
    };
    if id == abi::NODE_CLONED {
        let original = number(event.original_node);
        let node = number(event.node);
        recorder.ledger().clone_node(original, node);
    } else if let Some(pending) = PENDING.get() {
        PENDING.set(Some(Pending { node: Some(number(event.node)), ..pending }));
    }
}

unsafe fn graph_call(recorder: &Recorder, kind: GraphCall, call: &ApiCall) {
    // SAFETY: on the way out the result is there, and after a success the parameters are as `kind` says.
    unsafe {
        if call.site == abi::SITE_ENTER || *call.result != 0 {
            return;
        }
        let parameters = call.parameters.cast::<usize>();
        match kind {
            GraphCall::Instantiate => {
                let kernels = recorder.driver.kernels_in(*parameters.add(1));
                recorder.ledger().kernels_of_graph.insert(*(*parameters as *const usize), kernels);
            }
            GraphCall::Launch => recorder.ledger().launch_graph(*parameters),
            GraphCall::Forget => drop(recorder.ledger().kernels_of_graph.remove(&*parameters)),
        }
    }
}

unsafe fn driver_launch(recorder: &Recorder, form: Form, call: &ApiCall) {
    if call.site == abi::SITE_ENTER {
        // SAFETY: the parameters are those of a launch of this form.
        let function = unsafe { parameters::function(form, call.parameters) };
        let ApiCall { symbol, correlation, .. } = *call;
        PENDING.set(Some(Pending { function, symbol, correlation, module: None, kernel: None, node: None }));
        return;
    }
    let Some(pending) = PENDING.take() else { return };
    // SAFETY: on the way out, the result is there.
    let result = unsafe { *call.result };
    let kernel = pending.kernel.unwrap_or_else(|| {
        // SAFETY: as above.
        identify(recorder, pending.function, pending.module, unsafe { symbol(call) })
    });
    DRIVER_FAILED.set(result != 0);
    match (result, pending.node) {
        (0, None) => recent::note(call.correlation, Recent { kernel, accepted: true }),
        (0, Some(node)) => recorder.ledger().capture(node, kernel),
        // SAFETY: the call is a driver launch of this form, on its way out.
        _ => unsafe { failed(recorder, abi::DOMAIN_DRIVER, form, call, kernel) },
    }
}

/// The runtime refuses some launches without asking the driver. All others are seen there.
unsafe fn runtime_launch(recorder: &Recorder, form: Form, call: &ApiCall) {
    if call.site == abi::SITE_ENTER {
        DRIVER_FAILED.set(false);
        return;
    }
    // SAFETY: the call is a runtime launch of this form, on its way out.
    unsafe {
        if *call.result != 0 && !DRIVER_FAILED.replace(true) {
            let function = parameters::function(form, call.parameters);
            let kernel = identify(recorder, function, None, symbol(call));
            failed(recorder, abi::DOMAIN_RUNTIME, form, call, kernel);
        }
    }
}

/// For a handle that is no kernel's, CUPTI's pointer leads anywhere.
///
/// # Safety
/// The call is a launch on its way out.
unsafe fn symbol(call: &ApiCall) -> &[u8] {
    // SAFETY: after any other result, it is null or a string.
    unsafe { if *call.result == abi::INVALID_HANDLE { &[] } else { system::bytes(call.symbol) } }
}

unsafe fn failed(recorder: &Recorder, domain: u32, form: Form, call: &ApiCall, kernel: usize) {
    let mut gpu = 0;
    // SAFETY: the call is a launch of this domain and form, on its way out, so its context is null or alive.
    let (launch, error) = unsafe {
        if !call.context.is_null() {
            (recorder.cupti.device_id)(call.context, &mut gpu);
        }
        (parameters::launch(domain, form, call.parameters), *call.result)
    };
    recorder.ledger().fail(kernel, gpu, &launch, error);
}

/// Only a kernel's first launch pays for a walk of the stack.
fn identify(recorder: &Recorder, function: usize, module: Option<u32>, symbol: &[u8]) -> usize {
    recent::kernel_of(Handle { function, module, symbol }, || {
        let known = recorder.ledger().known(function, module, symbol);
        let kernel = known.unwrap_or_else(|| {
            let caller = system::caller();
            recorder.ledger().introduce(function, module, symbol, caller)
        });
        (kernel, recorder.ledger().kernels[kernel].symbol)
    })
}

pub unsafe extern "C" fn on_request(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI gives three places to fill. It drops the records if the buffer is null.
    unsafe {
        *buffer = system::malloc(BUFFER_BYTES).cast();
        *size = BUFFER_BYTES;
        *most_records = 0;
    }
}

pub unsafe extern "C" fn on_buffer(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    let Some(recorder) = Recorder::get() else { return };
    let mut next = std::ptr::null();
    // SAFETY: CUPTI walks its own records, which all start with their kind, in a buffer from `on_request`.
    unsafe {
        while (recorder.cupti.next_record)(buffer, filled, &mut next) == 0 {
            if *next.cast::<u32>() == abi::CONCURRENT_KERNEL {
                // Locked for each record, so that a kernel's first launch never waits for a whole buffer.
                let record = read(&*next);
                recorder.ledger().record(&record);
            }
        }
        system::free(buffer.cast());
    }
}

unsafe fn read(record: &KernelRecord) -> Record<'_> {
    let shape = Shape {
        block: record.block,
        cluster: record.cluster,
        carveout: (record.has_carveout != 0).then_some(record.carveout),
        cooperative: matches!(record.launch_type, abi::COOPERATIVE_SINGLE_DEVICE | abi::COOPERATIVE_MULTI_DEVICE),
    };
    Record {
        // SAFETY: CUPTI keeps the name for as long as it has records of the kernel.
        symbol: unsafe { system::bytes(record.name) },
        correlation: record.correlation,
        node: record.node,
        gpu: record.device,
        launch: Launch { shape, grid: record.grid, shared: record.dynamic_shared.into() },
        nanoseconds: record.end.saturating_sub(record.start),
    }
}
