"""Exports well-known models to ONNX, with example inputs, for the tests and the benchmark."""
