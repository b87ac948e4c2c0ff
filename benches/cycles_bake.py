"""Times Cycles's bake of a glTF room beside `canopy bake`, to equal noise. See docs/performance.md.

    CYCLES_PYTHON benches/cycles_bake.py KIT/reference/cornell.glb

Cost is seconds times the variance between two seeds, times the texels' area: twice the texels halve the noise of any
patch of surface. Neither baker filters. Ours is timed whole, with its probes and its files, and Cycles by its bake call.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray

Texels = NDArray[np.float32]
SAMPLES, BOUNCES, SIDE = 64, 8, 768


def pixels(image: bpy.types.Image) -> Texels:
    values = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(values)
    return values.reshape(-1, 4)


def cost(name: str, seconds: float, first: Texels, second: Texels, texels: int) -> float:
    """`first` and `second` hold the lit texels of two seeds. `texels` counts all that stand for a surface."""
    variance = float(np.mean((first - second) ** 2) / 2 / np.mean(first) ** 2)
    print(f"{name}: {seconds:.1f} s, {texels} texels, relative variance {variance:.3g}")
    return seconds * variance / texels


def lit(first: Texels, second: Texels) -> tuple[Texels, Texels]:
    mask = (first + second)[:, :3].sum(axis=1) > 0
    return first[mask, :3], second[mask, :3]


def cycles(room: Path) -> float:
    sys.path.insert(0, str(room.parent))
    from peer import emit_from_front

    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(room))
    image = bpy.data.images.new("lightmap", SIDE, SIDE, float_buffer=True)
    for material in bpy.data.materials:
        emit_from_front(material)
        node = material.node_tree.nodes.new("ShaderNodeTexImage")
        node.image, material.node_tree.nodes.active = image, node
    bpy.ops.object.select_by_type(type="MESH")
    bpy.context.view_layer.objects.active = bpy.context.selected_objects[0]
    bpy.ops.object.make_single_user(obdata=True)
    bpy.ops.object.join()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(island_margin=0.004)
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.scene.render.engine = "CYCLES"
    settings = bpy.context.scene.cycles
    settings.samples, settings.sample_clamp_indirect = SAMPLES, 0
    settings.use_adaptive_sampling = settings.use_denoising = settings.use_light_tree = False
    settings.max_bounces = settings.diffuse_bounces = BOUNCES - 1
    bakes, start = [], time.perf_counter()
    for settings.seed in (1, 2):
        bpy.ops.object.bake(type="DIFFUSE", pass_filter={"DIRECT", "INDIRECT"}, margin=0)
        bakes.append(pixels(image))
    seconds = (time.perf_counter() - start) / 2
    first, second = lit(*bakes)
    return cost("Cycles", seconds, first, second, len(first))


def canopy(room: Path) -> float:
    bakes, seconds = [], 0.0
    for seed in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            flags = f"--spp {SAMPLES} --bounces {BOUNCES} --seed {seed} --set bake.denoise=false".split()
            start = time.perf_counter()
            subprocess.run(["canopy", "bake", str(room), "-o", folder, *flags], check=True)
            seconds += (time.perf_counter() - start) / 2
            paths = [path for path in Path(folder).iterdir() if re.fullmatch(r"(in)?direct-\w+\.exr", path.name)]
            direct, indirect = (pixels(bpy.data.images.load(str(path))) for path in paths)
            bakes.append(direct + indirect)
    first, second = lit(*bakes)
    return cost("canopy", seconds, first, second, len(first))


if __name__ == "__main__":
    scene = Path(sys.argv[1]).resolve()
    print(f"canopy reaches equal noise {cycles(scene) / canopy(scene):.1f} times as soon")
