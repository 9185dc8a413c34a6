// RUN: hlogpu-opt %s | hlogpu-opt --canonicalize | FileCheck %s

// Upstream's dialects and passes are there beside ours.
// CHECK-LABEL: @main
// CHECK-NEXT: arith.constant 4 : i32
func.func @main() -> i32 {
  %two = arith.constant 2 : i32
  %four = arith.addi %two, %two : i32
  return %four : i32
}
