"""The built-in Jupyter kernels. Each understands wire.EXTENSION, and is a process of its own."""
