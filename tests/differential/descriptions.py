"""Random descriptions and options, whose code this machine can run."""

import platform
from dataclasses import dataclass

from tdx.dialects.dlti_target import target_from_tree
from tdx.native.features import host_features
from tests.differential.bodies import INTEGERS

_SSE = ["sse2", "sse4.2"]
_AVX2 = ["avx", "avx2", "fma", "f16c"]
_AVX512 = ["avx512f", "avx512bw", "avx512dq", "avx512vl"]
_DOT_PRODUCTS = "avx512vnni"
_X86_UNITS = {"sse": (128, 16, _SSE), "avx2": (256, 16, _AVX2), "avx512": (512, 32, _AVX512)}


@dataclass(frozen=True)
class Target:
    tree: dict
    options: dict

    @property
    def threads(self):
        """GPU code runs in sequence."""
        return 1 if self.tree["type"] == "gpu" else self.options.get("num_threads", 1)

    def keys(self, prefix=""):
        """The annotations of a scope or, with a prefix, of a function."""
        keys = [f"{prefix}spec = {target_from_tree(self.tree)}"]
        if self.options:
            options = ", ".join(f"{key} = {_literal(v)}" for key, v in self.options.items())
            keys.append(f"{prefix}options = #dlti_target.options<{options}>")
        return ", ".join(keys)


def _literal(value):
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _some(rng, facts, chance=0.7):
    return {key: value for key, value in facts.items() if rng.random() < chance}


def _caches(rng, cores):
    line = rng.choice([16, 32, 64, 64, 128])
    size = line * rng.choice([2, 4, 12, 16, 32, 64, 96, 512, 768])
    levels = {}
    for number in range(1, rng.choice([0, 1, 2, 2, 3, 3, 3]) + 1):
        ways = rng.choice([n for n in (1, 2, 3, 4, 8, 12, 16) if size // line % n == 0])
        shared_by = rng.choice([1, cores]) if number > 1 else 1
        facts = {"line": line, "ways": ways, "shared_by": shared_by, "latency": 4**number}
        levels[f"L{number}"] = {"size": size, **_some(rng, facts), **_some(rng, {"bandwidth": 16})}
        size *= rng.choice([2, 3, 4, 8, 20])
    return levels


def _unit(rng, bits, registers, masks):
    facts = {
        "registers": registers,
        "latency": rng.randint(1, 9),
        "throughput": rng.choice([0.5, 1, 2, 2, 4]),
        "loads": rng.randint(1, 3),
    }
    unit = {"type": "vector_unit", "bits": bits, "masks": masks, **_some(rng, facts)}
    if products := rng.choice([[], ["i16"], ["i8"], ["i8", "i16"]]):
        unit["dot_products"] = products
    if rng.random() < 0.3:
        unit["element_types"] = ["f32", *rng.sample([*INTEGERS, "f64", "f16", "bf16"], 4)]
    return unit


def _x86_core(rng):
    names = list(_X86_UNITS)[: rng.choice([1, 2, 2, 3, 3, 3])]
    units = {}
    for name in names:
        bits, registers, features = _X86_UNITS[name]
        units[name] = {**_unit(rng, bits, registers, name == "avx512"), "features": features}
        if "f16" in units[name].get("element_types", ()):  # That would promise avx512fp16.
            units[name]["element_types"].remove("f16")
    features = [feature for unit in units.values() for feature in unit["features"]]
    sums_bytes = any("i8" in unit.get("dot_products", ()) for unit in units.values())
    needed = {*features, *[_DOT_PRODUCTS] * sums_bytes}
    if platform.machine() != "x86_64" or not host_features() >= needed:
        # LLVM splits vectors that are too wide for this machine.
        return {"units": {f"simd{u['bits']}": u | {"features": []} for u in units.values()}}
    return {"arch": "x86_64", "model": "x86-64", "features": features, "units": units}


def _imagined_core(rng):
    """Any width, such as that of a scalable unit, compiled for this machine."""
    bits, registers = rng.choice([64, 128, 128, 256, 512, 1024]), rng.choice([4, 8, 16, 32, 32])
    unit = _unit(rng, bits, registers, rng.random() < 0.5)
    return {"units": {"simd": unit | _some(rng, {"scalable": True}, 0.3)}}


def _gpu(rng):
    warp = rng.choice([2, 4, 32, 64])
    facts = {"warp_size": warp, "max_threads_per_block": warp * rng.choice([1, 4, 16]), "cores": 4}
    shared = {"size": rng.choice([256, 4096, 49152]), "kind": "scratchpad"}
    memory = _some(rng, {"shared": shared, "L2": {"size": 1 << 20, "line": 128}}, 0.85)
    return {"type": "gpu", "arch": "nvptx64", "memory": memory, **_some(rng, facts, 0.85)}


def random_target(rng):
    options = _some(rng, {"strict_fp": True}, 0.25)
    if rng.random() < 0.08:
        return Target(_gpu(rng), options)
    [core] = rng.choices([_x86_core, _imagined_core, lambda _: {}], [10, 8, 1])
    cores = rng.choice([1, 4, 8])
    tree = {"type": "cpu", "cores": cores, "memory": _caches(rng, cores), **core(rng)}
    options |= _some(rng, {"num_threads": rng.choice([2, 3, 4])}, 0.2)
    if "units" in tree:
        options |= _some(rng, {"max_isa": rng.choice(list(tree["units"]))}, 0.2)
    return Target(tree, options)


def network_target(rng):
    """Mostly with caches so small that a tensor of a few thousand elements must be cut up."""
    target = random_target(rng)
    if target.tree["type"] == "cpu" and rng.random() < 0.6:
        size = rng.choice([256, 512, 1024, 2048])
        sizes = {"L1": size, "L2": size * rng.choice([2, 4, 8]), "L3": size * 64}
        levels = list(sizes.items())[: rng.choice([1, 2, 2, 3])]
        target.tree["memory"] = {name: {"size": size, "line": 64} for name, size in levels}
    mode = rng.choice([{}, {}, {"strict_fp": True}, {"fast_math": True}, {"fast_math": True}])
    return target if "strict_fp" in target.options else Target(target.tree, target.options | mode)
