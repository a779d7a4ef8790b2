// The Hopper emulator on hand-written thread code, and on faults planted in it.

#include "Emulator/Hopper/Emulator.h"

#include "Dialect/Sm90/Sm90.h"
#include "Emulator/Hopper/Arithmetic.h"
#include "Emulator/Hopper/TensorMap.h"
#include "Reference/Element.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <gtest/gtest.h>

using namespace anytile;
using namespace anytile::emulator::hopper;

namespace {

/// Warps 0 to 3 sum the products of A, 64 x 48, and B, 8 x 48 transposed, in
/// three steps. Warp 4 brings both through a ring of one slot.
constexpr StringLiteral kMatmul = R"(
  %full = arith.addi %base, %c4096 : i32
  %empty = arith.addi %full, %c8 : i32
  %slotB = arith.addi %base, %c2048 : i32
  sm90.instruction mbarrier_init[1](%full) if %isFirst : (i32) -> ()
  sm90.instruction mbarrier_init[4](%empty) if %isFirst : (i32) -> ()
  sm90.instruction fence_mbarrier_init[0]() : () -> ()
  sm90.instruction barrier_sync[256](%c0) : (i32) -> ()
  %consumes = arith.cmpi slt, %warp, %c4 : i32
  scf.if %consumes {
    sm90.instruction grow_registers[232]() : () -> ()
    %lowA = arith.shrui %base, %c4 : i32
    %lowB = arith.shrui %slotB, %c4 : i32
    %high = arith.constant 0xC0000010 : i32
    %zero = arith.constant 0.0 : f32
    %sums:4 = scf.for %step = %c0 to %c3 step %c1 iter_args(%s0 = %zero, %s1 = %zero, %s2 = %zero, %s3 = %zero)
        -> (f32, f32, f32, f32) : i32 {
      %phase = arith.andi %step, %c1 : i32
      sm90.instruction mbarrier_wait[0](%full, %phase) : (i32, i32) -> ()
      %p:4 = sm90.wgmma(%s0, %s1, %s2, %s3)(%lowA, %high)(%lowB, %high) : f32, f32, f32, f32
      sm90.instruction wgmma_commit[0]() : () -> ()
      %d:4 = sm90.instruction wgmma_wait[0](%p#0, %p#1, %p#2, %p#3) : (f32, f32, f32, f32) -> (f32, f32, f32, f32)
      sm90.instruction mbarrier_arrive[0](%empty) if %leads : (i32) -> ()
      scf.yield %d#0, %d#1, %d#2, %d#3 : f32, f32, f32, f32
    }
    %w0 = arith.bitcast %sums#0 : f32 to i32
    %w1 = arith.bitcast %sums#1 : f32 to i32
    %w2 = arith.bitcast %sums#2 : f32 to i32
    %w3 = arith.bitcast %sums#3 : f32 to i32
    sm90.instruction store_global[16](%own, %w0, %w1, %w2, %w3) : (i64, i32, i32, i32, i32) -> ()
  } else {
    sm90.instruction shrink_registers[24]() : () -> ()
    %produces = arith.cmpi eq, %warp, %c4 : i32
    scf.if %produces {
      scf.for %step = %c0 to %c3 step %c1 : i32 {
        %phase = arith.andi %step, %c1 : i32
        %before = arith.xori %phase, %c1 : i32
        %k = arith.muli %step, %c16 : i32
        sm90.instruction mbarrier_wait[0](%empty, %before) : (i32, i32) -> ()
        %elected = sm90.instruction elect[0]() : () -> i1
        scf.if %elected {
          sm90.instruction mbarrier_expect[2304](%full) : (i32) -> ()
          sm90.instruction copy_tensor[0](%base, %full, %a, %k, %c0) : (i32, i32, i64, i32, i32) -> ()
          sm90.instruction copy_tensor[0](%slotB, %full, %b, %k, %c0) : (i32, i32, i64, i32, i32) -> ()
        }
      }
    }
  })";

/// Each thread stores its number in shared memory, and loads its neighbour's.
constexpr StringLiteral kExchange = R"(
  %offset = arith.muli %thread, %c4 : i32
  %mine = arith.addi %base, %offset : i32
  %theirs = arith.xori %mine, %c4 : i32
  sm90.instruction store_shared[4](%mine, %thread) : (i32, i32) -> ()
  sm90.instruction warp_sync[0]() : () -> ()
  %got = sm90.instruction load_shared[4](%theirs) : (i32) -> i32
  sm90.instruction store_global[4](%own, %got) : (i64, i32) -> ())";

/// Threads fill B, 16 x 8 and N-major, with twos. A is ones, in registers.
constexpr StringLiteral kFromRegisters = R"(
  %ones = arith.constant 0x3F803F80 : i32
  %twos = arith.constant 0x40004000 : i32
  %offset = arith.muli %thread, %c4 : i32
  %mine = arith.addi %base, %offset : i32
  sm90.instruction store_shared[4](%mine, %twos) : (i32, i32) -> ()
  sm90.instruction fence_proxy[0]() : () -> ()
  sm90.instruction barrier_sync[256](%c1) : (i32) -> ()
  %low = arith.shrui %base, %c4 : i32
  %high = arith.constant 0xC0000010 : i32
  %p:4 = sm90.wgmma()(%ones, %ones, %ones, %ones)(%low, %high) {bf16, a_in_registers, transposed_b} : f32, f32, f32, f32
  sm90.instruction wgmma_commit[0]() : () -> ()
  %d = sm90.instruction wgmma_wait[0](%p#3) : (f32) -> f32
  %word = arith.bitcast %d : f32 to i32
  sm90.instruction store_global[4](%own, %word) : (i64, i32) -> ())";

std::string replaced(StringRef text, StringRef old, StringRef replacement) {
  EXPECT_EQ(text.count(old), 1U) << old.str();
  auto [before, after] = text.split(old);
  return (before + replacement + after).str();
}

/// Makes a comment of the line that has this instruction.
std::string without(StringRef text, StringRef instruction) {
  return replaced(text, "sm90.instruction " + instruction.str(), "//");
}

struct HopperEmulatorTest : testing::Test {
  static constexpr int kDepth = 48, kSeeds = 12;

  HopperEmulatorTest() {
    context.loadDialect<arith::ArithDialect, scf::SCFDialect, LLVM::LLVMDialect,
                        math::MathDialect, sm90::Sm90Dialect>();
    for (auto [index, element] : llvm::enumerate(memory.operands))
      element = roundToF16(static_cast<float>(index * index % 13) - 6);
    auto base = reinterpret_cast<uint64_t>(memory.operands.data());
    a = {base, 2, 2, 32, {16, 64}, {kDepth, 64}, {2 * kDepth}};
    b = {base + 64 * 2 * kDepth, 2, 2, 32, {16, 8}, {kDepth, 8}, {2 * kDepth}};
  }

  /// Runs two warpgroups. `%own` is the address of a thread's four results.
  std::string run(StringRef body, uint64_t seed = 0, int blocks = 1) {
    std::string text = R"(
      llvm.func @k(%out: i64, %mapA: !llvm.ptr, %mapB: !llvm.ptr)
          attributes {sm90.threads = 256, sm90.shared = 4112, sm90.registers = 128} {)";
    for (int value : {0, 1, 3, 4, 8, 16, 32, 2048, 4096})
      text += llvm::formatv("\n%c{0} = arith.constant {0} : i32", value);
    text += R"(
      %a = llvm.ptrtoint %mapA : !llvm.ptr to i64
      %b = llvm.ptrtoint %mapB : !llvm.ptr to i64
      %base = sm90.instruction shared_base[0]() : () -> i32
      %thread = sm90.instruction thread_id[0]() : () -> i32
      %warp = arith.divui %thread, %c32 : i32
      %lane = arith.remui %thread, %c32 : i32
      %isFirst = arith.cmpi eq, %thread, %c0 : i32
      %leads = arith.cmpi eq, %lane, %c0 : i32
      %bytes = arith.muli %thread, %c16 : i32
      %wide = arith.extui %bytes : i32 to i64
      %own = arith.addi %out, %wide : i64
      )" + body.str() +
            "\nllvm.return\n}";
    std::string error;
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
      error = describeLocation(diagnostic.getLocation()) +
              ": error: " + diagnostic.str();
    });
    OwningOpRef<ModuleOp> module =
        parseSourceString<ModuleOp>(text, &context, "kernel.mlir");
    auto executable =
        module ? emulator::makeHopperEmulator(*module, seed) : nullptr;
    if (!executable)
      return error;
    memory.results = {};
    auto first = reinterpret_cast<uint64_t>(&memory);
    return executable->run(
        {{blocks, 1, 1},
         {reinterpret_cast<uint64_t>(memory.results.data()),
          reinterpret_cast<uint64_t>(&a), reinterpret_cast<uint64_t>(&b)},
         Extent{first, first + sizeof(memory)}});
  }

  /// Every order of the warps must give an error that has a line, and matches.
  void expectCaught(StringRef body, StringRef pattern, int blocks = 1) {
    llvm::Regex expected("^kernel.mlir:[0-9]+:[0-9]+: error: .*(" +
                         pattern.str() + ")");
    for (int seed = 0; seed < kSeeds; ++seed) {
      std::string error = run(body, seed, blocks);
      EXPECT_TRUE(expected.match(error)) << pattern.str() << ": " << error;
    }
  }

  void expectProduct(int rows, int depth) {
    auto operand = [&](int row, int k) {
      return valuesOfF16()[memory.operands[row * kDepth + k]];
    };
    for (int thread = 0; thread < 128; ++thread)
      for (int index = 0; index < 4; ++index) {
        int row = thread / 32 * 16 + thread % 32 / 4 + index / 2 * 8,
            column = thread % 4 * 2 + index % 2;
        float sum = 0;
        for (int k = 0; row < rows && k < depth; ++k)
          sum += operand(row, k) * operand(64 + column, k);
        ASSERT_EQ(asFloat(memory.results[thread][index]), sum);
      }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  struct alignas(16) {
    std::array<uint16_t, 72 * kDepth> operands;
    std::array<std::array<uint32_t, 4>, 256> results;
  } memory{};
  TensorMap a, b;
};

} // namespace

TEST_F(HopperEmulatorTest, MultipliesInEveryOrderOfWarps) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    ASSERT_EQ(run(kMatmul, seed), "");
    expectProduct(64, kDepth);
  }
}

TEST_F(HopperEmulatorTest, CopiesZerosFromOutsideTheTensor) {
  a.extents = {35, 50};
  ASSERT_EQ(run(kMatmul), "");
  expectProduct(50, 35);
}

TEST_F(HopperEmulatorTest, KeepsThePitchOfASwizzleThatIsWiderThanTheBox) {
  b.swizzleBytes = 128;
  ASSERT_EQ(run(replaced(replaced(kMatmul, "(%lowB, %high)", "(%lowB, %highB)"),
                         "%zero = ",
                         "%highB = arith.constant 0x40000040 : i32\n%zero = ")),
            "");
  expectProduct(64, kDepth);
}

TEST_F(HopperEmulatorTest, FindsFaultsOfARing) {
  expectCaught(without(kMatmul, "mbarrier_arrive"), "deadlock");
  expectCaught(without(kMatmul, "mbarrier_wait[0](%full"), "race|refills");
  expectCaught(without(kMatmul, "mbarrier_wait[0](%empty"),
               "too many|refills|race");
  expectCaught(replaced(kMatmul, "(%empty, %before)", "(%empty, %phase)"),
               "deadlock");
  expectCaught(replaced(kMatmul, "init[4]", "init[3]"),
               "refills|race|deadlock");
  expectCaught(without(kMatmul, "barrier_sync"), "not have been initialised");
  expectCaught(without(kMatmul, "fence_mbarrier_init"), "fence is missing");
  expectCaught(replaced(kMatmul, "%base, %c4096", "%base, %c2048"),
               "overlaps the mbarrier");
}

TEST_F(HopperEmulatorTest, FindsWrongByteCounts) {
  for (StringRef bytes : {"2048", "2288", "2320"})
    expectCaught(replaced(kMatmul, "2304", bytes), "wrong byte count");
}

TEST_F(HopperEmulatorTest, FindsACopyThatNoWarpWaitsFor) {
  expectCaught(replaced(kMatmul, "%c3 step %c1 iter", "%c0 step %c1 iter"),
               "deadlock");
  expectCaught(replaced(kMatmul, "%c3 step %c1 :", "%c4 step %c1 :"),
               "copy in flight");
}

TEST_F(HopperEmulatorTest, FindsProductsInFlight) {
  expectCaught(replaced(kMatmul, "wgmma_wait[0]", "wgmma_wait[1]"), "refills");
  expectCaught(without(kMatmul, "wgmma_commit"), "refills");
  expectCaught(replaced(kFromRegisters, "wgmma_wait[0]", "wgmma_wait[1]"),
               "used in flight");
  expectCaught(replaced(kFromRegisters, "bitcast %d", "bitcast %p#3"),
               "used in flight");
}

TEST_F(HopperEmulatorTest, CountsRegisters) {
  expectCaught(replaced(kMatmul, "[232]", "[240]"), "do not add up");
  expectCaught(replaced(kMatmul, "[232]", "[120]"), "cannot grow");
  expectCaught(replaced(kMatmul, "[24]", "[20]"), "wrong operands");
}

TEST_F(HopperEmulatorTest, NeedsAProxyFenceAfterStores) {
  ASSERT_EQ(run(kFromRegisters), "");
  EXPECT_EQ(asFloat(memory.results[200][0]), 32);
  expectCaught(without(kFromRegisters, "fence_proxy"),
               "proxy fence is missing");
  expectCaught(without(kFromRegisters, "barrier_sync"), "race");
  expectCaught(replaced(kFromRegisters, "(%low, %high)", "(%mine, %high)"),
               "differs between the lanes");
}

TEST_F(HopperEmulatorTest, FindsRacesBetweenLanesWarpsAndBlocks) {
  ASSERT_EQ(run(kExchange), "");
  EXPECT_EQ(memory.results[70][0], 71U);
  expectCaught(without(kExchange, "warp_sync"), "race");
  expectCaught(replaced(kExchange, "xori %mine, %c4", "xori %base, %c4"),
               "race");
  expectCaught(replaced(kExchange, "(%own, %got)", "(%out, %got)"), "race");
  expectCaught(R"(
    %block = sm90.instruction block_id[0]() : () -> i32
    sm90.instruction store_global[4](%own, %block) : (i64, i32) -> ())",
               "in another block", 2);
}

TEST_F(HopperEmulatorTest, ReadsJunkFromFreshSharedMemory) {
  ASSERT_EQ(run(without(kExchange, "store_shared")), "");
  EXPECT_FALSE(asFloat(memory.results[0][0]) < 1e30F);
}

TEST_F(HopperEmulatorTest, ChecksAddresses) {
  expectCaught(replaced(kExchange, "xori %mine, %c4", "xori %mine, %c1"),
               "not aligned");
  expectCaught(replaced(kExchange, "xori %mine, %c4", "addi %mine, %c4096"),
               "outside the block's");
  expectCaught(replaced(kExchange, "(%own, %got)", "(%wide, %got)"),
               "outside the memory");
  expectCaught(replaced(kMatmul, "%a, %k, %c0", "%a, %c1, %c0"), "not aligned");
  a.strides = {4096};
  expectCaught(kMatmul, "outside the memory");
  a.strides = {100};
  expectCaught(kMatmul, "a stride is not a multiple");
}

TEST_F(HopperEmulatorTest, LetsLanesPartWays) {
  ASSERT_EQ(run(R"(
    %one = llvm.mlir.constant(1 : i32) : i32
    %word = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
    llvm.store %c0, %word : i32, !llvm.ptr
    %swapped:2 = scf.for %i = %c0 to %lane step %c1 iter_args(%x = %c3, %y = %c4) -> (i32, i32) : i32 {
      llvm.store %i, %word : i32, !llvm.ptr
      scf.yield %y, %x : i32, i32
    }
    %power = scf.while (%x = %c1) : (i32) -> i32 {
      %below = arith.cmpi slt, %x, %lane : i32
      scf.condition(%below) %x : i32
    } do {
    ^bb0(%x: i32):
      %twice = arith.addi %x, %x : i32
      scf.yield %twice : i32
    }
    %chosen = scf.if %leads -> i32 { scf.yield %c8 : i32 } else { scf.yield %c16 : i32 }
    %last = llvm.load %word : !llvm.ptr -> i32
    sm90.instruction store_global[16](%own, %swapped#0, %power, %chosen, %last) : (i64, i32, i32, i32, i32) -> ())"),
            "");
  EXPECT_EQ(memory.results[32], (std::array<uint32_t, 4>{3, 1, 8, 0}));
  EXPECT_EQ(memory.results[37], (std::array<uint32_t, 4>{4, 8, 16, 4}));
  expectCaught("scf.if %leads { sm90.instruction warp_sync[0]() : () -> () }",
               "only some lanes");
}

TEST_F(HopperEmulatorTest, RoundsAsTheReferenceDoes) {
  Builder builder(&context);
  // The steps meet every tie of both types.
  for (uint64_t high = 0; high < uint64_t{1} << 32; high += 1 << 15)
    for (uint64_t low : {0, 0xFFF, 0x1000, 0x1001, 0x3000}) {
      float value = asFloat(high + low);
      if (std::isnan(value))
        continue;
      ASSERT_EQ(roundToF16(value),
                reference::fromReal(value, builder.getF16Type()));
      ASSERT_EQ(roundToBf16(value),
                reference::fromReal(value, builder.getBF16Type()));
    }
}
