"""A small transformer and a small ResNet in plain JAX, with random weights."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

HEADS = 4


def _random(rng, *shape, scale=0.3):
    return jnp.asarray(rng.normal(0, scale, shape).astype(np.float32))


def transformer_weights(rng, layers=2, width=32, vocabulary=50):
    def dense(inputs, outputs):
        return {"w": _random(rng, inputs, outputs, scale=inputs**-0.5), "b": _random(rng, outputs)}

    def norm():
        return {"scale": 1 + _random(rng, width), "bias": _random(rng, width)}

    def block():
        projections = {name: dense(width, width) for name in "qkvo"}
        return projections | {
            "n1": norm(),
            "n2": norm(),
            "up": dense(width, 4 * width),
            "down": dense(4 * width, width),
        }

    return {"table": _random(rng, vocabulary, width), "blocks": [block() for _ in range(layers)], "last": norm()}


def _dense(p, x):
    return x @ p["w"] + p["b"]


def _layer_norm(p, x):
    centered = x - x.mean(-1, keepdims=True)
    return centered * lax.rsqrt((centered**2).mean(-1, keepdims=True) + 1e-5) * p["scale"] + p["bias"]


def transformer_block(p, x):
    normed = _layer_norm(p["n1"], x)
    q, k, v = (_dense(p[name], normed).reshape(*x.shape[:2], HEADS, -1) for name in "qkv")
    x += _dense(p["o"], jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))
    return x + _dense(p["down"], jax.nn.gelu(_dense(p["up"], _layer_norm(p["n2"], x))))


def transformer(p, ids):
    x = p["table"][ids]
    for block in p["blocks"]:
        x = transformer_block(block, x)
    return _layer_norm(p["last"], x) @ p["table"].T


def resnet_weights(rng):
    def layer(size, inputs, outputs):
        norm = {name: _random(rng, outputs) for name in ("bias", "mean")}
        norm |= {name: jnp.asarray(rng.uniform(0.5, 1.5, outputs).astype(np.float32)) for name in ("scale", "variance")}
        return norm | {"w": _random(rng, size, size, inputs, outputs, scale=1 / size / inputs**0.5)}

    blocks = [{"a": layer(3, 8, 8), "b": layer(3, 8, 8)}]
    blocks.append({"a": layer(3, 8, 16), "b": layer(3, 16, 16), "shortcut": layer(1, 8, 16)})
    return {"stem": layer(7, 3, 8), "blocks": blocks, "head": {"w": _random(rng, 16, 10), "b": _random(rng, 10)}}


def _conv_norm(p, x, stride=1):
    x = lax.conv_general_dilated(x, p["w"], (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return (x - p["mean"]) * (p["scale"] * lax.rsqrt(p["variance"] + 1e-5)) + p["bias"]


def resnet(p, x):
    x = jax.nn.relu(_conv_norm(p["stem"], x, 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for block in p["blocks"]:
        stride = 2 if "shortcut" in block else 1
        y = _conv_norm(block["b"], jax.nn.relu(_conv_norm(block["a"], x, stride)))
        x = jax.nn.relu(y + (_conv_norm(block["shortcut"], x, stride) if "shortcut" in block else x))
    return _dense(p["head"], x.mean((1, 2)))
