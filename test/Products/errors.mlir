// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics

!tiles = memref<4096xi16, #gpu.address_space<workgroup>>
func.func @share(%sums: vector<16xf32>, %few: vector<4xf32>, %tiles: !tiles, %a: index) {
  %0 = kernel.mma %sums, %tiles[%a, %a] bf16
      <unit = mma_sync, rows = 32, columns = 32, depth = 64, row_warps = 2> {rhs_transposed}
      : vector<16xf32>, !tiles, index
  // expected-error @below {{which are not a thread's share}}
  %1 = kernel.mma %few, %tiles[%a, %a] bf16 <unit = mma_sync, rows = 32, columns = 32, depth = 64>
      : vector<4xf32>, !tiles, index
  return
}

// -----

!tiles = memref<4096xi32, #gpu.address_space<workgroup>>
func.func @type(%sums: vector<4xf32>, %tiles: !tiles, %a: index) {
  // expected-error @below {{the unit does not multiply this type}}
  %0 = kernel.mma %sums, %tiles[%a, %a] f32 <unit = mfma, rows = 16, columns = 16, depth = 16>
      : vector<4xf32>, !tiles, index
  return
}

// -----

!tiles = memref<4096xi16, #gpu.address_space<workgroup>>
func.func @copy(%x: memref<64xbf16>, %tiles: !tiles, %a: index, %valid: i1) {
  // expected-error @below {{copies 48 bits, expected 32, 64 or 128}}
  kernel.copy 3 of %x[%a] to %tiles[%a] if %valid : memref<64xbf16>, !tiles
  return
}
