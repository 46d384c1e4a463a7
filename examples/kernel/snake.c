// The kernel of snake.pdll.

#include <math.h>
#include <qfuse-c/Runtime.h>

qfuse_status qfuse_custom_snake(qfuse_context *context, qfuse_plan *plan,
                                const qfuse_tensor *x,
                                const qfuse_tensor *alpha,
                                const qfuse_tensor *out) {
  const float *in = x->data, *frequencies = alpha->data;
  float *result = out->data;
  int64_t count = 1, channels = x->extents[x->rank - 1];
  for (int64_t axis = 0; axis < x->rank; ++axis)
    count *= x->extents[axis];
  for (int64_t channel = 0; channel < channels; ++channel)
    if (frequencies[channel] == 0)
      return qfuse_fail(context, QFUSE_INVALID_ARGUMENT, "snake: alpha is 0");

  for (int64_t i = 0; i < count; ++i) {
    float frequency = frequencies[i % channels];
    float sine = sinf(frequency * in[i]);
    result[i] = in[i] + sine * sine / frequency;
  }
  return QFUSE_OK;
}
