//! Saving the picture and the scene, under names that overwrite nothing.

use std::path::PathBuf;

use bevy::prelude::*;
use bevy_canopy_scene::{Library, SceneSettings};
use bevy_canopy_trace::TracedImage;
use bevy_egui::egui::{Button, RichText, Ui};
use canopy_image::file::{FileError, write_whole};

use crate::theme::{FAINT, TROUBLE};

fn save(extension: &str, write: impl FnOnce(&PathBuf) -> Result<(), FileError>) -> Result<String, String> {
    let mut names = (1..).map(|number: u32| PathBuf::from(format!("canopy-{number:03}.{extension}")));
    let path = names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
    write(&path).map_err(|error| error.to_string())?;
    Ok(format!("Saved {}", std::path::absolute(&path).unwrap_or(path).display()))
}

pub fn buttons(
    ui: &mut Ui,
    world: &mut World,
    settings: Option<&SceneSettings>,
    library: &Library,
    notice: &mut Option<Result<String, String>>,
) {
    let picture = world.query::<&TracedImage>().iter(world).find_map(|traced| traced.picture.clone());
    let button = |ui: &mut Ui, enabled: bool, name: &str, help: &str| {
        ui.vertical_centered_justified(|ui| ui.add_enabled(enabled, Button::new(name)))
            .inner
            .on_hover_text(help)
            .clicked()
    };
    ui.columns(3, |columns| {
        for (column, (extension, help)) in columns
            .iter_mut()
            .zip([("png", "The picture as it is shown."), ("exr", "Linear light, before tone mapping.")])
        {
            if let (true, Some(picture)) =
                (button(column, picture.is_some(), &format!("Save {}", extension.to_uppercase()), help), &picture)
            {
                *notice = Some(save(extension, |path| picture.save(path)));
            }
        }
        if let (true, Some(settings)) =
            (button(&mut columns[2], settings.is_some(), "Save RON", "Every setting, as a scene file."), settings)
        {
            *notice = Some(save("canopy.ron", |path| write_whole(path, library.write(settings).as_bytes())));
        }
    });
    match notice {
        Some(Ok(done)) => _ = ui.label(RichText::new(&*done).small().color(FAINT)),
        Some(Err(cause)) => _ = ui.colored_label(TROUBLE, &*cause),
        None => {}
    }
}
