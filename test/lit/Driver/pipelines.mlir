// RUN: anytile-opt %s --anytile-cpu-pipeline=device=haswell | FileCheck %s --check-prefix=CPU
// RUN: anytile-opt %s --anytile-triton-pipeline=policy=split | FileCheck %s --check-prefix=TRITON
// RUN: anytile-opt %s --anytile-xe-pipeline=warps=8 | FileCheck %s --check-prefix=XE --implicit-check-not=tensor
// RUN: anytile-opt %s --anytile-linalg-pipeline | FileCheck %s --check-prefix=LINALG --implicit-check-not=tt.
// RUN: anytile-opt %s --anytile-reference-pipeline | FileCheck %s --check-prefix=REFERENCE
// RUN: anytile-opt %s --anytile-reference-pipeline=policy=pad | FileCheck %s --check-prefix=PADDED

// One kernel with an axis of 96, through each pipeline.

// CPU: fmul contract <8 x float>

// TRITON: arith.mulf {{.*}} : tensor<64xf32>
// TRITON: arith.mulf {{.*}} : tensor<32xf32>

// XE: llvm.func spir_kernelcc @square
// XE-SAME: reqd_work_group_size = array<i32: 128, 1, 1>

// LINALG: func.func @square
// LINALG: linalg.{{.*}} tensor<96xf32>

// REFERENCE: arith.mulf {{.*}} : tensor<96xf32>

// PADDED: ub.poison
// PADDED: arith.mulf {{.*}} : tensor<128xf32>
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 96 : i32} : tensor<96xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<96x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<96x!tt.ptr<f32>>, tensor<96xi32>
  %x = tt.load %p : tensor<96x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<96xf32>
  tt.store %p, %y : tensor<96x!tt.ptr<f32>>
  tt.return
}
