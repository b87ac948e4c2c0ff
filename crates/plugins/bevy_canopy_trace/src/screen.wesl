// Draws a traced picture whole, in the middle of the viewport, through a Catmull-Rom filter.

import bevy_core_pipeline::fullscreen_vertex_shader::FullscreenVertexOutput;

@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;

fn tap(texel: vec2<f32>, size: vec2<f32>) -> vec3<f32> {
    return textureSampleLevel(picture, bilinear, texel / size, 0.0).rgb;
}

@fragment
fn fragment(in: FullscreenVertexOutput) -> @location(0) vec4<f32> {
    let size = vec2<f32>(textureDimensions(picture));
    let texels_per_pixel = size * abs(vec2(dpdx(in.uv.x), dpdy(in.uv.y)));
    var stretch = max(texels_per_pixel.x, texels_per_pixel.y) / texels_per_pixel;
    // A live size is rounded to whole pixels, which is no reason for a border.
    stretch = select(stretch, vec2(1.0), stretch < vec2(1.01));
    let place = ((in.uv - 0.5) * stretch + 0.5) * size;
    if any(place < vec2(0.0)) || any(place > size) {
        return vec4(0.0, 0.0, 0.0, 1.0);
    }

    // The middle two texels of each axis share a bilinear tap, and the faint corners are left out.
    let first = floor(place - 0.5) + 0.5;
    let t = place - first;
    let before = t * (t * (1.0 - 0.5 * t) - 0.5);
    let after = t * t * (0.5 * t - 0.5);
    let inner = 1.0 - before - after;
    let middle = first + t * (0.5 + t * (2.0 - 1.5 * t)) / inner;
    let centre = tap(middle, size);
    let sum = centre * inner.x * inner.y
        + (tap(vec2(first.x - 1.0, middle.y), size) * before.x + tap(vec2(first.x + 2.0, middle.y), size) * after.x) * inner.y
        + (tap(vec2(middle.x, first.y - 1.0), size) * before.y + tap(vec2(middle.x, first.y + 2.0), size) * after.y) * inner.x;
    let colour = sum / (inner.x + inner.y - inner.x * inner.y);
    // Overshoot in linear light would draw dark rings around highlights.
    return vec4(max(colour, centre * 0.75), 1.0);
}
