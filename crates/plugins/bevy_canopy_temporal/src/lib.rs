//! Temporal reconstruction for path-traced Bevy cameras.
