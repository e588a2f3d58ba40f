use super::Continues::{Certainly, Presumably};
use super::RunKind::{Failed, Incremental, WholeScript};
use super::Standing::{Earlier, OutputLost, SourceGone};
use super::*;

/// `SOURCE>OUTPUT`, and then any of: `temporary`, `edited`, `-DFLAG`, `links=OUTPUT`, `no-source`, `no-output`.
fn call(text: &str) -> Footprint {
    let (source, rest) = text.split_once('>').unwrap();
    let output = PathBuf::from(rest.split(' ').next().unwrap());
    let key = |text: &str| Key::of(text.as_bytes());
    Footprint {
        sources: source.split_terminator(',').map(PathBuf::from).collect(),
        folder: output.with_file_name(""),
        is_temporary: rest.contains("temporary"),
        flags: key(rest.split(' ').find(|word| word.starts_with("-D")).unwrap_or_default()),
        inputs: key(&rest.contains("edited").to_string()),
        objects: vec![key(output.to_str().unwrap())],
        linked: rest.split(' ').filter_map(|word| word.strip_prefix("links=")).map(key).collect(),
        output,
    }
}

fn calls(text: &str) -> Vec<Footprint> {
    text.split_terminator("; ").map(call).collect()
}

#[test]
fn what_becomes_of_an_earlier_call() {
    // Each build has also compiled a>a.o.
    for (earlier, run, kind, expected) in [
        ("k>k.o", "", Incremental, Some(Earlier)),
        ("k>k.o", "a>a.o", Incremental, Some(Earlier)),
        ("k>k.o", "k>k.o -DN", Incremental, None),
        ("k>k.o", "k>other.o -DN", Incremental, Some(Earlier)),
        ("k>k.o no-output", "", Incremental, None),
        ("k>k.o no-output", "", Failed, Some(Earlier)),
        ("k>k.o no-source", "", Incremental, Some(SourceGone)),
        ("k>k.o no-source no-output", "", Incremental, None),
        // As pip builds.
        ("k>1/k.o temporary no-output", "k>2/k.o temporary -DN", Incremental, None),
        ("k>1/k.o temporary no-output", "", Incremental, Some(Earlier)),
        ("k>1/k.o temporary no-output", "a>a.o", Incremental, None),
        ("k>1/k.o temporary no-output", "a>a.o edited", Incremental, Some(OutputLost)),
        (">link.o temporary no-output", "a>a.o edited", Incremental, Some(Earlier)),
        // The output has been moved.
        ("k>tmp temporary", "b>tmp temporary", Incremental, Some(Earlier)),
        ("k>tmp temporary", "k>tmp temporary -DN", Incremental, Some(Earlier)),
        ("k>tmp temporary", "k>tmp temporary edited", Incremental, None),
        // Under cargo.
        ("k>- temporary no-output", "", WholeScript, None),
        ("k>k.o", "a>a.o", WholeScript, None),
        ("k>k.o", "a>a.o edited", WholeScript, Some(Earlier)),
        ("k>made/k.o", "a>a.o", WholeScript, Some(Earlier)),
    ] {
        let texts = [earlier, "a>a.o"];
        let (footprints, run_calls) = (texts.map(call), calls(run));
        let remains = [0, 1].map(|at| Remains {
            call: &footprints[at],
            standing: Standing::Fresh,
            has_sources: !texts[at].contains("no-source"),
            has_output: !texts[at].contains("no-output"),
        });
        let found = standings(&remains, &Vec::from_iter(&run_calls), kind)[0];
        assert_eq!(found, expected, "{earlier}, then {run} ({kind:?})");
    }
}

#[test]
fn which_build_a_run_continues() {
    // A build that starts with `*` has had the run's command.
    let (debug, release) = ("k>debug/k.o", "k>release/k.o");
    for (builds, run, named, expected) in [
        (&[debug][..], release, "", Certainly(vec![])),
        (&["*k>debug/k.o"], release, "", Certainly(vec![])),
        (&[debug, release], debug, "", Certainly(vec![0])),
        (&[debug, release], "new>debug/new.o", "", Certainly(vec![0])),
        (&[debug, release], "", "debug", Certainly(vec![0])),
        (&["*k>debug/k.o", release], "", "", Certainly(vec![0])),
        (&["*k>debug/k.o", "*k>release/k.o"], "", "", Presumably(1)),
        (&[debug], "", "", Presumably(0)),
        (&[debug], "", "release", Certainly(vec![])),
        (&["a>a/a.o"], "b>b/b.o", "", Certainly(vec![])),
        (&["*a>a/a.o"], "b>b/b.o", "", Certainly(vec![0])),
        (&["a>a/a.o", "b>b/b.o"], "a>a/a.o; b>b/b.o", "", Certainly(vec![0, 1])),
        // Two profiles in one folder, or one more variant.
        (&["k>k-debug.o"], "k>k-release.o", "", Certainly(vec![])),
        (&["*k>k16.o"], "k>k32.o", "", Certainly(vec![0])),
        (&["k>k16.o; a>a.o"], "k>k32.o; >link.o links=a.o", "", Certainly(vec![0])),
        (&["*k>1/k.o temporary"], "k>2/k.o temporary", "", Certainly(vec![0])),
    ] {
        let footprints: Vec<_> = builds.iter().map(|text| calls(text.trim_start_matches('*'))).collect();
        let candidate =
            |at: usize| Candidate { calls: footprints[at].iter().collect(), has_command: builds[at].starts_with('*') };
        let candidates: Vec<_> = (0..builds.len()).map(candidate).collect();
        let folders: Vec<PathBuf> = named.split_terminator(' ').map(PathBuf::from).collect();
        assert_eq!(
            continues(&candidates, &Vec::from_iter(&calls(run)), &folders),
            expected,
            "{builds:?}, then {run} in {named}"
        );
    }
}
