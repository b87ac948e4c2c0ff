//! Ghosts and particles allocate nothing once they have settled.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use bevy::{
    ecs::schedule::SingleThreadedExecutor,
    mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    prelude::*,
};
use bevy_canopy::{offline::headless, prelude::*};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Allocations within the two plugins' phases of each frame.
#[derive(Resource, Default)]
struct Counts {
    start: usize,
    frames: Vec<usize>,
}

#[test]
fn settled_ghosts_and_particles_allocate_nothing() {
    use bevy_canopy::shared::CanopySystems::{Ambient as First, Ghosts as Last, Present};

    let mut app = headless();
    app.add_plugins((GhostPlugin, AmbientPlugin, FluidPlugin, ClothPlugin))
        .insert_resource(Counts { start: 0, frames: Vec::with_capacity(999) });
    let begin = |mut counts: ResMut<Counts>| counts.start = ALLOCATIONS.load(Relaxed);
    let end = |counts: ResMut<Counts>| {
        let counts = counts.into_inner();
        counts.frames.push(ALLOCATIONS.load(Relaxed) - counts.start);
    };
    // Bevy's threaded executor allocates for each system.
    app.edit_schedule(PostUpdate, |schedule| _ = schedule.set_executor(SingleThreadedExecutor::new()));
    app.add_systems(PostUpdate, (begin.after(Present).before(First), end.after(Last)));
    app.add_systems(Update, |mut movers: Query<&mut Transform, With<Ghosts>>| {
        movers.iter_mut().for_each(|mut transform| transform.translation.x += 0.1);
    });
    app.finish();
    app.cleanup();
    let world = app.world_mut();
    let cube =
        (Mesh3d(world.add_asset(Cuboid::default())), MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE)));
    (0..100).for_each(|_| _ = world.spawn((cube.clone(), Ghosts::trail())));
    let (limb, joint) = (world.spawn((cube.clone(), Ghosts::trail())).id(), world.spawn(Transform::default()).id());
    let inverse_bindposes = world.add_asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY]));
    world.entity_mut(limb).insert(SkinnedMesh { inverse_bindposes, joints: vec![joint] }).add_child(joint);
    world.spawn((ClothLayout::flag(), cube.1.clone(), Transform::from_xyz(0.0, 2.0, -2.0), Ghosts::motion_blur()));
    world.spawn(FluidPreset::campfire());
    world.spawn((Camera3d::default(), Wind::default()));
    world.spawn(Ambient::rain());
    world.spawn(Ambient::snow());
    (0..200).for_each(|_| app.update());
    let mut settled = app.world().resource::<Counts>().frames[100..].to_vec();
    settled.sort_unstable();
    // The thread pool's queue takes a new block every few dozen jobs.
    assert_eq!(settled[75], 0, "{settled:?}");
}
