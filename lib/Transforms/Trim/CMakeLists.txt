anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Trim)
anytile_library(AnytileTrim AnytileLegalize)
