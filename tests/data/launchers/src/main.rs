//! Calls every launcher. On a GPU of compute capability 9.0, it checks what each kernel got.

/// The generated code.
pub mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DeviceRepr, LaunchConfig, sys};
use half::{bf16, f16};
use kernels::types::{Mode, Op};
use kernels::{Address, Error, Grid, OrNull};

#[derive(Clone, Copy)]
#[repr(C)]
struct Weights(f32, f64, [i32; 3]);
unsafe impl DeviceRepr for Weights {}

#[repr(C, align(16))]
struct Aligned(f32);
unsafe impl DeviceRepr for Aligned {}

/// What a launch leaves in a new buffer, which it calls `out`.
macro_rules! assert_writes {
    ($stream:ident, $out:ident, $launch:expr, $expected:expr) => {{
        let mut $out = $stream.clone_htod(&$expected)?;
        $stream.memset_zeros(&mut $out)?;
        unsafe { $launch }?;
        assert_eq!($stream.clone_dtoh(&$out)?, $expected);
    }};
}

fn main() -> Result<(), Error> {
    let context = unsafe { sys::is_culib_present() }.then(|| CudaContext::new(0).ok()).flatten();
    let Some(context) = context.filter(|context| context.compute_capability() == Ok((9, 0))) else {
        println!("no GPU");
        return Ok(());
    };
    // With a second stream, cudarc orders the uses of each buffer by events.
    for stream in [context.default_stream(), context.new_stream()?] {
        types(&stream)?;
        shapes(&stream)?;
    }
    println!("all correct");
    Ok(())
}

fn types(s: &Arc<CudaStream>) -> Result<(), Error> {
    let (k, one) = (kernels::types::load(s.context())?, Grid::blocks(1));
    assert_writes!(s, out, k.scalars(s, one, &mut out, true, 2, -3, 4, 5, 6, 7, 8, 0.5, 0.25), [30.75]);

    let (halves, two) = (s.clone_htod(&[f16::ONE])?, [f16::ZERO, f16::from_f32(8.0)]);
    assert_writes!(s, out, k.halves(s, one, &mut out, f16::from_f32(2.0), bf16::from_f32(4.0), &halves, two), [15.0]);

    let (pairs, mut rows) = (s.clone_htod(&[[1, 2]])?, s.clone_htod(&[[0.0, 4.0]])?);
    let expected = [[1.0, 2.0, 3.0, 4.0]];
    assert_writes!(s, out, k.vectors(s, one, &mut out, [0.0, 0.0, 0.0, 1.0], &pairs, [1, 2, 3], &mut rows), expected);

    assert_writes!(s, out, k.enums(s, one, &mut out, Op::SUBTRACT, Mode::EXACT), [198]);
    assert_writes!(s, out, k.enums(s, one, &mut out, 7, 1u8), [8]);

    let weights = Weights(1.0, 2.0, [16, 0, 4]);
    let stored = s.clone_htod(&[weights; 2])?;
    assert_writes!(s, out, k.structs(s, one, &mut out, weights, &stored, Aligned(8.0)), [31.0]);

    let (bytes, floats) = (s.clone_htod(&[5u8])?, s.clone_htod(&[1.0, 2.0])?);
    let address = floats.device_ptr(s).0;
    let table = s.clone_htod(&[address])?;
    assert_writes!(s, out, k.pointers(s, one, &mut out, &bytes, None, None), [4f32]);
    assert_writes!(s, out, k.pointers(s, one, &mut out, &bytes, Some(&floats), &table), [7f32]);
    assert_writes!(s, out, k.pointers(s, one, &mut out, &bytes, OrNull(Some(&floats.slice(1..))), None), [7f32]);
    assert_writes!(s, out, k.pointers(s, one, &mut out, &bytes, Address::new(address), None), [6f32]);

    assert_writes!(s, out, k.r#loop(s, one, &mut out.slice_mut(1..), 1, 2, 0, 4), [0, 7]);
    assert_writes!(s, out, k.camel_case(s, one, &mut out), [1]);
    assert_writes!(s, out, k.image_filter_fill_f32(s, one, &mut out, 1.5), [1.5]);
    assert_writes!(s, out, k.image_filter_fill_i32(s, one, &mut out, 2), [2]);
    assert_writes!(s, out, k.times_f32_2_false(s, one, &mut out, 1.5), [3.0]);
    assert_writes!(s, out, k.times_i64_3_true(s, one, &mut out, 2), [-6]);
    assert_writes!(s, out, k.twice_u32(s, one, &mut out), [0]);
    assert_writes!(s, out, k.cast_i32_f64(s, one, &s.clone_htod(&[3])?, &mut out), [3.0]);
    Ok(())
}

fn shapes(s: &Arc<CudaStream>) -> Result<(), Error> {
    let k = kernels::shapes::load(s.context())?;
    let config = |threads, shared_mem_bytes| LaunchConfig { grid_dim: (2, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes };
    assert_writes!(s, out, k.shape(s, Grid::covering([9, 2, 17]), &mut out), [3, 1, 3, 4, 2, 8, 62_464]);
    assert_writes!(s, out, k.shape(s, Grid::covering(0), &mut out), [0; 7]);
    assert_writes!(s, out, k.free_shape(s, config(96, 200_000), &mut out), [2, 1, 1, 96, 1, 1, 200_000]);
    assert_writes!(s, out, k.unstated_shared(s, config(64, 8), &mut out), [2, 1, 1, 64, 1, 1, 8]);
    assert_writes!(s, out, k.together(s, Grid::blocks([2, 3]), &mut out), [2, 3, 1, 64, 1, 1, 0]);
    assert_writes!(s, out, k.hopper_only(s, Grid::covering(65usize), &mut out), [2, 1, 1, 64, 1, 1, 0]);
    assert_writes!(s, out, k.clustered(s, Grid::covering(300), &mut out), [8, 1, 1, 64, 1, 1, 0]);
    assert_writes!(s, out, k.wide_cluster(s, Grid::covering(1), &mut out), [16, 1, 1, 64, 1, 1, 0]);
    for size in [2, 5, 16] {
        assert_writes!(s, out, k.any_cluster(s, Grid::covering(1), [size, 1, 1], &mut out), [size, 1, 1, 64, 1, 1, 0, size]);
    }

    let mut out = s.alloc_zeros(8)?;
    let absent = unsafe { k.ampere_only(s, config(32, 0), &mut out) };
    assert_eq!(absent, Err(Error::Absent { kernel: "ampere_only", gpu: (9, 0) }));
    assert!(matches!(unsafe { k.unstated_shared(s, config(128, 8), &mut out) }, Err(Error::Shape { .. })));
    assert!(matches!(unsafe { k.shape(s, Grid::covering(-1), &mut out) }, Err(Error::Shape { .. })));
    assert!(matches!(unsafe { k.shape(s, Grid::blocks(1u64 << 32), &mut out) }, Err(Error::Shape { .. })));
    assert!(matches!(unsafe { k.too_much_shared(s, config(32, 1 << 20), &mut out) }, Err(Error::Driver(_))));
    Ok(())
}
