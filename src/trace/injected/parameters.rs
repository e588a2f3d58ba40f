//! Reads what a call of a launch function asked for.

use std::ffi::c_void;

use super::abi::{self, Attribute, Config, DriverLaunch, ExtendedLaunch, Form, RuntimeLaunch};
use super::tally::{Launch, Shape};

/// The kernel's handle.
///
/// # Safety
/// `parameters` are CUPTI's for a launch function of this form.
pub unsafe fn function(form: Form, parameters: *const c_void) -> usize {
    // SAFETY: by the caller's promise; the driver and the runtime keep the handle in the same place.
    unsafe {
        match form {
            Form::Extended => (*parameters.cast::<ExtendedLaunch<u32>>()).function,
            Form::Plain | Form::Cooperative => (*parameters.cast::<DriverLaunch>()).function,
        }
    }
}

/// # Safety
/// `parameters` are CUPTI's for a launch function of this domain and form.
pub unsafe fn launch(domain: u32, form: Form, parameters: *const c_void) -> Launch {
    let plain = |grid, block, shared| {
        let shape = Shape { block, cooperative: form == Form::Cooperative, ..Shape::default() };
        Launch { shape, grid, shared }
    };
    // SAFETY: by the caller's promise.
    unsafe {
        match (domain, form) {
            (abi::DOMAIN_DRIVER, Form::Extended) => extended::<u32>(&*parameters.cast()),
            (_, Form::Extended) => extended::<u64>(&*parameters.cast()),
            (abi::DOMAIN_DRIVER, _) => {
                let call: &DriverLaunch = &*parameters.cast();
                plain(call.grid, call.block, call.shared.into())
            }
            _ => {
                let call: &RuntimeLaunch = &*parameters.cast();
                plain(call.grid, call.block, call.shared)
            }
        }
    }
}

/// # Safety
/// The call's pointers are null or valid, as CUDA itself requires.
unsafe fn extended<Size: Copy + Into<u64>>(call: &ExtendedLaunch<Size>) -> Launch {
    // SAFETY: by the caller's promise.
    unsafe { call.config.as_ref().map(|config| configured(config)).unwrap_or_default() }
}

/// # Safety
/// Its list of attributes is null or valid.
pub unsafe fn attributes<Size>(config: &Config<Size>) -> &[Attribute] {
    if config.attributes.is_null() {
        return &[];
    }
    // SAFETY: by the caller's promise.
    unsafe { std::slice::from_raw_parts(config.attributes, config.attribute_count as usize) }
}

/// # Safety
/// As for [`attributes`].
pub unsafe fn configured<Size: Copy + Into<u64>>(config: &Config<Size>) -> Launch {
    let mut shape = Shape { block: config.block, ..Shape::default() };
    // SAFETY: by the caller's promise.
    for attribute in unsafe { attributes(config) } {
        match attribute.id {
            abi::ATTRIBUTE_COOPERATIVE => shape.cooperative = attribute.value[0] != 0,
            abi::ATTRIBUTE_CLUSTER => shape.cluster = attribute.value,
            abi::ATTRIBUTE_CARVEOUT => shape.carveout = attribute.value[0].try_into().ok(),
            _ => {}
        }
    }
    Launch { shape, grid: config.grid, shared: config.shared.into() }
}
