// Shorthand for emitting LLVM IR: loops, branches, and vectors of any width.
//
// A width of 1 is a scalar. A pointer is an i64, and a float of fewer than 32
// bits is an integer that holds its bits.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Target/Cpu/Machine.h"

#include "llvm/IR/IRBuilder.h"

namespace anytile::cpu {

inline unsigned widthOf(llvm::Value *value) {
  auto *vector = dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? vector->getNumElements() : 1;
}

inline std::optional<int64_t> constantOf(llvm::Value *value) {
  auto *known = dyn_cast<llvm::ConstantInt>(value);
  return known ? std::optional(known->getSExtValue()) : std::nullopt;
}

class CodeBuilder : public llvm::IRBuilder<> {
public:
  CodeBuilder(llvm::Module &module, const Machine &machine)
      : IRBuilder(module.getContext()), module(module), machine(machine) {}

  llvm::Module &module;
  const Machine &machine;
  /// Narrow floats, each with its type, that lost nothing of these f32.
  DenseMap<std::pair<llvm::Value *, Type>, llvm::Value *> exactSingles;

  static llvm::Type *vectorOf(llvm::Type *elementType, unsigned width) {
    return width == 1 ? elementType
                      : llvm::FixedVectorType::get(elementType, width);
  }
  /// The type that holds `width` elements of a tile.
  llvm::Type *typeOf(Type type, unsigned width = 1);

  llvm::Value *index(int64_t value) { return getInt64(value); }
  /// Constants of the type of `like`.
  static llvm::Value *integer(llvm::Value *like, int64_t value) {
    return llvm::ConstantInt::get(
        like->getType(),
        APInt(64, value).trunc(like->getType()->getScalarSizeInBits()));
  }
  static llvm::Value *real(llvm::Value *like, double value) {
    return llvm::ConstantFP::get(like->getType(), value);
  }
  /// `base + count * stride`, on i64.
  llvm::Value *step(llvm::Value *base, llvm::Value *count, llvm::Value *stride);
  llvm::Value *min(llvm::Value *x, llvm::Value *y) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, y);
  }
  llvm::Value *max(llvm::Value *x, llvm::Value *y) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, y);
  }
  /// The same bits, as lanes of another type of the same size.
  llvm::Value *reinterpret(llvm::Value *value, llvm::Type *elementType) {
    return CreateBitCast(value, vectorOf(elementType, widthOf(value)));
  }

  llvm::Value *splat(llvm::Value *scalar, unsigned width) {
    return width == 1 ? scalar : CreateVectorSplat(width, scalar);
  }
  /// `0, step, 2 * step, ...`
  static llvm::Value *ramp(llvm::Type *elementType, unsigned width,
                           int64_t step = 1);
  /// Lane `i` of the result is lane `source(i)` of `x` followed by `y`, which
  /// may be null, and may differ from `x` in width.
  llvm::Value *shuffle(llvm::Value *x, llvm::Value *y, unsigned width,
                       function_ref<int64_t(int64_t)> source);
  llvm::Value *extract(llvm::Value *value, unsigned first, unsigned width) {
    return shuffle(value, nullptr, width,
                   [&](int64_t lane) { return first + lane; });
  }
  /// A lane of `x`, then one of `y`, in turn.
  llvm::Value *interleave(llvm::Value *x, llvm::Value *y) {
    return shuffle(x, y, 2 * widthOf(x), [&](int64_t lane) {
      return lane % 2 * widthOf(x) + lane / 2;
    });
  }
  /// Joins vectors end to end.
  llvm::Value *concatenate(ArrayRef<llvm::Value *> parts);
  /// Transposes a square of vectors in registers.
  SmallVector<llvm::Value *> transposeSquare(SmallVector<llvm::Value *> rows);
  /// Applies `apply` to each group of `group` lanes of the operands.
  llvm::Value *
  inGroups(ArrayRef<llvm::Value *> operands, unsigned group,
           function_ref<llvm::Value *(ArrayRef<llvm::Value *>)> apply);

  /// Runs `body` for `from <= i < to`, by a positive `step`, passing values
  /// along.
  SmallVector<llvm::Value *>
  loop(llvm::Value *from, llvm::Value *to, int64_t step,
       const SmallVector<llvm::Value *> &carried,
       function_ref<SmallVector<llvm::Value *>(
           llvm::Value *, const SmallVector<llvm::Value *> &)>
           body);
  void loop(llvm::Value *from, llvm::Value *to, int64_t step,
            function_ref<void(llvm::Value *)> body);
  /// Runs `body` once, then again for as long as it returns true. It updates
  /// `carried`.
  void repeat(SmallVector<llvm::Value *> &carried,
              function_ref<llvm::Value *()> body);
  SmallVector<llvm::Value *>
  choose(llvm::Value *condition,
         function_ref<SmallVector<llvm::Value *>()> onTrue,
         function_ref<SmallVector<llvm::Value *>()> onFalse);
  void branch(llvm::Value *condition, function_ref<void()> onTrue,
              function_ref<void()> onFalse = {});

  llvm::BasicBlock *newBlock() {
    return llvm::BasicBlock::Create(getContext(), "",
                                    GetInsertBlock()->getParent());
  }
  /// A mutable scalar, which LLVM turns back into registers.
  llvm::AllocaInst *variable(llvm::Type *type);
  /// Memory on the stack, aligned for any vector.
  llvm::Value *stackRoom(int64_t bytes);
  llvm::Value *get(llvm::AllocaInst *variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }
  llvm::Value *pointer(llvm::Value *address) {
    return CreateIntToPtr(address, vectorOf(getPtrTy(), widthOf(address)));
  }
  /// The same pointer or counter, of which LLVM knows nothing. The addresses
  /// that come from it then share its register, where LLVM would step each on
  /// its own.
  llvm::Value *opaque(llvm::Value *value);
  llvm::Value *global(llvm::Constant *content);
  llvm::Value *call(StringRef symbol, llvm::Type *result,
                    ArrayRef<llvm::Value *> arguments);
  /// Calls an intrinsic, with the bits of each argument as the type that it
  /// wants.
  llvm::Value *instruction(llvm::Intrinsic::ID id,
                           ArrayRef<llvm::Value *> arguments,
                           ArrayRef<llvm::Type *> overloads = {});
  /// Adds a function, and goes on in its body. Without a symbol, it is private.
  llvm::Function *startFunction(llvm::Type *result,
                                ArrayRef<llvm::Type *> parameters,
                                StringRef symbol);
};

} // namespace anytile::cpu
