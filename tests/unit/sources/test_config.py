"""TOML, JSON and .mlir files, and how `load_target` tells its sources apart."""

import json
from pathlib import Path

import pytest

from tdx.dialects.dlti_target import CpuAttr, GpuAttr, TargetAttr
from tdx.interfaces.errors import TdxError
from tdx.sources import catalog, load_target
from tdx.sources.config.writing import to_json, to_mlir, to_toml
from tdx.sources.files import MAX_FILE_BYTES, MAX_SMALL_FILE_BYTES
from tdx.sources.loading import MAX_BASE_DEPTH
from tests.mlir_opt import mlir_opt
from tests.unit.sources.machine_files import tree_of, write

CLEAN = 'base = "haswell"\ncores = 4\n[memory.L1]\nsize = 49152\n'
CPU = "#dlti_target.cpu<cores = 4>"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, content):
    return str(write(Path(), name, content))


def toml(text):
    return tree_of(file("m.toml", text))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("haswell", "HASWELL"),
        CLEAN.replace("L1", "l1"),
        CLEAN.replace("cores = 4", "cores = 4.0").replace("49152", "4.9152e4"),
        *(CLEAN.replace("49152", f'"{size}"') for size in ("48K", "48 KiB", "48kb", "49152")),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert toml(text) == toml(CLEAN)


def test_json_and_a_suffix_in_capitals():
    tree = {"base": "haswell", "cores": 4, "memory": {"L1": {"size": "48K"}}}
    assert tree_of(file("M.JSON", "\ufeff" + json.dumps(tree))) == toml(CLEAN)


def test_names_get_llvms_spellings():
    tree = toml('type = "cpu"\narch = "AMD64"\nmodel = "Zen4"\nfeatures = ["SSE4_1", "my-own"]')
    assert [tree[key] for key in ("arch", "model")] == ["x86_64", "znver4"]
    assert tree["features"] == ["my-own", "sse4.1"]


def test_a_clock_rate_may_have_an_exponent():
    assert toml('type = "cpu"\nfrequency = 3.2e9')["frequency"] == 3_200_000_000


def test_a_base_merges_key_by_key():
    memory, base = toml(CLEAN)["memory"], catalog.lookup("haswell")["memory"]
    assert memory == base | {"L1": base["L1"] | {"size": 49152}}


def test_null_takes_a_key_of_the_base_away():
    memory = tree_of(file("m.json", '{"base": "haswell", "memory": {"L3": null}}'))["memory"]
    assert list(memory) == ["L1", "L2"]


def test_what_a_file_sets_is_no_longer_assumed():
    file("base.toml", 'type = "cpu"\nassumed = ["memory"]\nmemory = "L1:32K/64-L2:1M"')
    assumed = toml('base = "base.toml"\nmemory.L1.size = "48K"')["assumed"]
    assert assumed == ["memory/L1/line", "memory/L1/next", "memory/L2"]
    assert "assumed" not in toml('base = "base.toml"\nmemory = "L1:16K"')


def test_fewer_features_than_the_base_mean_fewer_units():
    units = toml('base = "znver5"\nfeatures = ["avx2", "fma"]')["units"]
    assert set(units) == {"sse", "avx", "avx2"}
    assert (units["avx2"]["latency"], units["avx2"]["dot_products"]) == (4, ["i16"])


def test_a_base_is_found_beside_the_file_that_names_it():
    file("fleet/cpu.json", '{"base": "znver4", "cores": 96}')
    text = 'type = "target"\ndefault = "cpu"\n'
    text += 'targets.cpu.base = "cpu.json"\ntargets.gpu = {base = "sm_90", count = 8}'
    subs = tree_of(file("fleet/node.toml", text))["targets"]
    assert (subs["cpu"]["cores"], subs["gpu"]["count"], subs["gpu"]["model"]) == (96, 8, "sm_90")


def test_a_sub_target_of_the_base_can_be_changed():
    file("node.toml", 'type = "target"\ntargets.gpu.base = "sm_80"')
    gpu = toml('base = "node.toml"\ntargets.gpu.cores = 98')["targets"]["gpu"]
    assert (gpu["cores"], gpu["model"], "cores" in gpu["assumed"]) == (98, "sm_80", False)


def test_a_named_core_is_completed_in_whole_keys():
    tree = toml('type = "cpu"\nmodel = "a64fx"')
    assert (tree["units"]["sve"]["bits"], tree["memory"]["L1"]["line"]) == (512, 256)
    assert tree["assumed"] == ["arch", "features", "memory", "units"]
    assert toml('type = "cpu"\nmodel = "a64fx"\nmemory = {}\nunits = {}')["assumed"] == ["arch"]


@pytest.mark.parametrize(
    "text",
    [
        CPU,
        f"\ufeff// mine\r\n#cpu = {CPU}\r\n",
        f"#other = #dlti_target.gpu<>\n#cpu = {CPU}\n#n = 3",
        f"#cpu = {CPU}\nbuiltin.module attributes {{dlti_target.spec = #cpu}} {{}}",
        f"func.func @f() attributes {{dlti_target.spec = {CPU}}} {{ return }}",
    ],
)
def test_an_mlir_file_holds_an_attribute_an_alias_or_a_program(text):
    assert load_target(file("m.mlir", text)) == CpuAttr(cores=4)


def test_an_mlir_file_may_hold_upstreams_dlti():
    spec = (
        '#dlti.target_system_spec<"CPU" = #dlti.target_device_spec<"L1_cache_size_in_bytes" = 64>>'
    )
    text = f"builtin.module attributes {{dlti.target_system_spec = {spec}}} {{}}"
    assert "size = 64" in str(load_target(file("m.mlir", text)))


ODD = 'a"b\\c\n[red]\x1b[2J é = #x'


@pytest.mark.parametrize(
    "target",
    [
        TargetAttr({ODD: ODD}, name=ODD, targets={ODD: CpuAttr(name=ODD, memory={ODD: {}})}),
        TargetAttr(base="x", format=7, mlir="y", nested=[1, 2.5, {"a": [True]}]),
        TargetAttr(targets={"a": TargetAttr(base="camp"), "b": GpuAttr(count=4)}),
        CpuAttr(memory={}, units={}, features=[]),
    ],
)
@pytest.mark.parametrize("writer", [to_json, to_toml, to_mlir])
def test_odd_names_stay_text_in_every_format(target, writer):
    assert load_target(file(f"m.{writer.__name__[3:]}", writer(target))) == target


@pytest.mark.parametrize("name", ["host", *catalog.names()])
def test_every_name_loads_back_as_equal(name):
    target = load_target(name)
    for writer in (to_json, to_toml, to_mlir):
        assert load_target(file(f"m.{writer.__name__[3:]}", writer(target))) == target


def test_a_name_wins_over_a_folder_unless_it_is_a_path():
    for name in ("znver5", "laptop"):
        file(f"{name}/proc/cpuinfo", "processor : 0")
    assert tree_of("znver5")["model"] == "znver5"
    assert tree_of("laptop") == tree_of("./znver5") == tree_of(Path("znver5"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.toml", " \n", "the file is empty"),
        ("m.toml", 'base = "znv', "not valid TOML: "),
        ("m.toml", CLEAN.encode("utf-16"), "not UTF-8"),
        ("m.toml", "cores = 4", 'type: missing; expected "target", "cpu" or "gpu"'),
        ("m.toml", 'base = "haswel"', "did you mean haswell"),
        ("m.toml", "base = 5", "base: expected host, a processor's name or a path, got 5"),
        ("m.toml", 'base = "gone.toml"', "base: gone.toml: cannot read the file: No such file"),
        ("m.toml", 'base = "./m.toml"', "the bases form a cycle: m.toml -> m.toml"),
        ("m.toml", CLEAN.replace("cores", "Cores"), 'Cores: unknown key.*did you mean "cores"'),
        ("m.toml", CLEAN.replace("49152", '"48 Kb/s"'), "memory/L1/size: expected"),
        (
            "m.toml",
            CLEAN.replace("= 4\n", "= 4.5\n"),
            "cores: expected a positive integer, got 4.5",
        ),
        ("m.mlir", CPU.replace(" =", "\xa0="), r"1:23: .*U\+00A0 \(no-break space\)"),
        ("m.json", '{"type": "cpu", "cor', "not valid JSON: .* line 1"),
        ("m.json", '{"type": "cpu", "type": "gpu"}', '"type" is given twice'),
        ("m.json", '{"base": "\\ud800.toml"}', "expected host, a processor's name or a path"),
        ("m.json", "[1]", "expected an object at the top"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", '{"targets": {"a": ' * 40 + "{}" + "}}" * 40, "nested too deeply"),
        ("m.json", '{"format": 2, "type": "cpu"}', "format: expected 1"),
        ("m.mlir", CPU[:-3], "1:[0-9]+: error: "),
        ("m.mlir", "// nothing", "holds no description"),
        ("m.mlir", f"{CPU} {CPU}", "expected nothing after the description"),
        ("m.mlir", "builtin.module {}", "has no dlti_target.spec"),
        ("m.yaml", "cores: 4", r"expected a folder, or a name that ends in \.toml"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_is_one_line_with_the_file_and_the_cause(name, content, message):
    with pytest.raises(TdxError, match=f"^{name}:.*{message}") as raised:
        load_target(file(name, content))
    assert "\n" not in str(raised.value)


def test_a_cycle_through_two_files_names_both():
    file("b.json", '{"base": "a.toml"}')
    with pytest.raises(TdxError, match=r"cycle: a\.toml -> b\.json -> a\.toml"):
        load_target(file("a.toml", 'base = "b.json"'))


def test_a_long_chain_of_bases_is_refused():
    for index in range(MAX_BASE_DEPTH + 2):
        file(f"{index}.toml", f'base = "{index + 1}.toml"')
    with pytest.raises(TdxError, match=f"longer than the limit of {MAX_BASE_DEPTH}"):
        load_target("0.toml")


@pytest.mark.parametrize(
    ("suffixes", "limit_bytes"),
    [("toml json dts dtb", MAX_SMALL_FILE_BYTES), ("xml tar.gz", MAX_FILE_BYTES)],
)
def test_a_file_past_the_size_limit_is_refused(suffixes, limit_bytes):
    for suffix in suffixes.split():
        with open(f"m.{suffix}", "wb") as sparse:
            sparse.truncate(limit_bytes + 1)
        with pytest.raises(TdxError, match=f"larger than the limit of {limit_bytes >> 20} MiB"):
            load_target(f"m.{suffix}")


@pytest.mark.needs("mlir")
def test_a_program_that_only_upstream_parses_gives_its_description():
    text = f"""#map = affine_map<(i)[n] -> (i mod n)>
    module attributes {{dlti_target.spec = {CPU}}} {{
      func.func @f(%n: index) {{
        scf.forall (%i) in (4) {{ %j = affine.apply #map(%i)[%n] }}
        return
      }}
    }}"""
    mlir_opt(text, "--allow-unregistered-dialect", "--emit-bytecode", "-o", "m.mlirbc")
    assert load_target(file("m.mlir", text)) == load_target("m.mlirbc") == CpuAttr(cores=4)
