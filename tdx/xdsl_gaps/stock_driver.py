"""Keeps stock `xdsl-opt` from changing a program's meaning in a run that uses tdx.

Its parser reads `dense<0xFF800000>` as 4286578688.0 and mixes up resources. Its printer drops a
matmul's indexing maps and the sign of a zero. It empties its output file before it reads its input.
So when it loads a pass of tdx, that one driver object gets our reader, our writer
and a safe output file. No class is patched, and a run without tdx is untouched.
"""

import sys
from dataclasses import replace
from traceback import walk_stack
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.transforms.mlir_opt import MLIROptPass
from xdsl.utils.arg_spec import parse_spec
from xdsl.xdsl_opt_main import xDSLOptMain

from tdx.xdsl_gaps.mlir_opt_pass import ExactMlirOptPass
from tdx.xdsl_gaps.output_file import OutputError, replacing, standard_output
from tdx.xdsl_gaps.reader.frontend import ReaderFrontend
from tdx.xdsl_gaps.writer import WriterTarget, stream_module


class SafeDriver(xDSLOptMain):
    """A driver that does its own reading and writing, and needs no correction."""


def correct_calling_driver() -> None:
    """Correct the `xdsl-opt` that is loading a pass of tdx, if that is who is calling."""
    callers = (frame.f_locals.get("self") for frame, _ in walk_stack(sys._getframe()))  # pyright: ignore[reportPrivateUsage]
    driver = next((caller for caller in callers if isinstance(caller, xDSLOptMain)), None)
    if driver is None or isinstance(driver, SafeDriver) or "run" in vars(driver):
        return
    frontend = ReaderFrontend(driver.args.no_implicit_module, not driver.args.disable_verify)
    driver.available_frontends["mlir"] = lambda chunk: frontend.parse(
        driver.ctx, chunk, driver.get_input_name()
    )
    stock_run = driver.run

    def run() -> None:
        path = driver.args.output_file
        correct_pipeline(driver)
        try:
            with standard_output() if path is None else replacing(path) as output:

                def print_result(module: ModuleOp) -> str:
                    stream_result(driver, module, output)
                    return ""

                vars(driver).update(
                    prepare_output=lambda: output, output_resulting_program=print_result
                )
                stock_run()
        except OutputError as error:
            raise SystemExit(f"error: {error}") from None

    vars(driver).update(run=run)


def correct_pipeline(driver: xDSLOptMain) -> None:
    """Use our reader and writer in the middle of the pipeline too."""
    stock_callback, shows_steps = driver.pipeline.callback, driver.args.print_between_passes
    driver.args.print_between_passes = False

    def callback(done: ModulePass | None, module: ModuleOp, next: ModulePass | None) -> None:
        if stock_callback is not None:
            stock_callback(done, module, next)
        if shows_steps and done and next:
            print(f"IR after {done.name}:")
            stream_module(module, sys.stdout)
            print("\n")

    passes = (
        ExactMlirOptPass(**vars(each)) if type(each) is MLIROptPass else each
        for each in driver.pipeline.passes
    )
    driver.pipeline = PassPipeline(tuple(passes), callback)


def stream_result(driver: xDSLOptMain, module: ModuleOp, output: IO[str]) -> None:
    """Print as the driver's `-t` says, with our writer for MLIR. It holds no weights as text."""
    flags, spec = driver.args, parse_spec(driver.args.target)
    if spec.name not in ("mlir", WriterTarget.name):
        output.write(xDSLOptMain.output_resulting_program(driver, module))
        return
    target = WriterTarget.from_spec(replace(spec, name=WriterTarget.name))
    replace(
        target,
        print_generic_format=target.print_generic_format or flags.print_op_generic,
        print_properties_as_attributes=(
            target.print_properties_as_attributes or flags.print_no_properties
        ),
        print_debuginfo=target.print_debuginfo or flags.print_debuginfo,
        syntax_highlight=target.syntax_highlight or flags.syntax_highlight,
        aliases=isinstance(driver, SafeDriver) or spec.name == WriterTarget.name,
    ).emit(driver.ctx, module, output)
