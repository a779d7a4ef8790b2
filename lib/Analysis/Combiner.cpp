#include "Analysis/Combiner.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace anytile {

bool isStraightLine(Region &region) {
  return region.hasOneBlock() &&
         llvm::all_of(region.front().without_terminator(), [](Operation &op) {
           return (isElementwise(&op) || isa<arith::ConstantOp>(op)) &&
                  isMemoryEffectFree(&op) && !isa<tt::InlineAsmOp>(op) &&
                  op.getNumResults() == 1 && !isTile(op.getResult(0));
         });
}

bool toleratesJunk(Region &region) {
  return isStraightLine(region) &&
         llvm::none_of(region.front(),
                       [](Operation &op) { return isIntegerDivision(&op); });
}

namespace {

/// Runs a combiner on symbols, given how each left argument compares with its
/// right one. Terms are numbers, and equal numbers are equal values.
class SymbolicRun {
public:
  SymbolicRun(Block &body, ArrayRef<int> orders) : body(body), orders(orders) {}

  SmallVector<int> results(bool swapped) {
    int count = static_cast<int>(orders.size());
    for (auto [index, argument] : llvm::enumerate(body.getArguments())) {
      int operand = static_cast<int>(index) % count;
      bool isRight =
          (static_cast<int>(index) >= count) != swapped && orders[operand] != 0;
      terms[argument] = kFirstArgument + 2 * operand + isRight;
    }
    for (Operation &op : body.without_terminator())
      terms[op.getResult(0)] = evaluate(&op);
    return termsOf(body.getTerminator());
  }

private:
  /// Terms 0 and 1 are false and true.
  static constexpr int kFirstArgument = 2;

  SmallVector<int> termsOf(Operation *op) {
    return llvm::map_to_vector(op->getOperands(), [&](Value value) {
      return terms.contains(value) ? terms[value]
                                   : intern(value.getAsOpaquePointer(), {});
    });
  }

  int intern(const void *head, const SmallVector<int> &operands) {
    int fresh =
        kFirstArgument + static_cast<int>(2 * orders.size() + table.size());
    return table.try_emplace({head, operands}, fresh).first->second;
  }

  /// Decides a comparison between the two sides of one operand. Only the signed
  /// order is enumerated, so an unsigned test stays a symbol.
  std::optional<bool> decide(Operation *op, int lhs, int rhs) const {
    size_t operand = (lhs - kFirstArgument) / 2;
    if (lhs < kFirstArgument || operand >= orders.size() || lhs / 2 != rhs / 2)
      return std::nullopt;
    int order = (rhs - lhs) * orders[operand];
    if (auto compare = dyn_cast<arith::CmpFOp>(op))
      return arith::applyCmpPredicate(compare.getPredicate(),
                                      APFloat(static_cast<double>(order)),
                                      APFloat(0.0));
    auto compare = dyn_cast<arith::CmpIOp>(op);
    if (!compare || compare.getPredicate() >= arith::CmpIPredicate::ult)
      return std::nullopt;
    return arith::applyCmpPredicate(compare.getPredicate(),
                                    APInt(8, order, true), APInt(8, 0));
  }

  int evaluate(Operation *op) {
    SmallVector<int> in = termsOf(op);
    if (isa<arith::SelectOp>(op) && (in[0] < kFirstArgument || in[1] == in[2]))
      return in[0] ? in[1] : in[2];
    if (in.size() == 2) {
      if (std::optional<bool> truth = decide(op, in[0], in[1]))
        return *truth;
      if (op->hasTrait<OpTrait::IsCommutative>())
        llvm::sort(in);
      if (isa<arith::AndIOp, arith::OrIOp>(op) && in[0] < kFirstArgument)
        return in[0] == isa<arith::OrIOp>(op) ? in[0] : in[1];
    }
    return intern(op, in);
  }

  Block &body;
  ArrayRef<int> orders;
  DenseMap<Value, int> terms;
  std::map<std::pair<const void *, SmallVector<int>>, int> table;
};

} // namespace

bool isCommutative(Region &combiner) {
  constexpr unsigned kMaxOperands = 5;
  SmallVector<int> orders(combiner.getNumArguments() / 2, -1);
  if (!isStraightLine(combiner) || orders.size() > kMaxOperands)
    return false;
  for (;;) {
    SymbolicRun run(combiner.front(), orders);
    if (run.results(false) != run.results(true))
      return false;
    int *digit = orders.begin();
    for (; digit != orders.end() && *digit == 1; ++digit)
      *digit = -1;
    if (digit == orders.end())
      return true;
    ++*digit;
  }
}

TypedAttr identityOf(Region &combiner) {
  Block &body = combiner.front();
  Operation *op = &body.front();
  if (body.getNumArguments() != 2 ||
      op->getNextNode() != body.getTerminator() ||
      !llvm::equal(body.getTerminator()->getOperands(), op->getResults()) ||
      op->getNumOperands() != 2 ||
      !std::ranges::is_permutation(
          llvm::to_vector_of<Value>(op->getOperands()),
          llvm::to_vector_of<Value>(body.getArguments())))
    return {};
  Type type = op->getResult(0).getType();
  unsigned bits = bitsOf(type);
  if (isa<FloatType>(type) && bits == 8)
    return {};
  auto integer = [&](const APInt &value) -> TypedAttr {
    return IntegerAttr::get(type, value);
  };
  auto real = [&](double value) -> TypedAttr {
    return FloatAttr::get(type, value);
  };
  return llvm::TypeSwitch<Operation *, TypedAttr>(op)
      .Case<arith::AddIOp, arith::OrIOp, arith::XOrIOp, arith::MaxUIOp>(
          [&](auto) { return integer(APInt::getZero(bits)); })
      .Case<arith::AndIOp, arith::MinUIOp>(
          [&](auto) { return integer(APInt::getAllOnes(bits)); })
      .Case([&](arith::MulIOp) { return integer(APInt(bits, 1)); })
      .Case([&](arith::MaxSIOp) {
        return integer(APInt::getSignedMinValue(bits));
      })
      .Case([&](arith::MinSIOp) {
        return integer(APInt::getSignedMaxValue(bits));
      })
      // Adding +0 would turn a sum of negative zeros positive.
      .Case([&](arith::AddFOp) { return real(-0.0); })
      .Case([&](arith::MulFOp) { return real(1); })
      .Case([&](arith::MaximumFOp) { return real(-HUGE_VAL); })
      .Case([&](arith::MinimumFOp) { return real(HUGE_VAL); })
      // An infinity would win over a row of NaNs.
      .Case<arith::MaxNumFOp, arith::MinNumFOp>(
          [&](auto) { return real(std::nan("")); })
      .Default(TypedAttr());
}

} // namespace anytile
