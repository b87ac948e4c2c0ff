//! Tone mapping and looks.

use std::sync::Arc;

use bevy::{
    core_pipeline::tonemapping::{Tonemapping, TonemappingLuts},
    prelude::*,
    render::view::{ColorGrading, ColorGradingSection, ColorGradingUniform},
};
use bevy_canopy_bridge::{Readable, colours};
use bevy_canopy_core::{Problems, Reconstructed, Stats};
pub use canopy_image::finish::{Oil, Vintage};
use canopy_image::{
    Rgb,
    finish::{Easel, Grading, Lut, Sections, ToneCurve, ToneMap},
};

use crate::TraceSystems;

/// How a path-traced camera's radiance becomes a picture. The camera's `ColorGrading` applies too.
/// A change develops a converged picture again, without tracing it again.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Finishing)]
pub struct Finish {
    /// Fits radiance into the display's range.
    pub tone_mapper: ToneMapper,
    /// Brightens the picture, in stops, on top of the camera's exposure. An EXR file is without it.
    #[reflect(@-10.0..=10.0)]
    pub exposure: f32,
    /// 0 is grey, and 1 changes nothing.
    #[reflect(@0.0..=2.0)]
    pub saturation: f32,
    /// The look of an oil painting.
    pub oil: Oil,
    /// The look of an old monitor.
    pub vintage: Vintage,
}

impl Default for Finish {
    fn default() -> Self {
        Self { tone_mapper: default(), exposure: 0.0, saturation: 1.0, oil: default(), vintage: default() }
    }
}

/// A tone curve. Each agrees with Bevy's [`Tonemapping`] of the same name.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Default)]
pub enum ToneMapper {
    /// Whichever the camera's own [`Tonemapping`] names.
    #[default]
    Camera,
    /// Neutral and soft. Bright colours fade to white.
    AgX,
    /// `x / (1 + x)` on each channel.
    Reinhard,
    /// Clips at 1.
    Linear,
    /// Clips at 1, and ignores the camera's `ColorGrading`.
    None,
    /// Bevy's default. Without Bevy's tables, `SomewhatBoringDisplayTransform` stands in.
    TonyMcMapface,
    /// High in contrast, with shifts of hue.
    AcesFitted,
    /// Blender's Filmic. Without Bevy's tables, `AgX` stands in.
    BlenderFilmic,
    /// Keeps base colours as they are, for product pictures.
    KhronosPbrNeutral,
    /// `x / (1 + x)` on luminance.
    ReinhardLuminance,
    /// Between the two Reinhard curves.
    SomewhatBoringDisplayTransform,
}

impl ToneMapper {
    /// Bevy's curve of the same name, on a camera whose own is `camera`.
    pub fn resolve(self, camera: Tonemapping) -> Tonemapping {
        match self {
            Self::Camera => camera,
            Self::AgX => Tonemapping::AgX,
            Self::Reinhard => Tonemapping::Reinhard,
            Self::Linear => Tonemapping::Linear,
            Self::None => Tonemapping::None,
            Self::TonyMcMapface => Tonemapping::TonyMcMapface,
            Self::AcesFitted => Tonemapping::AcesFitted,
            Self::BlenderFilmic => Tonemapping::BlenderFilmic,
            Self::KhronosPbrNeutral => Tonemapping::KhronosPbrNeutral,
            Self::ReinhardLuminance => Tonemapping::ReinhardLuminance,
            Self::SomewhatBoringDisplayTransform => Tonemapping::SomewhatBoringDisplayTransform,
        }
    }
}

/// A camera's last valid [`Finish`] with its tone curve and grading, ready for the worker threads.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub struct Finishing {
    finish: Finish,
    tone: ToneMap,
}

impl Finishing {
    /// Overwrites `rgba` with the finished picture, on the calling thread's pool.
    pub fn apply(&self, easel: &mut Easel, colour: &Rgb, kind: Reconstructed, rgba: &mut Vec<u8>, stats: &mut Stats) {
        let plain = Self::default();
        let Self { finish, tone } = if kind == Reconstructed::Radiance { self } else { &plain };
        stats.time("tone_ms", || easel.tone_map(colour, tone));
        stats.time("oil_ms", || easel.oil(&finish.oil));
        stats.time("vintage_ms", || easel.vintage(&finish.vintage));
        stats.time("pack_ms", || easel.write(rgba));
    }
}

pub(crate) fn plugin(app: &mut App) {
    app.add_systems(Last, update_finishing.after(TraceSystems::Mirror).before(TraceSystems::Launch));
}

fn update_finishing(
    mut cameras: Query<(Entity, Ref<Finish>, Option<&Tonemapping>, Option<&ColorGrading>, &mut Finishing)>,
    handles: Option<Res<TonemappingLuts>>,
    images: Readable<Image>,
    mut tables: Local<Vec<(AssetId<Image>, Option<Arc<Lut>>)>>,
    mut problems: Problems,
) {
    let mut table = |choose: fn(&TonemappingLuts) -> &Handle<Image>| {
        let id = choose(handles.as_deref()?).id();
        if !tables.iter().any(|(known, _)| *known == id) {
            tables.push((id, read_table(images.get(id)?).map(Arc::new)));
        }
        tables.iter().find(|(known, _)| *known == id)?.1.clone()
    };
    for (entity, finish, tonemapping, colour_grading, mut finishing) in &mut cameras {
        let finish = if finish.is_changed() && problems.check(entity, &*finish) { *finish } else { finishing.finish };
        let tonemapping = finish.tone_mapper.resolve(tonemapping.copied().unwrap_or_default());
        let curve = match tonemapping {
            Tonemapping::None | Tonemapping::Linear => ToneCurve::None,
            Tonemapping::Reinhard => ToneCurve::Reinhard,
            Tonemapping::ReinhardLuminance => ToneCurve::ReinhardLuminance,
            Tonemapping::AcesFitted => ToneCurve::AcesFitted,
            Tonemapping::AgX => ToneCurve::AgX(table(|luts| &luts.agx)),
            Tonemapping::SomewhatBoringDisplayTransform => ToneCurve::SomewhatBoring,
            Tonemapping::TonyMcMapface => {
                table(|luts| &luts.tony_mc_mapface).map_or(ToneCurve::SomewhatBoring, ToneCurve::TonyMcMapface)
            }
            Tonemapping::BlenderFilmic => {
                table(|luts| &luts.blender_filmic).map_or(ToneCurve::AgX(None), ToneCurve::BlenderFilmic)
            }
            Tonemapping::KhronosPbrNeutral => ToneCurve::PbrNeutral,
        };
        let mut grading =
            colour_grading.filter(|_| tonemapping != Tonemapping::None).map_or_else(Grading::default, read_grading);
        grading.exposure += finish.exposure;
        grading.saturation = finish.saturation;
        finishing.set_if_neq(Finishing { finish, tone: ToneMap { grading, curve } });
    }
}

fn read_grading(camera: &ColorGrading) -> Grading {
    let ColorGradingUniform { balance, saturation, contrast, gamma, gain, lift, midtone_range, .. } =
        camera.clone().into();
    let global = &camera.global;
    let graded = camera.all_sections().any(|section| *section != ColorGradingSection::default());
    Grading {
        hue: global.hue,
        balance: if global.temperature != 0.0 || global.tint != 0.0 { balance.into() } else { Mat3A::IDENTITY },
        sections: graded.then_some(Sections { midtones: midtone_range, saturation, contrast, gain, lift, gamma }),
        exposure: global.exposure,
        saturation: 1.0,
        post_saturation: global.post_saturation,
    }
}

/// One of Bevy's tables, or `None` for the placeholder of a build without `tonemapping_luts`.
fn read_table(image: &Image) -> Option<Lut> {
    Lut::new(
        image.width(),
        colours(image.texture_descriptor.format, image.data.as_deref()?)?.into_iter().map(Vec4::truncate),
    )
}
