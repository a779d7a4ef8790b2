#include "Runtime/Print.h"

#include <bit>
#include <cinttypes>
#include <cstdio>

namespace anytile {

/// The coordinates of the element at a row-major position.
static void printIndex(const int64_t *shape, int64_t rank, int64_t element) {
  if (rank == 0)
    return;
  int64_t extent = shape[rank - 1];
  printIndex(shape, rank - 1, element / extent);
  std::printf("%s%" PRId64, rank > 1 ? ", " : "", element % extent);
}

void printElement(const int32_t *program, const char *label,
                  const int64_t *shape, int64_t rank, int64_t element,
                  PrintFormat format, int32_t bits, uint64_t value) {
  flockfile(stdout);
  std::printf("pid (%d, %d, %d)", program[0], program[1], program[2]);
  if (format != PrintFormat::None) {
    std::fputs(" idx (", stdout);
    printIndex(shape, rank, element);
    std::fputs(")", stdout);
  }
  std::fputs(label, stdout);
  if (format == PrintFormat::Signed)
    std::printf("%" PRId64, static_cast<int64_t>(value));
  else if (format == PrintFormat::Unsigned)
    std::printf("%" PRIu64, value);
  else if (format == PrintFormat::Real)
    std::printf("%f", std::bit_cast<double>(value));
  else if (format == PrintFormat::Hex)
    std::printf("0x%0*" PRIx64, (bits + 3) / 4, value);
  std::fputs("\n", stdout);
  std::fflush(stdout);
  funlockfile(stdout);
}

} // namespace anytile
