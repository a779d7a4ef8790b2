// The emulator on hand-written work-item code, most of which breaks a rule.

#include "Emulator/Xe/Emulator.h"

#include "Dialect/Triton/Triton.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <numeric>

using namespace anytile;

namespace {

struct EmulatorTest : testing::Test {
  EmulatorTest() {
    context.loadDialect<arith::ArithDialect, scf::SCFDialect, LLVM::LLVMDialect,
                        xevm::XeVMDialect>();
    std::iota(memory.begin(), memory.end(), 0);
  }

  /// Runs one sub-group, with `%p` at `skew` bytes into the memory.
  std::string run(StringRef body,
                  std::array<int, 5> surface = {64, 8, 128, 0, 0},
                  int skew = 0) {
    std::string text = R"(
      llvm.func @_Z7barrierj(i32)
      llvm.func spir_kernelcc @k(%p: !llvm.ptr<1>, %w: i32, %h: i32, %pitch: i32, %x: i32, %y: i32)
          attributes {intel_reqd_sub_group_size = 16 : i32, reqd_work_group_size = array<i32: 16, 1, 1>} {
        %lane = xevm.lane_id : i32
        %isFirst = arith.cmpi eq, %lane, %y : i32
      )" + body.str() + "\nllvm.return\n}";
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
    if (!module)
      return "no module";
    auto first = reinterpret_cast<uint64_t>(memory.data());
    SmallVector<uint64_t> arguments = {first + skew};
    llvm::append_range(arguments, surface);
    return makeEmulator(*module, false)
        ->run({{1, 1, 1},
               arguments,
               Extent{first, first + sizeof(memory)},
               nullptr,
               &counts});
  }

  static std::string load(StringRef y = "%y", int height = 8,
                          bool transposes = false) {
    return llvm::formatv(
        "%v = xevm.blockload2d %p, %w, %h, %pitch, %x, {0} "
        "<{{elem_size_in_bits = {2} : i32, tile_width = {3} : i32, "
        "tile_height = {1} : i32, v_blocks = 1 : i32, transpose = {4}, "
        "pack_register = false}> "
        ": (!llvm.ptr<1>, i32, i32, i32, i32, i32) -> vector<{5}xi{2}>\n",
        y, height, transposes ? 32 : 16, transposes ? 8 : 16, transposes,
        transposes ? height / 2 : height);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  alignas(64) std::array<uint16_t, 1024> memory{};
  std::map<std::string, uint64_t> counts;
};

} // namespace

#define EXPECT_ERROR(result, words)                                            \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, result)

TEST_F(EmulatorTest, ReadsZeroOutsideTheSurface) {
  EXPECT_EQ(run(load() + R"(
    %zero = arith.constant 0 : i32
    %eight = arith.constant 8 : i32
    %rows = arith.constant 16 : i32
    xevm.blockstore2d %p, %w, %rows, %pitch, %zero, %eight, %v <{elem_size_in_bits = 16 : i32, tile_width = 16 : i32,
      tile_height = 8 : i32}> : (!llvm.ptr<1>, i32, i32, i32, i32, i32, vector<8xi16>))",
                {64, 3, 128, 20, -1}),
            "");
  for (int row = 0; row < 8; ++row)
    for (int column = 0; column < 16; ++column)
      EXPECT_EQ(memory[(8 + row) * 64 + column],
                row >= 1 && row < 4 && column < 12
                    ? (row - 1) * 64 + 20 + column
                    : 0);
  EXPECT_EQ(counts, (decltype(counts){{"block_loads", 1},
                                      {"block_stores", 1},
                                      {"bytes_read", 72},
                                      {"bytes_written", 256}}));
}

TEST_F(EmulatorTest, RefusesEachBrokenRuleOfASurface) {
  EXPECT_ERROR(run(load(), {64, 8, 128, 0, 0}, 32), "base is not aligned");
  EXPECT_ERROR(run(load(), {32, 8, 128, 0, 0}), "its width");
  EXPECT_ERROR(run(load(), {66, 8, 128, 0, 0}), "its width");
  EXPECT_ERROR(run(load(), {64, 0, 128, 0, 0}), "its height");
  EXPECT_ERROR(run(load(), {128, 8, 64, 0, 0}), "its pitch");
  EXPECT_ERROR(run(load(), {64, 8, 72, 0, 0}), "its pitch");
  EXPECT_ERROR(run(load(), {64, 8, 128, 1, 0}), "4-byte boundary");
  EXPECT_ERROR(run(load(), {64, 99, 128, 0, 12}), "outside the memory");
}

TEST_F(EmulatorTest, RefusesAMessageThatItsLanesDoNotSendAlike) {
  EXPECT_ERROR(run(load("%lane")), "differ between lanes");
  EXPECT_ERROR(run("scf.if %isFirst {\n" + load() + "}"), "only some lanes");
  EXPECT_ERROR(run(load("%y", 32, true)), "no block message of this shape");
}

TEST_F(EmulatorTest, FindsMissingAndDivergentBarriers) {
  std::string write =
                  "scf.if %isFirst { llvm.store %w, %p : i32, !llvm.ptr<1> }\n",
              barrier = "llvm.call @_Z7barrierj(%w) : (i32) -> ()\n",
              read = "%v = llvm.load %p : !llvm.ptr<1> -> i32\n";
  EXPECT_EQ(run(write + barrier + read), "");
  EXPECT_ERROR(run(write + read), "race");
  EXPECT_ERROR(run(read + write), "race");
  EXPECT_ERROR(run("scf.if %isFirst {\n" + barrier + "}"),
               "only some work-items");
}
