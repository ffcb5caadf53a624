// RUN: xdsl-opt -p lower-target %s | filecheck %s
// RUN: xdsl-opt -p lower-target %s | filecheck %s --check-prefix=GONE
// RUN: xdsl-opt -p lower-target,lower-target %s | filecheck %s --check-prefix=TWICE

// GONE-NOT: dlti_target

#server = #dlti_target.cpu<arch = "x86_64", model = "skylake-avx512", features = ["avx2", "avx512f", "avx512vl", "fma"],
  units = {avx2 = {bits = 256}, avx512 = {bits = 512}}>

// CHECK-LABEL: @named
// CHECK-SAME: target_cpu = "skylake-avx512", target_features = #llvm.target_features<["+avx2", "+avx512f", "+avx512vl", "+fma"]>
// CHECK-SAME: passthrough = [{{\[}}"prefer-vector-width", "512"]]
// TWICE: @named() attributes {{.*}}target_cpu = "skylake-avx512"
func.func @named() attributes {dlti_target.spec = #server, target_cpu = "k8"} { return }

// CHECK-LABEL: @capped
// CHECK-SAME: ["+avx2", "+fma", "-avx512f"]
// CHECK-SAME: ["prefer-vector-width", "256"]
func.func @capped() attributes {
  dlti_target.spec = #server, dlti_target.options = #dlti_target.options<max_isa = "avx2">} { return }

// CHECK-LABEL: @other_hints_stay
// CHECK-SAME: passthrough = ["cold", ["prefer-vector-width", "512"]]
func.func @other_hints_stay() attributes {
  dlti_target.spec = #server, passthrough = [["prefer-vector-width", "128"], "cold"]} { return }

// CHECK-LABEL: @names_that_llvm_lacks() attributes {target_features = #llvm.target_features<["+hypervisor", "+sse4.1", "-avx", "-avx2", "-avx512f"]>}
func.func @names_that_llvm_lacks() attributes {dlti_target.spec =
  #dlti_target.cpu<arch = "x86_64", model = "zen5", features = ["sse4_1", "hypervisor"]>} { return }

// CHECK-LABEL: @only_a_unit() attributes {target_features = #llvm.target_features<["+avx512bw", "+avx512f", "+mmx", "+sse", "+sse2"]>
func.func @only_a_unit() attributes {dlti_target.spec =
  #dlti_target.cpu<units = {avx512 = {bits = 512, element_types = [f32, i8]}}>} { return }

// CHECK-LABEL: @unit_hidden_by_a_virtual_machine
// CHECK-SAME: ["+neon", "-sve"]
func.func @unit_hidden_by_a_virtual_machine() attributes {dlti_target.spec =
  #dlti_target.cpu<model = "neoverse-v1", features = ["neon"], units = {neon = {bits = 128}}>} { return }

// 17179869188 is 4 << 32 | 4.
// CHECK-LABEL: @sve
// CHECK-SAME: ["vscale_range", "17179869188"]
func.func @sve() attributes {dlti_target.spec =
  #dlti_target.cpu<arch = "aarch64", units = {sve = {bits = 512, scalable}}>} { return }

// CHECK-LABEL: @rvv
// CHECK-SAME: "+zvl256b"
func.func @rvv() attributes {dlti_target.spec =
  #dlti_target.cpu<arch = "riscv64", units = {rvv = {bits = 256, scalable}}>} { return }

// CHECK-LABEL: @gpu() {
func.func @gpu() attributes {dlti_target.spec = #dlti_target.gpu<arch = "nvptx64", model = "sm_90">} { return }

// CHECK-LABEL: @declaration() -> (){{$}}
func.func private @declaration() attributes {dlti_target.spec = #server, copy = [#server]}

// CHECK-LABEL: llvm.func @already_llvm
// CHECK-SAME: target_cpu = "skylake-avx512"
llvm.func @already_llvm() attributes {dlti_target.spec = #server} { llvm.return }
