//! Every ambient effect on one pool, in Bevy's rasteriser, with `AmbientPlugin` alone.
//!
//! Drag the slider to size the pool: effects switch off whole, and never thin out. Keys 1 to 7 switch
//! each effect.

use bevy::{prelude::*, ui::RelativeCursorPosition};
use bevy_canopy::prelude::*;

const LARGEST_POOL: f32 = 4000.0;

#[derive(Component)]
struct Fill;

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, AmbientPlugin))
        .insert_resource(AmbientBudget { pool: Some(2000), target_fps: None, ..default() })
        .insert_resource(ClearColor(Color::srgb(0.24, 0.3, 0.38)))
        .insert_resource(GlobalAmbientLight { brightness: 350.0, ..default() })
        .add_systems(Startup, set_up)
        .add_systems(Update, (slide, switch, report))
        .run()
}

fn set_up(mut commands: Commands, mut meshes: ResMut<Assets<Mesh>>, mut materials: ResMut<Assets<StandardMaterial>>) {
    for (name, preset) in Ambient::presets() {
        let enabled = ["rain", "snow", "leaves"].contains(&name);
        commands.spawn((Name::new(name), Ambient { enabled, ..preset }, Transform::from_xyz(0.0, 0.3, 1.5)));
    }
    commands.spawn((Wind { speed: 1.2, ..default() }, Transform::default().looking_to(Vec3::X, Vec3::Y)));

    let mut block = |size: Vec3, at: Vec3, colour: Color| {
        let shape = (Mesh3d(meshes.add(Cuboid::from_size(size))), Collider::cuboid(size.x, size.y, size.z));
        commands.spawn((
            shape,
            MeshMaterial3d(materials.add(StandardMaterial { perceptual_roughness: 0.9, ..colour.into() })),
            Transform::from_translation(at),
        ));
    };
    block(Vec3::new(80.0, 0.2, 80.0), Vec3::Y * -0.1, Color::srgb(0.2, 0.27, 0.17));
    block(Vec3::new(2.8, 0.08, 2.8), Vec3::new(0.0, 2.2, 1.0), Color::srgb(0.45, 0.16, 0.1));
    for (x, z) in [(-1.2, -0.2), (1.2, -0.2), (-1.2, 2.2), (1.2, 2.2)] {
        block(Vec3::new(0.1, 2.2, 0.1), Vec3::new(x, 1.1, z), Color::srgb(0.3, 0.22, 0.15));
    }
    commands.spawn((
        DirectionalLight { illuminance: 1800.0, shadow_maps_enabled: true, ..default() },
        Transform::from_xyz(-2.0, 4.0, 2.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Camera3d::default(), Transform::from_xyz(1.5, 1.6, 6.0).looking_at(Vec3::Y * 1.4, Vec3::Y)));

    let track = (
        Node { width: px(380), height: px(16), ..default() },
        BackgroundColor(Color::srgb(0.2, 0.22, 0.26)),
        RelativeCursorPosition::default(),
    );
    commands.spawn((
        Node {
            flex_direction: FlexDirection::Column,
            row_gap: px(10),
            padding: px(14).all(),
            margin: px(12).all(),
            ..default()
        },
        BackgroundColor(Color::BLACK.with_alpha(0.7)),
        children![
            (track, children![(Fill, Node::default(), BackgroundColor(Color::srgb(0.95, 0.6, 0.3)))]),
            (Text::default(), TextFont::from_font_size(14.0))
        ],
    ));
}

fn slide(
    cursor: Single<&RelativeCursorPosition>,
    mouse: Res<ButtonInput<MouseButton>>,
    mut held: Local<bool>,
    mut fill: Single<&mut Node, With<Fill>>,
    mut budget: ResMut<AmbientBudget>,
) {
    *held = if mouse.just_pressed(MouseButton::Left) {
        cursor.cursor_over
    } else {
        *held && mouse.pressed(MouseButton::Left)
    };
    if *held && let Some(cursor) = cursor.normalized {
        budget.pool = Some(((cursor.x + 0.5).clamp(0.0, 1.0) * LARGEST_POOL) as u32);
    }
    fill.width = percent(100.0 * budget.pool.unwrap_or(0) as f32 / LARGEST_POOL);
}

fn switch(keys: Res<ButtonInput<KeyCode>>, mut effects: Query<(&Name, &mut Ambient)>) {
    use KeyCode::*;
    for (key, (_, mut effect)) in
        [Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7].into_iter().zip(effects.iter_mut().sort::<&Name>())
    {
        if keys.just_pressed(key) {
            effect.enabled ^= true;
        }
    }
}

fn report(effects: Query<(&Name, &Ambient, &Grant)>, budget: Res<AmbientBudget>, mut text: Single<&mut Text>) {
    text.0 = format!("Pool: {} units", budget.pool.unwrap_or(0));
    for (key, (name, effect, grant)) in (1..).zip(effects.iter().sort::<&Name>()) {
        let answer = grant.map_or_else(|reason| reason.to_string(), |count| format!("{count} of {}", effect.desired));
        text.0 += &format!("\n{key} {name:<8} {answer}");
    }
}
