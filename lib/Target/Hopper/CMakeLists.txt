set(precompiled <llvm/ADT/TypeSwitch.h> <llvm/Support/FormatVariadic.h> <llvm/Support/JSON.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h> <mlir/IR/IRMapping.h> <mlir/IR/Matchers.h>
  <Dialect/Sm90/Sm90.h> <Dialect/Tile/TileBuilder.h>)
anytile_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Hopper)
anytile_library(AnytileHopper AnytileSm90 AnytileSimt AnytileTritonRoute AnytileScalar)
