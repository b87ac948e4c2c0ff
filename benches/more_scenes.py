"""Two scenes of kinds that the reference scenes lack, for the race in docs/performance.md.

    PYTHONPATH=KIT/reference MITSUBA_PYTHON benches/more_scenes.py write FOLDER

That writes each as glTF, with Mitsuba's converged image. Any other arguments are those of the kit's peer.py.
"""

import sys
from pathlib import Path

import numpy as np
import peer
import scenes
from stage import Material, Shape, Stage, cube, moved, place, quad, sphere

Point = tuple[float, float, float]


def grove() -> Stage:
    """Sunlit foliage: 120 crowns of 1,500 thin leaves, whose boxes overlap."""
    dice, stage = np.random.default_rng(7), Stage((0, 1.7, 14), (0, 2.4, 0), 45)
    leaves = [moved(quad(), place(dice.normal(0, 0.5, 3), dice.uniform(0, 360, 3), 0.16)) for _ in range(750)]
    leaves += [Shape(leaf.positions - 1e-3 * leaf.normals, -leaf.normals, leaf.uvs, leaf.triangles[:, ::-1]) for leaf in leaves]
    crown = Shape(
        *(np.concatenate([getattr(leaf, field) for leaf in leaves]) for field in ("positions", "normals", "uvs")),
        np.concatenate([leaf.triangles + 4 * index for index, leaf in enumerate(leaves)]),
    )
    trunk, bark = cube(), Material("diffuse", (0.25, 0.16, 0.1))
    greens = [Material("diffuse", (red, 0.5, 0.1)) for red in (0.15, 0.3, 0.55)]
    stage.add(quad(), Material("diffuse", (0.45, 0.4, 0.3)), place(turn=(-90, 0, 0), size=80))
    for tree in range(120):
        (x, z), height = dice.uniform((-14, -18), (14, 9)), dice.uniform(2.5, 4.5)
        stage.add(trunk, bark, place((x, height / 2, z), (0, dice.uniform(0, 90), 0), (0.16, height, 0.16)))
        stage.add(crown, greens[tree % 3], place((x, height, z), dice.uniform(0, 360, 3), dice.uniform(0.8, 1.4)))
    stage.sun((2, 3, 2), 4000)
    return stage


def gallery() -> Stage:
    """A pale, closed room that the sun lights through two windows, with a mirror and sculptures."""
    stage, block, plaster = Stage((2.4, 1.6, 3.6), (-0.6, 1.1, -1), 55), cube(), Material("diffuse", (0.8, 0.77, 0.7))
    slabs: list[tuple[Point, Point]] = [((0, y, 0), (6.4, 0.2, 8.4)) for y in (-0.1, 3.1)]
    slabs += [((0, 1.5, z), (6.4, 3.2, 0.2)) for z in (-4.1, 4.1)]
    slabs += [((3.1, 1.5, 0), (0.2, 3.2, 8.3)), ((-3.1, 0.4, 0), (0.2, 0.9, 8.3)), ((-3.1, 2.8, 0), (0.2, 0.5, 8.3))]
    slabs += [((-3.1, 1.7, z), (0.18, 1.8, 1.8)) for z in (-3.2, 0, 3.2)]
    for at, size in slabs:
        stage.add(block, plaster, place(at, size=size))
    stage.add(quad(), Material("mirror"), place((0, 1.5, -3.98), size=(3.5, 2, 1)))
    for index, colour in enumerate([(0.7, 0.2, 0.1), (0.1, 0.3, 0.6), (0.7, 0.6, 0.2)]):
        x, z = index * 1.3 - 1.6, 0.8 - index * 1.4
        stage.add(block, plaster, place((x, 0.451, z), size=(0.5, 0.9, 0.5)))
        stage.add(sphere(64, 0.3), Material("diffuse", colour), place((x, 1.3, z), (index * 50, 20, 0), 0.33))
    stage.sun((-3, 2, 1), 30000)
    return stage


SCENES = {"grove": grove, "gallery": gallery}

if sys.argv[1] == "write":
    for name, scene in SCENES.items():
        scenes.write(scene(), Path(sys.argv[2]) / name)
else:
    peer.main(scenes.SCENES | SCENES)
