"""`./dev bench`: nettransform against ONNX Runtime, OpenVINO and Caffe2. docs/performance.md has the method.

A module that imports a rival or PyTorch runs under that one's Python. The others need only NumPy.
"""
