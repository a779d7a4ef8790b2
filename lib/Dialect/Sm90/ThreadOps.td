// The two ops of ours that remain in the code of one thread.
//
// That code is one `llvm.func`. Beside these ops it has `scf`, `llvm.alloca`
// with `llvm.load` and `llvm.store` for private words, and elementwise ops of
// `arith`, `math` and `tt` on scalars. A global address is an i64, and a shared
// one an i32. A tensor map is an `!llvm.ptr` parameter, used through
// `llvm.ptrtoint`. The function's attributes `sm90.threads`, `sm90.shared` and
// `sm90.registers` give its threads, shared bytes and registers at launch.

#ifndef ANYTILE_SM90_THREAD_OPS
#define ANYTILE_SM90_THREAD_OPS

include "Dialect/Sm90/Sm90Base.td"

// Each comment gives the PTX, then `[immediate] (operands) -> results`.
def Instruction : I32EnumAttr<"Instruction", "PTX instruction", [
  // %tid.x -> i32
  I32EnumAttrCase<"ThreadId", 0, "thread_id">,
  // %ctaid and %nctaid [axis] -> i32
  I32EnumAttrCase<"BlockId", 1, "block_id">,
  I32EnumAttrCase<"GridSize", 2, "grid_size">,
  // The start of dynamic shared memory, a multiple of 1,024 -> i32
  I32EnumAttrCase<"SharedBase", 3, "shared_base">,
  // shfl.sync.idx and shfl.sync.bfly (word, lane or mask) -> word
  I32EnumAttrCase<"Shuffle", 4, "shuffle">,
  I32EnumAttrCase<"ShuffleXor", 5, "shuffle_xor">,
  // elect.sync -> i1
  I32EnumAttrCase<"Elect", 6, "elect">,
  // cvt.rn.f16x2.f32 and cvt.rn.bf16x2.f32 (low, high) -> i32
  I32EnumAttrCase<"PackF16", 7, "pack_f16">,
  I32EnumAttrCase<"PackBf16", 8, "pack_bf16">,
  // No instruction, but its operands are computed by here (f32...) -> the same
  I32EnumAttrCase<"Pin", 9, "pin">,

  // bar.warp.sync
  I32EnumAttrCase<"WarpSync", 10, "warp_sync">,
  // bar.sync and bar.arrive [threads] (number of the barrier)
  I32EnumAttrCase<"BarrierSync", 11, "barrier_sync">,
  I32EnumAttrCase<"BarrierArrive", 12, "barrier_arrive">,
  // mbarrier.init [arrivals] (address)
  I32EnumAttrCase<"MbarrierInit", 13, "mbarrier_init">,
  // mbarrier.arrive (address)
  I32EnumAttrCase<"MbarrierArrive", 14, "mbarrier_arrive">,
  // mbarrier.arrive.expect_tx [bytes] (address)
  I32EnumAttrCase<"MbarrierExpect", 15, "mbarrier_expect">,
  // mbarrier.try_wait.parity, until it succeeds (address, parity)
  I32EnumAttrCase<"MbarrierWait", 16, "mbarrier_wait">,
  // fence.mbarrier_init, and fence.proxy.async.shared::cta
  I32EnumAttrCase<"FenceMbarrierInit", 17, "fence_mbarrier_init">,
  I32EnumAttrCase<"FenceProxy", 18, "fence_proxy">,

  // prefetch.tensormap (map)
  I32EnumAttrCase<"PrefetchMap", 19, "prefetch_map">,
  // cp.async.bulk.tensor (destination, mbarrier, map, coordinates, innermost first)
  I32EnumAttrCase<"CopyTensor", 20, "copy_tensor">,
  // ld.global [bytes] (address, what it gives if it does not run) -> the same
  // type, which is i16 for one byte or two, else i32 or i64
  I32EnumAttrCase<"LoadGlobal", 21, "load_global">,
  // st.global [bytes] (address, one such word, or two or four i32)
  I32EnumAttrCase<"StoreGlobal", 22, "store_global">,
  // ld.shared and st.shared, in the same way, but a load has only its address
  I32EnumAttrCase<"LoadShared", 23, "load_shared">,
  I32EnumAttrCase<"StoreShared", 24, "store_shared">,

  // wgmma.commit_group, and wgmma.wait_group [pending] (f32...) -> the same
  I32EnumAttrCase<"WgmmaCommit", 25, "wgmma_commit">,
  I32EnumAttrCase<"WgmmaWait", 26, "wgmma_wait">,
  // setmaxnreg.inc and setmaxnreg.dec [registers]
  I32EnumAttrCase<"GrowRegisters", 27, "grow_registers">,
  I32EnumAttrCase<"ShrinkRegisters", 28, "shrink_registers">,

  // cp.async of 16 bytes (destination, source, how many of them are not zero)
  I32EnumAttrCase<"CopyChunk", 29, "copy_chunk">,
  // cp.async.mbarrier.arrive.noinc, once this thread's chunks have landed (address)
  I32EnumAttrCase<"ArriveAfterChunks", 30, "arrive_after_chunks">
]> {
  let cppNamespace = "::anytile::sm90";
}

def InstructionOp : Sm90Op<"instruction", [AttrSizedOperandSegments]> {
  let summary = "one PTX instruction, run where `predicate` holds";
  let arguments = (ins Instruction:$kind, I32Attr:$immediate, Variadic<AnyType>:$inputs,
                       Optional<I1>:$predicate);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = [{
    $kind `[` $immediate `]` `(` $inputs `)` (`if` $predicate^)? attr-dict
    `:` functional-type($inputs, $outputs)
  }];
}

def Sum : AnyTypeOf<[F32, I32]>;
def ByteOperand : AnyTypeOf<[I8, F8E4M3FN, F8E5M2]>;

def WgmmaOp : Sm90Op<"wgmma", [AttrSizedOperandSegments]> {
  let summary = "`wgmma.fence`, then one `wgmma.mma_async` for each 32 bytes of K";
  let description = [{
    N is twice the number of results. Without `sums`, the first step overwrites
    them. Each step takes a descriptor from `b`, and from `a` either four
    registers or a descriptor. A descriptor is two words, the low one first.
    An operand that is `transposed` is M-major or N-major in shared memory.

    The operands are f16, unless they are `bf16` or have a `byte_type`. Those of
    8 bits are K-major in shared memory, and the sums of i8 are i32.
  }];
  let arguments = (ins Variadic<Sum>:$sums, Variadic<I32>:$a, Variadic<I32>:$b, UnitAttr:$bf16,
                       UnitAttr:$a_in_registers, UnitAttr:$transposed_a, UnitAttr:$transposed_b,
                       OptionalAttr<TypeAttrOf<ByteOperand>>:$byte_type);
  let results = (outs Variadic<Sum>:$outputs);
  let assemblyFormat = [{
    `(` $sums `)` `(` $a `)` `(` $b `)` attr-dict `:` type($outputs)
    `` custom<SumTypes>(ref($sums), ref(type($outputs)), type($sums))
  }];
  let hasVerifier = 1;
}

#endif
