import json
import re
from pathlib import Path

import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.irdl import irdl_attr_definition

from tdx.dialects.dlti_target import SPEC, BaseTargetAttr, CpuAttr, TargetAttr, target_from_tree
from tdx.dialects.dlti_target.keys import Count, Key
from tdx.interfaces.errors import TdxError
from tdx.scopes import target_of, walk_with_targets
from tdx.scopes.dlti_export import convert_to_dlti
from tdx.sources import catalog
from tdx.sources.dlti import nested_maps
from tdx.sources.machines.host import host_target
from tdx.xdsl_gaps.reader import new_context, read_module
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt

CPU_AND_GPU = Path(__file__).parents[3] / "examples" / "cpu_and_gpu.mlir"

ODD = r"""module attributes {dlti_target.spec = #dlti_target.target<
  name = "gr\C3\B6\C3\9Fe \22x\22", default = "big", host = "big",
  memory = {L3 = {size = 8388608, shared_by = 8}},
  links = {bus = #dlti_target.link<ends = ["big", "gpu"]>},
  targets = {
    big = #dlti_target.cpu<count = 4, memory = {L1 = {size = 49152, next = "L3"}},
      units = {v = #dlti_target.vector_unit<bits = 128, throughput = 0.1, masks = false>}>,
    type = #dlti_target.cpu<>,
    gpu = #rocdl.target<chip = "gfx90a">},
  narrow = 4 : i32, empty = {}, none = [], flag, half = 1.0e-9, "\C3\A9" = [{a = [1, "b"]}],
  lookalike = {type = "cpu", inner = {x = 1}}, assumed = ["memory/L3"]>} {}"""

SCOPED = """
#cpu = #dlti_target.cpu<cores = 8, memory = "L1:48K-L2:1M",
  units = {avx2 = {bits = 256}, avx512 = {bits = 512}}>
#gpu = #dlti_target.gpu<cores = 108, memory = "shared:48K:sp">
module attributes {
    dlti.dl_spec = #dlti.dl_spec<index = 64, "dlti.endianness" = "little">,
    llvm.target = #llvm.target<triple = "x86_64-linux", chip = "haswell">,
    dlti_target.spec = #dlti_target.target<default = "cpu", targets = {cpu = #cpu, gpu0 = #gpu}>,
    dlti_target.options = #dlti_target.options<num_threads = 4, max_isa = "avx2">} {
  func.func @plain() { return }
  func.func @own_map() attributes {dlti.map = #dlti.map<"unroll" = 2>} { return }
  func.func @own_cpu() attributes {target_cpu = "k8"} { return }
  func.func @small() attributes {dlti_target.override = {memory = {L1 = {size = 16384}}}} { return }
  func.func @gpu() attributes {dlti_target.device = "gpu0"} { return }
  func.func @serial() attributes {dlti_target.options = #dlti_target.options<num_threads = 1>} {
    return
  }
}"""


def converted(text):
    module = read_module(text)
    convert_to_dlti(module)
    return write_module(module)


def through_upstream(text):
    return mlir_opt(text).stdout


WAYS_BACK = [str, pytest.param(through_upstream, marks=pytest.mark.needs("mlir"))]


@pytest.mark.parametrize("way_back", WAYS_BACK)
def test_descriptions_are_read_back_equal(way_back):
    specs = [target_from_tree(catalog.lookup(name)) for name in catalog.names()]
    specs += [read_module(ODD).attributes[SPEC], host_target()]
    text = converted(write_module(ModuleOp([ModuleOp([], {SPEC: spec}) for spec in specs])))
    assert "#dlti_target." not in text
    assert [target_of(op).spec for op in read_module(way_back(text)).ops] == specs


def targets_of_ops(module, name):
    return [target for op, target in walk_with_targets(module) if op.name.startswith(name)]


@pytest.mark.parametrize("way_back", WAYS_BACK)
def test_every_function_keeps_its_target_and_options(way_back):
    after = read_module(way_back(converted(SCOPED)))
    assert targets_of_ops(after, "func.func") == targets_of_ops(read_module(SCOPED), "func.func")


@pytest.mark.parametrize("way_back", WAYS_BACK)
def test_an_op_in_a_scope_keeps_its_target(way_back):
    text = CPU_AND_GPU.read_text()
    after = read_module(way_back(converted(text)))
    for name in ("linalg.matmul", "linalg.generic"):
        assert targets_of_ops(after, name) == targets_of_ops(read_module(text), name)


@pytest.mark.parametrize("way_back", WAYS_BACK)
def test_a_function_on_a_foreign_target_keeps_it(way_back):
    function = 'func.func @f() attributes {dlti_target.device = "gpu"} { return }'
    after = read_module(way_back(converted(ODD.removesuffix("{}") + f"{{ {function} }}")))
    assert str(target_of(after.ops.first).attribute) == '#rocdl.target<chip = "gfx90a">'


@irdl_attr_definition(init=False)
class RackAttr(BaseTargetAttr):
    name = "acme.rack"
    KEYS = (Key("power", Count("watts"), "The power budget."),)


def test_an_attribute_of_another_package_is_read_back_with_or_without_it(monkeypatch):
    rack = RackAttr(power=9000, targets={"node": CpuAttr(count=16)})
    module = ModuleOp([], {SPEC: rack})
    convert_to_dlti(module)
    without = target_of(read_module(write_module(module))).spec
    assert without == TargetAttr(rack.data)

    ctx = new_context()
    ctx.load_attr_or_type(RackAttr)
    monkeypatch.setattr(nested_maps, "new_context", lambda: ctx)
    assert target_of(read_module(write_module(module))).spec == rack


def test_converting_twice_changes_nothing():
    once = converted(SCOPED)
    assert converted(once) == once


def test_a_module_with_no_description_gets_this_machine():
    target = target_of(read_module(converted("func.func @f() { return }")))
    assert (target.is_default, target.spec) == (False, host_target())


QUERIES = [
    ("plain", ["CPU", "L1_cache_size_in_bytes"], "49152 : i64"),
    ("plain", ["CPU", "max_vector_op_width"], "256 : i64"),
    ("plain", ["CPU", "num_threads"], "4 : i64"),
    ("plain", ["GPU", "local_mem_size"], "49152 : i64"),
    ("plain", ["dlti_target", "targets", "cpu", "units", "avx512", "bits"], "512 : i64"),
    ("plain", ["dlti_target.options", "max_isa"], '"avx2"'),
    ("small", ["CPU", "L1_cache_size_in_bytes"], "16384 : i64"),
    ("small", ["dlti_target", "memory", "L2", "size"], "1048576 : i64"),
    ("gpu", ["dlti_target", "cores"], "108 : i64"),
    ("serial", ["CPU", "L2_cache_size_in_bytes"], "1048576 : i64"),
    ("plain", ["dlti.endianness"], '"little"'),
    ("small", ["dlti.endianness"], '"little"'),
    ("small", ["chip"], '"haswell"'),
    ("own_map", ["dlti.endianness"], '"little"'),
    ("own_map", ["unroll"], "2 : i64"),
    ("own_map", ["CPU", "num_threads"], "4 : i64"),
    ("own_cpu", ["CPU", "max_vector_op_width"], "128 : i64"),
]


@pytest.mark.needs("mlir")
def test_upstream_queries_give_our_values():
    steps = "".join(
        f"""
        %f{n} = transform.structured.match attributes {{sym_name = "{function}"}} in %root
          : (!transform.any_op) -> !transform.any_op
        %v{n} = transform.dlti.query {json.dumps(keys)} at %f{n}
          : (!transform.any_op) -> !transform.any_param
        transform.debug.emit_param_as_remark %v{n} : !transform.any_param"""
        for n, (function, keys, _) in enumerate(QUERIES)
    )
    script = f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{{steps}
        transform.yield
      }}
    }}"""
    remarks = mlir_opt(converted(SCOPED) + script, "--transform-interpreter").stderr
    assert re.findall(r"remark: (.*)", remarks) == [value for *_, value in QUERIES]


def test_an_edit_to_one_copy_of_a_fact_is_refused():
    key = '"L1_cache_size_in_bytes" = '
    edited = read_module(converted(SCOPED).replace(f"{key}49152", f"{key}1024"))
    with pytest.raises(TdxError, match="L1_cache_size_in_bytes: 1024 disagrees with 49152"):
        target_of(edited)
