//! Baking, loading and options.

use std::{fs, path::Path};

use bevy::{pbr::Lightmap, prelude::*};
use bevy_canopy::{
    bake::{BakeSource, Baked},
    prelude::*,
    shared::{Execution, attribute, triangles},
};
use canopy_image::{Rgb, compare::Difference, file::Encoding, finish::*};

use crate::{Game, lambert};

fn grey(albedo: f32) -> StandardMaterial {
    StandardMaterial { base_color: Color::linear_rgb(albedo, albedo, albedo), ..lambert() }
}

fn quick(density: f32) -> Bake {
    Bake { density: Some(density), samples: 16, preview: false, ..default() }
}

impl Game {
    /// A camera that looks down from 10 m, and a sun that comes from this direction.
    fn outdoors(sun: Vec3) -> Self {
        let mut game = Self::new();
        game.insert_resource(GlobalAmbientLight::NONE);
        let camera = game.camera(TraceMode::Hold);
        *game.edit::<Transform>(camera) = Transform::from_xyz(0.0, 10.0, 0.0).looking_to(Vec3::NEG_Y, Vec3::NEG_Z);
        game.spawn((
            Name::new("sun"),
            DirectionalLight { illuminance: 1000.0, ..default() },
            Transform::default().looking_to(-sun, Vec3::Z),
        ));
        game
    }

    fn put(&mut self, name: &'static str, mesh: impl Into<Mesh>, albedo: f32, at: Vec3) -> Entity {
        let parts = self.solid(mesh, grey(albedo));
        self.spawn((parts, Name::new(name), Transform::from_translation(at)))
    }

    fn floor(&mut self, side: f32) -> Entity {
        self.put("floor", Plane3d::new(Vec3::Y, Vec2::splat(side / 2.0)), 0.5, Vec3::ZERO)
    }

    fn settle(&mut self, owner: Entity) -> BakeStatus {
        self.run(3);
        while matches!(self.get::<BakeStatus>(owner), BakeStatus::Waiting | BakeStatus::Baking(_)) {
            std::thread::sleep(std::time::Duration::from_millis(5));
            self.update();
        }
        self.run(3);
        self.get::<BakeStatus>(owner).clone()
    }

    fn bake(&mut self, bake: Bake) -> Entity {
        let owner = self.spawn(bake);
        assert_eq!(self.settle(owner), BakeStatus::Ready);
        owner
    }

    fn baked(&self, owner: Entity) -> std::sync::Arc<Baked> {
        let BakeSource::Memory(baked) = self.get::<BakedLight>(owner).source.clone() else { panic!() };
        baked
    }

    /// Each triangle's corners in the world, and in the lightmap's texels.
    fn flattened(&self, part: Entity) -> Vec<([Vec3; 3], [Vec2; 3])> {
        let (mesh, lightmap) = (self.mesh(part), self.get::<Lightmap>(part));
        let size = self.world().resource::<Assets<Image>>().get(&lightmap.image).unwrap().size_f32();
        let (points, uvs) =
            (attribute::<Vec3>(mesh, Mesh::ATTRIBUTE_POSITION), attribute::<Vec2>(mesh, Mesh::ATTRIBUTE_UV_1));
        let texel = |vertex: u32| (lightmap.uv_rect.min + lightmap.uv_rect.size() * uvs[vertex as usize]) * size;
        let place = |vertex: u32| self.get::<GlobalTransform>(part).transform_point(points[vertex as usize]);
        triangles(mesh).unwrap().into_iter().map(|triangle| (triangle.map(place), triangle.map(texel))).collect()
    }

    /// The light at a point of a mesh, as a bicubic filter reads it.
    fn light(&self, part: Entity, point: Vec3) -> Vec3 {
        let within = |([a, b, c], [p, q, r]): ([Vec3; 3], [Vec2; 3])| {
            let at = Mat3::from_cols(b - a, c - a, (b - a).cross(c - a).normalize()).inverse() * (point - a);
            (at.x.min(at.y).min(1.0 - at.x - at.y) > -1e-4 && at.z.abs() < 1e-3)
                .then(|| p + (q - p) * at.x + (r - p) * at.y)
        };
        let place = self.flattened(part).into_iter().find_map(within).unwrap() - 0.5;
        let image = self.world().resource::<Assets<Image>>().get(&self.get::<Lightmap>(part).image).unwrap();
        let spline = |x: f32| ((2.0 - x.abs()).max(0.0).powi(3) - 4.0 * (1.0 - x.abs()).max(0.0).powi(3)) / 6.0;
        let tap = |texel: Vec2| {
            let bytes = &image.data.as_ref().unwrap()[4 * (texel.y as u32 * image.width() + texel.x as u32) as usize..];
            canopy_bake::decode(u32::from_le_bytes(*bytes.first_chunk().unwrap()))
                * (texel - place).map(spline).element_product()
        };
        (0..16).map(|cell| tap(place.floor() + IVec2::new(cell % 4 - 1, cell / 4 - 1).as_vec2())).sum()
    }
}

#[test]
fn a_lightmap_holds_irradiance_over_pi_on_any_number_of_threads() {
    let [one, two] = [1, 2].map(|threads| {
        let mut game = Game::outdoors(Vec3::new(0.6, 0.8, 0.0));
        game.insert_resource(Execution { threads, ..default() })
            .insert_resource(GlobalAmbientLight { brightness: 50.0, ..default() });
        let floor = game.floor(40.0);
        game.put("ball", Sphere::new(0.5), 0.5, Vec3::Y);
        let owner = game.bake(Bake { preview: threads == 2, ..quick(2.0) });
        let light = game.light(floor, Vec3::new(15.0, 0.0, 15.0));
        assert!((light / (800.0 / std::f32::consts::PI + 50.0) - 1.0).abs().max_element() < 0.01, "{light}");
        game.baked(owner)
    });
    assert!(one == two);
}

#[test]
fn a_sealed_room_in_sunlight_stays_black() {
    for (thickness, turn) in [(0.3, 0.0), (0.02, 0.0), (0.02, 0.5), (0.0, 0.5)] {
        let (mut game, turn) = (Game::outdoors(Vec3::new(0.5, 0.7, 0.3)), Quat::from_rotation_y(turn));
        let floor = game.floor(6.0);
        let walls = [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z, Vec3::Y].map(|out| {
            let wall = match thickness {
                0.0 => Mesh::from(Plane3d::new(-out, Vec2::ONE)),
                _ => Cuboid::from_size((2.0 + 2.0 * thickness) * (1.0 - out.abs()) + out.abs() * thickness).into(),
            };
            let wall = game.put("wall", wall, 0.8, turn * out * (1.0 + thickness / 2.0) + Vec3::Y * 0.9);
            game.edit::<Transform>(wall).rotation = turn;
            wall
        });
        game.bake(quick(10.0));
        for step in 0..=40 {
            let along = (step as f32 / 20.0 - 1.0) * 0.999;
            for point in [Vec3::new(along, 0.0, 0.999), Vec3::new(0.999, 0.0, along), Vec3::new(-0.999, 0.0, along)] {
                assert_eq!(game.light(floor, turn * point), Vec3::ZERO, "{thickness} {point}");
            }
            assert_eq!(game.light(walls[0], turn * Vec3::new(1.0, 1.899, along)), Vec3::ZERO, "{thickness} {along}");
        }
        assert!(game.light(floor, Vec3::new(2.5, 0.0, 2.5)).x > 200.0);
    }
}

#[test]
fn nine_tiles_match_one_plane() {
    let tiles = |count: i32| {
        let (mut game, side) = (Game::outdoors(Vec3::NEG_Y), 3.0 / count as f32);
        game.spawn((PointLight { intensity: 20_000.0, ..default() }, Transform::from_xyz(0.3, 1.5, 0.2)));
        let at = |tile: i32| {
            (Vec3::new((tile % count) as f32, 0.0, (tile / count) as f32) + Vec3::new(0.5, 0.0, 0.5)) * side
                - Vec3::new(1.5, 0.0, 1.5)
        };
        let tiles: Vec<Entity> = (0..count * count)
            .map(|tile| game.put("tile", Plane3d::new(Vec3::Y, Vec2::splat(side / 2.0)), 0.5, at(tile)))
            .collect();
        game.bake(quick(12.0));
        (game, tiles)
    };
    let ((whole, plane), (tiled, tiles)) = (tiles(1), tiles(3));
    for z in [-0.45, -0.2, 0.0, 0.3] {
        let point = Vec3::new(-0.5, 0.0, z);
        let (expected, [left, right]) =
            (whole.light(plane[0], point).x, [3, 4].map(|tile| tiled.light(tiles[tile], point).x));
        assert!(
            (left / right - 1.0).abs() < 0.005 && (left / expected - 1.0).abs() < 0.015,
            "{left} {right} {expected}"
        );
    }
}

#[test]
fn a_box_sunk_in_a_floor_has_no_halo() {
    for double_sided in [false, true] {
        let mut game = Game::outdoors(Vec3::new(0.6, 0.8, 0.0));
        let (floor, parts) =
            (game.floor(4.0), game.solid(Cuboid::new(1.07, 1.0, 1.07), StandardMaterial { double_sided, ..grey(0.7) }));
        game.spawn(parts);
        game.bake(Bake { samples: 64, ..quick(12.0) });
        let camera = game.world_mut().query_filtered::<Entity, With<PathTraced>>().single(game.world()).unwrap();
        (game.edit::<PathTraced>(camera).mode, game.edit::<PathTraced>(camera).samples) = (TraceMode::Converge, 256);
        game.run(12);
        // The pixel from 0.5625 to 0.625 is the first that shows only floor.
        let traced = game.seen(camera, 0.59, 0.0).x / bevy::camera::Exposure::default().exposure() / 0.5;
        for x in [0.536, 0.56, 0.59] {
            assert!((game.light(floor, Vec3::X * x).x / traced - 1.0).abs() < 0.05, "{x}");
        }
    }
}

#[test]
fn texels_are_even_and_own_uvs_are_kept() {
    let mut game = Game::outdoors(Vec3::Y);
    let plane = Mesh::from(Plane3d::new(Vec3::Y, Vec2::new(2.0, 1.0)));
    let own = game.put(
        "own",
        plane
            .clone()
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, plane.attribute(Mesh::ATTRIBUTE_UV_0).unwrap().clone()),
        0.5,
        Vec3::ZERO,
    );
    let (handle, cube) = (game.get::<Mesh3d>(own).clone(), game.solid(Cuboid::default(), grey(0.5)));
    let cubes = [Vec3::ONE, Vec3::ONE, Vec3::new(3.0, -0.5, 2.0)]
        .map(|scale| game.spawn((cube.clone(), Transform::from_scale(scale))));
    let ring = game.put("ring", Torus::new(1.0, 2.0), 0.5, Vec3::Y);
    game.bake(Bake { samples: 2, ..quick(24.0) });
    assert!(game.get::<Mesh3d>(own) == &handle && game.get::<Mesh3d>(cubes[0]) == game.get::<Mesh3d>(cubes[1]));
    for part in [own, cubes[0], cubes[2], ring] {
        let areas = game
            .flattened(part)
            .into_iter()
            .map(|([a, b, c], [p, q, r])| Vec2::new((b - a).cross(c - a).length(), (q - p).perp_dot(r - p).abs()));
        let Vec2 { x: metres, y: texels } = areas.sum();
        assert!(((texels / metres).sqrt() / 24.0 - 1.0).abs() < 0.1, "{metres} {texels}");
    }
}

#[test]
fn an_option_bounces_as_a_new_bake_does() {
    let room = |with_axes: bool, [walls, floor]: [&str; 2]| {
        let mut game = Game::outdoors(Vec3::new(0.3, 0.8, 0.2));
        let ground = game.floor(2.0);
        for out in [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z] {
            game.put("wall", Plane3d::new(-out, Vec2::ONE), 0.9, out + Vec3::Y);
        }
        let choices = "{\"white\": (colour: (0.9, 0.9, 0.9)), \"red\": (colour: (0.9, 0.02, 0.0)), \"sand\": (colour: (0.6, 0.45, 0.2))}";
        let text = format!(
            "{{\"walls\": (parts: [\"wall\"], chosen: \"{walls}\", choices: {choices}), \"floor\": (parts: [\"floor\"], chosen: \"{floor}\", choices: {choices})}}"
        );
        let options = game.spawn(Options::from_ron(&text).unwrap());
        game.run(2);
        if !with_axes {
            let members: Vec<Entity> =
                game.world_mut().query_filtered::<Entity, With<Mesh3d>>().iter(game.world()).collect();
            members
                .iter()
                .for_each(|&member| _ = game.world_mut().entity_mut(member).remove::<bevy_canopy::bake::OnAxis>());
        }
        game.bake(Bake { samples: 256, ..quick(8.0) });
        (game, ground, options)
    };
    let (mut game, ground, options) = room(true, ["white", "white"]);
    for [walls, floor] in [["red", "white"], ["sand", "red"]] {
        game.edit::<Options>(options).choose("walls", walls).unwrap();
        game.edit::<Options>(options).choose("floor", floor).unwrap();
        game.update();
        let (fresh, its_ground, _) = room(false, [walls, floor]);
        for point in [Vec3::ZERO, Vec3::new(0.8, 0.0, 0.7), Vec3::new(-0.8, 0.0, 0.0)] {
            let (switched, expected) = (game.light(ground, point), fresh.light(its_ground, point));
            // Light that bounces off the axes many times is approximate, and this well holds little else.
            assert!(switched.abs_diff_eq(expected, 0.06 * expected.x), "{switched} {expected}");
        }
    }
    assert!(game.edit::<Options>(options).choose("walls", "redd").unwrap_err().contains("did you mean `red`"));
}

#[test]
fn tone_mapping_before_the_multiply_is_plainly_wrong() {
    let mut game = Game::outdoors(Vec3::new(0.6, 0.8, 0.0));
    let floor = game.floor(4.0);
    game.put("box", Cuboid::default(), 0.8, Vec3::Y * 0.5);
    game.insert_resource(GlobalAmbientLight::default());
    let camera = game.world_mut().query_filtered::<Entity, With<PathTraced>>().single(game.world()).unwrap();
    game.bake(quick(16.0));
    (game.edit::<PathTraced>(camera).mode, game.edit::<PathTraced>(camera).samples) = (TraceMode::Converge, 64);
    game.run(8);
    // A strip of floor beside the box, through its shadow, four stops brighter than the camera shows it.
    let (size, point) = (UVec2::new(20, 60), |at: UVec2| Vec2::new(at.x as f32 + 2.5, at.y as f32 + 2.5) / 16.0 - 2.0);
    let light = |at: UVec2| {
        game.light(floor, Vec3::new(point(at).x, 0.0, point(at).y))
            * bevy::camera::Exposure::default().exposure()
            * 16.0
    };
    let shown = |colour: &dyn Fn(UVec2) -> Vec3, scale: f32| {
        let (mut easel, mut rgba) = (Easel::default(), Vec::new());
        easel.tone_map(&Rgb::from_fn(size, colour), &ToneMap { curve: ToneCurve::AgX(None), ..default() });
        easel.write(&mut rgba);
        let texel =
            |at: UVec2| Srgba::from_u8_array(*rgba[4 * (at.y * size.x + at.x) as usize..].first_chunk().unwrap());
        Rgb::from_fn(size, |at| Srgba::from(LinearRgba::from(texel(at)) * scale).to_vec3())
    };
    let traced = shown(&|at| game.picture(camera).colour.pixel(at + 2) * 16.0, 1.0);
    let [right, wrong] = [shown(&|at| light(at) * 0.5, 1.0), shown(&light, 0.5)]
        .map(|picture| Difference::new(&traced, &picture, Encoding::Srgb).score(None).unwrap().flip);
    assert!(right < 0.05 && wrong > 5.0 * right, "{right} {wrong}");
}

fn yard() -> (Game, Entity, Entity) {
    let mut game = Game::outdoors(Vec3::new(0.6, 0.8, 0.0));
    let (floor, crate_) = (game.floor(4.0), game.put("crate", Cuboid::default(), 0.8, Vec3::Y * 0.5));
    game.spawn(Options::from_ron("{\"wood\": (parts: [\"crate\"])}").unwrap());
    (game, floor, crate_)
}

fn names(folder: &Path) -> Vec<std::path::PathBuf> {
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    names.sort();
    names
}

#[test]
fn a_saved_bake_loads_onto_its_scene_and_says_when_it_no_longer_fits() {
    let (folder, (mut game, floor, _)) = (tempfile::tempdir().unwrap(), yard());
    let folder = folder.path().join("cuit à point");
    game.bake(Bake { folder: Some(folder.to_str().unwrap().into()), ..quick(8.0) });
    let (point, manifest) = (Vec3::new(0.8, 0.0, 0.1), folder.join("bake.ron"));
    fs::write(
        &manifest,
        format!("\u{feff}// A note.\r\n{}", fs::read_to_string(&manifest).unwrap().replace('\n', "\r\n")),
    )
    .unwrap();

    let changes: [(&str, fn(&mut Game, Entity)); 4] = [
        ("\"crate\" has moved", |game, crate_| game.edit::<Transform>(crate_).rotate_y(0.1)),
        ("\"crate\" has moved", |game, crate_| _ = game.world_mut().despawn(crate_)),
        ("\"sun\" has changed", |game, _| {
            game.world_mut().query::<&mut DirectionalLight>().single_mut(game.world_mut()).unwrap().illuminance = 9.0
        }),
        ("\"floor\" has changed", |game, _| {
            game.world_mut()
                .resource_mut::<Assets<StandardMaterial>>()
                .iter_mut()
                .for_each(|(_, material)| material.base_color = Color::WHITE)
        }),
    ];
    for (words, change) in changes {
        let (mut later, its_floor, crate_) = yard();
        let owner = later.spawn(BakedLight::load(&folder));
        assert_eq!(later.settle(owner), BakeStatus::Ready);
        assert!(later.light(its_floor, point).abs_diff_eq(game.light(floor, point), 1.5));
        later.put("newcomer", Sphere::default(), 0.5, Vec3::X);
        change(&mut later, crate_);
        later.run(45);
        later.assert_one_problem(&["no longer fits", words]);
        assert!(
            matches!(later.get::<BakeStatus>(owner), BakeStatus::Stale(_))
                && later.world().entity(its_floor).contains::<Lightmap>()
        );
    }
}

#[test]
fn a_damaged_bake_gives_one_error_and_live_light() {
    let (folder, (mut game, floor, _)) = (tempfile::tempdir().unwrap(), yard());
    let owner = game.bake(Bake { folder: Some(folder.path().to_str().unwrap().into()), ..quick(4.0) });
    game.world_mut().despawn(owner);
    for (path, cut) in names(folder.path()).into_iter().flat_map(|path| [(path.clone(), true), (path, false)]) {
        let bytes = fs::read(&path).unwrap();
        if cut { fs::write(&path, &bytes[..bytes.len() / 2]) } else { fs::remove_file(&path) }.unwrap();
        let owner = game.spawn(BakedLight::load(folder.path()));
        assert!(
            matches!(game.settle(owner), BakeStatus::Failed(_)) && !game.world().entity(floor).contains::<Lightmap>()
        );
        game.assert_one_problem(&[path.to_str().unwrap(), "live light"]);
        fs::write(&path, bytes).unwrap();
    }
    assert!(
        game.world_mut().query::<&DirectionalLight>().single(game.world()).unwrap().affects_lightmapped_mesh_diffuse
    );
}

#[test]
fn a_cancelled_bake_leaves_the_last_one_and_a_finished_one_replaces_it() {
    let (folder, (mut game, floor, _)) = (tempfile::tempdir().unwrap(), yard());
    let plan = Bake { folder: Some(folder.path().to_str().unwrap().into()), ..quick(4.0) };
    fs::write(folder.path().join("notes.png"), "mine").unwrap();
    let owner = game.bake(plan.clone());
    let (files, atlas) = (names(folder.path()), game.flattened(floor));
    game.world_mut().entity_mut(owner).insert(Bake {
        samples: 1_000_000,
        density: Some(6.0),
        preview: true,
        ..plan.clone()
    });
    while game.world().get::<Lightmap>(floor).is_none() || game.flattened(floor) == atlas {
        game.update();
    }
    std::assert_matches!(game.get::<BakeStatus>(owner), BakeStatus::Baking(share) if *share > 0.0);
    game.world_mut().entity_mut(owner).remove::<Bake>();
    assert_eq!(
        (game.settle(owner), game.flattened(floor), names(folder.path())),
        (BakeStatus::Ready, atlas, files.clone())
    );

    game.world_mut().entity_mut(owner).insert(Bake { seed: 1, ..plan });
    game.settle(owner);
    assert!(
        names(folder.path()) != files
            && names(folder.path()).len() == files.len()
            && Baked::load(folder.path()).is_ok()
    );
}

#[test]
fn a_bake_that_cannot_be_made_is_refused() {
    for (density, words) in [(9000.0, "would fit"), (f32::NAN, "Bake.density")] {
        let (mut game, ..) = yard();
        let owner = game.spawn(quick(density));
        std::assert_matches!(game.settle(owner), BakeStatus::Failed(_));
        game.assert_one_problem(&[words]);
    }
    let mut empty = Game::outdoors(Vec3::Y);
    let owner = empty.spawn(Bake::default());
    empty.settle(owner);
    empty.assert_one_problem(&["no still, lit mesh"]);
}
