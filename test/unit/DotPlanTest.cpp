#include "Target/Cpu/Dot/DotPlan.h"

#include "llvm/ADT/Sequence.h"

#include <gtest/gtest.h>

namespace anytile::cpu {
namespace {

Machine machineNamed(StringRef name) {
  return {llvm::cantFail(Device::cpu(name))};
}

std::string planOf(const DotProblem &problem, StringRef processor,
                   const MicroKernel &kernel = multiplyAddKernel()) {
  return DotPlan::choose(problem, kernel, machineNamed(processor)).describe();
}

TEST(DotPlan, FitsItsBlocksToTheRegisters) {
  DotProblem matmul{.rows = 128, .columns = 128, .depth = 64};
  EXPECT_EQ(planOf(matmul, "skylake-avx512"),
            "multiply-add, blocks of 6x64, packed");
  EXPECT_EQ(planOf(matmul, "haswell"), "multiply-add, blocks of 6x16, packed");
  EXPECT_EQ(planOf(matmul, "neoverse-v1", armMatrixKernel(true)),
            "bfmmla, blocks of 8x12, packed");
}

TEST(DotPlan, DefersAsManyRoundsAsTheCachesHold) {
  DotProblem matmul{.rows = 128, .columns = 128, .depth = 64, .canDefer = true};
  EXPECT_EQ(planOf(matmul, "skylake-avx512"),
            "multiply-add, blocks of 6x64, packed, 8 rounds at a time");
  EXPECT_EQ(planOf(matmul, "sapphirerapids", amxKernel(true)),
            "amx-bf16, blocks of 32x32, packed, 8 rounds at a time");
  matmul.depth = 1024;
  EXPECT_EQ(planOf(matmul, "skylake-avx512"),
            "multiply-add, blocks of 6x64, packed");
}

TEST(DotPlan, NeverPacksTheWeightsForOneRow) {
  DotProblem decode{.rows = 1, .columns = 64, .depth = 64, .canDefer = true};
  EXPECT_EQ(planOf(decode, "skylake-avx512"), "multiply-add, blocks of 1x64");
  decode.isTurned = true;
  EXPECT_EQ(planOf(decode, "skylake-avx512"),
            "multiply-add, inner products of 1x8, 128 rounds at a time");
}

TEST(DotPlan, KeepsEveryBlockWithinTheRegisters) {
  for (const char *name : {"x86-64", "haswell", "znver4", "neoverse-n1"}) {
    Machine machine = machineNamed(name);
    for (int64_t rows : llvm::seq(1, 40))
      for (int64_t columns : llvm::seq(1, 200))
        for (bool isTurned : {false, true}) {
          DotPlan plan = DotPlan::choose({.rows = rows,
                                          .columns = columns,
                                          .depth = 256,
                                          .isTurned = isTurned},
                                         multiplyAddKernel(), machine);
          int64_t across =
              plan.blockColumns / (plan.takesInnerProducts ? 1 : plan.lanes);
          ASSERT_GT(plan.blockRows * across, 0);
          ASSERT_LT((plan.blockRows + 1) * across, machine.vectorRegisters);
          ASSERT_GE(plan.panels * plan.blockColumns, columns);
        }
  }
}

TEST(Machine, KnowsItsFeatures) {
  EXPECT_TRUE(machineNamed("sapphirerapids").has("amx-int8"));
  EXPECT_TRUE(machineNamed("znver4").has("avx512bf16"));
  EXPECT_FALSE(machineNamed("znver4").has("bf16"));
  EXPECT_FALSE(machineNamed("icelake-server").has("avx512bf16"));
}

} // namespace
} // namespace anytile::cpu
