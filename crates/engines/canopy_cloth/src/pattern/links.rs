//! Each particle's neighbours, and distances through the cloth.

use std::{cmp::Reverse, collections::BinaryHeap};

use glam::Vec3;

use crate::Fabric;

/// The most groups of pins that one particle is tethered to.
const TETHERS: usize = 4;

/// A straight run of cloth from one particle to another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    to: u32,
    length: f32,
    /// 0 along the threads, and 1 on the diagonal.
    bias: f32,
    /// Whether it is an edge of the mesh, rather than the way across a hinge.
    is_edge: bool,
}

impl Link {
    pub fn new(to: u32, span: Vec3, warp: Vec3, is_edge: bool) -> Self {
        let bias = 2.0 * span.dot(warp).abs() * span.cross(warp).length() / span.length_squared();
        Self { to, length: span.length(), bias, is_edge }
    }
}

#[derive(Debug)]
pub(crate) struct Links(Vec<Vec<Link>>);

impl Links {
    pub(super) fn new(particles: usize, links: &[(u32, Link)]) -> Self {
        let mut lists = vec![Vec::new(); particles];
        for &(from, link) in links {
            lists[from as usize].push(link);
            lists[link.to as usize].push(Link { to: from, ..link });
        }
        for list in &mut lists {
            list.sort_by_key(|link| (link.to, !link.is_edge));
            list.dedup_by_key(|link| link.to);
        }
        Self(lists)
    }

    fn neighbours(&self, particle: u32) -> impl Iterator<Item = u32> {
        self.0[particle as usize].iter().filter(|link| link.is_edge).map(|link| link.to)
    }

    /// For each particle, its neighbours in both directions along two axes of its tangent plane. At
    /// the hem, where there is none, it stands in itself.
    pub(super) fn diamonds(&self, rest: &[Vec3], triangles: &[[u32; 3]]) -> Vec<[u32; 4]> {
        let mut normals = vec![Vec3::ZERO; rest.len()];
        for triangle in triangles {
            let [a, b, c] = triangle.map(|particle| rest[particle as usize]);
            for &particle in triangle {
                // A mesh may wind both ways.
                let (sum, normal) = (&mut normals[particle as usize], (b - a).cross(c - a));
                *sum += normal * sum.dot(normal).signum();
            }
        }
        let diamond = |(particle, normal): (u32, &Vec3)| {
            let centre = rest[particle as usize];
            let (along, across) = normal.normalize_or(Vec3::Y).any_orthonormal_pair();
            [along, -along, across, -across].map(|direction| {
                let reach = |other: u32| match (rest[other as usize] - centre).try_normalize() {
                    Some(towards) => towards.dot(direction),
                    None => 0.2,
                };
                let candidates = self.neighbours(particle).chain([particle]);
                candidates.max_by(|&a, &b| reach(a).total_cmp(&reach(b))).unwrap_or(particle)
            })
        };
        (0..).zip(&normals).map(diamond).collect()
    }

    /// For each particle, the nearest pin of each of the nearest groups of pins, and how far from it
    /// the fabric lets the particle go. Kim and others, "Long range attachments", 2012.
    pub fn tethers(&self, pinned: &[bool], fabric: &Fabric) -> Vec<Vec<(u32, f32)>> {
        let groups = self.groups(pinned);
        let mut found: Vec<Vec<(u32, f32)>> = vec![Vec::new(); pinned.len()];
        let wants = |found: &[(u32, f32)], pin: u32| {
            found.len() < TETHERS && found.iter().all(|&(other, _)| groups[other as usize] != groups[pin as usize])
        };
        // The bits of a positive float sort as it does.
        let pins = (0..).zip(pinned).filter(|(_, pinned)| **pinned);
        let mut queue: BinaryHeap<_> = pins.map(|(pin, _)| Reverse((0u32, pin, pin))).collect();
        while let Some(Reverse((distance, particle, pin))) = queue.pop() {
            if !wants(&found[particle as usize], pin) {
                continue;
            }
            let distance = f32::from_bits(distance);
            found[particle as usize].push((pin, distance));
            for link in &self.0[particle as usize] {
                if !pinned[link.to as usize] && wants(&found[link.to as usize], pin) {
                    let give = fabric.stretch_limit + (fabric.bias_limit - fabric.stretch_limit).max(0.0) * link.bias;
                    queue.push(Reverse(((distance + link.length * (1.0 + give)).to_bits(), link.to, pin)));
                }
            }
        }
        found
    }

    /// Names each pin's group: the pins that it reaches along edges, through pins alone.
    fn groups(&self, pinned: &[bool]) -> Vec<Option<u32>> {
        let mut groups = vec![None; pinned.len()];
        let mut stack = Vec::new();
        for first in 0..pinned.len() as u32 {
            stack.push(first);
            while let Some(particle) = stack.pop() {
                if pinned[particle as usize] && groups[particle as usize].is_none() {
                    groups[particle as usize] = Some(first);
                    stack.extend(self.neighbours(particle));
                }
            }
        }
        groups
    }
}
