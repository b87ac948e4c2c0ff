//! Coarse views of a cloud, which let marches read less of it.

use canopy_math::{dispatch, grid::cells, wide::*};
use glam::UVec3;

use super::{BLOCK, Voxel};

/// [`Cloud::blocks`](super::Cloud::blocks), from the voxels and which of them hold gas.
pub(super) fn blocks(size: UVec3, voxels: &[Voxel], occupied: &[bool]) -> Vec<Voxel> {
    let count = size.map(|length| length.div_ceil(BLOCK));
    let mut blocks: Vec<Voxel> = bytemuck::zeroed_vec(count.element_product() as usize);
    let rows = voxels.chunks(size.x as usize).zip(occupied.chunks(size.x as usize)).zip(cells(size.with_x(1)));
    dispatch!(simd => for ((voxels, occupied), row) in rows {
        let first = ((row.z / BLOCK * count.y + row.y / BLOCK) * count.x) as usize;
        for (x, voxel) in voxels.iter().enumerate().filter(|(x, _)| occupied[*x]) {
            let Voxel(mean) = &mut blocks[first + x / BLOCK as usize];
            *mean = Record::load_array(simd, voxel.0).mul_add((BLOCK as f32).powi(-3), Record::load_array(simd, *mean)).to_array();
        }
    });
    blocks
}

/// [`Cloud::clearance`](super::Cloud::clearance), from the cells that hold gas. Rows run into each other, which errs on the safe side.
pub(super) fn clearance(occupied: &[bool], strides: [usize; 3]) -> Vec<u8> {
    let (mut near, mut before, mut clearance) =
        (occupied.to_vec(), occupied.to_vec(), vec![0; occupied.len().next_multiple_of(4)]);
    for (growth, reached) in [(0, 1), (1, 2), (1, 3), (2, 5)] {
        for stride in strides {
            before.copy_from_slice(&near);
            let (up, down) = ((stride * growth.max(1)).min(near.len()), (stride * growth).min(near.len()));
            near.iter_mut().zip(&before[up..]).for_each(|(own, other)| *own |= other);
            near[down..].iter_mut().zip(&before).for_each(|(own, other)| *own |= other);
        }
        clearance.iter_mut().zip(&near).for_each(|(own, near)| *own = if *near { *own } else { reached });
    }
    clearance
}
