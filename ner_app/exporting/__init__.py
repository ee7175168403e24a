"""Models that stand alone: SavedModel, ONNX and .keras."""
