// RUN: hlogpu-opt %s --hlo-remove-tuples | FileCheck %s --implicit-check-not=tuple

!state = tuple<tensor<i1>, tuple<tensor<4xf32>, !hlo.token>>

// CHECK-LABEL: func @loop(%arg0: tensor<i1>, %arg1: tensor<4xf32>, %arg2: tensor<0xi1>)
// CHECK:       %[[LAST:.*]]:3 = hlo.while
// CHECK:       return %[[LAST]]#1, %[[LAST]]#2
func.func @loop(%init: !state) -> tuple<tensor<4xf32>, !hlo.token> {
  %last = hlo.while(%s = %init) : !state cond {
    %more = hlo.get_tuple_element %s[0] : (!state) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    hlo.return %s : !state
  }
  %inner = hlo.get_tuple_element %last[1] : (!state) -> tuple<tensor<4xf32>, !hlo.token>
  return %inner : tuple<tensor<4xf32>, !hlo.token>
}

!columns = tensor<2x3xf32, #hlo.encoding<layout = [0, 1]>>

// A member keeps the layout that its reader names.
// CHECK-LABEL: func @layout
// CHECK:       hlo.copy %arg0
func.func @layout(%t: tuple<tensor<2x3xf32>>) -> !columns {
  %0 = hlo.get_tuple_element %t[0] : (tuple<tensor<2x3xf32>>) -> !columns
  return %0 : !columns
}
