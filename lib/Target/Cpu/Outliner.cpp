#include "Target/Cpu/Outliner.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/FunctionComparator.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

#include <map>

namespace anytile::cpu {

/// In instructions: the longest kernel that stays whole, which LLVM compiles in
/// about a second, and the shortest section that is worth a call.
constexpr size_t kLongestWhole = 8000, kShortestMoved = 40;

size_t Outliner::mark() {
  llvm::BasicBlock *block = b.GetInsertBlock();
  assert(b.GetInsertPoint() == block->end() && "code is only appended");
  marks.push_back({block, block->empty() ? nullptr : &block->back()});
  return marks.size() - 1;
}

void Outliner::section(function_ref<void()> emit) {
  size_t outer = std::exchange(level, 0), begin = mark();
  emit();
  if (levels.size() <= level)
    levels.resize(level + 1);
  levels[level].push_back({begin, mark()});
  level = std::max(outer, level + 1);
}

/// A variable that stayed in memory would be read again in each round of a
/// moved loop. LLVM's mem2reg would search the whole function for each one.
static void promoteVariables(llvm::Function &function) {
  for (llvm::Instruction &variable :
       llvm::make_early_inc_range(function.getEntryBlock())) {
    if (!isa<llvm::AllocaInst>(variable))
      break;
    // Room on the stack is reached through addresses, and stays where it is.
    if (!llvm::isAllocaPromotable(cast<llvm::AllocaInst>(&variable)))
      continue;
    SmallVector<llvm::Instruction *> accesses;
    for (llvm::User *user : variable.users())
      accesses.push_back(cast<llvm::Instruction>(user));
    llvm::SSAUpdater updater;
    llvm::LoadAndStorePromoter(accesses, updater).run(accesses);
    variable.eraseFromParent();
  }
}

/// Moves the blocks from `begin` up to `end` into a new function. Null if they
/// are too few to be worth it.
static llvm::Function *extract(llvm::BasicBlock *begin, llvm::BasicBlock *end,
                               const llvm::CodeExtractorAnalysisCache &cache) {
  llvm::df_iterator_default_set<llvm::BasicBlock *> seen;
  seen.insert(end);
  SmallVector<llvm::BasicBlock *> blocks;
  size_t size = 0;
  for (llvm::BasicBlock *block : llvm::depth_first_ext(begin, seen)) {
    blocks.push_back(block);
    size += block->size();
  }
  if (size < kShortestMoved)
    return nullptr;
  return llvm::CodeExtractor(blocks).extractCodeRegion(cache);
}

/// Whether an operand is a constant that could be an argument, at no great cost
/// in speed.
static bool mayVary(llvm::Use &use) {
  auto *user = cast<llvm::Instruction>(use.getUser());
  llvm::Type *type = use->getType();
  return isa<llvm::Constant>(use) &&
         (type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()) &&
         !type->isIntOrIntVectorTy(1) && !user->isIntDivRem() &&
         llvm::canReplaceOperandWithVariable(user, use.getOperandNo());
}

namespace {

/// A moved section, with poison in place of each constant that may vary.
struct Blank {
  llvm::Function *function;
  SmallVector<llvm::Use *> gaps;
  SmallVector<llvm::Value *> constants;

  explicit Blank(llvm::Function *function) : function(function) {
    for (llvm::BasicBlock *block : llvm::depth_first(function))
      for (llvm::Instruction &instruction : *block)
        for (llvm::Use &use : instruction.operands())
          if (mayVary(use)) {
            gaps.push_back(&use);
            constants.push_back(use);
            use.set(llvm::PoisonValue::get(use->getType()));
          }
  }
};

} // namespace

/// Moves the body of a function into a new one, with more parameters.
static llvm::Function *withParameters(llvm::Function *function,
                                      ArrayRef<llvm::Type *> added) {
  auto types = llvm::to_vector(function->getFunctionType()->params());
  llvm::append_range(types, added);
  auto *longer = llvm::Function::Create(
      llvm::FunctionType::get(function->getReturnType(), types, false),
      function->getLinkage(), "section", function->getParent());
  longer->copyAttributesFrom(function);
  longer->splice(longer->end(), function);
  for (auto [from, to] : llvm::zip(function->args(), longer->args()))
    from.replaceAllUsesWith(&to);
  return longer;
}

/// Replaces equal blanks by one function. Where their constants differ, it
/// takes an argument.
static void share(ArrayRef<Blank> blanks) {
  const Blank &first = blanks.front();
  // Gaps that agree with each other in every blank have one parameter.
  std::map<SmallVector<llvm::Value *>, size_t> parameters;
  SmallVector<std::pair<llvm::Use *, size_t>> varying;
  SmallVector<llvm::Type *> types;
  SmallVector<SmallVector<llvm::Value *>> added(blanks.size());
  for (auto [index, gap] : llvm::enumerate(first.gaps)) {
    SmallVector<llvm::Value *> constants;
    for (const Blank &blank : blanks)
      constants.push_back(blank.constants[index]);
    if (llvm::all_equal(constants)) {
      gap->set(constants.front());
      continue;
    }
    auto [entry, isNew] = parameters.try_emplace(constants, types.size());
    varying.emplace_back(gap, first.function->arg_size() + entry->second);
    if (!isNew)
      continue;
    types.push_back(constants.front()->getType());
    for (auto [arguments, constant] : llvm::zip(added, constants))
      arguments.push_back(constant);
  }

  llvm::Function *shared = withParameters(first.function, types);
  for (auto [gap, parameter] : varying)
    gap->set(shared->getArg(parameter));
  for (auto [blank, constants] : llvm::zip(blanks, added)) {
    assert(blank.function->hasOneUse() && "a section has one caller");
    auto *call = cast<llvm::CallInst>(blank.function->user_back());
    SmallVector<llvm::Value *> arguments(call->args());
    llvm::append_range(arguments, constants);
    call->replaceAllUsesWith(
        llvm::IRBuilder<>(call).CreateCall(shared, arguments));
    call->eraseFromParent();
    blank.function->eraseFromParent();
  }
}

/// Gives functions that differ only in constants one body.
static void shareSimilar(ArrayRef<llvm::Function *> functions) {
  llvm::GlobalNumberState globals;
  auto precedes = [&](llvm::Function *x, llvm::Function *y) {
    // The comparator takes a pointer and an i64 for one type.
    if (x->getFunctionType() != y->getFunctionType())
      return std::less()(x->getFunctionType(), y->getFunctionType());
    return llvm::FunctionComparator(x, y, &globals).compare() < 0;
  };
  std::map<llvm::Function *, size_t, decltype(precedes)> groupOf(precedes);
  std::vector<std::vector<Blank>> groups;
  for (llvm::Function *function : functions) {
    Blank blank(function);
    auto [entry, isNew] = groupOf.try_emplace(function, groups.size());
    if (isNew)
      groups.emplace_back();
    groups[entry->second].push_back(std::move(blank));
  }
  for (ArrayRef<Blank> group : groups)
    share(group);
}

void Outliner::run(llvm::Function &function) {
  if (function.getInstructionCount() <= kLongestWhole)
    return;
  // Each mark gets a block that starts at it. Splitting from the last leaves
  // the earlier marks in their blocks.
  for (Mark &mark : llvm::reverse(marks))
    mark.block = mark.block->splitBasicBlock(
        mark.last ? std::next(mark.last->getIterator()) : mark.block->begin());
  promoteVariables(function);
  for (ArrayRef<Section> sections : levels) {
    llvm::CodeExtractorAnalysisCache cache(function);
    SmallVector<llvm::Function *> moved;
    for (auto [begin, end] : sections)
      if (llvm::Function *extracted =
              extract(marks[begin].block, marks[end].block, cache))
        moved.push_back(extracted);
    shareSimilar(moved);
  }
}

} // namespace anytile::cpu
