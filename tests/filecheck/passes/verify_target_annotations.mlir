// RUN: xdsl-opt --split-input-file --verify-diagnostics -p verify-target %s | filecheck %s

// Annotations that hold the wrong thing, or stand in the wrong place.

// CHECK: module: dlti_target.spec: expected a target attribute, such as #dlti_target.cpu<...>, got 42
module attributes {dlti_target.spec = 42} {}

// -----

// CHECK: module: dlti_target.device: expected the path of a sub-target, such as "node0/gpu0", got 0
module attributes {dlti_target.device = 0} {}

// -----

// CHECK: dlti_target.override: expected a dictionary, such as
module attributes {dlti_target.override = "L1:32K"} {}

// -----

// CHECK: dlti_target.options: expected #dlti_target.options<...>, got a dictionary
module attributes {dlti_target.options = {num_threads = 4}} {}

// -----

// CHECK: dlti_target.devise: unknown annotation, set to "gpu0"; did you mean "dlti_target.device"?
module attributes {dlti_target.devise = "gpu0"} {}

// -----

// CHECK: test.op in function @f: dlti_target.device: expected only on a module or a function; for one op, wrap it in dlti_target.scope <device = ...>
func.func @f() {
  "test.op"() {dlti_target.device = "gpu0"} : () -> ()
  return
}

// -----

// CHECK: dlti_target.tiled: expected only on linalg.generic
"test.op"() {dlti_target.tiled} : () -> ()

// -----

// CHECK: scope in module: dlti_target.device: expected among the keys of the scope, as <device = ...>
dlti_target.scope <> attributes {dlti_target.device = "gpu0"} {}

// -----

// CHECK: function @f: dlti_target.device: expected on the function, not on an argument or a result
func.func @f(%x: f32 {dlti_target.device = "gpu0"}) { return }

// -----

// CHECK: function @f: the description has several devices and no `default`; give it one, or set dlti_target.device to one of "cpu", "gpu0"
module attributes {dlti_target.spec = #dlti_target.target<targets = {cpu = #dlti_target.cpu<>, gpu0 = #rocdl.target<>}>} {
  func.func @f() { return }
}

// -----

// CHECK: module: dlti_target.device: expected the path of a sub-target, got "gpu1"; did you mean "gpu0"?
module attributes {dlti_target.spec = #dlti_target.target<targets = {cpu = #dlti_target.cpu<>, gpu0 = #rocdl.target<>}>,
                   dlti_target.device = "gpu1"} {}

// -----

// CHECK: scope in module: override: cannot change the opaque target #rocdl.target
module attributes {dlti_target.spec = #dlti_target.target<targets = {cpu = #dlti_target.cpu<>, gpu0 = #rocdl.target<>}>} {
  dlti_target.scope <device = "gpu0", override = {cores = 4}> {}
}

// -----

// CHECK: dlti_target.override: memory/L1/size: expected a positive integer (bytes), got -1
module attributes {dlti_target.spec = #dlti_target.cpu<memory = "L1:32K">,
                   dlti_target.override = {memory = {L1 = {size = -1}}}} {}

// -----

// CHECK: dlti_target.override: memory/L1/next: expected a level of this target or an enclosing one, got "L2"
module attributes {dlti_target.spec = #dlti_target.cpu<memory = "L1:32K">,
                   dlti_target.override = {memory = {L1 = {next = "L2"}}}} {}

// -----

// CHECK: module: dlti_target.options: max_isa: expected a unit of the target of function @f, got "neon"; its units are "avx2", "sse"
module attributes {dlti_target.spec = #dlti_target.cpu<units = {sse = {bits = 128}, avx2 = {bits = 256}}>,
                   dlti_target.options = #dlti_target.options<max_isa = "neon">} {
  func.func @f() { return }
}

// -----

// CHECK: max_isa: expected a unit of the target of module, got "avx3"; did you mean "avx2"?
module attributes {dlti_target.spec = #dlti_target.cpu<units = {sse = {bits = 128}, avx2 = {bits = 256}}>,
                   dlti_target.options = #dlti_target.options<max_isa = "avx3">} {}
