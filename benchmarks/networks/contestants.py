"""Each way to run a network. All are called from Python, on NumPy arrays."""

from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from sys import stderr

import iree.runtime
import onnxruntime
import torch

import tdx
from benchmarks.bodies import Array
from benchmarks.compilers import IREE_FOR_HOST, script
from benchmarks.networks.builds import build_once
from benchmarks.networks.catalog import Network
from benchmarks.networks.exports import FUNCTION, MLIR_FILE, ONNX_FILE, export_once
from benchmarks.networks.models import Model
from benchmarks.networks.results import IREE, ONNX_RUNTIME, PYTORCH, TDX, TDX_FAST, Result
from benchmarks.networks.turns import Entry, Program, compete
from tdx.native import load

# Thread pools spin for a while after a call, which would take cores from the next contestant.
_SPIN_SECONDS = 0.2

_DATA_TILING = "--iree-opt-data-tiling=true"
_CHANNELS_LAST = "builtin.module(iree-preprocessing-convert-conv-to-channels-last)"
# No one setting of IREE is the best for every network.
_IREE_SETTINGS = {
    "untiled": ("--iree-opt-data-tiling=false",),
    "tiled": (_DATA_TILING,),
    "channels-last": (_DATA_TILING, f"--iree-preprocessing-pass-pipeline={_CHANNELS_LAST}"),
    "im2col": (_DATA_TILING, "--iree-global-opt-use-im2col-for-convs=true"),
}
# IREE refuses a kernel that needs more stack than this, and its default is too low for some.
_IREE_STACK = f"--iree-llvmcpu-stack-allocation-limit={2**20}"


@dataclass(frozen=True)
class _Trial:
    model: Model
    folder: Path
    threads: int

    @property
    def input(self) -> Array:
        return self.model.example.numpy()


def measure(network: Network, folder: Path, threads: int) -> Result:
    """`folder` is this network's own, and is filled on the first run."""
    torch.set_num_threads(threads)
    trial = _Trial(Model(network), folder, threads)
    with redirect_stdout(stderr):
        export_once(trial.model, folder)
    entries = [
        Entry(PYTORCH, partial(_pytorch, trial)),
        Entry(ONNX_RUNTIME, partial(_onnx_runtime, trial)),
        *(Entry(IREE, partial(_iree, trial, setting), setting) for setting in _IREE_SETTINGS),
        Entry(TDX, partial(_tdx, trial, fast_math=False)),
        Entry(TDX_FAST, partial(_tdx, trial, fast_math=True)),
    ]
    expected = _pytorch(trial).call()
    return compete(network, entries, expected, rest_seconds=_SPIN_SECONDS if threads > 1 else 0)


def _pytorch(trial: _Trial) -> Program:
    def call() -> Array:
        with torch.inference_mode():
            return trial.model(trial.model.example).numpy()

    return Program(call)


def _onnx_runtime(trial: _Trial) -> Program:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = trial.threads
    session = onnxruntime.InferenceSession(
        trial.folder / ONNX_FILE, sess_options=options, providers=["CPUExecutionProvider"]
    )
    feed = {session.get_inputs()[0].name: trial.input}
    return Program(lambda: session.run(None, feed)[0])


def _tdx(trial: _Trial, fast_math: bool) -> Program:
    path = trial.folder / f"tdx{'-fast' * fast_math}-{trial.threads}.so"
    flags = [f"--threads={trial.threads}", *["--fast-math"] * fast_math]
    command = [script("tdx"), "compile", trial.folder / MLIR_FILE, *flags]
    seconds = build_once(command, _tdx_digest(), path)
    return Program(partial(load(path)[FUNCTION], trial.input), seconds)


@cache
def _tdx_digest() -> str:
    """It changes with any edit to tdx, as the version number does not."""
    files = sorted(Path(tdx.__file__).parent.rglob("*"))
    sources = (file.read_bytes() for file in files if file.is_file() and file.suffix != ".pyc")
    return sha256(b"".join(sources)).hexdigest()


def _iree(trial: _Trial, setting: str) -> Program:
    path = trial.folder / f"iree-{setting}.vmfb"
    flags = [*IREE_FOR_HOST, _IREE_STACK, *_IREE_SETTINGS[setting]]
    command = [script("iree-compile"), trial.folder / MLIR_FILE, *flags]
    seconds = build_once(command, version("iree-base-compiler"), path)
    device = _iree_driver(trial.threads).create_default_device(allocators=["caching"])
    config = iree.runtime.Config(device=device)
    module = iree.runtime.VmModule.mmap(config.vm_instance, str(path))
    function, argument = iree.runtime.load_vm_module(module, config)[FUNCTION], trial.input
    return Program(lambda: function(argument).to_host(), seconds)


@cache
def _iree_driver(threads: int) -> iree.runtime.HalDriver:
    if threads == 1:
        return iree.runtime.get_driver("local-sync")
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    return iree.runtime.get_driver("local-task")
