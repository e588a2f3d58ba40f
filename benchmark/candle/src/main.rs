//! A workload for `simulate` and `record`: attention, a training step and quantized products on candle.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, DType, Device, Module, Result, Tensor, Var};

fn softmax(scores: &Tensor) -> Result<Tensor> {
    let weights = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
    weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)
}

fn normalize(x: &Tensor) -> Result<Tensor> {
    x.broadcast_div(&(x.sqr()?.mean_keepdim(D::Minus1)? + 1e-5)?.sqrt()?)
}

fn attention(device: &Device, dtype: DType, tokens: usize) -> Result<()> {
    let (heads, width) = (4, 256);
    let random = |rows: usize, columns: usize| Tensor::randn(0f32, 0.1, (rows, columns), device)?.to_dtype(dtype);
    let x = normalize(&random(1000, width)?.index_select(&Tensor::arange(0, tokens as u32, device)?, 0)?)?;
    let project = || x.matmul(&random(width, width)?)?.reshape((tokens, heads, ()))?.transpose(0, 1)?.contiguous();
    let (queries, keys, values) = (project()?, project()?, project()?);
    let scores = (queries.matmul(&keys.t()?)? / 8.0)?;
    let is_visible = Tensor::tril2(tokens, DType::U8, device)?.broadcast_as(scores.shape())?;
    let scores = is_visible.where_cond(&scores, &scores.ones_like()?.affine(-1e4, 0.0)?)?;
    let mixed = softmax(&scores)?.matmul(&values)?.transpose(0, 1)?.reshape((tokens, width))?;
    let logits = Tensor::cat(&[&(mixed + &x)?.gelu()?, &x.silu()?], 1)?.to_dtype(DType::F32)?;
    logits.argmax(D::Minus1)?.to_vec1::<u32>()?;
    logits.arg_sort_last_dim(false).map(drop)
}

fn training_step(device: &Device) -> Result<()> {
    let images = Tensor::randn(0f32, 1.0, (8, 3, 32, 32), device)?;
    let labels = Tensor::arange(0u32, 8, device)?.unsqueeze(1)?;
    let filters = Var::randn(0f32, 0.1, (16, 3, 3, 3), device)?;
    let weights = Var::randn(0f32, 0.1, (16 * 8 * 8, 10), device)?;
    let features = images.conv2d(&filters, 1, 1, 1, 1)?.relu()?.max_pool2d(2)?.avg_pool2d(2)?.flatten_from(1)?;
    let loss = softmax(&features.matmul(&weights)?.tanh()?)?.gather(&labels, 1)?.log()?.neg()?.mean_all()?;
    let gradients = loss.backward()?;
    for variable in [filters, weights] {
        if let Some(gradient) = gradients.get(&variable) {
            variable.set(&variable.sub(&(gradient * 0.01)?)?)?;
        }
    }
    Ok(())
}

fn quantized_products(device: &Device) -> Result<()> {
    let weights = Tensor::randn(0f32, 0.1, (256, 512), &Device::Cpu)?;
    for dtype in [GgmlDType::Q4_0, GgmlDType::Q8_0, GgmlDType::Q4K, GgmlDType::Q6K] {
        let quantized = QTensor::quantize_onto(&weights, dtype, device)?;
        quantized.dequantize(device)?;
        let product = QMatMul::from_qtensor(quantized)?;
        for rows in [1, 4, 24, 200] {
            product.forward(&Tensor::randn(0f32, 1.0, (rows, 512), device)?)?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    for (dtype, tokens) in [(DType::F32, 48), (DType::F16, 128)] {
        attention(&device, dtype, tokens)?;
    }
    training_step(&device)?;
    quantized_products(&device)?;
    device.synchronize()
}
