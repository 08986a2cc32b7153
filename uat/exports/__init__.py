"""A network as a file that needs no uat: C, ONNX or NumPy."""
