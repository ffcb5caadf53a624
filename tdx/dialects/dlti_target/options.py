"""`#dlti_target.options`: choices for one compilation."""

from collections.abc import Mapping

from xdsl.irdl import irdl_attr_definition

from tdx.dialects.dlti_target.keys import Count, Flag, Key, Text
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.values import Entries, Value, unwrap
from tdx.interfaces.errors import DescriptionError, KeyPath

_OPPOSITES = {"strict_fp": "fast_math", "fast_math": "strict_fp"}


@irdl_attr_definition(init=False)
class OptionsAttr(RecordAttr):
    """Choices, as against facts. A key that is absent falls through to outer scopes.

    >>> OptionsAttr(max_isa="avx2", num_threads=4)
    #dlti_target.options<num_threads = 4, max_isa = "avx2">
    """

    name = "dlti_target.options"

    KEYS = (
        Key("num_threads", Count(), "Threads that generated code may use. 1 by default."),
        Key(
            "max_isa",
            Text("the name of a unit", ".+"),
            "The most capable unit that code may use. All are allowed by default.",
        ),
        Key("strict_fp", Flag(), "Keep floating-point results bit for bit. False by default."),
        Key(
            "fast_math",
            Flag(),
            "Allow algebra that changes floating-point results, such as folding a scale into "
            "weights or multiplying by a reciprocal. Infinities still work. False by default.",
        ),
    )

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        if all(unwrap(entries.get(key)) for key in _OPPOSITES):
            problem = "cannot be true together with strict_fp, which forbids what it allows"
            raise DescriptionError((*path, "fast_math"), problem)

    def replacing(self, outer: Mapping[str, object]) -> dict[str, Value]:
        """The keys to set on top of the options `outer`: these, and any that they turn off.

        >>> sorted(OptionsAttr(fast_math=True).replacing({"strict_fp": True}))
        ['fast_math', 'strict_fp']
        """
        turned_off = {
            other: False
            for key, other in _OPPOSITES.items()
            if unwrap(self.data.get(key)) and unwrap(outer.get(other))
        }
        return {**turned_off, **self.data}
