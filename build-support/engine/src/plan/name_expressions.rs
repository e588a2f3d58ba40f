//! Hands each name expression to the units that define its template. NVRTC fails on a name that it does not know.

use std::path::Path;

use nvocc_core::text::{has_word, is_in_word};
use nvocc_core::{Compiler, Config, Gap, Measurement, Target};

use super::{Plan, RustCode, Unit, kernel_text};
use crate::files;
use crate::inventory::Inventory;
use crate::parse::cpp::tokens::without_comments;

/// `blur`, of `&image::blur<5>`.
fn identifier(expression: &str) -> &str {
    let name = expression.split('<').next().unwrap_or_default().trim_end();
    name.rsplit(|c| !is_in_word(c)).next().unwrap_or_default()
}

/// `image`, of `&image::blur<5>`.
fn namespaces(expression: &str) -> impl Iterator<Item = &str> {
    let name = expression.split('<').next().unwrap_or_default();
    name.rsplit("::").skip(1).map(|part| part.trim_matches(['&', ' '])).filter(|part| !part.is_empty())
}

impl Unit {
    /// Says which templates of a source that is compiled at run time have no instance among its `kernels`.
    pub(crate) fn idle_templates(&self, root: &Path, kernels: &[Measurement]) -> Option<Gap> {
        let flags = &self.builds.first()?.1;
        // A string without any kernel has its own account.
        let is_compiled_at_run_time =
            if self.embedded.is_some() { !kernels.is_empty() } else { flags.compiler == Compiler::Nvrtc };
        if !is_compiled_at_run_time {
            return None;
        }
        let mut idle = kernel_text::templates(&self.text(root), &self.source);
        for header in self.named_headers(flags, root) {
            let text = files::text_or_empty(&header);
            idle.extend(kernel_text::templates(&text, &files::relative(&header, root)));
        }
        idle.retain(|template| !kernels.iter().any(|kernel| has_word(&kernel.name, &template.identifier)));
        let named = idle.iter().map(|template| (template.identifier.clone(), template.location.to_string()));
        (!idle.is_empty()).then(|| Gap::IdleTemplates(named.collect()))
    }
}

/// Drops the expressions that are about other units' kernels.
pub fn keep_own(unit: &mut Unit, root: &Path) {
    let Some((_, flags)) = unit.builds.iter().find(|(_, flags)| !flags.name_expressions.is_empty()) else { return };
    let mut texts = vec![unit.text(root)];
    for header in unit.named_headers(flags, root) {
        texts.push(files::text_or_empty(&header));
    }

    let defined: Vec<_> = texts.iter().flat_map(|text| kernel_text::definitions(text, "")).collect();
    let has_macro = texts.iter().any(|text| kernel_text::has_kernel_macro(text));
    let code: String = texts.iter().map(|text| without_comments(text)).collect();
    let has_template = has_word(&code, "template");
    for (_, flags) in &mut unit.builds {
        flags.name_expressions.retain(|expression| {
            let name = identifier(expression);
            let by_macro = has_macro && (has_template || !expression.contains('<')) && has_word(&code, name);
            (by_macro || defined.iter().any(|kernel| kernel.identifier == name))
                && namespaces(expression).all(|space| kernel_text::may_open_namespace(&code, space))
        });
    }
}

/// Each expression that no unit of the plan took, and that no other target or Rust string may take.
pub(super) fn unused(config: &Config, target: &Target, plan: &Plan, inventory: &Inventory) -> Vec<Gap> {
    let is_taken = |expression: &String| plan.flags().any(|flags| flags.name_expressions.contains(expression));
    let is_shared =
        |expression: &String| config.targets.len() > 1 && config.defaults.name_expressions.contains(expression);
    let mut left: Vec<&String> =
        target.name_expressions.iter().filter(|own| !is_taken(own) && !is_shared(own)).collect();
    if left.is_empty() || target.compiler != Compiler::Nvrtc || plan.has_dormant_parts {
        return Vec::new();
    }
    for path in RustCode::of(inventory).with_kernels {
        let text = files::text_or_empty(&path);
        left.retain(|expression| !has_word(&text, identifier(expression)));
    }
    left.into_iter().cloned().map(Gap::UnusedNameExpression).collect()
}
