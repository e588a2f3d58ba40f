//! Each thread's stack of contexts. All of them share the one GPU's memory and modules.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::call::{Handle, Pointer};
use super::device;
use super::status::{Result, Status};

const PRIMARY: Handle = Handle(1 << 59);

static PRIMARY_USERS: AtomicUsize = AtomicUsize::new(0);
/// How often a program has let go of a context, as a test does when it ends.
pub static RELEASES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // Never dropped, since the destructors of statics call CUDA after those of threads have run.
    static STACK: RefCell<Stack> = const { RefCell::new(Stack { contexts: [Handle::NULL; 32], depth: 0 }) };
}

struct Stack {
    contexts: [Handle; 32],
    depth: usize,
}

pub fn current() -> Result<Handle> {
    STACK.with_borrow(|stack| stack.contexts[..stack.depth].last().copied()).ok_or(Status::INVALID_CONTEXT)
}

pub fn get_current(context: Pointer<Handle>) -> Result {
    context.write(current().unwrap_or_default())
}

pub fn push(context: Handle) -> Result {
    if context == Handle::NULL {
        return Err(Status::INVALID_VALUE);
    }
    STACK.with_borrow_mut(|stack| {
        // A program that only ever pushes loses its oldest.
        if stack.depth == stack.contexts.len() {
            stack.contexts.rotate_left(1);
            stack.depth -= 1;
        }
        stack.contexts[stack.depth] = context;
        stack.depth += 1;
    });
    Ok(())
}

fn drop_current() {
    STACK.with_borrow_mut(|stack| stack.depth = stack.depth.saturating_sub(1));
}

pub fn pop(context: Pointer<Handle>) -> Result {
    context.offer(current()?);
    drop_current();
    Ok(())
}

pub fn set_current(context: Handle) -> Result {
    drop_current();
    if context == Handle::NULL { Ok(()) } else { push(context) }
}

pub fn create(context: Pointer<Handle>) -> Result {
    let new = Handle::new();
    context.write(new)?;
    push(new)
}

pub fn destroy(context: Handle) -> Result {
    RELEASES.fetch_add(1, Relaxed);
    if current() == Ok(context) {
        drop_current();
    }
    Ok(())
}

pub fn retain_primary(context: Pointer<Handle>, device: i32) -> Result {
    device::check(device)?;
    PRIMARY_USERS.fetch_add(1, Relaxed);
    context.write(PRIMARY)
}

pub fn release_primary(device: i32) -> Result {
    device::check(device)?;
    RELEASES.fetch_add(1, Relaxed);
    let _ = PRIMARY_USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1));
    Ok(())
}

pub fn primary_state(device: i32, flags: Pointer<u32>, is_active: Pointer<i32>) -> Result {
    device::check(device)?;
    flags.write(0)?;
    is_active.write((PRIMARY_USERS.load(Relaxed) > 0).into())
}

/// As the runtime does, in a thread that has no context.
pub fn ensure_current() -> Result {
    if current().is_ok() {
        return Ok(());
    }
    PRIMARY_USERS.fetch_add(1, Relaxed);
    push(PRIMARY)
}
