#include "Device/Device.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include <gtest/gtest.h>

namespace anytile {
namespace {

Device named(llvm::StringRef name) {
  return llvm::cantFail(Device::named(name));
}

TEST(Device, DescribesHopper) {
  mlir::MLIRContext context;
  mlir::Builder b(&context);
  Device h100 = named("sm90");
  EXPECT_FALSE(h100.isCpu());
  EXPECT_EQ(h100.warpSize, 32);
  EXPECT_EQ(h100.sharedBytes, 227 * 1024);
  const MatrixInstruction *half = h100.matrixInstructionFor(b.getF16Type());
  ASSERT_TRUE(half);
  EXPECT_EQ(std::tie(half->rows, half->columns, half->depth, half->maxColumns),
            std::tuple(64, 8, 16, 256));
  EXPECT_EQ(h100.matrixInstructionFor(b.getType<mlir::Float8E5M2Type>())->depth,
            32);
  EXPECT_FALSE(h100.matrixInstructionFor(b.getI32Type()));
  EXPECT_FALSE(
      named("sm80").matrixInstructionFor(b.getType<mlir::Float8E5M2Type>()));
}

TEST(Device, OnlyHopperUsesBlockCopiesUnasked) {
  auto pays = [](llvm::StringRef name) {
    std::optional<BlockCopy> copy = named(name).blockCopy;
    return copy && copy->paysFrom;
  };
  EXPECT_FALSE(named("sm89").blockCopy);
  EXPECT_TRUE(named("sm100").blockCopy);
  EXPECT_TRUE(pays("sm90"));
  EXPECT_FALSE(pays("sm100"));
  EXPECT_FALSE(pays("sm120"));
}

TEST(Device, DescribesAmdGpus) {
  mlir::MLIRContext context;
  mlir::Builder b(&context);
  EXPECT_EQ(named("gfx942").matrixInstructionFor(b.getF16Type())->depth, 16);
  EXPECT_EQ(named("gfx950").matrixInstructionFor(b.getF16Type())->depth, 32);
  EXPECT_FALSE(named("gfx1100").matrixInstructionFor(b.getF64Type()));
  for (const char *name : {"gfx908", "gfx90a", "gfx942", "gfx950"})
    EXPECT_EQ(named(name).warpSize, 64) << name;
  for (const char *name : {"gfx1030", "gfx1100", "gfx1201", "gfx1250-strict"})
    EXPECT_EQ(named(name).warpSize, 32) << name;
  EXPECT_FALSE(Device::gpu("gfxnone"));
}

TEST(Device, AnUnlistedCapabilityIsLikeTheNearestEarlierOne) {
  EXPECT_EQ(named("sm103").name, "sm103");
  EXPECT_EQ(named("sm103").processors, named("sm100").processors);
  EXPECT_EQ(named("sm999").processors, named("sm120").processors);
  EXPECT_EQ(named("sm70").processors, named("sm75").processors);
}

TEST(Device, EveryEntryIsWellFormed) {
  for (const Device &gpu : knownGpus()) {
    SCOPED_TRACE(gpu.name);
    EXPECT_EQ(llvm::count_if(
                  knownGpus(),
                  [&](const Device &other) { return other.name == gpu.name; }),
              1);
    DotGranules granules = gpu.dotGranules;
    for (int64_t size :
         {granules.rows, granules.columns, granules.depth, granules.byteDepth,
          gpu.warpSize, int64_t{gpu.vectorBytes}})
      EXPECT_TRUE(llvm::isPowerOf2_64(size));
    for (const MatrixInstruction &instruction : gpu.matrixInstructions)
      EXPECT_EQ(instruction.maxColumns % instruction.columns, 0);
  }
}

TEST(Device, DescribesProcessors) {
  Device zen = named("znver4"), intel = named("sapphirerapids"),
         arm = named("neoverse-n1");
  EXPECT_TRUE(zen.isCpu() && zen.hasAvx512);
  EXPECT_TRUE(intel.hasAvx512);
  EXPECT_EQ(zen.vectorBytes, 64U);
  EXPECT_EQ(named("haswell").vectorBytes, 32U);
  EXPECT_EQ(named("haswell").vectorRegisters, 16U);
  EXPECT_EQ(arm.vectorBytes, 16U);
  EXPECT_EQ(arm.vectorRegisters, 32U);
  EXPECT_EQ(arm.cacheBytes, 0);
  EXPECT_TRUE(named(kHostCpu).isCpu());
}

TEST(Device, RefusesOtherNames) {
  for (const char *name : {"", "sm", "sm_90", "sm-1", "i386", "abacus"})
    EXPECT_TRUE(llvm::StringRef(toString(Device::named(name).takeError()))
                    .starts_with("unknown device"))
        << name;
}

} // namespace
} // namespace anytile
