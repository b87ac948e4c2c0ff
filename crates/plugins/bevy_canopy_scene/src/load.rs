//! Reading scenes from files and from the built-in list, and writing them back.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use bevy::{asset::io::file::FileAssetReader, prelude::*};
use bevy_canopy_ambient::Ambient;
use bevy_canopy_bake::{Axis, Choice};
use bevy_canopy_cloth::FabricPreset;
use bevy_canopy_core::{Problems, RonError, RonReader, peek_field, unknown_name, validate};
use bevy_canopy_fluid::FluidPreset;
use bevy_canopy_ghosts::Ghosts;

use crate::{FORMAT_VERSION, Object, Quality, SceneSettings, SceneStatus, SkyKind, Surface};

const MOST_BYTES: u64 = 1 << 20;
const MOST_EXTENSIONS: usize = 16;
const MOST_OBJECTS: usize = 1000;
/// Twice the largest box.
const MOST_CELLS: f32 = 2.0 * 256.0 * 256.0 * 256.0;
const MOST_PARENTS: usize = 32;
/// How often files are looked at for changes.
const POLL: Duration = Duration::from_millis(250);

/// A scene to load: a built-in's name, a `.canopy.ron` file, or a glTF file. A relative path starts
/// where the `assets` folder lies. Saving a RON file, or one that it extends, loads it again.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[require(SceneStatus, Watch)]
pub struct CanopyScene(pub String);

impl CanopyScene {
    /// The scene of this name or path.
    pub fn new(source: impl Into<String>) -> Self {
        Self(source.into())
    }
}

/// A scene that cannot be used. It names the file, and where it can, the line, column and field.
#[derive(thiserror::Error, Clone, Debug, PartialEq)]
#[error("{0}")]
pub struct SceneError(pub String);

/// The built-in scenes and presets, and the reader that knows them.
#[derive(Resource, Clone)]
pub struct Library {
    built_in: &'static [(&'static str, &'static str)],
    reader: Arc<RonReader>,
}

impl Library {
    /// A library with these built-in scenes, by name, as RON.
    pub fn new(built_in: &'static [(&'static str, &'static str)]) -> Self {
        // A map does not register the type of its values.
        let mut reader = RonReader::new::<(SceneSettings, Object, Axis, Choice)>();
        Quality::presets().into_iter().for_each(|(name, preset)| reader.add_preset(name, preset));
        Surface::presets().into_iter().for_each(|(name, preset)| reader.add_preset(name, preset));
        Ambient::presets().into_iter().for_each(|(name, preset)| reader.add_preset(name, preset));
        FabricPreset::presets().into_iter().for_each(|(name, preset)| reader.add_preset(name, preset.0));
        for (name, FluidPreset { fluid, emitter }) in FluidPreset::presets() {
            reader.add_preset(name, fluid);
            reader.add_preset(name, emitter);
        }
        reader.add_preset("motion-blur", Ghosts::motion_blur());
        reader.add_preset("trail", Ghosts::trail());
        Self { built_in, reader: Arc::new(reader) }
    }

    /// The reader, for editors.
    pub fn reader(&self) -> &RonReader {
        &self.reader
    }

    /// The names of the built-in scenes.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.built_in.iter().map(|(name, _)| *name)
    }

    /// A built-in scene's RON.
    pub fn text(&self, name: &str) -> Result<&'static str, SceneError> {
        let found = self.built_in.iter().find(|(known, _)| *known == name);
        found.map(|(_, text)| *text).ok_or_else(|| SceneError(unknown_name("scene", name, self.names())))
    }

    /// Reads a built-in scene, a RON file or a glTF file. A relative path starts at `folder`.
    pub fn load(&self, source: &str, folder: &Path) -> Result<SceneSettings, SceneError> {
        self.read(source, folder, &mut Vec::new())
    }

    /// Applies `PATH=VALUE`, where the value is RON. On an error the settings stay as they were.
    pub fn set(&self, settings: &mut SceneSettings, assignment: &str) -> Result<(), SceneError> {
        let (path, value) = assignment
            .split_once('=')
            .ok_or_else(|| SceneError(format!("`{assignment}` must have the form PATH=VALUE")))?;
        let mut changed = settings.clone();
        self.reader.set(&mut changed, path.trim(), value.trim()).map_err(|error| SceneError(error.describe()))?;
        anchor_paths(&mut changed, Path::new("."));
        changed.check().map_err(SceneError)?;
        *settings = changed;
        Ok(())
    }

    /// RON that loads as these settings, with no need of any other scene.
    pub fn write(&self, settings: &SceneSettings) -> String {
        self.reader.write(settings, &SceneSettings { version: 0, ..default() }) + "\n"
    }

    /// `files` gathers each RON file that is read.
    fn read(&self, source: &str, folder: &Path, files: &mut Vec<PathBuf>) -> Result<SceneSettings, SceneError> {
        let path = folder.join(source);
        let named = |cause: &dyn std::fmt::Display| SceneError(format!("{}: {cause}", path.display()));
        if let Ok(text) = self.text(source) {
            return self.parse(text, Path::new(source), files);
        } else if !source.contains(['.', '/', '\\']) && !path.exists() {
            return self.text(source).map(|_| default());
        } else if !fs::metadata(&path)
            .map_err(|cause| named(&cause))
            .inspect_err(|_| files.push(path.clone()))?
            .is_file()
        {
            return Err(named(&"it is not an ordinary file"));
        }
        let whole = fs::canonicalize(&path).map_err(|cause| named(&cause))?;
        if path
            .extension()
            .is_some_and(|extension| ["glb", "gltf"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
        {
            let model = Object { model: Some(whole.to_string_lossy().into()), ..default() };
            return Ok(SceneSettings { objects: [("model".into(), model)].into(), ..default() });
        } else if files.contains(&whole) {
            return Err(named(&"it extends itself"));
        } else if files.len() >= MOST_EXTENSIONS {
            return Err(named(&format!("more than {MOST_EXTENSIONS} files extend each other")));
        }
        files.push(whole);
        let mut text = String::new();
        let length = fs::File::open(&path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
            .map_err(|cause| named(&cause))?;
        if length as u64 > MOST_BYTES {
            return Err(named(&"a scene file can be at most 1 MiB"));
        }
        self.parse(&text, &path, files)
    }

    fn parse(&self, text: &str, path: &Path, files: &mut Vec<PathBuf>) -> Result<SceneSettings, SceneError> {
        let (located, folder) =
            (|error: RonError| SceneError(format!("{}:{error}", path.display())), path.parent().unwrap_or(path));
        if let Some((version, at)) =
            peek_field::<u32>(text, "version").filter(|(version, _)| !(1..=FORMAT_VERSION).contains(version))
        {
            return Err(located(RonError {
                cause: format!("is {version}, but this release reads versions 1 to {FORMAT_VERSION}"),
                ..at
            }));
        }
        let mut settings = match peek_field::<Option<String>>(text, "extends") {
            Some((Some(base), at)) => {
                self.read(&base, folder, files).map_err(|cause| located(RonError { cause: cause.0, ..at }))?
            }
            _ => default(),
        };
        self.reader.apply(&mut settings, text).map_err(located)?;
        settings.extends = None;
        anchor_paths(&mut settings, folder);
        settings.check().map_err(|cause| SceneError(format!("{}: {cause}", path.display())))?;
        Ok(settings)
    }
}

/// Makes the paths that a file gave independent of where that file lies.
fn anchor_paths(settings: &mut SceneSettings, folder: &Path) {
    let sky = if let SkyKind::File(path) = &mut settings.sky.kind { Some(path) } else { None };
    for path in settings
        .objects
        .values_mut()
        .filter_map(|object| object.model.as_mut())
        .chain(sky)
        .chain(&mut settings.baked)
        .chain(&mut settings.bake.folder)
    {
        if let Ok(whole) = std::path::absolute(folder.join(&*path)) {
            *path = whole.to_string_lossy().into();
        }
    }
}

impl SceneSettings {
    /// Finds the first value that is out of its limits, or at odds with another.
    pub fn check(&self) -> Result<(), String> {
        validate(self).map_err(|error| error.to_string())?;
        self.options.check()?;
        let cells = |fluid: bevy_canopy_fluid::Fluid| {
            (fluid.size / fluid.size.max_element() * fluid.resolution as f32).element_product()
        };
        if self.objects.len() > MOST_OBJECTS {
            return Err(format!("objects: there are {}, and the limit is {MOST_OBJECTS}", self.objects.len()));
        } else if self.objects.values().filter_map(|object| object.fluid).map(cells).sum::<f32>() > MOST_CELLS {
            return Err(format!("objects: their fluids have more than {MOST_CELLS} cells in all"));
        } else if self.camera.is_some_and(|view| view.eye == Some(view.target)) {
            return Err("camera.eye: must differ from camera.target".into());
        } else if let Some((name, _)) = self.views.iter().find(|(_, view)| view.eye == Some(view.target)) {
            return Err(format!("views.{name}.eye: must differ from its target"));
        }
        for (name, object) in &self.objects {
            if let Some(fault) = object.figure.as_ref().and_then(|figure| figure.fault()) {
                return Err(format!("objects.{name}.figure: {fault}"));
            } else if object.model.as_ref().is_some_and(String::is_empty) {
                return Err(format!("objects.{name}.model: is empty, but must be the path of a glTF file"));
            } else if let Some(ambient) = object.ambient.filter(|ambient| ambient.min > ambient.desired) {
                return Err(format!(
                    "objects.{name}.ambient.min: is {}, but must be at most desired, which is {}",
                    ambient.min, ambient.desired
                ));
            } else if let Some(parent) = object.parent.as_ref().filter(|parent| !self.objects.contains_key(*parent)) {
                return Err(format!(
                    "objects.{name}.parent: {}",
                    unknown_name("object", parent, self.objects.keys().map(String::as_str))
                ));
            } else if self.lineage(object).nth(MOST_PARENTS).is_some() {
                return Err(format!("objects.{name}.parent: its parents form a loop, or are more than {MOST_PARENTS}"));
            }
        }
        Ok(())
    }

    /// An object, then those that carry it.
    pub(crate) fn lineage<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        std::iter::successors(Some(object), |object| self.objects.get(object.parent.as_ref()?))
    }
}

/// The files that a scene came from, as they were then.
#[derive(Component, Default)]
pub struct Watch(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok()
}

pub fn reload(
    mut scenes: Query<(Entity, Ref<CanopyScene>, &mut Watch, &mut SceneStatus)>,
    library: Res<Library>,
    mut polled: Local<Option<Instant>>,
    mut commands: Commands,
    mut problems: Problems,
) {
    let due = polled.is_none_or(|last| last.elapsed() > POLL);
    if due {
        *polled = Some(Instant::now());
    }
    for (entity, scene, mut watch, mut status) in &mut scenes {
        if !scene.is_changed() && (!due || watch.0.iter().all(|(path, then)| stamp(path) == *then)) {
            continue;
        }
        let mut files = Vec::new();
        let loaded = library.read(&scene.0, &FileAssetReader::get_base_path(), &mut files);
        watch.0 = files.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        status.error = loaded.as_ref().err().cloned();
        match loaded {
            // Another scene starts afresh, and a saved file keeps what it can.
            Ok(settings) if scene.is_changed() => {
                _ = commands.entity(entity).queue_silenced(crate::build::clear).try_insert(settings)
            }
            Ok(settings) => _ = commands.entity(entity).try_insert(settings),
            Err(error) => problems.error(entity, error),
        }
    }
}
