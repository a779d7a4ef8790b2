// RUN: anytile-opt %s --anytile-trim | FileCheck %s -DEXTENT=72
// RUN: anytile-opt %s --anytile-trim=granule=16 | FileCheck %s -DEXTENT=80
// RUN: anytile-opt %s --anytile-trim=for-pieces=true | FileCheck %s -DEXTENT=128

// The mask hides all from element 72 on. With no dot, a GPU gains nothing by smaller pieces.

// CHECK: tt.store {{.*}} : tensor<[[EXTENT]]x!tt.ptr<i32>>
tt.func public @padded(%out: !tt.ptr<i32>) {
  %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %limit = arith.constant dense<72> : tensor<128xi32>
  %mask = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %base = tt.splat %out : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>>
  %p = tt.addptr %base, %i : tensor<128x!tt.ptr<i32>>, tensor<128xi32>
  tt.store %p, %i, %mask : tensor<128x!tt.ptr<i32>>
  tt.return
}
