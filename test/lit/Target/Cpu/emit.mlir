// RUN: anytile-opt %s --anytile-cpu-emit='device=haswell contract=false' | FileCheck %s --check-prefix=AVX
// RUN: anytile-opt %s --anytile-cpu-emit=device=neoverse-n1 | FileCheck %s --check-prefix=NEON

// The result is LLVM IR, in the vectors of the device.

// AVX: define
// AVX: fmul <8 x float>
// NEON: define
// NEON: fmul contract <4 x float>
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 80 : i32} : tensor<80xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<80x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<80x!tt.ptr<f32>>, tensor<80xi32>
  %x = tt.load %p : tensor<80x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<80xf32>
  tt.store %p, %y : tensor<80x!tt.ptr<f32>>
  tt.return
}
