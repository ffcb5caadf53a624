import copy
import pickle

import pytest
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, bf16, f32, f64, i8, i32

import tdx
from tdx import CpuAttr, DescriptionError, MemoryAttr, MissingKeyError, TargetAttr, target_from_tree
from tests.unit.dialects.descriptions import parse

CPU = CpuAttr(
    features={"fma", "avx2"},
    memory="L1:48K/64/12-L2:1M-L3:32M@8",
    units={
        "avx512": {"bits": 512, "element_types": ["f32", "f64"]},
        "avx2": {"bits": 256, "element_types": ["f32", "f64", "i8"]},
        "amx": {"type": "matrix_unit", "element_types": ["bf16"]},
    },
)


def test_every_public_name_loads():
    assert [name for name in tdx.__all__ if not hasattr(tdx, name)] == []
    assert not hasattr(tdx, "no_such_name")


def test_query_gives_plain_values_and_attributes_otherwise():
    target = TargetAttr(n=IntegerAttr(5, i32), on=False, xs=[1, "a", [2.5]], t=f32, d={"k": 1})
    assert [target.query(key) for key in ("n", "on", "xs", "t")] == [5, False, [1, "a", [2.5]], f32]
    assert isinstance(target.query("d"), DictionaryAttr)
    assert isinstance(CPU.query("memory", "L1"), MemoryAttr)
    assert CPU.query("features") == ["avx2", "fma"]


def test_a_missing_key_names_the_keys_there():
    with pytest.raises(MissingKeyError, match=r'memory/L4: no such key.*"L1", "L2", "L3"'):
        CPU.query("memory", "L4", "size")
    with pytest.raises(KeyError, match='"size" is 49152'):
        CPU.query("memory", "L1", "size", "bytes")
    assert CPU.query("memory", "L4", "size", default=None) is None


def test_lanes_count_only_vector_units_that_take_the_type():
    assert [CPU.lanes(each) for each in (f32, f64, i8, bf16)] == [16, 8, 32, 16]


def test_capacity_per_core():
    assert [CPU.capacity_per_core_bytes(name) for name in ("L2", "L3")] == [1 << 20, 4 << 20]


@pytest.mark.parametrize(
    ("levels", "order"),
    [
        ({"z": {"size": 1}, "a": {"size": 2}}, "z a"),
        ({"L2": {"size": 8, "next": "L3"}, "L3": {"size": 4}}, "L2 L3"),
        ({"L1": {}, "L2": {"size": 8}}, "L1 L2"),
        ({"s": {"size": 2, "next": "g"}, "c": {"size": 4, "next": "g"}, "g": {"size": 1}}, "s c g"),
    ],
)
def test_the_order_of_the_chain(levels, order):
    assert [level.name for level in CpuAttr(memory=levels).memory_chain()] == order.split()


def test_units_of_one_width_are_ordered_by_what_they_can_do():
    units = {
        "a_sve": {"bits": 128, "scalable": True},
        "b_neon": {"bits": 128},
        "c_floats": {"bits": 128, "element_types": ["f32"]},
    }
    assert [unit.name[0] for unit in CpuAttr(units=units).vector_units()] == ["c", "b", "a"]


def test_attributes_and_errors_survive_copying():
    assert copy.deepcopy(CPU) == pickle.loads(pickle.dumps(CPU)) == CPU
    assert str(pickle.loads(pickle.dumps(DescriptionError(("a",), "b")))) == "a: b"


def test_changing_the_input_later_changes_nothing():
    values = [1]
    target = TargetAttr(values=values)
    values.append(2)
    target.query("values").append(3)
    assert target.query("values") == [1]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ([], "expected a dictionary, got a list of 0"),
        ({"cores": 8}, 'type: missing; expected "target", "cpu" or "gpu"'),
        ({"type": "tpu"}, 'type: expected "target" or "cpu" or "gpu", got "tpu"'),
        ({"type": "cpu", "format": 2}, "format: expected 1, the format that this version reads"),
        ({"type": "target", "x": None}, "x: expected a 64-bit number"),
        ({"type": "target", "x": 1 << 20000}, "got an integer of 20001 bits"),
        ({"type": "target", 1: 2}, "expected a string as key, got 1"),
        ({"type": "cpu", "name": "\ud800"}, r'name: expected a string, got "\\ud800"'),
        ({"type": "cpu", "name\x1b": 1}, r"'name\\x1b': unknown key"),
        ({"type": "target", "x": {"mlir": "1 2"}}, 'x: in "mlir" at offset 2: expected one attr'),
        ({"type": "target", "x": {"mlir": "[1"}}, "x: in \"mlir\" at offset 2: expected ',' or"),
        ({"mlir": "#rocdl.target<>"}, "expected a target attribute, such as"),
    ],
    ids=range(12),
)
def test_bad_trees(tree, message):
    with pytest.raises(DescriptionError, match=message):
        target_from_tree(tree)


def test_a_parse_error_is_an_ordinary_exception_with_a_position():
    with pytest.raises(tdx.TdxError) as raised:
        parse("#dlti_target.cpu<\n  memory = {L1 = #dlti_target.memory<\n    size = 0>}>")
    assert not isinstance(raised.value, SystemExit)
    assert tuple(raised.value.span.get_location())[1:] == (3, 5)
