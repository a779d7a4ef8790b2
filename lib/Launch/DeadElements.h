// Proves that some elements of a tile never reach memory.
//
// A matmul loads its rows at `(m + i) % M`, and stores them under `m + i < M`.
// The rows that wrapped go only to rows that are not stored, so they may as
// well be the zeros that TMA gives.

#pragma once

#include "Analysis/AddressAnalysis.h"
#include "Analysis/Polynomial.h"

namespace anytile::cuda {

/// For the elements from `limit` on along `axis`: the formulas that must be
/// true for the proof to hold, and those that must merely not overflow. Nothing
/// if there is no proof.
struct DeadElements {
  SmallVector<Expr> guards;
  SmallVector<Expr> bounds;

  static std::optional<DeadElements> prove(Value tile, unsigned axis,
                                           const Polynomial &limit,
                                           AddressAnalysis &analysis,
                                           Polynomials &polynomials);
};

} // namespace anytile::cuda
