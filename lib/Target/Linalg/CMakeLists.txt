anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Linalg)
anytile_library(AnytileLinalg AnytileScalar AnytileTransforms AnytileRuntime)
