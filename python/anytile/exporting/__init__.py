"""`anytile export`: a kernel as an object file and a C header."""
