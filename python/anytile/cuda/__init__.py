"""The NVIDIA target, which rewrites a kernel and hands it to stock Triton."""
