//! What to say of a name on the command line that selects no kernel.

use std::collections::BTreeSet;

use nvocc_core::text;

const MAX_LISTED: usize = 12;

/// `names` are those of the kernels that there are.
pub fn no_match<'a>(wanted: &[&str], names: impl IntoIterator<Item = &'a str>) -> String {
    let names: BTreeSet<&str> = names.into_iter().collect();
    if names.is_empty() {
        return "no kernel was found at all; name a .cu file, or run this in a package that has some".to_owned();
    }
    let mut near = Vec::new();
    for pattern in wanted {
        nvocc_core::extend_unique(&mut near, text::near_matches(pattern.trim_matches('*'), names.iter().copied()));
    }
    let hint = match &near[..] {
        [] => format!("the kernels are:{}", listed(names)),
        [only] => format!("did you mean `{}`?", text::shorten(only, 200)),
        _ => format!("the nearest are:{}", listed(near)),
    };
    format!("no kernel matches `{}`; {hint}", wanted.join("` or `"))
}

/// One on each line.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut lines = names.into_iter().map(|name| format!("\n  {}", text::shorten(name.as_ref(), 240)));
    let shown: String = lines.by_ref().take(MAX_LISTED).collect();
    shown + if lines.next().is_some() { "\n  ..." } else { "" }
}
