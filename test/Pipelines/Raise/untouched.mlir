// Nothing here can be raised, so nothing changes: not even dead or foldable ops.
// RUN: qfuse-opt %s --allow-unregistered-dialect > %t.before
// RUN: qfuse-opt %s --allow-unregistered-dialect --qfuse-raise | diff %t.before -

#id = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
!f = tensor<4xf32>

func.func @host_code(%x: !f, %flag: i1) -> !f {
  %a = "host.first"(%x) : (!f) -> !f
  %one = arith.constant 1 : index
  %dead = arith.addi %one, %one : index
  %0 = scf.if %flag -> !f {
    %b = "host.second"(%a) : (!f) -> !f
    scf.yield %b : !f
  } else {
    %zero = arith.constant 0.0 : f32
    %b = linalg.fill ins(%zero : f32) outs(%a : !f) -> !f
    scf.yield %b : !f
  }
  return %0 : !f
}

func.func @buffers(%x: memref<4xf32>, %y: memref<4xf32>) {
  linalg.exp ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
  return
}

func.func @unknown_scalar_op(%x: !f) -> !f {
  %0 = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%x : !f) {
  ^bb0(%a: f32):
    %1 = "host.scalar"(%a) : (f32) -> f32
    linalg.yield %1 : f32
  } -> !f
  return %0 : !f
}

func.func @reversal(%x: !f) -> !f {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, #id], iterator_types = ["parallel"]}
      ins(%x : !f) outs(%x : !f) {
  ^bb0(%a: f32, %o: f32):
    linalg.yield %a : f32
  } -> !f
  return %0 : !f
}

func.func @trace(%x: tensor<4x4xf32>, %start: tensor<f32>) -> tensor<f32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, #all], iterator_types = ["reduction"]}
      ins(%x : tensor<4x4xf32>) outs(%start : tensor<f32>) {
  ^bb0(%a: f32, %sum: f32):
    %1 = arith.addf %a, %sum : f32
    linalg.yield %1 : f32
  } -> tensor<f32>
  return %0 : tensor<f32>
}

func.func @recurrence(%x: !f, %start: tensor<f32>) -> tensor<f32> {
  %0 = linalg.generic {indexing_maps = [#id, #all], iterator_types = ["reduction"]}
      ins(%x : !f) outs(%start : tensor<f32>) {
  ^bb0(%a: f32, %sum: f32):
    %1 = arith.mulf %a, %sum : f32
    %2 = arith.addf %1, %sum : f32
    linalg.yield %2 : f32
  } -> tensor<f32>
  return %0 : tensor<f32>
}

func.func @other_element_types(%x: tensor<4xi4>, %y: tensor<4xindex>) -> (tensor<4xi4>, tensor<4xindex>) {
  %0 = arith.addi %x, %x : tensor<4xi4>
  %1 = arith.addi %y, %y : tensor<4xindex>
  return %0, %1 : tensor<4xi4>, tensor<4xindex>
}

func.func @partial_insert(%x: !f, %y: tensor<2xf32>) -> !f {
  %0 = tensor.insert_slice %y into %x[2] [2] [1] : tensor<2xf32> into !f
  return %0 : !f
}

func.func @tosa(%x: !f) -> (!f, tensor<i32>) {
  %0 = tosa.maximum %x, %x {nan_mode = IGNORE} : (!f, !f) -> !f
  %1 = tosa.argmax %x {axis = 0 : i32} : (!f) -> tensor<i32>
  return %0, %1 : !f, tensor<i32>
}
