"""The `tdx` command itself, `tdx show` and `tdx list`."""

import json
import os
import subprocess
import sys

import pytest

from tdx.cli.main import main
from tdx.sources import catalog, load_target

NODE = {
    "type": "target",
    "default": "cpu",
    "rack": "B4",
    "assumed": ["targets/cpu/cores"],
    "memory": {"L3": {"size": "24.75M", "shared_by": 8}},
    "links": {"bus": {"ends": ["cpu", "gpu0"], "bandwidth": 32e9}},
    "targets": {
        "cpu": {
            "type": "cpu",
            "cores": 8,
            "memory": {"L1": {"size": "48K", "ways": 12, "next": "L3"}},
            "assumed": ["memory/L1/ways"],
        },
        "gpu0": {"type": "gpu", "memory": "shared:64K:sp"},
        "gpu1": {"type": "gpu", "memory": "shared:64K:sp"},
    },
}


@pytest.fixture
def show(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(tree, *arguments):
        path = tmp_path / "node.json"
        path.write_text(json.dumps(tree))
        assert main(["show", str(path), *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_the_tree_has_human_sizes_and_marks_only_what_is_assumed(show):
    assert [line.lstrip("│├└─ ").rstrip() for line in show(NODE).splitlines()] == [
        "target",
        "default: cpu",
        "rack: B4",
        "memory",
        "L3  24.75 MiB, shared by 8 cores",
        "links",
        "bus  cpu to gpu0, 32 GB/s",
        "cpu: cpu",
        "8 cores*",
        "memory",
        "L1  48 KiB, 12 ways*, then L3",
        "gpu0, gpu1: gpu",
        "memory",
        "shared  64 KiB, scratchpad",
        "* assumed: no source gave this value",
    ]


def test_names_are_neither_markup_nor_terminal_codes(show):
    odd = "[bold]x[red] :smile: \x1b[2J"
    output = show({"type": "target", odd: odd, "targets": {odd: {"type": "cpu", "name": "[/b]"}}})
    assert output.count(r"[bold]x[red] :smile: \x1b[2J") == 3
    assert "[/b]" in output
    assert "\x1b" not in output


@pytest.mark.parametrize("suffix", ["mlir", "json", "toml"])
def test_each_format_loads_back_as_equal(show, tmp_path, suffix):
    copy = tmp_path / f"copy.{suffix}"
    copy.write_text(show(NODE, "--format", suffix))
    assert load_target(copy) == load_target(tmp_path / "node.json")


def test_the_memory_string_is_the_chain_of_the_selected_target(show):
    assert show(NODE, "--format", "memory") == "L1:48K/?/12-L3:24.75M@8\n"
    assert show(NODE, "--format", "memory", "--device", "gpu1") == "shared:64K:sp\n"


def test_the_default_source_is_this_machine(capsys):
    assert main(["show", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["cores"] == load_target("host").query("cores")


def test_list_has_a_row_for_each_entry(capsys):
    assert main(["list"]) == 0
    rows = {line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines()}
    assert set(catalog.names()) <= set(rows)
    assert rows["znver5"] == ["x86_64", "avx512", "512", "L1:48K", "L2:1M", "L3:32M"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gone.toml", "gone.toml: cannot read the file: No such file or directory"),
        ("\x1b[2J\n.xml", r"'\x1b[2J\n.xml': cannot read the file"),
        ("zen7", "unknown processor 'zen7'; did you mean"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(capsys, source, message):
    assert main(["show", source]) == 1
    output, error = capsys.readouterr()
    assert (output, error.count("\n")) == ("", 1)
    assert error.startswith(f"tdx show: error: {message}")


def test_no_command_prints_the_commands(capsys):
    assert main([]) == 2
    assert "explain" in capsys.readouterr().err


def test_a_closed_pipe_is_no_traceback():
    script = "import sys; from tdx.cli.main import main; sys.stdin.read(); sys.exit(main())"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", script, "show", "--format=json"], **pipes
    ) as child:
        child.stdout.close()
        child.stdin.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def tdx_in_a_shell(arguments, **environment):
    script = "import sys; from tdx.cli.main import main; sys.exit(main())"
    return subprocess.run(
        f'"{sys.executable}" -c "{script}" {arguments}',
        shell=True,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("redirection", "cause"), [(">/dev/full", "No space left"), (">&-", "Bad file descriptor")]
)
def test_output_that_cannot_be_written_is_one_line(redirection, cause):
    done = tdx_in_a_shell(f"show haswell {redirection}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"tdx show: error: cannot write: {cause}")


def test_an_ascii_locale_gets_escapes(tmp_path):
    (path := tmp_path / "m.toml").write_text('type = "cpu"\nname = "caf\xe9"', "utf-8")
    done = tdx_in_a_shell(f'show "{path}"', LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (done.returncode, done.stderr) == (0, "")
    assert "caf\\xe9" in done.stdout
