//! A bake as a folder of files.
//!
//! Each file's name holds its checksum, and the manifest lists those. A new bake's files therefore
//! lie beside the old one's until the manifest is replaced, which is one step.

use std::{
    collections::BTreeMap,
    fs,
    io::Cursor,
    path::{Path, PathBuf},
};

use canopy_image::{Rgb, file};
use exr::prelude::{Encoding, Image, SpecificChannels, WritableImage, f16};
use glam::{UVec2, Vec3};
use image::{ExtendedColorType, ImageFormat};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Baked, Layered, MAX_SIDE, Manifest, Unwrap,
    layered::{BRIGHTEST, layer_count},
    probe,
};

/// The version of the format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
/// The manifest's name, within a bake's folder.
pub const MANIFEST: &str = "bake.ron";

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A file of a bake that could not be read or written.
#[derive(thiserror::Error, Debug)]
#[error("{}: {cause}", path.display())]
pub struct StoreError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong.
    pub cause: Cause,
}

impl From<file::FileError> for StoreError {
    fn from(error: file::FileError) -> Self {
        Self { path: error.path, cause: error.cause.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct Index<T> {
    version: u32,
    /// The CRC-32 of each file, by its name without that checksum.
    files: BTreeMap<String, u32>,
    bake: T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

const FILES: [&str; 8] =
    ["direct.exr", "indirect.exr", "probe.exr", "volume.exr", "indirect.png", "probe.png", "volume.png", "uvs.bin"];

fn path_of(folder: &Path, name: &str, checksum: u32) -> PathBuf {
    folder.join(name.replace('.', &format!("-{checksum:08x}.")))
}

/// Whether a file's name is one that [`path_of`] gives.
fn is_ours(found: &str) -> bool {
    let checksum = found.split(['-', '.']).nth(1).and_then(|digits| u32::from_str_radix(digits, 16).ok());
    checksum.is_some_and(|checksum| FILES.iter().any(|name| path_of("".as_ref(), name, checksum) == Path::new(found)))
}

fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, StoreError> {
    work().map_err(|cause| StoreError { path: path.into(), cause })
}

fn read(path: &Path) -> Result<Vec<u8>, Cause> {
    if fs::metadata(path)?.is_file() { Ok(fs::read(path)?) } else { Err("it is not an ordinary file".into()) }
}

impl Baked {
    /// Writes it into a folder, in place of any bake there. Until it is whole, the old one is.
    pub fn save(&self, folder: &Path) -> Result<(), StoreError> {
        let (layered, manifest) = ([&self.indirect, &self.probe, &self.volume], folder.join(MANIFEST));
        file::check_writable(&manifest)?;
        let write = |(number, name): (usize, &&str)| {
            let bytes = naming(&folder.join(name), || match number {
                0 => write_light(&self.direct),
                1..=3 => write_light(&layered[number - 1].light),
                4..=6 => write_shares(layered[number - 4]),
                _ => Ok(write_unwraps(&self.unwraps)),
            })?;
            let checksum = crc32fast::hash(&bytes);
            file::write_whole(&path_of(folder, name, checksum), &bytes)?;
            Ok((name.to_string(), checksum))
        };
        let needed =
            FILES.par_iter().enumerate().filter(|(_, name)| !name.ends_with("png") || !self.manifest.axes.is_empty());
        let files = needed.map(write).collect::<Result<_, StoreError>>()?;
        let index = Index { version: FORMAT_VERSION, files, bake: &self.manifest };
        let style = ron::ser::PrettyConfig::new().depth_limit(3);
        file::write_whole(
            &manifest,
            naming(&manifest, || Ok(ron::ser::to_string_pretty(&index, style)? + "\n"))?.as_bytes(),
        )?;
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let current = index.files.iter().any(|(name, &checksum)| path_of(folder, name, checksum) == path);
            if !current && path.file_name().and_then(|name| name.to_str()).is_some_and(is_ours) {
                // A file that stays behind does no harm, and the next bake tries again.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// Reads the bake in a folder, and checks every file of it.
    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(MANIFEST);
        let index: Index<Manifest> = naming(&path, || {
            let text = String::from_utf8(read(&path)?)?;
            match ron::from_str::<Version>(text.trim_start_matches('\u{feff}'))?.version {
                FORMAT_VERSION => Ok(ron::from_str(text.trim_start_matches('\u{feff}'))?),
                other => Err(format!("its version is {other}, but this release reads version {FORMAT_VERSION}").into()),
            }
        })?;
        fn open<T>(
            folder: &Path,
            index: &Index<Manifest>,
            name: &str,
            decode: fn(&[u8]) -> Result<T, Cause>,
        ) -> Result<T, StoreError> {
            let checksum =
                *naming(&folder.join(MANIFEST), || Ok(index.files.get(name).ok_or(format!("it lists no {name}"))?))?;
            let path = path_of(folder, name, checksum);
            naming(&path, || match read(&path)? {
                bytes if crc32fast::hash(&bytes) == checksum => decode(&bytes),
                _ => Err("it is damaged; bake the scene again".into()),
            })
        }
        let layered = |name: &str, scale: u32| {
            let light = open(folder, &index, &format!("{name}.exr"), read_light)?;
            let shares = if index.bake.axes.is_empty() {
                Vec::new()
            } else {
                open(folder, &index, &format!("{name}.png"), read_shares)?
            };
            Ok::<_, StoreError>(Layered {
                cells: light.size / if shares.is_empty() { 1 } else { scale },
                light,
                shares,
            })
        };
        let (direct, indirect) =
            rayon::join(|| open(folder, &index, "direct.exr", read_light), || layered("indirect", 2));
        let (direct, indirect, probe, volume) = (direct?, indirect?, layered("probe", 1)?, layered("volume", 1)?);
        let baked = Self {
            unwraps: open(folder, &index, "uvs.bin", read_unwraps)?,
            manifest: index.bake,
            direct,
            indirect,
            probe,
            volume,
        };
        naming(&path, || {
            baked.is_sound().then_some(()).ok_or("it does not agree with its files; bake the scene again".into())
        })?;
        Ok(baked)
    }

    fn is_sound(&self) -> bool {
        let (Manifest { room, volume, axes, marks, .. }, size) = (&self.manifest, self.direct.size);
        let layers = 3 * layer_count(axes.len().min(255) as u8);
        let sized = |layered: &Layered, size: UVec2| {
            layered.light.size == size && layered.shares.len() == layers * layered.cells.element_product() as usize
        };
        let fits = |place: crate::Place| {
            UVec2::from(place.corner).saturating_add(place.size.into()).cmple(size).all()
                && place.unwrap.is_none_or(|number| (number as usize) < self.unwraps.len())
        };
        let (extent, walls) =
            (Vec3::from(volume.max) - Vec3::from(volume.min), Vec3::from(room.walls.unwrap_or([1.0; 3])));
        let boxed = (extent + walls + Vec3::from(room.centre) + room.reach).is_finite()
            && extent.min(walls).min_element().min(room.reach) > 0.0;
        sized(&self.indirect, size)
            && sized(&self.probe, UVec2::new(probe::SIDE, probe::ROWS))
            && sized(&self.volume, volume.image_size())
            && size % 2 == UVec2::ZERO
            && size.max_element() <= MAX_SIDE
            && volume.size.iter().all(|count| (1..=64).contains(count))
            && boxed
            && marks.iter().filter_map(|mark| mark.place).all(fits)
    }
}

fn write_light(light: &Rgb) -> Result<Vec<u8>, Cause> {
    let texel = |at: exr::math::Vec2<usize>| {
        light
            .pixel(UVec2::new(at.x() as u32, at.y() as u32))
            .min(Vec3::splat(BRIGHTEST))
            .to_array()
            .map(f16::from_f32)
            .into()
    };
    let (channels, mut bytes) = (SpecificChannels::rgb::<f16, f16, f16>(texel), Cursor::new(Vec::new()));
    let size = (light.size.x as usize, light.size.y as usize);
    Image::from_encoded_channels(size, Encoding::SMALL_LOSSLESS, channels)
        .write()
        .non_parallel()
        .to_buffered(&mut bytes)?;
    Ok(bytes.into_inner())
}

fn read_light(bytes: &[u8]) -> Result<Rgb, Cause> {
    let image = image::load_from_memory_with_format(bytes, ImageFormat::OpenExr)?.into_rgb32f();
    Ok(Rgb::from_fn(image.dimensions().into(), |at| image.get_pixel(at.x, at.y).0.into()))
}

/// A grey image, with the planes one below another.
fn write_shares(Layered { cells, shares, .. }: &Layered) -> Result<Vec<u8>, Cause> {
    let (mut bytes, rows) = (Cursor::new(Vec::new()), (shares.len() / cells.x as usize) as u32);
    image::write_buffer_with_format(&mut bytes, shares, cells.x, rows, ExtendedColorType::L8, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

fn read_shares(bytes: &[u8]) -> Result<Vec<u8>, Cause> {
    let mut reader = image::ImageReader::with_format(Cursor::new(bytes), ImageFormat::Png);
    reader.no_limits();
    Ok(reader.decode()?.into_luma8().into_raw())
}

/// Little-endian words. Each unwrap has its counts of vertices and triangles, and then its three lists.
fn write_unwraps(unwraps: &[Unwrap]) -> Vec<u8> {
    let words = |Unwrap { sources, uvs, triangles }: &Unwrap| {
        [
            &[sources.len() as u32, triangles.len() as u32],
            &sources[..],
            bytemuck::cast_slice(uvs),
            triangles.as_flattened(),
        ]
        .concat()
    };
    unwraps.iter().flat_map(words).flat_map(u32::to_le_bytes).collect()
}

fn read_unwraps(bytes: &[u8]) -> Result<Vec<Unwrap>, Cause> {
    let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (mut rest, mut unwraps) = (&words[..], Vec::new());
    while let Some((&[vertices, triangles], lists)) = rest.split_first_chunk() {
        rest = lists;
        let mut take = |count: u32, each: usize| rest.split_off(..count as usize * each).ok_or("it ends too soon");
        let (sources, uvs, triangles) = (take(vertices, 1)?.to_vec(), take(vertices, 2)?, take(triangles, 3)?);
        if triangles.iter().any(|&vertex| vertex >= vertices) {
            return Err("a triangle names a vertex that is not there".into());
        }
        unwraps.push(Unwrap {
            sources,
            uvs: bytemuck::cast_slice(uvs).to_vec(),
            triangles: triangles.as_chunks().0.to_vec(),
        });
    }
    Ok(unwraps)
}
