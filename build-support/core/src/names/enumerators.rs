//! Writes the enums among a name's template arguments as the source does.

/// One enum, with every name qualified as the demangler prints it.
pub struct Enum {
    pub name: String,
    pub enumerators: Vec<(String, i64)>,
}

impl Enum {
    /// `None` unless exactly one has this value, since a symbol does not show which alias was written.
    fn enumerator(&self, number: &str) -> Option<&str> {
        // A value past `i64::MAX` is held as its bits.
        let value = number.parse::<i64>().ok().or_else(|| Some(number.parse::<u64>().ok()?.cast_signed()))?;
        let mut named = self.enumerators.iter().filter(|(_, own)| *own == value);
        let (name, _) = named.next()?;
        named.next().is_none().then_some(name)
    }

    fn spell(&self, name: &str) -> String {
        let cast = format!("({})", self.name);
        let mut pieces = name.split(&cast);
        let mut spelled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (number, rest) = piece.split_at(piece.find([',', '>']).unwrap_or(0));
            match self.enumerator(number).filter(|_| spelled.ends_with(['<', ' '])) {
                Some(enumerator) => spelled.extend([enumerator, rest]),
                None => spelled.extend([&cast, piece]),
            }
        }
        spelled
    }
}

/// `mul<Q6_K>` for the readable name `mul<(ggml_type)14>`; `None` if no argument gains a name.
pub fn label(readable: &str, enums: &[Enum]) -> Option<String> {
    let mut used: Vec<&Enum> = enums.iter().filter(|own| readable.contains(&own.name)).collect();
    // The name of a template's own enum can hold a value of another.
    used.sort_by_key(|own| std::cmp::Reverse(own.name.len()));
    let label = used.iter().fold(readable.to_owned(), |name, own| own.spell(&name));
    (label != readable).then_some(label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_takes_the_one_name_that_it_has() {
        let of = |name: &str, enumerators: &[(&str, i64)]| Enum {
            name: name.to_owned(),
            enumerators: enumerators.iter().map(|(name, value)| (name.to_string(), *value)).collect(),
        };
        let enums = [
            of("Op", &[("ADD", 1), ("MUL", 14), ("NONE", -2), ("FIRST", 3), ("ALIAS", 3)]),
            of("ns::Op", &[("ns::Op::Max", 1)]),
            of("Mask", &[("ALL", -1)]),
            of("Tile<(Op)1>::Side", &[("Tile<(Op)1>::LEFT", 0)]),
        ];
        for (readable, expected) in [
            ("k<(Op)14, 1>", Some("k<MUL, 1>")),
            ("k<(Op)1, (ns::Op)1, (Op)-2>", Some("k<ADD, ns::Op::Max, NONE>")),
            ("k<Traits<(Op)1> >", Some("k<Traits<ADD> >")),
            ("k<(Tile<(Op)1>::Side)0>", Some("k<Tile<ADD>::LEFT>")),
            ("k<(Mask)18446744073709551615>", Some("k<ALL>")),
            ("k<(Op)3, (Op)1>", Some("k<(Op)3, ADD>")),
            ("k<(Op)141>", None),
            ("k<(Other)1>", None),
            ("k<&apply(Op), Op, 1>", None),
        ] {
            assert_eq!(label(readable, &enums).as_deref(), expected, "{readable}");
        }
    }
}
