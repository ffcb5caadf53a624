"""Real hwloc, sysfs and Devicetree files against facts that other tools derived from them.

TDX_MACHINES names their folder, which holds expected.json.
"""

import json
import os
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from xdsl.dialects import scf

from tdx.dialects.dlti_target import TILED
from tdx.passes.attach_target import AttachTargetPass
from tdx.passes.tile_by_target import TileByTargetPass
from tdx.scopes import resolve
from tdx.sources import load_target
from tdx.sources.config.writing import to_json, to_mlir, to_toml
from tdx.xdsl_gaps.reader import new_context, read_module
from tests.unit.sources.machine_files import stated_caches, write

pytestmark = pytest.mark.needs("machines")

FOLDER = Path(os.environ.get("TDX_MACHINES", ""))
INDEX = FOLDER / "expected.json"
EXPECTED = json.loads(INDEX.read_text())["files"] if INDEX.is_file() else {"no files": None}
each_machine = pytest.mark.parametrize("name", EXPECTED)


def cpu_of(target):
    """The CPU, and the paths of its kinds of core."""
    cpu, prefix = (target, "") if target.KIND == "cpu" else (target.sub_targets()["cpu"], "cpu/")
    return cpu, [prefix + kind for kind in cpu.sub_targets()] or [prefix[:-1] or None]


@each_machine
def test_cores_packages_and_nodes(name):
    expected = EXPECTED[name]
    cpu, _ = cpu_of(load_target(FOLDER / name))
    assert cpu.query("cores") == expected["cores"]
    assert cpu.query("packages", default=None) == expected.get("packages")
    assert cpu.query("numa_nodes", default=1) == expected["numa_nodes"]


@each_machine
def test_kinds_of_core_and_their_caches(name):
    def expected_kind(kind):
        keys = ("size_bytes", "line_bytes", "associativity", "shared_by_cores")
        caches = kind["data_caches"] + EXPECTED[name].get("caches_only_in_cpuinfo", [])
        levels = {f"L{cache['level']}": tuple(cache[key] for key in keys) for cache in caches}
        return kind["count"], kind["threads_per_core"], tuple(levels.items())

    def found_kind(device):
        view, caches = resolve(target, device), stated_caches(target, device)
        return view.query("cores"), view.query("threads_per_core"), tuple(caches.items())

    target = load_target(FOLDER / name)
    found = Counter(map(found_kind, cpu_of(target)[1]))
    assert found == Counter(map(expected_kind, EXPECTED[name]["core_kinds"]))


@each_machine
def test_gpus(name):
    gpus = [sub for sub in load_target(FOLDER / name).sub_targets().values() if sub.KIND == "gpu"]
    expected = EXPECTED[name].get("gpus", [])
    assert [gpu.query("name") for gpu in gpus] == [gpu["model"] for gpu in expected]
    for gpu, facts in zip(gpus, expected, strict=True):
        memory_kib = facts.get("CUDAGlobalMemorySize") or facts["RSMIVRAMSize"]
        assert gpu.query("device.memory_size") == int(memory_kib) << 10
        if "CUDAMultiProcessors" in facts:
            assert gpu.query("cores") == int(facts["CUDAMultiProcessors"])
            assert gpu.query("memory", "L2", "size") == int(facts["CUDAL2CacheSize"]) << 10
            shared_kib = int(facts["CUDASharedMemorySizePerMP"])
            assert gpu.query("memory", "shared", "size") == shared_kib << 10


@pytest.mark.parametrize(
    ("name", "model", "l1_kib", "cores"),
    [
        ("hwloc/intel-raptorlake-i7-1370p.xml", "raptorlake", 48, 6),
        ("hwloc/amd-strixpoint-hx370.xml", "znver5", 48, 4),
        ("sysfs/intel-raptorlake-i7-1370p.tar.gz", "raptorlake", 48, 6),
        ("sysfs/arm-a510-a710-a715-x3.tar.gz", "cortex-x3", 64, 1),
        ("devicetree/rk3588-orangepi5plus.dtb", "cortex-a76", 64, 4),
    ],
)
def test_the_fastest_kind_is_the_default(name, model, l1_kib, cores):
    view = resolve(load_target(FOLDER / name))
    found = view.query("model"), view.query("memory", "L1", "size") >> 10, view.query("cores")
    assert found == (model, l1_kib, cores)


@each_machine
def test_every_format_loads_back_as_equal(name, tmp_path):
    target = load_target(FOLDER / name)
    for suffix, writer in (("json", to_json), ("toml", to_toml), ("mlir", to_mlir)):
        assert load_target(write(tmp_path, f"copy.{suffix}", writer(target))) == target


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".tar.gz")])
def test_an_unpacked_archive_gives_the_same(name, tmp_path):
    with tarfile.open(FOLDER / name) as archive:
        archive.extractall(tmp_path, filter="data")
    assert load_target(tmp_path) == load_target(FOLDER / name)


MATMUL = """
func.func @f(%a: memref<256x256xf32>, %b: memref<256x256xf32>, %c: memref<256x256xf32>) {
  linalg.matmul ins(%a, %b : memref<256x256xf32>, memref<256x256xf32>)
                outs(%c : memref<256x256xf32>)
  return
}
"""


@each_machine
def test_tiling_runs_on_every_device(name):
    target = load_target(FOLDER / name)
    for device in {None, *cpu_of(target)[1], *({"gpu0"} & set(target.sub_targets()))}:
        ctx = new_context()
        module = read_module(MATMUL, ctx=ctx)
        AttachTargetPass(target=str(FOLDER / name), device=device).apply(ctx, module)
        TileByTargetPass().apply(ctx, module)
        module.verify()
        assert any(isinstance(op, scf.ForOp | scf.ParallelOp) for op in module.walk())
        assert any(TILED in op.attributes for op in module.walk() if op.name == "linalg.generic")
        assert not any(op.name == "linalg.matmul" for op in module.walk())
