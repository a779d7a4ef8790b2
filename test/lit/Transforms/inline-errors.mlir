// RUN: anytile-opt %s --anytile-inline --split-input-file --verify-diagnostics

tt.func public @recursive() {
  // expected-error @below {{a kernel cannot be recursive}}
  tt.call @recursive() : () -> ()
  tt.return
}

// -----

tt.func public @tile_in_combiner(%x: tensor<8xf32>, %bias: tensor<1xf32>) -> f32 {
  %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{a function that combines or maps elements can use only scalars}}
    %c = tt.unsplat %bias : tensor<1xf32>
    %sum = arith.addf %a, %c : f32
    tt.reduce.return %sum : f32
  }) : (tensor<8xf32>) -> f32
  tt.return %y : f32
}

// -----

// expected-error @below {{this control flow has no structured form}}
tt.func public @endless(%stop: i1) {
  cf.cond_br %stop, ^early, ^again
^early:
  tt.return
^again:
  cf.br ^again
}
