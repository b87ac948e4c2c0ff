//! The bake that an entity shows, and its images under the colours of the moment.

use std::sync::{Arc, OnceLock};

use bevy::{
    asset::{RenderAssetUsages, io::file::FileAssetReader},
    image::ImageSampler,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};
use bevy_canopy_bridge::cube_image;
use bevy_canopy_core::{Problems, Stats, Workers};
use canopy_bake::{Baked, Light};

use crate::{
    Bake, BakeSource, BakeStatus, BakedLight, OnAxis,
    albedo::Albedos,
    baking::{News, Running},
    fitting::Fit,
};

/// The share of flat ambient light that Bevy gives a matte surface.
const AMBIENT_SHARE: f32 = 0.45;

/// A bake's textures.
#[derive(Clone)]
pub struct Textures {
    pub lightmap: Handle<Image>,
    pub probe: Handle<Image>,
    /// The probe's last mip.
    pub matte: Handle<Image>,
    pub volume: Handle<Image>,
    pub distance: Handle<Image>,
}

/// What the textures were mixed for: the axes' albedos, whether with direct light, and the ambient light.
type Mix = (Vec<Vec3>, bool, Vec3);

/// On an entity whose bake lights the scene. Removing it restores live light.
#[derive(Component)]
pub struct Showing {
    pub baked: Arc<Baked>,
    pub textures: Textures,
    pub live_direct: bool,
    pub fit: Fit,
    mixed: Option<Mix>,
}

/// The bake that an entity is to show.
#[derive(Component, Default)]
pub struct Wanted {
    preview: Option<Arc<Baked>>,
    loading: Option<Arc<OnceLock<Result<Arc<Baked>, String>>>>,
    source: Option<BakeSource>,
    finished: Option<Arc<Baked>>,
    /// Why the last bake or load came to nothing.
    failure: Option<String>,
}

/// Whether a bake can take another's place in its textures, as one preview does the last one's.
fn same_layout(one: &Baked, other: &Baked) -> bool {
    let (a, b) = (&one.manifest, &other.manifest);
    (one.direct.size, a.room, a.volume) == (other.direct.size, b.room, b.volume)
        && a.marks == b.marks
        && one.unwraps == other.unwraps
}

pub fn follow_sources(
    mut owners: Query<(
        Entity,
        Has<Bake>,
        Option<&Running>,
        Option<&BakedLight>,
        Option<&mut Wanted>,
        Option<&mut Showing>,
        &mut BakeStatus,
    )>,
    (images, workers): (Res<Assets<Image>>, Res<Workers>),
    (mut commands, mut problems): (Commands, Problems),
) {
    for (owner, baking, running, light, wanted, mut showing, mut status) in &mut owners {
        let Some(wanted) = wanted.map(Mut::into_inner) else {
            commands.entity(owner).try_insert(Wanted::default());
            continue;
        };
        if wanted.source.as_ref() != light.map(|light| &light.source) {
            wanted.switch(light.map(|light| light.source.clone()), &workers);
        }
        if let Some(loaded) = wanted.loading.as_ref().and_then(|slot| slot.get()).cloned() {
            (wanted.loading, wanted.finished, wanted.failure) = (None, loaded.clone().ok(), loaded.err());
            wanted
                .failure
                .iter()
                .for_each(|cause| problems.error(owner, format!("{cause}; the scene keeps live light")));
        }
        let live_direct = light.is_some_and(|light| light.live_direct);
        let mut done = false;
        for news in running.iter().flat_map(|running| running.news()) {
            match news {
                News::Notices(notices) => notices.into_iter().for_each(|(part, notice)| problems.warn(part, notice)),
                News::Preview(baked) => wanted.preview = Some(baked),
                News::Failed(cause) => (done, wanted.failure) = (true, Some(cause)),
                News::Done(baked, unsaved) => {
                    let source = BakeSource::Memory(baked);
                    wanted.switch(Some(source.clone()), &workers);
                    commands.entity(owner).try_insert(BakedLight { source, live_direct });
                    (done, wanted.failure) = (true, unsaved);
                }
            }
        }
        if done {
            wanted.failure.iter().for_each(|cause| problems.error(owner, cause));
            commands.entity(owner).try_remove::<Bake>();
        }
        wanted.preview.take_if(|_| running.is_none() || done);
        match (wanted.preview.as_ref().or(wanted.finished.as_ref()), showing.as_deref_mut()) {
            (None, None) => {}
            (Some(baked), Some(showing)) if Arc::ptr_eq(baked, &showing.baked) => showing.live_direct = live_direct,
            (Some(baked), Some(showing)) if same_layout(baked, &showing.baked) => {
                (showing.baked, showing.mixed) = (baked.clone(), None)
            }
            // Bevy ignores an edit to a `Lightmap`, so a bake of another layout follows a frame with none.
            (_, Some(_)) => {
                commands.entity(owner).try_remove::<Showing>();
                showing = None;
            }
            (Some(baked), None) => {
                let [lightmap, probe, matte, volume, distance] = [(); 5].map(|()| images.reserve_handle());
                let textures = Textures { lightmap, probe, matte, volume, distance };
                commands.entity(owner).try_insert(Showing {
                    baked: baked.clone(),
                    textures,
                    live_direct,
                    fit: default(),
                    mixed: None,
                });
            }
        }
        let now = match (&wanted.failure, &*status) {
            _ if baking && !done => BakeStatus::Baking(running.map_or(0.0, Running::progress)),
            (Some(cause), _) => BakeStatus::Failed(cause.clone()),
            (None, BakeStatus::Failed(_)) if light.is_none() => continue,
            _ => showing
                .filter(|_| wanted.loading.is_none())
                .map_or(BakeStatus::Waiting, |showing| showing.fit.status.clone()),
        };
        wanted.failure.take_if(|_| baking && !done);
        status.set_if_neq(now);
    }
}

impl Wanted {
    /// What shows stays until a folder has been read.
    fn switch(&mut self, source: Option<BakeSource>, workers: &Workers) {
        (self.loading, self.failure) = (None, None);
        match &source {
            None => self.finished = None,
            Some(BakeSource::Memory(baked)) => self.finished = Some(baked.clone()),
            Some(BakeSource::Folder(folder)) => {
                let (slot, folder) =
                    (self.loading.insert(default()).clone(), FileAssetReader::get_base_path().join(folder));
                workers
                    .spawn(move || _ = slot.set(Baked::load(&folder).map(Arc::new).map_err(|error| error.to_string())));
            }
        }
        self.source = source;
    }
}

pub fn mix_light(
    mut owners: Query<&mut Showing>,
    members: Query<(&OnAxis, &MeshMaterial3d<StandardMaterial>)>,
    mut assets: ParamSet<(Albedos, ResMut<Assets<Image>>)>,
    (ambients, global): (Query<Option<&AmbientLight>, With<Camera3d>>, Option<Res<GlobalAmbientLight>>),
    (workers, mut stats): (Res<Workers>, ResMut<Stats>),
) {
    for mut showing in &mut owners {
        let Showing { baked, textures, live_direct, fit, mixed } = &mut *showing;
        let (mut albedos, axes) = (assets.p0(), &baked.manifest.axes);
        let mut sums = vec![(Vec3::ZERO, 0.0); axes.len()];
        for (on, material) in members.iter_many(&fit.on_axes).matched() {
            let number = axes.iter().position(|axis| axis.name == on.name);
            if let Some((number, albedo)) = number.zip(albedos.of(material.id()).filter(|albedo| albedo.is_finite())) {
                sums[number] = (sums[number].0 + albedo, sums[number].1 + 1.0);
            }
        }
        let mean = |(axis, (sum, count)): (&canopy_bake::Axis, (Vec3, f32))| {
            if count > 0.0 { sum / count } else { axis.albedo.into() }
        };
        let own = ambients.iter().flatten().map(|light| (light.color, light.brightness)).next();
        let (colour, brightness) =
            own.or(global.as_ref().map(|light| (light.color, light.brightness))).unwrap_or_default();
        let ambient = Some(colour.to_linear().to_vec3() * brightness * AMBIENT_SHARE).filter(|light| light.is_finite());
        let mix = (axes.iter().zip(sums).map(mean).collect(), !*live_direct, ambient.unwrap_or_default());
        if mixed.as_ref() != Some(&mix) {
            let light = stats.time("relight_ms", || workers.run(|| baked.light(&mix.0, mix.1, mix.2)));
            textures.write(&mut assets.p1(), baked, light);
            *mixed = Some(mix);
        }
    }
}

impl Textures {
    fn write(&self, images: &mut Assets<Image>, baked: &Baked, Light { lightmap, probe, volume, distance }: Light) {
        const FORMAT: TextureFormat = TextureFormat::Rgb9e5Ufloat;
        let bytes = |texels: &[u32]| bytemuck::cast_slice(texels).to_vec();
        let plain = |[width, height, depth_or_array_layers]: [u32; 3], dimension, texels: &[u32]| Image {
            sampler: ImageSampler::linear(),
            ..Image::new(
                Extent3d { width, height, depth_or_array_layers },
                dimension,
                bytes(texels),
                FORMAT,
                RenderAssetUsages::default(),
            )
        };
        let ([x, y, z], side) = (baked.manifest.volume.size, Baked::PROBE_SIDE);
        for (handle, image) in [
            (&self.lightmap, plain(baked.direct.size.extend(1).into(), TextureDimension::D2, &lightmap)),
            (&self.probe, cube_image(side, side.ilog2() + 1, FORMAT, bytes(&probe))),
            (&self.matte, cube_image(1, 1, FORMAT, bytes(&probe[probe.len() - 6..]))),
            (&self.volume, plain([x, 2 * y, 3 * z], TextureDimension::D3, &volume)),
            (&self.distance, plain([1, 2, 3], TextureDimension::D3, &distance)),
        ] {
            // The handle is held here, so its slot cannot have gone.
            let _ = images.insert(handle, image);
        }
    }
}
