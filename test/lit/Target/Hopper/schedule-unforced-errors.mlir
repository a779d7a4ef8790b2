// RUN: anytile-opt %s --anytile-hopper-schedule --split-input-file --verify-diagnostics

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{are known to gain}}
  tt.func public @no_loop() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{tile of this size is not known to gain}}
  tt.func public @small_matmul(%rounds: i32, %zeros: tensor<64x64xf32>) attributes {sm90.host = ""} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %total = scf.for %round = %c0 to %rounds step %c1 iter_args(%sums = %zeros) -> tensor<64x64xf32> : i32 {
      %a = sm90.wait %as
      %b = sm90.wait %bs
      %next = sm90.mma %a, %b, %sums : !sm90.slot, tensor<64x64xf32> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{more than 32 keys}}
  tt.func public @few_keys(%rounds: i32, %zeros: tensor<64x64xf32>, %map: !sm90.tensor_map) attributes {sm90.host = ""} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %queries = sm90.ring tensor<64x64xf16>
    %keys = sm90.ring tensor<64x32xf16>
    %values = sm90.ring tensor<32x64xf16>
    %query = sm90.wait %queries
    %total = scf.for %round = %c0 to %rounds step %c1 iter_args(%sums = %zeros) -> tensor<64x64xf32> : i32 {
      sm90.copy_box %map[%round, %c0] into %keys
      %key = sm90.wait %keys
      %score = sm90.mma %query, %key : !sm90.slot -> tensor<64x32xf32>
      %share = arith.truncf %score : tensor<64x32xf32> to tensor<64x32xf16>
      sm90.copy_box %map[%round, %c0] into %values
      %value = sm90.wait %values
      %next = sm90.mma %share, %value, %sums : tensor<64x32xf16>, tensor<64x64xf32> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}
