//! What version 0.1 stored, as the files in `v1` have it, is still read whole and still written the same.

mod nodes;
mod text;

/// The `N` columns of each line of a data file.
fn rows<const N: usize>(file: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    let lines = file.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().try_into().unwrap())
}
