#include "Target/Cpu/CodeBuilder.h"

#include "llvm/IR/InlineAsm.h"

namespace anytile::cpu {

llvm::Type *CodeBuilder::typeOf(Type type, unsigned width) {
  Type lane = elementOf(type);
  if (lane.isF32() || lane.isF64())
    return vectorOf(lane.isF32() ? getFloatTy() : getDoubleTy(), width);
  return vectorOf(getIntNTy(bitsOf(lane)), width);
}

Code CodeBuilder::step(Code base, Code count, Code stride) {
  if (constantOf(count) == 0 || constantOf(stride) == 0)
    return base;
  Code distance = constantOf(stride) == 1 ? count : CreateMul(count, stride);
  if (base->getType()->isPointerTy())
    return CreatePtrAdd(base, distance);
  return constantOf(base) == 0 ? distance : CreateAdd(base, distance);
}

Code CodeBuilder::ramp(llvm::Type *lane, unsigned width, int64_t step) {
  SmallVector<llvm::Constant *> lanes;
  for (int64_t at : llvm::seq<int64_t>(width))
    lanes.push_back(llvm::ConstantInt::get(
        lane, APInt(64, at * step).trunc(lane->getScalarSizeInBits())));
  return width == 1 ? lanes[0] : llvm::ConstantVector::get(lanes);
}

Code CodeBuilder::shuffle(Code x, Code y, unsigned width,
                          function_ref<int64_t(int64_t)> source) {
  int64_t seam = widthOf(x),
          common = std::max<int64_t>({2, seam, y ? widthOf(y) : 0});
  auto stretch = [&](Code value) -> Code {
    if (widthOf(value) == 1)
      return splat(value, common);
    auto lanes = llvm::map_to_vector(llvm::seq<int>(common), [&](int at) {
      return std::cmp_less(at, widthOf(value)) ? at : -1;
    });
    return widthOf(value) == common ? value : CreateShuffleVector(value, lanes);
  };
  SmallVector<int> lanes;
  for (int64_t lane : llvm::seq<int64_t>(width))
    lanes.push_back(source(lane) < seam ? source(lane)
                                        : source(lane) - seam + common);
  x = stretch(x);
  Code result = y ? CreateShuffleVector(x, stretch(y), lanes)
                  : CreateShuffleVector(x, lanes);
  return width == 1 ? CreateExtractElement(result, uint64_t{0}) : result;
}

Code CodeBuilder::concatenate(ArrayRef<Code> parts) {
  if (parts.size() == 1)
    return parts[0];
  size_t half = llvm::bit_ceil(parts.size()) / 2;
  Code x = concatenate(parts.take_front(half)),
       y = concatenate(parts.drop_front(half));
  return shuffle(x, y, widthOf(x) + widthOf(y),
                 [](int64_t lane) { return lane; });
}

Code CodeBuilder::inGroups(ArrayRef<Code> operands, unsigned group,
                           function_ref<Code(ArrayRef<Code>)> apply) {
  unsigned width = widthOf(operands[0]);
  if (width <= group)
    return apply(operands);
  Codes parts;
  for (unsigned first = 0; first < width; first += group)
    parts.push_back(apply(llvm::map_to_vector(operands, [&](Code operand) {
      return extract(operand, first, std::min(group, width - first));
    })));
  return concatenate(parts);
}

void CodeBuilder::repeat(Codes &carried, function_ref<Code()> body) {
  llvm::BasicBlock *before = GetInsertBlock(), *head = newBlock();
  CreateBr(head);
  SetInsertPoint(head);
  SmallVector<llvm::PHINode *> merges;
  for (Code &value : carried) {
    merges.push_back(CreatePHI(value->getType(), 2));
    merges.back()->addIncoming(std::exchange(value, merges.back()), before);
  }
  Code again = body();
  for (auto [merge, value] : llvm::zip(merges, carried))
    merge->addIncoming(value, GetInsertBlock());
  llvm::BasicBlock *after = newBlock();
  CreateCondBr(again, head, after);
  SetInsertPoint(after);
}

Codes CodeBuilder::loop(Code from, Code to, int64_t step, const Codes &carried,
                        function_ref<Codes(Code, const Codes &)> body) {
  if (std::optional<int64_t> span = constantOf(CreateSub(to, from));
      span && *span > 0 && *span <= step)
    return body(from, carried);
  auto run = [&] {
    Codes state = carried;
    state.push_back(from);
    repeat(state, [&] {
      Code at = state.pop_back_val();
      state = body(at, state);
      state.push_back(CreateNSWAdd(at, index(step)));
      return CreateICmpSLT(state.back(), to);
    });
    state.pop_back();
    return state;
  };
  return choose(CreateICmpSLT(from, to), run, [&] { return carried; });
}

void CodeBuilder::loop(Code from, Code to, int64_t step,
                       function_ref<void(Code)> body) {
  loop(from, to, step, {}, [&](Code at, const Codes &) {
    body(at);
    return Codes();
  });
}

Codes CodeBuilder::choose(Code condition, function_ref<Codes()> onTrue,
                          function_ref<Codes()> onFalse) {
  if (std::optional<int64_t> known = constantOf(condition))
    return *known ? onTrue() : onFalse();
  std::array<llvm::BasicBlock *, 2> arms = {newBlock(), newBlock()};
  std::array<Codes, 2> results;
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
  Codes merged;
  for (auto [x, y] : llvm::zip(results[0], results[1])) {
    llvm::PHINode *merge = CreatePHI(x->getType(), 2);
    merge->addIncoming(x, arms[0]);
    merge->addIncoming(y, arms[1]);
    merged.push_back(merge);
  }
  return merged;
}

void CodeBuilder::branch(Code condition, function_ref<void()> onTrue,
                         function_ref<void()> onFalse) {
  auto run = [](function_ref<void()> arm) {
    if (arm)
      arm();
    return Codes();
  };
  choose(condition, [&] { return run(onTrue); }, [&] { return run(onFalse); });
}

llvm::AllocaInst *CodeBuilder::variable(llvm::Type *type) {
  InsertPointGuard guard(*this);
  SetInsertPoint(GetInsertBlock()->getParent()->getEntryBlock().begin());
  return CreateAlloca(type);
}

Code CodeBuilder::opaque(Code pointer) {
  llvm::CallInst *same =
      CreateCall(llvm::InlineAsm::get(
                     llvm::FunctionType::get(getPtrTy(), getPtrTy(), false), "",
                     "=r,0", /*hasSideEffects=*/false),
                 pointer);
  same->setDoesNotAccessMemory();
  same->setDoesNotThrow();
  same->addFnAttr(llvm::Attribute::WillReturn);
  return same;
}

Code CodeBuilder::global(llvm::Constant *content) {
  return new llvm::GlobalVariable(module, content->getType(), true,
                                  llvm::GlobalValue::PrivateLinkage, content);
}

Code CodeBuilder::call(StringRef symbol, llvm::Type *result,
                       ArrayRef<Code> arguments) {
  auto types = llvm::map_to_vector(
      arguments, [](Code argument) { return argument->getType(); });
  return CreateCall(module.getOrInsertFunction(
                        symbol, llvm::FunctionType::get(result, types, false)),
                    arguments);
}

} // namespace anytile::cpu
