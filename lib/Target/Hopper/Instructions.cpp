#include "Target/Hopper/Instructions.h"

#include "Simt/ThreadBuilder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace anytile::hopper {
namespace {

using llvm::formatv;
using simt::Values;
using sm90::Instruction;

/// One statement of inline PTX. Its outputs are `$0` and on, and its inputs
/// follow them.
class Assembly {
public:
  explicit Assembly(Operation *op) : op(op), count(op->getNumResults()) {
    for (Type type : op->getResultTypes())
      constraints.push_back("=" + letterOf(type));
  }

  /// Returns the operand's name in the text.
  std::string input(Value value) {
    return add(value, letterOf(value.getType()));
  }
  /// The names of some inputs, with commas between them.
  std::string inputs(ValueRange values) {
    return llvm::join(
        llvm::map_to_vector(values, [&](Value value) { return input(value); }),
        ", ");
  }
  /// Has the outputs start with these values.
  void tie(ValueRange values) {
    for (auto [output, value] : llvm::enumerate(values))
      add(value, std::to_string(output));
  }

  void replace(StringRef text) {
    simt::ThreadBuilder b(op);
    auto types = llvm::to_vector(op->getResultTypes());
    if (types.size() > 1)
      types = {LLVM::LLVMStructType::getLiteral(b.getContext(), types)};
    auto call = b.make<LLVM::InlineAsmOp>(
        types, operands, text, llvm::join(constraints, ","),
        /*has_side_effects=*/true, /*is_align_stack=*/false,
        LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
    for (OpResult result : op->getResults())
      result.replaceAllUsesWith(
          op->getNumResults() == 1
              ? call.getRes()
              : b.make<LLVM::ExtractValueOp>(call.getRes(),
                                             result.getResultNumber()));
    op->erase();
  }

private:
  static std::string letterOf(Type type) {
    if (type.isF32())
      return "f";
    if (type.isInteger(1))
      return "b";
    if (type.isInteger(16))
      return "h";
    return type.isInteger(32) ? "r" : "l";
  }

  std::string add(Value value, const std::string &constraint) {
    operands.push_back(value);
    constraints.push_back(constraint);
    return "$" + std::to_string(count++);
  }

  Operation *op;
  unsigned count;
  Values operands;
  SmallVector<std::string> constraints;
};

constexpr StringLiteral kWait = R"({{
AGAIN:
.reg .pred done;
mbarrier.try_wait.parity.shared.b64 done, [{0}], {1};
@!done bra AGAIN;
})";

/// Traps after 2^30 cycles.
constexpr StringLiteral kBoundedWait = R"({{
.reg .pred done;
.reg .u32 start, spent;
mbarrier.try_wait.parity.shared.b64 done, [{0}], {1};
@done bra END;
mov.u32 start, %clock;
AGAIN:
mbarrier.try_wait.parity.shared.b64 done, [{0}], {1};
@done bra END;
mov.u32 spent, %clock;
sub.u32 spent, spent, start;
setp.ge.u32 done, spent, 0x40000000;
@!done bra AGAIN;
trap;
END:
})";

std::string storeText(sm90::InstructionOp op, StringRef space,
                      Assembly &assembly) {
  ValueRange words = op.getInputs().drop_front();
  std::string address = assembly.input(op.getInputs()[0]);
  if (words.size() == 1)
    return formatv("st.{0}.b{1} [{2}], {3};", space, 8 * op.getImmediate(),
                   address, assembly.inputs(words));
  return formatv("st.{0}.v{1}.b32 [{2}], {{{3}};", space, words.size(), address,
                 assembly.inputs(words));
}

std::string textOf(sm90::InstructionOp op, Assembly &assembly,
                   const PtxOptions &options) {
  ValueRange inputs = op.getInputs();
  uint32_t immediate = op.getImmediate();
  auto input = [&](unsigned number) { return assembly.input(inputs[number]); };
  switch (op.getKind()) {
  case Instruction::Elect:
    return "elect.sync _|$0, 0xffffffff;";
  case Instruction::PackF16:
  case Instruction::PackBf16:
    return formatv("cvt.rn.{0}x2.f32 $0, {1};",
                   op.getKind() == Instruction::PackF16 ? "f16" : "bf16",
                   assembly.inputs({inputs[1], inputs[0]}));
  case Instruction::Pin:
    assembly.tie(inputs);
    return "";
  case Instruction::WarpSync:
    return "bar.warp.sync 0xffffffff;";
  case Instruction::BarrierSync:
    return formatv("bar.sync {0}, {1};", input(0), immediate);
  case Instruction::BarrierArrive:
    return formatv("bar.arrive {0}, {1};", input(0), immediate);
  case Instruction::MbarrierInit:
    return formatv("mbarrier.init.shared.b64 [{0}], {1};", input(0), immediate);
  case Instruction::MbarrierArrive:
    return formatv("mbarrier.arrive.shared.b64 _, [{0}];", input(0));
  case Instruction::MbarrierExpect:
    return formatv("mbarrier.arrive.expect_tx.shared.b64 _, [{0}], {1};",
                   input(0), immediate);
  case Instruction::MbarrierWait:
    return formatv((options.boundsWaits ? kBoundedWait : kWait).data(),
                   input(0), input(1));
  case Instruction::FenceMbarrierInit:
    return "fence.mbarrier_init.release.cluster;";
  case Instruction::FenceProxy:
    return "fence.proxy.async.shared::cta;";
  case Instruction::PrefetchMap:
    return formatv("prefetch.tensormap [{0}];", input(0));
  case Instruction::CopyTensor:
    return formatv("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::"
                   "complete_tx::bytes "
                   "[{1}], [{2}, {{{3}}], [{4}];",
                   inputs.size() - 3, input(0), input(2),
                   assembly.inputs(inputs.drop_front(3)), input(1));
  case Instruction::CopyChunk:
    return formatv("cp.async.cg.shared.global [{0}], [{1}], 16, {2};", input(0),
                   input(1), input(2));
  case Instruction::ArriveAfterChunks:
    return formatv("cp.async.mbarrier.arrive.noinc.shared.b64 [{0}];",
                   input(0));
  case Instruction::LoadGlobal:
    assembly.tie(inputs[1]);
    return formatv("ld.global.b{0} $0, [{1}];", 8 * immediate, input(0));
  case Instruction::StoreGlobal:
    return storeText(op, "global", assembly);
  case Instruction::LoadShared:
    return formatv("ld.shared.b{0} $0, [{1}];", 8 * immediate, input(0));
  case Instruction::StoreShared:
    return storeText(op, "shared", assembly);
  case Instruction::WgmmaCommit:
    return "wgmma.commit_group.sync.aligned;";
  case Instruction::WgmmaWait:
    assembly.tie(inputs);
    return formatv("wgmma.wait_group.sync.aligned {0};", immediate);
  case Instruction::GrowRegisters:
    return formatv("setmaxnreg.inc.sync.aligned.u32 {0};", immediate);
  case Instruction::ShrinkRegisters:
    return formatv("setmaxnreg.dec.sync.aligned.u32 {0};", immediate);
  default:
    llvm_unreachable("LLVM has an intrinsic for this instruction");
  }
}

Value sharedBaseOf(simt::ThreadBuilder &b, ModuleOp module) {
  constexpr uint64_t kAlignment = 1024;
  LLVM::GlobalOp array;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    array = b.make<LLVM::GlobalOp>(LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                                   /*isConstant=*/false,
                                   LLVM::Linkage::External, "anytile$shared",
                                   Attribute(), kAlignment, simt::kShared);
  }
  return b.make<LLVM::PtrToIntOp>(b.getI32Type(),
                                  b.make<LLVM::AddressOfOp>(array));
}

/// Null for an instruction that must be inline PTX.
Value asIntrinsic(sm90::InstructionOp op) {
  simt::ThreadBuilder b(op);
  auto call = [&](const Twine &name, ValueRange arguments = {}) {
    return b
        .make<LLVM::CallIntrinsicOp>(
            b.getI32Type(), b.getStringAttr("llvm.nvvm." + name), arguments)
        .getResult(0);
  };
  auto shuffle = [&](StringRef mode) {
    return call("shfl.sync." + mode + ".i32",
                {b.i32(-1), op.getInputs()[0], op.getInputs()[1], b.i32(31)});
  };
  StringRef axis = StringRef("xyz").substr(op.getImmediate(), 1);
  switch (op.getKind()) {
  case Instruction::ThreadId:
    return call("read.ptx.sreg.tid.x");
  case Instruction::BlockId:
    return call("read.ptx.sreg.ctaid." + axis);
  case Instruction::GridSize:
    return call("read.ptx.sreg.nctaid." + axis);
  case Instruction::SharedBase:
    return sharedBaseOf(b, op->getParentOfType<ModuleOp>());
  case Instruction::Shuffle:
    return shuffle("idx");
  case Instruction::ShuffleXor:
    return shuffle("bfly");
  default:
    return {};
  }
}

void spell(sm90::InstructionOp op, const PtxOptions &options) {
  if (Value value = asIntrinsic(op)) {
    op->getResult(0).replaceAllUsesWith(value);
    op.erase();
    return;
  }
  Assembly assembly(op);
  std::string text = textOf(op, assembly, options);
  if (op.getPredicate())
    text = "@" + assembly.input(op.getPredicate()) + " " + text;
  assembly.replace(text);
}

/// The depth and the types, as the name of a `wgmma` has them.
StringRef suffixOf(sm90::WgmmaOp op) {
  if (!op.getByteType())
    return op.getBf16() ? "k16.f32.bf16.bf16" : "k16.f32.f16.f16";
  if (op.getByteType()->isInteger())
    return "k32.s32.s8.s8";
  return isa<Float8E5M2Type>(*op.getByteType()) ? "k32.f32.e5m2.e5m2"
                                                : "k32.f32.e4m3.e4m3";
}

/// The operands that only some types have: the signs of A and B, and whether
/// each that is in shared memory is transposed.
std::string modifiersOf(sm90::WgmmaOp op) {
  if (op.getByteType())
    return op.getByteType()->isInteger() ? "" : ", 1, 1";
  std::string text = ", 1, 1";
  if (!op.getAInRegisters())
    text += op.getTransposedA() ? ", 1" : ", 0";
  return text + (op.getTransposedB() ? ", 1" : ", 0");
}

/// All steps are one statement, so that LLVM puts no copy of a sum between
/// them. A descriptor is put together from its halves, since ptxas can go wrong
/// on sums of 64 bits.
void spell(sm90::WgmmaOp op) {
  Assembly assembly(op);
  assembly.tie(op.getSums());
  std::string sums =
      llvm::join(llvm::map_to_vector(llvm::seq(op.getNumResults()),
                                     [](unsigned number) {
                                       return "$" + std::to_string(number);
                                     }),
                 ", ");
  bool inRegisters = op.getAInRegisters();
  std::string text = "{\n.reg .b64 a, b;\nwgmma.fence.sync.aligned;\n";
  for (size_t step = 0; step < op.getB().size() / 2; ++step) {
    std::string left = "a";
    if (inRegisters) {
      left = "{" + assembly.inputs(op.getA().slice(4 * step, 4)) + "}";
    } else {
      text += "mov.b64 a, {" + assembly.inputs(op.getA().slice(2 * step, 2)) +
              "};\n";
    }
    text +=
        "mov.b64 b, {" + assembly.inputs(op.getB().slice(2 * step, 2)) + "};\n";
    int adds = step > 0 || !op.getSums().empty() ? 1 : 0;
    text += formatv(
        "wgmma.mma_async.sync.aligned.m64n{0}{1} {{{2}}, {3}, b, {4}{5};\n",
        2 * op.getNumResults(), suffixOf(op), sums, left, adds,
        modifiersOf(op));
  }
  assembly.replace(text + "}");
}

} // namespace

LogicalResult spellInstructions(ModuleOp module, const PtxOptions &options) {
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (auto instruction = dyn_cast<sm90::InstructionOp>(op))
      spell(instruction, options);
    else if (auto product = dyn_cast<sm90::WgmmaOp>(op))
      spell(product);
    else if (isa<math::MathDialect, tt::TritonDialect, ub::UBDialect>(
                 op->getDialect()) ||
             isa<arith::DivFOp>(op))
      return spellMathematics(op);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

} // namespace anytile::hopper
