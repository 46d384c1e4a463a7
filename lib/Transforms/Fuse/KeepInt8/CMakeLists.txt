qfuse_tablegen(KeepInt8.td
  Sinking.inc "-gen-rewriters -DSINKING"
  Hoisting.inc -gen-rewriters)

qfuse_add_fusions()
