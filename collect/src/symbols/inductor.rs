//! Reads which operators a kernel came from, in the comments of a file that Inductor has generated.

use super::look_up::{Place, Places, open};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

const MAX_BYTES: u64 = 256 << 20;

/// The addresses are line numbers. Each launch follows a comment that lists its operators.
pub fn look_up(path: &Path, places: &mut Places) {
    let Some(file) = open(path) else { return };
    let mut operators = None;
    for (number, line) in (1..).zip(BufReader::new(file.take(MAX_BYTES)).lines().map_while(Result::ok)) {
        let line = line.trim_start();
        if line.starts_with('#') {
            if let Some((_, list)) = line.split_once("Original ATen: [") {
                operators =
                    list.split(']').next().map(|list| list.replace("aten.", "aten::").replace(", ", " + "));
            }
        } else if line.contains(".run(") || line.contains("extern_kernels.") || line.contains("torch.ops.") {
            if let (Some(operator), Some(places)) = (operators.take(), places.get_mut(&number)) {
                places.push(Place { operator, ..Place::default() });
            }
        } else if line.starts_with("def ") {
            operators = None;
        }
    }
}
