#include "Simt/ThreadBuilder.h"

namespace anytile::simt {

Value ThreadBuilder::hasBits(Value value, uint32_t mask, uint32_t bits) {
  return mask == 0 ? Value()
                   : compare(arith::CmpIPredicate::eq,
                             fold<arith::AndIOp>(value, mask), bits);
}

Value ThreadBuilder::extend(Value value, unsigned bits) {
  return bitsOf(value.getType()) < bits
             ? createOrFold<arith::ExtUIOp>(getIntegerType(bits), value)
             : resize(value, bits);
}

Value ThreadBuilder::toBits(Value value) {
  if (value.getType().isInteger())
    return extend(value, 8 * bytesOf(value.getType()));
  if (auto cast = value.getDefiningOp<arith::BitcastOp>())
    return cast.getIn();
  return createOrFold<arith::BitcastOp>(getIntegerType(bitsOf(value.getType())),
                                        value);
}

Value ThreadBuilder::fromBits(Value bits, Type type) {
  if (type.isInteger(1))
    return compare(arith::CmpIPredicate::ne, bits, 0);
  return bits.getType() == type ? bits : make<arith::BitcastOp>(type, bits);
}

Value ThreadBuilder::pack(ArrayRef<Value> parts) {
  unsigned each = 8 * bytesOf(parts[0].getType()), bits = each * parts.size();
  // What came as one word goes on as that word.
  Value whole = origins.lookup(parts[0]).first;
  if (whole && bitsOf(whole.getType()) == bits &&
      llvm::all_of(llvm::enumerate(parts), [&](auto part) {
        return origins.lookup(part.value()) == std::pair(whole, part.index());
      }))
    return whole;
  Value word = extend(toBits(parts[0]), bits);
  for (size_t place = 1; place < parts.size(); ++place)
    word = make<arith::OrIOp>(
        word,
        with<arith::ShLIOp>(extend(toBits(parts[place]), bits), place * each));
  return word;
}

Values ThreadBuilder::unpack(Value word, Type part) {
  Values parts;
  for (size_t place = 0, each = bitsOf(part);
       place * each < bitsOf(word.getType()); ++place) {
    parts.push_back(
        fromBits(resize(fold<arith::ShRUIOp>(word, place * each), each), part));
    origins[parts.back()] = {word, place};
  }
  return parts;
}

Values ThreadBuilder::choose(Value condition, TypeRange types,
                             function_ref<Values()> onTrue,
                             function_ref<Values()> onFalse) {
  if (std::optional<int64_t> known = condition ? uniformInteger(condition) : 1)
    return *known != 0 ? onTrue() : onFalse();
  auto branch = make<scf::IfOp>(types, condition, true, true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  make<scf::YieldOp>(onTrue());
  setInsertionPointToStart(branch.elseBlock());
  make<scf::YieldOp>(onFalse());
  return branch.getResults();
}

void ThreadBuilder::when(Value condition, function_ref<void()> body) {
  auto onTrue = [&] {
    body();
    return Values();
  };
  choose(condition, {}, onTrue, [] { return Values(); });
}

Value ThreadBuilder::global(Value address) {
  return make<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(getContext(), kGlobal), address);
}

Value ThreadBuilder::read(Value pointer, Type type, bool isVolatile) {
  Type stored = type.isInteger(1) ? getI8Type() : type;
  return fromBits(
      make<LLVM::LoadOp>(stored, pointer, bytesOf(type), isVolatile), type);
}

void ThreadBuilder::write(Value pointer, Value value) {
  make<LLVM::StoreOp>(value.getType().isInteger(1) ? toBits(value) : value,
                      pointer, bytesOf(value.getType()));
}

} // namespace anytile::simt
