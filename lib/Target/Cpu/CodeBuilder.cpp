#include "Target/Cpu/CodeBuilder.h"

#include "llvm/IR/InlineAsm.h"

namespace anytile::cpu {

llvm::Type *CodeBuilder::typeOf(Type type, unsigned width) {
  Type elementType = elementOf(type);
  if (elementType.isF32() || elementType.isF64())
    return vectorOf(elementType.isF32() ? getFloatTy() : getDoubleTy(), width);
  return vectorOf(getIntNTy(bitsOf(elementType)), width);
}

llvm::Value *CodeBuilder::step(llvm::Value *base, llvm::Value *count,
                               llvm::Value *stride) {
  if (constantOf(count) == 0 || constantOf(stride) == 0)
    return base;
  llvm::Value *distance =
      constantOf(stride) == 1 ? count : CreateMul(count, stride);
  if (base->getType()->isPointerTy())
    return CreatePtrAdd(base, distance);
  return constantOf(base) == 0 ? distance : CreateAdd(base, distance);
}

llvm::Value *CodeBuilder::ramp(llvm::Type *elementType, unsigned width,
                               int64_t step) {
  SmallVector<llvm::Constant *> lanes;
  for (int64_t at : llvm::seq<int64_t>(width))
    lanes.push_back(llvm::ConstantInt::get(
        elementType,
        APInt(64, at * step).trunc(elementType->getScalarSizeInBits())));
  return width == 1 ? lanes[0] : llvm::ConstantVector::get(lanes);
}

llvm::Value *CodeBuilder::shuffle(llvm::Value *x, llvm::Value *y,
                                  unsigned width,
                                  function_ref<int64_t(int64_t)> source) {
  int64_t firstWidth = widthOf(x),
          common = std::max<int64_t>({2, firstWidth, y ? widthOf(y) : 0});
  auto stretch = [&](llvm::Value *value) -> llvm::Value * {
    if (widthOf(value) == 1)
      return splat(value, common);
    auto lanes = llvm::map_to_vector(llvm::seq<int>(common), [&](int at) {
      return std::cmp_less(at, widthOf(value)) ? at : -1;
    });
    return widthOf(value) == common ? value : CreateShuffleVector(value, lanes);
  };
  SmallVector<int> lanes;
  for (int64_t lane : llvm::seq<int64_t>(width))
    lanes.push_back(source(lane) < firstWidth
                        ? source(lane)
                        : source(lane) - firstWidth + common);
  x = stretch(x);
  llvm::Value *result = y ? CreateShuffleVector(x, stretch(y), lanes)
                          : CreateShuffleVector(x, lanes);
  return width == 1 ? CreateExtractElement(result, uint64_t{0}) : result;
}

llvm::Value *CodeBuilder::concatenate(ArrayRef<llvm::Value *> parts) {
  if (parts.size() == 1)
    return parts[0];
  size_t half = llvm::bit_ceil(parts.size()) / 2;
  llvm::Value *x = concatenate(parts.take_front(half)),
              *y = concatenate(parts.drop_front(half));
  return shuffle(x, y, widthOf(x) + widthOf(y),
                 [](int64_t lane) { return lane; });
}

/// Each round interleaves row `i` with the row half-way down from it.
SmallVector<llvm::Value *>
CodeBuilder::transposeSquare(SmallVector<llvm::Value *> rows) {
  auto size = static_cast<unsigned>(rows.size());
  for (unsigned round = 1; round < size; round *= 2) {
    SmallVector<llvm::Value *> next;
    for (unsigned row = 0; row < size; ++row)
      next.push_back(shuffle(
          rows[row / 2], rows[row / 2 + size / 2], size, [&](int64_t lane) {
            return lane % 2 * size + row % 2 * (size / 2) + lane / 2;
          }));
    rows = next;
  }
  return rows;
}

llvm::Value *CodeBuilder::inGroups(
    ArrayRef<llvm::Value *> operands, unsigned group,
    function_ref<llvm::Value *(ArrayRef<llvm::Value *>)> apply) {
  unsigned width = widthOf(operands[0]);
  if (width <= group)
    return apply(operands);
  SmallVector<llvm::Value *> parts;
  for (unsigned first = 0; first < width; first += group)
    parts.push_back(
        apply(llvm::map_to_vector(operands, [&](llvm::Value *operand) {
          return extract(operand, first, std::min(group, width - first));
        })));
  return concatenate(parts);
}

void CodeBuilder::repeat(SmallVector<llvm::Value *> &carried,
                         function_ref<llvm::Value *()> body) {
  llvm::BasicBlock *before = GetInsertBlock(), *head = newBlock();
  CreateBr(head);
  SetInsertPoint(head);
  SmallVector<llvm::PHINode *> merges;
  for (llvm::Value *&value : carried) {
    merges.push_back(CreatePHI(value->getType(), 2));
    merges.back()->addIncoming(std::exchange(value, merges.back()), before);
  }
  llvm::Value *again = body();
  for (auto [merge, value] : llvm::zip(merges, carried))
    merge->addIncoming(value, GetInsertBlock());
  llvm::BasicBlock *after = newBlock();
  CreateCondBr(again, head, after);
  SetInsertPoint(after);
}

SmallVector<llvm::Value *> CodeBuilder::loop(
    llvm::Value *from, llvm::Value *to, int64_t step,
    const SmallVector<llvm::Value *> &carried,
    function_ref<SmallVector<llvm::Value *>(llvm::Value *,
                                            const SmallVector<llvm::Value *> &)>
        body) {
  assert(step > 0 && "a loop counts up");
  if (std::optional<int64_t> span = constantOf(CreateSub(to, from));
      span && *span > 0 && *span <= step)
    return body(from, carried);
  auto run = [&] {
    SmallVector<llvm::Value *> state = carried;
    state.push_back(from);
    repeat(state, [&] {
      llvm::Value *at = state.pop_back_val();
      state = body(at, state);
      state.push_back(CreateNSWAdd(at, index(step)));
      return CreateICmpSLT(state.back(), to);
    });
    state.pop_back();
    return state;
  };
  return choose(CreateICmpSLT(from, to), run, [&] { return carried; });
}

void CodeBuilder::loop(llvm::Value *from, llvm::Value *to, int64_t step,
                       function_ref<void(llvm::Value *)> body) {
  loop(from, to, step, {},
       [&](llvm::Value *at, const SmallVector<llvm::Value *> &) {
         body(at);
         return SmallVector<llvm::Value *>();
       });
}

SmallVector<llvm::Value *>
CodeBuilder::choose(llvm::Value *condition,
                    function_ref<SmallVector<llvm::Value *>()> onTrue,
                    function_ref<SmallVector<llvm::Value *>()> onFalse) {
  if (std::optional<int64_t> known = constantOf(condition))
    return *known ? onTrue() : onFalse();
  std::array<llvm::BasicBlock *, 2> arms = {newBlock(), newBlock()};
  std::array<SmallVector<llvm::Value *>, 2> results;
  llvm::BasicBlock *after = newBlock();
  CreateCondBr(condition, arms[0], arms[1]);
  for (int side : {0, 1}) {
    SetInsertPoint(arms[side]);
    results[side] = side == 0 ? onTrue() : onFalse();
    arms[side] = GetInsertBlock();
    CreateBr(after);
  }
  after->moveAfter(arms[1]);
  SetInsertPoint(after);
  assert(results[0].size() == results[1].size() && "the arms must agree");
  SmallVector<llvm::Value *> merged;
  for (auto [x, y] : llvm::zip(results[0], results[1])) {
    llvm::PHINode *merge = CreatePHI(x->getType(), 2);
    merge->addIncoming(x, arms[0]);
    merge->addIncoming(y, arms[1]);
    merged.push_back(merge);
  }
  return merged;
}

void CodeBuilder::branch(llvm::Value *condition, function_ref<void()> onTrue,
                         function_ref<void()> onFalse) {
  auto run = [](function_ref<void()> arm) {
    if (arm)
      arm();
    return SmallVector<llvm::Value *>();
  };
  choose(condition, [&] { return run(onTrue); }, [&] { return run(onFalse); });
}

llvm::AllocaInst *CodeBuilder::variable(llvm::Type *type) {
  InsertPointGuard guard(*this);
  SetInsertPoint(GetInsertBlock()->getParent()->getEntryBlock().begin());
  return CreateAlloca(type);
}

llvm::Value *CodeBuilder::stackRoom(int64_t bytes) {
  llvm::AllocaInst *room = variable(llvm::ArrayType::get(getInt8Ty(), bytes));
  room->setAlignment(llvm::Align(machine.vectorBytes));
  return room;
}

llvm::Value *CodeBuilder::opaque(llvm::Value *value) {
  if (isa<llvm::Constant>(value))
    return value;
  llvm::Type *type = value->getType();
  llvm::CallInst *same = CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(type, type, false), "",
                           "=r,0", /*hasSideEffects=*/false),
      value);
  same->setDoesNotAccessMemory();
  same->setDoesNotThrow();
  same->addFnAttr(llvm::Attribute::WillReturn);
  return same;
}

llvm::Value *CodeBuilder::global(llvm::Constant *content) {
  return new llvm::GlobalVariable(module, content->getType(), true,
                                  llvm::GlobalValue::PrivateLinkage, content);
}

llvm::Value *CodeBuilder::call(StringRef symbol, llvm::Type *result,
                               ArrayRef<llvm::Value *> arguments) {
  auto types = llvm::map_to_vector(
      arguments, [](llvm::Value *argument) { return argument->getType(); });
  return CreateCall(module.getOrInsertFunction(
                        symbol, llvm::FunctionType::get(result, types, false)),
                    arguments);
}

llvm::Value *CodeBuilder::instruction(llvm::Intrinsic::ID id,
                                      ArrayRef<llvm::Value *> arguments,
                                      ArrayRef<llvm::Type *> overloads) {
  llvm::Function *function =
      llvm::Intrinsic::getOrInsertDeclaration(&module, id, overloads);
  SmallVector<llvm::Value *> fitted;
  for (auto [argument, parameter] : llvm::zip(arguments, function->args()))
    fitted.push_back(CreateBitCast(argument, parameter.getType()));
  return CreateCall(function, fitted);
}

llvm::Function *CodeBuilder::startFunction(llvm::Type *result,
                                           ArrayRef<llvm::Type *> parameters,
                                           StringRef symbol) {
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(result, parameters, false),
      symbol.empty() ? llvm::GlobalValue::InternalLinkage
                     : llvm::GlobalValue::ExternalLinkage,
      symbol.empty() ? "part" : symbol, module);
  function->setDoesNotThrow();
  for (const char *name : {"min-legal-vector-width", "prefer-vector-width"})
    function->addFnAttr(name, std::to_string(machine.vectorBytes * 8));
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "", function));
  return function;
}

} // namespace anytile::cpu
