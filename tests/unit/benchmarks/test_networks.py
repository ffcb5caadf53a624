"""The networks' checks, table and chart, none of which needs PyTorch."""

import time
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.networks.builds import build_once
from benchmarks.networks.catalog import NETWORKS
from benchmarks.networks.command import main
from benchmarks.networks.report import draw_chart, print_table
from benchmarks.networks.results import IREE, ONNX_RUNTIME, PYTORCH, TDX, TDX_FAST, Result, Timing
from benchmarks.networks.turns import Entry, Program, compete

RESULTS = [
    Result(
        NETWORKS["resnet18"],
        {
            PYTORCH: Timing(0.05),
            ONNX_RUNTIME: Timing(0.04),
            IREE: Timing(0.08, 9),
            TDX: Timing(0.02, 2),
            TDX_FAST: Timing(0.01, 3),
        },
    ),
    Result(
        NETWORKS["qwen2"],
        {
            PYTORCH: Timing(0.1),
            ONNX_RUNTIME: Timing(0.3),
            IREE: Timing(0.2, 4),
            TDX: Timing(0.2, 8),
        },
        {TDX_FAST: "wrong"},
    ),
]
EXPECTED = np.array([[1.0, -2.0]])


def test_the_table_shows_losses_faults_and_means(capsys):
    print_table(iter(RESULTS))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    header, win, loss, tuned, held_out, both = (line[2:-2].split(" | ") for line in lines)
    assert " ".join(win) == "resnet18 yes 50.0 40.0 80.0 20.0 10.0 4.00x 2.00x 8.00x 4.00x 2.0 9.0"
    assert " ".join(loss) == "qwen2 no 100.0 300.0 200.0 200.0 wrong 1.00x 0.50x - - 8.0 4.0"
    assert (tuned[7:], held_out[7:]) == (win[7:], loss[7:])
    assert dict(zip(header[7:], both[7:], strict=True)) == {
        "tdx / IREE": "2.00x",
        "tdx / best runtime": "1.00x",
        "tdx fast / IREE": "8.00x (1 of 2)",
        "tdx fast / best runtime": "4.00x (1 of 2)",
        "tdx compile (s)": "4.0",
        "IREE compile (s)": "6.0",
    }


def test_the_chart_names_what_was_held_out(tmp_path):
    draw_chart(RESULTS, "1 thread of a CPU", tmp_path / "networks.svg")
    texts = set(ElementTree.parse(tmp_path / "networks.svg").getroot().itertext())
    assert {"resnet18", "qwen2 (held out)", TDX, TDX_FAST, IREE, "0.5x", "4x"} <= texts


@pytest.mark.parametrize("output", [[[1, -2.01]], [[np.nan, -2]], [1, -2]])
def test_a_wrong_result_gets_no_time(output):
    entry = Entry(TDX, lambda: Program(lambda: np.array(output)))
    result = compete(NETWORKS["bert"], [entry], EXPECTED, turn_seconds=0)
    assert (result.timings, result.faults) == ({}, {TDX: "wrong"})


def test_the_fastest_setting_that_works_counts(capsys):
    def slow():
        time.sleep(0.02)
        return EXPECTED

    def broken():
        raise RuntimeError("no such op")

    entries = [
        Entry(IREE, lambda: Program(slow, compile_seconds=1), "slow"),
        Entry(IREE, lambda: Program(lambda: EXPECTED, compile_seconds=2), "fast"),
        Entry(IREE, broken, "broken"),
        Entry(TDX, broken),
    ]
    result = compete(NETWORKS["bert"], entries, EXPECTED, turn_seconds=0)
    assert (result.timings[IREE].compile_seconds, result.faults) == (2, {TDX: "failed"})
    assert "bert: IREE broken: no such op" in capsys.readouterr().err


def test_a_build_is_kept_until_it_is_stale_or_deleted(tmp_path):
    output = tmp_path / "network.so"
    appends_a_line = ["sh", "-c", 'echo >> "$2"', "sh"]
    first = build_once(appends_a_line, "1", output)
    assert (build_once(appends_a_line, "1", output), output.read_text()) == (first, "\n")
    build_once(appends_a_line, "2", output)
    assert output.read_text() == "\n\n"
    output.unlink()
    build_once(appends_a_line, "2", output)
    assert output.read_text() == "\n"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("resnet5", 'did you mean "resnet50"'),
        ("--threads=0", "at least 1"),
        ("--chart=missing/networks.svg", "a folder that exists"),
    ],
)
def test_bad_arguments_are_refused(argument, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path), argument])
    assert message in capsys.readouterr().err
