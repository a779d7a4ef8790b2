#include "Runtime/Print.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

#include <bit>
#include <cstdio>

namespace anytile {

void printElement(const int32_t *program, const char *label,
                  const int64_t *shape, int64_t rank, int64_t element,
                  PrintFormat format, int32_t bits, uint64_t value) {
  std::string line;
  llvm::raw_string_ostream out(line);
  out << "pid (" << program[0] << ", " << program[1] << ", " << program[2]
      << ")";
  if (format != PrintFormat::None) {
    std::string index;
    for (int64_t axis = rank - 1; axis >= 0; element /= shape[axis--])
      index.insert(0, (axis > 0 ? ", " : "") +
                          std::to_string(element % shape[axis]));
    out << " idx (" << index << ")";
  }
  out << label;
  if (format == PrintFormat::Signed)
    out << static_cast<int64_t>(value);
  else if (format == PrintFormat::Unsigned)
    out << value;
  else if (format == PrintFormat::Real)
    out << llvm::format("%f", std::bit_cast<double>(value));
  else if (format == PrintFormat::Hex)
    out << llvm::format_hex(value, 2 + (bits + 3) / 4);
  out << '\n';
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

} // namespace anytile
