"""Prints a chain of CALLS calls, each inside NESTING branches: `calls.py CALLS NESTING`."""

import sys

calls, nesting = map(int, sys.argv[1:])
for number in range(calls + 1):
    print(f"tt.func {'private' if number else 'public'} @f{number}(%c: i1) {{")
    if number < calls:
        print("scf.if %c {\n" * nesting + f"tt.call @f{number + 1}(%c) : (i1) -> ()\n" + "}\n" * nesting)
    print("tt.return\n}")
