//! Sources of smoke, heat and fuel.

use canopy_math::{dispatch, grid::cells, wide::*};
use glam::{UVec3, Vec3};

use super::{
    Dye, Solver, Source,
    obstacles::{covered, middles},
};

/// How fast the gas in a source takes on its state, in 1/s.
const RATE: f32 = 40.0;

/// Waves that stir a source: turns across its width, turns in a second, and the way that they push.
const STIRRING: [(Vec3, f64, Vec3); 5] = [
    (Vec3::new(0.7, 0.2, 0.4), 1.13, Vec3::new(-0.3, 0.5, 0.5)),
    (Vec3::new(-0.3, 0.3, 0.9), 1.71, Vec3::new(0.6, 0.5, 0.0)),
    (Vec3::new(1.3, -0.4, -0.9), 2.39, Vec3::new(0.4, -0.5, 0.5)),
    (Vec3::new(0.1, 0.2, -0.1), 0.43, Vec3::new(0.3, 0.0, -0.3)),
    (Vec3::new(-1.5, 0.5, -1.6), 3.07, Vec3::new(-0.4, 0.5, 0.3)),
];

impl Solver {
    /// Returns whether any source lies in the box.
    pub(super) fn emit(&mut self, secs: f32, sources: &[Source]) -> bool {
        sources.iter().fold(false, |any, source| self.emit_from(secs, source) | any)
    }

    fn emit_from(&mut self, secs: f32, Source { solid, outflow, colour }: &Source) -> bool {
        // The fields are still those of the last step, in the box's last place.
        let (world_from_grid, cell) = (self.world_from_grid[1], self.domain.cell());
        let bounds = solid.bounds().transformed(&world_from_grid.inverse());
        let (first, count) = covered(bounds.grown(1.5), self.lattice.size);
        if count.min_element() == 0 {
            return false;
        }
        self.admit(*colour);
        // A source smaller than a cell still fills one.
        let edge = 0.5 + (1.0 - bounds.size().min_element() / 2.0).max(0.0) * 0.7;
        let width = bounds.size().min(self.lattice.size.as_vec3()).max_element().max(4.0);
        let (posed, pull) = (solid.at(1.0), 1.0 - (-RATE * secs).exp());
        let box_from_world = world_from_grid.matrix3.transpose() * cell.recip();
        let rows = cells(count.with_x(count.x.div_ceil(LANES as u32)));
        dispatch!(simd => for row in rows {
            let start = first + row * UVec3::new(LANES as u32, 1, 1);
            let place = middles(simd, start);
            let points = place.transformed(&world_from_grid);
            let inside = saturate(edge - posed.contact(points).distance / cell);
            let share = masked(first_lanes(simd, (first.x + count.x - start.x) as usize), inside * pull);
            if !share.simd_gt(0.0).any_true() {
                continue;
            }
            let mut stir = Vw::zero(simd);
            for (wave, frequency, push) in STIRRING {
                let phase = (place - first.as_vec3()).dot(Vw::splat(simd, wave / width)) + (frequency * self.secs).fract() as f32;
                stir = Vw::splat(simd, push).mul_add(sin_cos_turns(phase).0, stir);
            }
            let velocity = (posed.velocity(points) + outflow.velocity).mapped(&box_from_world) + stir * outflow.turbulence;
            // Fuel comes in patches, so that flames part into tongues.
            let patches = (stir.y * outflow.turbulence.min(1.0)).mul_add(0.5, 1.0).max(0.0);
            let (index, [u, v, w]) = (self.lattice.index(start), &mut self.velocity);
            for (field, target) in [(u, velocity.x), (v, velocity.y), (w, velocity.z)] {
                store(lerp(load(simd, field, index), target, share), field, index);
            }
            let amounts = [(&mut self.smoke, splat(simd, outflow.smoke)), (&mut self.heat, splat(simd, outflow.heat)), (&mut self.fuel, patches * outflow.fuel)];
            for (field, target) in amounts {
                let old = load(simd, field, index);
                store(lerp(old, (target * inside).max(old), share), field, index);
            }
            if let Dye::Mixed(fields) = &mut self.dye {
                for (field, target) in fields.iter_mut().zip(colour.extend(1.0).to_array()) {
                    store(lerp(load(simd, field, index), splat(simd, target), share), field, index);
                }
            }
        });
        true
    }

    /// Starts to carry colour once there are two.
    fn admit(&mut self, colour: Vec3) {
        match self.dye {
            Dye::Uniform(old) if old != colour => {
                let tinted = |part: f32| {
                    self.smoke.iter().zip(&self.fuel).map(|(smoke, fuel)| (smoke + fuel).min(1.0) * part).collect()
                };
                self.dye = Dye::Mixed(old.extend(1.0).to_array().map(tinted));
            }
            Dye::Unknown => self.dye = Dye::Uniform(colour),
            Dye::Uniform(_) | Dye::Mixed(_) => {}
        }
    }
}
