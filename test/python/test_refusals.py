"""What the language refuses gets its place, a reason in the user's terms, and mostly a form that works."""

import re
import runpy

import anytile.language as al
import pytest
import triton
import triton.language as tl
from triton.compiler import CompilationError

PROLOGUE = """@triton.jit
def helper(x, n):
    return x[:n]
@triton.jit
def kernel(out, n, N: tl.constexpr):
    x, v = tl.zeros((5, 6), tl.float32), tl.arange(0, 5)
"""

# The error is on the line that ends in `#`, or else on the first.
REFUSALS = [
    ("y = x[x > 0]", "reading through a mask.*note: .*tl.where"),
    ("x[x > 0] = v", "through a mask, which selects.*note: .*tl.where"),
    ("x[v > 0, :0] = x[0]", r"cannot assign a tile of shape \(6,\) to a slice of shape"),
    ("x[v > 0, v] = 0", "both a mask and.*note: "),
    ("x[v > 0, x[0] > 0] = 0", "only one mask.*note: "),
    ("x[:, v > 0] = 0", r"mask of shape \(5,\) does not match axes of shape \(6,\).*note: "),
    ("x[n:]", "length is known only at run time.*note: .*start : start \\+ 4"),
    ("helper(v, n)", r"length is known only at run time.*note: in \S*kernel.py:3:"),
    ("x[::n]", "step of a slice must be a constant.*note: "),
    ("x[::0]", "step of a slice cannot be zero"),
    ("x[n : n + 6]", "slice of 6 with step 1 does not fit an axis of 5"),
    ("x[0.5:]", "bound must be an integer, not the constant 0.5"),
    ("x[x[0]]", r"indices must be integers, not a tile of fp32 with shape \(6,\).*note: "),
    ("x[x[0, 0]]", "must be an integer, not a scalar of fp32.*note: "),
    ("x['a']", "not the constant 'a'"),
    ("x[v, v[:2]]", r"shapes \(5,\) and \(2,\) cannot be broadcast.*note: "),
    ("x[:0][n]", "out of range for an axis of 0"),
    ("x[v][0] = 1", "gives a copy"),
    ("x[0] = None", "can hold numbers and pointers, and not None"),
    ("x[0] = [1, 2]", r"cannot assign a tile of shape \(2,\) to a slice of shape \(6,\)"),
    ("out[0] = 1", "a scalar has no elements.*note: .*tl.store"),
    ("out[0]", "a scalar has no elements.*note: .*tl.load"),
    ("N[0]", "the constant 4 has no items"),
    ("tl.arange(0, n)", "`end` of arange must be a constant.*note: "),
    ("tl.zeros((n, 2), tl.int32)", "`shape` of zeros must be a constant.*note: "),
    ("k = 2\nfor _ in range(n):\n    x[:k] = 0  #\n    k += 1", "length is known only at run time"),
    ("for i in tl.static_range(n):\n    pass", "must be a constant.*note: "),
    ("tl.max(x[:0], 0)", "max has no value for an empty tile.*note: "),
    ("x[:0] + x", r"cannot take an empty tile of fp32 with shape \(0, 6\) and a tile of fp32 with shape \(5, 6\)"),
    ("x.reshape(4, -1)", r"has 30, which do not fill \(4, -1\)"),
    ("x.reshape(-1, -1)", "may have one -1"),
    ("tl.cat([])", "one or more tiles.*note: "),
    ("tl.cat([x, v])", r"cannot concatenate shapes \(5, 6\) and \(5,\)"),
    ("tl.cat([n, n])", "a scalar has no axis.*note: "),
    ("tl.cat(x, x, x)", r"note: .*tl.cat\(\[a, b, c\]\)"),
    ("tl.stack(x, x)", "axis of tl.stack must be a constant integer"),
    ("tl.stack([x, x], 3)", "has no axis 3"),
    ("tl.stack([out, n])", "cannot hold both.*note: "),
    ("a, b = tl.split(x)", "cannot unpack 6 values into 2"),
    ("tl.split(x, 2)", "takes one tile.*note: "),
    ("tl.where(v > 0, [1, 2, 3, 4, 5], 0)", "note: make it a tile with tl.stack"),
    ("tl.sum([n, n])", "note: make it a tile with tl.stack"),
    ("tl.max(x, (0, 1), return_indices=True)", "along one axis.*note: "),
    ("a, b, c = x", "cannot unpack 5 values into 3 targets.*note: .*first axis"),
    ("(x, v)[n]", "needs items of one type.*note: "),
    ("(1, 2)[2]", "index 2 is out of range for a tuple of 2"),
    ("((1, 2), (3, 4))[0, 1]", "must be an integer, a tile of them or a slice.*note: "),
    ("t = (x, v)\nt[0] = x  #", "a tuple's items cannot be assigned to.*note: "),
    ("t = (x, v)\nt.append(x)  #", "a tuple has no append.*note: "),
    ("[x].reverse()", "a list of 1 .* has no attribute 'reverse'"),
    ("kept = []\nfor _ in range(n):  #\n    kept.append(v)", "a list of 0 before this loop.*note: .*static_range"),
    ("kept = [v]\nif n > 0:  #\n    kept.append(v)", "`kept` is of type .* redefines it.*note: "),
    ("if n > 0:\n    x = v", r"`x` is of type fp32\[5, 6\].*note: "),
    ("for i in range(n):\n    if i > 1:  #\n        x = v\n    elif i > 2:\n        break", "x is a tile.*note: "),
    ("for i in range(n):\n    found = i\nfound  #", "found is not defined.*note: .*beforehand"),
    ("x.to(3)", "the constant 3 cannot be used here"),
    ("kept = []\nfor i in (1, 2):  #\n    if n > i:\n        break\n    kept.append(v)", "cannot change kept.*note: "),
    ("[v for i in range(3) if i < n]", "condition must be a constant"),
    ("for _ in range(n):\n    N += 1", "N changed type: it is the constant 4.*note: use a plain variable"),
    ("for _ in n:\n    pass", "only a tuple, a list or a tile has items"),
    ("while v > 0:\n    pass", "a condition must be one value.*note: .*tl.any"),
    ("if v > 0:\n    pass", "more than one value is ambiguous.*note: .*tl.any"),
    ("for i in range(n):\n    if i > 1:\n        return x\n    return v  #", "another `return` gives a tile of fp32"),
    ("x if n > 0 else v", "inconsistent types: a tile of fp32.*note: "),
    ("x @ x", r"cannot multiply shapes \(5, 6\) and \(5, 6\)"),
    ("x @ 2", "a dot takes tiles of numbers, not the constant 2.*note: "),
    ("tl.dot(v, x)", "same dtype.*note: "),
    ("tl.dot(x, x.T, x)", r"accumulator must be of fp32 with shape \(5, 5\)"),
    ("tl.stack([x] * 2) @ tl.stack([x.T] * 3)", "batch shapes cannot be broadcast"),
    ("v**-1", "no negative powers.*note: "),
    ("out**2", r"\*\* takes numbers"),
    ("tl.mean(x, 2)", "has no axis 2"),
    ("tl.any(x, (0, -2))", "named twice"),
    ("tl.argsort(n)", "only a tile of numbers can be sorted"),
    ("x.astype(tl.int32)", r"a tile of fp32 with shape \(5, 6\) has no attribute 'astype'.*note: did you mean `to`"),
    ("tl.concatenate([x, x])", "triton.language has no attribute 'concatenate'.*note: did you mean `cat`"),
    ("al.extract(x)", "has no attribute 'extract'.*note: did you mean `extract_slice`"),
    ("al.extract_slice(v, [1], [3], [2])", "slice of 3 with stride 2 at offset 1 does not fit an axis of 5"),
    ("al.extract_slice(v, [1], [3], [n])", "stride of a slice must be a constant"),
    ("al.insert_slice(v, v[:2], [0], [3], [1])", r"cannot assign a tile of shape \(2,\)"),
    ("tl.atomic_cas(tl.make_block_ptr(out, [4], [1], [0], [2], [0]), 0, 1, boundary_check=[0])", "has no mask"),
]


@pytest.mark.parametrize("source,words", REFUSALS, ids=[source[:40] for source, _ in REFUSALS])
def test_a_refusal_gives_its_place_and_its_reason(reference, tmp_path, source, words):
    lines = source.split("\n")
    (path := tmp_path / "kernel.py").write_text(PROLOGUE + "".join(f"    {line}\n" for line in lines))
    kernel = runpy.run_path(str(path), {"triton": triton, "tl": tl, "al": al})["kernel"]
    with pytest.raises(CompilationError) as caught:
        kernel[(1,)](reference.ints(1), 3, 4)
    line = PROLOGUE.count("\n") + 1 + next((at for at, it in enumerate(lines) if it.endswith("#")), 0)
    assert re.match(rf"{path}:{line}:\d+: error: ", str(caught.value))
    reason = str(caught.value).rpartition("^\n")[2]
    assert re.search(words, reason, re.DOTALL), reason
    assert not re.search(r"Error|constexpr\[|<class|object at|object has", reason), reason
