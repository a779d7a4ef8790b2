// Finds the accesses that Triton would make wider if it knew more of its
// arguments. It notices only multiples of 16, so with a pitch of 72 it loads
// halves one at a time, where a multiple of 8 allows 16 bytes.

#include "Analysis/Polynomial.h"
#include "Analysis/View.h"
#include "Target/Triton/Cuda.h"

#include <set>

namespace anytile::cuda {

/// The numbers of bytes that must all be multiples of the width of an access.
static std::optional<SmallVector<Polynomial>>
distancesOf(const View &view, Polynomials &polynomials, int64_t bytes) {
  const Form &form = view.address;
  unsigned run = *view.runAxis;
  SmallVector<Expr> distances = {form.offset};
  for (auto [axis, stride] : llvm::enumerate(form.strides))
    if (axis != run)
      distances.push_back(stride);
  for (const Indexed &term : form.indexed)
    distances.push_back(term.scale);
  for (const Wrapped &term : form.wrapped) {
    if (term.axis == run)
      distances.append({term.start * bytes, term.period() * bytes});
    if (term.axis != run || term.divides())
      distances.push_back(term.scale);
  }
  SmallVector<Polynomial> all;
  for (Expr distance : distances) {
    std::optional<Polynomial> polynomial = polynomials.of(distance);
    if (!polynomial)
      return std::nullopt;
    all.push_back(*polynomial);
  }
  bool isAll = true;
  for (const Polynomial &limit :
       polynomials.limitsOf(view.mask.upper[run], view.shape[run], isAll))
    all.push_back(limit * bytes);
  return all;
}

llvm::json::Array findNarrowAccesses(ModuleOp module, const Device &device) {
  int64_t widest = device.vectorBytes;
  AddressAnalysis analysis(module);
  Polynomials polynomials;
  // What is known to divide a term, and its arguments of which nothing is
  // known.
  using Term = std::pair<int64_t, std::vector<unsigned>>;
  std::set<std::pair<int64_t, std::set<Term>>> found;
  module.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    if (!access || !access->isContiguous)
      return;
    View view(analysis, *access);
    int64_t bytes = bytesOf(pointeeOf(elementOf(access->pointers)));
    if (!view.runAxis || !view.strides[*view.runAxis].is(bytes))
      return;
    std::set<Term> terms;
    int64_t best = widest;
    for (const Polynomial &distance : distancesOf(view, polynomials, bytes)
                                          .value_or(SmallVector<Polynomial>()))
      for (const auto &[atoms, factor] : distance.terms) {
        Term term{std::min(factor & -factor, widest), {}};
        for (unsigned atom : atoms)
          if (std::optional<unsigned> number =
                  argumentOf(polynomials[atom].value)) {
            int64_t divisor = divisorOf(polynomials[atom].value);
            term.first = std::min(term.first * divisor, widest);
            if (divisor == 1)
              term.second.push_back(*number);
          }
        if (term.second.empty())
          best = std::min(best, term.first);
        if (term.first < widest)
          terms.insert(term);
      }
    if (best > bytes && !terms.empty())
      found.emplace(bytes, terms);
  });
  llvm::json::Array accesses;
  for (const auto &[bytes, terms] : found) {
    llvm::json::Array products;
    for (const auto &[known, arguments] : terms)
      products.push_back(
          llvm::json::Array{known, llvm::json::Array(arguments)});
    accesses.push_back(llvm::json::Array{bytes, std::move(products)});
  }
  return accesses;
}

} // namespace anytile::cuda
