"""The harness can fail: each test gives it a transformation that is wrong on purpose."""

import re
from dataclasses import replace
from itertools import islice

import pytest
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, IndexType
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import Parser

from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.writer import write_module
from tests.differential import __main__ as command
from tests.differential import harness, pipeline
from tests.differential.cases import Case, make_case
from tests.differential.copies import BUFFERIZE
from tests.differential.harness import check
from tests.mlir_opt import mlir_opt

pytestmark = pytest.mark.needs("mlir")


ONE_OP, SEVERAL_OPS = range(0, 20_000, 2), range(1, 2000, 2)


def cases_where(wanted, how_many=3, numbers=ONE_OP):
    """The first generated cases that have passes, and are `wanted`."""
    made = (make_case(1, number) for number in numbers)
    cases = list(islice((case for case in made if case.passes and wanted(case)), how_many))
    assert cases
    return cases


def faults(cases, change):
    outcomes = check(cases, lambda case: read_module(change(case.reference_text())))
    return [outcome.fault for outcome in outcomes if outcome.fault]


def first_argument(text):
    return re.search(r"\((%\w+): (memref<[^<>]*>|tensor<[^<>]*>)", text).groups()


def has_dense_vector(case):
    argument = case.program.arguments[0]
    return re.fullmatch(r"memref<[1-9]\d*xf32>", argument.type) is not None


def at_the_end(text, lines):
    return text.replace("func.return", f"{lines}\nfunc.return")


def test_no_change_is_no_fault():
    assert faults(cases_where(bool, 12), lambda text: text) == []


def suits_upstream(case):
    """Its folders crash on some resources, and it loses an init that is only partly overwritten."""
    partial_writes = r"\(d0\) -> \((d0 \* 2|d0, d0|\(d0\) \+ 2)\)>\]"
    return not re.search(f"dense_resource|{partial_writes}", case.reference_text())


def test_numpy_and_upstream_agree_on_programs_of_several_ops():
    assert faults(cases_where(suits_upstream, 30, SEVERAL_OPS), lambda text: text) == []


def of_family(family, sign=""):
    def is_wanted(case):
        is_member = case.program.family == family
        return is_member and suits_upstream(case) and sign in case.reference_text()

    return cases_where(is_wanted, 4, SEVERAL_OPS)


def test_a_write_into_a_read_only_argument_is_caught():
    def is_likely(case):
        read_only = [argument.name for argument in case.program.arguments if argument.read_only]
        text = case.reference_text()
        return suits_upstream(case) and any(text.count(f"outs({n} ") == 1 for n in read_only)

    cases = cases_where(is_likely, 4, SEVERAL_OPS)
    found = faults(cases, lambda text: text.replace("writable = false", "writable = true"))
    assert any(fault.endswith("which is read-only") for fault in found)


def test_a_write_into_an_init_that_lives_on_is_caught():
    def without_copies(text):
        """Each new buffer that upstream fills with a copy becomes the buffer that it copied."""
        text = mlir_opt(text, BUFFERIZE[0], "--mlir-print-local-scope").stdout
        for source, copy in re.findall(r"memref\.copy (%\w+), (%alloc\w*) : (?:\S+) to", text):
            head, line, tail = text.partition(f"memref.copy {source}, {copy} ")
            text = head + line + re.sub(rf"{copy}\b", source, tail)
        return text

    found = faults(of_family("inits", "linalg.matmul"), without_copies)
    assert any(fault.startswith("wrong result") for fault in found)


def test_state_that_outlives_a_call_is_caught():
    def third_call_is_the_last(text):
        counted = at_the_end(
            text,
            """%calls = memref.get_global @calls : memref<i32>
            %before = memref.load %calls[] : memref<i32>
            %one = arith.constant 1 : i32
            %after = arith.addi %before, %one : i32
            memref.store %after, %calls[] : memref<i32>
            %three = arith.constant 3 : i32
            %early = arith.cmpi slt, %before, %three : i32
            cf.assert %early, "worn out\"""",
        )
        return f'memref.global "private" @calls : memref<i32> = dense<0>\n{counted}'

    assert faults(cases_where(has_dense_vector, 1), third_call_is_the_last)


@pytest.mark.parametrize(("lanes", "kind"), [(-1, "wrong result"), (1, "crash")])
def test_a_tail_mask_that_is_one_lane_off_is_caught(lanes, kind):
    def shift_masks(case):
        module = pipeline.transform(case)
        for mask in [op for op in module.walk() if op.name == "vector.create_mask"]:
            shift = arith.ConstantOp.from_int_and_width(lanes, IndexType())
            length = arith.AddiOp(mask.operands[0], shift)
            mask.parent.insert_ops_before([shift, length], mask)
            mask.operands = [length.result]
        return module

    def has_masked_tail(case):
        units = case.target.tree.get("units", {}).values()
        is_likely = case.program.family == "elementwise" and any(unit["masks"] for unit in units)
        return is_likely and "create_mask" in write_module(pipeline.transform(case))

    outcomes = check(cases_where(has_masked_tail), shift_masks)
    assert any(outcome.fault and outcome.fault.startswith(kind) for outcome in outcomes)


@pytest.mark.parametrize("index", ["size", "-1"])
def test_a_read_outside_an_operand_is_caught(index):
    def read_outside(text):
        name, type_ = first_argument(text)
        place = re.search(r"\d+", type_)[0] if index == "size" else index
        return at_the_end(
            text,
            f"""%place = arith.constant {place} : index
            %outside = memref.load {name}[%place] : {type_}
            llvm.inline_asm has_side_effects "", "r" %outside : (f32) -> ()""",
        )

    [fault] = faults(cases_where(has_dense_vector, 1), read_outside)
    assert fault == "crash: the transformed program died of SIGSEGV"


def test_a_write_beside_an_operand_is_caught():
    def write_before(text):
        name, type_ = first_argument(text)
        return at_the_end(
            text,
            f"""%place = arith.constant -1 : index
            %zero = arith.constant 0.0 : f32
            memref.store %zero, {name}[%place] : {type_}""",
        )

    [fault] = faults(cases_where(has_dense_vector, 1), write_before)
    assert fault.startswith("stray write: outside %x0")


def with_loops_reversed(text):
    """An interchange with no check that it is legal."""
    module = read_module(text)
    for op in module.walk():
        if isinstance(op, GenericOp):
            loops = len(op.iterator_types)
            order = AffineMap(loops, 0, tuple(map(AffineExpr.dimension, reversed(range(loops)))))
            maps = [AffineMapAttr(each.data.compose(order)) for each in op.indexing_maps]
            op.indexing_maps = ArrayAttr(maps)
            op.iterator_types = ArrayAttr(op.iterator_types.data[::-1])
    return write_module(module)


def reduces_two_loops(case):
    text = case.reference_text()
    return text.count('"reduction"') > 1 and "linalg.index" not in text and "%shared" not in text


def test_reordering_is_caught_where_the_body_depends_on_order():
    def is_ordered(case):
        body = case.reference_text()
        return reduces_two_loops(case) and re.search(r"arith\.sub[if] %v\d+, %a\d", body)

    assert faults(cases_where(is_ordered), with_loops_reversed)


def test_reordering_is_caught_where_operands_overlap():
    def overlaps(case):
        text = case.reference_text()
        return (
            "subview %shared" in text
            and '"parallel", "parallel"' in text
            and "linalg.index" not in text
        )

    assert faults(cases_where(overlaps), with_loops_reversed)


@pytest.mark.parametrize("strict_fp", [False, True])
def test_a_reordered_sum_is_a_fault_under_strict_fp_alone(strict_fp):
    def is_sum(case):
        is_strict = "strict_fp" in case.target.options
        sums = re.search(r"arith\.addf %a\d, %v\d+ : f32\nlinalg.yield", case.reference_text())
        return reduces_two_loops(case) and is_strict == strict_fp and sums

    assert bool(faults(cases_where(is_sum, 8), with_loops_reversed)) == strict_fp


def test_a_maximum_that_drops_nan_is_caught():
    def is_maximum(case):
        return re.search(r"arith\.maximumf .*\nlinalg.yield", case.reference_text())

    found = faults(cases_where(is_maximum), lambda text: text.replace("maximumf", "maxnumf"))
    assert any("on special data" in fault for fault in found)


def test_a_sum_that_loses_negative_zero_is_caught():
    def add_zero(text):
        lines = r"%zero = arith.constant 0.0 : f32\n%sum = arith.addf \1, %zero : f32\n"
        return re.sub(r"linalg.yield (%\w+) : f32", lines + "linalg.yield %sum : f32", text)

    def is_sum(case):
        is_small = case.program.domain == "small" and not case.program.signless_zeros
        return is_small and "arith.addf %a2" in case.reference_text()

    assert any("0.0, not -0.0" in fault for fault in faults(cases_where(is_sum, 6), add_zero))


def networks(sign, strict_fp):
    def is_wanted(case):
        is_network = case.program.family in ("convnets", "transformers")
        is_strict = "strict_fp" in case.target.options
        return is_network and is_strict == strict_fp and sign in case.reference_text()

    return cases_where(is_wanted, 3, SEVERAL_OPS)


@pytest.mark.parametrize(
    ("strict_fp", "factor", "is_fault"),
    [(True, "1.0000002", True), (False, "1.0000002", False), (False, "1.01", True)],
)
def test_the_tolerance_of_networks_allows_rounding_alone(strict_fp, factor, is_fault):
    def scale_roots(text):
        root = f"%root = math.rsqrt %a : f32\n%factor = arith.constant {factor} : f32\n"
        return text.replace("%r = math.rsqrt %a", root + "%r = arith.mulf %root, %factor")

    assert bool(faults(networks("math.rsqrt", strict_fp), scale_roots)) == is_fault


def test_a_pool_that_pads_with_zeros_is_caught():
    cases = networks("pooling_nchw_max", strict_fp=False)
    assert faults(cases, lambda text: text.replace("0xFF800000", "0.0"))


def test_a_wrong_library_from_tdx_compile_is_caught(monkeypatch):
    cases = [replace(case, passes=()) for case in networks("math.rsqrt", strict_fp=False)]
    monkeypatch.setattr(harness, "read_module", lambda t: read_module(t.replace("rsqrt", "sqrt")))
    assert any(str(outcome.fault).startswith("wrong result") for outcome in check(cases))


def test_a_leak_is_caught():
    def leak(text):
        return at_the_end(
            text,
            """%block = memref.alloc() : memref<4xf32>
            %address = memref.extract_aligned_pointer_as_index %block : memref<4xf32> -> index
            %word = arith.index_cast %address : index to i64
            llvm.inline_asm has_side_effects "", "r" %word : (i64) -> ()""",
        )

    assert faults(cases_where(has_dense_vector, 1), leak) == ["leak: 4 blocks after 4 calls"]


def test_an_added_copy_of_a_tensor_is_caught():
    def copy_result(text):
        type_ = re.search(r"func.return %result0 : (.*)", text)[1]
        copy = f"%copy = bufferization.alloc_tensor() copy(%result0) : {type_}"
        return text.replace("func.return %result0", f"{copy}\nfunc.return %copy")

    cases = cases_where(lambda c: c.is_sampled and "return %result0 : " in c.reference_text(), 1)
    [fault] = faults(cases, copy_result)
    assert fault.startswith("added copies")


def test_invalid_output_is_pinned_on_its_own_case():
    cases = cases_where(bool)
    early_use = "%early = arith.negf %late : f32\n%late = arith.constant 1.0 : f32"

    def spoil(case):
        return read_module(at_the_end(case.reference_text(), early_use * (case is cases[1])))

    outcomes = check(cases, spoil)
    assert [bool(outcome.fault) for outcome in outcomes] == [False, True, False]
    assert outcomes[1].fault.startswith("rejected by upstream")


def add_a_constant(module):
    module.body.block.add_op(arith.ConstantOp.from_int_and_width(0, 32))


def add_an_unknown_attribute(module):
    module.attributes["a"] = Parser(Context(allow_unregistered=True), "#no.such").parse_attribute()


@pytest.mark.parametrize(
    ("wrong_pass", "message"),
    [
        (add_a_constant, "not idempotent"),
        (add_an_unknown_attribute, "unreadable output"),
        (lambda module: 1 / 0, "wrong failed: ZeroDivisionError"),
    ],
)
def test_a_misbehaving_pass_is_caught(monkeypatch, wrong_pass, message):
    monkeypatch.setattr(pipeline, "apply_pass", lambda name, module: wrong_pass(module))
    [outcome] = check([replace(make_case(1, 0), passes=("wrong",))])
    assert outcome.fault.startswith(message)


def test_a_long_run_saves_each_failing_program(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Case, "annotated_text", lambda case: "nonsense")
    assert command.main(["--seed", "1", "--only", "4", "--failures", str(tmp_path)]) == 1
    assert (tmp_path / "1-4.mlir").read_text().startswith("// unreadable input")
    assert f"{tmp_path / '1-4.mlir'}: unreadable input" in capsys.readouterr().out


def test_a_long_run_fails_if_the_passes_do_nothing(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(pipeline, "apply_pass", lambda name, module: None)
    monkeypatch.setattr(Case, "annotated_text", Case.reference_text)
    cases = cases_where(lambda case: case.program.family == "transpose", 4)
    numbers = [str(case.number) for case in cases]
    assert command.main(["--seed", "1", "--only", *numbers, "--failures", str(tmp_path)]) == 1
    assert "transpose: 0 of 4 programs were tiled" in capsys.readouterr().out
    assert not any(tmp_path.iterdir())
