//! Motion blur and trails for any Bevy entity.
