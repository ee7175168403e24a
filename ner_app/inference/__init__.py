"""Prediction, without TensorFlow."""
