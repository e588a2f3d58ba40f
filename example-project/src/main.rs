//! Launches every kernel, and compares its result with the same sums on the CPU.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, sys};
use kernels::Grid;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

// Each launch below is sound because its buffers hold as many items as it tells the kernel.
fn main() -> Result<()> {
    // SAFETY: this only tries to load the driver's library.
    let has_driver = unsafe { sys::is_culib_present() };
    let Some(context) = has_driver.then(|| CudaContext::new(0).ok()).flatten() else {
        println!("No GPU was found, so nothing is launched.");
        return Ok(());
    };
    // A wrong result stops nothing, so that `cargo nvocc simulate`, where kernels do not run, sees every launch.
    let mut is_correct = true;
    for run in [vector, matmul, histogram, mandelbrot] {
        is_correct &= run(&context.default_stream())?;
    }
    if is_correct { Ok(()) } else { Err("some results are wrong".into()) }
}

fn sample(length: usize) -> Vec<f32> {
    (0..length).map(|index| (index * 7 % 13) as f32).collect()
}

fn compare(name: &str, found: Vec<impl Into<f64>>, expected: impl Iterator<Item = impl Into<f64>>) -> bool {
    let is_correct =
        found.into_iter().zip(expected).all(|(found, expected)| (found.into() - expected.into()).abs() < 1e-4);
    println!("{name:13} {}", if is_correct { "correct" } else { "WRONG" });
    is_correct
}

fn vector(stream: &Arc<CudaStream>) -> Result<bool> {
    let (vector, values) = (kernels::vector::load(stream.context())?, sample(100_003));
    let (input, mut output, n) = (stream.clone_htod(&values)?, stream.clone_htod(&values)?, values.len() as i32);

    // By hand, and cudarc chooses the shape, so only a run under `simulate` or `record` can see it.
    let (saxpy, shape) = (vector.module().load_function("saxpy")?, LaunchConfig::for_num_elems(n as u32));
    unsafe { stream.launch_builder(&saxpy).arg(&2f32).arg(&input).arg(&mut output).arg(&n).launch(shape) }?;
    let mut is_correct = compare("saxpy", stream.clone_dtoh(&output)?, values.iter().map(|value| 3.0 * value));

    let mut total = stream.alloc_zeros(1)?;
    unsafe { vector.reduce_sum(stream, Grid::covering(n), &input, &mut total, n) }?;
    is_correct &= compare("reduce_sum", stream.clone_dtoh(&total)?, std::iter::once(values.iter().sum::<f32>()));

    let mean = |at: i32, radius: i32| {
        (at - radius..=at + radius).map(|at| values[at.clamp(0, n - 1) as usize]).sum::<f32>() / (2 * radius + 1) as f32
    };
    unsafe { vector.blur_1(stream, Grid::covering(n), &input, &mut output, n) }?;
    is_correct &= compare("blur<1>", stream.clone_dtoh(&output)?, (0..n).map(|at| mean(at, 1)));
    unsafe { vector.blur_5(stream, Grid::covering(n), &input, &mut output, n) }?;
    Ok(is_correct & compare("blur<5>", stream.clone_dtoh(&output)?, (0..n).map(|at| mean(at, 5))))
}

fn matmul(stream: &Arc<CudaStream>) -> Result<bool> {
    const N: usize = 100;
    let (matmul, values) = (kernels::matmul::load(stream.context())?, sample(N * N));
    let (input, mut output) = (stream.clone_htod(&values)?, stream.alloc_zeros(N * N)?);
    unsafe { matmul.matmul_tiled(stream, Grid::covering([N, N]), &input, &input, &mut output, N as i32) }?;
    let product = |at: usize| (0..N).map(|k| values[at / N * N + k] * values[k * N + at % N]).sum::<f32>();
    Ok(compare("matmul_tiled", stream.clone_dtoh(&output)?, (0..N * N).map(product)))
}

#[repr(C)]
struct Bins {
    lowest: f32,
    width: f32,
    count: i32,
}

// SAFETY: it has the fields of the kernel's struct.
unsafe impl DeviceRepr for Bins {}

fn histogram(stream: &Arc<CudaStream>) -> Result<bool> {
    const BINS: usize = 16_384;
    let kernels = kernels::histogram::load(stream.context())?;
    let values: Vec<f32> = (0..5 * BINS).map(|index| index as f32).collect();
    let (input, mut counts) = (stream.clone_htod(&values)?, stream.alloc_zeros(BINS)?);
    let bins = Bins { lowest: 0.0, width: 4.0, count: BINS as i32 };
    unsafe { kernels.histogram(stream, Grid::blocks(8), &input, values.len(), bins, &mut counts) }?;
    Ok(compare("histogram", stream.clone_dtoh(&counts)?, std::iter::repeat(4)))
}

/// Also prints its time, for `cargo nvocc tune mandelbrot --bench`.
fn mandelbrot(stream: &Arc<CudaStream>) -> Result<bool> {
    const POINTS: usize = 1 << 22;
    const STEPS: i32 = 2000;
    // Points far from the set's edge, where rounding cannot change the count.
    const KNOWN: [([f32; 2], i32); 5] =
        [([0.1, 0.1], STEPS), ([-1.0, 0.0], STEPS), ([3.0, 0.0], 0), ([1.0, 1.0], 1), ([0.5, 0.0], 4)];
    let kernels = kernels::mandelbrot::load(stream.context())?;
    let points: Vec<[f32; 2]> = KNOWN.iter().cycle().take(POINTS).map(|(point, _)| *point).collect();
    let (input, mut counts) = (stream.clone_htod(&points)?, stream.alloc_zeros(POINTS)?);
    stream.synchronize()?;
    let started = Instant::now();
    unsafe { kernels.mandelbrot(stream, Grid::covering(POINTS), &input, &mut counts, POINTS as i32, STEPS) }?;
    stream.synchronize()?;
    println!("mandelbrot    took {:.3} ms", started.elapsed().as_secs_f64() * 1000.0);
    Ok(compare("mandelbrot", stream.clone_dtoh(&counts)?, KNOWN.iter().cycle().map(|(_, count)| *count)))
}
