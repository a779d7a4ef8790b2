"""Everything that depends on Triton's internals. `hooks` lists each place where anytile attaches."""
