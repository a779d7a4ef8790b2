// RUN: anytile-opt %s --anytile-xe-pipeline=warps=1 | FileCheck %s --check-prefix=ALL
// RUN: anytile-opt %s --anytile-xe-pipeline='warps=1 dpas=false block-io=false' | FileCheck %s --implicit-check-not=xevm.mma --implicit-check-not=xevm.block

// Without DPAS, a dot is a loop over K, whose operands are in shared memory.

// ALL: xevm.blockload2d
// ALL: xevm.mma

// CHECK: llvm.store {{.*}} : f32, !llvm.ptr<3>
// CHECK: llvm.call spir_funccc @_Z7barrierj
// CHECK: scf.for
// CHECK: llvm.load {{.*}} : !llvm.ptr<3> -> f32
// CHECK-COUNT-64: math.fma
// CHECK-NOT: math.fma
tt.func public @square(%in: !tt.ptr<f16>, %out: !tt.ptr<f32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %side = arith.constant 32 : i64
  %from = tt.make_tensor_ptr %in, [%side, %side], [%side, %one], [%zero, %zero] {order = array<i32: 1, 0>} : <tensor<32x32xf16>>
  %to = tt.make_tensor_ptr %out, [%side, %side], [%side, %one], [%zero, %zero] {order = array<i32: 1, 0>} : <tensor<32x32xf32>>
  %a = tt.load %from : !tt.ptr<tensor<32x32xf16>>
  %c = arith.constant dense<0.0> : tensor<32x32xf32>
  %d = tt.dot %a, %a, %c : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf32>
  tt.store %to, %d : !tt.ptr<tensor<32x32xf32>>
  tt.return
}
