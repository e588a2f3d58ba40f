//! How values travel between the stand-in and the command. Both compile this file.

use std::io::{self, Read, Write};

/// No image is larger.
const MAX_MESSAGE_BYTES: u64 = 1 << 32;

pub trait Wire: Sized {
    fn put(&self, to: &mut Vec<u8>);
    /// `None` if the bytes are no such value.
    fn take(from: &mut &[u8]) -> Option<Self>;

    fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }
}

pub fn send(mut to: impl Write, message: &[u8]) -> io::Result<()> {
    to.write_all(&[&(message.len() as u64).to_le_bytes(), message].concat())
}

pub fn receive(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    let mut message = Vec::new();
    from.read_exact(&mut length)?;
    from.take(u64::from_le_bytes(length).min(MAX_MESSAGE_BYTES)).read_to_end(&mut message)?;
    Ok(message)
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn put(&self, to: &mut Vec<u8>) {
                to.extend(self.to_le_bytes());
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(from.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}
integers!(u8, i32, u32, u64, usize);

/// Sends the fields of each struct in this order.
macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Wire for $name {
            fn put(&self, to: &mut Vec<u8>) {
                $(self.$field.put(to);)*
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(from)?),* })
            }
        }
    )*};
}

/// Declares an enum that travels as the name of its variant, and then the fields.
macro_rules! variants {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[$own_doc:meta])* $variant:ident { $($field:ident: $type:ty),* },)* }) => {
        $(#[$doc])*
        pub enum $name {
            $($(#[$own_doc])* $variant { $($field: $type),* },)*
        }

        impl Wire for $name {
            fn put(&self, to: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        stringify!($variant).to_owned().put(to);
                        $($field.put(to);)*
                    })*
                }
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                match String::take(from)?.as_str() {
                    $(stringify!($variant) => Some(Self::$variant { $($field: Wire::take(from)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use {structs, variants};

impl Wire for () {
    fn put(&self, _: &mut Vec<u8>) {}

    fn take(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl Wire for bool {
    fn put(&self, to: &mut Vec<u8>) {
        to.push(u8::from(*self));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        Some(u8::take(from)? != 0)
    }
}

impl Wire for Box<[u8]> {
    fn put(&self, to: &mut Vec<u8>) {
        self.len().put(to);
        to.extend_from_slice(self);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        let length = usize::take(from)?;
        from.split_off(..length).map(Self::from)
    }
}

impl Wire for String {
    fn put(&self, to: &mut Vec<u8>) {
        Box::<[u8]>::from(self.as_bytes()).put(to);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Box::<[u8]>::take(from)?.into()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut Vec<u8>) {
        self.len().put(to);
        self.iter().for_each(|item| item.put(to));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        (0..usize::take(from)?).map(|_| T::take(from)).collect()
    }
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    fn put(&self, to: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(to));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        (0..N).map(|_| T::take(from)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, to: &mut Vec<u8>) {
        self.is_some().put(to);
        self.iter().for_each(|value| value.put(to));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        if bool::take(from)? { T::take(from).map(Some) } else { Some(None) }
    }
}
