"""Devicetree source and blobs, one oddity a test."""

import struct
import sys

import pytest

from tdx.interfaces.errors import TdxError
from tdx.sources import load_target
from tests.unit.sources.machine_files import stated_caches, tree_of, write

L1 = "d-cache-size = <0x8000>; d-cache-line-size = <64>; d-cache-sets = <128>;"


def source(cpus, others=""):
    header = "#address-cells = <1>; #size-cells = <0>;"
    return f'/dts-v1/;\n/ {{\nmodel = "Board";\ncpus {{ {header}\n{cpus}\n}};\n{others}\n}};\n'


def cpu(number, body="", compatible="acme,core"):
    properties = f'device_type = "cpu"; compatible = "{compatible}"; reg = <{number}>;'
    return f"c{number}: cpu@{number} {{ {properties} {body} }};"


@pytest.fixture
def dts(tmp_path):
    return lambda *parts: write(tmp_path, "board.dts", source(*parts))


def test_levels_come_from_the_chain_and_ways_from_the_sets(dts):
    l2 = 'l2: cache { compatible = "cache"; cache-size = <(1 << 18)>; next-level-cache = <&l3>; };'
    l3 = "l3: l3 { cache-level = <3>; cache-size = <0x300000>; cache-block-size = <64>;"
    l3 += " cache-sets = <4096>; };"
    link = "next-level-cache = <&l2>;"
    target = load_target(dts(cpu(0, L1 + link + l2) + cpu(1, L1 + link), l3))
    assert (target.query("name"), target.query("cores")) == ("Board", 2)
    assert stated_caches(target) == {
        "L1": (32768, 64, 4, 1),
        "L2": (256 << 10, None, None, 2),
        "L3": (3 << 20, 64, 12, 2),
    }


def test_a_link_may_list_devices_that_are_no_caches(dts):
    others = 'e: error { compatible = "acme,cacheable"; };'
    others += "l2: l2 { cache-size = <4096>; next-level-cache = <&e>; };"
    target = load_target(dts(cpu(0, "next-level-cache = <&e &l2>;"), others))
    assert stated_caches(target) == {"L2": (4096, None, None, 1)}


def test_only_cpus_that_are_okay_count(dts):
    statuses = ("okay", "ok", "masked", "disabled", "fail")
    cpus = "".join(cpu(n, f'status = "{status}";') for n, status in enumerate(statuses))
    assert tree_of(dts(cpus + "idle-states { };"))["cores"] == 2


def test_properties_of_the_cpus_node_are_defaults(dts):
    assert stated_caches(load_target(dts(L1 + cpu(0)))) == {"L1": (32768, 64, 4, 1)}


def test_threads_come_from_reg_or_from_the_cpu_map(dts):
    assert tree_of(dts('cpu@0 { device_type = "cpu"; reg = <0 1>; };'))["threads_per_core"] == 2
    threads = "thread0 { cpu = <&c0>; }; thread1 { cpu = <&c1>; };"
    cpu_map = f"cpu-map {{ socket0 {{ cluster0 {{ core0 {{ {threads} }}; }}; }}; }};"
    tree = tree_of(dts(cpu(0, "numa-node-id = <0>;") + cpu(1) + cpu_map))
    counts = [tree[key] for key in ("cores", "threads_per_core", "packages", "numa_nodes")]
    assert counts == [1, 2, 1, 1]


def test_capacity_times_the_highest_operating_point_picks_the_default(dts):
    table = "t: table { a { opp-hz = /bits/ 64 <5000000000>; };"
    table += ' b { opp-hz = /bits/ 64 <6000000000>; status = "disabled"; }; };'
    fast = cpu(0, "capacity-dmips-mhz = <600>; operating-points-v2 = <&t>;", "acme,fast")
    slow = cpu(1, "capacity-dmips-mhz = <1024>; clock-frequency = <1000000000>;", "acme,slow")
    tree = tree_of(dts(fast + slow, table))
    default = tree["targets"][tree["default"]]
    assert (default["name"], default["frequency"]) == ("acme,fast", 5 * 10**9)


def test_a_named_core_without_sizes_is_completed(dts):
    l2 = 'l2: l2 { compatible = "cache"; };'
    target = load_target(dts(cpu(0, "next-level-cache = <&l2>;", "arm,cortex-a53"), l2))
    assert [target.query(key) for key in ("arch", "model")] == ["aarch64", "cortex-a53"]
    assert [level.name for level in target.memory_chain() if level.size_bytes] == ["L1", "L2"]
    assert stated_caches(target) == {"L2": (None, None, None, 1)}


def test_risc_v_extensions_say_more_than_the_isa_string(dts):
    body = 'riscv,isa = "rv64imafdc"; riscv,isa-extensions = "i", "f", "d", "v", "zvfh";'
    tree = tree_of(dts(cpu(0, body + "riscv,vlenb = <64>;")))
    assert (tree["arch"], tree["features"]) == ("riscv64", ["d", "f", "v", "zvfh"])
    assert (tree["units"]["rvv"]["bits"], "assumed" in tree) == (512, False)


def test_odd_aliases_an_include_a_bom_and_crlf_are_read(tmp_path):
    write(tmp_path, "soc.dtsi", source(cpu(0), "aliases { serial0 = <1 2>; mipi_0 = &c0; };"))
    text = '\ufeff/dts-v1/;\r\n/include/ "soc.dtsi"\r\n&c0 {\r\nd-cache-size = <4096>;\r\n};\r\n'
    assert tree_of(write(tmp_path, "board.dts", text))["memory"]["L1"]["size"] == 4096


def blob(nop=b""):
    """One CPU, whose clock rate has bytes that look like text."""
    names = b"clock-frequency\0d-cache-size\0"

    def node(name, *inside):
        padded = name + bytes(4 - len(name) % 4)
        return struct.pack(">I", 1) + padded + nop + b"".join(inside) + struct.pack(">I", 2)

    def cell(name, value):
        return struct.pack(">4I", 3, 4, names.index(name), value) + nop

    cells = cell(b"clock-frequency", 1_500_000_000), cell(b"d-cache-size", 4)
    body = node(b"", node(b"cpus", node(b"cpu@0", *cells))) + struct.pack(">I", 9)
    end = 56 + len(body)
    header = (0xD00DFEED, end + len(names), 56, end, 40, 17, 16, 0, len(names), len(body))
    return struct.pack(">10I", *header) + bytes(16) + body + names


@pytest.mark.parametrize("name", ["board.dtb", "fdt"])
@pytest.mark.parametrize("nop", [b"", struct.pack(">I", 4)])
def test_a_blob_with_or_without_nops_and_a_suffix(tmp_path, name, nop):
    tree = tree_of(write(tmp_path, name, blob(nop)))
    assert (tree["frequency"], tree["memory"]["L1"]["size"]) == (1_500_000_000, 4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dts", source(cpu(0))[:-5], "not valid Devicetree source: line [0-9]+"),
        ("a.dts", '#include "soc.dtsi"\n', "needs the C preprocessor first: cpp"),
        ("a.dts", '/dts-v1/; /include/ "a.dts"', "does 'a.dts' include itself"),
        ("a.dts", "/dts-v1/; / { };", "no /cpus node"),
        ("a.dts", source(cpu(0, 'status = "fail";')), "no CPU that is running or can be started"),
        ("a.dts", source(cpu(0, 'd-cache-size = "32 KiB";')), "d-cache-size of node 'cpu@0'"),
        (
            "a.dts",
            source(
                cpu(0, "next-level-cache = <&l>;"),
                "l: l { cache-unified; next-level-cache = <&l>; };",
            ),
            "chain of 'cpu@0' does not end",
        ),
        ("a.dtb", blob()[:100], "cut short: 100 of"),
        ("a.dtb", "/dts-v1/;", "not a Devicetree blob"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes(tmp_path, name, content, message):
    with pytest.raises(TdxError, match=message):
        load_target(write(tmp_path, name, content))


@pytest.mark.parametrize(("name", "library"), [("a.dts", "devicetree.dtlib"), ("a.dtb", "fdt")])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(TdxError, match=r"pip install 'xdsl-tdx\[devicetree\]'"):
        load_target(write(tmp_path, name, blob() if library == "fdt" else source(cpu(0))))


@pytest.mark.parametrize(
    ("common", "own", "cores"),
    [
        ("", 'status = "disabled"; enable-method = "psci";', 2),
        ('enable-method = "psci";', 'status = "disabled";', 2),
        ("", 'status = "disabled";', 1),
        ("", 'status = "fail"; enable-method = "psci";', 1),
        ("", 'status = "reserved"; enable-method = "psci";', 1),
    ],
)
def test_a_cpu_that_can_be_started_counts(dts, common, own, cores):
    assert load_target(dts(common + cpu(0) + cpu(1, own))).query("cores") == cores
