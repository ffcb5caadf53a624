"""`strict_fp` and `fast_math`, which exclude each other."""

import pytest

from tdx import OptionsAttr, TdxError, target_of
from tdx.passes.attach_target import AttachTargetPass
from tdx.scopes.outlining import outline_target_scopes
from tdx.xdsl_gaps.reader import new_context, read_module


def modes(op):
    options = target_of(op).options
    return options.strict_fp, options.fast_math


def nested(module, function, scope):
    return read_module(f"""
    module attributes {{dlti_target.spec = #dlti_target.cpu<>,
                        dlti_target.options = #dlti_target.options<{module}>}} {{
      func.func @f() attributes {{dlti_target.options = #dlti_target.options<{function}>}} {{
        dlti_target.scope <options = #dlti_target.options<{scope}>> {{
          %m = memref.alloc() : memref<f32>
        }}
        return
      }}
    }}""")


def test_both_at_once_are_refused():
    with pytest.raises(TdxError, match="fast_math: cannot be true together with strict_fp"):
        OptionsAttr(strict_fp=True, fast_math=True)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (("strict_fp = true", "", "fast_math = true"), (False, True)),
        (("fast_math = true", "strict_fp = true", ""), (True, False)),
        (("strict_fp = true", "", "fast_math = false"), (True, False)),
        (("strict_fp = true", "fast_math = true", "fast_math = false"), (False, False)),
    ],
)
def test_the_inner_mode_wins_before_and_after_outlining(levels, expected):
    module = nested(*levels)
    (alloc,) = (op for op in module.walk() if op.name == "memref.alloc")
    assert modes(alloc) == expected
    outline_target_scopes(module)
    assert modes(alloc) == expected


def test_a_bare_flag_replaces_the_other_mode():
    from xdsl.utils.arg_spec import parse_pipeline

    module = nested("strict_fp = true", "", "")
    (spec,) = parse_pipeline("attach-target{fast_math}")
    AttachTargetPass.from_spec(spec).apply(new_context(), module)
    assert modes(module) == (False, True)
