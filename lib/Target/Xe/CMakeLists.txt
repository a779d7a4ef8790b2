anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Xe)
anytile_library(AnytileXe AnytileSimt AnytileScalar AnytileRuntime)
