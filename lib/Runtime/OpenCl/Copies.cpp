#include "Runtime/OpenCl/Copies.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace anytile::opencl {

/// A copy keeps its address modulo this, and is padded to it at both ends. A
/// kernel may assume an alignment, a surface starts on 64 bytes, and a narrow
/// atomic takes the word around its element.
constexpr uint64_t kAlignment = 64;

std::vector<Extent> joinExtents(llvm::ArrayRef<Extent> extents) {
  std::vector<Extent> sorted(extents), joined;
  std::ranges::sort(sorted, {}, &Extent::begin);
  for (const Extent &extent : sorted) {
    if (!joined.empty() && extent.begin <= joined.back().end)
      joined.back().end = std::max(joined.back().end, extent.end);
    else
      joined.push_back(extent);
  }
  return joined;
}

void writeChanges(llvm::ArrayRef<char> before, llvm::ArrayRef<char> after,
                  char *target) {
  constexpr size_t kBlock = 256;
  for (size_t first = 0; first < after.size(); first += kBlock) {
    size_t end = std::min(first + kBlock, after.size());
    if (std::memcmp(&before[first], &after[first], end - first) == 0)
      continue;
    for (size_t at = first; at < end; ++at)
      if (before[at] != after[at])
        target[at] = after[at];
  }
}

Copies::Copies(cl_context context, cl_command_queue queue,
               llvm::ArrayRef<Extent> arrays)
    : context(context), queue(queue) {
  for (const Extent &extent : joinExtents(arrays))
    copies.push_back({extent});
}

Copies::~Copies() {
  for (const Copy &copy : copies)
    if (copy.allocation)
      api().clSVMFree(context, copy.allocation);
}

/// The address of an empty array is its end too.
Copies::Copy *Copies::find(uint64_t address) {
  auto found = llvm::find_if(copies, [&](const Copy &copy) {
    return copy.host.begin <= address && address <= copy.host.end;
  });
  return found == copies.end() ? nullptr : &*found;
}

bool Copies::use(uint64_t address, bool isWritten) {
  Copy *copy = find(address);
  if (!copy || copy->host == kEverywhere)
    return false;
  copy->isUsed = true;
  copy->isWritten |= isWritten;
  return true;
}

uint64_t Copies::onDevice(uint64_t address) {
  const Copy &copy = *find(address);
  return reinterpret_cast<uint64_t>(copy.first) + (address - copy.host.begin);
}

llvm::Error Copies::transfer(void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return llvm::Error::success();
  return check(api().clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, bytes, 0,
                                        nullptr, nullptr),
               "clEnqueueSVMMemcpy");
}

static llvm::Error noRoom(const char *where, uint64_t bytes) {
  return llvm::createStringError(
      llvm::Twine("error: the ") + where +
      " has no room for a copy of an array that spans " + llvm::Twine(bytes) +
      " bytes");
}

llvm::Error Copies::upload(Copy &copy) {
  uint64_t bytes = copy.host.end - copy.host.begin,
           skew = copy.host.begin % kAlignment;
  copy.allocation =
      api().clSVMAlloc(context, CL_MEM_READ_WRITE,
                       llvm::alignTo(skew + bytes + 1, kAlignment), kAlignment);
  if (!copy.allocation)
    return noRoom("OpenCL device", bytes);
  copy.first = static_cast<char *>(copy.allocation) + skew;
  const char *source = reinterpret_cast<const char *>(copy.host.begin);
  if (copy.isWritten) {
    copy.before = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes);
    if (!copy.before)
      return noRoom("host", bytes);
    std::memcpy(copy.before->getBufferStart(), source, bytes);
    source = copy.before->getBufferStart();
  }
  return transfer(copy.first, source, bytes);
}

llvm::Error Copies::download(const Copy &copy) {
  constexpr size_t kPartBytes = 16 << 20;
  llvm::ArrayRef<char> before = copy.before->getBuffer();
  std::vector<char> after;
  for (size_t at = 0; at < before.size(); at += kPartBytes) {
    after.resize(std::min(kPartBytes, before.size() - at));
    if (llvm::Error error =
            transfer(after.data(), copy.first + at, after.size()))
      return error;
    writeChanges(before.slice(at, after.size()), after,
                 reinterpret_cast<char *>(copy.host.begin + at));
  }
  return llvm::Error::success();
}

llvm::Error Copies::upload() {
  for (Copy &copy : copies)
    if (copy.isUsed)
      if (llvm::Error error = upload(copy))
        return error;
  return llvm::Error::success();
}

llvm::Error Copies::download() {
  for (const Copy &copy : copies)
    if (copy.isWritten)
      if (llvm::Error error = download(copy))
        return error;
  return llvm::Error::success();
}

} // namespace anytile::opencl
