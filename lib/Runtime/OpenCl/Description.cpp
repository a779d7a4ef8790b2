#include "Runtime/OpenCl/Description.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace anytile::opencl {

/// What the Xe target assumes.
constexpr size_t kLanes = 16;
constexpr uint64_t kLocalBytes = 64 << 10;

static bool hasWord(llvm::StringRef words, llvm::StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

bool Description::has(llvm::StringRef extension) const {
  return hasWord(extensions, extension);
}

std::string Description::problem() const {
  std::vector<llvm::StringRef> lacks;
  if (!hasWord(spirvVersions, "SPIR-V_1.3"))
    lacks.emplace_back("SPIR-V 1.3");
  if (!llvm::is_contained(subGroupSizes, kLanes))
    lacks.emplace_back("sub-groups of 16");
  for (const char *extension :
       {"cl_khr_subgroup_shuffle", "cl_khr_fp16", "cl_khr_int64_base_atomics",
        "cl_khr_int64_extended_atomics"})
    if (!has(extension))
      lacks.emplace_back(extension);
  if (!hasVirtualMemory)
    lacks.emplace_back("shared virtual memory");
  if (localBytes < kLocalBytes)
    lacks.emplace_back("64 KiB of local memory");
  return lacks.empty() ? "" : "it lacks " + llvm::join(lacks, ", ");
}

bool Description::hasBlockIo() const {
  return has("cl_intel_subgroup_2d_block_io");
}

/// The extension's functions are for a device's smallest sub-group. On an Arc
/// of the A series that has 8 lanes, and they take other operands.
bool Description::hasDpas() const {
  return has("cl_intel_subgroup_matrix_multiply_accumulate") &&
         llvm::all_of(subGroupSizes,
                      [](size_t size) { return size >= kLanes; });
}

bool Description::hasTf32() const {
  return hasDpas() && has("cl_intel_subgroup_matrix_multiply_accumulate_tf32");
}

bool Description::hasDoubles() const { return has("cl_khr_fp64"); }

bool Description::hasFloatAtomics() const {
  return addsSingles && (addsDoubles || !hasDoubles());
}

} // namespace anytile::opencl
