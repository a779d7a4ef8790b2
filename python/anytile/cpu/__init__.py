"""The Triton back end named `cpu`. Triton looks in `compiler` and `driver` for one class each."""

# Importing Triton imports both, so it must not begin while one of them is half imported.
import triton  # noqa: F401
