//! Our ratio to the best peer, row by row, as an SVG bar chart.

use crate::report::Line;
use crate::units;

const WIDTH: f64 = 920.0;
const LABELS: f64 = 470.0;
const BARS: f64 = 370.0;
const TOP: f64 = 60.0;
const ROW: f64 = 24.0;

/// The scale is logarithmic, and each bar starts at parity.
pub(crate) fn svg(lines: &[Line]) -> String {
    let bars: Vec<_> = lines.iter().filter_map(|line| Some((line, line.ratio()?))).collect();
    let powers = bars.iter().map(|(_, ratio)| ratio.log10()).filter(|power| power.is_finite());
    let (lowest, highest) = (powers.clone().fold(0.0, f64::min), powers.fold(1.0, f64::max));
    let x = |power: f64| LABELS + BARS * (power - lowest) / (highest - lowest);
    let bottom = TOP + ROW * bars.len() as f64;
    let height = bottom + 12.0;

    let mut shapes = vec![
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        text(WIDTH / 2.0, 24.0, "middle", "Times better than the best peer (logarithmic)"),
    ];
    for power in lowest.ceil() as i32..=highest.floor() as i32 {
        let at = x(power.into());
        shapes.push(format!(r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="lightgray"/>"#));
        shapes.push(text(at, TOP - 8.0, "middle", &format!("{}x", 10f64.powi(power))));
    }
    for (index, (line, ratio)) in bars.into_iter().enumerate() {
        let y = TOP + ROW * (index as f64 + 0.5);
        let (start, end) = (x(0.0), x(ratio.log10().clamp(lowest, highest)));
        let colour = if ratio < 1.0 { "chocolate" } else { "steelblue" };
        shapes.push(text(LABELS - 10.0, y + 4.0, "end", &format!("{}: {}", line.title, line.figure.label())));
        shapes.push(format!(r#"<path d="M{start:.1} {y}H{end:.1}" stroke="{colour}" stroke-width="16"/>"#));
        shapes.push(text(start.max(end) + 6.0, y + 4.0, "start", &format!("{}x", units::count(ratio))));
    }
    let attributes = format!(r#"viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12""#);
    format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {attributes}>\n{}\n</svg>\n", shapes.join("\n"))
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
}
