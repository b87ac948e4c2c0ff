//! A control panel and orbit camera for bevy_canopy.
