// Small rewrites that suit the tensor cores, TMA and the special-function unit.

#include "Analysis/AddressAnalysis.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Transforms/Merge/Dependence.h"
#include "Transforms/Passes.h"

namespace anytile::hopper {

/// The GPU computes `exp(x)` as `exp2(x * log2(e))`, and keeping a subnormal
/// result takes three more instructions. A softmax has no use for one.
static void exponentiateInBaseTwo(math::ExpOp power) {
  auto difference = power.getOperand().getDefiningOp<arith::SubFOp>();
  if (!difference || !elementOf(power).isF32() ||
      !difference.getRhs().getDefiningOp<tt::BroadcastOp>())
    return;
  TileBuilder b(power);
  Value scaled = b.make<arith::MulFOp>(
      difference, b.real(power.getType(), llvm::numbers::log2e));
  power.replaceAllUsesWith(b.make<math::Exp2Op>(scaled).getResult());
  power.erase();
}

/// As a descriptor with a block of [1, 1, 128, 64] gives.
static void dropUnitAxes(tt::ReshapeOp reshape) {
  if (!axisPlaces(reshape))
    return;
  TileBuilder b(reshape);
  auto load = reshape.getSrc().getDefiningOp<tt::LoadOp>();
  auto reshapeOperands = [&](Operation *access, ArrayRef<int64_t> shape) {
    b.setInsertionPoint(access);
    for (OpOperand &operand : access->getOpOperands()) {
      if (operand.get() == reshape)
        operand.set(reshape.getSrc());
      else if (TypedAttr element = uniformConstant(operand.get()))
        operand.set(b.constant(shape, element));
      else
        operand.set(b.reshape(operand.get(), shape));
    }
  };
  if (load && load->hasOneUse() && rankOf(reshape) < rankOf(load)) {
    reshapeOperands(load, shapeOf(reshape));
    load.getResult().setType(reshape.getType());
    reshape.replaceAllUsesWith(load.getResult());
    reshape.erase();
  } else if (rankOf(reshape) > rankOf(reshape.getSrc())) {
    for (Operation *user : llvm::to_vector(reshape->getUsers()))
      if (isa<tt::StoreOp>(user) && user->getOperand(1) == reshape)
        reshapeOperands(user, shapeOf(reshape.getSrc()));
  }
}

/// The load that an arm of a branch gives, if that is all that it does.
static tt::LoadOp onlyLoadIn(Region &arm) {
  Operation *yield = arm.empty() ? nullptr : arm.front().getTerminator();
  if (!yield || yield->getNumOperands() != 1)
    return {};
  auto load = yield->getOperand(0).getDefiningOp<tt::LoadOp>();
  bool isAlone =
      load && load->getBlock() == &arm.front() &&
      llvm::all_of(arm.front().without_terminator(), [&](Operation &op) {
        return &op == load || (isPure(&op) && op.isBeforeInBlock(load));
      });
  return isAlone ? load : tt::LoadOp();
}

/// Lets equal addresses in the two arms become one.
static void hoistAddresses(scf::IfOp branch) {
  if (!onlyLoadIn(branch.getThenRegion()) ||
      !onlyLoadIn(branch.getElseRegion()))
    return;
  for (Region &arm : branch->getRegions())
    while (!isa<tt::LoadOp>(arm.front().front()))
      arm.front().front().moveBefore(branch);
}

/// People skip a load's mask by hand, where it is all true.
static void joinLoads(scf::IfOp branch) {
  tt::LoadOp masked = onlyLoadIn(branch.getThenRegion()),
             plain = onlyLoadIn(branch.getElseRegion());
  if (!masked || !plain || masked.getPtr() != plain.getPtr() ||
      masked.getIsVolatile() || plain.getIsVolatile())
    return;
  bool isPlainFirst = !masked.getMask();
  if (isPlainFirst)
    std::swap(masked, plain);
  if (!masked.getMask() || plain.getMask())
    return;
  masked->moveBefore(branch);
  TileBuilder b(masked);
  Value isPlain = branch.getCondition();
  if (!isPlainFirst)
    isPlain = b.make<arith::XOrIOp>(isPlain, b.boolean({}, true));
  masked.getMaskMutable().assign(b.make<arith::OrIOp>(
      masked.getMask(), b.splat(isPlain, shapeOf(masked.getType()))));
  branch.replaceAllUsesWith(masked);
  branch.erase();
}

/// Whether nothing outside `arm` depends on `op`, which may have been hoisted.
static bool isOnlyNeededIn(Region &arm, Operation *op) {
  SetVector<Operation *> reached;
  reached.insert(op);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *user = reached[next];
    if (arm.isAncestor(user->getParentRegion()))
      continue;
    if (!isPure(user) || user->getNumRegions() > 0 ||
        user->getNumResults() == 0)
      return false;
    reached.insert_range(user->getUsers());
  }
  return true;
}

/// The host knows only the whole range of an id. This tells it that `id - n` is
/// not negative under `if id >= n`.
static void boundDifferences(scf::IfOp branch) {
  using enum arith::CmpIPredicate;
  auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || !llvm::is_contained({sge, slt}, test.getPredicate()))
    return;
  Region &arm = branch->getRegion(test.getPredicate() == sge ? 0 : 1);
  Value id = test.getLhs();
  if (!merge::programIdIn(id))
    return;
  for (Operation *user : llvm::to_vector(id.getUsers())) {
    auto difference = dyn_cast<arith::SubIOp>(user);
    if (!difference || difference.getLhs() != id ||
        difference.getRhs() != test.getRhs() ||
        !isOnlyNeededIn(arm, difference))
      continue;
    TileBuilder b(difference);
    b.setInsertionPointAfter(difference);
    Value bounded = b.with<arith::MaxSIOp>(difference, 0);
    difference.getResult().replaceAllUsesExcept(bounded,
                                                bounded.getDefiningOp());
  }
}

void combineArithmetic(ModuleOp module) {
  module.walk(boundDifferences);
  module.walk(hoistAddresses);
  // Trimming gives each use of an index its own copy.
  removeRedundancy(module);
  module.walk(joinLoads);
  module.walk(dropUnitAxes);
  module.walk(exponentiateInBaseTwo);
}

} // namespace anytile::hopper
