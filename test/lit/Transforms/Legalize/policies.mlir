// RUN: anytile-opt %s --anytile-legalize-shapes=policy=pad | FileCheck %s --check-prefixes=CHECK,PAD
// RUN: anytile-opt %s --anytile-legalize-shapes=policy=split | FileCheck %s --check-prefixes=CHECK,SPLIT
// RUN: anytile-opt %s --anytile-legalize-shapes | FileCheck %s --check-prefixes=CHECK,AUTO

// CHECK-LABEL: @fill
// PAD: tt.store %{{.*}}, %{{.*}}, %{{.*}} : tensor<128x!tt.ptr<i32>>
// AUTO: tt.store %{{.*}}, %{{.*}}, %{{.*}} : tensor<128x!tt.ptr<i32>>
// SPLIT: tt.store %{{[^,]*}}, %{{[^,]*}} : tensor<64x!tt.ptr<i32>>
// SPLIT: tt.store %{{[^,]*}}, %{{[^,]*}} : tensor<32x!tt.ptr<i32>>
// CHECK-NOT: tt.store
tt.func public @fill(%out: !tt.ptr<i32>) {
  %at = tt.make_range {start = 0 : i32, end = 96 : i32} : tensor<96xi32>
  %base = tt.splat %out : !tt.ptr<i32> -> tensor<96x!tt.ptr<i32>>
  %p = tt.addptr %base, %at : tensor<96x!tt.ptr<i32>>, tensor<96xi32>
  tt.store %p, %at : tensor<96x!tt.ptr<i32>>
  tt.return
}

// A depth of 72 has no piece under 16. Signatures are always padded.

// CHECK-LABEL: @product
// CHECK-SAME: tensor<64x128xf16>
// PAD: tt.dot {{.*}} : tensor<64x128xf16> * tensor<128x64xf16>
// AUTO: %[[FIRST:.*]] = tt.dot {{.*}} : tensor<64x64xf16> * tensor<64x64xf16>
// AUTO: tt.dot %{{.*}}, %{{.*}}, %[[FIRST]]{{.*}} : tensor<64x16xf16> * tensor<16x64xf16>
// SPLIT-COUNT-2: tt.dot
// CHECK-NOT: tt.dot
tt.func public @product(%a: tensor<64x72xf16>, %b: tensor<72x64xf16>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %d = tt.dot %a, %b, %c : tensor<64x72xf16> * tensor<72x64xf16> -> tensor<64x64xf32>
  tt.return %d : tensor<64x64xf32>
}
