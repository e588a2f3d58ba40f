//! The sizes of a listing's structs, which are plain C with their padding at the end written out.

use std::collections::HashMap;
use std::ops::Range;

use nvocc_core::text;

use super::Type;
use super::reader::{Body, Reader};

#[derive(Clone, Copy)]
struct Layout {
    size: u32,
    align: u32,
}

pub struct Layouts<'a> {
    reader: &'a Reader<'a>,
    known: HashMap<&'a str, Layout>,
}

impl<'a> Layouts<'a> {
    pub fn of(reader: &'a Reader<'a>, listing: &[u8]) -> Self {
        let pragmas: Vec<usize> = text::ends_of(listing, "#pragma pack(").collect();
        let mut layouts = Self { reader, known: HashMap::new() };
        for (name, body) in &reader.structs {
            let start = reader.tokens.bytes(&(body.open..body.open + 1)).start;
            let is_packed = pragmas.iter().rfind(|end| **end < start).is_some_and(|end| listing[*end] != b')');
            if !is_packed && let Some(layout) = layouts.of_body(body) {
                layouts.known.insert(name, layout);
            }
        }
        layouts
    }

    pub fn size(&self, name: &str) -> Option<u32> {
        self.known.get(name).map(|layout| layout.size)
    }

    fn of_body(&self, body: &Body) -> Option<Layout> {
        let (tokens, scope) = (self.reader.tokens, self.reader.scope(""));
        let close = tokens.after(body.open);
        let mut whole =
            Layout { size: 0, align: self.stated_align(close..tokens.find(close..tokens.texts.len(), ";")?)? };
        for field in tokens.split(tokens.inside(body.open), ";") {
            // A listing also has `__int128` as `long long`.
            if tokens.find(field.clone(), ":").is_some() || tokens.spelled(field.clone()).contains("long long") {
                return None;
            }
            let own = self.of_type(&scope.declaration(field.clone()).0.kind)?;
            let align = own.align.max(self.stated_align(field)?);
            let start = if body.is_union { 0 } else { whole.size.checked_next_multiple_of(align)? };
            whole = Layout { size: whole.size.max(start.checked_add(own.size)?), align: whole.align.max(align) };
        }
        Some(Layout { size: whole.size.max(1).checked_next_multiple_of(whole.align)?, ..whole })
    }

    /// `None` for any other attribute than an alignment.
    fn stated_align(&self, range: Range<usize>) -> Option<u32> {
        let tokens = self.reader.tokens;
        let mut attributes = range.filter(|at| tokens.word(*at) == "__attribute__");
        attributes.try_fold(1, |most: u32, at| match tokens.word(at + 3) {
            "__aligned__" => Some(most.max(tokens.word(at + 5).parse().ok()?)),
            _ => None,
        })
    }

    fn of_type(&self, kind: &Type) -> Option<Layout> {
        match kind {
            Type::Struct { name, .. } => self.known.get(name.as_str()).copied(),
            Type::Array { item, length } => {
                let item = self.of_type(item)?;
                Some(Layout { size: item.size.checked_mul(*length)?, ..item })
            }
            Type::Vector { name, item, length } => {
                let size = kind.bytes()?;
                let most = if name.ends_with("_32a") { 32 } else { 16 };
                Some(Layout { size, align: if *length == 3 { item.bytes() } else { size.min(most) } })
            }
            _ => kind.bytes().map(|size| Layout { size, align: size }),
        }
    }
}
