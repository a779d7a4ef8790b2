// Loads and stores that move contiguous runs.
//
// The bounds of the mask are the bounds of the loops. Each line is cut at its
// wrap points, and the exact address is computed only for the first element of
// a run. When the guard fails, the access goes element by element.

#include "Target/Cpu/Emitter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace anytile::cpu {

template <typename Op>
ContiguousAccess Emitter::contiguousAccessOf(Op op) {
  return {op.getPtr(),
          op.getHoles() ? op.getMask() : Value(),
          scalars.at(op.getGuard()),
          scalars.at(op.getBegin()),
          scalars.at(op.getEnd()),
          evaluateAll(op.getLower(), {}),
          evaluateAll(op.getUpper(), {}),
          evaluateAll(op.getWrapPoints(), {}),
          vectorWidth()};
}

template ContiguousAccess Emitter::contiguousAccessOf(tile::LoadOp);
template ContiguousAccess Emitter::contiguousAccessOf(tile::StoreOp);

/// The elements from `from` to the next of any wrap points, or to `end`.
static llvm::Value *runLength(CodeBuilder &b,
                              ArrayRef<llvm::Value *> wrapPoints,
                              llvm::Value *from, llvm::Value *end) {
  assert(wrapPoints.size() % 3 == 0 && "each has a start, a step and a period");
  llvm::Value *length = b.CreateSub(end, from);
  for (; !wrapPoints.empty(); wrapPoints = wrapPoints.drop_front(3)) {
    llvm::Value *step = wrapPoints[1], *period = wrapPoints[2];
    llvm::Value *room = b.CreateSub(
        period, b.CreateURem(b.step(wrapPoints[0], from, step), period));
    length = b.min(
        length, b.CreateAdd(b.CreateUDiv(b.CreateSub(room, b.index(1)), step),
                            b.index(1)));
  }
  return length;
}

void Emitter::forEachRun(
    const ContiguousAccess &access, ArrayRef<tile::LoadOp> streams,
    function_ref<void(const Lanes &, llvm::Value *address, llvm::Value *active)>
        move,
    llvm::Value *bypass) {
  unsigned axis = innerAxis(shapeOf(access.pointers)), width = access.width;
  llvm::Value *lower = access.lower[axis], *upper = access.upper[axis];
  SmallVector<llvm::Value *> wrapPoints = access.wrapPoints;
  SmallVector<Value> pointers = {access.pointers};
  for (tile::LoadOp stream : streams) {
    llvm::append_range(wrapPoints, evaluateAll(stream.getWrapPoints(), {}));
    pointers.push_back(stream.getPtr());
  }
  auto moveRun = [&](const Lanes &line, llvm::Value *from, llvm::Value *to) {
    SmallVector<llvm::Value *> firsts =
        evaluateAll(pointers, line.with(axis, from));
    // The next line of a stream may be anywhere, where the hardware cannot
    // guess it.
    SmallVector<llvm::Value *> nexts;
    if (axis > 0) {
      llvm::Value *next =
          b.min(b.CreateAdd(line.at[axis - 1], b.index(1)),
                b.CreateSub(access.upper[axis - 1], b.index(1)));
      nexts = evaluateAll(ValueRange(pointers).drop_front(),
                          line.with(axis, from).with(axis - 1, next));
    }
    auto moveVector = [&](const Lanes &lanes) {
      auto address = [&](size_t which, llvm::Value *first = nullptr) {
        return b.step(b.pointer(first ? first : firsts[which]),
                      b.CreateSub(lanes.at[axis], from),
                      b.index(bytesOf(pointeeOf(elementOf(pointers[which])))));
      };
      for (size_t index : llvm::seq(streams.size()))
        streaming[streams[index]->getResult(0)] = address(index + 1);
      for (auto [index, next] : llvm::enumerate(nexts))
        prefetch(address(index + 1, next), /*isNear=*/false);
      llvm::Value *active = lanes.active;
      if (access.holes)
        active = active ? b.CreateAnd(active, evaluate(access.holes, lanes))
                        : evaluate(access.holes, lanes);
      move(lanes, address(0), active);
      streaming.clear();
    };
    llvm::Value *length = b.CreateSub(to, from);
    // Masked moves are slow without AVX-512, so the last vector overlaps the
    // one before it.
    auto whole = [&] {
      llvm::Value *last = b.CreateSub(to, b.index(width));
      b.loop(from, last, width, [&](llvm::Value *at) {
        moveVector(line.with(axis, at).narrowed(width));
      });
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
    int64_t bytes = bytesOf(pointeeOf(elementOf(access.pointers)));
    llvm::Value *misfit =
        b.CreateAnd(b.CreateOr(firsts[0], b.CreateMul(length, b.index(bytes))),
                    width * bytes - 1);
    b.branch(
        b.CreateAnd(bypass, b.CreateIsNull(misfit)),
        [&] {
          llvm::SaveAndRestore guard(bypassing, true);
          b.loop(from, to, width, [&](llvm::Value *at) {
            moveVector(line.with(axis, at).narrowed(width));
          });
        },
        throughCache);
  };
  auto moveLine = [&](const Lanes &line) {
    if (wrapPoints.empty())
      return moveRun(line, lower, upper);
    SmallVector<llvm::Value *> at = {lower};
    b.repeat(at, [&] {
      llvm::Value *from = at[0];
      at[0] = b.CreateAdd(from, runLength(b, wrapPoints, from, upper));
      moveRun(line, from, at[0]);
      return b.CreateICmpSLT(at[0], upper);
    });
  };
  b.branch(b.CreateICmpSLT(lower, upper),
           [&] { forEachLine(access.lower, access.upper, axis, moveLine); });
}

/// Whether the bounds of `access` take in all of `lower <= i < upper`.
static llvm::Value *covers(CodeBuilder &b, const ContiguousAccess &access,
                           ArrayRef<llvm::Value *> lower,
                           ArrayRef<llvm::Value *> upper) {
  llvm::Value *all = b.getTrue();
  for (size_t axis : llvm::seq(lower.size()))
    all = b.CreateAnd({b.CreateICmpSLE(access.lower[axis], lower[axis]),
                       b.CreateICmpSGE(access.upper[axis], upper[axis]), all});
  return all;
}

/// Whether a store is known not to write what a load, whose guard holds, reads.
static llvm::Value *spares(CodeBuilder &b, const ContiguousAccess &store,
                           const ContiguousAccess &load) {
  return b.CreateAnd(b.CreateOr(b.CreateICmpSLE(store.end, load.begin),
                                b.CreateICmpSLE(load.end, store.begin)),
                     store.guard);
}

void Emitter::point(Value tile, const Buffer &buffer) {
  for (auto [variable, value] :
       llvm::zip(borrowed.at(tile), llvm::concat<llvm::Value *const>(
                                        ArrayRef(buffer.base), buffer.strides)))
    b.CreateStore(value, variable);
}

static llvm::Value *allOf(CodeBuilder &b, llvm::Value *lanes) {
  return widthOf(lanes) > 1 ? b.CreateAndReduce(lanes) : lanes;
}

/// Holes mostly take whole rows, and without AVX-512 a narrow element is masked
/// by a branch of its own.
llvm::Value *Emitter::loadWithHoles(llvm::Value *address, Type elementType,
                                    llvm::Value *active, llvm::Value *other) {
  using Values = SmallVector<llvm::Value *>;
  auto loadWhere = [&](llvm::Value *lanes) {
    return Values{load(address, elementType, widthOf(active), lanes, other)};
  };
  if (b.machine.hasAvx512 || widthOf(active) == 1 ||
      (b.machine.hasAvx2 && bytesOf(elementType) >= 4))
    return loadWhere(active)[0];
  auto loadSome = [&] {
    return b.choose(
        b.CreateOrReduce(active), [&] { return loadWhere(active); },
        [&] { return Values{other}; });
  };
  return b.choose(
      allOf(b, active), [&] { return loadWhere(nullptr); }, loadSome)[0];
}

/// A guard also fails where rows are clamped at an array's edge. The lanes of a
/// vector are then still neighbours.
void Emitter::emitLoadByVectors(tile::LoadOp op) {
  using Values = SmallVector<llvm::Value *>;
  Type type = elementOf(op.getType());
  define(op, vectorWidth(), [&](const Lanes &lanes) {
    Values in = evaluateAll({op.getPtr(), op.getMask(), op.getValue()}, lanes);
    auto gather = [&] {
      return Values{load(b.pointer(in[0]), type, lanes.width, in[1], in[2])};
    };
    if (lanes.width == 1)
      return gather()[0];
    llvm::Value *first = b.extract(in[0], 0, 1);
    llvm::Value *run =
        b.CreateAdd(b.splat(first, lanes.width),
                    b.ramp(b.getInt64Ty(), lanes.width, bytesOf(type)));
    return b.choose(
        allOf(b, b.CreateAnd(b.CreateICmpEQ(in[0], run), in[1])),
        [&] { return Values{load(b.pointer(first), type, lanes.width)}; },
        gather)[0];
  });
}

void Emitter::emitLoad(tile::LoadOp op) {
  Buffer own = ownBuffer(op);
  ContiguousAccess access = contiguousAccessOf(op);
  Lanes origin{SmallVector<llvm::Value *>(rankOf(op), b.index(0))};
  llvm::Value *unmasked =
      covers(b, access, origin.at,
             llvm::map_to_vector(shapeOf(op.getType()), [&](int64_t extent) {
               return b.index(extent);
             }));
  // A plain copy of narrow elements can fill whole registers.
  unsigned axis = innerAxis(shapeOf(op.getType())),
           whole = b.machine.vectorBytes / bytesOf(op.getType());
  if (!access.holes && access.wrapPoints.empty() &&
      constantOf(access.lower[axis]) == 0 &&
      constantOf(access.upper[axis]).value_or(1) % whole == 0)
    access.width = std::max(access.width, whole);
  auto contiguously = [&] {
    b.branch(b.CreateNot(unmasked),
             [&] { copy(op.getValue(), plan.offsets.at(op)); });
    forEachRun(
        access, {},
        [&](const Lanes &lanes, llvm::Value *address, llvm::Value *active) {
          write(own, lanes,
                op.getHoles()
                    ? loadWithHoles(address, own.elementType, active,
                                    evaluate(op.getValue(), lanes))
                    : load(address, own.elementType, lanes.width, active));
        });
  };
  auto copyIn = [&] {
    b.branch(access.guard, contiguously, [&] { emitLoadByVectors(op); });
  };
  if (!plan.borrowed.contains(op))
    return outliner.section(copyIn);
  // Only the strides of the outer axes can differ from those of its own buffer.
  SmallVector<llvm::AllocaInst *> variables = {b.variable(b.getPtrTy())};
  while (variables.size() <= innerAxis(shapeOf(op.getType())))
    variables.push_back(b.variable(b.getInt64Ty()));
  borrowed[op] = variables;
  b.branch(
      b.CreateAnd({access.guard, scalars.at(op.getBox()), unmasked}),
      [&] {
        point(op, {b.pointer(evaluate(op.getPtr(), origin)),
                   evaluateAll(op.getStrides(), {}), own.elementType});
      },
      [&] {
        outliner.section(copyIn);
        point(op, own);
      });
}

void Emitter::repayLoans(tile::StoreOp op) {
  for (Value tile : plan.loans.lookup(op)) {
    Buffer loan = bufferOf(tile), own = ownBuffer(tile);
    llvm::Value *isSafe =
        spares(b, contiguousAccessOf(op),
               contiguousAccessOf(tile.getDefiningOp<tile::LoadOp>()));
    b.branch(
        b.CreateAnd(b.CreateNot(isSafe), b.CreateICmpNE(loan.base, own.base)),
        [&] {
          copy(loan, own, shapeOf(tile));
          point(tile, own);
        });
  }
}

llvm::Value *Emitter::overflowsCache(tile::StoreOp op, int64_t abreast) {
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
  llvm::Value *total = llvm::ConstantFP::get(
      b.getFloatTy(),
      static_cast<double>(countElements(shapeOf(value)) * bytes * abreast));
  auto times = [&](llvm::Value *count) {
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
  ContiguousAccess access = contiguousAccessOf(op);
  SmallVector<tile::LoadOp, 2> streams = plan.streams.lookup(op);
  auto contiguously = [&](ArrayRef<tile::LoadOp> streamed) {
    forEachRun(
        access, streamed,
        [&](const Lanes &lanes, llvm::Value *address, llvm::Value *active) {
          store(address, evaluate(op.getValue(), lanes), active);
        },
        overflowsCache(op, 1));
  };
  auto afterLoads = [&] {
    for (tile::LoadOp stream : streams)
      emitLoad(stream);
    b.branch(
        access.guard, [&] { contiguously({}); },
        [&] { emitScatterStore(op.getPtr(), op.getValue(), op.getMask()); });
  };
  llvm::Value *canStream = b.getInt1(!streams.empty());
  for (tile::LoadOp stream : streams) {
    ContiguousAccess source = contiguousAccessOf(stream);
    canStream = b.CreateAnd({source.guard,
                             covers(b, source, access.lower, access.upper),
                             spares(b, access, source), canStream});
  }
  b.branch(canStream, [&] { contiguously(streams); }, afterLoads);
}

void Emitter::emitStorePair(tile::StoreOp left, tile::StoreOp right) {
  ArrayRef<int64_t> shape = shapeOf(left.getValue());
  int64_t bytes = bytesOf(left.getValue().getType()),
          rowBytes = shape[1] * bytes;
  Lanes origin{SmallVector<llvm::Value *>(2, b.index(0))};
  llvm::Value *first = evaluate(left.getPtr(), origin),
              *pitch = scalars.at(left.getStrides()[0]);
  llvm::Value *abut =
      b.CreateAnd({b.CreateICmpEQ(evaluate(right.getPtr(), origin),
                                  b.CreateAdd(first, b.index(rowBytes))),
                   b.CreateICmpEQ(pitch, scalars.at(right.getStrides()[0])),
                   b.CreateICmpSGE(pitch, b.index(2 * rowBytes))});
  for (tile::StoreOp store : {left, right}) {
    repayLoans(store);
    ContiguousAccess access = contiguousAccessOf(store);
    abut = b.CreateAnd(
        {abut, access.guard, scalars.at(store.getBox()),
         covers(b, access, origin.at, {b.index(shape[0]), b.index(shape[1])})});
  }
  auto byRows = [&](bool bypass) {
    llvm::SaveAndRestore guard(bypassing, bypass);
    forEachLine(shape, 1, [&](const Lanes &line) {
      for (tile::StoreOp store : {left, right})
        forEachVector(line, b.index(0), b.index(shape[1]), vectorWidth(),
                      [&](const Lanes &lanes) {
                        llvm::Value *row = b.step(
                            b.pointer(b.CreateAdd(
                                first, b.index(store == right ? rowBytes : 0))),
                            lanes.at[0], pitch);
                        this->store(b.step(row, lanes.at[1], b.index(bytes)),
                                    evaluate(store.getValue(), lanes));
                      });
    });
  };
  llvm::Value *overflows =
      shape[1] % vectorWidth() == 0 ? overflowsCache(left, 2) : nullptr;
  llvm::Value *isAligned = b.CreateIsNull(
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
