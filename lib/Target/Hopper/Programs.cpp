// Which block runs which program. Triton promises no order, and the generator
// takes no kernel whose programs could wait for each other.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/Merge/Merge.h"

namespace anytile::hopper {

using Grid = std::array<Value, 3>;

static Grid inOrder(TileBuilder &b, Value number, const Grid &grid) {
  Value rest = b.make<arith::DivUIOp>(number, grid[0]);
  return {b.make<arith::RemUIOp>(number, grid[0]),
          b.make<arith::RemUIOp>(rest, grid[1]),
          b.make<arith::DivUIOp>(rest, grid[1])};
}

/// Counts `place` from the other end of `length` if `turn` is odd.
static Value mirroredIfOdd(TileBuilder &b, Value place, Value length,
                           Value turn) {
  Value mirrored =
      b.make<arith::SubIOp>(b.with<arith::SubIOp>(length, 1), place);
  return b.select(b.resize(turn, 1), mirrored, place);
}

/// Runs along `axis` within bands across the other axes, such as a few heads of
/// attention, whose tiles then stay in the cache. The last band runs backwards,
/// so that its short programs fill the gaps at the end. Those before it run
/// each way in turn, so that neighbours are always about as long.
static Grid longestFirst(TileBuilder &b, Value number, const Grid &grid,
                         unsigned axis) {
  using namespace arith;
  constexpr int64_t kLeastInBand = 400;
  unsigned inner = axis == 0 ? 1 : 0, outer = axis == 2 ? 1 : 2;
  Value length = grid[axis], across = b.make<MulIOp>(grid[inner], grid[outer]);
  Value count = b.make<MulIOp>(length, across);
  Value bands = b.with<MaxUIOp>(b.with<DivUIOp>(count, kLeastInBand), 1);
  Value width =
      b.with<AddIOp>(b.make<DivUIOp>(b.with<SubIOp>(across, 1), bands), 1);
  Value inBand = b.make<MulIOp>(width, length);
  Value fromEnd = b.make<SubIOp>(b.with<SubIOp>(count, 1), number);
  Value band = b.make<DivUIOp>(fromEnd, inBand),
        place = b.make<RemUIOp>(fromEnd, inBand);
  // The band that starts first may be narrower.
  Value first = b.make<MulIOp>(band, width);
  width = b.make<MinUIOp>(width, b.make<SubIOp>(across, first));
  Value other = b.make<AddIOp>(first, b.make<RemUIOp>(place, width));
  Grid ids;
  ids[axis] = mirroredIfOdd(b, b.make<DivUIOp>(place, width), length, band);
  ids[inner] = b.make<RemUIOp>(other, grid[inner]);
  ids[outer] = b.make<DivUIOp>(other, grid[inner]);
  return ids;
}

/// Takes the places of an axis from its two ends in turn, the last ones first.
/// A causal backward pass has a part for the keys and then one for the queries,
/// so its shortest programs are in the middle.
static Value fromTheMiddle(TileBuilder &b, Value place, Value length) {
  Value fromEnd =
      b.make<arith::SubIOp>(b.with<arith::SubIOp>(length, 1), place);
  return mirroredIfOdd(b, b.with<arith::DivUIOp>(fromEnd, 2), length, fromEnd);
}

template <typename Op>
static Value alongAxis(TileBuilder &b, unsigned axis) {
  return b.make<Op>(b.getI32Type(), static_cast<tt::GridAxis>(axis));
}

/// Opens the loop of a persistent block, and gives the number of its program.
/// Where lengths vary, successive waves are dealt in opposite directions, which
/// gives every block about the same sum.
static Value loopOverPrograms(TileBuilder &b, Value count, bool alternates) {
  Value block = alongAxis<tt::ProgramIdOp>(b, 0),
        blocks = alongAxis<tt::NumProgramsOp>(b, 0);
  auto open = [&](Value lower, Value upper, Value step) {
    auto loop = b.make<scf::ForOp>(lower, upper, step);
    loop->setAttr(kIndependentRounds, b.getUnitAttr());
    b.setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  };
  if (!alternates)
    return open(block, count, blocks);
  Value fullWaves = b.make<arith::DivUIOp>(count, blocks);
  Value isInLast = b.make<arith::CmpIOp>(
      arith::CmpIPredicate::ult, mirroredIfOdd(b, block, blocks, fullWaves),
      b.make<arith::RemUIOp>(count, blocks));
  Value waves = b.make<arith::AddIOp>(
      fullWaves, b.make<arith::ExtUIOp>(b.getI32Type(), isInLast));
  Value wave =
      open(b.integer(b.getI32Type(), 0), waves, b.integer(b.getI32Type(), 1));
  return b.make<arith::AddIOp>(b.make<arith::MulIOp>(wave, blocks),
                               mirroredIfOdd(b, block, blocks, wave));
}

/// The place of this block in its grid, as one number.
static Value numberOfBlock(TileBuilder &b, const Grid &blocks) {
  Value number = b.integer(b.getI32Type(), 0);
  for (unsigned axis : {2, 1, 0})
    number = b.make<arith::AddIOp>(b.make<arith::MulIOp>(number, blocks[axis]),
                                   alongAxis<tt::ProgramIdOp>(b, axis));
  return number;
}

/// The true grid, which the launcher passes if it launches fewer blocks.
static Grid gridOf(TileBuilder &b, tt::FuncOp kernel, bool isPassed) {
  Grid grid;
  for (auto [axis, extent] : llvm::enumerate(grid)) {
    if (isPassed)
      (void)kernel.insertArgument(kernel.getNumArguments(), b.getI32Type(), {},
                                  kernel.getLoc());
    extent = isPassed ? kernel.getArguments().back()
                      : alongAxis<tt::NumProgramsOp>(b, axis);
  }
  return grid;
}

void orderPrograms(tt::FuncOp kernel) {
  Schedule schedule = *Schedule::of(kernel);
  std::optional<unsigned> growingAxis =
      schedule.longestFirst ? growingAxisOf(kernel) : std::nullopt;
  bool isDivided = growingAxis && isDividedAlong(kernel, *growingAxis);
  std::array<int64_t, 3> group = merge::groupOf(kernel);
  bool takesGrid = schedule.persist || *llvm::max_element(group) > 1;
  if (!takesGrid && !growingAxis)
    return;
  SmallVector<Operation *> body, queries;
  for (Operation &op : kernel.front().without_terminator())
    if (!isa<sm90::RingOp>(op))
      body.push_back(&op);
  kernel.walk([&](Operation *op) {
    if (isa<tt::ProgramIdOp, tt::NumProgramsOp>(op))
      queries.push_back(op);
  });

  TileBuilder b(kernel.getLoc(), kernel.front().getTerminator());
  Grid grid = gridOf(b, kernel, takesGrid), groups = grid;
  for (auto [extent, size] : llvm::zip(groups, group))
    if (size > 1)
      extent =
          b.with<arith::DivUIOp>(b.with<arith::AddIOp>(extent, size - 1), size);
  Value number;
  if (schedule.persist) {
    Value count = b.make<arith::MulIOp>(
        b.make<arith::MulIOp>(groups[0], groups[1]), groups[2]);
    number = loopOverPrograms(b, count, growingAxis.has_value());
  } else {
    number = numberOfBlock(b, groups);
  }
  Grid ids = growingAxis ? longestFirst(b, number, groups, *growingAxis)
                         : inOrder(b, number, groups);
  if (isDivided)
    ids[*growingAxis] =
        fromTheMiddle(b, ids[*growingAxis], groups[*growingAxis]);
  for (auto [id, size] : llvm::zip(ids, group))
    if (size > 1)
      id = b.with<arith::MulIOp>(id, size);
  for (Operation *op : body)
    op->moveBefore(b.getInsertionBlock()->getTerminator());
  for (Operation *query : queries) {
    auto id = dyn_cast<tt::ProgramIdOp>(query);
    auto axis = static_cast<size_t>(
        id ? id.getAxis() : cast<tt::NumProgramsOp>(query).getAxis());
    query->getResult(0).replaceAllUsesWith(id ? ids[axis] : grid[axis]);
    query->erase();
  }
}

} // namespace anytile::hopper
