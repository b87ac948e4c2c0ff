//! The plugins, as a game uses them, in an app with no window.

mod ambient;
mod bake;
mod cloth;
mod compressed;
mod fluid;
mod ghosts;
mod picture;
mod scenes;
mod together;
mod trace;

use std::{sync::Arc, time::Duration};

use bevy::{app::Plugins, prelude::*, time::TimeUpdateStrategy};
use bevy_canopy::{offline::headless, prelude::*, shared::Problem, trace::Picture};

#[derive(Resource, Default)]
struct Heard(Vec<String>);

#[derive(Deref, DerefMut)]
struct Game(App);

impl Game {
    fn with<M>(plugins: impl Plugins<M>) -> Self {
        let mut app = headless();
        app.add_plugins(plugins).init_resource::<Heard>().add_systems(
            First,
            |mut problems: MessageReader<Problem>, mut heard: ResMut<Heard>| {
                heard.0.extend(problems.read().map(|problem| problem.text.clone()));
            },
        );
        app.finish();
        app.cleanup();
        app.update();
        Self(app)
    }

    fn new() -> Self {
        Self::with(CanopyPlugins)
    }

    fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world_mut().spawn(bundle).id()
    }

    fn run(&mut self, frames: u32) {
        (0..frames).for_each(|_| self.update());
    }

    fn set_fps(&mut self, fps: u32) {
        self.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / fps));
    }

    fn pause(&mut self, paused: bool) {
        self.world_mut().resource_mut::<Clock>().paused = paused;
    }

    fn get<T: Component>(&self, entity: Entity) -> &T {
        self.world().get(entity).unwrap()
    }

    fn edit<T: Component<Mutability = bevy::ecs::component::Mutable>>(&mut self, entity: Entity) -> Mut<'_, T> {
        self.world_mut().get_mut(entity).unwrap()
    }

    fn solid(
        &mut self,
        mesh: impl Into<Mesh>,
        material: impl Into<StandardMaterial>,
    ) -> (Mesh3d, MeshMaterial3d<StandardMaterial>) {
        (Mesh3d(self.world_mut().add_asset(mesh)), MeshMaterial3d(self.world_mut().add_asset(material)))
    }

    fn mesh(&self, entity: Entity) -> &Mesh {
        self.world().resource::<Assets<Mesh>>().get(self.get::<Mesh3d>(entity)).unwrap()
    }

    /// A traced orthographic camera that sees from −2 to 2 in x and y, at 16 pixels a metre, against black.
    fn camera(&mut self, mode: TraceMode) -> Entity {
        let scaling_mode = bevy::camera::ScalingMode::FixedVertical { viewport_height: 4.0 };
        self.spawn((
            PathTraced { size: UVec2::splat(64), mode, samples: 16, blocking: true, ..default() },
            Projection::from(OrthographicProjection { scaling_mode, ..OrthographicProjection::default_3d() }),
            Camera { clear_color: Color::BLACK.into(), ..default() },
            Transform::from_xyz(0.0, 0.0, 10.0),
        ))
    }

    fn picture(&self, camera: Entity) -> Arc<Picture> {
        self.get::<TracedImage>(camera).picture.clone().unwrap()
    }

    /// The radiance that such a camera shows at a point.
    fn seen(&self, camera: Entity, x: f32, y: f32) -> Vec3 {
        self.picture(camera).colour.pixel(UVec2::new((32.0 + 16.0 * x) as u32, (32.0 - 16.0 * y) as u32))
    }

    fn problems(&mut self) -> Vec<String> {
        self.update();
        std::mem::take(&mut self.world_mut().resource_mut::<Heard>().0)
    }

    /// Checks that exactly one problem was reported, with all these words in it.
    #[track_caller]
    fn assert_one_problem(&mut self, words: &[&str]) {
        self.run(3);
        let problems = self.problems();
        assert!(problems.len() == 1 && words.iter().all(|word| problems[0].contains(word)), "{problems:?}");
    }
}

fn unlit(colour: impl Into<Color>) -> StandardMaterial {
    StandardMaterial { unlit: true, ..colour.into().into() }
}

fn lambert() -> StandardMaterial {
    StandardMaterial { reflectance: 0.0, ..default() }
}
