// The ops that work on whole tiles. Those of one thread are in ThreadOps.td.
//
// A ring is a queue of tiles in shared memory. `copy_box` fills its next slot,
// `wait` takes the next slot once it is full, and `release` hands a slot back.
// Both sides count their own way round the ring, so no op names a position.

#ifndef ANYTILE_SM90_OPS
#define ANYTILE_SM90_OPS

include "Dialect/Sm90/Sm90Base.td"
include "Dialect/Sm90/ThreadOps.td"

def Matrix : 2DTensorOf<[AnySignlessInteger, AnyFloat]>;
def Sums : 2DTensorOf<[F32, I32]>;
def FloatSums : 2DTensorOf<[F32]>;

def RingOp : Sm90Op<"ring"> {
  let summary = "declares a ring";
  let description = [{
    The rows of `tile` are contiguous in global memory. `wide_tail` gives its
    last strip the pitch of the others: see `SharedTile`. `streams` says that a
    loop fills it, so that it gains by more slots, and `gathered` that
    `copy_rows` does. `offset` and `barriers` are
    places in shared memory.
  }];
  let arguments = (ins TypeAttrOf<Matrix>:$tile, UnitAttr:$wide_tail, UnitAttr:$streams,
                       UnitAttr:$gathered,
                       DefaultValuedAttr<I32Attr, "1">:$slots,
                       DefaultValuedAttr<I32Attr, "0">:$offset,
                       DefaultValuedAttr<I32Attr, "0">:$barriers);
  let results = (outs Ring:$result);
  let assemblyFormat = "$tile attr-dict";
  let hasVerifier = 1;
}

def CopyBoxOp : Sm90Op<"copy_box", [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "starts to fill the next slot by TMA, once that slot is free";
  let description = [{
    There is a map for the whole strips, if the tile has any, and then one for
    a narrower last strip, if it has one. Coordinates go outermost first.

    Where a `guard` fails, the slot is filled element by element instead. The
    region gives an element from its row, its column and the `captures`.
  }];
  let arguments = (ins Ring:$ring, Variadic<TensorMap>:$maps, Variadic<I32>:$coordinates,
                       Optional<I1>:$guard, Variadic<AnyType>:$captures);
  let regions = (region MaxSizedRegion<1>:$element);
  let assemblyFormat = [{
    $maps `[` $coordinates `]` `into` $ring
    (`if` $guard^ `else` `(` $captures `:` type($captures) `)` $element)? attr-dict
  }];
  let hasVerifier = 1;
}

def CopyRowsOp : Sm90Op<"copy_rows"> {
  let summary = "starts to fill the next slot from rows that may lie anywhere";
  let description = [{
    Each row is in aligned chunks of 16 bytes. At a chunk's first element,
    `kept` says how many of its elements are read; the rest are zero. All of
    the producer's warpgroup takes part, and the ring must be `gathered`.
  }];
  let arguments = (ins Ring:$ring, 2DTensorOf<[AnyType]>:$pointers, 2DTensorOf<[I32]>:$kept);
  let assemblyFormat = [{
    $pointers `,` $kept `into` $ring attr-dict `:` type($pointers) `,` type($kept)
  }];
  let hasVerifier = 1;
}

def YieldOp : Sm90Op<"yield", [Pure, Terminator, HasParent<"CopyBoxOp">]> {
  let summary = "gives the element of a `copy_box`";
  let arguments = (ins AnyType:$element);
  let assemblyFormat = "$element attr-dict `:` type($element)";
}

def WaitOp : Sm90Op<"wait"> {
  let summary = "waits until the next slot is full, and gives it";
  let arguments = (ins Ring:$ring);
  let results = (outs Slot:$slot);
  let assemblyFormat = "$ring attr-dict";
  let hasVerifier = 1;
}

def ReleaseOp : Sm90Op<"release"> {
  let summary = "frees the slot of the last `wait`, or with `previous` of the one before it";
  let arguments = (ins Ring:$ring, UnitAttr:$previous);
  let assemblyFormat = "$ring attr-dict";
  let hasVerifier = 1;
}

def ReadOp : Sm90Op<"read"> {
  let summary = "moves the tile of a slot into registers";
  let arguments = (ins Slot:$slot);
  let results = (outs Matrix:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def WriteOp : Sm90Op<"write"> {
  let summary = "moves a tile from registers into a ring of one slot, which no copy fills";
  let arguments = (ins Matrix:$value, Ring:$ring);
  let results = (outs Slot:$slot);
  let assemblyFormat = "$value `into` $ring attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def MmaOp : Sm90Op<"mma"> {
  let summary = "starts a matrix product";
  let description = [{
    `a` is a slot or a tile in registers. An operand that is `transposed` is the
    transpose of its slot's tile. Without `c`, the sums start at zero. Until an
    `mma_wait` has given it back, the result may only be another product's `c`.
    Operands of 8 bits are both slots, whose rows run along K.
  }];
  let arguments = (ins AnyTypeOf<[Slot, 2DTensorOf<[F16, BF16]>]>:$a, Slot:$b, Optional<Sums>:$c,
                       UnitAttr:$transposed_a, UnitAttr:$transposed_b);
  let results = (outs Sums:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $c^)? attr-dict `:` type($a) (`,` type($c)^)? `->` type($result)
  }];
  let hasVerifier = 1;
}

def PartialSumsOp : Sm90Op<"partial_sums", [Pure]> {
  let summary = "sums the columns that are a multiple of 8 apart, which one thread holds";
  let arguments = (ins FloatSums:$value);
  let results = (outs FloatSums:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($result)";
  let hasVerifier = 1;
}

// Gives its operands back, so that what uses them stays after it.
class PinningOp<string mnemonic> : Sm90Op<mnemonic,
    [RangedTypesMatchWith<"results match operands", "tiles", "results",
                          "llvm::make_range($_self.begin(), $_self.end())">]> {
  let results = (outs Variadic<RankedTensorOf<[F32, I32]>>:$results);
}

def MmaWaitOp : PinningOp<"mma_wait"> {
  let summary = "waits for all products but the last `pending`";
  let arguments = (ins Variadic<RankedTensorOf<[F32, I32]>>:$tiles, I32Attr:$pending);
  let assemblyFormat = "($tiles^ `:` type($tiles))? attr-dict";
}

def EndBlockOp : PinningOp<"end_block"> {
  let summary = "computes its tiles, then ends a basic block";
  let description = [{
    ptxas lifts the wait for a product to the top of its basic block, above the
    work that should hide it. This op waits again for the ring's current slot,
    which costs little and is a branch.
  }];
  let arguments = (ins Ring:$ring, Variadic<RankedTensorOf<[F32, I32]>>:$tiles);
  let assemblyFormat = "$ring (`,` $tiles^ `:` type($tiles))? attr-dict";
  let hasVerifier = 1;
}

def TakeTurnOp : Sm90Op<"take_turn"> {
  let summary = "waits until the warpgroup before this one has passed its turn";
  let assemblyFormat = "attr-dict";
}

def PassTurnOp : Sm90Op<"pass_turn"> {
  let summary = "lets the next warpgroup start its products";
  let assemblyFormat = "attr-dict";
}

def WarpOp : Sm90Op<"warp", [Pure]> {
  let summary = "the number of this warp in its block";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def SetRegistersOp : Sm90Op<"set_registers"> {
  let summary = "gives up registers, or takes more, for each thread of this warpgroup";
  let arguments = (ins I32Attr:$count, UnitAttr:$grows);
  let assemblyFormat = "$count attr-dict";
}

def StoreBoxOp : Sm90Op<"store_box"> {
  let summary = "stores the part of a tile that lies within bounds, in rows that are contiguous";
  let description = [{
    `origin` is the address of element (0, 0), and `pitch` is in bytes. Each
    lower bound is included, and each upper bound is not.
  }];
  let arguments = (ins Matrix:$value, I64:$origin, I64:$pitch, I32:$row_lower, I32:$row_upper,
                       I32:$column_lower, I32:$column_upper);
  let assemblyFormat = [{
    $value `at` $origin `by` $pitch `rows` $row_lower `,` $row_upper
    `columns` $column_lower `,` $column_upper attr-dict `:` type($value)
  }];
}

#endif
