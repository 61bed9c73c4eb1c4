"""Makes the models that the conformance suites and the benchmark run. Everything random here is seeded.

The caffe2_* modules need Caffe2's Python, torch_export PyTorch's, and the others ONNX's.
"""
