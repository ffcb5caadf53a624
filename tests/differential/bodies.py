"""Random bodies of structured ops, each with the data on which its result is fully defined."""

from dataclasses import dataclass

SIGNIFICAND_BITS = {"f16": 11, "bf16": 8, "f32": 24, "f64": 53}
INTEGERS = ("i8", "i16", "i32", "i64")
SMALL = 2  # The largest magnitude in the "small" domain.

FLOAT_COMBINERS = ("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf")
INTEGER_COMBINERS = ("addi", "muli", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori")
ORDERED_COMBINERS = ("horner", "minus", "subtract_from", "last", "twice", "select")
APPROXIMATED = ("math.exp", "math.log", "math.tanh", "math.erf")
ULPS = "ULPS"  # Stands for the error that a program's options allow in those.

# Data on which a long reduction neither saturates nor, for floats, rounds in any order.
_DOMAINS = {"addf": "small", "mulf": "signs", "muli": "odd", "andi": "ones", "ori": "zeros"}


def is_float(element):
    return element in SIGNIFICAND_BITS


def bits(element):
    return int(element.lstrip("bfi"))


@dataclass(frozen=True)
class Value:
    """`bound` limits its magnitude on data of the "small" domain."""

    name: str
    element: str
    bound: int = SMALL


class Body:
    """A block under construction. It may use `%captured`, `%table` and `%trace` from outside."""

    def __init__(self, rng, elements, loops=0):
        self.rng = rng
        self.loops = loops
        self.arguments = [Value(f"%a{n}", element) for n, element in enumerate(elements)]
        self.lines = []
        self.yielded = []
        self.domain = "any"
        self.exact_terms = None  # How many terms sum without rounding, if that matters.
        self.overwrites = False  # It never reads its outputs.
        self.signless_zeros = False  # minnumf and maxnumf may return either zero.
        self.tolerance = 0  # For a named op that is approximated, but under strict_fp.
        self.captured = {}  # name -> element type

    def text(self):
        arguments = ", ".join(f"{value.name}: {value.element}" for value in self.arguments)
        names = ", ".join(value.name for value in self.yielded)
        types = ", ".join(value.element for value in self.yielded)
        return f"({arguments})", "\n".join([*self.lines, f"linalg.yield {names} : {types}"])

    def emit(self, text, element, bound=SMALL):
        value = Value(f"%v{len(self.lines)}", element, bound)
        self.lines.append(f"{value.name} = {text}")
        return value

    def op(self, name, *values):
        name = name if "." in name else f"arith.{name}"
        self.signless_zeros |= name.endswith("numf")
        bounds = [value.bound for value in values]
        bound = bounds[0] * bounds[1] if "mul" in name else sum(bounds)
        element = values[0].element
        return self.emit(f"{name} {', '.join(v.name for v in values)} : {element}", element, bound)

    def arith(self, name, a, b):
        return self.op(name + ("f" if is_float(a.element) else "i"), a, b)

    def constant(self, number, element):
        literal = float(number) if is_float(element) else int(number)
        return self.emit(f"arith.constant {literal} : {element}", element, abs(number))

    def cast(self, value, to, unsigned=False):
        # Unsigned, a -1 is large, and whether a product of those overflows is up to its order.
        source, sign = value.element, "u" if unsigned and self.domain != "signs" else "s"
        if source == to:
            return value
        if is_float(source) != is_float(to):
            name = f"{sign}itofp" if is_float(to) else "fptosi"
        elif bits(source) == bits(to):
            return self.cast(self.cast(value, "f32"), to)
        elif is_float(to):
            name = "extf" if bits(to) > bits(source) else "truncf"
        else:
            name = f"ext{sign}i" if bits(to) > bits(source) else "trunci"
        return self.emit(f"arith.{name} {value.name} : {source} to {to}", to, value.bound)

    def compare(self, a, b):
        kind, predicates = "i", ("sgt", "slt", "sge", "sle", "ugt", "ult", "ule", "eq", "ne")
        if is_float(a.element):
            kind, predicates = "f", ("ogt", "olt", "oge", "ole", "ugt", "ult", "uge", "ule", "une")
        predicate = self.rng.choice(predicates)
        return self.emit(f"arith.cmp{kind} {predicate}, {a.name}, {b.name} : {a.element}", "i1")

    def select(self, condition, a, b):
        text = f"arith.select {condition.name}, {a.name}, {b.name} : {a.element}"
        return self.emit(text, a.element, max(a.bound, b.bound))

    def pick(self, a, b):
        """Compare and select: a min, a max, or something that only looks like one."""
        return self.select(self.compare(*self.rng.sample([a, b], 2)), *self.rng.sample([a, b], 2))

    def loop_index(self, element):
        index = self.emit(f"linalg.index {self.rng.randrange(self.loops)} : index", "index")
        value = self.emit(f"arith.index_cast {index.name} : index to i32", "i32")
        if self.domain == "small":
            value = self.op("andi", value, self.constant(3, "i32"))
        return self.cast(value, element)

    def outer_value(self, element):
        self.captured["%captured"] = element
        return Value("%captured", element)

    def table_entry(self, element):
        self.captured["%table"] = element
        index = self.emit(f"linalg.index {self.rng.randrange(self.loops)} : index", "index")
        slot = self.op("remui", index, self.constant(7, "index"))
        return self.emit(f"memref.load %table[{slot.name}] : memref<7x{element}>", element)

    def trace(self):
        """A side effect that records the order of the iterations."""
        self.captured["%trace"] = "i64"
        value = self.emit("memref.load %trace[] : memref<i64>", "i64")
        value = self.op("muli", value, self.constant(31, "i64"))
        value = self.op("addi", value, self.loop_index("i64"))
        self.lines.append(f"memref.store {value.name}, %trace[] : memref<i64>")

    def approximated(self, name, x):
        """`name` of `x`, replaced by the f64 function's rounded value if within `ULPS` of that.

        Later ops could blow up an allowed error. This way, only one past the bound changes any bit.
        """
        element, result = x.element, self.op(name, x)
        if element == "f64":
            return result
        exact = self.op(name, self.cast(x, "f64"))
        error = self.op("math.absf", self.op("subf", self.cast(result, "f64"), exact))
        power = self.emit(f"arith.bitcast {exact.name} : f64 to i64", "i64")
        power = self.op("andi", power, self.constant(0x7FF << 52, "i64"))
        power = self.emit(f"arith.bitcast {power.name} : i64 to f64", "f64")
        smallest = self.emit(
            f"arith.constant {2.0 ** (-14 if element == 'f16' else -126)} : f64", "f64"
        )
        ulp = self.op("maximumf", power, smallest)
        ulp = self.op("divf", ulp, self.constant(2 ** (SIGNIFICAND_BITS[element] - 1), "f64"))
        allowed = self.op("mulf", ulp, self.emit(f"arith.constant {ULPS} : f64", "f64"))
        is_close = self.emit(f"arith.cmpf olt, {error.name}, {allowed.name} : f64", "i1")
        rounded = self.op("math.copysign", self.cast(exact, element), result)
        return self.select(is_close, rounded, result)

    def decorate(self, value):
        """`value` after one random step."""
        rng, element = self.rng, value.element
        steps = ["relu", "clamp", "constant", "captured", "unary", "unary"]
        step = rng.choice(steps + ["index", "index", "table"] * (self.loops > 0))
        if step in ("relu", "clamp"):
            value = self.pick(value, self.constant(0, element))
            return self.pick(value, self.constant(6, element)) if step == "clamp" else value
        if step == "unary" and is_float(element):
            names = ["negf", "math.absf", "math.floor"]
            if self.domain != "small":
                names += ["math.sqrt", "math.exp", "math.log", "math.tanh", "math.erf"]
            name = rng.choice(names)
            return self.approximated(name, value) if name in APPROXIMATED else self.op(name, value)
        if step == "unary":
            if rng.random() < 0.3:
                return self.op(rng.choice(["math.absi", "math.ctpop"]), value)
            return self.op(rng.choice(["shli", "shrsi", "shrui"]), value, self.constant(3, element))
        sources = {
            "captured": self.outer_value,
            "index": self.loop_index,
            "table": self.table_entry,
        }
        other = sources[step](element) if step in sources else self.constant(3, element)
        return self.join(value, other)

    def join(self, a, b):
        names = ["addi", "subi", "muli", "muli", "maxsi", "minui", "andi", "ori", "xori"]
        if is_float(a.element):
            names = ["addf", "subf", "mulf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"]
            names += ["divf"] * (self.domain != "small" and not self.signless_zeros)
        name = self.rng.choice([*names, "pick"])
        return self.pick(a, b) if name == "pick" else self.op(name, *self.rng.sample([a, b], 2))

    def term(self, values, element, style):
        """One value of type `element` from `values`: their "product", "distance" or "random"."""
        rng = self.rng
        if not values:
            return self.loop_index(element) if self.loops else self.constant(1, element)
        if any(is_float(value.element) for value in values) and not is_float(element):
            self.domain = "positive"  # fptosi is undefined out of range.
        # Narrow arithmetic wraps before it is widened, which a dot product must not undo.
        narrow = values[0].element
        work = narrow if is_float(narrow) == is_float(element) and rng.random() < 0.1 else element
        signs = rng.choice([[False] * 3] * 4 + [[True] * 3, [True, False, True]])
        first, *others = (
            self.cast(value, work, sign and self.domain != "small")
            for value, sign in zip(values, signs, strict=False)
        )
        for other in others:
            if style == "product":
                first = self.arith("mul", *rng.sample([first, other], 2))
            elif style == "distance":
                difference = self.arith("sub", first, other)
                first = self.arith("mul", difference, difference)
            elif not is_float(work) and self.domain in ("any", "positive") and rng.random() < 0.3:
                self.domain = "positive"  # Only an unused lane can then divide by zero.
                first = self.op(rng.choice(["divsi", "divui", "remsi", "remui"]), first, other)
            else:
                first = self.join(first, other)
        if style == "random":
            for _ in range(rng.choice([0, 0, 1, 1, 2])):
                first = self.decorate(first)
        return self.cast(first, element, signs[0] and self.domain != "small")

    def expect_combiner(self, combiner, element, term_bound=SMALL**2):
        """Note what data a reduction by `combiner` needs."""
        self.domain = _DOMAINS.get(combiner, self.domain)
        self.signless_zeros |= combiner.endswith("numf")
        if combiner == "addf":
            self.exact_terms = 2 ** SIGNIFICAND_BITS[element] // (term_bound + 1) - SMALL

    def combine(self, combiner, accumulator, term):
        if combiner == "horner":
            scaled = self.arith("mul", accumulator, self.constant(-1, term.element))
            return self.arith("add", scaled, term)
        if combiner == "minus":
            return self.arith("sub", accumulator, term)
        if combiner == "subtract_from":
            return self.arith("sub", term, accumulator)
        if combiner == "last":
            self.overwrites = True
            return term
        if combiner == "twice":
            return self.arith("add", self.arith("mul", accumulator, term), accumulator)
        if combiner == "select":
            return self.pick(accumulator, term)
        return self.op(combiner, *self.rng.sample([accumulator, term], 2))


def random_combiner(rng, element):
    combiners = FLOAT_COMBINERS if is_float(element) else INTEGER_COMBINERS
    return rng.choice(rng.choices([combiners[:1], combiners, ORDERED_COMBINERS], [4, 4, 2])[0])


def random_body(rng, elements, loops, combiner, style, used=3):
    """A body that folds a term of its first `used` inputs into the last argument."""
    body = Body(rng, elements, loops)
    *inputs, accumulator = body.arguments
    element = accumulator.element
    body.expect_combiner(combiner, element)
    if combiner in ("mulf", "muli", "andi", "ori") and inputs:
        style = "product"
    term = body.term(inputs[:used], element, style)
    if body.domain != "positive":
        body.expect_combiner(combiner, element, term.bound)
    body.yielded = [body.combine(combiner, accumulator, term)]
    return body
