anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name TritonRoute)
anytile_library(AnytileTritonRoute AnytileTrim AnytileLaunch AnytileMerge)
