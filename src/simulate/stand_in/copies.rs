//! Copies and fills, in each of the forms that CUDA has for them.

use super::call::{Handle, Pointer};
use super::status::{Result, Status};
use super::work::Work;
use super::{client, memory, modules, streams};

const HOST_MEMORY: u32 = 1;
const ARRAY: u32 = 3;

/// Rows of bytes, in layers.
#[derive(Clone, Copy)]
pub struct Place {
    pub start: usize,
    pub pitch: usize,
    /// The rows in one layer.
    pub height: usize,
}

/// Bytes in a row, rows, and layers.
type Size = [usize; 3];

#[derive(Clone, Copy)]
pub struct Transfer {
    to: Place,
    from: Place,
    size: Size,
}

#[derive(Clone, Copy)]
pub struct Fill {
    to: Place,
    value: u32,
    /// The bytes of `value` that count.
    unit: usize,
    size: Size,
}

impl Place {
    pub fn rows(start: usize, pitch: usize) -> Self {
        Self { start, pitch, height: 0 }
    }

    fn at(self, [x, y, z]: Size) -> Self {
        let rows = z.saturating_mul(self.height).saturating_add(y);
        Self { start: self.start.saturating_add(rows.saturating_mul(self.pitch)).saturating_add(x), ..self }
    }

    /// Returns whether it is CUDA's memory.
    fn check(self, [width, rows, layers]: Size) -> Result<bool> {
        if width == 0 || rows == 0 || layers == 0 {
            return Ok(true);
        }
        memory::check(self.start, self.at([width, rows - 1, layers - 1]).start - self.start)
    }

    fn starts(self, [width, rows, layers]: Size) -> impl Iterator<Item = *mut u8> {
        let layers = if width == 0 { 0 } else { layers };
        (0..layers).flat_map(move |z| (0..rows).map(move |y| self.at([0, y, z]).start as *mut u8))
    }
}

impl Transfer {
    pub fn run(&self) -> Result {
        let Self { to, from, size } = *self;
        to.check(size).and(from.check(size))?;
        for (to, from) in to.starts(size).zip(from.starts(size)) {
            // SAFETY: each side lies in an allocation, or is host memory that the program vouches for.
            unsafe { to.copy_from(from, size[0]) };
        }
        Ok(())
    }
}

impl Fill {
    pub fn run(&self) -> Result {
        let Self { to, value, unit, size } = *self;
        if !to.check(size)? {
            return Err(Status::INVALID_VALUE);
        }
        let bytes = value.to_le_bytes();
        let pattern = bytes.get(..unit).filter(|own| !own.is_empty()).ok_or(Status::INVALID_VALUE)?;
        for row in to.starts(size) {
            // SAFETY: the row lies in an allocation.
            unsafe {
                if pattern.iter().all(|byte| *byte == 0) {
                    memory::clear(row as usize, size[0]);
                } else {
                    let row = std::slice::from_raw_parts_mut(row, size[0]);
                    row.chunks_exact_mut(unit).for_each(|item| item.copy_from_slice(pattern));
                }
            }
        }
        Ok(())
    }
}

pub fn flat(to: usize, from: usize, bytes: usize) -> Result<Work> {
    rows(to, 0, from, 0, bytes, 1)
}

pub fn rows(to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize) -> Result<Work> {
    let to = Place::rows(to, to_pitch);
    let from = Place::rows(from, from_pitch);
    Ok(Work::Transfer(Transfer { to, from, size: [width, height, 1] }))
}

/// `count` items of `unit` bytes in each row.
pub fn fill(to: Place, value: u32, unit: usize, count: usize, rows: usize) -> Result<Work> {
    Ok(Work::Fill(Fill { to, value, unit, size: [count.saturating_mul(unit), rows, 1] }))
}

fn in_variable(host: usize, offset: usize, bytes: usize) -> Result<usize> {
    let (address, size) = modules::variable_for(host)?;
    if offset.saturating_add(bytes) <= size { Ok(address + offset) } else { Err(Status::INVALID_VALUE) }
}

pub fn to_variable(variable: usize, from: usize, bytes: usize, offset: usize) -> Result<Work> {
    flat(in_variable(variable, offset, bytes)?, from, bytes)
}

pub fn from_variable(to: usize, variable: usize, bytes: usize, offset: usize) -> Result<Work> {
    flat(to, in_variable(variable, offset, bytes)?, bytes)
}

/// In the driver's descriptions, the memory of one side.
#[repr(C)]
struct Side {
    kind: u32,
    host: usize,
    device: usize,
    _array: usize,
}

impl Side {
    fn start(&self) -> Result<usize> {
        match self.kind {
            HOST_MEMORY => Ok(self.host),
            ARRAY => Err(client::unmodelled("a copy of an array")),
            _ => Ok(self.device),
        }
    }
}

#[repr(C)]
struct Rectangle {
    corner: [usize; 2],
    side: Side,
    pitch: usize,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Rectangles {
    from: Rectangle,
    to: Rectangle,
    size: [usize; 2],
}

pub fn rectangles(copy: Pointer<Rectangles>) -> Result<Work> {
    let Rectangles { from, to, size: [width, height] } = copy.read()?;
    let start = |Rectangle { corner: [x, y], side, pitch }: &Rectangle| -> Result<usize> {
        Ok(Place::rows(side.start()?, *pitch).at([*x, *y, 0]).start)
    };
    rows(start(&to)?, to.pitch, start(&from)?, from.pitch, width, height)
}

#[repr(C)]
pub struct DriverBox {
    corner: Size,
    _level: usize,
    side: Side,
    _reserved: usize,
    pitch: usize,
    height: usize,
}

#[repr(C)]
pub struct RuntimeBox {
    array: usize,
    corner: Size,
    start: usize,
    pitch: usize,
    _width: usize,
    height: usize,
}

/// A `CUDA_MEMCPY3D`, or the start of a `cudaMemcpy3DParms`.
#[repr(C)]
pub struct Boxes<Own> {
    from: Own,
    to: Own,
    size: Size,
}

impl DriverBox {
    pub fn place(self) -> Result<Place> {
        Ok(Place { start: self.side.start()?, pitch: self.pitch, height: self.height }.at(self.corner))
    }
}

impl RuntimeBox {
    pub fn place(self) -> Result<Place> {
        let Self { array, corner, start, pitch, height, .. } = self;
        let side = Side { kind: if array == 0 { HOST_MEMORY } else { ARRAY }, host: start, device: 0, _array: array };
        Ok(Place { start: side.start()?, pitch, height }.at(corner))
    }
}

pub fn boxes<Own>(copy: Pointer<Boxes<Own>>, place: fn(Own) -> Result<Place>) -> Result<Work> {
    let Boxes { from, to, size } = copy.read()?;
    Ok(Work::Transfer(Transfer { to: place(to)?, from: place(from)?, size }))
}

/// A `CUDA_MEMSET_NODE_PARAMS`, which the runtime shares.
#[repr(C)]
pub struct FillNode {
    start: usize,
    pitch: usize,
    value: u32,
    unit: u32,
    count: usize,
    rows: usize,
}

pub fn fill_node(node: Pointer<FillNode>) -> Result<Work> {
    let FillNode { start, pitch, value, unit, count, rows } = node.read()?;
    fill(Place::rows(start, pitch), value, unit as usize, count, rows)
}

pub fn now(work: Result<Work>) -> Result {
    work?.run()
}

pub fn on(stream: Handle, work: Result<Work>) -> Result {
    streams::submit(stream, work?)
}
