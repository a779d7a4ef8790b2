anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Transform)
anytile_library(AnytileTransforms AnytileAnalysis AnytileDevice AnytileImport AnytilePtx)
