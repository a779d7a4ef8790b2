#include "Launch/HostProgram.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace anytile::cuda {

using Step = HostProgram::Step;

Step HostProgram::add(StringRef op, int64_t first, int64_t second,
                      int64_t third) {
  auto [entry, isNew] =
      numbers.try_emplace({op, first, second, third}, steps.size());
  if (isNew)
    steps.push_back(entry->first);
  return entry->second;
}

Step HostProgram::countPrograms() {
  Step count = constant(1);
  for (int axis : {0, 1, 2})
    count = add("mul", count, add("programs", axis));
  return count;
}

void HostProgram::require(Step truth, StringRef otherwise) {
  requirements.emplace_back(truth, otherwise);
}

void HostProgram::rewind(std::pair<size_t, size_t> mark) {
  steps.truncate(mark.first);
  requirements.truncate(mark.second);
  auto isGone = [&](const auto &entry) {
    return entry.second >= std::ssize(steps);
  };
  std::erase_if(numbers, isGone);
  std::erase_if(known, isGone);
}

bool HostProgram::isBlindSince(std::pair<size_t, size_t> mark) const {
  return llvm::any_of(llvm::drop_begin(steps, mark.first), [](Entry step) {
    return std::get<0>(step) == "any" && std::get<1>(step) > 1;
  });
}

Step HostProgram::rounds(scf::ForOp loop) {
  // The counter's own last step must not overflow either.
  Step end = of(loop.getUpperBound()), step = of(loop.getStep());
  add("fit", add("add", end, step), bitsOf(loop.getStep().getType()));
  return add("rounds", add("sub", end, of(loop.getLowerBound())), step);
}

Step HostProgram::derive(Value scalar) {
  unsigned bits = bitsOf(scalar.getType());
  auto anything = [&] { return add("any", bits); };
  if (std::optional<int64_t> number = uniformInteger(scalar))
    return constant(bits == 1 ? *number & 1 : *number);
  if (bits == 1 || isa<FloatType>(scalar.getType()) || isTile(scalar))
    return anything();
  // No rule depends on where an array lies, beyond the alignment that Triton
  // has noted.
  constexpr int64_t kNominalAddress = int64_t{1} << 48;
  if (std::optional<unsigned> number = argumentOf(scalar))
    return isa<tt::PointerType>(scalar.getType())
               ? constant(kNominalAddress)
               : add("fit", add("argument", *number), bits);
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    std::optional<Polynomial> closed = polynomials.closedForm(argument);
    if (!closed)
      return anything();
    // Each scalar that the closed form was made of is checked for itself.
    auto loop = cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (argument != loop.getInductionVar()) {
      of(loop.getTiedLoopInit(argument)->get());
      for (Value next = loop.getTiedLoopYieldedValue(argument)->get();
           next != argument; next = next.getDefiningOp()->getOperand(0))
        of(next.getDefiningOp()->getOperand(1));
    }
    return add("fit", of(*closed), bits);
  }
  Operation *op = scalar.getDefiningOp();
  auto binary = [&](StringRef name) {
    Step lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    return add("fit", add(name, lhs, rhs), bits);
  };
  if (!isa<arith::SelectOp>(op) &&
      llvm::any_of(op->getOperandTypes(), [](Type type) {
        return bitsOf(type) == 1 || isa<FloatType>(type);
      }))
    return anything();
  return llvm::TypeSwitch<Operation *, Step>(op)
      .Case([&](tt::ProgramIdOp id) {
        return add("id", static_cast<int64_t>(id.getAxis()));
      })
      .Case([&](tt::NumProgramsOp count) {
        return add("programs", static_cast<int64_t>(count.getAxis()));
      })
      .Case([&](arith::AddIOp) { return binary("add"); })
      .Case([&](arith::SubIOp) { return binary("sub"); })
      .Case([&](arith::MulIOp) { return binary("mul"); })
      .Case([&](arith::DivSIOp) { return binary("div"); })
      .Case([&](arith::RemSIOp) { return binary("rem"); })
      .Case([&](arith::MinSIOp) { return binary("min"); })
      .Case([&](arith::MaxSIOp) { return binary("max"); })
      .Case([&](arith::SelectOp select) {
        Step onTrue = of(select.getTrueValue()),
             onFalse = of(select.getFalseValue());
        return add("select", add("any", 1), onTrue, onFalse);
      })
      .Case([&](tt::AddPtrOp sum) {
        Step base = of(sum.getPtr()), offset = of(sum.getOffset());
        return add("fit",
                   add("add", base,
                       add("mul", offset,
                           constant(bytesOf(pointeeOf(sum.getType()))))),
                   bits);
      })
      .Case<arith::ExtSIOp, arith::TruncIOp, tt::BitcastOp>(
          [&](auto) { return add("fit", of(op->getOperand(0)), bits); })
      .Default([&](Operation *) { return anything(); });
}

Step HostProgram::of(Value scalar) {
  if (auto found = known.find(scalar.getAsOpaquePointer());
      found != known.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  // A polynomial may have looked further than this, so here the program gives
  // up.
  Step step = depth < 4 * kMaxScalarDepth ? derive(scalar)
                                          : add("fit", add("any", 64), 1);
  return known[scalar.getAsOpaquePointer()] = step;
}

Step HostProgram::of(Expr expr) {
  if (auto found = known.find(expr.operator->()); found != known.end())
    return found->second;
  std::array<Step, 3> in{};
  for (auto [step, operand] : llvm::zip(in, expr->operands))
    step = operand ? of(Expr(operand)) : 0;
  Step step = 0;
  if (expr->kind == ExprKind::Constant) {
    step = constant(expr->number);
  } else if (expr->kind == ExprKind::Scalar) {
    step = of(expr->value);
  } else if (expr->kind < ExprKind::Narrow) {
    step = add("any", bitsOf(expr->value.getType()));
  } else if (expr->kind == ExprKind::Narrow) {
    step = add("fit", in[0], expr->number);
  } else {
    constexpr std::array kNames = {"add", "sub", "mul",  "div",   "rem",
                                   "min", "max", "less", "equal", "select"};
    if (expr->kind == ExprKind::Div || expr->kind == ExprKind::Rem)
      in[1] = add("max", in[1], constant(1));
    step = add(kNames[static_cast<size_t>(expr->kind) -
                      static_cast<size_t>(ExprKind::Add)],
               in[0], in[1], in[2]);
  }
  return known[expr.operator->()] = step;
}

Step HostProgram::of(const Polynomial &polynomial) {
  Step sum = constant(0);
  for (const auto &[atoms, factor] : polynomial.terms) {
    Step product = constant(factor);
    for (unsigned number : atoms) {
      Atom atom = polynomials[number];
      product =
          add("mul", product, atom.loop ? rounds(atom.loop) : of(atom.value));
    }
    sum = add("add", sum, product);
  }
  return sum;
}

llvm::json::Object HostProgram::toJson() const {
  llvm::json::Array allSteps, allRequirements;
  for (auto [op, first, second, third] : steps)
    allSteps.push_back(llvm::json::Array{op, first, second, third});
  for (auto [truth, otherwise] : requirements)
    allRequirements.push_back(llvm::json::Array{truth, otherwise});
  return llvm::json::Object{{"steps", std::move(allSteps)},
                            {"requirements", std::move(allRequirements)}};
}

} // namespace anytile::cuda
