import pytest

from plaingrad import ir, ops

REAL = ir.ArrayType(ir.FLOAT64)


def sound():
    def body(n, x):
        def step(i, y):
            return ir.branch(y < 0, lambda: [ops.exp(y)], lambda: [y * x])

        return [ops.sin(*ir.repeat(n, [x], step))]

    return ir.build("f", [ir.INDEX, REAL], body)


def first(function, op):
    return next(node for node in function.body.walk() if node.op is op)


def use_before_definition(f):
    f.body.nodes.reverse()


def value_escapes_its_arm(f):
    f.body.yields = first(f, ops.exp).results


def node_stands_twice(f):
    f.body.nodes.append(f.body.nodes[-1])


def operands_of_two_dtypes(f):
    first(f, ops.multiply).operands = tuple(f.body.params)


def result_of_another_type(f):
    first(f, ops.sin).result.type = ir.INDEX


def condition_is_a_number(f):
    first(f, ir.IF).operands = (f.body.params[1],)


def arms_disagree(f):
    first(f, ir.IF).blocks[1].yields = (f.body.params[0],)


def loop_starts_with_too_little(f):
    loop = first(f, ir.LOOP)
    loop.operands = loop.operands[:2]


def loop_yields_too_little(f):
    first(f, ir.LOOP).blocks[0].yields = (ir.TRUE,)


def block_has_no_owner(f):
    first(f, ir.IF).blocks[0].owner = None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (use_before_definition, "sin uses an undefined value"),
        (value_escapes_its_arm, "a yield uses an undefined value"),
        (node_stands_twice, "two homes"),
        (operands_of_two_dtypes, "multiply of"),
        (result_of_another_type, "sin has the wrong type"),
        (condition_is_a_number, "not a flag"),
        (arms_disagree, "yield different types"),
        (loop_starts_with_too_little, "a loop starts with other types"),
        (loop_yields_too_little, "a loop yields other types"),
        (block_has_no_owner, "stray block"),
    ],
)
def test_broken_ir_is_rejected(damage, message):
    function = ir.verify(sound())
    damage(function)
    with pytest.raises(ir.InvalidIR, match=message):
        ir.verify(function)


def test_a_list_cannot_be_chosen_at_run_time():
    def body(flag):
        a, b = (ops.alloc(0, grows=True) for _ in range(2))
        return ir.branch(flag, lambda: [a], lambda: [b])

    with pytest.raises(ir.InvalidIR, match="a list is chosen"):
        ir.verify(ir.build("f", [ir.FLAG], body))
