"""Runs JAX functions with qfuse.

fast = qfuse.jax.jit(function)
fast(params, x)
"""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.extend.core
import numpy as np

from ._model import Model, compile
from ._native import Error
from ._options import BYTECODE
from ._stablehlo.program import Interface, Program, translate

__all__ = ["Jitted", "jit"]

# Weights that have changed are compiled in again once they have stayed the same for this many calls. The count grows
# by this factor each time, so that weights which keep changing cost few compiles.
_PATIENCE = 4

with jax.core.eval_context():
    _EVALUATION = jax.extend.core.find_top_trace(())


def _is_key(x: Any) -> bool:
    return isinstance(x, jax.Array) and jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


def _get_data(x: Any) -> Any:
    return jax.random.key_data(x) if _is_key(x) else x


class _Specialization:
    """The function for one structure of arguments, with one shape and type for each.

    Products are fastest with constant weights, which are packed once and have norms folded into them. A JAX array never
    changes, so a model with weights compiled in is right for as long as the very same arrays are passed.
    """

    def __init__(self, function: Callable[..., Any], tree: Any, leaves: list[Any], name: str, options: Any) -> None:
        self._name, self._options = name, options
        keys = {position: jax.random.key_impl(x) for position, x in enumerate(leaves) if _is_key(x)}
        self._result_keys: dict[int, Any] = {}

        def flat(*arrays: Any) -> list[Any]:
            given = [jax.random.wrap_key_data(x, impl=keys[i]) if i in keys else x for i, x in enumerate(arrays)]
            args, kwargs = tree.unflatten(given)
            results, self._result_tree = jax.tree.flatten(function(*args, **kwargs))
            self._result_keys = {position: jax.random.key_impl(x) for position, x in enumerate(results) if _is_key(x)}
            return [_get_data(x) for x in results]

        traced = jax.jit(flat, keep_unused=True).trace(*map(_get_data, leaves))
        self._module = traced.lower(lowering_platforms=("cpu",)).compiler_ir("stablehlo")
        self._dtypes = [jax.typeof(_get_data(x)).dtype for x in leaves]
        self._program = translate(self._module, name, Interface())
        self._candidates = _choose_weights(tree, self._program.weights)

        self._lock = threading.Lock()
        self._general: Model | None = None
        self._bound: Model | None = None
        self._in_bound: dict[int, weakref.ref[Any]] = {}
        self._in_last_call = self._refer(leaves, self._candidates)
        self._steady: set[int] = set(self._in_last_call)
        self._steady_calls = self._patience = 0

    @staticmethod
    def _refer(leaves: Sequence[Any], positions: Iterable[int]) -> dict[int, weakref.ref[Any]]:
        return {i: weakref.ref(leaves[i]) for i in positions if isinstance(leaves[i], jax.Array)}

    def _compile(self, program: Program) -> Model:
        return compile(program.open().write(BYTECODE), **self._options)

    def _choose(self, leaves: Sequence[Any]) -> tuple[Model, Iterable[int]]:
        """The model for this call, and the arguments that are compiled into it."""
        if self._bound and all(leaves[i] is kept() for i, kept in self._in_bound.items()):
            self._steady_calls = 0
            return self._bound, self._in_bound
        steady = {i for i, kept in self._in_last_call.items() if leaves[i] is kept()}
        self._steady_calls = self._steady_calls + 1 if steady == self._steady else 1
        self._steady, self._in_last_call = steady, self._refer(leaves, self._candidates)
        if steady & self._program.weights and self._steady_calls >= self._patience:
            bound = {i: np.asarray(_get_data(leaves[i])) for i in steady}
            self._bound = self._compile(translate(self._module, self._name, Interface(bound)))
            self._in_bound, self._patience = self._refer(leaves, steady), max(self._patience, 1) * _PATIENCE
            return self._bound, self._in_bound
        self._general = self._general or self._compile(self._program)
        return self._general, ()

    def run(self, leaves: Sequence[Any]) -> tuple[Model, Any]:
        with self._lock:
            model, bound = self._choose(leaves)
        inputs = [np.asarray(_get_data(x), self._dtypes[i]) for i, x in enumerate(leaves) if i not in bound]
        results = jax.device_put(model.run(inputs), may_alias=True)
        for position, implementation in self._result_keys.items():
            results[position] = jax.random.wrap_key_data(results[position], impl=implementation)
        return model, self._result_tree.unflatten(results)


def _choose_weights(tree: Any, matrices: frozenset[int]) -> list[int]:
    """The leaves of the arguments that hold a product's weights."""
    args, kwargs = tree.unflatten(range(tree.num_leaves))
    holders = [x for x in (*args, *kwargs.values()) if matrices.intersection(jax.tree.leaves(x))]
    # In `w @ x` the input is taken for weights too. Something must be the input, and most likely it is a bare array.
    for chosen in holders, [x for x in holders if not isinstance(x, int)]:
        if 0 < len(leaves := jax.tree.leaves(chosen)) < tree.num_leaves:
            return leaves
    return sorted(matrices)


class Jitted:
    """A function from `jit`. Any number of threads may call it at once."""

    def __init__(
        self, function: Callable[..., Any], numbers: Sequence[int], names: Sequence[str], options: Any
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._options = function, options
        self._static: set[int | str] = {*numbers, *names}
        if self._static:
            # As in JAX, a static argument may be given by position or by name.
            for position, parameter in enumerate(inspect.signature(function).parameters.values()):
                if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and self._static & {position, parameter.name}:
                    self._static |= {position, parameter.name}
        self._specializations: dict[tuple[Any, ...], _Specialization] = {}
        self._lock = threading.RLock()
        self._model: Model | None = None

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        fixed: dict[int | str, Any] = {i: x for i, x in enumerate(args) if self._static & {i, i - len(args)}}
        fixed.update((name, kwargs[name]) for name in sorted(kwargs) if name in self._static)
        positional = [None if i in fixed else x for i, x in enumerate(args)]
        leaves, tree = jax.tree.flatten((positional, {name: x for name, x in kwargs.items() if name not in fixed}))
        # Under jax.jit, grad or vmap there are no numbers to run on, so the function becomes part of JAX's program.
        if jax.extend.core.find_top_trace(leaves) is not _EVALUATION:
            return self._function(*args, **kwargs)

        def function(*given: Any, **named: Any) -> Any:
            named.update((name, x) for name, x in fixed.items() if isinstance(name, str))
            return self._function(*(fixed.get(i, x) for i, x in enumerate(given)), **named)

        statics = tuple((key, type(x), x) for key, x in fixed.items())
        key = tree, tuple(map(jax.typeof, leaves)), statics, jax.config.jax_enable_x64
        with self._lock:
            if (specialization := self._specializations.get(key)) is None:
                name = getattr(self._function, "__name__", "the function")
                specialization = self._specializations[key] = _Specialization(
                    function, tree, leaves, name, self._options
                )
        self._model, results = specialization.run(leaves)
        return results

    @property
    def model(self) -> Model:
        """The compiled model that the latest call ran."""
        if self._model is None:
            raise Error("the function is compiled at its first call, and has not been called")
        return self._model

    @property
    def report(self) -> dict[str, Any]:
        """The fusions, the misses and the kernels of that model."""
        return self.model.report


def jit(
    function: Callable[..., Any],
    *,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    **options: Any,
) -> Jitted:
    """As `jax.jit`, for inference on this CPU. The other keywords are those of `qfuse.compile`."""
    inspect.signature(compile).bind(function, **options)
    numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
    return Jitted(
        function, numbers, [static_argnames] if isinstance(static_argnames, str) else static_argnames, options
    )
