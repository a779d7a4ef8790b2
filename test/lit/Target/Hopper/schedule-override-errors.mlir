// RUN: anytile-opt %s --anytile-hopper-schedule='forced=true overrides=speed=11' --split-input-file --verify-diagnostics

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{'speed=11' is not part of a schedule}}
  tt.func public @kernel() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    tt.return
  }
}
