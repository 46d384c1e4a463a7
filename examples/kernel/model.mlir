// The Snake activation, on rows of two channels.

!x = tensor<?x2xf32>
!alpha = tensor<1x2xf32>

func.func @main(%x: !x, %alpha: !alpha) -> !x {
  %0 = qfuse.mul %alpha, %x : (!alpha, !x) -> !x
  %1 = math.sin %0 : !x
  %2 = qfuse.mul %1, %1 : (!x, !x) -> !x
  %3 = qfuse.div %2, %alpha : (!x, !alpha) -> !x
  %4 = qfuse.add %x, %3 : (!x, !x) -> !x
  return %4 : !x
}
