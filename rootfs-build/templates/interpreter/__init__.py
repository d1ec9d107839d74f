"""The code interpreter: E2B's routes on port 49999, served from Jupyter kernels.

It runs as root in the guest, installed as `redoubt_interpreter`.
"""
