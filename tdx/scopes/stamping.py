"""Writing a stamp on a function, which may have LLVM attributes of its own."""

from xdsl.dialects import llvm
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from tdx.isa import after_switches, cpu_features, default_features, llvm_features, with_implied
from tdx.isa.llvm_tables import llvm_table
from tdx.scopes.holders import blaming
from tdx.scopes.llvm_keys import TARGET_CPU, TARGET_FEATURES, with_own_cpu
from tdx.scopes.resolved import ResolvedTarget
from tdx.scopes.stamps import Stamp
from tdx.scopes.upstream_targets import switches_in
from tdx.sources.architecture import arch_of


def write_stamp(
    function: Operation, stamp: Stamp, target: ResolvedTarget, noinline: bool = False
) -> None:
    """Give `function` the attributes of `stamp`, which was made for `target`.

    The function's own attributes went into `target`, unless a `spec` or a `device` on the function
    itself overruled them. In the first case they stay wherever they say what the stamp does.
    """
    keys = function.properties if isinstance(function, llvm.FuncOp) else function.attributes
    keys.update(with_own_cpu(keys))
    arch, in_force = arch_of(target.description), target.in_force
    with blaming(function):
        own = switches_in(keys)
    chosen = in_force.device or in_force.spec
    is_overruled = chosen is not None and chosen.op is function and not chosen.is_implied

    features = stamp.features
    if is_overruled and (stamp.cpu or features):
        keys.pop(TARGET_CPU, None)
        keys.pop(TARGET_FEATURES, None)
        features += tuple(s for s in own if s not in features and _is_for_the_abi(arch, s[1:]))
    elif TARGET_CPU in keys and stamp.cpu is None and target.options.max_isa is None:
        features = own  # A CPU that tdx does not know may have more than it planned for.
    elif own and _mean_the_same(arch, stamp, own):
        features = own
    if stamp.cpu:
        keys.setdefault(TARGET_CPU, StringAttr(stamp.cpu))
    if features:
        keys[TARGET_FEATURES] = llvm.TargetFeaturesAttr(ArrayAttr(map(StringAttr, features)))

    before = keys.pop("passthrough", None)
    entries: list[Attribute] = list(before.data) if isa(before, ArrayAttr) else []
    keeps_hints = not is_overruled and (TARGET_CPU in keys or bool(own)) and features == own
    for name, value in stamp.hints:
        same = [entry for entry in entries if _key_of(entry) == StringAttr(name)]
        # A function's own `vscale_range` is a fact about its machine.
        if name in keys or (
            same and (keeps_hints or (name == "vscale_range" and not is_overruled))
        ):
            continue
        entries = [entry for entry in entries if entry not in same]
        entries.append(ArrayAttr([StringAttr(name), StringAttr(value)]))
    if noinline:
        entries.append(StringAttr("noinline"))
    if entries:
        keys["passthrough"] = ArrayAttr(entries)


def _key_of(entry: Attribute) -> Attribute:
    return entry.data[0] if isa(entry, ArrayAttr) and entry.data else entry


def _is_for_the_abi(arch: str, feature: str) -> bool:
    """Whether `feature`, like `reserve-x18`, enables no instruction that a kernel would use."""
    is_known = feature in llvm_table(arch, "implies")
    return is_known and not llvm_features(arch, with_implied(arch, [feature]))


def _mean_the_same(arch: str, stamp: Stamp, switches: tuple[str, ...]) -> bool:
    """Whether LLVM enables the same features for `switches` as for those of `stamp`."""
    start = cpu_features(arch, stamp.cpu or "") or default_features(arch)
    ours, theirs = (after_switches(arch, start, each) for each in (stamp.features, switches))
    # Turning off what tdx does not list for the CPU shows in neither set.
    negative = [s for s in stamp.features if s[0] == "-" and not llvm_features(arch, [s[1:]])]
    return ours == theirs and set(negative) <= set(switches)
