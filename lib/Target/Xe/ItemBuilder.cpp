#include "Target/Xe/ItemBuilder.h"

namespace anytile::xe {

Type ItemBuilder::storageOf(Type type) {
  Type elementType = elementOf(type);
  return isa<Float16Type, Float32Type, Float64Type>(elementType)
             ? elementType
             : getIntegerType(bitsOf(elementType));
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

Value ItemBuilder::shuffleWord(Value word, Value lane) {
  return call("_Z17sub_group_shufflejj", getI32Type(), {word, lane},
              /*isConvergent=*/true)
      .getResult();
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
