//! The what-if curves, drawn in a terminal.

use nvocc_core::text::percent;

use crate::console::BOLD;
use crate::curves::Point;

const BAR_WIDTH: f64 = 32.0;

pub fn bars(title: &str, points: &[Point], own: u64) -> String {
    let here = points.iter().position(|point| point.value >= own);
    let bar = |(index, point): (usize, &Point)| {
        let mark = if Some(index) == here { " <- here" } else { "" };
        format!(
            "{:>9} {:32} {:>5}{mark}\n",
            point.value,
            "█".repeat((point.percent / 100.0 * BAR_WIDTH).round() as usize),
            percent(point.percent)
        )
    };
    format!("\n{BOLD}{title}{BOLD:#}\n{}", points.iter().enumerate().map(bar).collect::<String>())
}

/// One column for each block size, since there are too many for a bar each.
pub fn columns(points: &[Point], own: u64) -> String {
    let mut out = format!("\n{BOLD}Occupancy by block size{BOLD:#}\n");
    let points = &points[..points.len().min(32)];
    for quarter in (0..4).rev() {
        let cell = |point: &Point| {
            [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                [((point.percent / 25.0 - f64::from(quarter)) * 8.0).round().clamp(0.0, 8.0) as usize]
        };
        out += format!(
            "{:>8}% {}",
            (quarter + 1) * 25,
            points.iter().flat_map(|point| [cell(point), ' ']).collect::<String>()
        )
        .trim_end();
        out.push('\n');
    }
    out += &format!(
        "         {}\n",
        points.iter().skip(3).step_by(4).map(|point| format!("{:>8}", point.value)).collect::<String>()
    );
    out + &points
        .iter()
        .position(|point| point.value >= own)
        .map(|here| format!("{}^ here\n", " ".repeat(10 + 2 * here)))
        .unwrap_or_default()
}
