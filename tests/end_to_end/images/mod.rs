//! Images and samplers: their values, options, files, findings and debugging.

mod debugging;
mod generated;
mod options;
mod specified;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::Scratch;

pub fn tests() -> Vec<Trial> {
    let areas = [specified::tests(), generated::tests(), options::tests(), debugging::tests()];
    areas.into_iter().flatten().collect()
}

/// A folder with `a.comp`, whose `main` has these statements, with `p` for the thread's position.
fn shader(size: [u32; 2], declarations: &str, body: &str) -> Scratch {
    let [x, y] = size;
    Scratch::with(
        "a.comp",
        format!(
            "#version 460\n{declarations}\nlayout(local_size_x = {x}, local_size_y = {y}) in;\n\
             void main() {{\nivec2 p = ivec2(gl_GlobalInvocationID.xy);\n{body}\n}}\n"
        ),
    )
}

/// Copies `source` to `target`, texel by texel, in workgroups of 4 by 4.
fn copier(format: &str, body: &str) -> Scratch {
    let declarations = format!(
        "layout(binding = 0) uniform sampler2D source; layout(binding = 1, {format}) uniform image2D target;"
    );
    shader([4, 4], &declarations, body)
}

const COPY: &str = "imageStore(target, p, texelFetch(source, p, 0));";

fn numbers(values: &Value) -> Vec<f64> {
    values
        .as_array()
        .expect("it is a list")
        .iter()
        .map(|it| it.as_f64().unwrap_or(f64::NAN))
        .collect()
}

#[track_caller]
fn assert_close(values: &Value, expected: &[f64]) {
    let values = numbers(values);
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-5;
    assert!(
        values.len() >= expected.len() && values.iter().zip(expected).all(is_close),
        "{values:?}\n{expected:?}"
    );
}
