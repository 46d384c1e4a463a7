"""Activations, in the spellings that exporters write."""

import math

from ..builder import Builder, Tensor


def relu(b: Builder, x: Tensor) -> Tensor:
    return b.one_of(
        lambda: b.Relu(x),
        lambda: b.Relu(x),
        lambda: b.Clip(x, 0.0),
        lambda: b.commuted("Max", x, 0.0),
        lambda: b.Where(b.Less(x, 0.0), 0.0, x),
        lambda: b.Where(b.Greater(x, 0.0), x, 0.0),
    )()


def gelu(b: Builder, x: Tensor) -> Tensor:
    if b.chance(0.3):
        return b.Gelu(x, approximate=b.one_of("none", "tanh"))
    if b.chance(0.5):
        curve = b.Erf(b.Div(x, math.sqrt(2)) if b.chance(0.5) else b.commuted("Mul", x, math.sqrt(0.5)))
    else:
        cube = b.Pow(x, 3.0) if b.chance(0.5) else b.Mul(b.Mul(x, x), x)
        curve = b.Tanh(b.commuted("Mul", b.Add(x, b.Mul(cube, 0.044715)), math.sqrt(2 / math.pi)))
    factors: list[Tensor | float] = [x, 0.5, b.commuted("Add", curve, 1.0)]
    last = factors.pop(b.between(0, 2))
    return b.commuted("Mul", b.commuted("Mul", *factors), last)


def any_activation(b: Builder, x: Tensor) -> Tensor:
    build = b.one_of(
        *[lambda: relu(b, x)] * 6,
        *[lambda: gelu(b, x)] * 3,
        lambda: b.Clip(x, b.one_of(0.0, -1.0, None), b.one_of(6.0, 0.5)),
        lambda: b.commuted("Mul", x, b.Sigmoid(x)),
        lambda: b.commuted("Mul", x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5)),
        lambda: b.LeakyRelu(x, alpha=b.one_of(0.01, 0.2, 2.0, -0.5)),
        lambda: b.PRelu(x, b.parameter(b.broadcastable(x.shape))),
        lambda: b.node(b.one_of("Sigmoid", "Tanh", "HardSwish", "HardSigmoid"), x)[0],
        lambda: b.node(b.one_of("Elu", "Softplus", "Mish", "Softsign"), x)[0],
    )
    return b.whole(len(b.nodes), build())
