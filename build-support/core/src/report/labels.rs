//! The report as people see it, in which a kernel's label takes the place of its name.

use std::collections::HashMap;

use super::Report;
use crate::verdict::Row;

#[doc(hidden)]
impl Report {
    /// `None` if no kernel has a label.
    pub fn labelled(&self) -> Option<Self> {
        let mut labels: HashMap<Row<'_>, &String> = HashMap::new();
        for kernel in &self.kernels {
            let (Some(label), (package, unit, variant, symbol, arch)) = (&kernel.label, kernel.row()) else { continue };
            // A finding about several architectures names none.
            labels.extend([arch, None].map(|arch| ((package, unit, variant, symbol, arch), label)));
        }
        if labels.is_empty() {
            return None;
        }
        let mut report = self.clone();
        for kernel in &mut report.kernels {
            if let Some(label) = kernel.label.take() {
                kernel.name = label;
            }
        }
        for (finding, own) in report.findings.iter_mut().zip(&self.findings) {
            if let Some(&label) = labels.get(&own.row()) {
                finding.kernel = Some(label.clone());
            }
        }
        for (change, own) in report.changes.iter_mut().zip(&self.changes) {
            if let Some(&label) = labels.get(&own.row()) {
                change.kernel.clone_from(label);
            }
        }
        Some(report)
    }
}
