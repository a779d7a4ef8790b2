// Which addresses this process may touch without a crash.

#pragma once

#include <cstdint>

namespace anytile::checking {

/// Whether so many bytes can be read, or written too. It answers from a list of
/// the mappings that is no older than the last call of `forgetMappings`.
bool isMapped(uint64_t address, uint64_t bytes, bool forWriting);

void forgetMappings();

} // namespace anytile::checking
