"""The CPU as a stand-in for a CUDA GPU, so that a script that names `cuda` runs unedited.

Every tensor is really on the CPU, and its storage records where the script thinks that it is. `patches` lists each
place where this attaches to PyTorch and Triton.
"""
