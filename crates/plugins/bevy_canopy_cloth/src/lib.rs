//! Cloth for Bevy.
