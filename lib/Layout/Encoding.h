// What each of Triton's encodings means, as a linear layout.

#pragma once

#include "Layout/LinearLayout.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/Error.h"

namespace anytile {

constexpr llvm::StringLiteral kRegister = "register", kLane = "lane",
                              kWarp = "warp";

/// From `register`, `lane` and `warp` to `dim0`, `dim1` and so on. An encoding
/// is a dictionary of its parameters, with its name under `kind`: `blocked`,
/// `slice`, `dot_op`, `dpas` or `linear`.
llvm::Expected<LinearLayout> layoutOf(mlir::Attribute encoding,
                                      llvm::ArrayRef<int64_t> shape);

} // namespace anytile
