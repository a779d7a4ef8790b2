// RUN: anytile-opt %S/Inputs/attention.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=persist=0,rotate=0' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate --anytile-hopper-assign-roles \
// RUN:   --anytile-hopper-place-waits | FileCheck %s

// The scores are awaited before their first use, and the keys are released only after that.

// CHECK: } else {
// CHECK: scf.for
// CHECK: %[[KEY:.*]] = sm90.wait %[[KEYS:[0-9]+]]
// CHECK-NOT: sm90.release %[[KEYS]]{{$}}
// CHECK: %[[STARTED:.*]] = sm90.mma %{{.*}}, %[[KEY]]
// CHECK-NOT: sm90.release %[[KEYS]]{{$}}
// CHECK: %[[SCORES:.*]] = sm90.mma_wait %[[STARTED]]
// CHECK-DAG: sm90.release %[[KEYS]]{{$}}
// CHECK-DAG: math.exp2 %[[SCORES]]
