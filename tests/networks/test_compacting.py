"""Narrowing, integers, and the check that allows them."""

import numpy as np
import pytest
import torch

from creepage.learn.networks import compacting, loop
from creepage.learn.networks.architectures import build, parameter_count
from creepage.learn.networks.export import to_onnx
from creepage.learn.networks.integers import with_integer_convolutions
from creepage.learn.networks.narrowing import narrowed
from creepage.learn.networks.runtime import network_of, onnx_runtime
from creepage.learn.networks.settings import NETWORKS, Schedule

BRIEF = Schedule(epochs=5, bfloat16=False)


def noise(count, seed, width=96):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def examples(count, seed):
    labels = np.arange(count) % 2
    rows = noise(count, seed) * np.float32(0.3 + 2 * labels[:, None])
    return loop.Examples(rows, labels, np.ones(count))


def untrained(name):
    torch.manual_seed(0)
    return build(name, 3).eval()


@torch.no_grad()
def error_at(layer, exact, rough, rows):
    """Of what that layer is given, as a share of its RMS."""
    given = []
    for network in (exact, rough):
        with network.get_submodule(layer).register_forward_pre_hook(lambda _, x: given.extend(x)):
            network(torch.from_numpy(rows))
    return float((given[1] - given[0]).norm() / given[0].norm())


@pytest.mark.parametrize("name", ["cnn_bilstm_se", "cnn_bilstm", "bilstm"])
def test_copies_of_a_unit_are_dropped_and_change_no_answer(name):
    network = untrained(name)
    with torch.no_grad():
        for lstm in (network.first, network.second):
            original = torch.arange(lstm.hidden_size) % 16
            gates = torch.cat([original + gate * lstm.hidden_size for gate in range(4)])
            for weights in lstm.parameters():
                weights.copy_(3 * weights[gates])
        if network.cnn:
            for weights in [*network.cnn[-3:].parameters()]:
                weights.copy_(weights[torch.arange(128) % 16])
        if network.excitation:
            for weights in network.excitation[2].parameters():
                weights.copy_(weights[torch.arange(128) % 16])
    expected = loop.answers(network, noise(8, 1))
    narrow = narrowed(network, noise(64, 0), 0.03)
    assert (narrow.first.hidden_size, narrow.second.hidden_size) == (16, 16)
    assert narrow.first.input_size == (16 if network.cnn else 24)
    exported = network_of(to_onnx(narrow, 96)).scores(noise(8, 1))
    np.testing.assert_allclose(exported, expected, atol=1e-4)
    np.testing.assert_array_equal(loop.answers(network, noise(8, 1)), expected)


def test_units_that_differ_are_kept():
    network = untrained("bilstm")
    with torch.no_grad():
        for weights in network.first.parameters():
            weights *= 20
    assert narrowed(network, noise(200, 0), 0.03).first.hidden_size == 192


def test_a_large_pulse_leaves_steps_for_a_faint_channel():
    network, rows = untrained("cnn"), noise(48, 0, 512)
    rows[::8, 100] = 30
    with torch.no_grad():
        for weights in network.cnn[4].parameters():
            weights[::2] /= 30
        network.cnn[8].weight[:, ::2] *= 30
    rough = with_integer_convolutions(network, rows)
    assert 0 < error_at("encoder", network, rough, noise(8, 1, 512)) < 0.06


@pytest.mark.parametrize(("name", "count"), [("cnn_bilstm_se", 5), ("transformer_cnn_lstm", 2)])
def test_the_runtime_runs_all_but_the_first_convolution_in_integers(name, count, tmp_path):
    import onnx

    rough = with_integer_convolutions(untrained(name), noise(32, 0))
    model, options = to_onnx(rough, 96), onnx_runtime().SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "run.onnx"), 4
    onnx_runtime().InferenceSession(model, options)
    kinds = [node.op_type for node in onnx.load(tmp_path / "run.onnx").graph.node]
    assert kinds.count("QLinearConv") == count
    expected = loop.answers(rough, noise(5, 1))
    np.testing.assert_allclose(network_of(model).scores(noise(5, 1)), expected, atol=2e-3)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_trained_network_keeps_its_answers_on_fresh_rows(name):
    learning, validation, fresh = examples(48, 0), examples(16, 1), examples(32, 2)
    network = loop.fit(name, BRIEF, 0, learning, validation).network
    state = torch.get_rng_state()
    compact = compacting.compact_if_as_good(network, learning.rows, validation, np.arange(16))
    assert torch.equal(torch.get_rng_state(), state)
    expected = loop.answers(network, fresh.rows)
    np.testing.assert_allclose(network_of(compact.model).scores(fresh.rows), expected, atol=0.05)


@pytest.mark.parametrize("name", ["cnn_bilstm_se", "cnn"])
def test_rows_without_variation_break_nothing(name):
    network, flat = untrained(name), loop.Examples(0 * noise(4, 0), np.arange(4) % 2, np.ones(4))
    compact = compacting.compact_if_as_good(network, flat.rows, flat, np.arange(4))
    assert (compact.parameters < parameter_count(network) / 2) == (name == "cnn_bilstm_se")
    expected = loop.answers(network, flat.rows)
    np.testing.assert_allclose(network_of(compact.model).scores(flat.rows), expected, atol=0.01)


@pytest.mark.parametrize(("name", "left"), [("cnn_lstm", True), ("cnn", False)])
def test_convolutions_whose_ranges_do_not_hold_stay_in_floats(name, left):
    learning, validation = examples(48, 0), examples(16, 1)
    network = loop.fit(name, BRIEF, 0, learning, validation).network
    compact = compacting.compact_if_as_good(network, learning.rows / 100, validation, np.arange(16))
    assert (compact is not None) == left
    assert not left or b"DequantizeLinear" not in compact.model


@pytest.mark.parametrize(
    ("windows", "before", "after", "holds"),
    [
        (slice(0, 1), 0.51, 0.49, True),
        (slice(0, 4), 0.51, 0.49, False),
        (slice(0, 1), 0.99, 0.7, False),
        (slice(None), 0.9, 0.88, False),
    ],
    ids=["a tie in one window", "a recording lost", "one far off", "all a little off"],
)
def test_the_check(windows, before, after, holds):
    validation = loop.Examples(noise(100, 0), np.zeros(100, np.int64), np.ones(100))
    chances = np.tile([0.9, 0.1], (2, 100, 1))
    chances[0, windows], chances[1, windows] = (before, 1 - before), (after, 1 - after)
    assert compacting.as_good(*chances, validation, np.arange(100) // 4) == holds
