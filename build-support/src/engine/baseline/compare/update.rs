//! The baseline after a run, tightened but not loosened.

use std::collections::HashSet;

use super::{Comparison, moved};
use crate::engine::baseline::{Baseline, Entry};
use crate::engine::config::Tolerances;
use crate::engine::model::Arch;
use crate::engine::text;

/// The baseline after a run, and the kernels whose entries were kept because they would loosen.
pub struct Update {
    pub baseline: Baseline,
    pub refused: Vec<String>,
}

impl Comparison<'_> {
    pub fn update(&self, accept_regressions: bool) -> Update {
        let replaced: HashSet<usize> =
            self.old.iter().flatten().map(|(index, _)| *index).chain(self.vanished.iter().copied()).collect();
        let untouched = self.baseline.entries.iter().enumerate().filter(|(index, _)| !replaced.contains(index));
        let mut update = Update {
            baseline: Baseline { entries: untouched.map(|(_, entry)| entry.clone()).collect() },
            refused: Vec::new(),
        };
        let archs: HashSet<_> = self.known.iter().map(|(_, arch)| *arch).collect();
        for (new, old) in self.new.iter().zip(&self.old) {
            let arch = new.arch.map(Arch::base);
            let why = match old {
                _ if accept_regressions => None,
                // A first look at a unit or an architecture starts a baseline; it does not loosen one.
                None if !(self.known.contains(&(new.unit.as_str(), arch))
                    || self.complete && archs.contains(&arch)) =>
                {
                    None
                }
                None => (!new.excused.is_empty())
                    .then(|| format!("it is new and breaks {}", text::join(&new.excused, ", "))),
                Some((_, old)) => self.loosening(old, new),
            };
            let kept = old
                .as_ref()
                .map(|(index, _)| Entry { unit: new.unit.clone(), ..self.baseline.entries[*index].clone() });
            let within_tolerance = old
                .as_ref()
                .is_some_and(|(_, old)| moved(old, new).iter().any(|figure| figure.exceeds(&Tolerances::default())));
            // Small losses must not add up, so the older figures stay.
            update.baseline.entries.extend(if why.is_some() || within_tolerance && !accept_regressions {
                kept
            } else {
                Some(new.clone())
            });
            update.refused.extend(why.map(|why| {
                format!(
                    "`{}` in {}{}: {why}",
                    text::shorten(&new.kernel, 100),
                    new.unit,
                    new.arch.map(|arch| format!(" on {arch}")).unwrap_or_default()
                )
            }));
        }
        update
    }

    fn loosening(&self, old: &Entry, new: &Entry) -> Option<String> {
        let figures = moved(old, new);
        let worse = figures.iter().any(|figure| figure.exceeds(&self.config.tolerances) || figure.new.is_none());
        if worse || new.excused.iter().any(|rule| Self::records(old, rule) && !self.holds(rule, old, new)) {
            return Some(text::join(&figures, ", "));
        }
        let gained: Vec<_> = new.excused.iter().filter(|rule| !Self::records(old, rule)).collect();
        (!gained.is_empty()).then(|| format!("it now breaks {}", text::join(gained, ", ")))
    }
}
