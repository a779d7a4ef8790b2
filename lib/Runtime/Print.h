// `tl.device_print` on the host, in the format that a GPU uses.

#pragma once

#include <cstdint>

namespace anytile {

enum class PrintFormat : int32_t { None, Signed, Unsigned, Real, Hex };

/// Prints one line for the element at row-major position `element`. `value`
/// holds an integer extended to 64 bits, or a double. `bits` sizes hexadecimal
/// output.
void printElement(const int32_t *program, const char *label,
                  const int64_t *shape, int64_t rank, int64_t element,
                  PrintFormat format, int32_t bits, uint64_t value);

} // namespace anytile
