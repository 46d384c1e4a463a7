// Fuses attention, and computes it for one query at a time.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %module
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.qfuse.fuse "scores"
    } : !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.qfuse.fuse "attention"
    } : !transform.any_op
    %attention = transform.structured.match ops{["qfuse.attention"]} in %function
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %attention tile_sizes [1]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
