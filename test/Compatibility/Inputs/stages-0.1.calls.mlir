#map = affine_map<(d0, d1) -> (d0, d1)>
module attributes {qfuse.bufferized} {
  memref.global "private" constant @constant_1 : memref<f32> = dense<5.000000e-01>
  memref.global "private" constant @constant_0 : memref<4xf32> = dense<[5.000000e-01, -5.000000e-01, 1.000000e+00, 0.000000e+00]>
  memref.global "private" constant @constant : memref<9x4xf32> = dense<[[-1.250000e+00, -5.000000e-01, 2.500000e-01, 1.000000e+00], [5.000000e-01, 1.250000e+00, -7.500000e-01, 0.000000e+00], [-5.000000e-01, 2.500000e-01, 1.000000e+00, -1.000000e+00], [1.250000e+00, -7.500000e-01, 0.000000e+00, 7.500000e-01], [2.500000e-01, 1.000000e+00, -1.000000e+00, -2.500000e-01], [-7.500000e-01, 0.000000e+00, 7.500000e-01, -1.250000e+00], [1.000000e+00, -1.000000e+00, -2.500000e-01, 5.000000e-01], [0.000000e+00, 7.500000e-01, -1.250000e+00, -5.000000e-01], [-1.000000e+00, -2.500000e-01, 5.000000e-01, 1.250000e+00]]>
  func.func @main(%arg0: memref<9x?xf32> {qfuse.name = "x"}) -> memref<?x4xf32> {
    %0 = llvm.mlir.addressof @qfuse_text_1 : !llvm.ptr
    %1 = llvm.mlir.addressof @qfuse_text_0 : !llvm.ptr
    %c1 = arith.constant 1 : index
    %2 = memref.get_global @constant : memref<9x4xf32>
    %3 = memref.get_global @constant_0 : memref<4xf32>
    %4 = memref.get_global @constant_1 : memref<f32>
    %dim = memref.dim %arg0, %c1 : memref<9x?xf32>
    %reinterpret_cast = memref.reinterpret_cast %arg0 to offset: [0], sizes: [%dim, 9], strides: [1, %dim] : memref<9x?xf32> to memref<?x9xf32, strided<[1, ?]>>
    %alloc = memref.alloc(%dim) {alignment = 64 : i64} : memref<?x4xf32>
    call @qfuse_matmul.0(%1, %reinterpret_cast, %2, %3, %alloc) : (!llvm.ptr, memref<?x9xf32, strided<[1, ?]>>, memref<9x4xf32>, memref<4xf32>, memref<?x4xf32>) -> ()
    %alloc_0 = memref.alloc(%dim) {alignment = 64 : i64} : memref<?x4xf32>
    call @qfuse_softmax.0(%0, %alloc, %4, %alloc_0) : (!llvm.ptr, memref<?x4xf32>, memref<f32>, memref<?x4xf32>) -> ()
    memref.dealloc %alloc : memref<?x4xf32>
    %alloc_1 = memref.alloc(%dim) {alignment = 64 : i64} : memref<?x4xf32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_0 : memref<?x4xf32>) outs(%alloc_1 : memref<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %5 = math.sqrt %in : f32
      linalg.yield %5 : f32
    }
    memref.dealloc %alloc_0 : memref<?x4xf32>
    return %alloc_1 : memref<?x4xf32>
  }
  llvm.mlir.global private constant @qfuse_text_0("matmul activation=relu at=dense\00") {addr_space = 0 : i32}
  func.func private @qfuse_matmul.0(%arg0: !llvm.ptr, %arg1: memref<?x9xf32, strided<[1, ?]>>, %arg2: memref<9x4xf32>, %arg3: memref<4xf32>, %arg4: memref<?x4xf32>) attributes {qfuse.kernel} {
    %c0_i32 = arith.constant 0 : i32
    %0 = llvm.mlir.zero : !llvm.ptr
    %c4_i64 = arith.constant 4 : i64
    %c4294967297_i64 = arith.constant 4294967297 : i64
    %c9_i64 = arith.constant 9 : i64
    %c0 = arith.constant 0 : index
    %c2_i64 = arith.constant 2 : i64
    %c1_i64 = arith.constant 1 : i64
    %c20_i64 = arith.constant 20 : i64
    %1 = call @qfuse_default_context() : () -> !llvm.ptr
    %2 = call @qfuse_plan_get(%1, %arg0) : (!llvm.ptr, !llvm.ptr) -> !llvm.ptr
    %3 = llvm.alloca %c20_i64 x i64 : (i64) -> !llvm.ptr
    %intptr = memref.extract_aligned_pointer_as_index %arg1 : memref<?x9xf32, strided<[1, ?]>> -> index
    %4 = arith.index_cast %intptr : index to i64
    %5 = llvm.inttoptr %4 : i64 to !llvm.ptr
    llvm.store %5, %3 : !llvm.ptr, !llvm.ptr
    %6 = llvm.getelementptr %3[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c1_i64, %6 : i64, !llvm.ptr
    %7 = llvm.getelementptr %3[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c2_i64, %7 : i64, !llvm.ptr
    %dim = memref.dim %arg1, %c0 : memref<?x9xf32, strided<[1, ?]>>
    %8 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    %9 = arith.index_cast %dim : index to i64
    llvm.store %9, %8 : i64, !llvm.ptr
    %10 = llvm.getelementptr %8[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c9_i64, %10 : i64, !llvm.ptr
    %11 = llvm.getelementptr %3[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %8, %11 : !llvm.ptr, !llvm.ptr
    %base_buffer, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %arg1 : memref<?x9xf32, strided<[1, ?]>> -> memref<f32>, index, index, index, index, index
    %12 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    llvm.store %c1_i64, %12 : i64, !llvm.ptr
    %13 = arith.index_cast %strides#1 : index to i64
    %14 = llvm.getelementptr %12[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %13, %14 : i64, !llvm.ptr
    %15 = llvm.getelementptr %3[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %12, %15 : !llvm.ptr, !llvm.ptr
    %16 = llvm.getelementptr %3[5] : (!llvm.ptr) -> !llvm.ptr, i64
    %intptr_0 = memref.extract_aligned_pointer_as_index %arg2 : memref<9x4xf32> -> index
    %17 = arith.index_cast %intptr_0 : index to i64
    %18 = llvm.inttoptr %17 : i64 to !llvm.ptr
    llvm.store %18, %16 : !llvm.ptr, !llvm.ptr
    %19 = llvm.getelementptr %16[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4294967297_i64, %19 : i64, !llvm.ptr
    %20 = llvm.getelementptr %16[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c2_i64, %20 : i64, !llvm.ptr
    %21 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    llvm.store %c9_i64, %21 : i64, !llvm.ptr
    %22 = llvm.getelementptr %21[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4_i64, %22 : i64, !llvm.ptr
    %23 = llvm.getelementptr %16[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %21, %23 : !llvm.ptr, !llvm.ptr
    %24 = llvm.getelementptr %16[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %24 : !llvm.ptr, !llvm.ptr
    %25 = llvm.getelementptr %3[10] : (!llvm.ptr) -> !llvm.ptr, i64
    %intptr_1 = memref.extract_aligned_pointer_as_index %arg3 : memref<4xf32> -> index
    %26 = arith.index_cast %intptr_1 : index to i64
    %27 = llvm.inttoptr %26 : i64 to !llvm.ptr
    llvm.store %27, %25 : !llvm.ptr, !llvm.ptr
    %28 = llvm.getelementptr %25[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4294967297_i64, %28 : i64, !llvm.ptr
    %29 = llvm.getelementptr %25[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c1_i64, %29 : i64, !llvm.ptr
    %30 = llvm.alloca %c1_i64 x i64 : (i64) -> !llvm.ptr
    llvm.store %c4_i64, %30 : i64, !llvm.ptr
    %31 = llvm.getelementptr %25[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %30, %31 : !llvm.ptr, !llvm.ptr
    %32 = llvm.getelementptr %25[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %32 : !llvm.ptr, !llvm.ptr
    %33 = llvm.getelementptr %3[15] : (!llvm.ptr) -> !llvm.ptr, i64
    %intptr_2 = memref.extract_aligned_pointer_as_index %arg4 : memref<?x4xf32> -> index
    %34 = arith.index_cast %intptr_2 : index to i64
    %35 = llvm.inttoptr %34 : i64 to !llvm.ptr
    llvm.store %35, %33 : !llvm.ptr, !llvm.ptr
    %36 = llvm.getelementptr %33[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c1_i64, %36 : i64, !llvm.ptr
    %37 = llvm.getelementptr %33[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c2_i64, %37 : i64, !llvm.ptr
    %dim_3 = memref.dim %arg4, %c0 : memref<?x4xf32>
    %38 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    %39 = arith.index_cast %dim_3 : index to i64
    llvm.store %39, %38 : i64, !llvm.ptr
    %40 = llvm.getelementptr %38[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4_i64, %40 : i64, !llvm.ptr
    %41 = llvm.getelementptr %33[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %38, %41 : !llvm.ptr, !llvm.ptr
    %42 = llvm.getelementptr %33[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %42 : !llvm.ptr, !llvm.ptr
    %43 = call @qfuse_matmul(%1, %2, %3, %16, %25, %0, %33) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    %44 = arith.cmpi eq, %43, %c0_i32 : i32
    cf.assert %44, "qfuse_matmul failed; see qfuse_context_message"
    return
  }
  func.func private @qfuse_default_context() -> !llvm.ptr
  func.func private @qfuse_plan_get(!llvm.ptr, !llvm.ptr) -> !llvm.ptr
  func.func private @qfuse_matmul(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
  llvm.mlir.global private constant @qfuse_text_1("softmax axis=1 steps=scale at=softmax\00") {addr_space = 0 : i32}
  func.func private @qfuse_softmax.0(%arg0: !llvm.ptr, %arg1: memref<?x4xf32>, %arg2: memref<f32>, %arg3: memref<?x4xf32>) attributes {qfuse.kernel} {
    %c0_i32 = arith.constant 0 : i32
    %c0_i64 = arith.constant 0 : i64
    %c4294967297_i64 = arith.constant 4294967297 : i64
    %0 = llvm.mlir.zero : !llvm.ptr
    %c4_i64 = arith.constant 4 : i64
    %c0 = arith.constant 0 : index
    %c2_i64 = arith.constant 2 : i64
    %c1_i64 = arith.constant 1 : i64
    %c15_i64 = arith.constant 15 : i64
    %1 = call @qfuse_default_context() : () -> !llvm.ptr
    %2 = call @qfuse_plan_get(%1, %arg0) : (!llvm.ptr, !llvm.ptr) -> !llvm.ptr
    %3 = llvm.alloca %c15_i64 x i64 : (i64) -> !llvm.ptr
    %intptr = memref.extract_aligned_pointer_as_index %arg1 : memref<?x4xf32> -> index
    %4 = arith.index_cast %intptr : index to i64
    %5 = llvm.inttoptr %4 : i64 to !llvm.ptr
    llvm.store %5, %3 : !llvm.ptr, !llvm.ptr
    %6 = llvm.getelementptr %3[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c1_i64, %6 : i64, !llvm.ptr
    %7 = llvm.getelementptr %3[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c2_i64, %7 : i64, !llvm.ptr
    %dim = memref.dim %arg1, %c0 : memref<?x4xf32>
    %8 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    %9 = arith.index_cast %dim : index to i64
    llvm.store %9, %8 : i64, !llvm.ptr
    %10 = llvm.getelementptr %8[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4_i64, %10 : i64, !llvm.ptr
    %11 = llvm.getelementptr %3[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %8, %11 : !llvm.ptr, !llvm.ptr
    %12 = llvm.getelementptr %3[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %12 : !llvm.ptr, !llvm.ptr
    %13 = llvm.getelementptr %3[5] : (!llvm.ptr) -> !llvm.ptr, i64
    %intptr_0 = memref.extract_aligned_pointer_as_index %arg2 : memref<f32> -> index
    %14 = arith.index_cast %intptr_0 : index to i64
    %15 = llvm.inttoptr %14 : i64 to !llvm.ptr
    llvm.store %15, %13 : !llvm.ptr, !llvm.ptr
    %16 = llvm.getelementptr %13[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4294967297_i64, %16 : i64, !llvm.ptr
    %17 = llvm.getelementptr %13[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c0_i64, %17 : i64, !llvm.ptr
    %18 = llvm.alloca %c1_i64 x i64 : (i64) -> !llvm.ptr
    %19 = llvm.getelementptr %13[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %18, %19 : !llvm.ptr, !llvm.ptr
    %20 = llvm.getelementptr %13[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %20 : !llvm.ptr, !llvm.ptr
    %21 = llvm.getelementptr %3[10] : (!llvm.ptr) -> !llvm.ptr, i64
    %intptr_1 = memref.extract_aligned_pointer_as_index %arg3 : memref<?x4xf32> -> index
    %22 = arith.index_cast %intptr_1 : index to i64
    %23 = llvm.inttoptr %22 : i64 to !llvm.ptr
    llvm.store %23, %21 : !llvm.ptr, !llvm.ptr
    %24 = llvm.getelementptr %21[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c1_i64, %24 : i64, !llvm.ptr
    %25 = llvm.getelementptr %21[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c2_i64, %25 : i64, !llvm.ptr
    %dim_2 = memref.dim %arg3, %c0 : memref<?x4xf32>
    %26 = llvm.alloca %c2_i64 x i64 : (i64) -> !llvm.ptr
    %27 = arith.index_cast %dim_2 : index to i64
    llvm.store %27, %26 : i64, !llvm.ptr
    %28 = llvm.getelementptr %26[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %c4_i64, %28 : i64, !llvm.ptr
    %29 = llvm.getelementptr %21[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %26, %29 : !llvm.ptr, !llvm.ptr
    %30 = llvm.getelementptr %21[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %0, %30 : !llvm.ptr, !llvm.ptr
    %31 = call @qfuse_softmax(%1, %2, %3, %13, %21) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    %32 = arith.cmpi eq, %31, %c0_i32 : i32
    cf.assert %32, "qfuse_softmax failed; see qfuse_context_message"
    return
  }
  func.func private @qfuse_softmax(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
}

