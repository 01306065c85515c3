"""The training pipeline of the gesture detector, at a tiny size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lgei.recognition.activity.basis_point_set import FEATURE_COUNT
from lgei.recognition.activity.network import CLASS_COUNT, apply_network
from lgei.recognition.keras_training import import_keras
from lgei.recognition.numpy_inference import load_weights
from lgei.training import train_activity
from lgei.training.activity_dataset import simulate_examples
from lgei.training.train_activity import FIRST_SEED, ActivityTrainingConfig


@pytest.fixture(scope="module")
def examples():
    return simulate_examples(FIRST_SEED)


def test_keras_and_numpy_give_the_same_logits_with_the_shipped_weights(examples):
    keras, weights, postures = import_keras(), load_weights("activities"), examples[0].postures
    tensors = keras.tree.map_structure(keras.ops.convert_to_tensor, weights)
    keras_outputs = apply_network(tensors, keras.ops.cast(postures, "float32"), keras.ops)
    assert postures.shape[1] == FEATURE_COUNT
    assert_allclose(apply_network(weights, postures), keras_outputs, atol=1e-3)


def test_weights_trained_in_keras_fit_their_examples_in_numpy(examples, tmp_path, monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "1")
    monkeypatch.setattr(train_activity, "WEIGHTS_DIRECTORY", tmp_path)
    config = ActivityTrainingConfig(
        varied_scene_count=1,
        staged_scene_count=1,
        update_count=300,
        batch_steps=240,
        clip_steps=(60, 15),
        posture_units=(24,),
        channel_count=16,
        learning_rate=0.01,
    )
    train_activity.main(config)
    postures, targets = map(np.stack, zip(*examples, strict=True))
    logits = apply_network(load_weights("activities", tmp_path), postures)[..., :CLASS_COUNT]
    classes = targets[..., 0].astype(int)
    majority_accuracy = np.bincount(classes.ravel()).max() / classes.size
    assert (logits.argmax(axis=-1) == classes).mean() > majority_accuracy + 0.1
