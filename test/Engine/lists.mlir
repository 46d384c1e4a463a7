// RUN: qfuse-run %s --entry floats,twice --input "0=[[1.5, nan], [-inf, 2e-7]]" | FileCheck %s
// CHECK:      @floats
// CHECK-NEXT: 0: 2x2xf32 {{\[}}[1.5, nan], [-inf, 2e-07]]
// CHECK-NEXT: @twice
// CHECK-NEXT: 0: 2x2xf32 {{\[}}[3, nan], [-inf, 4e-07]]

// RUN: qfuse-run %s --entry floats --input "0=[[], []]" | FileCheck %s --check-prefix EMPTY
// EMPTY: 0: 2x0xf32 []

// RUN: qfuse-run %s --entry floats --shape 0=1x1001 | FileCheck %s --check-prefix LARGE
// LARGE: 0: 1x1001xf32 {{\[\[([^ ]+, ){3}\.\.\.(, [^ ]+){3}\]\]$}}

// RUN: qfuse-run %s --entry scalars --input 0=255 --input 1=true | FileCheck %s --check-prefix SCALARS
// SCALARS:      0: ui8 255
// SCALARS-NEXT: 1: i1 1

// RUN: not qfuse-run %s --entry scalars --input 0=256 2>&1 | FileCheck %s --check-prefix RANGE
// RANGE: error: input 0: '256' is not a value of type ui8

// RUN: not qfuse-run %s --entry floats --input "0=[[1], 2]" 2>&1 | FileCheck %s --check-prefix RAGGED
// RAGGED: error: input 0: {{.*}} is not a rectangular list

// RUN: not qfuse-run %s 2>&1 | FileCheck %s --check-prefix ENTRY
// ENTRY: error: the model has no function 'main'; choose an entry from 'floats', 'twice', 'scalars'

func.func @floats(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  return %x : tensor<?x?xf32>
}

func.func @twice(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = arith.addf %x, %x : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

func.func @scalars(%x: tensor<ui8>, %y: i1) -> (tensor<ui8>, i1) {
  return %x, %y : tensor<ui8>, i1
}
