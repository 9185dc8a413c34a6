// One of each kind of op that a kernel may hold.

!shared = memref<128xf32, #gpu.address_space<workgroup>>

func.func @main(%x: tensor<512xf32>) -> (tensor<512xf32>, tensor<512xbf16>, tensor<512xi8>) {
  %y:3 = kernel.launch @kernels::@"all.ops"(%x) grid [1, 1] threads 128 {counters = 1}
      : (tensor<512xf32>) -> (tensor<512xf32>, tensor<512xbf16>, tensor<512xi8>)
  return %y#0, %y#1, %y#2 : tensor<512xf32>, tensor<512xbf16>, tensor<512xi8>
}

gpu.module @kernels {
  gpu.func @"all.ops"(%x: memref<512xf32> {llvm.noalias, llvm.readonly, llvm.align = 16},
                      %y: memref<512xf32> {llvm.noalias}, %z: memref<512xbf16> {llvm.noalias},
                      %flags: memref<512xi8> {llvm.noalias}, %counters: memref<1xi32>)
      workgroup(%tile: !shared)
      kernel attributes {known_block_size = array<i32: 128, 1, 1>, kernel.index_bits = 32} {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c99 = arith.constant 99 : index
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %thread = gpu.thread_id x
    %i = arith.muli %thread, %c4 : index
    %v = vector.load %x[%i] {alignment = 16} : memref<512xf32>, vector<4xf32>

    %steps = arith.constant dense<[0, 1, 2, 3]> : vector<4xindex>
    %base = vector.broadcast %i : index to vector<4xindex>
    %limit = vector.broadcast %c99 : index to vector<4xindex>
    %positions = arith.addi %base, %steps : vector<4xindex>
    %inside = arith.cmpi slt, %positions, %limit : vector<4xindex>
    %bytes = arith.extui %inside : vector<4xi1> to vector<4xi8>
    vector.store %bytes, %flags[%i] {alignment = 4} : memref<512xi8>, vector<4xi8>
    %wide = arith.index_cast %positions : vector<4xindex> to vector<4xi64>
    %magnitude = math.absi %wide : vector<4xi64>
    %zeros = math.ctlz %magnitude : vector<4xi64>
    %counts = arith.sitofp %zeros : vector<4xi64> to vector<4xf64>
    %sines = math.sin %counts : vector<4xf64>
    %narrow = arith.truncf %sines : vector<4xf64> to vector<4xbf16>
    %tanh = math.tanh %narrow : vector<4xbf16>
    %rounded = math.round %tanh : vector<4xbf16>
    %root = math.sqrt %rounded : vector<4xbf16>
    %rest = arith.remf %root, %narrow : vector<4xbf16>
    vector.store %rest, %z[%i] {alignment = 8} : memref<512xbf16>, vector<4xbf16>

    %pair = vector.extract_strided_slice %v {offsets = [2], sizes = [2], strides = [1]}
        : vector<4xf32> to vector<2xf32>
    %power = math.powf %pair, %pair : vector<2xf32>
    %log = math.log1p %power : vector<2xf32>
    %bits = vector.bitcast %log : vector<2xf32> to vector<2xi32>
    %word = vector.extract %bits[1] : i32 from vector<2xi32>
    %a, %validA = gpu.shuffle xor %word, %one, %width : i32
    %b, %validB = gpu.shuffle up %a, %one, %width : i32
    %c, %validC = gpu.shuffle idx %b, %one, %width : i32
    %float = arith.bitcast %c : i32 to f32
    memref.store %float, %tile[%thread] : !shared
    gpu.barrier
    %sum = scf.for %k = %c0 to %c99 step %c4 iter_args(%partial = %v) -> vector<4xf32> {
      %row = vector.load %tile[%k] {alignment = 16} : !shared, vector<4xf32>
      %next = arith.maximumf %partial, %row : vector<4xf32>
      scf.yield %next : vector<4xf32>
    }
    %first = vector.extract %sum[0] : f32 from vector<4xf32>
    %old = memref.atomic_rmw addf %first, %y[%c0] : (f32, memref<512xf32>) -> f32
    %product = memref.atomic_rmw mulf %old, %y[%c4] : (f32, memref<512xf32>) -> f32
    %isLow = arith.cmpi ult, %thread, %c4 : index
    scf.if %isLow {
      %ignored = memref.generic_atomic_rmw %z[%thread] : memref<512xbf16> {
      ^bb0(%current: bf16):
        %new = scf.if %validB -> bf16 {
          %square = arith.mulf %current, %current : bf16
          scf.yield %square : bf16
        } else {
          scf.yield %current : bf16
        }
        memref.atomic_yield %new : bf16
      }
      %ticket = kernel.signal %counters[%c0] : memref<1xi32>
      kernel.await %counters[%c0] reaches %one : memref<1xi32>
    }
    gpu.return
  }
}
