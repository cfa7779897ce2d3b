// SPDX-License-Identifier: GPL-2.0-or-later
// Every byte here is allocated deep within the standard library. Each round adds to two lines.
use std::collections::BTreeMap;
use std::time::Duration;

const ROUNDS: u32 = 300;

fn measure(series: &mut BTreeMap<u32, Vec<u32>>, round: u32) {
    let readings = (0..25_000).map(|step| step + round).collect(); // the cache
    series.insert(round, readings);
}

fn label() -> &'static str {
    Box::leak("x".repeat(1000).into_boxed_str()) // the lost line
}

fn main() {
    let mut series = BTreeMap::new();
    let mut letters = 0;
    for round in 0..ROUNDS {
        measure(&mut series, round);
        letters += label().chars().filter(|letter| *letter == 'x').count();
        std::thread::sleep(Duration::from_millis(4));
    }
    println!("{} {}", letters, series.values().flatten().max().unwrap());
}
