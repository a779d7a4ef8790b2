// Reads the parts of a launch plan from JSON.

#pragma once

#include "llvm/Support/JSON.h"

namespace anytile::launch {

/// Reads an array that has one item for each field, such as `["add", 3, 4, 0]`.
template <typename... Fields>
bool fromTuple(const llvm::json::Value &json, llvm::json::Path path,
               Fields &...fields) {
  const llvm::json::Array *items = json.getAsArray();
  if (!items || items->size() != sizeof...(fields)) {
    path.report("expected an array with an item for each field");
    return false;
  }
  auto item = items->begin();
  return (fromJSON(*item++, fields, path) && ...);
}

} // namespace anytile::launch
