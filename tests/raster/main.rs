//! Pixels from Bevy's own rasteriser. These need a GPU or a software Vulkan driver, so they run on
//! request: `cargo test --test raster`.

mod bake;

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use bevy::{
    camera::{RenderTarget, ScalingMode},
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    log::LogPlugin,
    prelude::*,
    render::{
        RenderPlugin,
        pipelined_rendering::PipelinedRenderingPlugin,
        render_resource::TextureFormat,
        view::screenshot::{Screenshot, ScreenshotCaptured},
    },
    time::TimeUpdateStrategy,
    window::ExitCondition,
    winit::WinitPlugin,
};
use bevy_canopy::{prelude::*, shared::Medium};
use canopy_math::{grid::Grid, medium::Gas};

fn renderer<M>(more: impl bevy::app::Plugins<M>) -> App {
    let mut app = App::new();
    let bevy = DefaultPlugins
        .set(WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() })
        .set(RenderPlugin { synchronous_pipeline_compilation: true, ..default() })
        .disable::<WinitPlugin>()
        .disable::<LogPlugin>()
        .disable::<PipelinedRenderingPlugin>();
    app.add_plugins((bevy, CanopyPlugins, more));
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 30));
    app.finish();
    app.cleanup();
    app
}

/// A game whose camera sees from −2 to 2 in x and y, at 16 pixels a metre, against black.
#[derive(Deref, DerefMut)]
struct Game {
    #[deref]
    app: App,
    camera: Entity,
    target: Handle<Image>,
}

impl Game {
    fn new(kind: impl Bundle) -> Self {
        let mut app = renderer(());
        let world = app.world_mut();
        let target = world.add_asset(Image::new_target_texture(64, 64, TextureFormat::Rgba8UnormSrgb, None));
        let scaling_mode = ScalingMode::FixedVertical { viewport_height: 4.0 };
        let camera = world.spawn((
            kind,
            Camera { clear_color: Color::BLACK.into(), ..default() },
            RenderTarget::Image(target.clone().into()),
            Projection::from(OrthographicProjection { scaling_mode, ..OrthographicProjection::default_3d() }),
            (Tonemapping::None, DebandDither::Disabled, Msaa::Off, Transform::from_xyz(0.0, 0.0, 10.0)),
        ));
        Self { camera: camera.id(), app, target }
    }

    fn solid(&mut self, mesh: impl Into<Mesh>, material: StandardMaterial, at: Vec3) -> Entity {
        let world = self.world_mut();
        let parts = (Mesh3d(world.add_asset(mesh)), MeshMaterial3d::<StandardMaterial>(world.add_asset(material)));
        world.spawn((parts, Transform::from_translation(at))).id()
    }

    fn insert(&mut self, entity: Entity, bundle: impl Bundle) {
        self.world_mut().entity_mut(entity).insert(bundle);
    }

    /// Linear red along the middle row, with time stopped.
    fn row(&mut self) -> Vec<f32> {
        self.world_mut().resource_mut::<Time<Virtual>>().pause();
        (0..10).for_each(|_| self.update());
        self.next_row()
    }

    /// That row, in the very next frame.
    fn next_row(&mut self) -> Vec<f32> {
        let ((send, receive), shot) = (mpsc::channel(), Screenshot::image(self.target.clone()));
        self.world_mut()
            .spawn(shot)
            .observe(move |shot: On<ScreenshotCaptured>| send.send(shot.image.clone()).unwrap());
        let image = (0..1000).find_map(|_| {
            self.update();
            receive.try_recv().ok()
        });
        self.world_mut().resource_mut::<Time<Virtual>>().unpause();
        (0..64).map(|x| image.as_ref().unwrap().get_color_at(x, 32).unwrap().to_linear().red).collect()
    }

    /// The row through `bar`, once it has moved at `speed` to x = 1.
    fn sweep(&mut self, bar: Entity, ghosts: Ghosts, speed: f32) -> Vec<f32> {
        self.insert(bar, ghosts);
        for frame in (0..30).rev() {
            self.insert(bar, Transform::from_xyz(1.0 - speed * frame as f32 / 30.0, 0.0, 0.0));
            self.update();
        }
        self.row()
    }
}

fn unlit(colour: Color) -> StandardMaterial {
    StandardMaterial { unlit: true, ..colour.into() }
}

fn check_ghosts(mut game: Game, spawn_bar: impl Fn(&mut Game, Color) -> Entity) {
    let off = Ghosts { enabled: false, ..default() };
    let one_sample = Ghosts { kind: GhostKind::MotionBlur { samples: 1, shutter: 0.5, fps: 30.0 }, ..default() };
    for alpha in [0.5, 1.0] {
        let bar = spawn_bar(&mut game, Color::WHITE.with_alpha(alpha));
        let plain = game.sweep(bar, off, 0.0);
        assert!((plain[48] - alpha).abs() < 0.01, "{plain:?}");
        assert_eq!(game.sweep(bar, Ghosts::motion_blur(), 0.0), plain);
        assert_eq!(game.sweep(bar, Ghosts::trail(), 0.0), plain);
        assert_eq!(game.sweep(bar, one_sample, 24.0), plain);
        game.world_mut().despawn(bar);
    }
    let bar = spawn_bar(&mut game, Color::WHITE);
    let blurred = game.sweep(bar, Ghosts::motion_blur(), 24.0);
    assert_eq!(blurred[46..50], [1.0; 4]);
    assert!(blurred.iter().filter(|value| (0.1..0.9).contains(*value)).count() >= 5, "{blurred:?}");

    let bands =
        game.sweep(bar, Ghosts { kind: GhostKind::Trail { copies: 4, spacing: 0.1, falloff: 0.6 }, ..default() }, 5.0);
    for (copy, expected) in [1.0, 0.6, 0.36, 0.216, 0.1296, 0.0].into_iter().enumerate() {
        assert!((bands[48 - 8 * copy] - expected).abs() < 0.01 && bands[52 - 8 * copy] == 0.0, "{bands:?}");
    }
}

#[test]
fn ghosts_of_a_mesh_show_only_its_motion() {
    let bar = |game: &mut Game, colour| game.solid(Cuboid::new(0.25, 1.0, 0.25), unlit(colour), Vec3::X);
    check_ghosts(Game::new(Camera3d::default()), bar);
}

#[test]
fn ghosts_of_a_sprite_show_only_its_motion() {
    let bar = |game: &mut Game, colour| game.world_mut().spawn(Sprite::from_color(colour, Vec2::new(0.25, 1.0))).id();
    check_ghosts(Game::new(Camera2d), bar);
}

#[test]
fn ghosts_of_an_opaque_sprite_fade_and_can_end_while_it_animates() {
    let mut game = Game::new(Camera2d);
    let bar = game.world_mut().spawn_empty().id();
    let trail = |copies| Ghosts { kind: GhostKind::Trail { copies, spacing: 0.1, falloff: 0.6 }, ..default() };
    for frame in 0..40 {
        let sprite = Sprite::from_color(Color::WHITE, Vec2::new(0.25, 1.0));
        let sprite = Sprite { flip_x: frame % 2 == 0, alpha_mode: bevy::sprite::SpriteAlphaMode::Opaque, ..sprite };
        game.insert(bar, (sprite, trail(1 + frame / 3 % 3), Transform::from_xyz(frame as f32 * 0.1, 0.0, 0.0)));
        game.update();
    }
    let bands = game.sweep(bar, trail(1), 5.0);
    assert!(bands[48] == 1.0 && (bands[40] - 0.6).abs() < 0.01 && bands[32] == 0.0, "{bands:?}");
}

/// A 2 m cube of black smoke around the origin, of optical depth 1 from face to face.
fn soot() -> impl Bundle {
    let gas = Gas {
        world_from_grid: bevy::math::Affine3A::from_scale_rotation_translation(
            Vec3::splat(0.25),
            Quat::IDENTITY,
            Vec3::NEG_ONE,
        ),
        extinction: Grid::filled(UVec3::splat(8), 0.5),
        albedo: canopy_math::medium::Albedo::Uniform(Vec3::ZERO),
        ..default()
    };
    (Medium(Arc::new(gas)), VolumeStyle::default(), Transform::default(), Visibility::default())
}

#[test]
fn smoke_dims_what_is_behind_it_and_not_a_wall_in_front() {
    let mut game = Game::new(Camera3d::default());
    game.solid(Rectangle::new(9.0, 9.0), unlit(Color::WHITE), Vec3::Z * -3.0);
    game.solid(Rectangle::new(1.0, 9.0), unlit(Color::srgb(0.5, 0.5, 0.5)), Vec3::new(0.5, 0.0, 2.0));
    let clear = game.row();
    game.world_mut().spawn(soot());
    let smoky = game.row();
    assert_eq!(smoky[33..47], clear[33..47]);
    assert!((smoky[24] - (-1f32).exp()).abs() < 0.02, "{smoky:?}");
}

#[test]
fn the_camera_enters_smoke_with_no_jump() {
    let mut game = Game::new(Camera3d::default());
    let camera = game.camera;
    game.solid(Rectangle::new(9.0, 9.0), unlit(Color::WHITE), Vec3::Z * -3.0);
    game.world_mut().spawn(soot());
    for centimetres in 90..=115 {
        let z = centimetres as f32 / 100.0;
        game.insert(camera, (Projection::default(), Transform::from_xyz(0.0, 0.0, z)));
        let (seen, expected) = (game.row()[32], (-0.5 * (z.min(1.0) + 1.0)).exp());
        assert!((seen - expected).abs() < 0.025, "{seen} at {z}, and not {expected}");
    }
}

#[test]
fn a_traced_camera_agrees_in_framing_and_brightness_and_removal_restores_it() {
    let mut game = Game::new(Camera3d::default());
    let (camera, matte) = (
        game.camera,
        StandardMaterial { perceptual_roughness: 1.0, reflectance: 0.0, ..Color::srgb(0.7, 0.7, 0.7).into() },
    );
    game.solid(Rectangle::new(2.0, 2.0), matte, Vec3::X * 0.5);
    game.insert_resource(GlobalAmbientLight::NONE);
    game.world_mut().spawn(DirectionalLight { illuminance: 2000.0, ..default() });
    game.world_mut().spawn((PointLight { intensity: 100_000.0, ..default() }, Transform::from_xyz(1.0, 0.0, 2.0)));
    let rasterised = game.row();
    game.insert(camera, PathTraced { samples: 16, mode: TraceMode::Converge, blocking: true, ..default() });
    let traced = game.row();
    assert!(game.world().get::<TracedImage>(camera).unwrap().picture.is_some() && rasterised[40] > 0.3);
    assert!(traced.iter().zip(&rasterised).all(|(a, b)| (a - b).abs() <= 0.03 * b), "{traced:?}\n{rasterised:?}");
    game.world_mut().entity_mut(camera).remove::<PathTraced>();
    assert_eq!(game.row(), rasterised);
}
