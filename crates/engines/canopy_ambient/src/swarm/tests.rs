use canopy_math::{
    collider::Shape,
    grid::Grid,
    simd::{SimdLimit, pool},
};
use glam::{Affine3A, UVec3, Vec2, Vec4};

use super::*;
use crate::Facing;

const STEP: f32 = 1.0 / 30.0;
const LENS: Lens = Lens { forward: Vec3::NEG_Z, up: Vec3::Y, footprint: [0.0, 0.002] };

fn rain() -> Particles {
    Particles {
        life: Vec2::new(0.6, 1.1),
        fall: Vec2::new(8.0, 10.0),
        aspect: 0.2,
        streak: 0.03,
        sheltered: true,
        ..Particles::default()
    }
}

fn open(wind: &WindField) -> Surroundings<'_> {
    Surroundings { wind, gases: &[], solids: &[], sheets: &[] }
}

fn look_from(swarm: &mut Swarm, particles: &Particles, eye: Vec3, around: &Surroundings) {
    swarm.prepare(particles, 1, Stage::new(particles, Vec3::ZERO, eye, Vec3::NEG_Z, Vec3::ZERO), around);
}

fn settled(particles: &Particles, count: usize, around: &Surroundings) -> Swarm {
    let mut swarm = Swarm::default();
    look_from(&mut swarm, particles, Vec3::Y, around);
    swarm.resize(count, Onset::Settled, around);
    swarm
}

/// The corners and the opacity of each quad that shows.
fn shown(swarm: &Swarm, lag: f32) -> Vec<([Vec3; 4], f32)> {
    let vertices = 4 * swarm.quads();
    let (mut positions, mut colours) = (vec![[0.0; 3]; vertices], vec![[0.0; 4]; vertices]);
    let quads = Quads { positions: &mut positions, colours: &mut colours, normals: &mut vec![[0.0; 3]; vertices] };
    swarm.write(&LENS, lag, [Vec4::ONE; 2], quads);
    let quads = positions.as_chunks().0.iter().zip(colours.iter().step_by(4));
    quads.map(|(quad, colour)| (quad.map(Vec3::from), colour[3])).filter(|(quad, _)| quad[0] != quad[2]).collect()
}

#[test]
fn the_population_holds_and_nothing_is_born_on_the_lens() {
    let (wind, particles) = (WindField::default(), Particles { clearance: 2.0, ..rain() });
    let mut swarm = settled(&particles, 771, &open(&wind));
    for _ in 0..90 {
        swarm.step(STEP, &open(&wind));
        assert_eq!(swarm.live().count(), 771);
        assert!(swarm.live().all(|(place, age)| age > 0.0 || place.distance(Vec3::Y) > 1.999));
    }
}

#[test]
fn a_halved_count_keeps_the_survivors_and_a_lost_one_drains() {
    let (wind, particles) = (WindField::default(), Particles::default());
    let around = open(&wind);
    let mut whole = settled(&particles, 500, &around);
    let mut halved = whole.clone();
    halved.resize(250, Onset::Gradual, &around);
    assert_eq!(halved.live().count(), 500);
    for _ in 0..50 {
        _ = [&mut whole, &mut halved].map(|swarm| swarm.step(STEP, &around));
    }
    assert!(halved.live().eq(whole.live().take(250)));
    halved.resize(0, Onset::Gradual, &around);
    (0..50).for_each(|_| halved.step(STEP, &around));
    assert_eq!(halved.quads(), 0);
}

#[test]
fn it_is_dry_under_a_thin_roof_in_wind_at_ten_steps_a_second() {
    let wind = WindField::steady(Vec3::X * 6.0);
    let roof = Shape::Box { size: Vec3::new(3.0, 0.001, 3.0) };
    let solids = [Solid::still(roof, Affine3A::from_translation(Vec3::new(0.0, 2.0, -3.0)))];
    let around = Surroundings { solids: &solids, ..open(&wind) };
    let mut swarm = settled(&rain(), 4000, &around);
    let mut over = 0;
    for step in 0..30 {
        swarm.step(0.1, &around);
        for (quad, _) in shown(&swarm, (step % 4) as f32 * 0.03) {
            let centre = quad[0].midpoint(quad[2]);
            if centre.x.abs() < 1.5 && (centre.z + 3.0).abs() < 1.5 {
                assert!(centre.y > 2.0, "a drop at {centre}");
                over += 1;
            }
        }
    }
    assert!(over > 500, "{over}");
}

#[test]
fn particles_stay_in_the_world_and_the_box_follows_the_camera() {
    let (wind, still) = (WindField::default(), Particles { fall: Vec2::ZERO, sway: 0.0, ..Particles::default() });
    let around = open(&wind);
    let mut swarm = settled(&still, 1000, &around);
    let before: Vec<Vec3> = swarm.live().map(|(place, _)| place).collect();
    look_from(&mut swarm, &still, Vec3::ONE.with_z(0.0), &around);
    swarm.step(STEP, &around);
    assert!(swarm.live().zip(before).filter(|((now, _), then)| now == then).count() > 850);
    look_from(&mut swarm, &still, Vec3::X * 5000.0, &around);
    let quads = shown(&swarm, 0.0);
    assert!(quads.len() > 900 && quads.iter().all(|(quad, _)| (quad[0].x - 5000.0).abs() < 4.6));
}

#[test]
fn particles_ride_the_gas_inside_its_box_and_the_wind_outside() {
    let (wind, size) = (WindField::steady(Vec3::X * 2.0), UVec3::splat(4));
    let gas = Gas { velocity: [0.0, 3.0, 0.0].map(|speed| Grid::filled(size, speed)), ..Gas::default() };
    let around = Surroundings { gases: &[&gas], ..open(&wind) };
    let light =
        Particles { follow: Follow::Entity, fall: Vec2::ZERO, sway: 0.0, inertia: 0.01, ..Particles::default() };
    let mut swarm = Swarm::default();
    look_from(&mut swarm, &light, Vec3::Y, &around);
    swarm.resize(400, Onset::Gradual, &around);
    swarm.step(STEP, &around);
    let before: Vec<_> = swarm.live().collect();
    swarm.step(STEP, &around);
    let inside = |place: Vec3| place.min_element() > 0.0 && place.max_element() < 4.0;
    assert!(before.iter().filter(|(place, _)| inside(*place)).count() > 20);
    for ((then, _), (now, _)) in before.into_iter().zip(swarm.live()) {
        let expected = if inside(then) { Vec3::Y * 3.0 } else { Vec3::X * 2.0 };
        assert!(((now - then) / STEP).abs_diff_eq(expected, 0.01));
    }
}

#[test]
fn quads_face_the_camera_and_are_never_thinner_than_two_pixels() {
    let wind = WindField::steady(Vec3::new(3.0, 0.0, 2.0));
    let mut ahead = shown(&settled(&rain(), 500, &open(&wind)), 0.0);
    ahead.retain(|(quad, _)| quad.iter().all(|corner| corner.z < 0.0));
    assert!(ahead.len() > 200);
    for ([a, b, c, _], opacity) in ahead {
        assert!((b - a).cross(c - b).normalize().z > 0.99);
        assert!(a.distance(b) > 0.99 * 0.004 * a.midpoint(c).z.abs() && opacity <= 1.0);
    }
}

#[test]
fn tumbling_quads_keep_their_size() {
    let leaves = Particles { facing: Facing::Tumble, size: Vec2::splat(0.4), aspect: 0.5, ..Particles::default() };
    let quads = shown(&settled(&leaves, 100, &open(&WindField::default())), 0.0);
    assert!(quads.len() > 80);
    for ([a, b, c, _], _) in quads {
        assert!((a.distance(b) - 0.2).abs() < 1e-4 && (b.distance(c) - 0.4).abs() < 1e-4);
        assert!((b - a).dot(c - b).abs() < 1e-4);
    }
}

#[test]
fn threads_change_no_bit_and_instruction_sets_agree() {
    let mut wind = WindField::default();
    wind.add(Vec3::X * 4.0, 0.5, 2.0, 1.0);
    let run = |threads, limit| {
        pool(threads, limit).unwrap().install(|| {
            let mut swarm = settled(&rain(), 10_000, &open(&wind));
            (0..5).for_each(|_| swarm.step(STEP, &open(&wind)));
            swarm.step(0.0, &open(&wind));
            (swarm.live().collect::<Vec<_>>(), shown(&swarm, 0.01))
        })
    };
    let best = run(1, SimdLimit::Best);
    assert!(best == run(3, SimdLimit::Best));
    for limit in [SimdLimit::Scalar, SimdLimit::Avx2] {
        let agree = run(2, limit).0.iter().zip(&best.0).filter(|(a, b)| a.0.distance(b.0) < 1e-3).count();
        assert!(agree > 9990, "{limit:?}: {agree}");
    }
}
