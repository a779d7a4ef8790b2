// From the text of Hopper's thread code to the emulator that runs it.

#pragma once

#include "Driver/Driver.h"

namespace anytile {

/// The interface has every parameter of the thread code. A tensor map counts as
/// an i64, which is the address of the emulator's form of it.
llvm::Expected<ReferenceKernel> emulateHopper(Source threadCode, uint64_t seed);

} // namespace anytile
