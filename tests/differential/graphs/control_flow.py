"""Each public function adds an op with regions, or a call, to a block.

`populate(block)` adds a few random ops to an inner block.
"""

from tests.differential.graphs import linalg_ops, tensor_ops
from tests.differential.graphs.blocks import Function, names, typed, types


def _successor(block, tensor, others=()):
    """A tensor like `tensor` to yield: an update of it, one of `others`, or any that fits."""
    rng, fitting = block.rng, block.matching(tensor.element, tensor.shape)
    new = [each for each in fitting if each in block.made]
    swapped = [each for each in fitting if each in others and each is not tensor]
    if swapped and rng.random() < 0.5:
        return rng.choice(swapped)
    if new and rng.random() < 0.6:
        return new[-1]
    choice = rng.random()
    if choice < 0.2:
        return rng.choice(fitting)
    if choice < 0.4 and tensor.shape:
        return tensor_ops.update_slice(block, tensor)
    if choice < 0.7:  # An init from outside must be the same in each iteration.
        outer = block.function.parameter(tensor.element, tensor.shape)
        return linalg_ops.accumulate(block, tensor, outer)
    return linalg_ops.elementwise(block, tensor, tensor if rng.random() < 0.6 else None)


def _some_tensors(block):
    """One to three tensors, often of one type."""
    first = block.tensor()
    others = [
        block.operand(first.element, first.shape) if block.rng.random() < 0.7 else block.tensor()
        for _ in range(block.rng.choice([0, 0, 1, 1, 2]))
    ]
    return [first, *others]


def _populated(block, populate, arguments=()):
    inner = block.nested()
    inner.tensors += arguments
    if block.rng.random() < 0.6:
        populate(inner)
    return inner


def _condition(block):
    if not block.counters or block.rng.random() < 0.3:
        return block.function.parameter("i1")
    counter, one = block.rng.choice(block.counters), block.number(1)
    text = f"arith.cmpi eq, {counter}, {one} : index"
    return block.emit_one(block.module.value("i1"), text, lambda values: values[counter] == 1)


def branch(block, populate):
    condition, tensors = _condition(block), _some_tensors(block)[:2]
    arms = [_populated(block, populate), block.nested()]
    block.rng.shuffle(arms)
    yields = [[_successor(arm, tensor, tensors) for tensor in tensors] for arm in arms]
    then, otherwise = (a.text(f"scf.yield {typed(y)}") for a, y in zip(arms, yields, strict=True))

    def step(values):
        taken = 0 if values[condition] else 1
        return arms[taken].evaluate(values, yields[taken])

    text = f"scf.if {condition} -> ({types(tensors)}) {then} else {otherwise}"
    return block.keep(*block.emit([block.module.like(t) for t in tensors], text, step))


def select(block, populate):
    condition, first = _condition(block), block.tensor()
    second = block.operand(first.element, first.shape)
    text = f'"arith.select"({condition}, {first}, {second}) : (i1, {types([first, second])})'
    return block.keep(
        block.emit_one(
            block.module.like(first),
            f"{text} -> {first.type}",
            lambda values: values[first if values[condition] else second],
        )
    )


def _trip_count(block):
    """Up to three iterations, and sometimes none."""
    if block.rng.random() < 0.3:
        return block.function.parameter("index", below=4)
    return block.number(block.rng.choice([0, 1, *[2, 3] * 4]))


def _loop_body(block, populate, inits):
    counter = block.module.value("index", below=3)
    carried = [block.module.like(init) for init in inits]
    block.counters.append(counter)
    body = _populated(block, populate, carried)
    block.counters.pop()
    return body, counter, carried, [_successor(body, tensor, carried) for tensor in carried]


def _bindings(arguments, inits):
    return ", ".join(
        f"{argument} = {init}" for argument, init in zip(arguments, inits, strict=True)
    )


def for_loop(block, populate):
    inits, end = _some_tensors(block), _trip_count(block)
    body, counter, carried, yielded = _loop_body(block, populate, inits)

    def step(values):
        arrays = [values[init] for init in inits]
        for iteration in range(values[end]):
            values.update(zip([counter, *carried], [iteration, *arrays], strict=True))
            arrays = body.evaluate(values, yielded)
        return arrays

    text = (
        f"scf.for {counter} = {block.number(0)} to {end} step {block.number(1)} "
        f"iter_args({_bindings(carried, inits)}) -> ({types(inits)}) "
        f"{body.text(f'scf.yield {typed(yielded)}')}"
    )
    return block.keep(*block.emit([block.module.like(init) for init in inits], text, step))


def while_loop(block, populate):
    """Its first region may compute too, and may hand its tensors on in another order."""
    module, inits, end = block.module, _some_tensors(block), _trip_count(block)
    count, entering = module.value("index"), [module.like(init) for init in inits]
    before = block.nested()
    before.tensors += entering
    passed = [_successor(before, t, entering) if block.rng.random() < 0.3 else t for t in entering]
    goes_on = before.emit_one(
        module.value("i1"), f"arith.cmpi slt, {count}, {end} : index", lambda v: v[count] < v[end]
    )
    after, counter, carried, yielded = _loop_body(block, populate, inits)
    text = f"arith.addi {counter}, {after.number(1)} : index"
    following = after.emit_one(module.value("index"), text, lambda values: values[counter] + 1)

    def step(values):
        state = [0, *(values[init] for init in inits)]
        while True:
            values.update(zip([count, *entering], state, strict=True))
            again, *state = before.evaluate(values, [goes_on, count, *passed])
            if not again:
                return state
            values.update(zip([counter, *carried], state, strict=True))
            state = after.evaluate(values, [following, *yielded])

    state_types = types([count, *inits])
    label = f"\n^bb0({', '.join(f'{each}: {each.type}' for each in [counter, *carried])}):"
    text = (
        f"scf.while ({_bindings([count, *entering], [block.number(0), *inits])}) "
        f": ({state_types}) -> ({state_types}) "
        f"{before.text(f'scf.condition({goes_on}) {typed([count, *passed])}')} do "
        f"{after.text(f'scf.yield {typed([following, *yielded])}', label)}"
    )
    _, *results = block.emit([module.like(each) for each in [count, *inits]], text, step)
    return block.keep(*results)


def choose_results(block, most):
    """Mostly the newest tensors; but older ones live on, and one may be returned twice."""
    rng = block.rng
    chance = rng.choice([0, 0.3, 0.8])
    older = [tensor for tensor in block.made[-2::-1] if rng.random() < chance]
    results = list(dict.fromkeys([block.made[-1], *block.wanted, *older]))[:most]
    results += rng.choices(block.tensors, k=rng.choice([0, 0, 1, 2]))
    return rng.sample(results, len(results))


def scope(block, populate):
    """A `dlti_target.scope`, or an `scf.execute_region` where the case has no second target."""
    inner = block.nested()
    populate(inner)
    results = choose_results(inner, 2)
    text = f"$scope -> ({types(results)}) {inner.text(f'$yield {typed(results)}')}"
    made = [block.module.like(result) for result in results]
    return block.keep(*block.emit(made, text, lambda values: inner.evaluate(values, results)))


def call(block, populate):
    """A call of a private function, new or called before. It may get one tensor twice."""
    helpers = block.module.helpers
    if not helpers or block.rng.random() < 0.4:
        helper = Function(block.module)
        helper.body.depth = block.depth + 1
        populate(helper.body)
        helper.results = choose_results(helper.body, 2)
        helpers.append(helper)
    else:
        helper = block.rng.choice(helpers)

    def operand(like):
        if like.shape is None or like.below:
            return block.function.parameter(like.element, like.shape, like.below)
        return block.operand(like.element, like.shape)

    operands = [operand(parameter) for parameter in helper.parameters]
    text = (
        f"func.call @${{name}}_helper{helpers.index(helper)}({names(operands)}) "
        f": ({types(operands)}) -> ({types(helper.results)})"
    )
    results = [block.module.like(result) for result in helper.results]
    return block.keep(
        *block.emit(results, text, lambda values: helper.evaluate([values[o] for o in operands]))
    )
