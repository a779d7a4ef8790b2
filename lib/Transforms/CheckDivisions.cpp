// The checked mode's test for division by zero. Divisions are numbered by their
// place in the source, so the copies that unrolling makes share a number.

#include "Transforms/Blame.h"
#include "Transforms/Checks.h"

namespace anytile::checks {
namespace {

using Predicate = arith::CmpIPredicate;

struct Divisions : Culprits {
  int numberOf(Operation *op) override {
    if (!isIntegerDivision(op) ||
        uniformInteger(op->getOperand(1)).value_or(0) != 0)
      return 0;
    auto [entry, isNew] = numbers.try_emplace(op->getLoc(), places.size() + 1);
    if (isNew)
      places.push_back(op->getLoc());
    return entry->second;
  }

  Value blame(TileBuilder &b, Operation *op, Value inherited) override {
    Type type = withElement(op->getResult(0).getType(), b.getI32Type());
    Value isZero = b.compare(Predicate::eq, op->getOperand(1), 0);
    Value own = b.select(isZero, b.integer(type, numberOf(op)), b.zero(type));
    // A divisor that is zero by an earlier fault is not to blame.
    return inherited ? b.select(b.compare(Predicate::eq, inherited, 0), own,
                                inherited)
                     : own;
  }

  void checkUse(TileBuilder &b, Value blame, Value mask,
                ArrayRef<int> suspects) override {
    for (int number : suspects) {
      b.setLoc(places[number - 1]);
      refuse(b, b.both(mask, b.compare(Predicate::eq, blame, number)),
             "division by zero");
    }
  }

  DenseMap<Location, int> numbers;
  SmallVector<Location> places;
};

} // namespace

void checkDivisions(tt::FuncOp kernel) {
  Divisions divisions;
  trackBlame(kernel, divisions);
}

} // namespace anytile::checks
