// RUN: anytile-opt %s --anytile-hopper-schedule='forced=true overrides=warpgroups=1,persist=0' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate --anytile-hopper-assign-roles \
// RUN:   --anytile-hopper-place-waits --anytile-hopper-lower-to-threads \
// RUN:   --anytile-hopper-translate=libdevice=%S/Inputs/libdevice.ll --split-input-file --verify-diagnostics

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{libdevice has no function __nv_erff}}
  tt.func public @kernel(%out: !tt.ptr<f32>, %x: f32) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    %y = math.erf %x : f32
    tt.store %out, %y : !tt.ptr<f32>
    tt.return
  }
}
