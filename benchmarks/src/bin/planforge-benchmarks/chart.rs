//! Draws a report as SVG: the totals, which are also the legend, then each query, then the conditions. Every axis is
//! linear and starts at zero.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::{Report, milliseconds};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: i32 = 1200;
const MARGIN: i32 = 24;
const HEADING_HEIGHT: i32 = 84;
const TOTAL_HEIGHT: i32 = 26;
const QUERIES_HEIGHT: i32 = 420;
const NOTE_HEIGHT: i32 = 18;
const NOTE_CHARACTERS: usize = 160;
/// With more bars than this, their values no longer fit above them.
const LABELLED_BARS: usize = 30;
const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);

/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0xf0, 0xe4, 0x42),
    RGBColor(0x55, 0x55, 0x55),
];

pub fn svg(report: &Report) -> Result<String> {
    let paragraphs = report.conditions.paragraphs();
    let notes = paragraphs.iter().flat_map(|(heading, text)| wrap(&format!("{heading}: {}", text.replace('`', ""))));
    let notes: Vec<_> = notes.collect();
    let totals_end = HEADING_HEIGHT + TOTAL_HEIGHT * report.entrants.len() as i32;
    let notes_start = totals_end + QUERIES_HEIGHT + MARGIN;
    let height = notes_start + NOTE_HEIGHT * notes.len() as i32 + MARGIN / 2;

    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(&report.title, &font(26, HPos::Left), (MARGIN, 30))?;
        page.draw_text("Total time (shorter is better)", &font(19, HPos::Left), (MARGIN, HEADING_HEIGHT - 18))?;
        draw_totals(&page, report)?;
        page.draw_text("Each query, in milliseconds", &font(19, HPos::Left), (MARGIN, totals_end + 28))?;
        draw_queries(&page, &page.clone().shrink((0, totals_end), (WIDTH, QUERIES_HEIGHT)), report)?;
        for (line, note) in (0..).zip(&notes) {
            page.draw_text(note, &font(15, HPos::Left), (MARGIN, notes_start + line * NOTE_HEIGHT))?;
        }
        page.present()?;
    }
    Ok(svg)
}

fn draw_totals(page: &Area, report: &Report) -> Result<()> {
    let totals: Vec<_> = (0..report.entrants.len()).map(|entrant| report.total_seconds(entrant)).collect();
    let longest = totals.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
    let left = MARGIN + 20 + 8 * report.entrants.iter().map(String::len).max().unwrap_or_default() as i32;
    for (entrant, (name, total)) in report.entrants.iter().zip(totals).enumerate() {
        let middle = HEADING_HEIGHT + TOTAL_HEIGHT * entrant as i32 + TOTAL_HEIGHT / 2;
        // An entrant without a total keeps a stub, to show its colour.
        let right = left + total.map_or(6, |total| (total / longest * f64::from(WIDTH - left - 110)) as i32);
        let label = total.map_or("no total: a query failed".into(), |total| format!("{} ms", milliseconds(total)));
        page.draw_text(name, &font(17, HPos::Right), (left - 10, middle))?;
        page.draw(&Rectangle::new([(left, middle - 9), (right, middle + 9)], colour(entrant)))?;
        page.draw_text(&label, &font(17, HPos::Left), (right + 8, middle))?;
    }
    Ok(())
}

fn draw_queries(page: &Area, panel: &Area, report: &Report) -> Result<()> {
    let entrants = report.entrants.len();
    let timings = (0..entrants).flat_map(|entrant| report.timings(entrant)).flatten();
    let longest = timings.map(|timing| timing.median_seconds * 1e3).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(panel)
        .margin(MARGIN)
        .margin_top(50)
        .y_label_area_size(50)
        .build_cartesian_2d(0.0..report.queries.len() as f64, 0.0..longest * 1.08)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(INK.mix(0.12))
        .y_label_style(("sans-serif", 16, &INK))
        .y_label_formatter(&|value| format!("{}", *value as f32))
        .draw()?;

    let bar_width = 0.8 / entrants as f64;
    for (index, row) in report.queries.iter().enumerate() {
        let label = |text: &str, size, place, below: i32| {
            let (x, y) = chart.backend_coord(&place);
            page.draw_text(text, &font(size, HPos::Center), (x, y + below))
        };
        label(&row.name, 16, (index as f64 + 0.5, 0.0), 14)?;
        for (entrant, outcome) in row.outcomes.iter().enumerate() {
            let left = index as f64 + 0.1 + bar_width * entrant as f64;
            let Some(timing) = outcome.timing() else {
                label("×", 18, (left + bar_width / 2.0, 0.0), -9)?;
                continue;
            };
            let top = timing.median_seconds * 1e3;
            chart.plotting_area().draw(&Rectangle::new([(left, 0.0), (left + bar_width, top)], colour(entrant)))?;
            if entrants * report.queries.len() <= LABELLED_BARS {
                label(&milliseconds(timing.median_seconds), 14, (left + bar_width / 2.0, top), -9)?;
            }
        }
    }
    Ok(())
}

/// Each round through the colours is paler than the one before.
fn colour(entrant: usize) -> ShapeStyle {
    COLOURS[entrant % COLOURS.len()].mix(1.0 / (1 + entrant / COLOURS.len()) as f64).filled()
}

fn font(size: i32, alignment: HPos) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK).pos(Pos::new(alignment, VPos::Center))
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < NOTE_CHARACTERS => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
