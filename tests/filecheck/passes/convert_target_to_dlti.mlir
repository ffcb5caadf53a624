// RUN: xdsl-opt -p convert-target-to-dlti --split-input-file %s | filecheck %s

// "CPU" has the keys that other projects read, and "dlti_target" the whole description.
// CHECK-LABEL: module @whole
// CHECK-SAME: dlti.target_system_spec = #dlti.target_system_spec<
// CHECK-SAME: "CPU" = #dlti.target_device_spec<"L1_cache_size_in_bytes" = 49152 : i64, "max_vector_op_width" = 256 : i64
// CHECK-SAME: "dlti_target" = #dlti.target_device_spec<"type" = "cpu"
// CHECK-SAME: "L1" = #dlti.map<"type" = "memory", "size" = 49152 : i64, "line" = 64 : i64>
module @whole attributes {dlti_target.spec = #dlti_target.cpu<memory = "L1:48K/64", units = {avx2 = {bits = 256}}>} {
  // Upstream looks no further than the nearest DLTI, so an override brings the rest with it.
  // CHECK-LABEL: @overridden
  // CHECK-SAME: "L1_cache_size_in_bytes" = 16384 : i64, "max_vector_op_width" = 256 : i64
  func.func private @overridden() attributes {dlti_target.override = {memory = {L1 = {size = 16384}}}}
  // CHECK: @inheriting() -> (){{$}}
  func.func private @inheriting()
}

// -----

// Upstream queries only the first DLTI attribute by name, so a map that sorts first has the keys of both.
// CHECK-LABEL: module @beside_a_layout
// CHECK-SAME: dlti.dl_spec = #dlti.dl_spec<index = 64 : i64>
// CHECK-SAME: dlti.target_system_spec = #dlti.target_system_spec<
// CHECK-SAME: "#dlti.all" = #dlti.map<index = 64 : i64, "dlti_target" = #dlti.target_device_spec<
module @beside_a_layout attributes {dlti.dl_spec = #dlti.dl_spec<index = 64>, dlti_target.spec = #dlti_target.cpu<>} {}

// -----

// A system spec that is already there loses its hardware facts, and keeps the rest.
// CHECK-LABEL: module @merged
// CHECK-SAME: "CPU" = #dlti.target_device_spec<"tile_size" = 32 : i32, "L1_cache_size_in_bytes" = 1024 : i64>
module @merged attributes {
  dlti.target_system_spec = #dlti.target_system_spec<"CPU" = #dlti.target_device_spec<"tile_size" = 32 : i32, "L3_cache_size_in_bytes" = 4096>>,
  dlti_target.spec = #dlti_target.cpu<memory = "L1:1K">} {}
