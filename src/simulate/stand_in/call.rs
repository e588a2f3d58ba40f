//! Gives the arguments of a C call their types.
//!
//! No function that we model takes a float, so on x86-64 and AArch64 each argument is a word, and a `dim3` is two.
//! The program vouches for its pointers, as it does to CUDA.

use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::status::{Result, Status};
use super::system;

/// As many as `cuLaunchKernel` takes. Those past a function's own are never looked at.
pub type Words = [usize; 11];
pub type Handler = Box<dyn Fn(Words) -> usize + Send + Sync>;

pub trait Argument {
    fn from_word(word: usize) -> Self;
}

pub trait Return {
    fn into_word(self) -> usize;
}

pub trait Function<Arguments> {
    fn call(&self, words: Words) -> usize;
}

pub fn of<Arguments>(function: impl Function<Arguments> + Send + Sync + 'static) -> Handler {
    Box::new(move |words| function.call(words))
}

/// Names a context, a module, a stream or the like.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    /// Past every address, since the runtime names a kernel by its function on the host.
    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 60);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

/// A pointer that the program gave.
pub struct Pointer<T>(pub *mut T);

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

impl<T> Pointer<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    pub fn read(self) -> Result<T> {
        // SAFETY: the program vouches for its pointers.
        if self.is_null() { Err(Status::INVALID_VALUE) } else { Ok(unsafe { self.0.read_unaligned() }) }
    }

    pub fn write(self, value: T) -> Result {
        if self.is_null() {
            return Err(Status::INVALID_VALUE);
        }
        // SAFETY: the program vouches for its pointers.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the program need not ask for.
    pub fn offer(self, value: T) {
        let _ = self.write(value);
    }

    pub fn write_all(self, values: impl IntoIterator<Item = T>) -> Result {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.at(index).write(value))
    }
}

impl Pointer<c_char> {
    pub fn text(self) -> Result<String> {
        if self.is_null() {
            return Err(Status::INVALID_VALUE);
        }
        // SAFETY: the program vouches for its pointers.
        Ok(String::from_utf8_lossy(unsafe { system::bytes(self.0) }).into_owned())
    }
}

pub type Text = Pointer<c_char>;

/// Creates an object that has a handle and no state.
pub fn new_handle(handle: Pointer<Handle>) -> Result {
    handle.write(Handle::new())
}

/// For a call that changes nothing that a program could see here.
pub fn nothing() -> Result {
    Ok(())
}

/// From the two words of a `dim3`.
pub fn sides(x_and_y: usize, z: u32) -> [u32; 3] {
    [x_and_y as u32, (x_and_y >> 32) as u32, z]
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Argument for $integer {
            fn from_word(word: usize) -> Self {
                word as Self
            }
        }
    )*};
}
integers!(u8, i32, u32, u64, usize);

impl Argument for Handle {
    fn from_word(word: usize) -> Self {
        Self(word)
    }
}

impl<T> Argument for Pointer<T> {
    fn from_word(word: usize) -> Self {
        Self(word as *mut T)
    }
}

impl Return for Result {
    fn into_word(self) -> usize {
        self.err().unwrap_or(Status::SUCCESS).0 as usize
    }
}

impl Return for usize {
    fn into_word(self) -> usize {
        self
    }
}

macro_rules! functions {
    ($($argument:ident)*) => {
        impl<Own: Fn($($argument),*) -> Value, Value: Return, $($argument: Argument),*> Function<($($argument,)*)> for Own {
            #[allow(non_snake_case)]
            fn call(&self, [$($argument,)* ..]: Words) -> usize {
                self($(Argument::from_word($argument)),*).into_word()
            }
        }
        functions!(@shorter $($argument)*);
    };
    (@shorter $first:ident $($rest:ident)*) => { functions!($($rest)*); };
    (@shorter) => {};
}
functions!(A B C D E F G H I J K);
