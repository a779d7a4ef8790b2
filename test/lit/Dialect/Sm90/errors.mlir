// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @odd_ring() {
  // expected-error @below {{needs extents that are multiples of 8, and elements of 8, 16 or 32 bits}}
  %ring = sm90.ring tensor<64x12xf16>
  tt.return
}

// -----

tt.func public @empty_ring() {
  // expected-error @below {{needs a slot}}
  %ring = sm90.ring tensor<64x16xf16> {slots = 0 : i32}
  tt.return
}

// -----

tt.func public @unknown_ring(%ring: !sm90.ring) {
  // expected-error @below {{needs rings and slots that no control flow has merged}}
  %slot = sm90.wait %ring
  tt.return
}

// -----

tt.func public @one_coordinate(%map: !sm90.tensor_map, %at: i32) {
  %ring = sm90.ring tensor<64x16xf16>
  // expected-error @below {{needs one or two maps, and two or more coordinates}}
  sm90.copy_box %map[%at] into %ring
  tt.return
}

// -----

tt.func public @wrong_tile() {
  %as = sm90.ring tensor<64x16xf16>
  %a = sm90.wait %as
  // expected-error @below {{needs a tile of its ring's type}}
  %x = sm90.read %a : tensor<64x32xf16>
  tt.return
}

// -----

tt.func public @wrong_depth() {
  %as = sm90.ring tensor<64x16xf16>
  %a = sm90.wait %as
  %bs = sm90.ring tensor<32x64xf16>
  %b = sm90.wait %bs
  // expected-error @below {{has shapes that do not make a product}}
  %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @mixed_types() {
  %as = sm90.ring tensor<64x16xf16>
  %a = sm90.wait %as
  %bs = sm90.ring tensor<16x64xbf16>
  %b = sm90.wait %bs
  // expected-error @below {{multiplies two operands of one type: f16, bf16 or fp8 into f32, or i8 into i32}}
  %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @half_a_descriptor(%word: i32) {
  // expected-error @below {{has the wrong number of operands or results}}
  %c:4 = sm90.wgmma () (%word) (%word, %word) : f32, f32, f32, f32
  tt.return
}

// -----

tt.func public @wrong_element(%map: !sm90.tensor_map, %at: i32, %fits: i1) {
  %ring = sm90.ring tensor<64x16xf16>
  // expected-error @below {{needs, with a guard, a region that gives an element from its row, its column and the captures}}
  sm90.copy_box %map[%at, %at] into %ring if %fits else(%at : i32) {
  ^bb0(%row: i32, %column: i32, %captured: i32):
    sm90.yield %row : i32
  }
  tt.return
}

// -----

tt.func public @not_gathered(%pointers: tensor<64x16x!tt.ptr<f16>>, %kept: tensor<64x16xi32>) {
  %ring = sm90.ring tensor<64x16xf16>
  // expected-error @below {{needs a gathered ring, and operands of its tile's shape}}
  sm90.copy_rows %pointers, %kept into %ring : tensor<64x16x!tt.ptr<f16>>, tensor<64x16xi32>
  tt.return
}

// -----

tt.func public @too_many_sums(%tile: tensor<64x32xf32>) {
  // expected-error @below {{takes a multiple of 8 columns, and gives 8}}
  %sums = sm90.partial_sums %tile : tensor<64x32xf32> -> tensor<64x16xf32>
  tt.return
}

// -----

tt.func public @short_rows_of_bytes() {
  // expected-error @below {{needs rows that are multiples of 16 bytes}}
  %ring = sm90.ring tensor<64x24xi8>
  tt.return
}

// -----

tt.func public @bytes_in_registers() {
  %ring = sm90.ring tensor<64x32xi8>
  %slot = sm90.wait %ring
  // expected-error @below {{does not move elements of 8 bits}}
  %tile = sm90.read %slot : tensor<64x32xi8>
  tt.return
}

// -----

tt.func public @bytes_across_k() {
  %ring = sm90.ring tensor<64x64xi8>
  %slot = sm90.wait %ring
  // expected-error @below {{needs operands of 8 bits whose rows run along K}}
  %c = sm90.mma %slot, %slot : !sm90.slot -> tensor<64x64xi32>
  tt.return
}

// -----

tt.func public @float_sums_of_integers(%w: i32) {
  // expected-error @below {{needs sums of 'i32'}}
  %c:4 = sm90.wgmma () (%w, %w) (%w, %w) {byte_type = i8} : f32, f32, f32, f32
  tt.return
}

// -----

tt.func public @transposed_bytes(%w: i32) {
  // expected-error @below {{takes operands of 8 bits only from shared memory, and not transposed}}
  %c:4 = sm90.wgmma () (%w, %w) (%w, %w) {byte_type = i8, transposed_b} : i32, i32, i32, i32
  tt.return
}
