//! Reads C++ as far as its tokens and brackets tell.

mod declaration;
pub mod lines;
pub mod tokens;

pub use declaration::Declaration;
pub use lines::Lines;
pub use tokens::Tokens;
