"""The flags that say what a file is compiled for."""

import argparse

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.passes.attach_target import AttachTargetPass


def add_target_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--target",
        metavar="SOURCE",
        action="append",
        help="a description to put on the module, as for `tdx show` (default: the file's own, or "
        "else this machine)",
    )
    add("--device", metavar="PATH", help="the sub-target that runs the code")
    add("--threads", type=int, metavar="N", help="the module's num_threads option")
    add("--fast-math", action="store_true", help="allow algebra on floats: the fast_math option")


def attach_target_options(options: argparse.Namespace, context: Context, module: ModuleOp) -> None:
    target, *others = options.target or [None]
    if others:
        raise TdxError("--target may be given once: an output holds code for one target")
    given = AttachTargetPass(
        target=target,
        device=options.device,
        num_threads=options.threads,
        fast_math=options.fast_math or None,
    )
    if given != AttachTargetPass():
        given.apply(context, module)
