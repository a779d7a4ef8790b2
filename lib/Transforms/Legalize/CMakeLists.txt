anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Legalize)
anytile_library(AnytileLegalize AnytileTransforms AnytileScalar)
