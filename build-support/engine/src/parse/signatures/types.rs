//! The types that a kernel's parameter can have, and the names that C and CUDA give them.

use std::ffi::c_long;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    Void,
    Scalar(Scalar),
    /// One of CUDA's, such as `float4`.
    Vector {
        name: String,
        item: Scalar,
        length: u32,
    },
    Array {
        item: Box<Type>,
        length: u32,
    },
    Enum {
        name: String,
        integer: Scalar,
    },
    /// Or a class or union. Its size is not known if it is incomplete, packed or has bit-fields.
    Struct {
        name: String,
        size: Option<u32>,
    },
    /// Or a reference. `is_const` is of what it points to.
    Pointer {
        to: Box<Type>,
        is_const: bool,
    },
    Function,
    /// Any other, as it is spelled.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    /// Plain `char`, whose sign depends on the host.
    Char,
    Integer {
        bytes: u32,
        is_signed: bool,
    },
    /// `size_t` or `ptrdiff_t`.
    Size {
        is_signed: bool,
    },
    Half,
    BFloat16,
    Float,
    Double,
}

const POINTER_BYTES: u32 = 8;
const KEYWORDS: [&str; 11] =
    ["void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "__int128"];
/// What the names of CUDA's vector types start with.
const VECTOR_ITEMS: [(&str, &[&str]); 12] = [
    ("char", &["signed", "char"]),
    ("uchar", &["unsigned", "char"]),
    ("short", &["short"]),
    ("ushort", &["unsigned", "short"]),
    ("int", &["int"]),
    ("uint", &["unsigned"]),
    ("long", &["long"]),
    ("ulong", &["unsigned", "long"]),
    ("longlong", &["long", "long"]),
    ("ulonglong", &["unsigned", "long", "long"]),
    ("float", &["float"]),
    ("double", &["double"]),
];

impl Scalar {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::Char => 1,
            Self::Integer { bytes, .. } => bytes,
            Self::Size { .. } => POINTER_BYTES,
            Self::Half | Self::BFloat16 => 2,
            Self::Float => 4,
            Self::Double => 8,
        }
    }
}

fn integer(bytes: u32, is_signed: bool) -> Type {
    Type::Scalar(Scalar::Integer { bytes, is_signed })
}

impl Type {
    pub fn is_keyword(word: &str) -> bool {
        KEYWORDS.contains(&word)
    }

    /// Of such words as `unsigned long`.
    pub fn of_keywords(words: &[&str]) -> Self {
        let has = |word| words.contains(&word);
        let is_signed = !has("unsigned");
        match words.iter().filter(|word| **word == "long").count() {
            _ if has("void") => Self::Void,
            _ if has("bool") => Self::Scalar(Scalar::Bool),
            _ if has("float") => Self::Scalar(Scalar::Float),
            0 if has("double") => Self::Scalar(Scalar::Double),
            _ if has("double") => Self::Other("long double".to_owned()),
            _ if words == ["char"] => Self::Scalar(Scalar::Char),
            _ if has("char") => integer(1, is_signed),
            _ if has("short") => integer(2, is_signed),
            _ if has("__int128") => integer(16, is_signed),
            0 => integer(4, is_signed),
            1 => integer(size_of::<c_long>() as u32, is_signed),
            _ => integer(8, is_signed),
        }
    }

    /// The names that mean more than their definitions show.
    pub fn built_in(name: &str) -> Option<Self> {
        let vector = |item, length| Some(Self::Vector { name: name.to_owned(), item, length });
        let scalar = match name {
            "__nv_bool" => Scalar::Bool,
            "size_t" => Scalar::Size { is_signed: false },
            "ptrdiff_t" => Scalar::Size { is_signed: true },
            "__half" => Scalar::Half,
            "__nv_bfloat16" => Scalar::BFloat16,
            "__half2" => return vector(Scalar::Half, 2),
            "__nv_bfloat162" => return vector(Scalar::BFloat16, 2),
            "dim3" => return vector(Scalar::Integer { bytes: 4, is_signed: false }, 3),
            _ => {
                let bare = name.trim_end_matches("_16a").trim_end_matches("_32a");
                let (stem, length) = bare.split_at_checked(bare.len().checked_sub(1)?)?;
                let (_, words) = VECTOR_ITEMS.iter().find(|(known, _)| *known == stem)?;
                let Self::Scalar(item) = Self::of_keywords(words) else { return None };
                return vector(item, length.parse().ok().filter(|length| (1..=4).contains(length))?);
            }
        };
        Some(Self::Scalar(scalar))
    }

    /// The names that C's and CUDA's headers define, for a source that is read without them.
    pub fn of_headers(name: &str) -> Option<Self> {
        match name {
            "half" | "nv_half" => Self::built_in("__half"),
            "half2" | "nv_half2" => Self::built_in("__half2"),
            "nv_bfloat16" | "nv_bfloat162" => Self::built_in(&format!("__{name}")),
            "cuComplex" | "cuFloatComplex" => Self::built_in("float2"),
            "cuDoubleComplex" => Self::built_in("double2"),
            "cudaTextureObject_t" | "cudaSurfaceObject_t" | "CUdeviceptr" | "uintptr_t" => Some(integer(8, false)),
            "intptr_t" | "ssize_t" => Some(integer(8, true)),
            "uint" => Some(integer(4, false)),
            "ushort" => Some(integer(2, false)),
            "wchar_t" => Some(integer(if cfg!(windows) { 2 } else { 4 }, !cfg!(windows))),
            _ => {
                let bits: u32 = name.trim_start_matches('u').strip_prefix("int")?.strip_suffix("_t")?.parse().ok()?;
                [8, 16, 32, 64].contains(&bits).then(|| integer(bits / 8, !name.starts_with('u')))
            }
        }
    }

    pub fn bytes(&self) -> Option<u32> {
        match self {
            Self::Scalar(scalar) | Self::Enum { integer: scalar, .. } => Some(scalar.bytes()),
            Self::Vector { item, length, .. } => Some(item.bytes() * length),
            Self::Array { item, length } => item.bytes()?.checked_mul(*length),
            Self::Struct { size, .. } => *size,
            Self::Pointer { .. } => Some(POINTER_BYTES),
            Self::Void | Self::Function | Self::Other(_) => None,
        }
    }

    /// What is left without its pointers and arrays.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Pointer { to: inner, .. } | Self::Array { item: inner, .. } => inner.innermost(),
            _ => self,
        }
    }

    pub(crate) fn innermost_mut(&mut self) -> &mut Self {
        match self {
            Self::Pointer { to: inner, .. } | Self::Array { item: inner, .. } => inner.innermost_mut(),
            _ => self,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Bool => "bool",
            Self::Char => "char",
            Self::Integer { bytes: 4, is_signed: true } => "int",
            Self::Integer { bytes: 4, is_signed: false } => "unsigned",
            Self::Integer { bytes: 16, is_signed: true } => "__int128",
            Self::Integer { bytes: 16, is_signed: false } => "unsigned __int128",
            Self::Integer { bytes, is_signed: true } => return write!(f, "int{}_t", bytes * 8),
            Self::Integer { bytes, is_signed: false } => return write!(f, "uint{}_t", bytes * 8),
            Self::Size { is_signed: true } => "ptrdiff_t",
            Self::Size { is_signed: false } => "size_t",
            Self::Half => "__half",
            Self::BFloat16 => "__nv_bfloat16",
            Self::Float => "float",
            Self::Double => "double",
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Function => f.write_str("function"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector { name, .. } | Self::Enum { name, .. } | Self::Struct { name, .. } | Self::Other(name) => {
                f.write_str(name)
            }
            Self::Array { item, length } => write!(f, "{item}[{length}]"),
            Self::Pointer { to, is_const: false } => write!(f, "{to}*"),
            Self::Pointer { to, .. } if matches!(**to, Self::Pointer { .. }) => write!(f, "{to} const*"),
            Self::Pointer { to, .. } => write!(f, "const {to}*"),
        }
    }
}
