// RUN: anytile-opt %s --anytile-find-bounds --verify-diagnostics

// expected-remark @below {{trimming pays if argument 1 is at most }}
module {
  tt.func public @padded(%out: !tt.ptr<i32>, %width: i32) {
    %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
    %limit = tt.splat %width : i32 -> tensor<128xi32>
    %mask = arith.cmpi slt, %i, %limit : tensor<128xi32>
    %base = tt.splat %out : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>>
    %p = tt.addptr %base, %i : tensor<128x!tt.ptr<i32>>, tensor<128xi32>
    tt.store %p, %i, %mask : tensor<128x!tt.ptr<i32>>
    tt.return
  }
}
