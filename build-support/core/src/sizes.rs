//! The limits on the kernels of one input, whichever way it comes in.

use crate::{Result, bail};

/// The longest symbol that is accepted, and the longest name that is demangled.
pub const MAX_NAME_BYTES: usize = 1 << 20;
/// A kernel counts once for each architecture.
const MAX_KERNELS: usize = 1_000_000;

pub fn check_count(kernels: usize) -> Result<()> {
    if kernels > MAX_KERNELS {
        bail!("it holds more than the limit of {MAX_KERNELS} kernels; split it");
    }
    Ok(())
}

pub fn check_symbol(symbol: &str) -> Result<()> {
    if symbol.len() > MAX_NAME_BYTES {
        let start: String = symbol.chars().take(40).collect();
        bail!("the symbol that starts with {start:?} is longer than the limit of {} MiB", MAX_NAME_BYTES >> 20);
    }
    Ok(())
}

/// Takes the symbol of each kernel.
pub fn check<'a>(mut symbols: impl ExactSizeIterator<Item = &'a String>) -> Result<()> {
    check_count(symbols.len())?;
    symbols.try_for_each(|symbol| check_symbol(symbol))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_holds_at_its_edge() {
        for (bytes, kernels, is_accepted) in
            [(1 << 20, 1, true), ((1 << 20) + 1, 1, false), (1, 1_000_000, true), (1, 1_000_001, false)]
        {
            assert_eq!(check(std::iter::repeat_n(&"k".repeat(bytes), kernels)).is_ok(), is_accepted);
        }
    }
}
