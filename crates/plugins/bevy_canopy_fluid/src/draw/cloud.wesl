// Marches through a box of gas, with the same model of light as the path tracer.

import bevy_pbr::render::{
    forward_io::VertexOutput,
    mesh_view_bindings::{view, lights},
    mesh_view_types::DIRECTIONAL_LIGHT_FLAGS_SHADOWS_ENABLED_BIT,
    shadows::fetch_directional_shadow,
    view_transformations::{frag_coord_to_ndc, position_ndc_to_world, position_world_to_view},
};
@if(DEPTH_PREPASS) import bevy_pbr::prepass::utils::prepass_depth;
@if(TONEMAP_IN_SHADER) import bevy_core_pipeline::tonemapping::tone_mapping;

struct Cloud {
    // Takes the box to the unit cube.
    box_from_world: mat4x4<f32>,
    // One colour throughout, or with a last part of 1, the texture's.
    albedo: vec4<f32>,
    // The fire as one lamp: its place and its intensity.
    flame: vec3<f32>,
    steps: f32,
    glow: vec3<f32>,
    anisotropy: f32,
}

@group(constants::MATERIAL_BIND_GROUP) @binding(0) var<uniform> cloud: Cloud;
@group(constants::MATERIAL_BIND_GROUP) @binding(1) var fields: texture_3d<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(2) var trilinear: sampler;
@group(constants::MATERIAL_BIND_GROUP) @binding(3) var albedos: texture_3d<f32>;

const ALL_AROUND: f32 = 0.07957747;
const SHADOW_STEPS: i32 = 5;

fn to_box(direction: vec3<f32>) -> vec3<f32> {
    return (cloud.box_from_world * vec4(direction, 0.0)).xyz;
}

// Where a ray enters and leaves the unit cube.
fn chord(origin: vec3<f32>, direction: vec3<f32>) -> vec2<f32> {
    let pace = 1.0 / select(direction, vec3(1e-9), abs(direction) < vec3(1e-9));
    let near = min(-origin * pace, (1.0 - origin) * pace);
    let far = max(-origin * pace, (1.0 - origin) * pace);
    return vec2(max(max(near.x, near.y), max(near.z, 0.0)), min(min(far.x, far.y), far.z));
}

// The optical depth from a point out of the box. Steps grow, as near smoke casts the sharper shadow.
fn depth_towards(point: vec3<f32>, direction: vec3<f32>, steps: i32) -> f32 {
    let heading = to_box(direction);
    let span = chord(point, heading).y / f32(steps * steps);
    var depth = 0.0;
    for (var step = 0; step < steps; step++) {
        let along = (f32(step * step + step) + 0.5) * span;
        depth += textureSampleLevel(fields, trilinear, point + heading * along, 0.0).a * f32(2 * step + 1) * span;
    }
    return depth;
}

// The light that the gas at a point scatters towards the camera, before its albedo.
fn incoming(world: vec3<f32>, point: vec3<f32>, direction: vec3<f32>, albedo: vec3<f32>, pixel: vec2<f32>) -> vec3<f32> {
    let fading = sqrt(saturate(1.0 - dot(albedo, vec3(0.2126, 0.7152, 0.0722))));
    let above = exp(-fading * depth_towards(point, vec3(0.0, 1.0, 0.0), 2));
    let before = exp(-fading * depth_towards(point, -direction, 2));
    var light = lights.ambient_color.rgb * 0.5 * (above + before);
    for (var index = 0u; index < lights.n_directional_lights; index++) {
        let sun = &lights.directional_lights[index];
        var open = 1.0;
        if ((*sun).flags & DIRECTIONAL_LIGHT_FLAGS_SHADOWS_ENABLED_BIT) != 0u {
            open = fetch_directional_shadow(index, vec4(world, 1.0), (*sun).direction_to_light, position_world_to_view(world).z, pixel);
        }
        let g = cloud.anisotropy;
        let phase = (1.0 - g * g) * pow(1.0 + g * g - 2.0 * g * dot(direction, (*sun).direction_to_light), -1.5);
        let diffused = exp(-0.25 * depth_towards(point, (*sun).direction_to_light, SHADOW_STEPS));
        let direct = diffused * diffused * diffused * diffused;
        // One octave of multiple scattering, as strong as the tracer's.
        let h = 3.0 / (1.0 + 2.0 * sqrt(1.0 - 0.9 * albedo));
        light += (*sun).color.rgb * open * ALL_AROUND * (direct * phase + (h * h - 1.0) / 0.6 * (diffused - direct));
        // Stands in for the sky, as a share of the sun.
        @if(ENVIRONMENT_MAP)
        light += (*sun).color.rgb * 0.025 * (above + before);
    }
    let to_flame = cloud.flame - world;
    return light * view.exposure + cloud.glow * ALL_AROUND / max(dot(to_flame, to_flame), 0.1);
}

@fragment
fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
    let ndc = frag_coord_to_ndc(in.position);
    let eye = position_ndc_to_world(vec3(ndc.xy, 1.0));
    let direction = normalize(in.world_position.xyz - eye);
    let origin = (cloud.box_from_world * vec4(eye, 1.0)).xyz;
    let heading = to_box(direction);
    var span = chord(origin, heading);
    @if(DEPTH_PREPASS) {
        let depth = prepass_depth(in.position, 0u);
        if depth > 0.0 {
            span.y = min(span.y, distance(position_ndc_to_world(vec3(ndc.xy, depth)), eye));
        }
    }
    let cells = vec3<f32>(textureDimensions(fields));
    let count = ceil((span.y - span.x) * length(heading * cells) / max(cells.x, max(cells.y, cells.z)) * cloud.steps);
    let stride = (span.y - span.x) / max(count, 1.0);
    let jitter = fract(52.9829189 * fract(dot(in.position.xy, vec2(0.06711056, 0.00583715))));

    var light = vec3(0.0);
    var through = 1.0;
    for (var step = 0.0; step < count && through > 0.004; step += 1.0) {
        let along = span.x + (step + jitter) * stride;
        let point = origin + heading * along;
        let gas = textureSampleLevel(fields, trilinear, point, 0.0);
        var source = gas.rgb;
        if gas.a > 0.0 {
            let albedo = mix(cloud.albedo.rgb, textureSampleLevel(albedos, trilinear, point, 0.0).rgb, cloud.albedo.a);
            source += gas.a * albedo * incoming(eye + direction * along, point, direction, albedo, in.position.xy);
        }
        let passed = exp(-gas.a * stride);
        light += source * through * select((1.0 - passed) / gas.a, stride, gas.a * stride < 0.01);
        through *= passed;
    }
    var cover = 1.0 - through;
    @if(TONEMAP_IN_SHADER) {
        // Without HDR the gas is tone mapped by itself, so a bright flame has to hide what is behind it.
        cover = max(cover, 1.0 - exp(-max(light.r, max(light.g, light.b))));
        light = tone_mapping(vec4(light / max(cover, 1e-4), 1.0), view.color_grading).rgb * cover;
    }
    return vec4(light, cover);
}
