//! Reads C++ as far as its tokens and brackets tell.

mod declaration;
pub mod lines;
pub mod tokens;

pub use declaration::Declaration;
pub use lines::Lines;
pub use tokens::Tokens;

/// Whether the word is one whose parentheses, in a kernel's declaration, are no part of a type or a name.
pub(crate) fn is_attribute(word: &str) -> bool {
    let of_cpp = ["__attribute__", "__declspec", "alignas"];
    let of_cuda = ["__align__", "__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__block_size__"];
    of_cpp.contains(&word) || of_cuda.contains(&word)
}
