anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
anytile_library(AnytileCpu AnytileTrim AnytileChecking)
file(GLOB_RECURSE dot_sources CONFIGURE_DEPENDS Dot/*.cpp)
target_sources(AnytileCpu PRIVATE ${dot_sources})
# These use LLVM's names for `Value` and `Type`, and the others MLIR's.
set_source_files_properties(Machine.cpp PerfMap.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
