"""A guard as one ONNX file, which runs without torch."""
