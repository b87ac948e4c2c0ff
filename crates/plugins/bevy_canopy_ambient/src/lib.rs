//! Rain, snow and other ambient particles for Bevy, on one budget.
