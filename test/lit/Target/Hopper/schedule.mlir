// RUN: anytile-opt %S/Inputs/attention.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=warpgroups=1,blocks=1,slots=3,rotate=0' \
// RUN:   | FileCheck %s

// The rings that the loop fills get the slots. That of the queries needs one.

// CHECK: sm90.schedule = {{.*}}rotate = 0 {{.*}}slots = 3 {{.*}}warpgroups = 1
// CHECK-COUNT-2: sm90.ring tensor<64x64xf16> {{.*}}slots = 3
// CHECK: sm90.ring tensor<128x64xf16>
// CHECK-NOT: slots = 3
