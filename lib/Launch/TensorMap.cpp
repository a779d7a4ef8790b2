#include "Launch/TensorMap.h"

#include "Launch/DeadElements.h"
#include "Transforms/ExprEmitter.h"

#include <numeric>

namespace anytile::cuda {
namespace {

constexpr const char *kNotSums =
    "its address is more than sums and products of scalars";

using Step = HostProgram::Step;
/// Why a load cannot be planned, or null.
using Obstacle = const char *;

/// Takes out of a mask's bound the factors that are 0 or 1, and adds them to
/// `condition`.
Expr withoutConditions(Expr upper, Expr &condition) {
  Expr lhs(upper->operands[0]), rhs(upper->operands[1]);
  if (upper->kind == ExprKind::Min) {
    lhs = withoutConditions(lhs, condition);
    return min(lhs, withoutConditions(rhs, condition));
  }
  if (upper->kind == ExprKind::Mul)
    for (auto [factor, other] : {std::pair(rhs, lhs), {lhs, rhs}})
      if (factor->lowest == 0 && factor->highest == 1 && other->lowest >= 0) {
        condition = condition ? condition & factor : factor;
        return withoutConditions(other, condition);
      }
  return upper;
}

class Planner {
public:
  Planner(tt::LoadOp load, const BlockCopy &unit, AddressAnalysis &analysis,
          Polynomials &polynomials, HostProgram &host)
      : load(load), unit(unit),
        view(analysis, {load.getPtr(), load.getMask(), true}),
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
    for (Expr &upper : view.mask.upper)
      upper = withoutConditions(upper, map.condition);
    for (unsigned axis : {0, 1})
      if (Obstacle obstacle = planAxis(axis, map.axes[axis != map.transposes]))
        return obstacle;
    for (TensorMap::Axis &axis : map.axes)
      if (!axis.extent)
        absorb(axis, &axis == &map.axes.back(), map.axes.front().stride);
    if (Obstacle obstacle = planRest(map))
      return obstacle;
    requireRules(map);
    return nullptr;
  }

  Obstacle runMovable(TensorMap &map) {
    if (Obstacle obstacle = checkShape())
      return obstacle;
    for (const Wrapped &term : view.address.wrapped)
      if (Obstacle obstacle = requireNoWrapInside(term))
        return obstacle;
    std::optional<Polynomial> offset = polynomials.of(view.address.offset);
    if (!offset)
      return kNotSums;
    rest = *offset;
    if (Obstacle obstacle = takeBase(map))
      return obstacle;
    map.transposes = view.runAxis == 0;
    TensorMap::Axis rows, columns;
    if (Obstacle obstacle = planStride(1 - *view.runAxis, rows))
      return obstacle;
    planStride(*view.runAxis, columns);
    rows.extent = Polynomial::of(rows.box);
    columns.extent = Polynomial::of(columns.box);
    bool isAll = true;
    for (const Polynomial &limit : polynomials.limitsOf(
             view.mask.upper[*view.runAxis], columns.box, isAll)) {
      columns.extent = polynomials.knownAtLaunch(limit);
      if (columns.extent->terms.empty() ||
          !mayBeMultiple((limit - *columns.extent) * bytes))
        return "its rows end at a place that only the kernel knows";
      requireMultiple((limit - *columns.extent) * bytes, unit.alignment,
                      misaligned("a row may not end at a multiple of"));
    }
    if (!mayBeMultiple(rest))
      return misaligned("a row may not start at a multiple of");
    requireMultiple(rest, unit.alignment,
                    misaligned("a row may not start at a multiple of"));
    map.axes = {
        {1,
         Polynomial::of(kRewindStride),
         {},
         Polynomial::of(kRewindCoordinate + 1)},
        {1, Polynomial::of(unit.alignment), {}, Polynomial::of(INT32_MAX - 1)},
        rows,
        columns};
    requireRules(map);
    return nullptr;
  }

private:
  /// A copy of a message that lives as long as the IR does.
  Obstacle keep(const Twine &message) {
    return StringAttr::get(load.getContext(), message).data();
  }

  Obstacle misaligned(StringRef problem) {
    return keep(problem + " " + Twine(unit.alignment) + " bytes");
  }

  Obstacle checkShape() {
    if (view.shape.size() != 2 || llvm::is_contained(view.shape, 1))
      return "it is not a matrix";
    if (!view.address.indexed.empty() || !view.runAxis ||
        !view.strides[*view.runAxis].is(bytes) || view.guard.is(0))
      return "it is not a box whose rows are known to be contiguous";
    if (*llvm::max_element(view.shape) > unit.maxBox ||
        view.shape[*view.runAxis] * bytes < unit.alignment)
      return keep("a box has rows of " + Twine(unit.alignment) +
                  " bytes or more, and at most " + Twine(unit.maxBox) +
                  " elements on each axis");
    if (!elementOf(load).isIntOrFloat() || elementOf(load).isInteger(1))
      return "it holds pointers or booleans";
    return view.mask.holes ? "its mask is not one interval on each axis"
                           : nullptr;
  }

  bool isKnown(const Polynomial &polynomial) {
    return polynomials.knownAtLaunch(polynomial) == polynomial;
  }

  /// Whether any arguments could make each term a multiple of the alignment.
  bool mayBeMultiple(const Polynomial &polynomial) {
    return llvm::all_of(polynomial.terms, [&](const auto &term) {
      return term.second % unit.alignment == 0 ||
             llvm::any_of(term.first, [&](unsigned atom) {
               return polynomials[atom].isKnownAtLaunch;
             });
    });
  }

  /// Requires of each term the factors that the host knows.
  void requireMultiple(const Polynomial &polynomial, int64_t of,
                       StringRef otherwise) {
    for (const auto &[atoms, factor] : polynomial.terms) {
      Monomial known = llvm::filter_to_vector<2>(atoms, [&](unsigned atom) {
        return polynomials[atom].isKnownAtLaunch;
      });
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
    if (std::optional<DeadElements> proof = DeadElements::prove(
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
                      "elements that are used may wrap around");
    return nullptr;
  }

  Obstacle requireNoWrapInside(const Wrapped &term) {
    std::optional<Polynomial> start = polynomials.of(term.start),
                              modulus = term.modulus
                                            ? polynomials.of(term.modulus)
                                            : std::nullopt;
    if (term.divides() || !term.step.is(1) || term.axis == view.runAxis ||
        !start || !modulus)
      return "an axis is divided, or wraps in a way that the host cannot "
             "follow";
    for (const Polynomial &number : {*start, *modulus})
      requireMultiple(number, view.shape[term.axis],
                      "elements that are used may wrap around");
    return nullptr;
  }

  Obstacle planStride(unsigned axis, TensorMap::Axis &result) {
    std::optional<Polynomial> stride = polynomials.of(view.strides[axis]);
    if (!stride || !isKnown(*stride) || stride->terms.empty())
      return "its pitch is zero, or differs between programs";
    result = {view.shape[axis], *stride};
    return nullptr;
  }

  Obstacle planAxis(unsigned axis, TensorMap::Axis &result) {
    if (Obstacle obstacle = planStride(axis, result))
      return obstacle;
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
      rest = rest - result.coordinate * result.stride;
    }
    return nullptr;
  }

  /// An axis with no bound takes the moving terms that are multiples of its
  /// stride. A row takes only those with no factor that may be another stride.
  void absorb(TensorMap::Axis &axis, bool isRow, const Polynomial &pitch) {
    auto isPastRow = [&](int64_t elements) {
      return pitch.terms.size() == 1 && pitch.terms.begin()->first.empty() &&
             elements >= pitch.terms.begin()->second / bytes;
    };
    auto isArgument = [&](unsigned atom) {
      return polynomials[atom].isKnownAtLaunch;
    };
    axis.coordinate =
        (rest - polynomials.knownAtLaunch(rest)).quotient(axis.stride);
    std::erase_if(axis.coordinate.terms, [&](const auto &term) {
      return isRow &&
             (isPastRow(term.second) || llvm::any_of(term.first, isArgument));
    });
    rest = rest - axis.coordinate * axis.stride;
  }

  Obstacle takeBase(TensorMap &map) {
    Value pointer = baseOf(rest, polynomials);
    if (!pointer)
      return "its base is not an argument of the kernel";
    if (divisorOf(pointer) < unit.alignment)
      return misaligned("its base is not aligned to");
    map.argument = *argumentOf(pointer);
    rest = rest - polynomials.of(pointer);
    return nullptr;
  }

  Obstacle planRest(TensorMap &map) {
    if (Obstacle obstacle = takeBase(map))
      return obstacle;
    // Moving terms that share their known factors share an axis.
    std::map<Monomial, Polynomial> outer;
    for (const auto &[atoms, factor] : rest.terms) {
      Monomial known, moving;
      for (unsigned number : atoms)
        (polynomials[number].isKnownAtLaunch ? known : moving)
            .push_back(number);
      if (moving.empty())
        map.offset = map.offset + Polynomial::of(factor, known);
      else
        outer[known] = outer[known] + Polynomial::of(factor, moving);
    }
    for (const auto &[known, sum] : outer) {
      int64_t common = 0;
      for (const auto &term : sum.terms)
        common = std::gcd(common, term.second);
      map.axes.insert(map.axes.begin(), {1, Polynomial::of(common, known),
                                         sum.quotient(Polynomial::of(common))});
    }
    return map.axes.size() > unit.maxAxes
               ? keep("it needs more than " + Twine(unit.maxAxes) + " axes")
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
                                   host.constant(unit.alignment)),
                          host.constant(0)),
                 misaligned("its base is not aligned to"));
    // For a box that lies past a bound, TMA touches the tensor's first byte.
    if (map.condition ||
        llvm::any_of(map.axes, [](const auto &axis) { return axis.extent; }))
      host.require(host.add("less", host.constant(-1), host.of(map.offset)),
                   "its tensor may start before its array");
    requireMultiple(map.axes.back().coordinate * bytes, unit.alignment,
                    misaligned("a row may not start at a multiple of"));
    for (const TensorMap::Axis &axis : map.axes) {
      requireWithin(host.of(axis.coordinate), 0, INT32_MAX - axis.box,
                    "a coordinate may be negative, or too large");
      if (axis.extent)
        requireWithin(host.of(*axis.extent), 1, INT32_MAX,
                      "an extent is empty, or too large");
      if (&axis == &map.axes.back())
        continue;
      requireWithin(host.of(axis.stride), 1, unit.strideLimit,
                    "a stride is not positive, or too large");
      requireMultiple(axis.stride, unit.alignment,
                      misaligned("a stride is not a multiple of"));
    }
  }

  tt::LoadOp load;
  const BlockCopy &unit;
  View view;
  int64_t bytes;
  AddressAnalysis &analysis;
  Polynomials &polynomials;
  HostProgram &host;
  /// The bytes of the address that no axis has yet taken.
  Polynomial rest;
};

} // namespace

/// Leaves `host` as it was if the load cannot be planned.
static llvm::Expected<TensorMap>
attempt(HostProgram &host, function_ref<Obstacle(TensorMap &)> plan) {
  TensorMap map{};
  auto mark = host.mark();
  Obstacle obstacle = plan(map);
  if (!obstacle && host.isBlindSince(mark))
    obstacle = "its address, its mask or its loop depends on what only the "
               "kernel knows";
  if (!obstacle)
    return map;
  host.rewind(mark);
  return llvm::createStringError(obstacle);
}

llvm::Expected<TensorMap> TensorMap::plan(tt::LoadOp load,
                                          const BlockCopy &unit,
                                          AddressAnalysis &analysis,
                                          Polynomials &polynomials,
                                          HostProgram &host) {
  return attempt(host, [&](TensorMap &map) {
    return Planner(load, unit, analysis, polynomials, host).run(map);
  });
}

llvm::Expected<TensorMap> TensorMap::planMovable(tt::LoadOp load,
                                                 const BlockCopy &unit,
                                                 AddressAnalysis &analysis,
                                                 Polynomials &polynomials,
                                                 HostProgram &host) {
  return attempt(host, [&](TensorMap &map) {
    return Planner(load, unit, analysis, polynomials, host).runMovable(map);
  });
}

static Step extentOf(const TensorMap::Axis &axis, HostProgram &host) {
  return axis.extent
             ? host.of(*axis.extent)
             : host.add("top",
                        host.of(axis.coordinate + Polynomial::of(axis.box)));
}

void TensorMap::requireDisjointRows(HostProgram &host) const {
  Step rowBytes =
      host.add("mul", extentOf(axes.back(), host), host.of(axes.back().stride));
  host.require(host.add("less", rowBytes,
                        host.add("add", host.of(axes.end()[-2].stride),
                                 host.constant(1))),
               "a row may reach past its pitch");
}

llvm::json::Object TensorMap::describe(HostProgram &host) const {
  SmallVector<Step> extents, strides;
  for (const Axis &axis : axes) {
    extents.push_back(extentOf(axis, host));
    strides.push_back(host.of(axis.stride));
  }
  return llvm::json::Object{{"argument", argument},
                            {"offset", host.of(offset)},
                            {"extents", llvm::json::Array(extents)},
                            {"strides", llvm::json::Array(strides)}};
}

Value emitPolynomial(TileBuilder &b, const Polynomial &polynomial,
                     const Polynomials &polynomials, unsigned bits) {
  Type type = b.getIntegerType(bits);
  Value sum = b.integer(type, 0);
  for (const auto &[atoms, factor] : polynomial.terms) {
    Value product = b.integer(type, factor);
    for (unsigned number : atoms) {
      auto [value, loop, isKnown] = polynomials[number];
      if (loop)
        value = b.createOrFold<arith::DivUIOp>(
            b.createOrFold<arith::SubIOp>(loop.getInductionVar(),
                                          loop.getLowerBound()),
            loop.getStep());
      else if (value.getType().isInteger(1))
        value = b.make<arith::ExtUIOp>(type, value);
      product = b.createOrFold<arith::MulIOp>(b.resize(value, bits), product);
    }
    sum = b.createOrFold<arith::AddIOp>(product, sum);
  }
  return sum;
}

SmallVector<Value>
TensorMap::emitCoordinates(TileBuilder &b,
                           const Polynomials &polynomials) const {
  auto coordinates = llvm::map_to_vector(axes, [&](const Axis &axis) -> Value {
    Value at = emitPolynomial(b, axis.coordinate, polynomials, 32);
    if (!axis.wraps)
      return at;
    return b.make<arith::RemUIOp>(
        at, emitPolynomial(b, *axis.extent, polynomials, 32));
  });
  if (condition) {
    Value &row = coordinates.end()[-2];
    row = b.select(ExprEmitter(b).truth(condition), row,
                   b.integer(row.getType(), -axes.end()[-2].box));
  }
  return coordinates;
}

static bool mayWrite(Operation *op) {
  auto visit = [](Operation *inner) {
    return isa<tt::CallOp>(inner) || (inner->getNumRegions() == 0 &&
                                      hasEffect<MemoryEffects::Write>(inner))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

/// What one arm of a branch writes does not come before the other arm, nor
/// what one program writes before another.
static void addLoadsBeforeAnyWrite(Region &region,
                                   DenseSet<Operation *> &loads) {
  for (Operation &op : region.getOps()) {
    bool writes = mayWrite(&op);
    if (!writes)
      op.walk([&](tt::LoadOp load) { loads.insert(load); });
    else if (isa<scf::IfOp>(op) || op.hasAttr(kIndependentRounds))
      for (Region &arm : op.getRegions())
        addLoadsBeforeAnyWrite(arm, loads);
    if (writes)
      return;
  }
}

DenseSet<Operation *> loadsBeforeAnyWrite(tt::FuncOp kernel) {
  DenseSet<Operation *> loads;
  addLoadsBeforeAnyWrite(kernel.getBody(), loads);
  return loads;
}

} // namespace anytile::cuda
