"""anytile's language under `TRITON_INTERPRET=1`, where a kernel runs as Python, so that `pdb` and `print` work.

The language is a set of hooks on Triton's code generator, which the interpreter does not use. So `rewriting` has each
subscript, operator, attribute and call of a kernel go through `operations`. That leaves to Python what Triton's
interpreter can do already, and gives the rest to `evaluator`, a code generator whose builder computes with NumPy.
"""
