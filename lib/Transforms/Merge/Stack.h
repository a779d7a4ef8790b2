// Emits the work of all the members of a group at once.

#pragma once

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Merge/Forms.h"

namespace anytile::merge {

/// What a kernel's author has told Triton about the elements of a value.
constexpr std::array<StringLiteral, 3> kHints = {
    "tt.contiguity", "tt.constancy", "tt.divisibility"};

struct Members {
  SmallVector<Value> ids;
  /// An i32, with a bit for each that counts.
  Value bits;
  /// If set, those that count are the first so many, or all if that is more,
  /// and their ids follow one another. Then the stacked rows can be one range,
  /// with one bound, which TMA can load.
  Value count;
};

/// Emits each op in the forms that are needed of it.
///
/// Where the members cannot run an op together, a loop runs it for each in
/// turn. In that loop, plain values are the one member's. Stacked values keep
/// their shape, so no data moves, but the other members' rows mean nothing.
/// Those rows load and store nothing, and their results are dropped.
class Stacker {
public:
  Stacker(TileBuilder &b, const Forms &forms, Block &block,
          const Members &members);

  void emit(Block &block);

private:
  /// One value, or one for each member.
  using Copies = SmallVector<Value, 1>;

  // Stack.cpp
  void emitOp(Operation *op);
  void emitPlain(Operation *op);
  void emitStacked(Operation *op, Form axis);
  void stackPlainResults(Operation *op, Form axis);
  void protectIdleRows(Operation *made, Form axis);
  Value spread(ArrayRef<Value> copies, ArrayRef<int64_t> shape, Form axis);
  Value joinRanges(Operation *op);
  std::optional<int64_t> stepOf(Value scalar, unsigned depth = 0) const;
  Value rowsThatCount(ArrayRef<int64_t> shape, Form axis);
  Value memberOfRows(int64_t extent);
  Type stackedType(Type type, Form axis) const;
  Copies lookup(Value value, Form form) const;
  size_t countCopies(Value value, Form form) const;

  // Control.cpp
  void emitControlFlow(Operation *op);
  void emitPlainResultsApart(Operation *op);
  void emitInTurn(Operation *op);
  Stacker alone(Operation *op, function_ref<Value(ArrayRef<Value>)> pick) const;
  SmallVector<Form> formsOf(Value value) const;
  SmallVector<Value> flatten(ValueRange values, ValueRange layout) const;
  SmallVector<Type> typesOf(ValueRange layout) const;
  void bind(ValueRange values, ValueRange layout, ValueRange made);

  TileBuilder &b;
  const Forms &forms;
  int64_t size;
  /// `Members` has these two.
  Value members, count;
  /// Whether plain values are those of a single member.
  bool isAlone = false;
  /// If not, it emits only plain values, and no stores.
  bool stacks = true;
  DenseMap<std::pair<Value, Form>, Copies> emitted;
};

} // namespace anytile::merge
