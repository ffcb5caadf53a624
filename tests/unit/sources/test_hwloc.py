"""hwloc XML of formats 1 to 3, one oddity a test."""

import pytest

from tdx.interfaces.errors import TdxError
from tdx.sources import load_target
from tests.unit.sources.machine_files import stated_caches, tree_of, write


def obj(kind, *inside, **attributes):
    text = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f'<object type="{kind}"{text}>{"".join(inside)}</object>'


def infos(**values):
    return "".join(f'<info name="{name}" value="{value}"/>' for name, value in values.items())


def core(*cpus):
    return obj("Core", *(obj("PU", os_index=cpu) for cpu in cpus))


def cache(level, kib, *inside, kind=None, **attributes):
    figures = {"cache_linesize": 64, "cache_associativity": 8, "cache_type": 0} | attributes
    return obj(kind or f"L{level}Cache", *inside, depth=level, cache_size=kib << 10, **figures)


@pytest.fixture
def xml(tmp_path):
    def written(*inside, version=' version="2.0"'):
        return write(tmp_path, "machine.xml", f"<topology{version}>{''.join(inside)}</topology>")

    return written


def test_format_1_has_generic_caches_sockets_and_nodes_as_parents(xml):
    instruction = cache(1, 64, core(0, 1), kind="Cache", cache_type=2)
    socket = obj("Socket", cache(1, 32, instruction, kind="Cache", cache_type=1))
    target = load_target(xml(obj("NUMANode", socket), version=""))
    keys = ("cores", "threads_per_core", "packages", "numa_nodes")
    assert [target.query(key) for key in keys] == [1, 2, 1, 1]
    assert stated_caches(target) == {"L1": (32768, 64, 8, 1)}


def test_zero_is_unknown_and_minus_one_is_fully_associative(xml):
    inner = cache(1, 4, core(0), cache_associativity=-1)
    outer = cache(2, 512, inner, core(1), cache_linesize=0, cache_associativity=0)
    target = load_target(xml(obj("Machine", outer)))
    assert stated_caches(target, "performance") == {
        "L1": (4096, 64, 64, 1),
        "L2": (512 << 10, None, None, 2),
    }


def test_threads_without_cores_count_as_cores(xml):
    assert tree_of(xml(obj("Machine", obj("PU", os_index=0), obj("PU", os_index=1))))["cores"] == 2


@pytest.mark.parametrize(
    ("masks", "cores"),
    [
        ({"allowed_cpuset": "0x00000001,,0x00000001"}, 2),
        ({"online_cpuset": "0x00000002"}, 1),
        ({"allowed_cpuset": "0xf...f,0x00000002"}, 2),
        ({"allowed_cpuset": "0xf...f"}, 3),
    ],
)
def test_only_usable_cpus_count(xml, masks, cores):
    assert tree_of(xml(obj("Machine", core(0), core(1), core(64), **masks)))["cores"] == cores


def test_cpukinds_rank_cores_and_separate_l3s_stay_apart(xml):
    machine = obj("Machine", cache(3, 16384, cache(1, 48, core(0))), cache(3, 8192, core(1)))
    kinds = (
        f'<cpukind cpuset="{mask}" forced_efficiency="{rank}">{infos(CoreType=name)}</cpukind>'
        for mask, rank, name in (("0x1", 0, "AMDEfficiency"), ("0x2", 1, "AMDPerformance"))
    )
    tree = tree_of(xml(machine, *kinds, version=' version="3.0"'))
    assert (tree["default"], "memory" in tree) == ("performance", False)
    assert tree["targets"]["performance"]["memory"]["L3"]["size"] == 8 << 20


def test_a_named_core_is_completed_from_the_catalog(xml):
    package = obj("Package", infos(CPUImplementer="0x41", CPUPart="0xd0c"), core(0))
    tree = tree_of(xml(obj("Machine", package), infos(Architecture="aarch64")))
    assert (tree["model"], tree["memory"]["L1"]["size"]) == ("neoverse-n1", 65536)
    assert {"features", "units", "memory/L1"} <= set(tree["assumed"])


def test_an_unknown_core_gets_the_baseline_of_its_architecture(xml):
    tree = tree_of(xml(obj("Machine", infos(CPUVendor="GenuineIntel"), core(0))))
    assert (tree["arch"], list(tree["units"]), "model" in tree) == ("x86_64", ["sse"], False)


def device(name, *inside, **values):
    return obj("OSDev", infos(**values), *inside, name=name)


def gpus(xml, *devices):
    tree = tree_of(xml(obj("Machine", core(0), *devices)))
    return [sub for name, sub in tree.get("targets", {}).items() if name != "cpu"]


@pytest.mark.parametrize("unit", ["", "KiB"])
def test_a_gpu_counts_once_however_many_runtimes_report_it(xml, unit):
    cuda = device(
        "cuda0", GPUModel="NVIDIA A100", CUDAMultiProcessors=98, CUDAL2CacheSize=f"30720{unit}"
    )
    (gpu,) = gpus(xml, obj("PCIDev", device("opencl0d0", OpenCLComputeUnits=1), cuda))
    assert (gpu["arch"], gpu["model"], gpu["cores"]) == ("nvptx64", "sm_80", 98)
    assert gpu["memory"]["L2"]["size"] == 30 << 20
    assert {"warp_size", "memory/shared"} <= set(gpu["assumed"])
    assert not {"cores", "memory/L2/size"} & set(gpu["assumed"])


def test_gpus_go_by_their_runtimes_numbers(xml):
    cards = (obj("PCIDev", device(f"rsmi{n}", GPUModel=f"card {n}")) for n in (10, 2))
    assert [gpu["name"] for gpu in gpus(xml, *cards)] == ["card 2", "card 10"]


def test_display_adapters_and_opencl_cpus_are_no_gpus(xml):
    vga = obj("PCIDev", device("card0"), pci_type="0300 [1a03:2000]")
    assert gpus(xml, vga, device("opencl0d0", OpenCLDeviceType="CPU")) == []


def test_gpus_outside_pci_devices_count_once(xml):
    assert len(gpus(xml, *map(device, ("nvml0", "nvml1", "cuda0", "cuda1")))) == 2


def test_the_tiles_of_a_level_zero_device_are_one_gpu(xml):
    ze = device("ze0", device("ze0.0"), LevelZeroNumSlices=2, LevelZeroNumSubslicesPerSlice=56)
    assert gpus(xml, obj("PCIDev", ze)) == [{"type": "gpu", "cores": 112}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<topology><object", "not well-formed XML: .* line 1"),
        ("<html/>", "the root element is 'html'"),
        ('<topology version="4.0"/>', "version '4.0' is not supported"),
        ("<topology/>", "no usable PU"),
        (f"<topology>{cache(1, 1, core(0), cache_linesize='big')}</topology>", "linesize is 'big'"),
        (f"<topology>{'<object>' * 5000}{'</object>' * 5000}</topology>", "limit of 64"),
        (f"<topology>{obj('Machine', obj('PU') * 20000)}</topology>", "limit of 16,384 CPUs"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(TdxError, match=message):
        load_target(write(tmp_path, "machine.xml", text))


@pytest.mark.parametrize(("slow", "fast"), [(0, 1), (-1, 1), (-1, -1), (0, 0)])
def test_the_fastest_kind_is_the_default_whatever_ranks_are_forced(xml, slow, fast):
    machine = obj("Machine", cache(1, 32, core(0)), cache(1, 64, core(1), core(2)))
    kinds = (
        f'<cpukind cpuset="{mask}" forced_efficiency="{rank}">{infos(LinuxCapacity=n)}</cpukind>'
        for mask, rank, n in (("0x1", fast, 1024), ("0x6", slow, 400))
    )
    tree = tree_of(xml(machine, *kinds))
    assert tree["targets"][tree["default"]]["cores"] == 1
