//! Values that many kernels share, stored once.

use std::collections::HashMap;
use std::fmt::Debug;

use serde::Serialize;

/// The script gets it as a list.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Pool<T> {
    values: Vec<T>,
    /// By their debug form, since floats have no hash.
    #[serde(skip)]
    indexes: HashMap<String, usize>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { values: Vec::new(), indexes: HashMap::new() }
    }
}

impl<T: Debug> Pool<T> {
    /// Returns its index in the list.
    pub fn add(&mut self, value: T) -> usize {
        *self.indexes.entry(format!("{value:?}")).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}
