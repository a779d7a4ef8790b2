// RUN: anytile-opt %s --anytile-hopper-schedule='forced=true overrides=warpgroups=2,blocks=1,slots=8' --split-input-file --verify-diagnostics

// expected-error @below {{--anytile-hopper-schedule takes the result of --anytile-hopper-stage}}
module {
}

// -----

// expected-error @below {{expected one kernel, with the attributes and the rows that the earlier passes gave it}}
module attributes {sm90.last_pass = "anytile-hopper-stage"} {
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @stray_op(%holds: i1) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    // expected-error @below {{the earlier passes leave no such op}}
    tt.assert %holds, "" : i1
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{each warpgroup takes 64 or 128 rows, in 1 to 4 blocks}}
  tt.func public @few_rows() attributes {sm90.host = ""} {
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
  // expected-error @below {{its sums do not fit in registers}}
  tt.func public @many_sums() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<256x64xf16>
    %bs = sm90.ring tensor<64x256xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<256x256xf32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{two rounds of its tiles do not fit in shared memory}}
  tt.func public @deep_tiles() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<128x256xf16> {streams}
    %bs = sm90.ring tensor<256x256xf16> {streams}
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<128x256xf32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{it loads too many tiles}}
  tt.func public @many_rings() attributes {sm90.host = ""} {
    %ring0 = sm90.ring tensor<8x8xf16> {streams}
    %ring1 = sm90.ring tensor<8x8xf16> {streams}
    %ring2 = sm90.ring tensor<8x8xf16> {streams}
    %ring3 = sm90.ring tensor<8x8xf16> {streams}
    %ring4 = sm90.ring tensor<8x8xf16> {streams}
    %ring5 = sm90.ring tensor<8x8xf16> {streams}
    %ring6 = sm90.ring tensor<8x8xf16> {streams}
    %as = sm90.ring tensor<128x16xf16> {streams}
    %bs = sm90.ring tensor<16x8xf16> {streams}
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<128x8xf32>
    tt.return
  }
}
