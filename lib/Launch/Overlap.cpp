#include "Launch/Overlap.h"

namespace anytile::cuda {
namespace {

using Step = HostProgram::Step;

/// The addresses of the first and the last byte.
struct Span {
  Step first;
  Step last;
};

Span spanOf(const TensorMap &map, HostProgram &host) {
  Step first =
      host.add("add", host.add("argument", map.argument), host.of(map.offset));
  Step last = host.add("add", first, host.of(map.axes.back().stride));
  for (const TensorMap::Axis &axis : map.axes) {
    Polynomial end =
        axis.extent.value_or(axis.coordinate + Polynomial::of(axis.box));
    last =
        host.add("add", last, host.of((end - Polynomial::of(1)) * axis.stride));
  }
  return {first, host.add("sub", last, host.constant(1))};
}

/// A masked axis reaches as far as its bound, in which the terms that move from
/// program to program cancel those of the address.
std::optional<Span> spanOf(tt::StoreOp store, AddressAnalysis &analysis,
                           Polynomials &polynomials, HostProgram &host) {
  if (!isTile(store.getPtr()))
    return std::nullopt;
  View view(analysis, *Access::of(store));
  std::optional<Polynomial> first = polynomials.of(view.address.offset);
  Value base = first ? baseOf(*first, polynomials) : Value();
  if (!base || !view.address.isStrided())
    return std::nullopt;
  host.of(view.address.offset);
  host.require(host.of(view.guard), "its index arithmetic may overflow");
  *first = *first - polynomials.of(base);
  Polynomial last =
      *first + Polynomial::of(bytesOf(store.getValue().getType()) - 1);
  for (auto [axis, extent] : llvm::enumerate(view.shape)) {
    std::optional<Polynomial> stride = polynomials.of(view.strides[axis]);
    if (!stride)
      return std::nullopt;
    host.require(host.of(atLeast(view.strides[axis], 0)),
                 "a store's stride may be negative");
    host.of(view.mask.upper[axis]);
    bool isAll = true;
    SmallVector<Polynomial, 1> limits =
        polynomials.limitsOf(view.mask.upper[axis], extent, isAll);
    Polynomial end = limits.empty() ? Polynomial::of(extent) : limits[0];
    last = last + (end - Polynomial::of(1)) * *stride;
  }
  Step address = host.add("argument", *argumentOf(base));
  return Span{host.add("add", address, host.of(*first)),
              host.add("add", address, host.of(last))};
}

} // namespace

bool requireNoOverlap(tt::FuncOp kernel, const TensorMap &map,
                      AddressAnalysis &analysis, Polynomials &polynomials,
                      HostProgram &host) {
  auto mark = host.mark();
  Span read = spanOf(map, host);
  WalkResult walk = kernel.walk([&](tt::StoreOp store) {
    std::optional<Span> written = spanOf(store, analysis, polynomials, host);
    if (!written)
      return WalkResult::interrupt();
    host.require(host.add("max", host.add("less", written->last, read.first),
                          host.add("less", read.last, written->first)),
                 "it may write what it later loads");
    return WalkResult::advance();
  });
  if (!walk.wasInterrupted() && !host.isBlindSince(mark))
    return true;
  host.rewind(mark);
  return false;
}

} // namespace anytile::cuda
