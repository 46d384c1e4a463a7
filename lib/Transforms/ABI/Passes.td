//===- Passes.td - The passes that make the entry ABI ------*- tablegen -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD
#define QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD

include "mlir/Pass/PassBase.td"

def BuildEntriesPass : Pass<"qfuse-build-entries", "ModuleOp"> {
  let summary = "Give each public function a C entry point";
  let description = [{
    Makes a model callable from C. For each public function `F`, `qfuse_entry_F`
    checks its inputs and computes the results of `F` straight into outputs that
    the caller owns. The signatures stay in the module's attribute
    `qfuse.entries`. A declared function that takes memrefs and returns nothing
    is called as `qfuse_status f(qfuse_context *, const qfuse_tensor *...)`.

    ```mlir
    func.func @main(%x: memref<4xf32>) {
      return
    }
    ```

    becomes

    ```mlir
    func.func @qfuse_entry_main(…
      cf.assert …, "main: input 0 has the wrong rank"
    ```
  }];
}

def ExtractWeightsPass : Pass<"qfuse-extract-weights", "ModuleOp"> {
  let summary = "Keep large constants out of LLVM";
  let description = [{
    Keeps compiles fast and small, since LLVM would copy every weight several
    times. Large constant globals move to the module's attribute
    `qfuse.weights`, without copying a resource. The code reads their addresses
    from `qfuse_weights`.

    ```mlir
    !w = memref<64xf32>
    memref.global "private" constant @w : !w = dense<1.0>
    func.func private @weights() -> !w {
      %0 = memref.get_global @w : !w
      return %0 : !w
    }
    ```

    becomes

    ```mlir
    module attributes {qfuse.weights = […tensor<64xf32>…]} {
        … = call @qfuse_weights(…
    ```
  }];
}

def LastPositionPass : Pass<"qfuse-last-position", "ModuleOp"> {
  let summary = "Compute a language model's logits for the last token only";
  let description = [{
    Saves the work that generating text does not need. The first result of each
    public function, `[batch, length, vocabulary]`, keeps only its last
    position. The slice moves up past elementwise ops and one linear layer, if
    nothing else reads their results. Run it after fusion.

    ```mlir
    func.func @main(%x: tensor<1x5x8xf32>, %w: tensor<8x9xf32>) -> tensor<1x5x9xf32> {
      %0 = qfuse.matmul %x, %w : (tensor<1x5x8xf32>, tensor<8x9xf32>) -> tensor<1x5x9xf32>
      return %0 : tensor<1x5x9xf32>
    }
    ```

    becomes

    ```mlir
      … = tensor.extract_slice %arg0[0, %c4, 0] [1, 1, 8]
      … = qfuse.matmul … -> tensor<1x1x9xf32>
    ```
  }];
}

def UnpackBuffersPass : Pass<"qfuse-unpack-buffers", "ModuleOp"> {
  let summary = "Pass kernels' buffers as a pointer and what is dynamic";
  let description = [{
    Keeps compiles fast. Upstream's conversion to LLVM builds a descriptor for
    every memref, and takes it apart again at each call, constants and all.
    After this pass a kernel's adapter takes only a buffer's pointer and the
    offset, sizes and strides that its type leaves open, so most descriptors
    are never needed.

    ```mlir
    func.func private @adapter(%x: memref<?x4xf32>) attributes {qfuse.kernel} {
      return
    }
    ```

    becomes

    ```mlir
    func.func private @adapter(%arg0: !llvm.ptr, %arg1: i64)
    ```
  }];
}

#endif // QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD
