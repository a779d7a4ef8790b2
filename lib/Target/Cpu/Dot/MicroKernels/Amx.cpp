// Intel's AMX, for bf16 and int8. Each of its eight tile registers is set to 16
// rows of 16 words. Four hold the sums of a block of 32 rows and 32 columns,
// two the left operand and two the right.
//
// A block that is short of rows still loads whole tiles. The sums of the rows
// that it lacks are never read.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {
namespace {

constexpr int64_t kTileRows = 16, kRowBytes = 64, kTiles = 8;
constexpr int64_t kFirstLeftTile = 4, kFirstRightTile = 6;

struct Amx : MicroKernel {
  explicit Amx(bool isFloat)
      : MicroKernel({.name = isFloat ? "amx-bf16" : "amx-int8",
                     .group = isFloat ? 2 : 4,
                     .wordBytes = 4,
                     .wordsInStep = kTileRows,
                     .flushesSubnormals = isFloat,
                     .sumsInTiles = true}),
        product(isFloat ? llvm::Intrinsic::x86_tdpbf16ps
                        : llvm::Intrinsic::x86_tdpbssd) {}

  int64_t maxVectors(const Machine &) const override { return 2; }
  int64_t maxRows(const Machine &, int64_t) const override {
    return 2 * kTileRows;
  }

  /// Other libraries set the tiles up for themselves, on the same threads.
  void enter(CodeBuilder &b) const override {
    constexpr int64_t kPalette = 0, kBytesOfRows = 16, kCountsOfRows = 48;
    std::array<uint8_t, 64> configuration{};
    configuration[kPalette] = 1;
    for (int64_t tile : llvm::seq(kTiles)) {
      configuration[kBytesOfRows + 2 * tile] = kRowBytes;
      configuration[kCountsOfRows + tile] = kTileRows;
    }
    b.instruction(
        llvm::Intrinsic::x86_ldtilecfg,
        b.global(llvm::ConstantDataArray::get(b.getContext(), configuration)));
  }

  void leave(CodeBuilder &b) const override {
    b.instruction(llvm::Intrinsic::x86_tilerelease, {});
  }

  static void forEachTile(RegisterBlock block,
                          function_ref<void(int64_t, int64_t)> visit) {
    for (int64_t band = 0; band * kTileRows < block.rows; ++band)
      for (int64_t vector : llvm::seq(block.vectors))
        visit(band, vector);
  }

  static llvm::Value *sumTile(CodeBuilder &b, int64_t band, int64_t vector) {
    return b.getInt8(2 * band + vector);
  }

  void start(CodeBuilder &b, RegisterBlock block, Sums &sums) const override {
    forEachTile(block, [&](int64_t band, int64_t vector) {
      b.instruction(llvm::Intrinsic::x86_tilezero, sumTile(b, band, vector));
    });
  }

  void multiply(CodeBuilder &b, RegisterBlock block, const Step &step,
                Sums &sums) const override {
    auto load = [&](llvm::Value *tile, llvm::Value *base, int64_t offset,
                    int64_t pitch) {
      b.instruction(
          llvm::Intrinsic::x86_tileloadd64,
          {tile, b.CreatePtrAdd(base, b.index(offset)), b.index(pitch)});
    };
    forEachTile(block, [&](int64_t band, int64_t vector) {
      llvm::Value *left = b.getInt8(kFirstLeftTile + band),
                  *right = b.getInt8(kFirstRightTile + vector);
      if (vector == 0)
        load(left, step.left, band * kTileRows * step.leftPitch,
             step.leftPitch);
      if (band == 0)
        load(right, step.right, vector * kRowBytes, step.rightPitch);
      b.instruction(product, {sumTile(b, band, vector), left, right});
    });
  }

  void finish(CodeBuilder &b, RegisterBlock block, Sums &sums) const override {
    int64_t pitch = block.vectors * kRowBytes;
    forEachTile(block, [&](int64_t band, int64_t vector) {
      int64_t offset = band * kTileRows * pitch + vector * kRowBytes;
      b.instruction(llvm::Intrinsic::x86_tilestored64,
                    {sumTile(b, band, vector),
                     b.CreatePtrAdd(block.memory, b.index(offset)),
                     b.index(pitch)});
    });
  }

  llvm::Intrinsic::ID product;
};

} // namespace

const MicroKernel &amxKernel(bool isFloat) {
  static const Amx floats(true), integers(false);
  return isFloat ? floats : integers;
}

} // namespace anytile::cpu
