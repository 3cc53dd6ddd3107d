// A shadow's bias grows with the slope of the depth, and unlit pixels need none.
fn shadow(depth: f32, facing: f32) -> f32 {
    let slope = fwidth(depth);
    if facing <= 0 { return 0; }
    return step(depth - slope, 0.5);
}

@fragment
fn main(@location(0) uv: vec2f) -> @location(0) vec4f {
    return vec4f(vec3f(shadow(uv.y, uv.x - 0.3)), 1);
}
