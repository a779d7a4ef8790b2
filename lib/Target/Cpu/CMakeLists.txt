anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
anytile_library(AnytileCpu AnytileTrim AnytileRuntime)
