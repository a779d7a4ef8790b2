#include "Target/Hopper/SharedTile.h"

#include "llvm/Support/MathExtras.h"

namespace anytile::hopper {

constexpr int64_t kWidestPitch = 128, kNarrowestPitch = 32;
/// The swizzle repeats after eight rows of the widest pitch.
constexpr int64_t kSlotAlignment = 8 * kWidestPitch;

int64_t SharedTile::stripColumns() const { return kWidestPitch / elementBytes; }

int64_t SharedTile::storedRows() const {
  constexpr int64_t kStepBytes = 32;
  return isSummedAlongRows ? llvm::alignTo(rows, kStepBytes / elementBytes)
                           : rows;
}

std::vector<SharedTile::Box> SharedTile::boxes() const {
  std::vector<Box> all;
  if (bodyColumns() > 0)
    all.push_back({stripColumns(), kWidestPitch});
  if (bodyColumns() < columns)
    all.push_back({columns - bodyColumns(), pitchAt(bodyColumns())});
  return all;
}

int64_t SharedTile::pitchAt(int64_t column) const {
  if (column < bodyColumns() || (isSummedAlongRows && bodyColumns() > 0))
    return kWidestPitch;
  int64_t rowBytes = (columns - bodyColumns()) * elementBytes;
  return std::max<int64_t>(kNarrowestPitch, llvm::PowerOf2Ceil(rowBytes));
}

int64_t SharedTile::offsetOf(int64_t row, int64_t column) const {
  int64_t strip = column / stripColumns();
  return strip * storedRows() * kWidestPitch + row * pitchAt(column) +
         column % stripColumns() * elementBytes;
}

SharedTile::Descriptor SharedTile::descriptorAt(int64_t row,
                                                int64_t column) const {
  // Each distance is in units of 16 bytes. The leading one steps a whole strip,
  // and the other eight rows.
  auto pitch = static_cast<uint32_t>(pitchAt(column));
  auto start = static_cast<uint32_t>(offsetOf(row, column) / 16);
  auto leading = static_cast<uint32_t>(storedRows() * pitch / 16);
  uint32_t stride = 8 * pitch / 16;
  uint32_t swizzle = 8 - llvm::Log2_32(pitch);
  return {start | leading << 16, stride | swizzle << 30};
}

int64_t SharedTile::slotBytes() const {
  int64_t tail = bodyColumns() < columns ? pitchAt(bodyColumns()) : 0;
  return llvm::alignTo(storedRows() * (bodyColumns() * elementBytes + tail),
                       kSlotAlignment);
}

} // namespace anytile::hopper
