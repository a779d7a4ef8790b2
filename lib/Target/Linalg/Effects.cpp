// Atomics, assertions, printing, and memory that belongs to no one argument.

#include "Runtime/HostCalls.h"
#include "Target/Linalg/Exporter.h"
#include "Target/Linalg/Floats.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace anytile::linalg_export {

static Value toPointer(Builder &b, Value address) {
  return b.make<LLVM::IntToPtrOp>(LLVM::LLVMPointerType::get(b.getContext()),
                                  address);
}

/// No `memref` op does this, so it builds the descriptor.
Value memoryAtAddress(Builder &b, Value address, Type elementType) {
  Value pointer = toPointer(b, address);
  Values fields = {pointer, pointer, b.zero(b.getI64Type())};
  Value descriptor = b.make<LLVM::PoisonOp>(LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(fields).getTypes())));
  for (auto [position, field] : llvm::enumerate(fields))
    descriptor = b.make<LLVM::InsertValueOp>(
        descriptor, field, ArrayRef<int64_t>(static_cast<int64_t>(position)));
  return b
      .make<UnrealizedConversionCastOp>(MemRefType::get({}, elementType),
                                        descriptor)
      .getResult(0);
}

static arith::AtomicRMWKind kindOf(tt::AtomicKind kind) {
  using Kind = arith::AtomicRMWKind;
  switch (kind) {
  case tt::AtomicKind::And:
    return Kind::andi;
  case tt::AtomicKind::Or:
    return Kind::ori;
  case tt::AtomicKind::Xor:
    return Kind::xori;
  case tt::AtomicKind::Add:
    return Kind::addi;
  case tt::AtomicKind::FAdd:
    return Kind::addf;
  case tt::AtomicKind::Max:
    return Kind::maxs;
  case tt::AtomicKind::Min:
    return Kind::mins;
  case tt::AtomicKind::UMax:
    return Kind::maxu;
  case tt::AtomicKind::UMin:
    return Kind::minu;
  case tt::AtomicKind::Exchange:
    break;
  }
  return Kind::assign;
}

Values Exporter::emitAtomic(tt::AtomicRmwOp op) {
  if (isFloat8(elementOf(op.getVal())))
    return refuse(op, "an atomic on 8-bit floats cannot be exported");
  return {gather(op, op.getMask(), {}, [&](const Values &at) -> Value {
    Value element = elementAt(op.getVal(), at),
          memory = memoryOfElement(op.getPtr(), at);
    return b.make<memref::AtomicRMWOp>(kindOf(op.getAtomicRmwOp()), element,
                                       memory, b.index(0));
  })};
}

/// Upstream's deallocation refuses both `memref.generic_atomic_rmw` and
/// `llvm.cmpxchg`, but takes a call to a function that holds the latter.
static LLVM::LLVMFuncOp swapFunction(Builder &b, ModuleOp module, Type word) {
  std::string name = "anytile.swap.i" + std::to_string(bitsOf(word));
  if (auto known = module.lookupSymbol<LLVM::LLVMFuncOp>(name))
    return known;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(module.getBody());
  auto function = b.make<LLVM::LLVMFuncOp>(
      name, LLVM::LLVMFunctionType::get(word, {b.getI64Type(), word, word}),
      LLVM::Linkage::Private);
  b.setInsertionPointToStart(function.addEntryBlock(b));
  Value pair = b.make<LLVM::AtomicCmpXchgOp>(
      toPointer(b, function.getArgument(0)), function.getArgument(1),
      function.getArgument(2), LLVM::AtomicOrdering::acq_rel,
      LLVM::AtomicOrdering::acquire);
  Value old = b.make<LLVM::ExtractValueOp>(pair, ArrayRef<int64_t>{0});
  b.make<LLVM::ReturnOp>(old);
  return function;
}

Value Exporter::emitSwap(tt::AtomicCasOp op) {
  Type elementType = exportedType(elementOf(op.getVal())),
       word = b.getIntegerType(bitsOf(elementType));
  LLVM::LLVMFuncOp swap =
      swapFunction(b, source->getParentOfType<ModuleOp>(), word);
  return gather(op, {}, {}, [&](const Values &at) {
    Values in = {elementAt(op.getPtr(), at)};
    for (Value tile : op->getOperands().drop_front())
      in.push_back(b.createOrFold<arith::BitcastOp>(word, elementAt(tile, at)));
    return b.createOrFold<arith::BitcastOp>(
        elementType, b.make<LLVM::CallOp>(swap, in).getResult());
  });
}

void Exporter::emitAssert(tt::AssertOp op) {
  b.forEachElement(shapeOf(op.getCondition()), [&](const Values &at) {
    b.make<cf::AssertOp>(elementAt(op.getCondition(), at),
                         assertionMessage(op));
  });
}

void Exporter::print(StringRef format, ValueRange arguments) {
  auto module = source->getParentOfType<ModuleOp>();
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  OpBuilder::InsertPoint here = b.saveInsertionPoint();
  b.setInsertionPointToStart(module.getBody());
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>("printf");
  if (!callee)
    callee = b.make<LLVM::LLVMFuncOp>(
        "printf", LLVM::LLVMFunctionType::get(b.getI32Type(), pointer,
                                              /*isVarArg=*/true));
  std::string text = format.str() + '\0';
  auto global = b.make<LLVM::GlobalOp>(
      LLVM::LLVMArrayType::get(b.getI8Type(), text.size()), /*isConstant=*/true,
      LLVM::Linkage::Private,
      "format." + std::to_string(module.getBody()->getOperations().size()) +
          "." + source.getSymName().str(),
      b.getStringAttr(text));
  b.restoreInsertionPoint(here);
  Values operands = {b.make<LLVM::AddressOfOp>(global)};
  llvm::append_range(operands, arguments);
  b.make<LLVM::CallOp>(callee, operands);
}

void Exporter::emitPrint(tt::PrintOp op) {
  auto label = [&](unsigned operand) {
    std::string escaped;
    for (char c : printLabel(op, operand))
      escaped.append(c == '%' ? 2 : 1, c);
    return escaped;
  };
  const std::string program = "pid (%d, %d, %d)";
  ValueRange ids = ValueRange(grid).take_back(3);
  if (op.getArgs().empty())
    print(program + label(0) + "\n", ids);
  for (auto [index, tile] : llvm::enumerate(op.getArgs()))
    b.forEachElement(shapeOf(tile), [&](const Values &at) {
      std::string format = program + " idx (";
      Values arguments(ids);
      for (Value coordinate : at) {
        format += arguments.size() > ids.size() ? ", %d" : "%d";
        arguments.push_back(b.resize(coordinate, 32));
      }
      format += ")" + label(index);
      Value element = elementAt(tile, at);
      unsigned bits = bitsOf(element.getType());
      PrintFormat style = printFormatOf(op, index);
      if (style == PrintFormat::Real) {
        format += "%f";
        element = convertFloat(b, element, b.getF64Type());
      } else if (style == PrintFormat::Signed) {
        format += "%lld";
        element = b.resize(element, 64);
      } else {
        format += style == PrintFormat::Unsigned
                      ? "%llu"
                      : "0x%0" + std::to_string((bits + 3) / 4) + "llx";
        if (isa<FloatType>(element.getType()))
          element = b.make<arith::BitcastOp>(b.getIntegerType(bits), element);
        element =
            b.with<arith::AndIOp>(b.resize(element, 64), llvm::maxUIntN(bits));
      }
      arguments.push_back(element);
      print(format + "\n", arguments);
    });
}

} // namespace anytile::linalg_export
