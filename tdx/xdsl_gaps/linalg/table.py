"""All of upstream's named structured ops: the loops, the indexing and the body of each.

Loops are written as in an einsum, with one letter each. In

    "nfhwcyx: ncHW fcyx nfhw"

the loops nest in the order before the colon, and a word for each operand follows, the output last.
A loop that does not index the output is a reduction. `_` is a scalar and `.` has rank 0. A capital
is a sliding window: `H` is `h * stride + y * dilation`; `W` goes with `x`, and `D` with `z`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects.builtin import f64, i32
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue

from tdx.xdsl_gaps.linalg.bodies import UNARY, BodyBuilder


@dataclass(frozen=True)
class NamedOp:
    """What the name of an op stands for."""

    compute: Callable[[BodyBuilder], SSAValue] | str | None
    """The body, or the function that it applies to the inputs. `None` if the op itself says."""

    loops: str | None = None
    """`None` for one loop over each dimension of an operand."""

    inputs: int | None = None
    """How many it takes, where that is fixed and `loops` does not say."""

    keys: tuple[str, ...] = ()
    """The attributes that are part of its meaning."""

    unsigned: bool | None = None
    """Whether it casts integers as unsigned. `None` leaves that to its `cast` attribute."""


def _convert(body: BodyBuilder) -> SSAValue:
    return body.cast(body.inputs[0])


def _multiply_add(body: BodyBuilder) -> SSAValue:
    return body.apply("add", body.out, body.apply("mul", *map(body.cast, body.inputs)))


def _quantized_multiply_add(body: BodyBuilder) -> SSAValue:
    factors = [
        body.apply("sub", body.cast(value), body.cast(zero_point))
        for value, zero_point in zip(body.inputs[:2], body.inputs[2:], strict=True)
    ]
    return body.apply("add", body.out, body.apply("mul", *factors))


def _random(body: BodyBuilder) -> SSAValue:
    """Two steps of a linear congruential generator, scaled to lie between the first two inputs."""
    low, high, state = body.inputs
    scale, middle = body.constant(2.3283063999999999e-10, f64), body.constant(2147483647.0, f64)
    factor, increment = body.constant(1103515245, i32), body.constant(12345, i32)
    column, row = (body.cast(body.add(linalg.IndexOp(loop)), i32) for loop in (1, 0))
    for index in (row, column):
        state = body.apply("mul", body.apply("add", index, state), factor)
        state = body.apply("add", state, increment)
    value = body.apply("add", body.cast(state, f64), middle)
    scale = body.apply("mul", body.apply("sub", high, low), scale)
    return body.cast(body.apply("add", body.apply("mul", value, scale), low))


def _product(loops: str, *keys: str) -> NamedOp:
    return NamedOp(_quantized_multiply_add if "_" in loops else _multiply_add, loops, keys=keys)


def _convolution(loops: str) -> NamedOp:
    return _product(loops, "strides", "dilations")


def _poolings(layout: str, loops: str, kinds: str) -> dict[str, NamedOp]:
    def pooling(kind: str) -> NamedOp:
        function = {"sum": "add", "max": "max_signed", "min": "min_signed"}.get(kind, kind)
        return NamedOp(
            lambda body: body.apply(function, body.out, _convert(body)),
            loops,
            keys=("strides", "dilations"),
            unsigned=kind.endswith("unsigned"),
        )

    return {f"pooling_{layout}_{kind}": pooling(kind) for kind in kinds.split()}


_TABLE = {
    **{name: NamedOp(name, inputs=1) for name in (*UNARY, "reciprocal", "square")},
    **{name: NamedOp(name, inputs=2) for name in ("add", "sub", "mul", "div", "div_unsigned")},
    "powf": NamedOp("powf", inputs=2),
    "max": NamedOp("max_signed", inputs=2),
    "min": NamedOp("min_signed", inputs=2),
    "select": NamedOp("select", inputs=3),
    "elementwise": NamedOp(None, keys=("kind", "indexing_maps")),
    "map": NamedOp(None),
    "reduce": NamedOp(None, keys=("dimensions",)),
    "copy": NamedOp(_convert, inputs=1, keys=("cast",)),
    "fill": NamedOp(_convert, inputs=1),
    "fill_rng_2d": NamedOp(_random, "mn: _ _ _ mn"),
    "transpose": NamedOp(lambda body: body.inputs[0], inputs=1, keys=("permutation",)),
    "broadcast": NamedOp(lambda body: body.inputs[0], inputs=1, keys=("dimensions",)),
    "contract": NamedOp(_multiply_add, inputs=2, keys=("indexing_maps", "cast")),
    "dot": _product("k: k k ."),
    "matvec": _product("mk: mk k m"),
    "vecmat": _product("nk: k kn n"),
    "matmul": _product("mnk: mk kn mn", "indexing_maps", "cast"),
    "mmt4d": _product("mnkijl: mkil nkjl mnij"),
    "quantized_matmul": _product("mnk: mk kn _ _ mn"),
    "batch_matvec": _product("bmk: bmk bk bm"),
    "batch_vecmat": _product("bnk: bk bkn bn"),
    "batch_matmul": _product("bmnk: bmk bkn bmn", "indexing_maps", "cast"),
    "batch_mmt4d": _product("bmnkijl: bmkil bnkjl bmnij"),
    # Upstream accepts a `cast` on this one, and then ignores it.
    "batch_reduce_matmul": NamedOp(
        _multiply_add, "bmnk: bmk bkn mn", keys=("indexing_maps", "cast"), unsigned=False
    ),
    "quantized_batch_matmul": _product("bmnk: bmk bkn _ _ bmn"),
    "conv_1d": _product("wx: W x w"),
    "conv_2d": _product("hwyx: HW yx hw"),
    "conv_3d": _product("dhwzyx: DHW zyx dhw"),
    "conv_1d_ncw_fcw": _convolution("nfwcx: ncW fcx nfw"),
    "conv_1d_nwc_wcf": _convolution("nwfxc: nWc xcf nwf"),
    "conv_2d_nchw_fchw": _convolution("nfhwcyx: ncHW fcyx nfhw"),
    "conv_2d_nchw_fchw_q": _convolution("nfhwcyx: ncHW fcyx _ _ nfhw"),
    "conv_2d_ngchw_fgchw": _convolution("ngfhwcyx: ngcHW fgcyx ngfhw"),
    "conv_2d_ngchw_gfchw": _convolution("ngfhwcyx: ngcHW gfcyx ngfhw"),
    "conv_2d_ngchw_gfchw_q": _convolution("ngfhwcyx: ngcHW gfcyx _ _ ngfhw"),
    "conv_2d_nhwc_fhwc": _convolution("nhwfyxc: nHWc fyxc nhwf"),
    "conv_2d_nhwc_fhwc_q": _convolution("nhwfyxc: nHWc fyxc _ _ nhwf"),
    "conv_2d_nhwc_hwcf": _convolution("nhwfyxc: nHWc yxcf nhwf"),
    "conv_2d_nhwc_hwcf_q": _convolution("nhwfyxc: nHWc yxcf _ _ nhwf"),
    "conv_2d_nhwgc_gfhwc": _convolution("nhwgfyxc: nHWgc gfyxc nhwgf"),
    "conv_2d_nhwgc_gfhwc_q": _convolution("nhwgfyxc: nHWgc gfyxc _ _ nhwgf"),
    "conv_3d_ncdhw_fcdhw": _convolution("nfdhwczyx: ncDHW fczyx nfdhw"),
    "conv_3d_ndhwc_dhwcf": _convolution("ndhwfzyxc: nDHWc zyxcf ndhwf"),
    "conv_3d_ndhwc_dhwcf_q": _convolution("ndhwfzyxc: nDHWc zyxcf _ _ ndhwf"),
    "depthwise_conv_1d_ncw_cw": _convolution("nwcx: ncW cx ncw"),
    "depthwise_conv_1d_nwc_wc": _convolution("nwcx: nWc xc nwc"),
    "depthwise_conv_1d_nwc_wcm": _convolution("nwcmx: nWc xcm nwcm"),
    "depthwise_conv_2d_nchw_chw": _convolution("nhwcyx: ncHW cyx nchw"),
    "depthwise_conv_2d_nhwc_hwc": _convolution("nhwcyx: nHWc yxc nhwc"),
    "depthwise_conv_2d_nhwc_hwc_q": _convolution("nhwcyx: nHWc yxc _ _ nhwc"),
    "depthwise_conv_2d_nhwc_hwcm": _convolution("nhwcmyx: nHWc yxcm nhwcm"),
    "depthwise_conv_2d_nhwc_hwcm_q": _convolution("nhwcmyx: nHWc yxcm _ _ nhwcm"),
    "depthwise_conv_3d_ncdhw_cdhw": _convolution("ndhwzyxc: ncDHW czyx ncdhw"),
    "depthwise_conv_3d_ndhwc_dhwc": _convolution("ndhwzyxc: nDHWc zyxc ndhwc"),
    "depthwise_conv_3d_ndhwc_dhwcm": _convolution("ndhwmzyxc: nDHWc zyxcm ndhwcm"),
    **_poolings("ncw", "ncwx: ncW x ncw", "sum max"),
    **_poolings("nwc", "nwcx: nWc x nwc", "sum max min max_unsigned min_unsigned"),
    **_poolings("nchw", "nchwyx: ncHW yx nchw", "sum max"),
    **_poolings("nhwc", "nhwcyx: nHWc yx nhwc", "sum max min max_unsigned min_unsigned"),
    **_poolings("ndhwc", "ndhwczyx: nDHWc zyx ndhwc", "sum max min"),
}

NAMED_OPS = {f"linalg.{name}": entry for name, entry in _TABLE.items()}
