// Reading and writing elements in memory, and loops over them.

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

/// Elements up to this far apart are read as one wide vector and a shuffle.
constexpr int64_t kMaxShuffledStride = 4;

Buffer Emitter::bufferAt(llvm::Value *base, ArrayRef<int64_t> shape,
                         Type elementType) {
  Buffer buffer{base, {}, elementType};
  for (int64_t stride : rowMajorStrides(shape))
    buffer.strides.push_back(b.index(stride * bytesOf(elementType)));
  return buffer;
}

Buffer Emitter::bufferOf(Value tile) {
  if (auto found = replayed.find(tile); found != replayed.end())
    return found->second;
  Buffer buffer = ownBuffer(tile);
  if (auto found = borrowed.find(tile); found != borrowed.end()) {
    buffer.base = b.get(found->second[0]);
    for (auto [stride, variable] :
         llvm::zip(buffer.strides, llvm::drop_begin(found->second)))
      stride = b.get(variable);
  }
  return buffer;
}

llvm::Value *Emitter::addressOf(const Buffer &buffer,
                                ArrayRef<llvm::Value *> at) {
  llvm::Value *address = buffer.base;
  for (auto [coordinate, stride] : llvm::zip(at, buffer.strides))
    address = b.step(address, coordinate, stride);
  return address;
}

llvm::Value *Emitter::load(llvm::Value *address, Type elementType,
                           unsigned width, llvm::Value *active,
                           llvm::Value *other) {
  llvm::Type *type = b.typeOf(elementType, width);
  if (elementType.isInteger(1)) {
    Type byte = IntegerType::get(elementType.getContext(), 8);
    return b.CreateTrunc(
        load(address, byte, width, active,
             other ? b.CreateZExt(other, b.typeOf(byte, width)) : nullptr),
        type);
  }
  llvm::Align any;
  other = other ? other : llvm::Constant::getNullValue(type);
  if (widthOf(address) > 1)
    return b.CreateMaskedGather(type, address, any, active, other);
  if (!active)
    return b.CreateAlignedLoad(type, address, any);
  if (width > 1)
    return b.CreateMaskedLoad(type, address, any, active, other);
  return b.choose(
      active,
      [&] { return SmallVector<llvm::Value *>{load(address, elementType, 1)}; },
      [&] { return SmallVector<llvm::Value *>{other}; })[0];
}

void Emitter::store(llvm::Value *address, llvm::Value *values,
                    llvm::Value *active) {
  if (values->getType()->isIntOrIntVectorTy(1))
    values = b.CreateZExt(values, values->getType()->getWithNewBitWidth(8));
  llvm::Align any;
  if (widthOf(address) > 1)
    b.CreateMaskedScatter(values, address, any, active);
  else if (bypassing)
    b.CreateAlignedStore(
         values, address,
         llvm::Align(values->getType()->getPrimitiveSizeInBits() / 8))
        ->setMetadata(
            llvm::LLVMContext::MD_nontemporal,
            llvm::MDNode::get(b.getContext(),
                              llvm::ConstantAsMetadata::get(b.getInt32(1))));
  else if (active && widthOf(values) > 1)
    b.CreateMaskedStore(values, address, any, active);
  else
    b.branch(active ? active : b.getTrue(),
             [&] { b.CreateAlignedStore(values, address, any); });
}

/// A vector of pointers, `stride` bytes apart.
static llvm::Value *spread(CodeBuilder &b, llvm::Value *first,
                           llvm::Value *stride, unsigned width) {
  return b.CreatePtrAdd(first, b.CreateMul(b.ramp(b.getInt64Ty(), width),
                                           b.splat(stride, width)));
}

llvm::Value *Emitter::read(const Buffer &buffer, const Lanes &lanes) {
  llvm::Value *first = addressOf(buffer, lanes.at);
  if (lanes.width == 1)
    return load(first, buffer.elementType, 1);
  llvm::Value *stride =
      b.CreateMul(buffer.strides[lanes.axis], b.index(lanes.step));
  int64_t bytes = bytesOf(buffer.elementType),
          apart = constantOf(stride).value_or(INT32_MAX) / bytes;
  if (apart == 1)
    return load(first, buffer.elementType, lanes.width, lanes.active);
  if (lanes.active || apart < -kMaxShuffledStride || apart > kMaxShuffledStride)
    return load(spread(b, first, stride, lanes.width), buffer.elementType,
                lanes.width, lanes.active);
  int64_t span = apart * (lanes.width - 1), lowest = std::min<int64_t>(span, 0);
  // A load of an odd width is slow, so the last of several overlaps the others.
  int64_t count = std::abs(span) + 1,
          piece = std::min<int64_t>(llvm::bit_ceil(lanes.width), count),
          last = count - piece;
  SmallVector<llvm::Value *> pieces;
  for (int64_t start = 0; start < count; start += piece)
    pieces.push_back(load(
        b.step(first, b.index(lowest + std::min(start, last)), b.index(bytes)),
        buffer.elementType, piece));
  int64_t overlap = std::ssize(pieces) * piece - count;
  return b.shuffle(b.concatenate(pieces), nullptr, lanes.width,
                   [&](int64_t lane) {
                     int64_t at = lane * apart - lowest;
                     return at < last ? at : at + overlap;
                   });
}

void Emitter::write(const Buffer &buffer, const Lanes &lanes,
                    llvm::Value *values) {
  assert(widthOf(values) == lanes.width && "each lane has a value");
  llvm::Value *address = addressOf(buffer, lanes.at);
  if (lanes.width > 1)
    if (llvm::Value *stride =
            b.CreateMul(buffer.strides[lanes.axis], b.index(lanes.step));
        constantOf(stride) != bytesOf(buffer.elementType))
      address = spread(b, address, stride, lanes.width);
  store(address, values, lanes.active);
}

void Emitter::forEachLine(ArrayRef<llvm::Value *> lower,
                          ArrayRef<llvm::Value *> upper, unsigned axis,
                          Visitor visit) {
  Lanes line{SmallVector<llvm::Value *>(lower.size(), b.index(0)), axis};
  auto nest = [&](auto &self, unsigned level) -> void {
    if (level == lower.size())
      return visit(line);
    if (level == axis)
      return self(self, level + 1);
    b.loop(lower[level], upper[level], 1, [&](llvm::Value *at) {
      line.at[level] = at;
      self(self, level + 1);
    });
  };
  nest(nest, 0);
}

void Emitter::forEachLine(ArrayRef<int64_t> shape, unsigned axis,
                          Visitor visit) {
  forEachLine(SmallVector<llvm::Value *>(shape.size(), b.index(0)),
              llvm::map_to_vector(
                  shape, [&](int64_t extent) { return b.index(extent); }),
              axis, visit);
}

Lanes Emitter::masked(const Lanes &first, llvm::Value *count, unsigned width) {
  Lanes lanes = first.narrowed(width);
  lanes.active =
      b.CreateICmpULT(b.ramp(b.getInt32Ty(), width),
                      b.splat(b.CreateTrunc(count, b.getInt32Ty()), width));
  return lanes;
}

void Emitter::forEachVector(const Lanes &line, llvm::Value *from,
                            llvm::Value *to, unsigned width, Visitor visit) {
  assert(llvm::isPowerOf2_32(width) && "the rest is found by a mask");
  llvm::Value *rest = b.CreateAnd(b.CreateSub(to, from), width - 1),
              *edge = b.CreateSub(to, rest);
  auto at = [&](llvm::Value *first, unsigned count) {
    return line.with(line.axis, first).narrowed(count);
  };
  b.loop(from, edge, width,
         [&](llvm::Value *first) { visit(at(first, width)); });
  b.branch(b.CreateIsNotNull(rest), [&] {
    std::optional<int64_t> count = constantOf(rest);
    visit(count ? at(edge, *count) : masked(at(edge, width), rest, width));
  });
}

void Emitter::forEachVector(ArrayRef<int64_t> shape, unsigned width,
                            Visitor visit) {
  if (shape.empty())
    return visit({});
  unsigned axis = innerAxis(shape);
  forEachLine(shape, axis, [&](const Lanes &line) {
    forEachVector(line, b.index(0), b.index(shape[axis]), width, visit);
  });
}

unsigned Emitter::widthFor(Value tile) const {
  constexpr size_t kMaxShortBody = 10;
  constexpr unsigned kUnrolledVectors = 4;
  unsigned wide = kUnrolledVectors * vectorWidth();
  ArrayRef<int64_t> shape = shapeOf(tile);
  if (shape.empty() || shape[innerAxis(shape)] % wide != 0)
    return vectorWidth();
  SetVector<Operation *> body;
  body.insert(tile.getDefiningOp());
  for (size_t index = 0; index < body.size(); ++index) {
    Operation *op = body[index];
    if (index >= kMaxShortBody ||
        !(isa<arith::ArithDialect>(op->getDialect()) ||
          isa<tt::BroadcastOp, tt::ExpandDimsOp, tt::SplatOp>(op)))
      return vectorWidth();
    for (Value operand : op->getOperands())
      if (plan.isRecomputed(operand))
        body.insert(operand.getDefiningOp());
  }
  return wide;
}

void Emitter::define(Value result, unsigned width,
                     function_ref<llvm::Value *(const Lanes &)> produce) {
  forEachVector(shapeOf(result), width, [&](const Lanes &lanes) {
    llvm::Value *values = produce(lanes);
    if (isTile(result))
      write(ownBuffer(result), lanes, values);
    else
      scalars[result] = values;
  });
}

void Emitter::copy(Value tile, int64_t offset) {
  if (!plan.isRecomputed(tile) && !plan.borrowed.contains(tile) &&
      plan.offsets.at(tile) == offset)
    return;
  Buffer to = bufferAt(inArena(offset), shapeOf(tile), elementOf(tile));
  forEachVector(shapeOf(tile), vectorWidth(), [&](const Lanes &lanes) {
    write(to, lanes, evaluate(tile, lanes));
  });
}

void Emitter::copy(const Buffer &from, const Buffer &to,
                   ArrayRef<int64_t> shape) {
  forEachVector(shape, vectorWidth(), [&](const Lanes &lanes) {
    write(to, lanes, read(from, lanes));
  });
}

} // namespace anytile::cpu
