"""The Triton back end named `cpu`. Triton looks in `compiler` and `driver` for one class each."""
