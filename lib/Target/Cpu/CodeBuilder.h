// Shorthand for emitting LLVM IR: loops, branches, and vectors of any width.
//
// A width of 1 is a scalar. A pointer is an i64, and a float of fewer than 32
// bits is an integer that holds its bits.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Target/Cpu/Machine.h"

#include "llvm/IR/IRBuilder.h"

namespace anytile::cpu {

using Code = llvm::Value *;
using Codes = SmallVector<Code, 4>;

inline unsigned widthOf(Code value) {
  auto *vector = dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? vector->getNumElements() : 1;
}

inline std::optional<int64_t> constantOf(Code value) {
  auto *known = dyn_cast<llvm::ConstantInt>(value);
  return known ? std::optional(known->getSExtValue()) : std::nullopt;
}

class CodeBuilder : public llvm::IRBuilder<> {
public:
  CodeBuilder(llvm::Module &module, const Machine &machine)
      : IRBuilder(module.getContext()), module(module), machine(machine) {}

  llvm::Module &module;
  const Machine &machine;

  static llvm::Type *vectorOf(llvm::Type *lane, unsigned width) {
    return width == 1 ? lane : llvm::FixedVectorType::get(lane, width);
  }
  /// The type that holds `width` lanes of a tile.
  llvm::Type *typeOf(Type type, unsigned width = 1);

  Code index(int64_t value) { return getInt64(value); }
  /// Constants of the type of `like`.
  static Code integer(Code like, int64_t value) {
    return llvm::ConstantInt::get(
        like->getType(),
        APInt(64, value).trunc(like->getType()->getScalarSizeInBits()));
  }
  static Code real(Code like, double value) {
    return llvm::ConstantFP::get(like->getType(), value);
  }
  /// `base + count * stride`, on i64.
  Code step(Code base, Code count, Code stride);
  Code min(Code x, Code y) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, y);
  }
  Code max(Code x, Code y) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, y);
  }
  /// The same bits, as lanes of another type of the same size.
  Code reinterpret(Code value, llvm::Type *lane) {
    return CreateBitCast(value, vectorOf(lane, widthOf(value)));
  }

  Code splat(Code scalar, unsigned width) {
    return width == 1 ? scalar : CreateVectorSplat(width, scalar);
  }
  /// `0, step, 2 * step, ...`
  static Code ramp(llvm::Type *lane, unsigned width, int64_t step = 1);
  /// Lane `i` of the result is lane `source(i)` of `x` followed by `y`, which
  /// may be null, and may differ from `x` in width.
  Code shuffle(Code x, Code y, unsigned width,
               function_ref<int64_t(int64_t)> source);
  Code extract(Code value, unsigned first, unsigned width) {
    return shuffle(value, nullptr, width,
                   [&](int64_t lane) { return first + lane; });
  }
  /// A lane of `x`, then one of `y`, in turn.
  Code interleave(Code x, Code y) {
    return shuffle(x, y, 2 * widthOf(x), [&](int64_t lane) {
      return lane % 2 * widthOf(x) + lane / 2;
    });
  }
  /// Joins vectors end to end.
  Code concatenate(ArrayRef<Code> parts);
  /// Applies `apply` to each group of `group` lanes of the operands.
  Code inGroups(ArrayRef<Code> operands, unsigned group,
                function_ref<Code(ArrayRef<Code>)> apply);

  /// Runs `body` for `from <= i < to`, by a positive `step`, passing values
  /// along.
  Codes loop(Code from, Code to, int64_t step, const Codes &carried,
             function_ref<Codes(Code, const Codes &)> body);
  void loop(Code from, Code to, int64_t step, function_ref<void(Code)> body);
  /// Runs `body` once, then again for as long as it returns true. It updates
  /// `carried`.
  void repeat(Codes &carried, function_ref<Code()> body);
  Codes choose(Code condition, function_ref<Codes()> onTrue,
               function_ref<Codes()> onFalse);
  void branch(Code condition, function_ref<void()> onTrue,
              function_ref<void()> onFalse = {});

  llvm::BasicBlock *newBlock() {
    return llvm::BasicBlock::Create(getContext(), "",
                                    GetInsertBlock()->getParent());
  }
  /// A mutable scalar, which LLVM turns back into registers.
  llvm::AllocaInst *variable(llvm::Type *type);
  Code get(llvm::AllocaInst *variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }
  Code pointer(Code address) {
    return CreateIntToPtr(address, vectorOf(getPtrTy(), widthOf(address)));
  }
  /// The same pointer, of which LLVM knows nothing. Addresses at constant
  /// distances from it then share its register, where LLVM would step each on
  /// its own.
  Code opaque(Code pointer);
  Code global(llvm::Constant *content);
  Code call(StringRef symbol, llvm::Type *result, ArrayRef<Code> arguments);
};

} // namespace anytile::cpu
