//! RON scenes and presets for bevy_canopy.
