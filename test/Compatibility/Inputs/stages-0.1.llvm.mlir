module attributes {qfuse.abi_version = 1 : i64, qfuse.entries = [{inputs = [{qfuse.dims = ["", ""], qfuse.name = "x", type = tensor<9x?xf32>}], name = "main", outputs = [{qfuse.dims = ["", ""], qfuse.name = "", type = tensor<?x4xf32>}]}], qfuse.fused = {masked_softmax = 1 : i64, matmul_epilogue = 1 : i64}, qfuse.missed = [{fusion = "attention", location = "softmax", reason = "the probabilities pass through root before they weigh the values"}], qfuse.weights = [{value = dense<[[-1.250000e+00, -5.000000e-01, 2.500000e-01, 1.000000e+00], [5.000000e-01, 1.250000e+00, -7.500000e-01, 0.000000e+00], [-5.000000e-01, 2.500000e-01, 1.000000e+00, -1.000000e+00], [1.250000e+00, -7.500000e-01, 0.000000e+00, 7.500000e-01], [2.500000e-01, 1.000000e+00, -1.000000e+00, -2.500000e-01], [-7.500000e-01, 0.000000e+00, 7.500000e-01, -1.250000e+00], [1.000000e+00, -1.000000e+00, -2.500000e-01, 5.000000e-01], [0.000000e+00, 7.500000e-01, -1.250000e+00, -5.000000e-01], [-1.000000e+00, -2.500000e-01, 5.000000e-01, 1.250000e+00]]> : tensor<9x4xf32>}]} {
  llvm.mlir.global private constant @constant_1(5.000000e-01 : f32) {addr_space = 0 : i32} : f32
  llvm.mlir.global private constant @constant_0(dense<[5.000000e-01, -5.000000e-01, 1.000000e+00, 0.000000e+00]> : tensor<4xf32>) {addr_space = 0 : i32} : !llvm.array<4 x f32>
  llvm.mlir.global private constant @qfuse_text_0("matmul activation=relu at=dense\00") {addr_space = 0 : i32}
  llvm.func internal @qfuse_matmul.0(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: i64, %arg5: i64, %arg6: i64, %arg7: i64, %arg8: i64, %arg9: !llvm.ptr, %arg10: !llvm.ptr, %arg11: i64, %arg12: i64, %arg13: i64, %arg14: i64, %arg15: i64, %arg16: !llvm.ptr, %arg17: !llvm.ptr, %arg18: i64, %arg19: i64, %arg20: i64, %arg21: !llvm.ptr, %arg22: !llvm.ptr, %arg23: i64, %arg24: i64, %arg25: i64, %arg26: i64, %arg27: i64) -> i32 attributes {no_inline, no_unwind, optimize_none, sym_visibility = "private"} {
    %0 = llvm.mlir.constant(20 : i64) : i64
    %1 = llvm.mlir.constant(1 : i64) : i64
    %2 = llvm.mlir.constant(2 : i64) : i64
    %3 = llvm.mlir.constant(9 : i64) : i64
    %4 = llvm.mlir.constant(4294967297 : i64) : i64
    %5 = llvm.mlir.constant(4 : i64) : i64
    %6 = llvm.mlir.zero : !llvm.ptr
    %7 = llvm.mlir.constant(0 : i32) : i32
    %8 = llvm.call @qfuse_plan_get(%arg0, %arg1) : (!llvm.ptr, !llvm.ptr) -> !llvm.ptr
    %9 = llvm.alloca %0 x i64 : (i64) -> !llvm.ptr
    %10 = llvm.ptrtoint %arg3 : !llvm.ptr to i64
    %11 = llvm.inttoptr %10 : i64 to !llvm.ptr
    llvm.store %11, %9 : !llvm.ptr, !llvm.ptr
    %12 = llvm.getelementptr %9[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %1, %12 : i64, !llvm.ptr
    %13 = llvm.getelementptr %9[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %2, %13 : i64, !llvm.ptr
    %14 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %arg5, %14 : i64, !llvm.ptr
    %15 = llvm.getelementptr %14[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %3, %15 : i64, !llvm.ptr
    %16 = llvm.getelementptr %9[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %14, %16 : !llvm.ptr, !llvm.ptr
    %17 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %1, %17 : i64, !llvm.ptr
    %18 = llvm.getelementptr %17[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg8, %18 : i64, !llvm.ptr
    %19 = llvm.getelementptr %9[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %17, %19 : !llvm.ptr, !llvm.ptr
    %20 = llvm.getelementptr %9[5] : (!llvm.ptr) -> !llvm.ptr, i64
    %21 = llvm.ptrtoint %arg10 : !llvm.ptr to i64
    %22 = llvm.inttoptr %21 : i64 to !llvm.ptr
    llvm.store %22, %20 : !llvm.ptr, !llvm.ptr
    %23 = llvm.getelementptr %20[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %4, %23 : i64, !llvm.ptr
    %24 = llvm.getelementptr %20[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %2, %24 : i64, !llvm.ptr
    %25 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %3, %25 : i64, !llvm.ptr
    %26 = llvm.getelementptr %25[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %5, %26 : i64, !llvm.ptr
    %27 = llvm.getelementptr %20[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %25, %27 : !llvm.ptr, !llvm.ptr
    %28 = llvm.getelementptr %20[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %6, %28 : !llvm.ptr, !llvm.ptr
    %29 = llvm.getelementptr %9[10] : (!llvm.ptr) -> !llvm.ptr, i64
    %30 = llvm.ptrtoint %arg17 : !llvm.ptr to i64
    %31 = llvm.inttoptr %30 : i64 to !llvm.ptr
    llvm.store %31, %29 : !llvm.ptr, !llvm.ptr
    %32 = llvm.getelementptr %29[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %4, %32 : i64, !llvm.ptr
    %33 = llvm.getelementptr %29[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %1, %33 : i64, !llvm.ptr
    %34 = llvm.alloca %1 x i64 : (i64) -> !llvm.ptr
    llvm.store %5, %34 : i64, !llvm.ptr
    %35 = llvm.getelementptr %29[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %34, %35 : !llvm.ptr, !llvm.ptr
    %36 = llvm.getelementptr %29[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %6, %36 : !llvm.ptr, !llvm.ptr
    %37 = llvm.getelementptr %9[15] : (!llvm.ptr) -> !llvm.ptr, i64
    %38 = llvm.ptrtoint %arg22 : !llvm.ptr to i64
    %39 = llvm.inttoptr %38 : i64 to !llvm.ptr
    llvm.store %39, %37 : !llvm.ptr, !llvm.ptr
    %40 = llvm.getelementptr %37[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %1, %40 : i64, !llvm.ptr
    %41 = llvm.getelementptr %37[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %2, %41 : i64, !llvm.ptr
    %42 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %arg24, %42 : i64, !llvm.ptr
    %43 = llvm.getelementptr %42[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %5, %43 : i64, !llvm.ptr
    %44 = llvm.getelementptr %37[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %42, %44 : !llvm.ptr, !llvm.ptr
    %45 = llvm.getelementptr %37[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %6, %45 : !llvm.ptr, !llvm.ptr
    %46 = llvm.call @qfuse_matmul(%arg0, %8, %9, %20, %29, %6, %37) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    %47 = llvm.icmp "eq" %46, %7 : i32
    llvm.cond_br %47, ^bb1, ^bb2
  ^bb1:  // pred: ^bb0
    llvm.return %7 : i32
  ^bb2:  // pred: ^bb0
    %48 = llvm.call @qfuse_context_status(%arg0) : (!llvm.ptr) -> i32
    llvm.return %48 : i32
  }
  llvm.func @qfuse_plan_get(!llvm.ptr, !llvm.ptr) -> !llvm.ptr attributes {sym_visibility = "private"}
  llvm.func @qfuse_matmul(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.mlir.global private constant @qfuse_text_1("softmax axis=1 steps=scale at=softmax\00") {addr_space = 0 : i32}
  llvm.func internal @qfuse_softmax.0(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: i64, %arg5: i64, %arg6: i64, %arg7: i64, %arg8: i64, %arg9: !llvm.ptr, %arg10: !llvm.ptr, %arg11: i64, %arg12: !llvm.ptr, %arg13: !llvm.ptr, %arg14: i64, %arg15: i64, %arg16: i64, %arg17: i64, %arg18: i64) -> i32 attributes {no_inline, no_unwind, optimize_none, sym_visibility = "private"} {
    %0 = llvm.mlir.constant(15 : i64) : i64
    %1 = llvm.mlir.constant(1 : i64) : i64
    %2 = llvm.mlir.constant(2 : i64) : i64
    %3 = llvm.mlir.constant(4 : i64) : i64
    %4 = llvm.mlir.zero : !llvm.ptr
    %5 = llvm.mlir.constant(4294967297 : i64) : i64
    %6 = llvm.mlir.constant(0 : i64) : i64
    %7 = llvm.mlir.constant(0 : i32) : i32
    %8 = llvm.call @qfuse_plan_get(%arg0, %arg1) : (!llvm.ptr, !llvm.ptr) -> !llvm.ptr
    %9 = llvm.alloca %0 x i64 : (i64) -> !llvm.ptr
    %10 = llvm.ptrtoint %arg3 : !llvm.ptr to i64
    %11 = llvm.inttoptr %10 : i64 to !llvm.ptr
    llvm.store %11, %9 : !llvm.ptr, !llvm.ptr
    %12 = llvm.getelementptr %9[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %1, %12 : i64, !llvm.ptr
    %13 = llvm.getelementptr %9[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %2, %13 : i64, !llvm.ptr
    %14 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %arg5, %14 : i64, !llvm.ptr
    %15 = llvm.getelementptr %14[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %3, %15 : i64, !llvm.ptr
    %16 = llvm.getelementptr %9[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %14, %16 : !llvm.ptr, !llvm.ptr
    %17 = llvm.getelementptr %9[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %4, %17 : !llvm.ptr, !llvm.ptr
    %18 = llvm.getelementptr %9[5] : (!llvm.ptr) -> !llvm.ptr, i64
    %19 = llvm.ptrtoint %arg10 : !llvm.ptr to i64
    %20 = llvm.inttoptr %19 : i64 to !llvm.ptr
    llvm.store %20, %18 : !llvm.ptr, !llvm.ptr
    %21 = llvm.getelementptr %18[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %5, %21 : i64, !llvm.ptr
    %22 = llvm.getelementptr %18[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %6, %22 : i64, !llvm.ptr
    %23 = llvm.alloca %1 x i64 : (i64) -> !llvm.ptr
    %24 = llvm.getelementptr %18[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %23, %24 : !llvm.ptr, !llvm.ptr
    %25 = llvm.getelementptr %18[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %4, %25 : !llvm.ptr, !llvm.ptr
    %26 = llvm.getelementptr %9[10] : (!llvm.ptr) -> !llvm.ptr, i64
    %27 = llvm.ptrtoint %arg13 : !llvm.ptr to i64
    %28 = llvm.inttoptr %27 : i64 to !llvm.ptr
    llvm.store %28, %26 : !llvm.ptr, !llvm.ptr
    %29 = llvm.getelementptr %26[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %1, %29 : i64, !llvm.ptr
    %30 = llvm.getelementptr %26[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %2, %30 : i64, !llvm.ptr
    %31 = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
    llvm.store %arg15, %31 : i64, !llvm.ptr
    %32 = llvm.getelementptr %31[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %3, %32 : i64, !llvm.ptr
    %33 = llvm.getelementptr %26[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %31, %33 : !llvm.ptr, !llvm.ptr
    %34 = llvm.getelementptr %26[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %4, %34 : !llvm.ptr, !llvm.ptr
    %35 = llvm.call @qfuse_softmax(%arg0, %8, %9, %18, %26) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    %36 = llvm.icmp "eq" %35, %7 : i32
    llvm.cond_br %36, ^bb1, ^bb2
  ^bb1:  // pred: ^bb0
    llvm.return %7 : i32
  ^bb2:  // pred: ^bb0
    %37 = llvm.call @qfuse_context_status(%arg0) : (!llvm.ptr) -> i32
    llvm.return %37 : i32
  }
  llvm.func @qfuse_softmax(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.func @qfuse_entry_main(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) -> i32 attributes {no_inline, no_unwind, optimize_none} {
    %0 = llvm.mlir.constant(1 : i64) : i64
    %1 = llvm.alloca %0 x !llvm.ptr : (i64) -> !llvm.ptr
    %2 = llvm.mlir.constant(16 : i128) : i128
    %3 = llvm.mlir.constant(9 : i128) : i128
    %4 = llvm.mlir.addressof @qfuse_text_4 : !llvm.ptr
    %5 = llvm.mlir.addressof @qfuse_text_3 : !llvm.ptr
    %6 = llvm.mlir.addressof @qfuse_text_2 : !llvm.ptr
    %7 = llvm.mlir.addressof @qfuse_text_1_2 : !llvm.ptr
    %8 = llvm.mlir.addressof @qfuse_text_0_1 : !llvm.ptr
    %9 = llvm.mlir.addressof @constant_1 : !llvm.ptr
    %10 = llvm.mlir.constant(3735928559 : index) : i64
    %11 = llvm.mlir.addressof @constant_0 : !llvm.ptr
    %12 = llvm.mlir.constant(64 : i128) : i128
    %13 = llvm.mlir.zero : !llvm.ptr
    %14 = llvm.mlir.constant(16 : index) : i64
    %15 = llvm.mlir.addressof @qfuse_text_0_0 : !llvm.ptr
    %16 = llvm.mlir.addressof @qfuse_loop_0 : !llvm.ptr
    %17 = llvm.mlir.constant(2048 : index) : i64
    %18 = llvm.mlir.constant(2047 : index) : i64
    %19 = llvm.mlir.constant(4 : index) : i64
    %20 = llvm.mlir.constant(0 : i32) : i32
    %21 = llvm.mlir.constant(2 : i64) : i64
    %22 = llvm.mlir.constant(1 : index) : i64
    %23 = llvm.mlir.addressof @qfuse_text_0 : !llvm.ptr
    %24 = llvm.mlir.addressof @qfuse_text_1 : !llvm.ptr
    %25 = llvm.mlir.constant(9 : i64) : i64
    %26 = llvm.mlir.constant(1 : i64) : i64
    %27 = llvm.mlir.constant(0 : i64) : i64
    %28 = llvm.mlir.constant(-1 : index) : i64
    %29 = llvm.mlir.constant(0 : index) : i64
    %30 = llvm.mlir.constant(9 : index) : i64
    %31 = llvm.mlir.constant(2 : index) : i64
    %32 = llvm.mlir.constant(1 : i32) : i32
    %33 = llvm.mlir.constant(3 : i64) : i64
    %34 = llvm.mlir.constant(4 : i64) : i64
    %35 = llvm.alloca %34 x i64 : (i64) -> !llvm.ptr
    %36 = llvm.call @qfuse_weights(%arg0) : (!llvm.ptr) -> !llvm.ptr
    %37 = llvm.alloca %33 x i64 : (i64) -> !llvm.ptr
    %38 = llvm.getelementptr %arg1[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %39 = llvm.load %38 : !llvm.ptr -> i32
    %40 = llvm.icmp "eq" %39, %32 : i32
    llvm.store %arg0, %1 : !llvm.ptr, !llvm.ptr
    llvm.cond_br %40, ^bb1, ^bb18
  ^bb1:  // pred: ^bb0
    %41 = llvm.getelementptr %arg1[2] : (!llvm.ptr) -> !llvm.ptr, i64
    %42 = llvm.load %41 : !llvm.ptr -> i64
    %43 = llvm.icmp "eq" %42, %31 : i64
    llvm.cond_br %43, ^bb2, ^bb17
  ^bb2:  // pred: ^bb1
    %44 = llvm.getelementptr %arg1[3] : (!llvm.ptr) -> !llvm.ptr, i64
    %45 = llvm.load %44 : !llvm.ptr -> !llvm.ptr
    %46 = llvm.load %45 : !llvm.ptr -> i64
    %47 = llvm.icmp "eq" %46, %30 : i64
    llvm.cond_br %47, ^bb3, ^bb16
  ^bb3:  // pred: ^bb2
    %48 = llvm.getelementptr %45[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %49 = llvm.load %48 : !llvm.ptr -> i64
    %50 = llvm.zext %49 : i64 to i128
    %51 = llvm.mul %50, %3 : i128
    %52 = llvm.trunc %51 : i128 to i64
    %53 = llvm.lshr %51, %12 : i128
    %54 = llvm.trunc %53 : i128 to i64
    %55 = llvm.or %49, %30 : i64
    %56 = llvm.or %55, %52 : i64
    %57 = llvm.icmp "sge" %56, %29 : i64
    %58 = llvm.icmp "eq" %54, %29 : i64
    %59 = llvm.and %57, %58 : i1
    %60 = llvm.select %59, %52, %28 : i1, i64
    %61 = llvm.icmp "sge" %60, %29 : i64
    llvm.cond_br %61, ^bb4, ^bb15
  ^bb4:  // pred: ^bb3
    %62 = llvm.load %arg1 : !llvm.ptr -> !llvm.ptr
    %63 = llvm.getelementptr %11[0, 0] : (!llvm.ptr) -> !llvm.ptr, !llvm.array<4 x f32>
    %64 = llvm.inttoptr %10 : i64 to !llvm.ptr
    %65 = llvm.mul %50, %2 : i128
    %66 = llvm.trunc %65 : i128 to i64
    %67 = llvm.lshr %65, %12 : i128
    %68 = llvm.trunc %67 : i128 to i64
    %69 = llvm.or %49, %14 : i64
    %70 = llvm.or %69, %66 : i64
    %71 = llvm.icmp "sge" %70, %29 : i64
    %72 = llvm.icmp "eq" %68, %29 : i64
    %73 = llvm.and %71, %72 : i1
    %74 = llvm.select %73, %66, %28 : i1, i64
    %75 = llvm.call @qfuse_alloc(%arg0, %74) : (!llvm.ptr, i64) -> !llvm.ptr
    %76 = llvm.icmp "ne" %75, %13 : !llvm.ptr
    llvm.cond_br %76, ^bb5, ^bb14
  ^bb5:  // pred: ^bb4
    %77 = llvm.load %36 : !llvm.ptr -> !llvm.ptr
    %78 = llvm.call @qfuse_matmul.0(%arg0, %23, %62, %62, %29, %49, %30, %22, %49, %77, %77, %27, %25, %34, %34, %26, %64, %63, %29, %19, %22, %75, %75, %27, %49, %34, %34, %26) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64, !llvm.ptr, !llvm.ptr, i64, i64, i64, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i32
    %79 = llvm.icmp "eq" %78, %20 : i32
    llvm.cond_br %79, ^bb6, ^bb11
  ^bb6:  // pred: ^bb5
    %80 = llvm.call @qfuse_alloc(%arg0, %74) : (!llvm.ptr, i64) -> !llvm.ptr
    %81 = llvm.icmp "ne" %80, %13 : !llvm.ptr
    llvm.cond_br %81, ^bb7, ^bb13
  ^bb7:  // pred: ^bb6
    %82 = llvm.call @qfuse_softmax.0(%arg0, %24, %75, %75, %27, %49, %34, %34, %26, %64, %9, %29, %80, %80, %27, %49, %34, %34, %26) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i32
    %83 = llvm.icmp "eq" %82, %20 : i32
    llvm.cond_br %83, ^bb8, ^bb11
  ^bb8:  // pred: ^bb7
    %84 = llvm.ptrtoint %75 : !llvm.ptr to i64
    %85 = llvm.inttoptr %84 : i64 to !llvm.ptr
    llvm.call @qfuse_free(%arg0, %85) : (!llvm.ptr, !llvm.ptr) -> ()
    llvm.store %49, %37 : i64, !llvm.ptr
    %86 = llvm.getelementptr %37[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %34, %86 : i64, !llvm.ptr
    %87 = llvm.call @qfuse_output_alloc(%arg0, %32, %21, %37, %arg2) : (!llvm.ptr, i32, i64, !llvm.ptr, !llvm.ptr) -> i32
    %88 = llvm.icmp "eq" %87, %20 : i32
    llvm.cond_br %88, ^bb9, ^bb12
  ^bb9:  // pred: ^bb8
    %89 = llvm.load %arg2 : !llvm.ptr -> !llvm.ptr
    %90 = llvm.ptrtoint %80 : !llvm.ptr to i64
    %91 = llvm.inttoptr %90 : i64 to !llvm.ptr
    %92 = llvm.ptrtoint %89 : !llvm.ptr to i64
    %93 = llvm.inttoptr %92 : i64 to !llvm.ptr
    %94 = llvm.mul %49, %19 : i64
    llvm.store %arg0, %35 : !llvm.ptr, !llvm.ptr
    %95 = llvm.getelementptr %35[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %94, %95 : i64, !llvm.ptr
    %96 = llvm.getelementptr %35[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %91, %96 : !llvm.ptr, !llvm.ptr
    %97 = llvm.getelementptr %35[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %93, %97 : !llvm.ptr, !llvm.ptr
    %98 = llvm.add %94, %18 : i64
    %99 = llvm.udiv %98, %17 : i64
    %100 = llvm.intr.umin(%94, %17) : (i64, i64) -> i64
    %101 = llvm.mul %100, %31 : i64
    %102 = llvm.call @qfuse_parallel_for_at(%arg0, %99, %101, %16, %35, %15) : (!llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    %103 = llvm.icmp "eq" %102, %20 : i32
    llvm.cond_br %103, ^bb10, ^bb11
  ^bb10:  // pred: ^bb9
    llvm.call @qfuse_free(%arg0, %91) : (!llvm.ptr, !llvm.ptr) -> ()
    llvm.return %20 : i32
  ^bb11:  // 10 preds: ^bb5, ^bb7, ^bb9, ^bb12, ^bb13, ^bb14, ^bb15, ^bb16, ^bb17, ^bb18
    %104 = llvm.call @qfuse_context_status(%arg0) : (!llvm.ptr) -> i32
    llvm.return %104 : i32
  ^bb12:  // pred: ^bb8
    llvm.call @qfuse_locate_failure(%arg0, %8) : (!llvm.ptr, !llvm.ptr) -> ()
    llvm.br ^bb11
  ^bb13:  // pred: ^bb6
    llvm.call @qfuse_locate_failure(%arg0, %8) : (!llvm.ptr, !llvm.ptr) -> ()
    llvm.br ^bb11
  ^bb14:  // pred: ^bb4
    llvm.call @qfuse_locate_failure(%arg0, %8) : (!llvm.ptr, !llvm.ptr) -> ()
    llvm.br ^bb11
  ^bb15:  // pred: ^bb3
    %105 = llvm.call @qfuse_fail(%arg0, %32, %7) : (!llvm.ptr, i32, !llvm.ptr) -> i32
    llvm.br ^bb11
  ^bb16:  // pred: ^bb2
    %106 = llvm.call @qfuse_fail_with_values(%arg0, %32, %6, %46, %25) : (!llvm.ptr, i32, !llvm.ptr, i64, i64) -> i32
    llvm.br ^bb11
  ^bb17:  // pred: ^bb1
    %107 = llvm.load %1 : !llvm.ptr -> !llvm.ptr
    %108 = llvm.call @qfuse_fail_with_values(%107, %32, %5, %42, %21) : (!llvm.ptr, i32, !llvm.ptr, i64, i64) -> i32
    llvm.br ^bb11
  ^bb18:  // pred: ^bb0
    %109 = llvm.load %1 : !llvm.ptr -> !llvm.ptr
    %110 = llvm.call @qfuse_fail(%109, %32, %4) : (!llvm.ptr, i32, !llvm.ptr) -> i32
    llvm.br ^bb11
  }
  llvm.func @qfuse_output_alloc(!llvm.ptr, i32, i64, !llvm.ptr, !llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.func @qfuse_weights(!llvm.ptr) -> !llvm.ptr attributes {sym_visibility = "private"}
  llvm.func internal @qfuse_loop_0(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64) attributes {no_inline, no_unwind, sym_visibility = "private"} {
    %0 = llvm.mlir.constant(1 : index) : i64
    %1 = llvm.mlir.constant(2048 : index) : i64
    %2 = llvm.mlir.constant(-8 : index) : i64
    %3 = llvm.mlir.constant(8 : index) : i64
    %4 = llvm.getelementptr %arg0[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %5 = llvm.load %4 : !llvm.ptr -> i64
    %6 = llvm.getelementptr %arg0[2] : (!llvm.ptr) -> !llvm.ptr, i64
    %7 = llvm.load %6 : !llvm.ptr -> !llvm.ptr
    %8 = llvm.getelementptr %arg0[3] : (!llvm.ptr) -> !llvm.ptr, i64
    %9 = llvm.load %8 : !llvm.ptr -> !llvm.ptr
    llvm.br ^bb1(%arg1, %arg1 : i64, i64)
  ^bb1(%10: i64, %11: i64):  // 2 preds: ^bb0, ^bb8
    %12 = llvm.icmp "slt" %10, %arg2 : i64
    llvm.cond_br %12, ^bb2, ^bb9
  ^bb2:  // pred: ^bb1
    %13 = llvm.mul %11, %1 : i64
    %14 = llvm.add %13, %1 : i64
    %15 = llvm.intr.umin(%14, %5) : (i64, i64) -> i64
    %16 = llvm.and %15, %2 : i64
    llvm.br ^bb3(%13 : i64)
  ^bb3(%17: i64):  // 2 preds: ^bb2, ^bb4
    %18 = llvm.icmp "slt" %17, %16 : i64
    llvm.cond_br %18, ^bb4, ^bb5
  ^bb4:  // pred: ^bb3
    %19 = llvm.getelementptr %7[%17] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %20 = llvm.load %19 {alignment = 1 : i64} : !llvm.ptr -> vector<8xf32>
    %21 = llvm.intr.sqrt(%20) : (vector<8xf32>) -> vector<8xf32>
    %22 = llvm.getelementptr %9[%17] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    llvm.store %21, %22 {alignment = 1 : i64} : vector<8xf32>, !llvm.ptr
    %23 = llvm.add %17, %3 : i64
    llvm.br ^bb3(%23 : i64)
  ^bb5:  // pred: ^bb3
    llvm.br ^bb6(%16 : i64)
  ^bb6(%24: i64):  // 2 preds: ^bb5, ^bb7
    %25 = llvm.icmp "slt" %24, %15 : i64
    llvm.cond_br %25, ^bb7, ^bb8
  ^bb7:  // pred: ^bb6
    %26 = llvm.getelementptr %7[%24] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %27 = llvm.load %26 : !llvm.ptr -> f32
    %28 = llvm.intr.sqrt(%27) : (f32) -> f32
    %29 = llvm.getelementptr %9[%24] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    llvm.store %28, %29 : f32, !llvm.ptr
    %30 = llvm.add %24, %0 : i64
    llvm.br ^bb6(%30 : i64)
  ^bb8:  // pred: ^bb6
    %31 = llvm.add %11, %0 : i64
    %32 = llvm.add %10, %0 : i64
    llvm.br ^bb1(%32, %31 : i64, i64)
  ^bb9:  // pred: ^bb1
    llvm.return
  }
  llvm.mlir.global private constant @qfuse_text_0_0("root\00") {addr_space = 0 : i32}
  llvm.func @qfuse_parallel_for_at(!llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.func @qfuse_alloc(!llvm.ptr, i64) -> !llvm.ptr attributes {sym_visibility = "private"}
  llvm.func @qfuse_free(!llvm.ptr, !llvm.ptr) attributes {sym_visibility = "private"}
  llvm.func @qfuse_context_status(!llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.mlir.global private constant @qfuse_text_0_1("dense\00") {addr_space = 0 : i32}
  llvm.func @qfuse_locate_failure(!llvm.ptr, !llvm.ptr) attributes {sym_visibility = "private"}
  llvm.mlir.global private constant @qfuse_text_1_2("main: input 'x' has negative or too large extents\00") {addr_space = 0 : i32}
  llvm.func @qfuse_fail(!llvm.ptr, i32, !llvm.ptr) -> i32 attributes {sym_visibility = "private"}
  llvm.mlir.global private constant @qfuse_text_2("main: axis 0 of input 'x' has the wrong extent ({0} is not {1})\00") {addr_space = 0 : i32}
  llvm.func @qfuse_fail_with_values(!llvm.ptr, i32, !llvm.ptr, i64, i64) -> i32 attributes {sym_visibility = "private"}
  llvm.mlir.global private constant @qfuse_text_3("main: input 'x' has the wrong rank ({0} is not {1})\00") {addr_space = 0 : i32}
  llvm.mlir.global private constant @qfuse_text_4("main: input 'x' has the wrong element type\00") {addr_space = 0 : i32}
}

