// RUN: anytile-opt %S/Inputs/attention.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=persist=0,rotate=1' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate | FileCheck %s --check-prefix=ROTATED
// RUN: anytile-opt %S/Inputs/attention.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=persist=0,rotate=0' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate | FileCheck %s --check-prefix=PLAIN

// A first product has its left operand in a slot, and a second product has it in registers.

// ROTATED: sm90.mma {{.*}} : !sm90.slot
// ROTATED: math.exp2
// ROTATED: scf.for
// ROTATED: sm90.mma {{.*}} : !sm90.slot
// ROTATED: sm90.mma {{.*}} : tensor<128x64xf16>
// ROTATED: math.exp2
// ROTATED: scf.yield
// ROTATED: sm90.mma {{.*}} : tensor<128x64xf16>

// PLAIN-NOT: sm90.mma
// PLAIN: scf.for
// PLAIN: sm90.mma {{.*}} : !sm90.slot
// PLAIN: math.exp2
// PLAIN: sm90.mma {{.*}} : tensor<128x64xf16>
// PLAIN-NOT: sm90.mma
