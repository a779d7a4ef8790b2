// A launch's arrays, on a device that cannot reach the host's memory.
//
// Arrays that overlap share one copy, so they still overlap. A copy covers an
// array from its first byte to its last, gaps and all, so strides hold:
//
//   x = zeros((4, 8));  kernel(x[:, :4], x[:, 4:], y)     two copies: x and y
//
// Only the bytes that the kernel changed come back. The gaps of a view may be
// another thread's, and a part of a copy may be read-only on the host.

#pragma once

#include "Runtime/Launch.h"
#include "Runtime/OpenCl/Loader.h"

#include "llvm/Support/MemoryBuffer.h"

namespace anytile::opencl {

/// The extents in order, with those that overlap or touch joined.
std::vector<Extent> joinExtents(llvm::ArrayRef<Extent> extents);

/// Gives `target` each byte of `after` that differs in `before`, and touches no
/// other.
void writeChanges(llvm::ArrayRef<char> before, llvm::ArrayRef<char> after,
                  char *target);

class Copies {
public:
  Copies(cl_context context, cl_command_queue queue,
         llvm::ArrayRef<Extent> arrays);
  Copies(const Copies &) = delete;
  ~Copies();

  /// Notes that the kernel takes this address of the host's. False if it is in
  /// no array.
  bool use(uint64_t address, bool isWritten);
  /// Copies to the device each array that is used.
  llvm::Error upload();
  /// Where an address that is used has been copied to.
  uint64_t onDevice(uint64_t address);
  /// Brings back what the kernel has changed.
  llvm::Error download();

private:
  struct Copy {
    Extent host;
    bool isUsed = false, isWritten = false;
    void *allocation = nullptr;
    /// Where `host.begin` is in the allocation.
    char *first = nullptr;
    /// What was uploaded, if it may be written.
    std::unique_ptr<llvm::WritableMemoryBuffer> before;
  };

  llvm::Error upload(Copy &copy);
  llvm::Error download(const Copy &copy);
  Copy *find(uint64_t address);
  llvm::Error transfer(void *to, const void *from, size_t bytes);

  cl_context context;
  cl_command_queue queue;
  std::vector<Copy> copies;
};

} // namespace anytile::opencl
