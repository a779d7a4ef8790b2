// Loads and stores that move contiguous runs.
//
// The bounds of the mask are the bounds of the loops. Each line is cut at its
// seams, and the exact address is computed only for the first lane of a run.
// When the guard fails, the access goes lane by lane.

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

template <typename Op>
void Emitter::forEachRun(
    Op op, function_ref<void(const Lanes &, Code address, Code active)> move) {
  Codes lower = evaluateAll(op.getLower(), {}),
        upper = evaluateAll(op.getUpper(), {}),
        seams = evaluateAll(op.getSeams(), {});
  unsigned axis = innerAxis(shapeOf(op.getPtr()));
  Code bytes = b.index(bytesOf(op.getValue().getType()));
  auto moveRun = [&](const Lanes &line, Code from, Code to) {
    Code first = b.pointer(evaluate(op.getPtr(), line.with(axis, from)));
    forEachVector(line, from, to, vectorWidth(), [&](const Lanes &lanes) {
      Code active = lanes.active;
      if (op.getHoles())
        active = active ? b.CreateAnd(active, evaluate(op.getMask(), lanes))
                        : evaluate(op.getMask(), lanes);
      move(lanes, b.step(first, b.CreateSub(lanes.at[axis], from), bytes),
           active);
    });
  };
  auto moveLine = [&](const Lanes &line) {
    if (seams.empty())
      return moveRun(line, lower[axis], upper[axis]);
    Codes at = {lower[axis]};
    b.repeat(at, [&] {
      Code from = at[0], length = b.CreateSub(upper[axis], from);
      for (size_t index = 0; index < seams.size(); index += 3) {
        Code step = seams[index + 1], period = seams[index + 2];
        Code room = b.CreateSub(
            period, b.CreateURem(b.step(seams[index], from, step), period));
        length =
            b.min(length,
                  b.CreateAdd(b.CreateUDiv(b.CreateSub(room, b.index(1)), step),
                              b.index(1)));
      }
      at[0] = b.CreateAdd(from, length);
      moveRun(line, from, at[0]);
      return b.CreateICmpSLT(at[0], upper[axis]);
    });
  };
  b.branch(b.CreateICmpSLT(lower[axis], upper[axis]),
           [&] { forEachLine(lower, upper, axis, moveLine); });
}

/// Whether the bounds of the mask take in the whole tile.
template <typename Op>
Code Emitter::isUnmasked(Op op) {
  Code all = b.getTrue();
  for (auto [lower, upper, extent] :
       llvm::zip(op.getLower(), op.getUpper(), shapeOf(op.getPtr())))
    all = b.CreateAnd(
        b.CreateICmpEQ(b.CreateSub(scalars.at(upper), scalars.at(lower)),
                       b.index(extent)),
        all);
  return all;
}

template <typename Op>
Buffer Emitter::boxOf(Op op) {
  Code first = evaluate(op.getPtr(), {Codes(rankOf(op.getPtr()), b.index(0))});
  return {b.pointer(first), evaluateAll(op.getStrides(), {}),
          elementOf(op.getValue())};
}

void Emitter::point(Value tile, const Buffer &buffer) {
  for (auto [variable, value] : llvm::zip(
           borrowed.at(tile),
           llvm::concat<const Code>(ArrayRef(buffer.base), buffer.strides)))
    b.CreateStore(value, variable);
}

void Emitter::emitLoad(tile::LoadOp op) {
  Buffer own = ownBuffer(op);
  Code guard = scalars.at(op.getGuard()), unmasked = isUnmasked(op);
  auto inRuns = [&] {
    b.branch(b.CreateNot(unmasked),
             [&] { copy(op.getValue(), plan.offsets.at(op)); });
    forEachRun(op, [&](const Lanes &lanes, Code address, Code active) {
      write(own, lanes,
            load(address, own.lane, lanes.width, active,
                 op.getHoles() ? evaluate(op.getValue(), lanes) : nullptr));
    });
  };
  auto copyIn = [&] {
    b.branch(guard, inRuns, [&] {
      emitGatherLoad(op, op.getPtr(), op.getMask(), op.getValue());
    });
  };
  if (!plan.borrowed.contains(op))
    return copyIn();
  // Only the strides of the outer axes can differ from those of its own buffer.
  SmallVector<llvm::AllocaInst *> variables = {b.variable(b.getPtrTy())};
  while (variables.size() <= innerAxis(shapeOf(op.getType())))
    variables.push_back(b.variable(b.getInt64Ty()));
  borrowed[op] = variables;
  b.branch(
      b.CreateAnd({guard, scalars.at(op.getBox()), unmasked}),
      [&] { point(op, boxOf(op)); },
      [&] {
        copyIn();
        point(op, own);
      });
}

/// The first byte of a buffer, and the one after its last.
static std::pair<Code, Code> extentOf(CodeBuilder &b, const Buffer &buffer,
                                      ArrayRef<int64_t> shape) {
  Code begin = b.CreatePtrToInt(buffer.base, b.getInt64Ty()),
       end = b.CreateAdd(begin, b.index(bytesOf(buffer.lane)));
  for (auto [stride, extent] : llvm::zip(buffer.strides, shape)) {
    Code reach = b.CreateMul(stride, b.index(extent - 1));
    begin = b.CreateAdd(begin, b.min(reach, b.index(0)));
    end = b.CreateAdd(end, b.max(reach, b.index(0)));
  }
  return {begin, end};
}

void Emitter::repayLoans(tile::StoreOp op) {
  for (Value tile : plan.loans.lookup(op)) {
    Buffer loan = bufferOf(tile), own = ownBuffer(tile);
    auto overlaps = [&] {
      auto [begin, end] = extentOf(b, boxOf(op), shapeOf(op.getPtr()));
      auto [loanBegin, loanEnd] = extentOf(b, loan, shapeOf(tile));
      return Codes{b.CreateAnd(b.CreateICmpSLT(begin, loanEnd),
                               b.CreateICmpSLT(loanBegin, end))};
    };
    Code isBox =
        b.CreateAnd(scalars.at(op.getGuard()), scalars.at(op.getBox()));
    Code endangered =
        b.choose(isBox, overlaps, [&] { return Codes{b.getTrue()}; })[0];
    b.branch(b.CreateAnd(endangered, b.CreateICmpNE(loan.base, own.base)), [&] {
      copy(loan, own, shapeOf(tile));
      point(tile, own);
    });
  }
}

void Emitter::emitStore(tile::StoreOp op) {
  repayLoans(op);
  auto inRuns = [&] {
    forEachRun(op, [&](const Lanes &lanes, Code address, Code active) {
      store(address, evaluate(op.getValue(), lanes), active);
    });
  };
  b.branch(scalars.at(op.getGuard()), inRuns,
           [&] { emitScatterStore(op.getPtr(), op.getValue(), op.getMask()); });
}

} // namespace anytile::cpu
