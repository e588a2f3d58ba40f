//! The profiles of stored listings, and the requests that a GPU counted.

use cargo_nvocc::sass::listing::Listing;
use cargo_nvocc::sass::profile::{Launch, Profile, Tally};
use nvocc_core::{Arch, Extent, Location, text};

use super::project;
use crate::support::*;

const ARCHS: [u32; 4] = [75, 86, 90, 120];

fn profile(arch: u32, kernel: &str, launch: Launch) -> Profile {
    let listing = std::fs::read_to_string(data(&format!("listings/sm_{arch}.txt"))).unwrap();
    let place =
        |places: &[(&str, u32)]| places.last().map(|(file, line)| Location { file: (*file).to_owned(), line: *line });
    Profile::of(&Listing::parse(&listing).code(&[kernel]).unwrap(), Arch::new(arch, None), launch, &place)
}

fn name(tally: &Tally) -> String {
    serde_json::to_value(tally.kind).unwrap().as_str().unwrap().to_owned()
}

#[test]
fn each_kind_is_found_in_its_loop() {
    // The depth of the deepest loop, and each kind but plain accesses and conversions with its own.
    let rows = [
        ("nested", 2, "fp64 at 2"),
        ("hoisted", 1, "division32 at 1"),
        ("wide", 0, "division64 at 0"),
        ("quotient", 0, "float-division at 0"),
        ("no_division", 0, ""),
        ("sine", 0, "slow-path at 0"),
        ("shuffle", 0, ""),
        ("retry", 1, "cas-loop at 1"),
        ("swap_once", 1, "atomic at 1"),
        ("halves", 0, ""),
        ("tensor", 0, "tensor-cores at 0"),
        ("staged", 0, "async-copy at 0"),
        ("calling", 1, "fp64 at 1, call at 1"),
        ("table", 1, "atomic at 1"),
    ];
    for (arch, (kernel, depth, expected)) in ARCHS.into_iter().flat_map(|arch| rows.map(|row| (arch, row))) {
        let profile = profile(arch, kernel, Launch::Unknown);
        let is_plain = |own: &Tally| {
            own.bits.is_some() || ["conversion", "special-function", "barrier", "generic-access"].contains(&&*name(own))
        };
        let kinds = text::list(
            profile
                .tallies
                .iter()
                .filter(|own| !is_plain(own))
                .map(|own| format!("{} at {}", name(own), profile.depth(own))),
        );
        let expected = if (arch, kernel) == (75, "staged") { "" } else { expected };
        let deepest = profile.loops.iter().map(|own| own.depth).max().unwrap_or(0);
        assert_eq!((deepest, kinds.as_str()), (depth, expected), "{kernel} on sm_{arch}");
    }
}

#[test]
fn loops_and_instructions_have_their_lines() {
    for arch in ARCHS {
        let profile = profile(arch, "nested", Launch::Unknown);
        let lines: Vec<_> = profile.loops.iter().map(|own| (own.parent, own.place.as_ref().unwrap().line)).collect();
        assert_eq!(lines, [(None, 10), (Some(0), 11)]);
        assert_eq!(
            profile.foremost(|own| name(own) == "fp64").unwrap().place.as_ref().unwrap().to_string(),
            "kernels.cu:12"
        );
    }
}

#[test]
fn a_request_is_known_only_where_the_index_decides_it() {
    let rows = [
        ("nested", "global-store 4, global-load 8"),
        ("gather", "global-load ?, global-load 4, global-store 4"),
        ("filter", "global-load 4, global-store ?"),
        ("run_time_stride", "global-store ?"),
        ("run_time_offset", "global-store 4 to 5"),
    ];
    for (arch, (kernel, expected)) in ARCHS.into_iter().flat_map(|arch| rows.map(|row| (arch, row))) {
        let describe = |tally: &Tally| match tally.request {
            None => format!("{} ?", name(tally)),
            Some(own) => format!(
                "{} {}{}",
                name(tally),
                own.cost,
                text::if_any(" to ", (own.most != own.cost).then_some(own.most), "")
            ),
        };
        let known = profile(arch, kernel, Launch::Block(Extent::along_x(128)));
        assert_eq!(
            text::list(known.tallies.iter().filter(|own| own.bits.is_some()).map(describe)),
            expected,
            "sm_{arch}"
        );
        assert_eq!(profile(arch, kernel, Launch::Unknown).count(|own| own.request.is_some()), 0);
    }
}

#[test]
fn sectors_and_bank_conflicts_equal_the_counters_of_an_h200() {
    let Some(project) = project(&std::fs::read_to_string(data("patterns/patterns.cu")).unwrap(), "") else { return };
    let report = project.json("check k.cu --sass --arch 90", 0);
    let counters = std::fs::read_to_string(data("patterns/counters.csv")).unwrap();
    assert!(counters.lines().count() > 140);
    for row in counters.lines().skip(1) {
        let [name, access, requests, counted] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let expected = counted.parse::<f64>().unwrap() / requests.parse::<f64>().unwrap();
        let tallies: Vec<_> =
            list(&kernel(&report, name)["profile"], "tallies").iter().filter(|own| own["kind"] == access).collect();
        assert!(!tallies.is_empty(), "{row}");
        for tally in tallies {
            let [cost, most, ideal] =
                ["cost", "most", "ideal"].map(|field| tally["request"][field].as_f64().expect(row));
            let ours = if access.starts_with("shared") { cost - ideal } else { cost };
            assert!((ours - expected).abs() < 0.01 && cost == most, "{row}: {tally}");
        }
    }
}

#[test]
fn a_number_of_threads_is_no_block_for_a_kernel_with_rows() {
    let Some(project) = project("__global__ void k(float* p) { p[threadIdx.x * 64 + threadIdx.y] = 1; }", "") else {
        return;
    };
    project.run("explain k --block-size 256").exits(0).says("not known without the block");
    project.run("explain k --block-size 8x32").exits(0).says("k.cu:1: 32-bit global stores 1, sectors 8, where 4");
}

#[test]
fn a_profile_from_single_instructions_equals_that_of_the_whole_listing() {
    let source =
        std::fs::read_to_string(data("listings/kernels.cu")).unwrap() + &heavy("tight", 60, "__launch_bounds__(1024)");
    let Some(project) = project(&source, "") else { return };
    for arch in ARCHS {
        project.nvcc(&format!("-cubin -arch=sm_{arch} k.cu"));
        let whole = project.sh(&format!("'{}' -c k.cubin", NVCC.with_file_name("nvdisasm").display())).stdout;
        let (whole, report) =
            (Listing::parse(&whole), project.json(&format!("check k.cubin --sass --block-size 64x2 --arch {arch}"), 0));
        for name in whole.functions() {
            let (code, launch) = (whole.code(&[name]).unwrap(), Launch::Block(Extent([64, 2, 1])));
            let expected = Profile::of(&code, Arch::new(arch, None), launch, &|_| None);
            assert_eq!(
                kernel(&report, name)["profile"],
                serde_json::to_value(expected).unwrap(),
                "{name} on sm_{arch}"
            );
        }
    }
}

#[test]
fn a_normalized_listing_has_no_address_that_an_edit_moves() {
    let listing = ".section .text.k
        /*0010*/ MOV R0, 0x38 ;
        /*0020*/ MOV R7, 0x38 ;
        /*0030*/ LDC.64 R2, c[0x4][R0] ;
        /*0040*/ MOV R4, 0x70 ;
        /*0050*/ MOV R5, 0x170 ;
        /*0060*/ CALL.REL.NOINC `($__internal_3_$__cuda_sm20_div_u64) ;";
    let lines = Listing::parse(listing).code(&["k"]).unwrap().normalized();
    let expected = "MOV R, address; MOV R, 0x38; LDC.64 R, c[0x4][R]; MOV R, address; MOV R, 0x170; \
                    CALL.REL.NOINC `(__cuda_sm20_div_u64)";
    assert_eq!(text::join(lines.iter().map(|line| line.trim()), "; "), expected);
}

#[test]
fn a_routine_that_a_link_holds_twice_is_read_for_each_caller() {
    if !NVCC.with_file_name("nvdisasm").exists() {
        return skip("nvdisasm is not installed");
    }
    let source = |name: &str| format!("extern \"C\" __global__ void {name}(double* p) {{ p[0] = p[1] / p[2]; }}");
    let project = Project::with(&[
        ("a.cu", &source("one")),
        ("b.cu", &source("other")),
        ("nvocc.toml", "[[budget]]\nforbid = 'division'"),
    ]);
    project.nvcc("-arch=sm_80 -dc a.cu b.cu");
    project.nvcc("-arch=sm_80 -dlink -cubin a.o b.o -o k.cubin");
    assert_eq!(findings(&project.json("k.cubin", 1)), ["error forbid"; 2]);
}
