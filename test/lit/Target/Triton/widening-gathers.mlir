// RUN: anytile-opt %s --anytile-mark-accepted --anytile-triton-workarounds | FileCheck %s

// Only a source that cannot occupy every warp is at risk.

// CHECK: tt.gather {{.*}} {axis = 1 : i32, efficient_layout} : (tensor<2x4xf32>
// CHECK: tt.gather {{.*}} {axis = 1 : i32} : (tensor<128x64xf32>
tt.func public @widen(%small: tensor<2x4xf32>, %i: tensor<2x32xi32>, %large: tensor<128x64xf32>, %j: tensor<128x128xi32>) -> (tensor<2x32xf32>, tensor<128x128xf32>) {
  %x = tt.gather %small[%i] {axis = 1 : i32} : (tensor<2x4xf32>, tensor<2x32xi32>) -> tensor<2x32xf32>
  %y = tt.gather %large[%j] {axis = 1 : i32} : (tensor<128x64xf32>, tensor<128x128xi32>) -> tensor<128x128xf32>
  tt.return %x, %y : tensor<2x32xf32>, tensor<128x128xf32>
}
