"""A sample of ONNX's node tests. `python -m test.models node-tests` runs them all."""

import pytest

from test.models import node_tests

# Mostly those whose axes, shapes or parameters are run-time inputs, which exported models seldom have.
SAMPLE = """
    attention_4d_diff_heads_mask4d_padded_kv attention_3d_with_past_and_present_qk_matmul_bias
    batchnorm_example_training_mode bitcast_float32_to_int32 bitshift_right_uint64 center_crop_pad_crop_and_pad
    constant_pad_negative_axes convinteger_with_padding convtranspose_output_shape cumsum_2d_negative_axis
    dequantizelinear_blocked depthtospace_crd_mode_example dynamicquantizelinear eyelike_populate_off_main_diagonal
    hardmax_one_hot layer_normalization_3d_axis1_epsilon_expanded lppool_2d_pads mish mod_mixed_sign_int8
    qlinearconv quantizelinear_blocked_asymmetric range_float_type_positive_delta reduce_l2_do_not_keepdims_random
    reshape_zero_and_negative_dim resize_downsample_sizes_cubic_antialias resize_tf_crop_and_resize
    resize_upsample_sizes_nearest_not_larger reversesequence_time rotary_embedding_interleaved sce_mean_weight_ii_3d
    selu slice_neg_steps split_zero_size_splits_opset18 squeeze_negative_axes tensorscatter_circular top_k_uint64
    triu_neg unsqueeze_unsorted_axes
""".split()


@pytest.mark.parametrize("name", SAMPLE)
def test_node(name):
    assert node_tests.run_test(node_tests.cases()[f"test_{name}"]) == ("passed", "")


def test_an_unsupported_type_is_refused():
    verdict, cause = node_tests.run_test(node_tests.cases()["test_cast_FLOAT_to_FLOAT8E5M2"])
    assert verdict == "refused" and "float8e5m2 is not supported" in cause
