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

func.func @lane(%sums: vector<16xf32>, %a: vector<8xbf16>, %b: vector<16xbf16>) {
  %0 = kernel.warp_mma %sums, %a, %b <unit = mma_sync, rows = 16, columns = 32, depth = 16>
      : vector<16xf32>, vector<8xbf16>, vector<16xbf16>
  // expected-error @below {{not a lane's share}}
  %1 = kernel.warp_mma %sums, %a, %a <unit = mma_sync, rows = 16, columns = 32, depth = 16>
      : vector<16xf32>, vector<8xbf16>, vector<8xbf16>
  return
}

// -----

// expected-error @below {{only the warps of a direct tiling share the depth}}
#tiling = #kernel.tiling<unit = mma_sync, rows = 16, columns = 32, depth = 32, depth_warps = 2>

// -----

!tiles = memref<4096xi32, #gpu.address_space<workgroup>>
func.func @type(%sums: vector<4xf32>, %tiles: !tiles, %a: index) {
  // expected-error @below {{the unit does not multiply this type}}
  %0 = kernel.mma %sums, %tiles[%a, %a] f32 <unit = wmma, rows = 16, columns = 16, depth = 16>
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

// -----

!tiles = memref<4096xi16, #gpu.address_space<workgroup>>
func.func @pitch(%x: memref<4096xbf16>, %maps: memref<32xi64>, %tiles: !tiles, %a: index) {
  // expected-error @below {{strides that are multiples of 16 bytes}}
  %0 = kernel.tensor_map %x in %maps[%a] through %tiles
      {sizes = array<i64: 1, 64, 60>, strides = array<i64: 3840, 60>, tile = array<i64: 64, 64>}
      : memref<4096xbf16>, memref<32xi64>, !tiles
  return
}

// -----

!mbarriers = memref<2xi64, #gpu.address_space<workgroup>>
func.func @map(%map: i64, %mbarriers: !mbarriers, %a: index) {
  // expected-error @below {{needs the result of a 'kernel.tensor_map'}}
  kernel.bulk_copy %map[%a, %a, %a] to %a then %mbarriers[%a] : !mbarriers
  return
}

// -----

// expected-error @below {{a block has one team, or two with bulk copies, but here 2}}
#tiling = #kernel.tiling<unit = wgmma, rows = 64, columns = 32, depth = 32, row_warps = 4, teams = 2>

// -----

// expected-error @below {{a multicast needs bulk copies, and takes only one factor}}
#tiling = #kernel.tiling<unit = wgmma, rows = 64, columns = 32, depth = 32, row_warps = 4, bulk = true,
                         multicast_left = true, multicast_right = true>

// -----

!tiles = memref<4096xi16, #gpu.address_space<workgroup>>
func.func @async(%sums: vector<16xf32>, %tiles: !tiles, %a: index) {
  // expected-error @below {{can be async only on wgmma}}
  %0 = kernel.mma %sums, %tiles[%a, %a] bf16
      <unit = mma_sync, rows = 32, columns = 32, depth = 64, row_warps = 2> {async}
      : vector<16xf32>, !tiles, index
  return
}
