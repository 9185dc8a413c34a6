// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics --hlo-expand --hlo-scan-to-while \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @one_device
// CHECK-NEXT:  %[[X:.*]] = hlo.optimization_barrier %arg0
// CHECK-NEXT:  %[[Y:.*]] = hlo.custom_call @unknown(%[[X]])
// CHECK-NEXT:  return %[[Y]]
func.func @one_device(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = hlo.optimization_barrier %x : tensor<4xf32>
  %1 = "hlo.all_gather"(%0) <{all_gather_dim = 0}> : (tensor<4xf32>) -> tensor<4xf32>
  %2 = hlo.custom_call @Sharding(%1) : (tensor<4xf32>) -> tensor<4xf32>
  %3 = hlo.custom_call @unknown(%2) : (tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// CHECK-LABEL: func @check
// CHECK-SAME:  -> (tensor<i1> {hlogpu.assertion = "check.expect_eq failed"
func.func @check(%x: tensor<4xi32>, %y: tensor<4xi32>) {
  hlo.custom_call @check.expect_eq(%x, %y) : (tensor<4xi32>, tensor<4xi32>) -> ()
  return
}

// CHECK-LABEL: func @scans
// CHECK:       hlo.scan
// CHECK:       hlo.while
// CHECK:       hlo.subtract
// CHECK:       hlo.dynamic_update_slice
func.func @scans(%x: tensor<4xf32>, %zero: tensor<f32>) -> tensor<4xf32> {
  %0:2 = hlo.scan(%x) inits(%zero) dimension = 0 attributes {is_associative = true} {
  ^bb0(%a: tensor<f32>, %carry: tensor<f32>):
    %s = hlo.add %a, %carry : tensor<f32>
    hlo.return %s, %s : tensor<f32>, tensor<f32>
  } : (tensor<4xf32>, tensor<f32>) -> (tensor<4xf32>, tensor<f32>)
  %1:2 = hlo.scan(%0#0) inits(%zero) dimension = 0 {
  ^bb0(%a: tensor<f32>, %carry: tensor<f32>):
    %s = hlo.subtract %a, %carry : tensor<f32>
    hlo.return %s, %s : tensor<f32>, tensor<f32>
  } : (tensor<4xf32>, tensor<f32>) -> (tensor<4xf32>, tensor<f32>)
  return %1#0 : tensor<4xf32>
}

// -----

func.func @two_devices(%x: tensor<4xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{cannot compile 'hlo.all_gather' with device 1, expected only device 0}}
  %0 = "hlo.all_gather"(%x) <{all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}>
      : (tensor<4xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

func.func @bad_check(%x: tensor<4xi32>) {
  // expected-error @+1 {{expected two tensors of one type and no result}}
  hlo.custom_call @check.expect_eq(%x) : (tensor<4xi32>) -> ()
  return
}
