// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @masked_block(%p: !tt.ptr<tensor<8xf32>>, %mask: tensor<8xi1>) {
  // expected-error @below {{takes no mask with a block pointer}}
  %x = tt.load %p, %mask : !tt.ptr<tensor<8xf32>>
  tt.return
}

// -----

tt.func public @checked_axis(%p: !tt.ptr<tensor<8xf32>>, %x: tensor<8xf32>) {
  // expected-error @below {{has an axis that is out of range}}
  tt.store %p, %x {boundaryCheck = array<i32: 1>} : !tt.ptr<tensor<8xf32>>
  tt.return
}

// -----

tt.func public @other_alone(%p: !tt.ptr<i1>, %other: i1) {
  // expected-error @below {{has a value for masked elements but no mask}}
  %x = "tt.load"(%p, %other) <{operandSegmentSizes = array<i32: 1, 0, 1>}> : (!tt.ptr<i1>, i1) -> i1
  tt.return
}

// -----

tt.func public @atomic_block(%p: !tt.ptr<tensor<8xf32>>, %x: tensor<8xf32>) {
  // expected-error @below {{cannot go through a block pointer}}
  %y = tt.atomic_rmw fadd, relaxed, gpu, %p, %x : (!tt.ptr<tensor<8xf32>>, tensor<8xf32>) -> tensor<8xf32>
  tt.return
}

// -----

tt.func public @atomic_kind(%p: !tt.ptr<f32>, %x: f32) {
  // expected-error @below {{cannot apply xor to 'f32'}}
  %y = tt.atomic_rmw xor, relaxed, gpu, %p, %x : (!tt.ptr<f32>, f32) -> f32
  tt.return
}

// -----

tt.func public @advance(%p: !tt.ptr<tensor<8xf32>>, %by: i32) {
  // expected-error @below {{needs a block, and one coordinate for each of its axes}}
  %q = tt.advance %p, [%by, %by] : !tt.ptr<tensor<8xf32>>
  tt.return
}

// -----

tt.func public @descriptor_tile(%d: !tt.tensordesc<tensor<4x8xf32>>, %at: i32) {
  // expected-error @below {{moves a tile that does not match the descriptor's block}}
  %x = tt.descriptor_load %d[%at, %at] : !tt.tensordesc<tensor<4x8xf32>> -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func public @descriptor_rows(%d: !tt.tensordesc<tensor<4x8xf32>>, %rows: tensor<4xi32>, %at: i32) {
  // expected-error @below {{needs a block of one row, and a list of rows}}
  %x = tt.descriptor_gather %d[%rows, %at] : (!tt.tensordesc<tensor<4x8xf32>>, tensor<4xi32>, i32) -> tensor<4x8xf32>
  tt.return
}
