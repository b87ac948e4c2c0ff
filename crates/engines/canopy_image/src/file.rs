//! Reading and writing PNG and OpenEXR files.

use std::{
    fs::{self, File},
    io::{self, BufReader, Cursor, Write},
    path::{Path, PathBuf},
};

use glam::{UVec2, Vec3};
use image::{ExtendedColorType, ImageError, ImageFormat, ImageReader, Limits};
use tempfile::NamedTempFile;

use crate::{Rgb, span::pixel_count};

/// The longest side of an image that [`load`] accepts, in pixels.
pub const MAX_SIDE: u32 = 8192;

/// A file that could not be read or written.
#[derive(thiserror::Error, Debug)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: Cause,
}

/// Why a file could not be read or written.
#[derive(thiserror::Error, Debug)]
pub enum Cause {
    /// The name has no extension that we write.
    #[error("the name must end in .png or .exr")]
    Extension,
    /// The path names a folder.
    #[error("it is a folder")]
    Folder,
    /// The file is a device, a pipe or the like, which cannot be replaced whole.
    #[error("it is not an ordinary file")]
    Special,
    /// The picture is empty, or its pixels do not match its size.
    #[error("there is no picture to write")]
    NoPicture,
    /// The file is in no format that we read.
    #[error("it is not a PNG or OpenEXR image")]
    NotAnImage,
    /// The image has a side longer than [`MAX_SIDE`].
    #[error("it is larger than {MAX_SIDE} pixels on a side")]
    TooLarge,
    /// A pixel is infinite or NaN.
    #[error("the pixel at {0} is not finite")]
    NotFinite(UVec2),
    /// The operating system refused.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The codec refused.
    #[error("{0}")]
    Codec(#[from] ImageError),
}

/// What an image's values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A finished picture: sRGB from 0 to 1, as in a PNG file.
    Srgb,
    /// Linear radiance, as in an OpenEXR file.
    Linear,
}

impl Encoding {
    /// The encoding that [`save`] writes to a file of this name.
    pub fn of(path: &Path) -> Result<Self, FileError> {
        naming(path, || match ImageFormat::from_path(path) {
            Ok(ImageFormat::Png) => Ok(Self::Srgb),
            Ok(ImageFormat::OpenExr) => Ok(Self::Linear),
            _ => Err(Cause::Extension),
        })
    }
}

/// Writes `rgba` to a `.png` file, or `colour` to an `.exr` file of 32-bit floats, with
/// [`write_whole`]. Both pictures have the size of `colour`.
pub fn save(path: &Path, colour: &Rgb, rgba: &[u8]) -> Result<(), FileError> {
    let encoding = Encoding::of(path)?;
    let bytes = naming(path, || {
        let [red, green, blue] = &colour.planes;
        let interleaved: Vec<[f32; 3]>;
        let (pixels, layout, format) = match encoding {
            Encoding::Srgb => (rgba, ExtendedColorType::Rgba8, ImageFormat::Png),
            Encoding::Linear => {
                interleaved = red.iter().zip(green).zip(blue).map(|((&r, &g), &b)| [r, g, b]).collect();
                (bytemuck::cast_slice(&interleaved), ExtendedColorType::Rgb32F, ImageFormat::OpenExr)
            }
        };
        if pixels.is_empty() || pixels.len() != pixel_count(colour.size) * usize::from(layout.bits_per_pixel() / 8) {
            return Err(Cause::NoPicture);
        }
        let mut bytes = Cursor::new(Vec::new());
        image::write_buffer_with_format(&mut bytes, pixels, colour.size.x, colour.size.y, layout, format)?;
        Ok(bytes.into_inner())
    })?;
    write_whole(path, &bytes)
}

/// Finds out whether [`save`] could write here, before there is a picture. It makes missing
/// folders, and leaves no file.
pub fn check_output(path: &Path) -> Result<(), FileError> {
    Encoding::of(path)?;
    check_writable(path)
}

/// Finds out whether [`write_whole`] could write here. It makes missing folders, and leaves no file.
pub fn check_writable(path: &Path) -> Result<(), FileError> {
    naming(path, || draft(path).map(drop))
}

/// Writes a file so that it appears whole or not at all. It makes missing folders, and follows a
/// link. A file that is replaced keeps its permissions.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    naming(path, || {
        let (mut draft, target) = draft(path)?;
        draft.as_file_mut().write_all(bytes)?;
        draft.persist(target).map_err(io::Error::from)?;
        Ok(())
    })
}

/// A temporary file, and the file beside it that it is to replace.
fn draft(path: &Path) -> Result<(NamedTempFile, PathBuf), Cause> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&target).ok();
    if let Some(existing) = existing.as_ref().filter(|existing| !existing.is_file()) {
        return Err(if existing.is_dir() { Cause::Folder } else { Cause::Special });
    }
    let folder = target.parent().ok_or(Cause::Folder)?;
    if !folder.exists() {
        fs::create_dir_all(folder)?;
    }
    // Opened by us, because a temporary file is otherwise readable by its owner alone.
    let draft = tempfile::Builder::new().prefix(".canopy").make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok((draft, target))
}

/// Reads an image, whose format is told by its contents. Transparent pixels are taken over black.
pub fn load(path: &Path) -> Result<(Rgb, Encoding), FileError> {
    naming(path, || {
        if path.is_dir() {
            return Err(Cause::Folder);
        }
        let mut reader = ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format()?;
        let encoding = match reader.format() {
            Some(ImageFormat::Png) => Encoding::Srgb,
            Some(ImageFormat::OpenExr) => Encoding::Linear,
            _ => return Err(Cause::NotAnImage),
        };
        let mut limits = Limits::no_limits();
        (limits.max_image_width, limits.max_image_height) = (Some(MAX_SIDE), Some(MAX_SIDE));
        reader.limits(limits);
        let pixels = match reader.decode() {
            Err(ImageError::Limits(_)) => return Err(Cause::TooLarge),
            decoded => decoded?.into_rgba32f(),
        };
        let mut not_finite = None;
        let colour = Rgb::from_fn(pixels.dimensions().into(), |pixel| {
            let [red, green, blue, alpha] = pixels.get_pixel(pixel.x, pixel.y).0;
            // OpenEXR's colours are multiplied by their alpha already.
            let colour = Vec3::new(red, green, blue) * if encoding == Encoding::Srgb { alpha } else { 1.0 };
            not_finite = not_finite.or((!colour.is_finite()).then_some(pixel));
            colour
        });
        not_finite.map_or(Ok((colour, encoding)), |pixel| Err(Cause::NotFinite(pixel)))
    })
}

fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, FileError> {
    work().map_err(|cause| FileError { path: path.to_owned(), cause })
}
