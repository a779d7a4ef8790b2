#include "Runtime/Launch.h"

#include <algorithm>

namespace anytile {

void sortRows(void *data, int64_t rows, int64_t length, int64_t bytes) {
  auto sortAll = [&](auto *row) {
    for (int64_t done = 0; done < rows; ++done, row += length)
      std::sort(row, row + length);
  };
  if (bytes == 4)
    sortAll(static_cast<int32_t *>(data));
  else
    sortAll(static_cast<int64_t *>(data));
}

} // namespace anytile
