// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @no_result(%x: tensor<8xf32>) {
  // expected-error @below {{needs one result for each operand, and at least one}}
  "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    tt.reduce.return %a : f32
  }) : (tensor<8xf32>) -> ()
  tt.return
}

// -----

tt.func public @region_arguments(%x: tensor<8xf32>) {
  // expected-error @below {{has a region whose arguments do not match its operands}}
  %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32):
    tt.reduce.return %a : f32
  }) : (tensor<8xf32>) -> f32
  tt.return
}

// -----

tt.func public @region_results(%x: tensor<8xf32>) {
  // expected-error @below {{has a region that does not return its result types}}
  %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%a: f32, %b: f32):
    tt.scan.return %a, %b : f32, f32
  }) : (tensor<8xf32>) -> tensor<8xf32>
  tt.return
}

// -----

tt.func public @map(%x: tensor<8xf32>) {
  // expected-error @below {{packs more elements than its region takes}}
  %y = "tt.map_elementwise"(%x) <{pack = 2 : i32}> ({
  ^bb0(%a: f32):
    tt.map_elementwise.return %a : f32
  }) : (tensor<8xf32>) -> tensor<8xf32>
  tt.return
}

// -----

tt.func public @histogram(%x: tensor<4x4xi32>) {
  // expected-error @below {{counts a tile of rank 1 into a tile of rank 1}}
  %y = tt.histogram %x : tensor<4x4xi32> -> tensor<8xi32>
  tt.return
}

// -----

tt.func public @dot_rank(%a: tensor<8xf32>, %b: tensor<8xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{needs operands of one rank, at least 2}}
  %d = tt.dot %a, %b, %c : tensor<8xf32> * tensor<8xf32> -> tensor<8xf32>
  tt.return
}

// -----

tt.func public @dot_depth(%a: tensor<4x8xf32>, %b: tensor<7x4xf32>, %c: tensor<4x4xf32>) {
  // expected-error @below {{needs shapes of the form MxK, KxN and MxN}}
  %d = tt.dot %a, %b, %c : tensor<4x8xf32> * tensor<7x4xf32> -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func public @dot_types(%a: tensor<4x8xi8>, %b: tensor<8x4xi8>, %c: tensor<4x4xf32>) {
  // expected-error @below {{cannot mix integers with floats}}
  %d = tt.dot %a, %b, %c : tensor<4x8xi8> * tensor<8x4xi8> -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func public @scaled_rank(%a: tensor<32xf8E5M2>, %b: tensor<32x16xf8E5M2>, %c: tensor<16x16xf32>) {
  // expected-error @below {{needs operands of rank 2 or more, and of a valid size}}
  %d = tt.dot_scaled %a, %b, %c lhs = e5m2 rhs = e5m2 {fastMath = false}
      : tensor<32xf8E5M2> * tensor<32x16xf8E5M2> -> tensor<16x16xf32>
  tt.return
}

// -----

tt.func public @scaled_format(%a: tensor<16x32xf16>, %b: tensor<32x16xf8E5M2>, %c: tensor<16x16xf32>) {
  // expected-error @below {{has an operand whose type does not hold its format}}
  %d = tt.dot_scaled %a, %b, %c lhs = e5m2 rhs = e5m2 {fastMath = false}
      : tensor<16x32xf16> * tensor<32x16xf8E5M2> -> tensor<16x16xf32>
  tt.return
}

// -----

tt.func public @scaled_groups(%a: tensor<16x32xf8E5M2>, %b: tensor<32x16xf8E5M2>, %c: tensor<16x16xf32>, %s: tensor<16x3xi8>) {
  // expected-error @below {{needs 8-bit scales that cut K into equal groups}}
  %d = tt.dot_scaled %a scale %s, %b, %c lhs = e5m2 rhs = e5m2 {fastMath = false}
      : tensor<16x32xf8E5M2>, tensor<16x3xi8> * tensor<32x16xf8E5M2> -> tensor<16x16xf32>
  tt.return
}
