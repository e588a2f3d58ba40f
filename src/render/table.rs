//! Plain columns that fit a width. The first column gives way.

use anstyle::Style;
use nvocc_core::text;
use textwrap::core::Word;
use textwrap::{WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::labels::shorten_apart_within;
use crate::console::BOLD;

/// With less room for names than this, the columns move closer together.
const AMPLE_NAME_WIDTH: usize = 32;
/// With less than this, a name that does not fit takes a line of its own.
const MIN_NAME_WIDTH: usize = 20;
const MIN_LAST_WIDTH: usize = 5;

#[derive(Default)]
pub struct Table {
    /// A leading `>` aligns the column to the right.
    header: Vec<String>,
    rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|title| (*title).to_owned()).collect(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>, style: Style) {
        self.rows.push((cells.into_iter().map(|cell| text::one_line(&cell)).collect(), style));
    }

    pub fn render(&self, width: usize) -> String {
        let titles: Vec<String> = self.header.iter().map(|title| title.trim_start_matches('>').to_owned()).collect();
        let mut widths: Vec<usize> = titles.iter().map(|title| title.width()).collect();
        for (cells, _) in &self.rows {
            widths.iter_mut().zip(cells).for_each(|(widest, cell)| *widest = cell.width().max(*widest));
        }
        let layout = Layout::of(widths, width);
        let names: Vec<String> = self.rows.iter().map(|(cells, _)| cells[0].clone()).collect();

        let mut out = self.line(&layout, &titles[0], &titles, BOLD);
        for ((cells, style), label) in self.rows.iter().zip(shorten_apart_within(&names, layout.name_width, width)) {
            out += &self.line(&layout, &label, cells, *style);
        }
        out
    }

    fn line(&self, layout: &Layout, name: &str, cells: &[String], style: Style) -> String {
        let (mut out, mut line) = (String::new(), name.to_owned());
        if name.width() > layout.widths[0] {
            out += &format!("{style}{}{style:#}\n", std::mem::take(&mut line));
        }
        line += &" ".repeat(layout.widths[0].saturating_sub(line.width()));
        for ((cell, title), width) in cells.iter().zip(&self.header).zip(&layout.widths).skip(1) {
            let cell = cut(cell, *width);
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line += &" ".repeat(layout.gap);
            line += &if title.starts_with('>') { padding + &cell } else { cell + &padding };
        }
        out + &format!("{style}{}{style:#}\n", line.trim_end())
    }
}

struct Layout {
    widths: Vec<usize>,
    gap: usize,
    /// More than the first column's, where names may take a line of their own.
    name_width: usize,
}

impl Layout {
    /// `widths` are what the columns would like.
    fn of(mut widths: Vec<usize>, width: usize) -> Self {
        let (longest, last) = (widths[0], widths.len() - 1);
        let figures: usize = widths[1..].iter().sum();
        let room = |gap: usize| width as isize - (figures + gap * last) as isize;
        let spare = if last == 0 { 0 } else { widths[last].saturating_sub(MIN_LAST_WIDTH) };
        let least = longest.min(MIN_NAME_WIDTH) as isize;

        let is_inline = room(1) + spare as isize >= least;
        let (ample, needed) = if is_inline { (longest.min(AMPLE_NAME_WIDTH) as isize, least) } else { (6, 0) };
        let gap = if room(2) >= ample { 2 } else { 1 };
        let taken = (needed - room(gap)).clamp(0, spare as isize);
        widths[last] -= taken as usize;
        widths[0] = longest.min((room(gap) + taken).max(0) as usize);
        Self { name_width: if is_inline { widths[0] } else { width }, widths, gap }
    }
}

/// At most `columns` of a terminal wide, where one character can take two.
fn cut(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut start: String = text.chars().take(columns).collect();
    while start.width() >= columns && start.pop().is_some() {}
    start + "…"
}

/// Breaks lines at spaces, but never in a command to paste, nor before `::`, which GitHub's runner would obey.
pub fn wrap(text: &str, width: usize, indent: &str) -> String {
    let words = WordSeparator::Custom(|line| {
        let words = regex::regex!("(`cargo [^`]*`| +::|[^ ])+ *| +").find_iter(line);
        Box::new(words.map(|word| Word::from(word.as_str())))
    });
    let options = textwrap::Options::new(width)
        .subsequent_indent(indent)
        .break_words(false)
        .word_separator(words)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// The same for text that follows a lead of `columns`, which the caller styles.
pub fn wrap_after(columns: usize, text: &str, width: usize, indent: &str) -> String {
    wrap(&format!("{}{text}", "_".repeat(columns)), width, indent).split_off(columns)
}

#[test]
fn a_line_breaks_only_where_it_does_no_harm() {
    for (text, wrapped) in [
        ("  one two three", "  one two\nthree"),
        ("run `cargo nvocc -p a` now", "run\n`cargo nvocc -p a`\nnow"),
        ("a long `b c d`", "a long `b\nc d`"),
        ("one two  ::error", "one\ntwo  ::error"),
    ] {
        assert_eq!(wrap(text, 10, ""), wrapped);
    }
}
