anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Xe)
anytile_library(AnytileXe AnytileSimt AnytileScalar AnytileRuntime)
# This uses LLVM's namespace, whose names clash with MLIR's.
set_source_files_properties(BlockPlan.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
