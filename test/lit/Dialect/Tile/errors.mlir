// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @too_long(%x: tensor<8xf32>, %at: i64) {
  // expected-error @below {{a slice of 9 with step 1 does not fit an axis of 8}}
  %part = tile.slice %x[%at] by [1] : tensor<8xf32> -> tensor<9xf32>
  tt.return
}

// -----

tt.func public @no_step(%x: tensor<8xf32>, %at: i64) {
  // expected-error @below {{a slice of 2 with step 0 does not fit an axis of 8}}
  %part = tile.slice %x[%at] by [0] : tensor<8xf32> -> tensor<2xf32>
  tt.return
}

// -----

tt.func public @too_far_apart(%x: tensor<8xf32>, %part: tensor<4xf32>, %at: i64) {
  // expected-error @below {{a slice of 4 with step -3 does not fit an axis of 8}}
  %y = tile.insert %part into %x[%at] by [-3] : tensor<4xf32> into tensor<8xf32>
  tt.return
}

// -----

tt.func public @two_offsets(%x: tensor<8xf32>, %at: i64) {
  // expected-error @below {{needs one offset, size and step for each axis}}
  %part = tile.slice %x[%at, %at] by [1] : tensor<8xf32> -> tensor<4xf32>
  tt.return
}
