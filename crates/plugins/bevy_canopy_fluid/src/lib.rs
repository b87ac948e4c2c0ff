//! Smoke and fire for Bevy.
