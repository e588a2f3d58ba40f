//! The what-if curves, drawn in a terminal.

use nvocc_core::text::percent;

use crate::console::BOLD;
use crate::curves::Point;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BAR_WIDTH: f64 = 32.0;

pub fn bars(title: &str, points: &[Point], own: u64) -> String {
    let here = points.iter().position(|point| point.value >= own);
    let bar = |(index, point): (usize, &Point)| {
        let mark = if Some(index) == here { " <- here" } else { "" };
        let bar = "█".repeat((point.percent / 100.0 * BAR_WIDTH).round() as usize);
        format!("{:>9} {bar:32} {:>5}{mark}\n", point.value, percent(point.percent))
    };
    format!("\n{BOLD}{title}{BOLD:#}\n{}", points.iter().enumerate().map(bar).collect::<String>())
}

/// One column for each block size, since there are too many for a bar each.
pub fn columns(points: &[Point], own: u64) -> String {
    let mut out = format!("\n{BOLD}Occupancy by block size{BOLD:#}\n");
    let points = &points[..points.len().min(32)];
    for quarter in (0..4).rev() {
        let eighths =
            |point: &Point| ((point.percent / 25.0 - f64::from(quarter)) * 8.0).round().clamp(0.0, 8.0) as usize;
        let row: String = points.iter().flat_map(|point| [EIGHTHS[eighths(point)], ' ']).collect();
        out += format!("{:>8}% {row}", (quarter + 1) * 25).trim_end();
        out.push('\n');
    }
    let scale: String = points.iter().skip(3).step_by(4).map(|point| format!("{:>8}", point.value)).collect();
    out += &format!("         {scale}\n");
    let here = points.iter().position(|point| point.value >= own);
    out.extend(here.map(|here| format!("{}^ here\n", " ".repeat(10 + 2 * here))));
    out
}
