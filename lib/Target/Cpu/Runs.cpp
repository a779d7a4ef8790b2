// Loads and stores that move contiguous runs.
//
// The bounds of the mask are the bounds of the loops. Each line is cut at its
// seams, and the exact address is computed only for the first lane of a run.
// When the guard fails, the access goes lane by lane.

#include "Target/Cpu/Emitter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace anytile::cpu {

template <typename Op>
Runs Emitter::runsOf(Op op) {
  return {op.getPtr(),
          op.getHoles() ? op.getMask() : Value(),
          scalars.at(op.getGuard()),
          scalars.at(op.getBegin()),
          scalars.at(op.getEnd()),
          evaluateAll(op.getLower(), {}),
          evaluateAll(op.getUpper(), {}),
          evaluateAll(op.getSeams(), {})};
}

/// The lanes from `from` to the next of any seams, or to `end`.
static Code runLength(CodeBuilder &b, ArrayRef<Code> seams, Code from,
                      Code end) {
  Code length = b.CreateSub(end, from);
  for (; !seams.empty(); seams = seams.drop_front(3)) {
    Code step = seams[1], period = seams[2];
    Code room =
        b.CreateSub(period, b.CreateURem(b.step(seams[0], from, step), period));
    length = b.min(
        length, b.CreateAdd(b.CreateUDiv(b.CreateSub(room, b.index(1)), step),
                            b.index(1)));
  }
  return length;
}

void Emitter::forEachRun(
    const Runs &runs, ArrayRef<tile::LoadOp> streams,
    function_ref<void(const Lanes &, Code address, Code active)> move,
    Code bypass) {
  unsigned axis = innerAxis(shapeOf(runs.pointers)), width = vectorWidth();
  Code lower = runs.lower[axis], upper = runs.upper[axis];
  Codes seams = runs.seams;
  SmallVector<Value> pointers = {runs.pointers};
  for (tile::LoadOp stream : streams) {
    llvm::append_range(seams, evaluateAll(stream.getSeams(), {}));
    pointers.push_back(stream.getPtr());
  }
  auto moveRun = [&](const Lanes &line, Code from, Code to) {
    Codes firsts = evaluateAll(pointers, line.with(axis, from));
    // The next line of a stream may be anywhere, where the hardware cannot
    // guess it.
    Codes nexts;
    if (axis > 0) {
      Code next = b.min(b.CreateAdd(line.at[axis - 1], b.index(1)),
                        b.CreateSub(runs.upper[axis - 1], b.index(1)));
      nexts = evaluateAll(ValueRange(pointers).drop_front(),
                          line.with(axis, from).with(axis - 1, next));
    }
    auto moveVector = [&](const Lanes &lanes) {
      auto address = [&](size_t which, Code first = nullptr) {
        return b.step(b.pointer(first ? first : firsts[which]),
                      b.CreateSub(lanes.at[axis], from),
                      b.index(bytesOf(pointeeOf(elementOf(pointers[which])))));
      };
      for (size_t index : llvm::seq(streams.size()))
        streaming[streams[index]->getResult(0)] = address(index + 1);
      for (auto [index, next] : llvm::enumerate(nexts))
        prefetch(address(index + 1, next), /*isNear=*/false);
      Code active = lanes.active;
      if (runs.holes)
        active = active ? b.CreateAnd(active, evaluate(runs.holes, lanes))
                        : evaluate(runs.holes, lanes);
      move(lanes, address(0), active);
      streaming.clear();
    };
    Code length = b.CreateSub(to, from);
    // Masked moves are slow without AVX-512, so the last vector overlaps the
    // one before it.
    auto whole = [&] {
      Code last = b.CreateSub(to, b.index(width));
      b.loop(from, last, width,
             [&](Code at) { moveVector(line.with(axis, at).narrowed(width)); });
      moveVector(line.with(axis, last).narrowed(width));
    };
    auto throughCache = [&] {
      if (constantOf(length) || b.machine.hasAvx512)
        return forEachVector(line, from, to, width, moveVector);
      b.branch(b.CreateICmpSGE(length, b.index(width)), whole, [&] {
        moveVector(masked(line.with(axis, from), length, width));
      });
    };
    if (!bypass)
      return throughCache();
    int64_t bytes = bytesOf(pointeeOf(elementOf(runs.pointers)));
    Code misfit =
        b.CreateAnd(b.CreateOr(firsts[0], b.CreateMul(length, b.index(bytes))),
                    width * bytes - 1);
    b.branch(
        b.CreateAnd(bypass, b.CreateIsNull(misfit)),
        [&] {
          llvm::SaveAndRestore guard(bypassing, true);
          b.loop(from, to, width, [&](Code at) {
            moveVector(line.with(axis, at).narrowed(width));
          });
        },
        throughCache);
  };
  auto moveLine = [&](const Lanes &line) {
    if (seams.empty())
      return moveRun(line, lower, upper);
    Codes at = {lower};
    b.repeat(at, [&] {
      Code from = at[0];
      at[0] = b.CreateAdd(from, runLength(b, seams, from, upper));
      moveRun(line, from, at[0]);
      return b.CreateICmpSLT(at[0], upper);
    });
  };
  b.branch(b.CreateICmpSLT(lower, upper),
           [&] { forEachLine(runs.lower, runs.upper, axis, moveLine); });
}

/// Whether the bounds of `runs` take in all of `lower <= i < upper`.
static Code covers(CodeBuilder &b, const Runs &runs, ArrayRef<Code> lower,
                   ArrayRef<Code> upper) {
  Code all = b.getTrue();
  for (size_t axis : llvm::seq(lower.size()))
    all = b.CreateAnd({b.CreateICmpSLE(runs.lower[axis], lower[axis]),
                       b.CreateICmpSGE(runs.upper[axis], upper[axis]), all});
  return all;
}

/// Whether a store is known not to write what a load, whose guard holds, reads.
static Code spares(CodeBuilder &b, const Runs &store, const Runs &load) {
  return b.CreateAnd(b.CreateOr(b.CreateICmpSLE(store.end, load.begin),
                                b.CreateICmpSLE(load.end, store.begin)),
                     store.guard);
}

void Emitter::point(Value tile, const Buffer &buffer) {
  for (auto [variable, value] : llvm::zip(
           borrowed.at(tile),
           llvm::concat<const Code>(ArrayRef(buffer.base), buffer.strides)))
    b.CreateStore(value, variable);
}

void Emitter::emitLoad(tile::LoadOp op) {
  Buffer own = ownBuffer(op);
  Runs runs = runsOf(op);
  Lanes origin{Codes(rankOf(op), b.index(0))};
  Code unmasked =
      covers(b, runs, origin.at,
             llvm::map_to_vector(shapeOf(op.getType()), [&](int64_t extent) {
               return b.index(extent);
             }));
  auto inRuns = [&] {
    b.branch(b.CreateNot(unmasked),
             [&] { copy(op.getValue(), plan.offsets.at(op)); });
    forEachRun(runs, {}, [&](const Lanes &lanes, Code address, Code active) {
      write(own, lanes,
            load(address, own.lane, lanes.width, active,
                 op.getHoles() ? evaluate(op.getValue(), lanes) : nullptr));
    });
  };
  auto copyIn = [&] {
    b.branch(runs.guard, inRuns, [&] {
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
      b.CreateAnd({runs.guard, scalars.at(op.getBox()), unmasked}),
      [&] {
        point(op, {b.pointer(evaluate(op.getPtr(), origin)),
                   evaluateAll(op.getStrides(), {}), own.lane});
      },
      [&] {
        copyIn();
        point(op, own);
      });
}

void Emitter::repayLoans(tile::StoreOp op) {
  for (Value tile : plan.loans.lookup(op)) {
    Buffer loan = bufferOf(tile), own = ownBuffer(tile);
    Code isSafe =
        spares(b, runsOf(op), runsOf(tile.getDefiningOp<tile::LoadOp>()));
    b.branch(
        b.CreateAnd(b.CreateNot(isSafe), b.CreateICmpNE(loan.base, own.base)),
        [&] {
          copy(loan, own, shapeOf(tile));
          point(tile, own);
        });
  }
}

Code Emitter::overflowsCache(tile::StoreOp op, int64_t abreast) {
  // Shorter runs leave too many lines half written.
  constexpr int64_t kLeastRunBytes = 256;
  Value value = op.getValue();
  int64_t bytes = bytesOf(value.getType());
  if (b.machine.cacheBytes == 0 || op.getHoles() || bytes < 2 ||
      shapeOf(value)[innerAxis(shapeOf(value))] * bytes * abreast <
          kLeastRunBytes ||
      !plan.mayBypassCache)
    return nullptr;
  // Floats cannot overflow, and need not be exact.
  Code total = llvm::ConstantFP::get(
      b.getFloatTy(),
      static_cast<double>(countLanes(shapeOf(value)) * bytes * abreast));
  auto times = [&](Code count) {
    total = b.CreateFMul(total, b.CreateSIToFP(count, b.getFloatTy()));
  };
  for (unsigned axis : {0, 1, 2})
    times(b.CreateLoad(b.getInt32Ty(),
                       b.CreateConstGEP1_64(b.getInt32Ty(), grid, axis)));
  if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp()))
    times(b.CreateUDiv(b.CreateSub(scalars.at(loop.getUpperBound()),
                                   scalars.at(loop.getLowerBound())),
                       scalars.at(loop.getStep())));
  // The inputs take as much room again.
  return b.CreateFCmpOGE(
      total, b.real(total, static_cast<double>(b.machine.cacheBytes) / 2));
}

void Emitter::emitStore(tile::StoreOp op) {
  repayLoans(op);
  Runs runs = runsOf(op);
  SmallVector<tile::LoadOp, 2> streams = plan.streams.lookup(op);
  auto inRuns = [&](ArrayRef<tile::LoadOp> streamed) {
    forEachRun(
        runs, streamed,
        [&](const Lanes &lanes, Code address, Code active) {
          store(address, evaluate(op.getValue(), lanes), active);
        },
        overflowsCache(op, 1));
  };
  auto afterLoads = [&] {
    for (tile::LoadOp stream : streams)
      emitLoad(stream);
    b.branch(
        runs.guard, [&] { inRuns({}); },
        [&] { emitScatterStore(op.getPtr(), op.getValue(), op.getMask()); });
  };
  Code canStream = b.getInt1(!streams.empty());
  for (tile::LoadOp stream : streams) {
    Runs source = runsOf(stream);
    canStream =
        b.CreateAnd({source.guard, covers(b, source, runs.lower, runs.upper),
                     spares(b, runs, source), canStream});
  }
  b.branch(canStream, [&] { inRuns(streams); }, afterLoads);
}

void Emitter::emitStorePair(tile::StoreOp left, tile::StoreOp right) {
  ArrayRef<int64_t> shape = shapeOf(left.getValue());
  int64_t bytes = bytesOf(left.getValue().getType()),
          rowBytes = shape[1] * bytes;
  Lanes origin{Codes(2, b.index(0))};
  Code first = evaluate(left.getPtr(), origin),
       pitch = scalars.at(left.getStrides()[0]);
  Code abut =
      b.CreateAnd({b.CreateICmpEQ(evaluate(right.getPtr(), origin),
                                  b.CreateAdd(first, b.index(rowBytes))),
                   b.CreateICmpEQ(pitch, scalars.at(right.getStrides()[0])),
                   b.CreateICmpSGE(pitch, b.index(2 * rowBytes))});
  for (tile::StoreOp store : {left, right}) {
    repayLoans(store);
    Runs runs = runsOf(store);
    abut = b.CreateAnd(
        {abut, runs.guard, scalars.at(store.getBox()),
         covers(b, runs, origin.at, {b.index(shape[0]), b.index(shape[1])})});
  }
  auto byRows = [&](bool bypass) {
    llvm::SaveAndRestore guard(bypassing, bypass);
    forEachLine(shape, 1, [&](const Lanes &line) {
      for (tile::StoreOp store : {left, right})
        forEachVector(line, b.index(0), b.index(shape[1]), vectorWidth(),
                      [&](const Lanes &lanes) {
                        Code row = b.step(
                            b.pointer(b.CreateAdd(
                                first, b.index(store == right ? rowBytes : 0))),
                            lanes.at[0], pitch);
                        this->store(b.step(row, lanes.at[1], b.index(bytes)),
                                    evaluate(store.getValue(), lanes));
                      });
    });
  };
  Code overflows =
      shape[1] % vectorWidth() == 0 ? overflowsCache(left, 2) : nullptr;
  Code isAligned = b.CreateIsNull(
      b.CreateAnd(b.CreateOr(first, pitch), vectorWidth() * bytes - 1));
  b.branch(
      abut,
      [&] {
        b.branch(
            overflows ? b.CreateAnd(overflows, isAligned) : b.getFalse(),
            [&] { byRows(true); }, [&] { byRows(false); });
      },
      [&] {
        emitStore(left);
        emitStore(right);
      });
}

} // namespace anytile::cpu
