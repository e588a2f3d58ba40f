//! How one parameter of a kernel reads in Rust.

use std::collections::BTreeMap;

use nvocc_core::Slot;
use nvocc_engine::parse::signatures::{Scalar, Type};

use super::Dialect;

/// Each piece is Rust.
pub struct Argument {
    /// In the method's parameter list.
    pub declaration: String,
    /// A type parameter of the method, with its bound.
    pub generic: Option<String>,
    /// A statement for the start of the method, which holds that type to the kernel's.
    pub check: Option<String>,
    /// In the list that the launch gets.
    pub value: String,
}

pub struct RustTypes<'a> {
    pub dialect: Dialect,
    /// Each enum's name in Rust, by its name in C++.
    pub enums: &'a BTreeMap<&'a str, String>,
}

impl RustTypes<'_> {
    /// `generic` is a free name for a type parameter. Where nothing was compiled, there is no `slot`.
    pub fn argument(&self, name: &str, generic: &str, kind: &Type, slot: Option<Slot>) -> Argument {
        let plain = |own: &str, value: String| Argument {
            declaration: format!("{name}: {own}"),
            generic: None,
            check: None,
            value,
        };
        let check =
            |condition: String, message: String| format!("const {{ assert!({condition}, \"{{}}\", {message:?}) }};");
        match (kind, slot) {
            (Type::Pointer { to, is_const }, _) => {
                let (bound, method) = if *is_const { ("Input", "read_on") } else { ("Output", "write_on") };
                let of = |item: &str| plain(&format!("impl {bound}<{item}>"), format!("&{name}.{method}(stream)"));
                if let Some(item) = self.exact(to) {
                    return of(&item);
                }
                let check = to.bytes().filter(|size| *size > 0).map(|size| {
                    let message = format!("each item of `{name}` must take {size} bytes, like `{to}`");
                    check(format!("size_of::<{generic}>() == {size}"), message)
                });
                Argument { generic: Some(generic.to_owned()), check, ..of(generic) }
            }
            (Type::Struct { .. }, Some(Slot { size, align, .. })) => {
                // C++ gives an empty struct a byte, which a Rust one must have too.
                let condition = format!("size_of::<{generic}>() == {size} && align_of::<{generic}>() >= {align}");
                let message = format!("`{name}` must take {size} bytes and be aligned to {align}, like `{kind}`");
                let generic_with_bound = format!("{generic}: DeviceRepr");
                let check = check(condition, message);
                Argument {
                    generic: Some(generic_with_bound),
                    check: Some(check),
                    ..plain(generic, format!("&Value({name})"))
                }
            }
            _ => match (self.exact(kind), kind) {
                (Some(own), Type::Enum { .. }) => plain(&format!("impl Into<{own}>"), format!("&Value({name}.into())")),
                (own, _) => plain(own.as_deref().unwrap_or("impl Sized"), format!("&Value({name})")),
            },
        }
    }

    /// `None` where no one type of Rust's stands for it.
    fn exact(&self, kind: &Type) -> Option<String> {
        match kind {
            Type::Scalar(scalar) => Some(self.scalar(*scalar)),
            Type::Vector { item, length, .. } => Some(format!("[{}; {length}]", self.scalar(*item))),
            Type::Array { length: 0, .. } => None,
            Type::Array { item, length } => Some(format!("[{}; {length}]", self.exact(item)?)),
            Type::Enum { name, integer } => {
                self.enums.get(name.as_str()).cloned().or_else(|| Some(self.scalar(*integer)))
            }
            Type::Pointer { .. } => Some("CUdeviceptr".to_owned()),
            Type::Void | Type::Struct { .. } | Type::Function | Type::Other(_) => None,
        }
    }

    fn scalar(&self, scalar: Scalar) -> String {
        let name = match scalar {
            Scalar::Integer { bytes, is_signed: true } => return format!("i{}", bytes * 8),
            Scalar::Integer { bytes, is_signed: false } => return format!("u{}", bytes * 8),
            Scalar::Bool => "bool",
            Scalar::Char => "::core::ffi::c_char",
            Scalar::Size { is_signed: true } => "isize",
            Scalar::Size { is_signed: false } => "usize",
            Scalar::Half | Scalar::BFloat16 if !self.dialect.has_half => "u16",
            Scalar::Half => "::half::f16",
            Scalar::BFloat16 => "::half::bf16",
            Scalar::Float => "f32",
            Scalar::Double => "f64",
        };
        name.to_owned()
    }
}
