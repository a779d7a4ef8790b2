anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Merge)
anytile_library(AnytileMerge AnytileLaunch)
