// What the parts of the checked mode share. Its entry is `insertChecks`.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::checks {

/// Ends the launch with `message`, at the builder's location, if any element of
/// `isWrong` is true.
void refuse(TileBuilder &b, Value isWrong, const Twine &message);

/// Whether an op is a load, a store or an atomic.
bool isAccess(Operation *op);

/// The mask of an access or a histogram; null if it has none.
Value maskOperandOf(Operation *op);

/// Some pointers as integers, with 0 wherever `mask`, which may be null, is
/// off.
Value addressesOf(TileBuilder &b, Value pointers, Value mask);

/// Calls one of `checking::functions` on each element. It returns an `i32`.
Value callHost(TileBuilder &b, StringRef symbol, ValueRange arguments);

/// Refuses each use of an element that was loaded from unwritten memory, and
/// tells the watcher when each access has been made.
void checkUnwritten(tt::FuncOp kernel);

/// Refuses each hint and each assumption that is false.
void checkPromises(tt::FuncOp kernel);

/// Refuses each use of an element that depends on a division by zero.
void checkDivisions(tt::FuncOp kernel);

} // namespace anytile::checks
