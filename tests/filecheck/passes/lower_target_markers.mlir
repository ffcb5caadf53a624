// RUN: tdx opt -p lower-target %s | filecheck %s

// The marker of a prepared constant is accepted on a global, and removed.
// CHECK: memref.global
// CHECK-NOT: dlti_target
"memref.global"() <{sym_name = "w", sym_visibility = "private", type = memref<4xf32>, initial_value}> {dlti_target.prepared} : () -> ()
