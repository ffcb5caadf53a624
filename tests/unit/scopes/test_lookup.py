import pytest
from xdsl.dialects import test
from xdsl.dialects.builtin import ModuleOp, StringAttr, f32
from xdsl.ir import Block, ParametrizedAttribute, Region
from xdsl.irdl import irdl_attr_definition

from tdx import (
    DEVICE,
    OVERRIDE,
    SPEC,
    CpuAttr,
    GpuAttr,
    Options,
    ScopeError,
    ScopeOp,
    TargetAttr,
    TargetInterface,
    TdxError,
    YieldOp,
    record_default_target,
    resolve,
    target_of,
    verify_description,
    walk_with_targets,
)
from tdx.sources.machines.host import host_target
from tdx.xdsl_gaps.reader import read_module

SOC = """#soc = #dlti_target.target<default = "cpu", targets = {
  cpu = #dlti_target.cpu<default = "big", memory = "L3:3M@8-L4:64M",
    assumed = ["memory/L3/size", "targets/little/memory"], targets = {
    big = #dlti_target.cpu<cores = 4, memory = {L1 = {size = 65536, line = 64, next = "L3"}},
      units = {neon = {bits = 128}, sve = {bits = 256, scalable}}>,
    little = #dlti_target.cpu<memory = {L1 = {size = 32768, line = 64, next = "L3"}}>}>,
  gpu = #dlti_target.gpu<memory = "shared:48K:sp">,
  npu = #acme.npu<4>}>
"""
OPTIONS = "options = #dlti_target.options"


def nest(*scopes, module="dlti_target.spec = #soc"):
    """An op in a function, inside the given scopes."""
    body = '"test.op"() : () -> ()'
    for keys in reversed(scopes):
        body = f"dlti_target.scope <{keys}> {{ {body} }}"
    text = f"{SOC} module attributes {{{module}}} {{ func.func @f() {{ {body} return }} }}"
    return next(op for op in read_module(text).walk() if op.name == "test.op")


def sizes(target):
    return {level.name: level.size_bytes >> 10 for level in target.memory_chain()}


def test_defaults_are_followed_and_enclosing_levels_are_reached():
    target = target_of(nest())
    assert (target.device, target.origin, target.is_default) == ("cpu/big", "module", False)
    assert sizes(target) == {"L1": 64, "L3": 3072, "L4": 65536}
    assert target.query("memory", "L3", "shared_by") == 8
    assert target.query("default", default=None) is None


def test_a_resolved_target_is_a_description_in_its_own_right():
    target = target_of(nest('device = "cpu/little"'))
    assert resolve(target.attribute) == target
    assert resolve(target.attribute).hardware == target.hardware


def test_a_device_is_counted_from_the_spec_and_not_from_the_outer_device():
    target = target_of(nest('device = "cpu/little"', 'device = "gpu"'))
    assert (sizes(target), target.origin) == ({"shared": 48}, "scope in function @f")


def test_a_spec_replaces_the_outer_spec_device_and_overrides():
    op = nest('device = "cpu", override = {cores = 2}', "spec = #dlti_target.gpu<>")
    assert target_of(op).attribute == GpuAttr()


def test_a_device_drops_outer_overrides_but_not_its_own():
    op = nest("override = {cores = 2}", 'device = "cpu", override = {packages = 3}')
    assert (target_of(op).query("cores"), target_of(op).query("packages")) == (4, 3)


def test_overrides_merge_key_by_key_and_the_innermost_wins():
    op = nest(
        "override = {memory = {L1 = {size = 1024, ways = 2}}}",
        "override = {memory = {L1 = #dlti_target.memory<size = 2048>}}",
    )
    target = target_of(op)
    assert [target.query("memory", "L1", key) for key in ("size", "ways", "line")] == [2048, 2, 64]
    inner = op.parent_op()
    suppliers = [target.supplier("memory", "L1", key) for key in ("size", "ways", "line")]
    assert suppliers == [inner, inner.parent_op(), op.get_toplevel_object()]


@pytest.mark.parametrize(
    ("memory", "expected"),
    [
        ("{L3 = {size = 1024}}", {"L1": 64, "L3": 1, "L4": 65536}),
        ("{L4 = {size = 1024}}", {"L1": 64, "L3": 3072, "L4": 1}),
        ('{L1 = {next = "L4"}}', {"L1": 64, "L4": 65536}),
        ('"L1:8K-L2:1M"', {"L1": 8, "L2": 1024}),
    ],
)
def test_overrides_and_enclosing_levels(memory, expected):
    assert sizes(target_of(nest(f"override = {{memory = {memory}}}"))) == expected


def test_an_override_adds_a_unit_or_changes_its_kind():
    op = nest('override = {units = {wide = {bits = 512}, sve = {type = "matrix_unit"}}}')
    assert [unit.name for unit in target_of(op).hardware.vector_units] == ["neon", "wide"]


def test_assumed_paths_are_seen_from_the_selected_target():
    little = target_of(nest('device = "cpu/little"'))
    own = {"memory/L1/size", "memory/L1/line", "memory/L1/next"}
    assert little.hardware.assumed == {*own, "memory/L3/size"} == set(little.query("assumed"))
    assert target_of(nest()).hardware.assumed == {"memory/L3/size"}


def test_an_overridden_value_is_no_longer_assumed():
    override = "override = {memory = {L1 = {size = 1024}, L3 = {size = 4096}}}"
    target = target_of(nest(f'device = "cpu/little", {override}'))
    assert target.hardware.assumed == {"memory/L1/line", "memory/L1/next"}


def test_each_option_falls_through_even_past_a_spec():
    op = nest(
        f"{OPTIONS}<num_threads = 4, strict_fp>",
        f"spec = #dlti_target.cpu<>, {OPTIONS}<strict_fp = false>",
    )
    assert target_of(op).options == Options(num_threads=4, strict_fp=False)


def test_max_isa_caps_the_cpu_and_passes_over_other_devices():
    cap = f'{OPTIONS}<max_isa = "neon">'
    assert (target_of(nest()).lanes(f32), target_of(nest(cap)).lanes(f32)) == (8, 4)
    for scopes in ([cap, "spec = #dlti_target.gpu<>"], [f'device = "gpu", {cap}']):
        assert target_of(nest(*scopes)).options.max_isa is None
    for scopes in ([cap, 'device = "cpu/little"'], [f"spec = #dlti_target.gpu<>, {cap}"]):
        with pytest.raises(ScopeError, match='got "neon"; it has no units'):
            _ = target_of(nest(*scopes)).options


def test_a_foreign_target_is_opaque():
    target = target_of(nest('device = "npu"'))
    assert (str(target.attribute), target.hardware.kind) == ("#acme.npu<4>", "other")
    assert target.query("cores", default=1) == 1


@pytest.mark.parametrize(
    ("root", "device"),
    [
        (TargetAttr(targets={"only": CpuAttr()}), "only"),
        (CpuAttr(targets={"g0": GpuAttr(), "g1": GpuAttr()}), ""),
        (TargetAttr(units={"v": {"bits": 64}}, targets={"a": CpuAttr(), "b": CpuAttr()}), ""),
    ],
)
def test_selection_without_a_default(root, device):
    assert resolve(root).device == device


def test_several_devices_and_no_default_lists_the_choices():
    cpu = CpuAttr(targets={"big": CpuAttr(), "little": CpuAttr()})
    module = ModuleOp([], {SPEC: TargetAttr(targets={"cpu": cpu, "gpu": GpuAttr()})})
    with pytest.raises(ScopeError, match=r'"cpu/big", "cpu/little", "gpu"$'):
        target_of(module)
    assert [op for op, _ in walk_with_targets(module)] == [module]


def test_lookup_is_never_stale():
    op = nest('device = "gpu"')
    scope, module = op.parent_op(), op.get_toplevel_object()
    before = target_of(op)
    scope.properties["device"] = StringAttr("cpu/little")
    assert sizes(target_of(op))["L1"] == 32
    op.detach()
    scope.parent.insert_op_before(op, scope)
    assert sizes(target_of(op))["L1"] == 64
    module.attributes[SPEC] = CpuAttr(memory="L1:1K")
    assert sizes(target_of(op)) == {"L1": 1}
    assert sizes(before) == {"shared": 48}


def test_upstream_specs_that_compare_equal_give_their_own_values():
    def l1(size):
        device = f'#dlti.target_device_spec<"L1_cache_size_in_bytes" = {size}>'
        spec = f'dlti.target_system_spec = #dlti.target_system_spec<"CPU" = {device}>'
        return target_of(nest(module=spec)).query("memory", "L1", "size")

    assert (l1(1024), l1(2048)) == (1024, 2048)


def test_this_machine_is_the_default_until_it_is_recorded():
    op = nest("override = {cores = 999}", module="")
    module = op.get_toplevel_object()
    before = target_of(op)
    assert (before.is_default, before.origin, before.spec) == (True, "this machine", host_target())
    assert SPEC not in module.attributes
    record_default_target(module)
    assert module.attributes[SPEC] == host_target()
    assert target_of(op) == before
    assert not target_of(op).is_default


def test_recording_never_replaces_a_spec():
    module = ModuleOp([], {SPEC: GpuAttr()})
    record_default_target(module)
    assert module.attributes[SPEC] == GpuAttr()


@pytest.mark.parametrize("name", [SPEC, DEVICE, OVERRIDE])
def test_an_annotation_on_an_ordinary_op_is_refused(name):
    op = nest()
    op.attributes[name] = StringAttr("gpu")
    for look in (target_of, lambda op: list(walk_with_targets(op.get_toplevel_object()))):
        with pytest.raises(ScopeError, match=r"wrap it in dlti_target\.scope") as raised:
            look(op)
        assert raised.value.op is op


def test_the_walk_agrees_with_walk_and_with_target_of():
    module = nest(
        'device = "gpu"', 'device = "cpu"', "override = {cores = 1}"
    ).get_toplevel_object()
    blocks = [Block([test.TestOp(), test.TestTermOp()]) for _ in range(3)]
    module.body.block.add_op(test.TestOp(regions=[Region(blocks[:2]), Region(), Region(blocks[2])]))
    for root in module.walk():
        assert list(walk_with_targets(root)) == [(op, target_of(op)) for op in root.walk()]


def test_the_walk_allows_erasing_and_sees_an_edit_to_the_op_just_yielded():
    module = nest('device = "gpu"').get_toplevel_object()
    seen = []
    for op, target in walk_with_targets(module):
        if isinstance(op, ScopeOp):
            op.properties["device"] = StringAttr("cpu/little")
        elif op.name in ("test.op", "dlti_target.yield"):
            seen.append(target.device)
            op.parent.erase_op(op)
    assert seen == ["cpu/little"] * 2


def test_scopes_may_nest_deeper_than_python_recurses():
    op = innermost = test.TestOp()
    for _ in range(1500):
        op = ScopeOp(Region(Block([op, YieldOp()])))
    module = ModuleOp([op], {SPEC: CpuAttr(cores=3)})
    assert target_of(innermost).query("cores") == 3
    assert sum(target.query("cores") for _, target in walk_with_targets(module)) == 3 * 3002


@irdl_attr_definition
class BoardAttr(ParametrizedAttribute, TargetInterface):
    """Implements the interface, and shares no code with our attributes."""

    name = "acme.board"

    shared: StringAttr
    core: CpuAttr

    def properties(self):
        return {"memory": self.shared, "vendor": "acme"}

    def sub_targets(self):
        return {"core": self.core}


def test_any_attribute_with_the_interface_is_a_target():
    core = CpuAttr(memory={"L1": {"size": 1024, "next": "L2"}})
    board = BoardAttr(StringAttr("L2:1M"), core)
    for spec in (board, TargetAttr(targets={"board": board})):
        assert sizes(target_of(ModuleOp([], {SPEC: spec}))) == {"L1": 1, "L2": 1024}
    with pytest.raises(TdxError, match="targets/core/memory/L1/next"):
        verify_description(BoardAttr(StringAttr("L3:1M"), core))
