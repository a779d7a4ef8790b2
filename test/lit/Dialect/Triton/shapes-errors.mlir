// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @bitcast(%x: f32) {
  // expected-error @below {{must keep the width of an element, and cast pointers only to pointers}}
  %y = tt.bitcast %x : f32 -> i16
  tt.return
}

// -----

tt.func public @empty_range() {
  // expected-error @below {{must end after it starts}}
  %y = tt.make_range {start = 4 : i32, end = 4 : i32} : tensor<4xi32>
  tt.return
}

// -----

tt.func public @range_length() {
  // expected-error @below {{has 'tensor<4xi32>' where 'tensor<5xi32>' is expected}}
  %y = tt.make_range {start = 0 : i32, end = 5 : i32} : tensor<4xi32>
  tt.return
}

// -----

tt.func public @expand_dims(%x: tensor<8xf32>) {
  // expected-error @below {{has an axis that is out of range}}
  %y = tt.expand_dims %x {axis = 2 : i32} : tensor<8xf32> -> tensor<8x1xf32>
  tt.return
}

// -----

tt.func public @broadcast(%x: tensor<8xf32>) {
  // expected-error @below {{must keep the rank, and stretch only axes of extent 1}}
  %y = tt.broadcast %x : tensor<8xf32> -> tensor<16xf32>
  tt.return
}

// -----

tt.func public @trans(%x: tensor<4x4xf32>) {
  // expected-error @below {{needs an order that names each axis once}}
  %y = tt.trans %x {order = array<i32: 1, 1>} : tensor<4x4xf32> -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func public @reshape(%x: tensor<8xf32>) {
  // expected-error @below {{must keep the number of elements}}
  %y = tt.reshape %x : tensor<8xf32> -> tensor<3x3xf32>
  tt.return
}

// -----

tt.func public @unsplat(%x: tensor<8xf32>) {
  // expected-error @below {{needs a tile of one element}}
  %y = tt.unsplat %x : tensor<8xf32>
  tt.return
}

// -----

tt.func public @cat(%x: tensor<0xf32>) {
  // expected-error @below {{needs a first axis of a valid extent}}
  %y = tt.cat %x, %x : tensor<0xf32> -> tensor<0xf32>
  tt.return
}

// -----

tt.func public @join(%x: tensor<8xf32>) {
  // expected-error @below {{has 'tensor<2x8xf32>' where 'tensor<8x2xf32>' is expected}}
  %y = tt.join %x, %x : tensor<8xf32> -> tensor<2x8xf32>
  tt.return
}

// -----

tt.func public @split(%x: tensor<8x3xf32>) {
  // expected-error @below {{has 'tensor<8x3xf32>' where 'tensor<8x2xf32>' is expected}}
  %y, %z = tt.split %x : tensor<8x3xf32> -> tensor<8xf32>
  tt.return
}

// -----

tt.func public @gather(%x: tensor<8x4xf32>, %at: tensor<2x5xi32>) {
  // expected-error @below {{has 'tensor<2x5xi32>' where 'tensor<2x4xi32>' is expected}}
  %y = tt.gather %x[%at] {axis = 0 : i32} : (tensor<8x4xf32>, tensor<2x5xi32>) -> tensor<2x5xf32>
  tt.return
}
