//! Turns the compiler's copies of each launch into sites.

use nvocc_core::{Extent, Location};

use super::Site;

/// The block's sides, dynamic shared memory, the grid's sides, the cluster's sides, and whether it is cooperative.
pub type Figures = [Option<i64>; 11];

pub const DYNAMIC_SHARED: usize = 3;

/// One copy of a launch in the assembly.
pub struct Mark {
    pub symbol: String,
    /// Which launch of the source.
    pub place: usize,
    /// Which function of the assembly.
    pub function: usize,
    pub figures: Figures,
}

pub fn sites(mut marks: Vec<Mark>, places: &[Option<Location>]) -> Result<Vec<Site>, String> {
    if marks.iter().any(|mark| mark.place >= places.len()) {
        return Err("the host compiler's assembly is not that of this probe".to_owned());
    }
    // A kernel's launches from outside the user's files count as one.
    let launch = |mark: &Mark| places[mark.place].as_ref().map(|_| (mark.place, mark.function));
    let compare = |one: &Mark, other: &Mark| (&one.symbol, launch(one)).cmp(&(&other.symbol, launch(other)));
    marks.sort_by(compare);
    let mut sites = Vec::new();
    for group in marks.chunk_by(|one, other| compare(one, other).is_eq()) {
        let (symbol, place) = (&group[0].symbol, places[group[0].place].as_ref());
        let mut copies: Vec<Figures> = group.iter().map(|mark| mark.figures).collect();
        if place.is_none() {
            forget_differing(&mut copies);
        }
        forget_partly_computed(&mut copies);
        for figures in copies {
            sites.push(site(symbol, place, figures));
        }
    }
    sites.sort();
    sites.dedup();
    Ok(sites)
}

/// The optimizer can split a clamped size into a constant copy and a computed one. The constant is only a bound.
fn forget_partly_computed(copies: &mut [Figures]) {
    for index in 0..Figures::default().len() {
        if copies.iter().any(|figures| figures[index].is_none()) {
            copies.iter_mut().for_each(|figures| figures[index] = None);
        }
    }
}

/// CUB launches one kernel with each architecture's tuning, and picks among them by the GPU that it finds.
fn forget_differing(copies: &mut [Figures]) {
    for index in 0..Figures::default().len() {
        if copies.iter().any(|figures| figures[index] != copies[0][index]) {
            copies[0][index] = None;
        }
    }
}

fn site(symbol: &str, place: Option<&Location>, figures: Figures) -> Site {
    // Compilers print large unsigned numbers as negative ones, which these casts undo.
    let sides = |first: usize| [0, 1, 2].map(|axis| figures[first + axis].map(|side| side as u32));
    let extent = |[x, y, z]: [Option<u32>; 3]| Some(Extent([x?, y?, z?]));
    let (block_sides, grid_sides) = (sides(0), sides(4));
    Site {
        symbol: symbol.to_owned(),
        file: place.map(|place| place.file.clone()),
        line: place.map(|place| place.line),
        block: extent(block_sides),
        block_sides,
        dynamic_shared: figures[DYNAMIC_SHARED].map(|bytes| bytes as u64),
        grid: extent(grid_sides),
        grid_sides,
        cluster: extent(sides(7)),
        cooperative: figures[10] == Some(1),
        ..Site::default()
    }
}
