import json
import re
from itertools import pairwise
from pathlib import Path

from tdx.cli.main import main

EXAMPLES = Path(__file__).parents[3] / "examples"


def explained(capsys, *arguments):
    assert main(["explain", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_json_gives_each_op_its_target_scope_and_plan(capsys):
    fill, matmul, last = json.loads(explained(capsys, EXAMPLES / "cpu_and_gpu.mlir", "--json"))
    assert (matmul["target"], matmul["scope"]) == ("gpu0: sm_80", "scope in function @linear")
    assert {use["role"] for use in fill["plan"]["loop_order"]} == {"blocks", "threads"}
    (shared,) = matmul["plan"]["levels"]
    assert 0 < shared["used_bytes"] <= shared["capacity_bytes"]
    assert (last["scope"], last["plan"]["unit"], last["plan"]["lanes"]) == ("module", "sse", 4)


def test_the_table_has_a_row_for_each_part_of_the_plan(capsys):
    table = explained(capsys, EXAMPLES / "matmul.mlir", "--target", "haswell")
    headings = [line.split()[0] for line in table.splitlines()[1:] if line[2] != " "]
    assert headings[:11] == [
        "target",
        "loops",
        "order",
        "L3",
        "L2",
        "L1",
        "registers",
        "vectors",
        "packed",
        "schedule",
        "bound",
    ]
    assert "8 lanes of avx2" in table


def test_names_are_not_read_as_markup(capsys, tmp_path):
    path = tmp_path / "odd.mlir"
    path.write_text((EXAMPLES / "matmul.mlir").read_text().replace("@matmul", '@"[bold]x"'))
    assert "[bold]x" in explained(capsys, path)


def test_a_missing_file_is_one_line(capsys):
    assert main(["explain", "absent.mlir"]) == 1
    assert capsys.readouterr().err == "absent.mlir: error: No such file or directory\n"


def test_a_network_starts_with_its_kernels_the_costliest_first(capsys, tmp_path, monkeypatch):
    sizes = [8, 8, *[64] * 16, 8]
    types = [f"tensor<4x{size}xf32>" for size in sizes]
    lines = [f"func.func @net(%x0: {types[0]}) -> {types[-1]} {{"]
    for n, (old, new) in enumerate(pairwise(sizes)):
        weights = f"tensor<{old}x{new}xf32>"
        lines += [
            f"%w{n} = arith.constant dense_resource<w{n}> : {weights}",
            f"%z{n} = arith.constant dense<0.0> : {types[n + 1]}",
            f"%x{n + 1} = linalg.matmul ins(%x{n}, %w{n} : {types[n]}, {weights}) "
            f"outs(%z{n} : {types[n + 1]}) -> {types[n + 1]}",
        ]
    path = tmp_path / "net.mlir"
    path.write_text("\n".join([*lines, f"return %x{len(sizes) - 1} : {types[-1]}", "}"]))
    monkeypatch.setenv("COLUMNS", "200")
    heading, _, first, *_ = explained(capsys, path, "--target", "haswell").splitlines()
    assert re.fullmatch(r"\d kernels in \d+ calls, about [\d.]+ million cycles", heading)
    assert re.match(r" *\d+% +1[45] .*linalg.matmul, line 10: 4x64, 64x64.* -> 4x64", first)
    last, *_ = json.loads(explained(capsys, path, "--by", "kernel", "--json"))
    assert last["notes"] == [
        "its result is stored, as the next kernel reads each element several times"
    ]
    by_op = json.loads(explained(capsys, path, "--json"))
    assert sum("linalg.matmul" in report["op"] for report in by_op) == 18


def test_an_op_that_xdsl_lacks_keeps_its_name_and_line(tmp_path, capsys):
    (path := tmp_path / "a.mlir").write_text("""func.func @f(%x: memref<8xf32>, %y: memref<f32>) {
      linalg.dot ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%y : memref<f32>)
      return
    }""")
    assert main(["explain", str(path)]) == 0
    assert capsys.readouterr().out.startswith("linalg.dot in function @f, line 2")
