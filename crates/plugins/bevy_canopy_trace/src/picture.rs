//! What a path-traced camera has made.

use std::{path::Path, sync::Arc};

use bevy::prelude::*;
use canopy_image::{
    Frame, Rgb,
    file::{self, FileError},
};

/// The latest picture of a [`PathTraced`](crate::PathTraced) camera.
#[derive(Component, Clone, Debug, Default)]
pub struct TracedImage {
    /// The picture as a texture, for a material or for UI. The handle stays the same for as long as
    /// the camera is traced, through changes of size too.
    pub image: Handle<Image>,
    /// The same picture with what it was made from. `None` until the first is ready.
    pub picture: Option<Arc<Picture>>,
}

/// One finished picture.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// The traced radiance and its guides, with the size and the true count of samples.
    pub frame: Frame,
    /// Linear RGB after reconstruction and exposure, before tone mapping.
    pub colour: Rgb,
    /// What the screen shows: sRGB and alpha, in rows from the top.
    pub rgba: Vec<u8>,
    /// Whether it has all the samples that were asked for.
    pub converged: bool,
}

impl Picture {
    /// Writes the finished picture to a `.png` file, or its linear colour to an `.exr` file. The
    /// file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        file::save(path.as_ref(), &self.colour, &self.rgba)
    }
}

/// Sent when a camera's [`TracedImage`] gets a new picture.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTraced {
    /// The camera.
    pub camera: Entity,
    /// Paths per pixel in the picture.
    pub samples: u32,
}

/// Sent when a camera's picture reaches [`PathTraced::samples`](crate::PathTraced::samples).
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Converged {
    /// The camera.
    pub camera: Entity,
}
