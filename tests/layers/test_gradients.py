"""A hand-written gradient lives as long as its graph, and no longer."""

import gc
import weakref
from pathlib import Path

import tensorflow as tf

import ner_app
from ner_app.layers.gradients import custom_gradient


def traced_square(weight):
    """Return a graph that squares `weight * x`, with a gradient that no one could derive."""

    @custom_gradient
    def square(value):
        return value**2, lambda d_output: 7 * value * d_output

    return tf.function(lambda x: square(weight * x), autograph=False).get_concrete_function(
        tf.TensorSpec(())
    )


def test_a_graph_keeps_its_gradient_through_a_garbage_collection():
    weight = tf.Variable(2.0)
    square = traced_square(weight)
    gc.collect()
    with tf.GradientTape() as tape:
        output = square(tf.constant(3.0))
    assert tape.gradient(output, weight) == 7 * 6 * 3


def test_a_graph_is_freed_once_nothing_uses_it():
    weight = tf.Variable(2.0)
    graph = weakref.ref(traced_square(weight).graph)
    gc.collect()
    assert graph() is None


def test_no_other_module_registers_a_gradient_for_good():
    sources = Path(ner_app.__file__).parent.rglob("*.py")
    users = [path.name for path in sources if b"@tf.custom_gradient" in path.read_bytes()]
    assert users == ["gradients.py"]
