"""`target_cpu`, `llvm.target_triple` and GPU ops say what the target is."""

import pytest
from xdsl.dialects.func import FuncOp

from tdx import (
    SPEC,
    CpuAttr,
    TargetAttr,
    TdxError,
    load_target,
    record_default_target,
    resolve,
    target_of,
)
from tdx.scopes.attaching import Attachment, attach
from tdx.scopes.lowering import lower_target
from tdx.scopes.stamps import triple_of
from tdx.sources.machines import host
from tdx.xdsl_gaps.reader import read_module

ARM = 'llvm.target_triple = "aarch64-apple-macosx"'


@pytest.fixture(autouse=True)
def on_a_known_machine(monkeypatch):
    machine = CpuAttr(load_target("znver4").data, cores=6)
    monkeypatch.setattr(host, "host_target", lambda: machine)


def features(*switches):
    return f"target_features = #llvm.target_features<[{', '.join(map(quoted, switches))}]>"


def quoted(text):
    return f'"{text}"'


def spec(source):
    return f"{SPEC} = {load_target(source) if isinstance(source, str) else source}"


def program(on_module, *on_functions):
    functions = (
        f"func.func @f{n}() attributes {{{keys}}} {{ return }}"
        for n, keys in enumerate(on_functions)
    )
    module = read_module(f"module attributes {{{on_module}}} {{ {' '.join(functions)} }}")
    return module, *module.ops


def best_unit(op):
    return target_of(op).hardware.vector_units[-1].name


def switches(function):
    return [each.data for each in function.attributes["target_features"].features]


@pytest.mark.parametrize(
    ("on_module", "on_function", "arch", "unit"),
    [
        ("", 'target_cpu = "sandybridge"', "x86_64", "avx"),
        ("", f'target_cpu = "cortex-a9", {features("+neon")}', "arm", "neon"),
        ("", 'target_cpu = "generic"', "x86_64", "sse"),
        ("", 'target_cpu = "a-newer-chip"', "x86_64", "sse"),
        ("", features("+avx2"), "x86_64", "avx2"),
        ("", features("+sve"), "aarch64", "sve"),
        ("", f'target_cpu = "znver4", {features("-avx512f")}', "x86_64", "avx2"),
        (ARM, "", "aarch64", "neon"),
        (ARM, 'target_cpu = "generic"', "aarch64", "neon"),
        ('llvm.target_triple = "armv8a-none-eabi"', 'target_cpu = "cortex-a53"', "armv8a", "neon"),
        (spec("znver5"), 'target_cpu = "haswell"', "x86_64", "avx2"),
        (spec("znver5"), 'target_cpu = "a64fx"', "aarch64", "sve"),
        (spec("haswell"), features("+avx512f"), "x86_64", "avx512"),
        (f"{spec('a64fx')}, {ARM}", "", "aarch64", "sve"),
    ],
    ids=range(14),
)
def test_the_target_follows_llvms_attributes(on_module, on_function, arch, unit):
    module, function, _ = program(on_module, on_function, "")
    before = target_of(function)
    assert (before.is_default, before.query("arch"), best_unit(function)) == (False, arch, unit)
    record_default_target(module)
    assert target_of(function) == before


def test_this_machine_is_recorded_only_where_nothing_names_a_target():
    module, own, plain = program("", features("+avx2"), "")
    record_default_target(module)
    assert [SPEC in op.attributes for op in (module, own, plain)] == [False, False, True]
    assert best_unit(plain) == "avx512"


def test_attached_memory_reaches_functions_beside_one_with_its_own_cpu():
    module, own, plain = program("", 'target_cpu = "haswell"', "")
    attach(module, Attachment(memory="L1:1K"))
    assert (target_of(plain).query("memory", "L1", "size"), best_unit(own)) == (1024, "avx2")


@pytest.mark.parametrize(
    ("outer", "own"),
    [
        (CpuAttr(cores=3, memory="L1:1K"), 'target_cpu = "haswell"'),
        (CpuAttr(cores=3, memory="L1:1K", model="haswell"), features("-fma")),
    ],
    ids=["no model", "same model"],
)
def test_caches_and_cores_further_out_still_hold(outer, own):
    _, function = program(spec(outer), own)
    hardware = target_of(function).hardware
    assert (hardware.cores, [level.size_bytes for level in hardware.memory]) == (3, [1024])
    assert best_unit(function) == "avx2"


def test_a_cap_for_the_module_passes_over_a_function_that_lacks_the_unit():
    cap = 'dlti_target.options = #dlti_target.options<max_isa = "avx2">'
    _, old, new = program(cap, 'target_cpu = "nehalem"', 'target_cpu = "znver5"')
    assert [target_of(op).options.max_isa for op in (old, new)] == [None, "avx2"]


def test_lowering_keeps_a_functions_own_attributes():
    own = ["-fma", "+soft-float", "+avx2"]
    module, first, second, third = program(
        spec("znver5"),
        f'target_cpu = "haswell", {features(*own)}',
        'target_cpu = "k8"',
        'target_cpu = "a-newer-chip"',
    )
    lower_target(module)
    assert (first.attributes["target_cpu"].data, switches(first)) == ("haswell", own)
    assert (second.attributes["target_cpu"].data, switches(second)) == (
        "k8",
        ["+mmx", "+sse", "+sse2"],
    )
    assert "target_features" not in third.attributes


def test_own_features_are_added_to_the_described_cpu():
    module, function = program(spec("cortex-a76"), features("+reserve-x18"))
    lower_target(module)
    assert function.attributes["target_cpu"].data == "cortex-a76"
    assert "+reserve-x18" in switches(function)


def test_a_spec_on_the_function_replaces_its_cpu_but_not_its_abi():
    module, function = program(
        "", f'{spec("cortex-a53")}, target_cpu = "a64fx", {features("+sve", "+reserve-x18")}'
    )
    lower_target(module)
    assert function.attributes["target_cpu"].data == "cortex-a53"
    assert {"+sve", "+reserve-x18"} & set(switches(function)) == {"+reserve-x18"}


def test_lowering_twice_changes_nothing():
    module, _ = program(spec("neoverse-v1"), "")
    lower_target(module)
    once = str(module)
    lower_target(module)
    assert str(module) == once


def test_a_cpu_of_another_architecture_than_the_triple_is_refused():
    module, _ = program(f"{spec('haswell')}, {ARM}", "")
    with pytest.raises(TdxError, match=r"a CPU of x86_64, but llvm\.target_triple is"):
        lower_target(module)


@pytest.mark.parametrize(
    ("on_module", "on_function", "message"),
    [
        ("llvm.target_triple = 1", "", "llvm.target_triple: expected a triple"),
        ("", "target_cpu = 1", "target_cpu: expected a CPU's name"),
        ("", 'target_features = "+avx"', "target_features: expected #llvm.target_features"),
    ],
)
def test_attributes_of_the_wrong_type_are_refused(on_module, on_function, message):
    with pytest.raises(TdxError, match=message):
        target_of(program(on_module, on_function)[1])


@pytest.mark.parametrize(
    ("on_module", "expected"),
    [
        (ARM, "aarch64-apple-macosx"),
        (f"{ARM}, {spec('apple-m1')}", "aarch64-apple-macosx"),
        ('llvm.target = #llvm.target<triple = "i686-pc-win32", chip = "k8">', "i686-pc-win32"),
        (spec(CpuAttr(triple="riscv32-none-elf")), "riscv32-none-elf"),
        (spec("pwr9"), "powerpc64le-unknown-linux-gnu"),
        (f"{ARM}, {spec('sm_80')}", "nvptx64-nvidia-cuda"),
        (spec(CpuAttr(cores=2)), None),
    ],
    ids=range(7),
)
def test_the_triple(on_module, expected):
    assert triple_of(target_of(program(on_module, "")[1])) == expected


def device_function(on_module, targets=""):
    module = read_module(
        f"""module attributes {{{on_module}}} {{
          "gpu.module"() <{{sym_name = "kernels"}}> ({{ func.func @f() {{ return }} }})
            {{{targets}}} : () -> ()
        }}"""
    )
    return module, next(op for op in module.walk() if isinstance(op, FuncOp))


NODE = TargetAttr(
    default="cpu", targets={"cpu": load_target("haswell"), "gpu": load_target("sm_86")}
)


@pytest.mark.parametrize(
    ("on_module", "targets", "model"),
    [
        ("", "", None),
        (spec("haswell"), "", None),
        (spec(NODE), "", "sm_86"),
        (spec(NODE), 'targets = [#nvvm.target<O = 3, chip = "sm_90">]', "sm_90"),
        ("", 'targets = [#rocdl.target, #rocdl.target<chip = "gfx942">]', "gfx900"),
        (
            'llvm.target_triple = "x86_64-linux"',
            'targets = [#rocdl.target<chip = "gfx942">]',
            "gfx942",
        ),
    ],
    ids=range(6),
)
def test_code_in_a_gpu_module_is_for_a_gpu(on_module, targets, model):
    module, function = device_function(on_module, targets)
    target = target_of(function)
    assert (target.hardware.kind, target.query("model", default=None)) == ("gpu", model)
    lower_target(module)
    assert not function.attributes


def test_the_body_of_a_launch_is_for_a_gpu():
    arguments = ", ".join(f"%a{n}: index" for n in range(12))
    module = read_module(f"""func.func @f(%n: index) attributes {{{spec(NODE)}}} {{
      "gpu.launch"(%n, %n, %n, %n, %n, %n)
        <{{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}}> ({{
      ^bb0({arguments}):
        "gpu.terminator"() : () -> ()
      }}) : (index, index, index, index, index, index) -> ()
      return
    }}""")
    *_, inside, after = module.walk()
    assert (target_of(inside), target_of(after)) == (resolve(NODE, "gpu"), resolve(NODE, "cpu"))


def test_a_cpu_in_passthrough_is_the_functions_own():
    older = 'passthrough = [["target-cpu", "haswell"], ["target-features", "-avx2,+foo"]]'
    module, old, new = program("", older, f'target_cpu = "haswell", {features("-avx2", "+foo")}')
    assert best_unit(old) == "avx"
    record_default_target(module)
    lower_target(module)
    assert old.attributes["target_cpu"].data == "haswell"
    assert old.attributes == new.attributes
