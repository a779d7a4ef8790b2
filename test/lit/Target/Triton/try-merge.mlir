// RUN: anytile-opt %s --anytile-try-merge=forced | FileCheck %s --check-prefix=FORCED
// RUN: anytile-opt %s --anytile-triton-pipeline='merge=pays tma=legal' | FileCheck %s --check-prefix=PIPELINE
// RUN: anytile-opt %s --anytile-try-merge=device=sm80 | FileCheck %s

// FORCED-NOT: arith.negf
// FORCED: tt.dot {{.*}} -> tensor<64x8xf32>

// PIPELINE-NOT: tensordesc
// PIPELINE: tt.dot {{.*}} -> tensor<64x{{[0-9]+}}xf32>

// Without wgmma there is nothing to gain, and even an unused op stays.
// CHECK: arith.negf
// CHECK-NOT: tensor<64x8xf32>
tt.func public @kernel(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  %unused = arith.negf %zeros : tensor<16x8xf32>
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %b, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}
