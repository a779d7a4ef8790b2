anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
anytile_library(AnytileCpu AnytileTrim AnytileChecking)
file(GLOB_RECURSE dot_sources CONFIGURE_DEPENDS Dot/*.cpp)
target_sources(AnytileCpu PRIVATE ${dot_sources})
