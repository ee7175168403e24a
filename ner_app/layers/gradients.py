"""Hand-written gradients that do not keep their network in memory."""

import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

#: Such a function returns its outputs, and a function that turns their gradients into its inputs'.
WithGradient = Callable[..., tuple[Any, Any]]


def custom_gradient(function: WithGradient) -> Callable[..., Any]:
    """Do what `tf.custom_gradient` does, but let a graph be freed once nothing uses it.

    TensorFlow puts each backward function that it traces in a global registry, for good. That
    function refers to its graph, which refers to the weights, so every network that a notebook or a
    sweep had ever run would stay in memory. Here one of the graph's collections owns the backward
    function, and the registry gets only a weak reference to it.
    """

    @tf.custom_gradient
    def with_weak_gradient(*inputs: tf.Tensor) -> tuple[Any, Any]:
        outputs, backward = function(*inputs)
        if tf.executing_eagerly():
            return outputs, backward
        tf.compat.v1.add_to_collection("backward_functions", backward)
        weak_backward = weakref.proxy(backward)
        return outputs, lambda *d_outputs: weak_backward(*d_outputs)

    return with_weak_gradient
