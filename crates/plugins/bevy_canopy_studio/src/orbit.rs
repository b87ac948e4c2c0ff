//! Orbiting, panning and zooming a scene's camera, from the space beside the panel.

use bevy::prelude::*;
use bevy_canopy_scene::View;
use bevy_egui::egui::{self, Key, PointerButton, Ui};

/// What the user did in this frame.
#[derive(Default, PartialEq)]
pub struct Gesture {
    /// In radians.
    turn: Vec2,
    /// In heights of the picture.
    pan: Vec2,
    /// The logarithm of the change in distance.
    zoom: f32,
}

impl Gesture {
    /// Takes up the rest of the window, so that nothing done on the panel reaches the camera.
    pub fn read(ui: &mut Ui) -> Self {
        let area = ui.allocate_rect(ui.available_rect_before_wrap(), egui::Sense::drag());
        let (drag, mut gesture) =
            (Vec2::new(area.drag_delta().x, area.drag_delta().y) / area.rect.height().max(1.0), Self::default());
        let typing = ui.ctx().memory(|memory| memory.focused().is_some_and(|focused| focused != area.id));
        // Asking this inside `input` would take egui's lock twice.
        let turning = area.dragged_by(PointerButton::Primary);
        ui.input(|input| {
            if turning && !input.modifiers.shift {
                gesture.turn = drag * -3.0;
            } else {
                gesture.pan = drag;
            }
            if area.hovered() {
                gesture.zoom = input.smooth_scroll_delta.y * -0.002 - input.zoom_delta().ln();
            }
            let held = |key: Key| {
                f32::from(!typing && (input.key_down(key) || input.key_pressed(key))) * input.stable_dt.min(0.1) * 1.2
            };
            gesture.turn +=
                Vec2::new(held(Key::ArrowRight) - held(Key::ArrowLeft), held(Key::ArrowDown) - held(Key::ArrowUp));
            gesture.zoom += held(Key::Minus) - held(Key::Plus) - held(Key::Equals);
        });
        gesture
    }

    /// Moves a view. One that is automatic starts from where its camera stands.
    pub fn apply(&self, view: &mut View, camera: Transform, pivot: Vec3) {
        if *self == Self::default() {
            return;
        }
        let ahead = camera.translation + camera.forward() * camera.translation.distance(pivot);
        let (eye, target) = view.eye.map_or((camera.translation, ahead), |eye| (eye, view.target));
        let (yaw, pitch, _) =
            Transform::from_translation(eye).looking_at(target, Vec3::Y).rotation.to_euler(EulerRot::YXZ);
        let turn = Quat::from_euler(EulerRot::YXZ, yaw + self.turn.x, (pitch + self.turn.y).clamp(-1.55, 1.55), 0.0);
        let distance = (eye.distance(target) * self.zoom.exp()).clamp(1e-3, 1e5);
        view.target = target
            + turn * Vec3::new(-self.pan.x, self.pan.y, 0.0) * distance * 2.0 * (view.fov.to_radians() / 2.0).tan();
        view.eye = Some(view.target + turn * Vec3::Z * distance);
    }
}
