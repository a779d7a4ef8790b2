// A load as a box of a tensor that the host can describe to TMA.
//
// Each axis of the tensor has a stride and an extent that the arguments decide,
// and a coordinate that the kernel computes. TMA reads zero past an extent, so
// the extent of a masked axis is the mask's bound. An axis with no mask reaches
// as far as any program reads. What is left of the address, such as the offset
// of a batch, becomes outer axes on which the box is 1 wide.

#pragma once

#include "Analysis/View.h"
#include "Device/Device.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Launch/HostProgram.h"

namespace anytile::cuda {

/// The outermost axis of a movable box leads backwards, although strides are
/// positive: addresses wrap at 2^64, so this coordinate times this stride is
/// minus `kRewindBytes`.
constexpr int64_t kRewindCoordinate = int64_t{1} << 26,
                  kRewindStride = (int64_t{1} << 38) - 16,
                  kRewindBytes = 16 * kRewindCoordinate;

struct TensorMap {
  struct Axis {
    int64_t box;
    /// In bytes.
    Polynomial stride;
    Polynomial coordinate;
    /// If not set, the extent is just past the last coordinate that is read.
    std::optional<Polynomial> extent;
    /// The coordinate is taken modulo the extent, which the box divides.
    bool wraps = false;
  };

  unsigned argument;
  /// From the argument to the tensor, in bytes.
  Polynomial offset;
  /// Outermost first.
  SmallVector<Axis> axes;
  /// Whether the box is the tile with its two axes swapped.
  bool transposes;
  /// If set, the mask has a part that is the same for all elements, such as the
  /// bound of a batch. Where it is false, the box lies before the tensor.
  Expr condition;

  /// Adds to `host` all that must hold at a launch. The error says what never
  /// can.
  static llvm::Expected<TensorMap> plan(tt::LoadOp load, const BlockCopy &unit,
                                        AddressAnalysis &analysis,
                                        Polynomials &polynomials,
                                        HostProgram &host);
  /// For a box whose place and rows only the kernel knows. See `MovableBox`.
  static llvm::Expected<TensorMap>
  planMovable(tt::LoadOp load, const BlockCopy &unit, AddressAnalysis &analysis,
              Polynomials &polynomials, HostProgram &host);
  /// The steps that give its offset, extents and strides.
  llvm::json::Object describe(HostProgram &host) const;
  /// The extent of an unmasked row is only a bound, and may exceed its pitch.
  void requireDisjointRows(HostProgram &host) const;
  /// Where its box starts, as an i32 for each axis.
  SmallVector<Value> emitCoordinates(TileBuilder &b,
                                     const Polynomials &polynomials) const;
};

/// A polynomial's value in the kernel, modulo 2^bits.
Value emitPolynomial(TileBuilder &b, const Polynomial &polynomial,
                     const Polynomials &polynomials, unsigned bits);

/// No fence separates a write through pointers from a read by TMA, so only the
/// loads that nothing can have written for are safe.
DenseSet<Operation *> loadsBeforeAnyWrite(tt::FuncOp kernel);

} // namespace anytile::cuda
