#include "Target/Cuda/TensorMap.h"

#include "Target/Cuda/Cuda.h"
#include "Target/Cuda/DeadLanes.h"

#include <numeric>

namespace anytile::cuda {
namespace {

constexpr int64_t kAlignment = 16, kMaxBox = 256, kMaxStride = int64_t{1} << 40;
constexpr size_t kMaxAxes = 5;
constexpr const char *kNotSums =
    "its address is more than sums and products of scalars";

using Step = HostProgram::Step;
/// Why a load cannot be planned, or null.
using Obstacle = const char *;

class Planner {
public:
  Planner(tt::LoadOp load, AddressAnalysis &analysis, Polynomials &polynomials,
          HostProgram &host)
      : load(load), view(analysis, {load.getPtr(), load.getMask(), true}),
        bytes(bytesOf(load.getType())), analysis(analysis),
        polynomials(polynomials), host(host) {}

  Obstacle run(TensorMap &map) {
    if (Obstacle obstacle = checkShape())
      return obstacle;
    std::optional<Polynomial> offset = polynomials.of(view.address.offset);
    if (!offset)
      return kNotSums;
    rest = *offset;
    host.of(view.address.offset);
    host.require(host.of(view.guard), "its index arithmetic may overflow");
    map.transposes = view.runAxis == 0;
    map.axes.resize(2);
    for (unsigned axis : {0, 1})
      if (Obstacle obstacle = planAxis(axis, map.axes[axis != map.transposes]))
        return obstacle;
    for (TensorMap::Axis &axis : map.axes)
      if (!axis.extent)
        absorb(axis, &axis == &map.axes.back());
    if (Obstacle obstacle = planRest(map))
      return obstacle;
    requireRules(map);
    return nullptr;
  }

private:
  Obstacle checkShape() {
    if (view.shape.size() != 2 || llvm::is_contained(view.shape, 1))
      return "it is not a matrix";
    if (!view.address.indexed.empty() || !view.runAxis ||
        !view.strides[*view.runAxis].is(bytes) || view.guard.is(0))
      return "it is not a box whose rows are known to be contiguous";
    if (*llvm::max_element(view.shape) > kMaxBox ||
        view.shape[*view.runAxis] * bytes < kAlignment)
      return "a box has rows of 16 bytes or more, and at most 256 lanes on "
             "each axis";
    if (!elementOf(load).isIntOrFloat() || elementOf(load).isInteger(1))
      return "it holds pointers or booleans";
    return view.mask.holes ? "its mask is not one interval on each axis"
                           : nullptr;
  }

  bool isKnown(const Polynomial &polynomial) {
    return polynomials.knownAtLaunch(polynomial) == polynomial;
  }

  /// Requires of each term the factors that the host knows.
  void requireMultiple(const Polynomial &polynomial, int64_t of,
                       StringRef otherwise) {
    for (const auto &[atoms, factor] : polynomial.terms) {
      Monomial known = llvm::filter_to_vector<2>(
          atoms, [&](unsigned it) { return polynomials[it].isKnownAtLaunch; });
      if (factor % of != 0)
        host.require(
            host.add("equal",
                     host.add("rem", host.of(Polynomial::of(factor, known)),
                              host.constant(of)),
                     host.constant(0)),
            otherwise);
    }
  }

  Obstacle planWrap(unsigned axis, const Wrapped &term,
                    ArrayRef<Polynomial> limits, TensorMap::Axis &result) {
    std::optional<Polynomial> start = polynomials.of(term.start),
                              modulus = term.modulus
                                            ? polynomials.of(term.modulus)
                                            : std::nullopt;
    if (term.divides() || !term.step.is(1) ||
        !view.address.strides[axis].is(0) || !start || !modulus ||
        !isKnown(*modulus))
      return "an axis is divided, or wraps in a way that the host cannot "
             "follow";
    host.of(term.start);
    host.of(term.modulus);
    result.coordinate = *start;
    result.extent = *modulus;
    if (!limits.empty())
      return limits[0] == *modulus - *start
                 ? nullptr
                 : "an axis wraps at one bound and is masked at another";
    if (std::optional<DeadLanes> proof = DeadLanes::prove(
            load, axis, *modulus - *start, analysis, polynomials)) {
      for (Expr guard : proof->guards)
        host.require(host.of(guard), "its index arithmetic may overflow");
      for (Expr bound : proof->bounds)
        host.of(bound);
      return nullptr;
    }
    result.wraps = true;
    for (const Polynomial &number : {*start, *modulus})
      requireMultiple(number, result.box,
                      "lanes that are used may wrap around");
    return nullptr;
  }

  Obstacle planAxis(unsigned axis, TensorMap::Axis &result) {
    std::optional<Polynomial> stride = polynomials.of(view.strides[axis]);
    if (!stride || !isKnown(*stride) || stride->terms.empty())
      return "its pitch is zero, or differs between programs";
    result = {view.shape[axis], *stride};
    bool isAll = true;
    SmallVector<Polynomial, 1> limits =
        polynomials.limitsOf(view.mask.upper[axis], result.box, isAll);
    if (!isAll || limits.size() > 1)
      return "an axis is masked by more than one bound";
    host.of(view.strides[axis]);
    host.of(view.mask.upper[axis]);
    host.require(host.of(equal(view.mask.lower[axis], 0)),
                 "its mask may cut the start of an axis");
    auto wraps =
        llvm::filter_to_vector(view.address.wrapped, [&](const Wrapped &term) {
          return term.axis == axis;
        });
    if (wraps.size() > 1)
      return "an axis wraps more than once";
    if (!wraps.empty())
      return planWrap(axis, wraps[0], limits, result);
    if (!limits.empty()) {
      result.extent = polynomials.knownAtLaunch(limits[0]);
      result.coordinate = *result.extent - limits[0];
      rest = rest - result.coordinate * *stride;
    }
    return nullptr;
  }

  /// An axis with no bound takes the moving terms that are multiples of its
  /// stride. A row takes only those with no factor that may be another stride.
  void absorb(TensorMap::Axis &axis, bool isRow) {
    axis.coordinate =
        (rest - polynomials.knownAtLaunch(rest)).quotient(axis.stride);
    std::erase_if(axis.coordinate.terms, [&](const auto &term) {
      return isRow && llvm::any_of(term.first, [&](unsigned it) {
               return polynomials[it].isKnownAtLaunch;
             });
    });
    rest = rest - axis.coordinate * axis.stride;
  }

  Obstacle planRest(TensorMap &map) {
    // Moving terms that share their known factors share an axis.
    std::map<Monomial, Polynomial> outer;
    std::optional<unsigned> base;
    for (const auto &[atoms, factor] : rest.terms) {
      Monomial known, moving;
      for (unsigned number : atoms)
        (polynomials[number].isKnownAtLaunch ? known : moving)
            .push_back(number);
      auto isPointer = [&](unsigned it) {
        return polynomials[it].value &&
               isa<tt::PointerType>(polynomials[it].value.getType());
      };
      if (llvm::any_of(atoms, isPointer)) {
        Value pointer = polynomials[atoms[0]].value;
        if (base || atoms.size() > 1 || factor != 1 || !argumentOf(pointer))
          return "its base is not an argument of the kernel";
        if (divisorOf(pointer) < kAlignment)
          return "its base is not aligned to 16 bytes";
        base = argumentOf(pointer);
      } else if (moving.empty()) {
        map.offset = map.offset + Polynomial::of(factor, known);
      } else {
        outer[known] = outer[known] + Polynomial::of(factor, moving);
      }
    }
    if (!base)
      return "its base is not an argument of the kernel";
    map.argument = *base;
    for (const auto &[known, sum] : outer) {
      int64_t common = 0;
      for (const auto &term : sum.terms)
        common = std::gcd(common, term.second);
      map.axes.insert(map.axes.begin(), {1, Polynomial::of(common, known),
                                         sum.quotient(Polynomial::of(common))});
    }
    return map.axes.size() > kMaxAxes ? "it needs more than five axes"
                                      : nullptr;
  }

  void requireRules(const TensorMap &map) {
    auto requireWithin = [&](Step value, int64_t lowest, int64_t limit,
                             StringRef otherwise) {
      host.require(host.add("less", host.constant(lowest - 1), value),
                   otherwise);
      host.require(host.add("less", value, host.constant(limit)), otherwise);
    };
    host.require(host.add("equal",
                          host.add("rem", host.of(map.offset),
                                   host.constant(kAlignment)),
                          host.constant(0)),
                 "its base is not aligned to 16 bytes");
    requireMultiple(map.axes.back().coordinate * bytes, kAlignment,
                    "a row may not start at a multiple of 16 bytes");
    for (const TensorMap::Axis &axis : map.axes) {
      requireWithin(host.of(axis.coordinate), 0, INT32_MAX - axis.box,
                    "a coordinate may be negative, or too large");
      if (axis.extent)
        requireWithin(host.of(*axis.extent), 1, INT32_MAX,
                      "an extent is empty, or too large");
      if (&axis == &map.axes.back())
        continue;
      requireWithin(host.of(axis.stride), 1, kMaxStride,
                    "a stride is not positive, or too large");
      requireMultiple(axis.stride, kAlignment,
                      "a stride is not a multiple of 16 bytes");
    }
  }

  tt::LoadOp load;
  View view;
  int64_t bytes;
  AddressAnalysis &analysis;
  Polynomials &polynomials;
  HostProgram &host;
  /// The bytes of the address that no axis has yet taken.
  Polynomial rest;
};

} // namespace

llvm::Expected<TensorMap> TensorMap::plan(tt::LoadOp load,
                                          AddressAnalysis &analysis,
                                          Polynomials &polynomials,
                                          HostProgram &host) {
  TensorMap map{};
  auto mark = host.mark();
  if (Obstacle obstacle = Planner(load, analysis, polynomials, host).run(map)) {
    host.rewind(mark);
    return llvm::createStringError(obstacle);
  }
  return map;
}

llvm::json::Object TensorMap::describe(HostProgram &host) const {
  SmallVector<Step> extents, strides;
  for (const Axis &axis : axes) {
    extents.push_back(axis.extent
                          ? host.of(*axis.extent)
                          : host.add("top", host.of(axis.coordinate +
                                                    Polynomial::of(axis.box))));
    strides.push_back(host.of(axis.stride));
  }
  Step rowBytes = host.add("mul", extents.back(), strides.back());
  host.require(host.add("less", rowBytes,
                        host.add("add", strides.end()[-2], host.constant(1))),
               "a row may reach past its pitch");
  return llvm::json::Object{{"argument", argument},
                            {"offset", host.of(offset)},
                            {"extents", llvm::json::Array(extents)},
                            {"strides", llvm::json::Array(strides)}};
}

} // namespace anytile::cuda
