"""The selected sub-target as passes see it: overridden, and with the outer levels it reaches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.ir import Attribute

from tdx.dialects.dlti_target.identity_cache import cached_by_identity
from tdx.dialects.dlti_target.references import (
    check_references,
    enclosing_levels,
    key_path,
)
from tdx.dialects.dlti_target.targets import BaseTargetAttr, TargetAttr, as_description, readable
from tdx.dialects.dlti_target.values import Value, entries_in, show, unwrap
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.hardware import Hardware
from tdx.isa.architectures import is_64_bit
from tdx.isa.triples import arch_of_triple
from tdx.scopes.overrides import keys_of, overridden, sets
from tdx.scopes.selection import Selection, select


def _leaves(entries: Mapping[str, Value], path: KeyPath = ()) -> Iterator[KeyPath]:
    for key, value in entries.items():
        if inner := entries_in(value):
            yield from _leaves(inner, (*path, key))
        else:
            yield (*path, key)


@cached_by_identity
def _assumed_paths(target: BaseTargetAttr) -> frozenset[KeyPath]:
    return frozenset(tuple(path.split("/")) for path in target.query("assumed", default=()))


def _assumes(target: BaseTargetAttr, path: KeyPath) -> bool:
    paths = _assumed_paths(target)
    return bool(paths) and any(path[: end + 1] in paths for end in range(len(path)))


def _with(target: BaseTargetAttr, **keys: object) -> BaseTargetAttr:
    return type(target)(target.data, **keys)


@dataclass(frozen=True, eq=False)
class View:
    """A selection, and the overrides that apply to it, outermost first.

    `own` is the selected target with those overrides and no levels added; `None` if it is opaque.
    """

    selection: Selection
    own: BaseTargetAttr | None
    overrides: tuple[Attribute, ...] = ()

    @cached_property
    def enclosing(self) -> list[BaseTargetAttr]:
        return [as_description(attr) for attr in self.selection.lineage[:-1]]

    @cached_property
    def _extended(self) -> BaseTargetAttr:
        if self.own is None:
            return TargetAttr()
        outer = enclosing_levels([*self.enclosing, self.own])
        levels = {name: level for name, (_, level) in outer.items()}
        return _with(self.own, memory={**levels, **self.own.levels}) if outer else self.own

    @cached_property
    def _leaves(self) -> list[KeyPath]:
        own = self._extended.data.items()
        return list(_leaves({k: v for k, v in own if k not in ("targets", "assumed")}))

    @cached_property
    def assumed(self) -> frozenset[KeyPath]:
        """The values that this target or an enclosing one lists, and that no override gave."""
        if self.own is None:
            return frozenset()
        lineage, names = [*self.enclosing, self.own], self.selection.names
        if not any(map(_assumed_paths, lineage)):
            return frozenset()
        written = enclosing_levels([*self.enclosing, as_description(self.selection.lineage[-1])])
        written |= enclosing_levels(lineage)
        owners: dict[KeyPath, int] = {("memory", name): at for name, (at, _) in written.items()}

        def is_assumed(leaf: KeyPath) -> bool:
            owner = owners.get(leaf[:2], len(names))
            return any(
                _assumes(lineage[at], (*key_path(names[at:owner]), *leaf))
                for at in range(owner + 1)
            ) and not any(sets(override, leaf) for override in self.overrides)

        return frozenset(filter(is_assumed, self._leaves))

    @cached_property
    def keys(self) -> BaseTargetAttr:
        """What queries read. Its memory chain is complete, and its `assumed` is up to date."""
        target = self._extended
        listed = _assumed_paths(target)
        covered = frozenset(leaf for leaf in self._leaves if _assumes(target, leaf))
        if covered == self.assumed and all(map(target.has, listed)):
            return target
        below = {path for path in listed if path[0] == "targets" and target.has(path)}
        return _with(target, assumed={"/".join(path) for path in self.assumed | below} or None)

    @property
    def attribute(self) -> Attribute:
        """`keys`, or the attribute as it was written where that says the same."""
        written = self.selection.lineage[-1]
        return written if self.own is None or self.keys is readable(written) else self.keys

    @cached_property
    def hardware(self) -> Hardware:
        def count(key: str) -> int | None:
            # Only `cpu` and `gpu` verify these keys.
            value = unwrap(self.keys.data.get(key))
            return value if type(value) is int and value > 0 else None

        arch, triple = (unwrap(self.keys.data.get(key)) for key in ("arch", "triple"))
        if arch is None and isinstance(triple, str):
            arch = arch_of_triple(triple)
        return Hardware(
            kind=self.keys.KIND,
            memory=self.keys.memory_chain(),
            vector_units=self.keys.vector_units(),
            cores=count("cores"),
            warp_size=count("warp_size"),
            max_threads_per_block=count("max_threads_per_block"),
            features=frozenset(
                self.keys.query("features", default=()) if self.keys.KIND != "other" else ()
            ),
            assumed=frozenset(map("/".join, self.assumed)),
            pointer_bits=(64 if is_64_bit(arch) else 32) if isinstance(arch, str) else None,
        )


@cached_by_identity
def _views_of(spec: Attribute) -> dict[str | None, View]:
    return {}


def view_of(spec: Attribute, device: str | None) -> View:
    """The view of one device of a verified description. It is worked out once."""
    views = _views_of(spec)
    if device not in views:
        selection = select(spec, device)
        views[device] = View(selection, readable(selection.lineage[-1]))
    return views[device]


@cached_by_identity
def with_override(view: View, override: Attribute) -> View:
    """`view` after one more override, which may also change a level of an enclosing target."""
    patch = keys_of(override) or {}
    if view.own is None:
        raise DescriptionError((), f"cannot change the opaque target {show(view.attribute)}")
    own = view.own
    # An override must not change the enclosing target, which other devices share. So copy a level
    # that it changes into this target, with the levels whose `next` leads to that one.
    adopted = set(keys_of(patch.get("memory")) or ())
    for level in reversed(view.keys.memory_chain()):
        if view.keys.levels[level.name].next_name in adopted:
            adopted.add(level.name)
    if outer := {name: level for name, level in view.keys.levels.items() if name in adopted}:
        own = _with(own, memory={**outer, **own.levels})
    result = replace(view, own=overridden(own, patch), overrides=(*view.overrides, override))
    check_references([*result.enclosing, result.keys], ())
    return result
