// What passes tell the caller of their pipeline, besides the IR.
//
// There is one value of each type. A pass writes `finding<Trimmed>() = ...`,
// and the caller reads `findings.get<Trimmed>()`.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <typeindex>

namespace anytile {

class Findings {
public:
  /// The value is default-constructed if no pass has set it.
  template <typename T>
  T &get() {
    std::shared_ptr<void> &value = values[typeid(T)];
    if (!value)
      value = std::make_shared<T>();
    return *static_cast<T *>(value.get());
  }

private:
  std::map<std::type_index, std::shared_ptr<void>> values;
};

/// The finding of a last pass whose result is not MLIR, such as LLVM IR.
/// `anytile-opt` prints it in the place of the module.
struct Translation {
  std::string text;
  /// Of a file that holds such text, such as `.ll`.
  std::string suffix;
};

} // namespace anytile
