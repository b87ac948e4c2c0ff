//! A CPU path tracer for Bevy scenes.
