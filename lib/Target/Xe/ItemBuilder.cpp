#include "Target/Xe/ItemBuilder.h"

namespace anytile::xe {

Type ItemBuilder::storageOf(Type type) {
  Type lane = elementOf(type);
  return isa<Float16Type, Float32Type, Float64Type>(lane)
             ? lane
             : getIntegerType(bitsOf(lane));
}

Value ItemBuilder::hasBits(Value value, uint32_t mask, uint32_t bits) {
  return mask == 0 ? Value()
                   : compare(arith::CmpIPredicate::eq,
                             fold<arith::AndIOp>(value, mask), bits);
}

Value ItemBuilder::extend(Value value, unsigned bits) {
  return bitsOf(value.getType()) < bits
             ? createOrFold<arith::ExtUIOp>(getIntegerType(bits), value)
             : resize(value, bits);
}

Value ItemBuilder::toBits(Value value) {
  if (value.getType().isInteger())
    return extend(value, 8 * bytesOf(value.getType()));
  if (auto cast = value.getDefiningOp<arith::BitcastOp>())
    return cast.getIn();
  return createOrFold<arith::BitcastOp>(getIntegerType(bitsOf(value.getType())),
                                        value);
}

Value ItemBuilder::fromBits(Value bits, Type type) {
  if (type.isInteger(1))
    return compare(arith::CmpIPredicate::ne, bits, 0);
  return bits.getType() == type ? bits : make<arith::BitcastOp>(type, bits);
}

Value ItemBuilder::pack(ArrayRef<Value> parts) {
  unsigned each = 8 * bytesOf(parts[0].getType()), bits = each * parts.size();
  // What a block load gave as one word goes to DPAS as that word.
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

Values ItemBuilder::unpack(Value word, Type part) {
  Values parts;
  for (size_t place = 0, each = bitsOf(part);
       place * each < bitsOf(word.getType()); ++place) {
    parts.push_back(
        fromBits(resize(fold<arith::ShRUIOp>(word, place * each), each), part));
    origins[parts.back()] = {word, place};
  }
  return parts;
}

Value ItemBuilder::vector(ArrayRef<Value> elements) {
  Value all = make<LLVM::UndefOp>(
      VectorType::get(std::ssize(elements), elements[0].getType()));
  for (auto [place, element] : llvm::enumerate(elements))
    all = make<LLVM::InsertElementOp>(all, element, i32(place));
  return all;
}

Values ItemBuilder::elements(Value vector) {
  Values all;
  for (int64_t place :
       llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    all.push_back(make<LLVM::ExtractElementOp>(vector, i32(place)));
  return all;
}

Values ItemBuilder::choose(Value condition, TypeRange types,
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

void ItemBuilder::when(Value condition, function_ref<void()> body) {
  auto onTrue = [&] {
    body();
    return Values();
  };
  choose(condition, {}, onTrue, [] { return Values(); });
}

Value ItemBuilder::global(Value address) {
  return make<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(getContext(), kGlobal), address);
}

Value ItemBuilder::read(Value pointer, Type type, bool isVolatile) {
  Type stored = type.isInteger(1) ? getI8Type() : type;
  return fromBits(
      make<LLVM::LoadOp>(stored, pointer, bytesOf(type), isVolatile), type);
}

void ItemBuilder::write(Value pointer, Value value) {
  make<LLVM::StoreOp>(value.getType().isInteger(1) ? toBits(value) : value,
                      pointer, bytesOf(value.getType()));
}

LLVM::CallOp ItemBuilder::call(StringRef name, Type result,
                               ValueRange arguments, bool isConvergent) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    bool isVariadic = name == "printf";
    auto parameters = llvm::to_vector(
        arguments.take_front(isVariadic ? 1 : arguments.size()).getTypes());
    function = make<LLVM::LLVMFuncOp>(
        name, LLVM::LLVMFunctionType::get(
                  result ? result : LLVM::LLVMVoidType::get(getContext()),
                  parameters, isVariadic));
    function.setCConv(LLVM::CConv::SPIR_FUNC);
    function.setConvergent(isConvergent);
  }
  auto op = make<LLVM::CallOp>(function, arguments);
  op.setCConv(LLVM::CConv::SPIR_FUNC);
  return op;
}

void ItemBuilder::barrier() {
  constexpr int64_t kFencesSharedAndGlobal = 3;
  call("_Z7barrierj", {}, i32(kFencesSharedAndGlobal), /*isConvergent=*/true);
}

Value ItemBuilder::shuffle(Value value, Value lane) {
  Value bits = toBits(value);
  Values words =
      unpack(extend(bits, std::max(bitsOf(bits.getType()), 32U)), getI32Type());
  for (Value &word : words)
    word = call("_Z17sub_group_shufflejj", getI32Type(), {word, lane},
                /*isConvergent=*/true)
               .getResult();
  return fromBits(resize(pack(words), bitsOf(bits.getType())), value.getType());
}

LLVM::CallOp ItemBuilder::print(StringRef format, ValueRange arguments) {
  LLVM::GlobalOp text;
  {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(module.getBody());
    std::string bytes = format.str() + '\0';
    text = make<LLVM::GlobalOp>(
        LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        "anytile.format" + std::to_string(strings++), getStringAttr(bytes), 1,
        kConstant);
  }
  Values all = {make<LLVM::AddressOfOp>(text)};
  llvm::append_range(all, arguments);
  return call("printf", getI32Type(), all);
}

} // namespace anytile::xe
