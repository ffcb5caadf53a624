// RUN: xdsl-opt -p tile-by-target %examples/matmul.mlir | filecheck %s
// RUN: xdsl-opt -p tile-by-target %examples/matmul.mlir > %t.mlir
// RUN: xdsl-opt -p tile-by-target %t.mlir | diff %t.mlir -

// With no description in scope, the target is this machine, and the output says so.
// A second run changes nothing, as every op that is left carries the marker.

// CHECK: builtin.module attributes {dlti_target.spec = #dlti_target.{{cpu|target}}<
// CHECK-NOT: linalg.matmul
// CHECK: scf.for
// CHECK: linalg.generic {{.*}} attrs = {dlti_target.tiled = #dlti_target.tile<block = [
