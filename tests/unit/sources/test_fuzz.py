"""Damaged files end in a description or in one line of error, never in another exception.

TDX_FUZZ_CASES sets how many are tried of each format.
"""

import io
import os
import random
import re
import tarfile

import pytest
from rich.console import Console

from tdx.cli.drawing import draw
from tdx.interfaces.errors import TdxError
from tdx.sources import load_target
from tdx.sources.config.writing import to_json, to_mlir, to_toml
from tests.unit.sources import test_devicetree as dt
from tests.unit.sources import test_hwloc as hw
from tests.unit.sources.machine_files import write
from tests.unit.sources.test_linux import intel_hybrid, smt_machine

CASES = int(os.environ.get("TDX_FUZZ_CASES", "100"))

WORDS = [
    *b'0 1 -1 2 64 1e9 0x10 99999999999999999999 "" "x" "L1" "host" [] {} [1] {"a":1} true'.split(),
    *b"null nan base type cpu gpu targets memory units features assumed default next mlir".split(),
    *(b"\xff", b"\0", b"\xc2\xb2", b"\n", b"/", b",", b"-", b"&", b"<", b'"', b""),
]
TOML = b"""type = "target"
default = "cpu"
assumed = ["targets/gpu/cores"]
links.bus = { ends = ["cpu", "gpu"], bandwidth = 3e10 }
targets.gpu = { type = "gpu", model = "sm_80", cores = 98, memory = "shared:48K:sp-L2:40M" }
targets.little = { type = "cpu", model = "cortex-a55", features = ["neon"] }
[targets.cpu]
base = "haswell"
arch = "x86_64"
features = ["avx2", "fma"]
assumed = ["cores"]
cores = 4
memory.L1 = { size = "48K", next = "L2" }
units.avx2 = { latency = 5 }
"""


def hwloc_sample():
    cpuid = hw.infos(CPUVendor="GenuineIntel", CPUFamilyNumber=6, CPUModelNumber=151)
    cores = hw.cache(2, 2048, hw.cache(1, 32, hw.core(0, 1))), hw.cache(1, 48, hw.core(2))
    cuda = hw.device("cuda0", GPUModel="A100", CUDAMultiProcessors=98, CUDAL2CacheSize=512)
    package = hw.obj("Package", cpuid, hw.cache(3, 8192, *cores), hw.obj("PCIDev", cuda))
    kind = f'<cpukind cpuset="0x3" forced_efficiency="0">{hw.infos(CoreType="IntelAtom")}</cpukind>'
    machine = hw.obj("Machine", package, allowed_cpuset="0x7")
    return f'<?xml version="1.0" encoding="UTF-8"?><topology>{machine}{kind}</topology>'.encode()


def dts_sample():
    body = dt.L1 + "next-level-cache = <&l>; capacity-dmips-mhz = <1>; operating-points-v2 = <&t>;"
    cpus = dt.cpu(0, body, "arm,cortex-a76") + dt.cpu(1, body + 'riscv,isa = "rv64gcv";')
    others = "l: l { cache-level = <2>; cache-size = <4096>; }; t: t { a { opp-hz = <0 9>; }; };"
    return dt.source(cpus, others).encode()


def damaged(content, rng):
    pieces = re.findall(rb'"[\w./:-]*"|\w+|.', content, re.DOTALL)
    values = [index for index, piece in enumerate(pieces) if re.search(rb"\w", piece)] or [0]
    pieces = pieces or [b""]
    for _ in range(rng.choice((1, 1, 2, 4))):
        index = rng.choice(values) if rng.random() < 0.8 else rng.randrange(len(pieces))
        word = rng.choice((rng.choice(WORDS), rng.choice(pieces)))
        keeps_quotes = pieces[index].startswith(b'"') and rng.random() < 0.7
        pieces[index] = b'"%s"' % word.strip(b'"') if keeps_quotes else word
    content = b"".join(pieces)
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.05 else content


def flipped(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice((1, 2, 4))):
        content[rng.randrange(len(content))] = rng.choice((0, 1, 2, 3, 4, 9, rng.randrange(256)))
    return bytes(content)


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def damaged_sysfs(rng):
    machine = rng.choice((smt_machine, intel_hybrid))()
    files = {name: str(text).encode() for name, text in machine.items()}
    for name in ("proc/cpuinfo", *rng.sample(sorted(files), 4)):
        files[name] = damaged(files[name], rng)
    return archive(files)


@pytest.mark.parametrize("suffix", ["toml", "json", "mlir", "xml", "dts", "dtb", "tar", "tgz"])
def test_damaged_files(tmp_path, suffix):
    node = load_target(write(tmp_path, "sample.toml", TOML))
    samples = {"json": to_json(node).encode(), "mlir": to_mlir(node).encode()}
    samples |= {"toml": TOML, "xml": hwloc_sample(), "dts": dts_sample()}
    small_archive = archive({"proc/cpuinfo": b"processor : 0"})[:1024]
    make = {
        "dtb": lambda rng: flipped(dt.blob(), rng),
        "tar": damaged_sysfs,
        "tgz": lambda rng: flipped(small_archive, rng),
    }.get(suffix, lambda rng: damaged(samples[suffix], rng))
    outcomes = set()
    for seed in range(CASES):
        path = write(tmp_path, f"case.{suffix}", make(random.Random(seed)))
        try:
            target = load_target(path)
        except TdxError as error:
            assert str(error).startswith(f"{path}:"), seed
            assert len(str(error).splitlines()) == 1, seed
            outcomes.add("refused")
        else:
            Console(file=io.StringIO()).print(draw(target))
            assert load_target(write(tmp_path, "again.toml", to_toml(target))) == target, seed
            outcomes.add("loaded")
    assert outcomes == {"refused", "loaded"}
