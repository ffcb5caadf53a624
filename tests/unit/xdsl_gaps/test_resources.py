"""Weights come out of every path as the bytes that went in."""

import gc
import io
import tracemalloc
import weakref

import pytest
from xdsl.dialects.builtin import TensorType, i8
from xdsl.parser import Parser
from xdsl.targets.mlir import MLIRTarget

from tdx.cli.main import main
from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.reader import SourceError, new_context, read_module, source
from tdx.xdsl_gaps.resources import constant_bytes, is_splat, resource_attribute, splat_bytes
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt

ONE, OTHER = bytes(range(200)), bytes(range(1, 201))


def with_weights(data, name="w", more=""):
    return f"""func.func @f() {{
      %a = arith.constant dense_resource<{name}> : tensor<{len(data)}xi8>
      %b = arith.constant dense_resource<{name}> : tensor<{len(data)}xi8>
      {more}
      return
    }}
    {{-# dialect_resources: {{ builtin: {{
      unused: "0x01000000FF", {name}: "0x10000000{data.hex()}"
    }} }} #-}}
    """


def constants(module):
    return [op.value for op in module.walk() if op.name == "arith.constant"]


def contents(module):
    return [bytes(constant_bytes(value)) for value in constants(module)]


def test_stock_xdsl_loses_those_of_the_second_file_with_one_name():
    first, second = (
        Parser(new_context(), with_weights(data, "shared")).parse_module() for data in (ONE, OTHER)
    )
    assert contents(first) == [ONE] * 2
    with pytest.raises(TdxError, match="no data"):
        contents(second)


def test_two_files_with_one_name_keep_their_own():
    first, second = read_module(with_weights(ONE)), read_module(with_weights(OTHER))
    Parser(new_context(), with_weights(b"x")).parse_module()
    assert (contents(first), contents(second)) == ([ONE] * 2, [OTHER] * 2)
    assert constants(first)[0] == constants(first)[1] != constants(second)[0]
    assert "dense_resource<w>" in write_module(second)


def test_ops_of_two_files_can_share_a_module():
    first, second = read_module(with_weights(ONE)), read_module(with_weights(OTHER))
    first.body.block.add_op(second.body.block.detach_op(second.ops.first))
    assert contents(read_module(write_module(first))) == [ONE, ONE, OTHER, OTHER]


def test_a_clone_keeps_them_and_the_last_user_frees_them():
    module = read_module(with_weights(ONE)).clone()
    gc.collect()
    assert contents(read_module(write_module(module))) == [ONE] * 2
    handle = weakref.ref(constants(module)[0].resource_handle.data)
    del module
    gc.collect()
    assert handle() is None


def test_xdsls_own_printer_finds_them():
    ctx, output = new_context(), io.StringIO()
    MLIRTarget().emit(ctx, read_module(with_weights(ONE, "for_stock"), ctx=ctx), output)
    assert contents(read_module(output.getvalue())) == [ONE] * 2


def test_only_what_is_used_is_printed():
    module = read_module(with_weights(ONE))
    assert "unused" not in write_module(module)
    assert '"0x10000000000102' in write_module(module)
    for op in [op for op in module.walk() if op.name == "arith.constant"]:
        op.parent.erase_op(op)
    assert "{-#" not in write_module(module)


def test_each_part_of_a_split_file_has_its_own(tmp_path, capsys):
    (tmp_path / "in.mlir").write_text(f"{with_weights(ONE)}// -----\n{with_weights(OTHER)}")
    assert main(["opt", "--split-input-file", str(tmp_path / "in.mlir")]) == 0
    parts = capsys.readouterr().out.split("// -----")
    assert [contents(read_module(part)) for part in parts] == [[ONE] * 2, [OTHER] * 2]


@pytest.mark.needs("mlir")
def test_they_survive_the_way_through_mlir_opt():
    more = f"""%c = arith.constant dense<"0x{OTHER.hex()}"> : tensor<200xi8>
      "my.op"() {{a = #my.attr<dense_resource<unused> : tensor<1xi8>, dense<"0x{ONE.hex()}">>}}
        : () -> ()
      vector.print str "only upstream parses this"
    """
    text = with_weights(ONE, '"two words"', more)
    printed = write_module(read_module(text))
    assert contents(read_module(printed)) == [ONE, ONE, OTHER]
    assert f'dense<"0x{ONE.hex().upper()}">>' in printed
    mlir_opt(printed, "--allow-unregistered-dialect")


@pytest.mark.parametrize("piece_bytes", [1, 2, 7, 131])
def test_where_the_pieces_of_a_file_end_makes_no_difference(monkeypatch, piece_bytes):
    monkeypatch.setattr(source, "_PIECE_BYTES", piece_bytes)
    more = f"""%c = arith.constant {{note = "0x{ONE.hex()}"}}
      dense<"0x{OTHER.hex()}"> : tensor<200xi8>
      // dense<"0x{ONE.hex()} and so on"""
    loaded = source.Source.from_text(with_weights(ONE, more=more), "a")
    assert sorted(map(len, loaded.weights.values())) == [200, 204]
    module = read_module(with_weights(ONE, more=more))
    assert contents(module) == [ONE, ONE, OTHER]
    assert f'note = "0x{ONE.hex()}"' in write_module(module)


@pytest.mark.parametrize("form", ["resource", "dense"])
def test_memory_stays_below_the_size_of_the_file(tmp_path, form):
    data = ONE * 100_000
    dense = f'%c = arith.constant dense<"0x{data.hex()}"> : tensor<{len(data)}xi8>'
    path, command = tmp_path / "in.mlir", ["opt", "-o", str(tmp_path / "out.mlir")]
    for text in ("module {}", with_weights(data) if form == "resource" else dense):
        path.write_text(text)
        tracemalloc.start()
        assert main([*command, str(path)]) == 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < path.stat().st_size
    assert data.hex().upper() in (tmp_path / "out.mlir").read_text()


def test_weights_have_a_limit_of_their_own(monkeypatch):
    monkeypatch.setattr(source, "MAX_IR_BYTES", 1000)
    assert contents(read_module(with_weights(ONE * 100))) == [ONE * 100] * 2
    monkeypatch.setattr(source, "MAX_WEIGHT_BYTES", 1000)
    with pytest.raises(SourceError, match="weights may take"):
        read_module(with_weights(ONE * 100))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c6c7", "c6zz", "8:34: error: expected pairs of hexadecimal digits"),
        ("c6c7", "c6c", "8:34: error: expected pairs of hexadecimal digits"),
        ("0x10000000", "0x03000000", "8:34: error: the resource w must start with its alignment"),
        ('c6c7"\n    } } #-}', "", r"8:3\d: error: End of file"),
    ],
)
def test_damaged_weights_are_reported_at_their_line(old, new, message):
    with pytest.raises(SourceError, match=message):
        read_module(with_weights(ONE).replace(old, new))


def test_missing_weights_pass_through_and_cannot_be_used():
    module = read_module("%a = arith.constant dense_resource<__elided__> : tensor<4xf32>")
    assert "dense_resource<__elided__>" in write_module(module)
    with pytest.raises(TdxError, match="no data for dense_resource<__elided__>"):
        contents(module)


def test_weights_must_fit_their_type():
    with pytest.raises(TdxError, match="holds 3 bytes, but tensor<4xi8> takes 4"):
        constant_bytes(resource_attribute("w", TensorType(i8, [4]), b"abc"))


def test_a_large_splat_is_one_element():
    module = read_module("""%a = arith.constant dense<-0.0> : tensor<100000x100000xf32>
        %b = arith.constant dense<3> : tensor<70000xi8>
        %c = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>""")
    huge, large, mixed = constants(module)
    assert splat_bytes(huge) == b"\0\0\0\x80"
    assert constant_bytes(large) == b"\3" * 70000
    assert not is_splat(mixed)
    assert "dense<-0.000000e+00> : tensor<100000x100000xf32>" in write_module(module)
