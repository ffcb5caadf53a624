import pytest
from xdsl.parser import Parser

from tdx.dialects.dlti_target import target_to_tree
from tdx.interfaces.errors import TdxError
from tdx.scopes import target_of
from tdx.sources import catalog
from tdx.sources.dlti.system_spec import target_from_dlti
from tdx.xdsl_gaps.reader import new_context, read_module


def system(**devices):
    specs = (f'"{name}" = #dlti.target_device_spec<{keys}>' for name, keys in devices.items())
    return f"dlti.target_system_spec = #dlti.target_system_spec<{', '.join(specs)}>"


def llvm(chip, *features, triple="x86_64-unknown-linux-gnu"):
    listed = ", ".join(f'"{feature}"' for feature in features)
    return (
        f'llvm.target = #llvm.target<triple = "{triple}", chip = "{chip}", features = <[{listed}]>>'
    )


def module_with(*attributes):
    return read_module(f"module attributes {{{', '.join(attributes)}}} {{}}")


def target(*attributes):
    return target_of(module_with(*attributes))


def sizes(resolved):
    return [(level.name, level.size_bytes) for level in resolved.memory_chain()]


def units(resolved):
    return {unit.name: unit.bits for unit in resolved.hardware.vector_units}


@pytest.mark.parametrize("value", ["32768 : i32", "32768 : ui32", "32768 : ui64", '"32768"'])
@pytest.mark.parametrize(
    "spelling",
    [
        '"L1_cache_size_in_bytes" = {}',
        '"dlti.L1_cache_size_in_bytes" = {}',
        '#dlti.dl_entry<"L1_cache_size_in_bytes", {}>',
        '"cache::L1::size_in_bytes" = {}',
        '"cache::L1d::size_in_bytes" = {}, "cache::L1::size_in_bytes" = 65536',
        '"cache" = #dlti.map<"L1" = #dlti.map<"size_in_bytes" = 65536>, '
        '"L1d" = #dlti.map<"size_in_bytes" = {}>>',
    ],
)
def test_each_spelling_of_the_data_cache(spelling, value):
    assert sizes(target(system(CPU=spelling.format(value)))) == [("L1", 32768)]


@pytest.mark.parametrize("name", ["dlti.target_system_spec", '"#dlti.sys_spec"', "test.dlti"])
def test_a_system_spec_is_known_by_its_type(name):
    attribute = system(CPU='"max_vector_op_width" = 256').replace(
        "dlti.target_system_spec", name, 1
    )
    assert units(target(attribute)) == {"vector": 256}


def test_caches_chain_by_name_and_threads_become_an_option():
    resolved = target(
        system(
            CPU='"L3_cache_size_in_bytes" = 1966080, "L2_cache_size_in_bytes" = 2097152, '
            '"num_threads" = 4 : i32, "max_vector_width" = 512 : i32'
        )
    )
    assert sizes(resolved) == [("L2", 2097152), ("L3", 1966080)]
    assert (resolved.options.num_threads, resolved.hardware.cores) == (4, None)
    assert (units(resolved), resolved.hardware.assumed) == ({"vector": 512}, frozenset())


def test_a_gpu_beside_the_cpu_is_selected_by_its_name():
    devices = system(
        CPU='"max_vector_width" = 256',
        GPU='"num_exec_units" = 448, "num_threads_per_eu" = 8, "local_mem_size" = 131072, '
        '"max_work_group_size" = 1024, "L1_cache_size_in_bytes" = 67108864',
    )
    assert target(devices).hardware.kind == "cpu"
    gpu = target(devices, 'dlti_target.device = "GPU"')
    assert (gpu.hardware.cores, gpu.hardware.max_threads_per_block) == (448, 1024)
    assert sizes(gpu) == [("shared", 131072), ("L1", 67108864)]
    assert [level.scratchpad for level in gpu.memory_chain()] == [True, False]
    assert gpu.query("dlti.num_threads_per_eu") == 8


def test_unknown_keys_stay_and_a_vector_unit_is_assumed():
    resolved = target(
        system(
            CPU='"tile_size" = 32 : i32, "reg_blocks" = [8, 32], "acme.id" = "x", '
            '"more" = #dlti.map<"a" = 1>, "L1_cache_size_in_bytes" = 0'
        )
    )
    keys = [("dlti.tile_size",), ("dlti.reg_blocks",), ("acme.id",), ("dlti.more", "a")]
    assert [resolved.query(*key) for key in keys] == [32, [8, 32], "x", 1]
    assert (sizes(resolved), units(resolved)) == ([], {"vector": 128})
    assert "units/vector/bits" in resolved.hardware.assumed


def test_functions_with_different_specs_are_told_apart():
    functions = (
        f"func.func private @f{bits}() attributes {{{system(CPU=keys)}}}"
        for bits, keys in ((128, '"max_vector_width" = 128'), (512, '"max_vector_width" = 512'))
    )
    module = read_module("\n".join(functions))
    assert [units(target_of(op))["vector"] for op in module.ops] == [128, 512]


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        (system(CPU='"L1_cache_size_in_bytes" = -5'), "CPU/L1_cache_size_in_bytes: .* got -5"),
        (system(CPU='"L2_cache_size_in_bytes" = "banana"'), 'got "banana"'),
        (system(CPU='"cache::L1::size_in_bytes" = 1.5'), "got 1.5"),
        (system(CPU='"num_threads" = true'), "num_threads: .* got true"),
        (system(CPU='"max_vector_width" = 100'), "multiple of 8, got 100"),
        (system(CPU='"max_vector_width" = 128, "max_vector_op_width" = 256'), "disagrees"),
        (system(GPU='"num_threads_per_eu" = "many"'), 'got "many"'),
        (system(CPU="i32 = 4"), "expected a string as key, got i32"),
        (system(CPU=""), "expected at least one key"),
        (system(), "expected at least one device"),
        ('a.b = #dlti.target_system_spec<"CPU" = 1>', "expected #dlti.target_device_spec"),
        ("dlti.target_system_spec = 42", "expected #dlti.target_system_spec"),
        (system(XPU='"a" = 1', GPU='"a" = 1'), "several devices"),
        (system(dlti_target='"type" = "cpu", "cores" = -1'), "dlti_target/cores: .* got -1"),
        (system(dlti_target='"type" = "cpuu"'), "dlti_target/type: expected one of"),
        (llvm("znver55"), "llvm.target/chip: unknown processor .* did you mean znver5"),
        (llvm("cortex-a76"), "described for aarch64, but the triple says x86_64"),
        ('llvm.target = "znver5"', "expected #llvm.target"),
    ],
)
def test_nonsense_is_refused(attribute, message):
    with pytest.raises(TdxError, match=message):
        target(attribute)


def test_a_data_layout_alone_describes_nothing():
    assert target_from_dlti(module_with("dlti.dl_spec = #dlti.dl_spec<index = 32>")) is None


@pytest.mark.parametrize(
    ("chip", "triple"),
    [
        ("znver5", "x86_64-unknown-linux-gnu"),
        ("apple-m1", "arm64-apple-macosx14.0.0"),
        ("sm_80", "nvptx64-nvidia-cuda"),
        ("gfx90a", "amdgcn-amd-amdhsa"),
    ],
)
def test_the_chip_picks_the_catalog_entry(chip, triple):
    tree = target_to_tree(target(llvm(chip, triple=triple)).spec)
    assert tree == catalog.lookup(chip) | {"triple": triple}


def test_stock_xdsl_can_bring_the_chip_in_as_text():
    ctx = new_context()
    ctx.allow_unregistered = True
    module = Parser(ctx, f"module attributes {{{llvm('haswell')}}} {{}}").parse_module()
    assert target_of(module).query("model") == "haswell"


def test_features_switch_units_on_and_off():
    assert units(target(llvm("generic"))) == {"sse": 128}
    assert "avx2" in units(target(llvm("", "+avx2", "+slow-3ops-lea")))
    assert target(llvm("haswell", "+avx2", "-avx512f")).query("model") == "haswell"

    capped = target(llvm("znver5", "-avx512f"))
    assert max(units(capped).values()) == 256
    assert not [feature for feature in capped.query("features") if "avx512" in feature]
    assert (capped.query("model"), capped.query("disabled_features")) == ("znver5", ["avx512f"])
    assert sizes(capped) == sizes(target(llvm("znver5")))


def test_a_system_spec_refines_the_chip():
    resolved = target(
        llvm("znver5"), system(CPU='"L1_cache_size_in_bytes" = 16384, "max_vector_width" = 256')
    )
    assert sizes(resolved) == [("L1", 16384), *sizes(target(llvm("znver5")))[1:]]
    assert (resolved.query("model"), max(units(resolved).values())) == ("znver5", 256)
