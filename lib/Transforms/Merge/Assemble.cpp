#include "Transforms/Merge/Assemble.h"

#include "Transforms/Merge/Peel.h"
#include "Transforms/Merge/Stack.h"
#include "Transforms/TilePass.h"

#include "llvm/ADT/ScopeExit.h"

namespace anytile::merge {

using namespace arith;
using llvm::createStringError;

constexpr StringLiteral kMixesRows = "it combines or moves the rows of a dot";

static llvm::Error checkStacked(Peeled &peeled, const Forms &forms,
                                bool isForced) {
  bool gainsRows = false, sharesRows = false, takesTurns = false,
       isRepeated = false;
  for (Operation *loop : peeled.common)
    loop->walk([&](Operation *op) {
      bool isStacked = !forms.of(op).empty() && forms.of(op).back() != kPlain;
      takesTurns |= isStacked && forms.runsInTurn(op);
      auto dot = dyn_cast<tt::DotOp>(op);
      sharesRows |= dot && !forms.varies(dot.getA());
      if (dot && forms.varies(dot)) {
        gainsRows |= isStacked && forms.varies(dot.getA());
        isRepeated |= llvm::is_contained(forms.of(op), kPlain);
      }
    });
  if (isRepeated)
    return createStringError(kMixesRows);
  if (!gainsRows || (sharesRows && !isForced))
    return createStringError("neighbours do not multiply different rows");
  for (Operation &op : peeled.block)
    if (!llvm::is_contained(peeled.apart, &op))
      op.walk([&](Operation *inner) {
        takesTurns |= forms.runsInTurn(inner) && contains<tt::DotOp>(inner);
      });
  if (takesTurns && !isForced)
    return createStringError("neighbours would take turns at some of its dots");
  return llvm::Error::success();
}

/// Whether some dot is needed with the rows that it had.
static bool keepsPlainDot(Block &block, const Forms &forms) {
  auto visit = [&](tt::DotOp dot) {
    return llvm::is_contained(forms.of(dot.getOperation()), kPlain)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return block.walk(visit).wasInterrupted();
}

static void replaceBody(tt::FuncOp kernel, Block &body) {
  Block &entry = kernel.front();
  while (&entry.front() != entry.getTerminator())
    entry.getTerminator()->getPrevNode()->erase();
  entry.getOperations().splice(entry.begin(), body.getOperations());
}

namespace {

/// Builds the merged body beside the old one, which it only reads.
class Assembler {
public:
  Assembler(tt::FuncOp kernel, const Sharing &sharing, const Merged &merged,
            Options options)
      : kernel(kernel), sharing(sharing), merged(merged), options(options),
        b(sharing.loops[0].op->getLoc(), kernel.getContext()) {
    b.setInsertionPointToEnd(&body);
    auto axis = static_cast<tt::GridAxis>(sharing.axis);
    block = b.make<tt::ProgramIdOp>(b.getI32Type(), axis);
    extent = b.make<tt::NumProgramsOp>(b.getI32Type(), axis);
  }
  ~Assembler() { body.dropAllDefinedValueUses(); }

  llvm::Error runForTriton() {
    Value own = merged.shrinksGrid ? Value() : block;
    Value first = own ? b.with<AndIOp>(own, -merged.programs)
                      : b.with<MulIOp>(block, merged.programs);
    Quorum quorum = options.isForced ? Quorum::AnyTwo : Quorum::WhereItPays;
    Group group =
        emitGroup(b, sharing, first, extent, {merged.programs, own, quorum});
    Value leads = b.compare(CmpIPredicate::ne, group.members, 0);
    if (own) // The first id is that of the first member that merges.
      leads =
          b.both(leads, b.make<CmpIOp>(CmpIPredicate::eq, own, group.ids[0]));
    if (llvm::Error error = emitTogetherIf(leads, group))
      return error;
    emitLeftOut(group, own);
    replaceBody(kernel, body);
    if (merged.shrinksGrid)
      takeGrid();
    return llvm::Error::success();
  }

  llvm::Error runForGenerator() {
    if (llvm::Error error = sharing.hasEqualKeysIn(merged.programs)
                                ? emitOneSet()
                                : emitEachSet())
      return error;
    replaceBody(kernel, body);
    SmallVector<int64_t, 3> group = {1, 1, 1};
    group[sharing.axis] = merged.programs;
    kernel->setAttr(kGroup, b.getDenseI64ArrayAttr(group));
    return llvm::Error::success();
  }

private:
  Value number(int64_t value) { return b.integer(b.getI32Type(), value); }

  void enterIf(Value condition) {
    b.setInsertionPointToStart(
        b.make<scf::IfOp>(condition, /*withElseRegion=*/false).thenBlock());
  }

  /// `count` is as in `Members`.
  llvm::Error emitTogether(const Group &group, Value count = {}) {
    Peeled peeled(sharing, group, b.getLoc());
    if (options.forGenerator)
      for (Operation *loop : peeled.ends)
        loop->setAttr(kFewRounds, b.getUnitAttr());
    Forms forms(peeled.block);
    if (llvm::Error error = checkStacked(peeled, forms, options.isForced))
      return error;
    if (options.forGenerator && keepsPlainDot(peeled.block, forms))
      return createStringError(kMixesRows);
    Stacker(b, forms, peeled.block, {group.ids, group.members, count})
        .emit(peeled.block);
    return llvm::Error::success();
  }

  llvm::Error emitTogetherIf(Value condition, const Group &group) {
    OpBuilder::InsertionGuard guard(b);
    enterIf(condition);
    return emitTogether(group);
  }

  llvm::Error emitOneSet() {
    Group group = emitGroup(b, sharing, block, extent,
                            {merged.programs, Value(), Quorum::AnyOne});
    if (!sharing.alwaysReachesLoops())
      return emitTogetherIf(b.compare(CmpIPredicate::ne, group.members, 0),
                            group);
    return emitTogether(group, b.make<SubIOp>(extent, block));
  }

  /// Each member that has not yet run leads those that have its keys. Probing
  /// again for each set is rare, and spares the registers of the probes.
  llvm::Error emitEachSet() {
    Value zero = number(0), one = number(1);
    Value count =
        b.with<MinSIOp>(b.make<SubIOp>(extent, block), merged.programs);
    auto loop = b.make<scf::ForOp>(zero, count, one, zero);
    loop->setAttr(kIndependentRounds, b.getUnitAttr());
    b.setInsertionPointToStart(loop.getBody());
    Value member = loop.getInductionVar(), done = loop.getRegionIterArg(0);
    auto branch = b.make<scf::IfOp>(done.getType(), hasMember(b, done, member),
                                    /*withElseRegion=*/true);
    b.make<scf::YieldOp>(branch.getResults());
    b.setInsertionPointToStart(branch.thenBlock());
    b.make<scf::YieldOp>(done);

    b.setInsertionPointToStart(branch.elseBlock());
    Value own = b.make<AddIOp>(block, member);
    Group group = emitGroup(b, sharing, block, extent,
                            {merged.programs, own, Quorum::AnyOne});
    Value next = b.make<OrIOp>(done, group.members);
    b.setInsertionPoint(b.make<scf::YieldOp>(next));
    return emitTogetherIf(b.compare(CmpIPredicate::ne, group.members, 0),
                          group);
  }

  void emitLeftOut(const Group &group, Value own) {
    b.setLoc(sharing.loops[0].op->getLoc());
    Value member;
    if (own) {
      member = b.make<SubIOp>(own, group.first);
    } else {
      Value zero = number(0), one = number(1);
      Value count = b.with<MinSIOp>(b.make<SubIOp>(group.extent, group.first),
                                    merged.programs);
      auto loop = b.make<scf::ForOp>(zero, count, one);
      b.setInsertionPointToStart(loop.getBody());
      member = loop.getInductionVar();
    }
    enterIf(b.with<XOrIOp>(hasMember(b, group.members, member), 1));
    Value id = own ? own : b.make<AddIOp>(group.first, member);
    IRMapping mapping;
    for (Operation &op : kernel.front().without_terminator())
      cloneFor(b, op, mapping, sharing.axis, id, group.extent);
  }

  void takeGrid() {
    unsigned grid = kernel.getNumArguments();
    for (unsigned axis : {0, 1, 2})
      (void)kernel.insertArgument(grid + axis, b.getI32Type(), {},
                                  kernel.getLoc());
    extent.replaceAllUsesWith(kernel.getArgument(grid + sharing.axis));
  }

  tt::FuncOp kernel;
  const Sharing &sharing;
  const Merged &merged;
  Options options;
  Block body;
  TileBuilder b;
  /// The kernel's own id and extent, along the axis.
  Value block, extent;
};

} // namespace

llvm::Error assemble(tt::FuncOp kernel, const Sharing &sharing,
                     const Merged &merged, Options options) {
  Assembler assembler(kernel, sharing, merged, options);
  return options.forGenerator ? assembler.runForGenerator()
                              : assembler.runForTriton();
}

llvm::Error assembleAlone(tt::FuncOp kernel, int64_t size) {
  TileBuilder b(kernel.getLoc(), kernel.getContext());
  // Nothing uses the member's id, so no value differs between the members.
  Block program, body;
  llvm::scope_exit dropUses([&] { program.dropAllDefinedValueUses(); });
  program.addArgument(b.getI32Type(), kernel.getLoc());
  b.setInsertionPointToEnd(&program);
  IRMapping mapping;
  for (Operation &op : kernel.front().without_terminator())
    b.clone(op, mapping);
  Forms forms(program);
  if (keepsPlainDot(program, forms))
    return createStringError(kMixesRows);

  b.setInsertionPointToEnd(&body);
  Value one = b.integer(b.getI32Type(), 1);
  Stacker(b, forms, program, {SmallVector<Value>(size, one), one, one})
      .emit(program);
  replaceBody(kernel, body);
  return llvm::Error::success();
}

} // namespace anytile::merge
