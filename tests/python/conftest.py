"""These test the installed package. `./dev python` and `./dev ray` install it and run them."""

# Each needs a Python of its own, and runs only when it is named.
collect_ignore = ["test_caffe2_script.py", "test_ray_serve.py"]
