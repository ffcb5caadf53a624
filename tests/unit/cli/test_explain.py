import json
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
