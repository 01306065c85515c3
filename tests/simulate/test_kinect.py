import numpy as np
import pytest

from lgei.core.errors import FileError
from lgei.simulate.gaits import GAIT_STATISTICS, WAVEFORMS
from lgei.simulate.kinect import ARCHIVE, extract_valid_strides, read_recorded_subjects, replay


@pytest.fixture(scope="module")
def subjects(public):
    return read_recorded_subjects(public(f"motion/{ARCHIVE}").parent)


def build_sequence(direction):
    """Ten strides of 1.2 s of a stick figure, with its right side to the camera."""
    phase = 2 * np.pi * np.arange(360) / 36 + np.pi
    joints = np.zeros((360, 20, 3))
    joints[:, 1, 1] = 0.5
    angles = (
        5 + 16 * np.cos(phase),
        -14 + 25 * np.cos(phase - 0.7),
        -14 * np.cos(phase),
        20 + 0 * phase,
    )
    for (upper, lower), angle in zip(
        ((12, 14), (14, 16), (2, 4), (4, 6)), np.radians(angles), strict=True
    ):
        limb = np.column_stack([direction * np.sin(angle), -np.cos(angle), 0 * angle])
        joints[:, lower] = joints[:, upper] + 0.4 * limb
    joints[:, [3, 5, 13, 15], 2] = 0.3
    return joints


@pytest.mark.parametrize("direction", [1, -1])
def test_angles_are_forward_positive_and_a_faulty_stride_is_dropped(direction):
    joints = build_sequence(direction)
    strides = extract_valid_strides(joints)
    assert strides.durations_s == pytest.approx([1.2] * 9, abs=0.04)
    assert np.degrees(strides.angles.mean(axis=(0, 2))) == pytest.approx(
        [5, -14, 0, 20, 0], abs=0.3
    )
    joints[160:163, 6, 0] += 0.4
    assert len(extract_valid_strides(joints).durations_s) == 8


def test_the_recorded_strides_agree_with_the_measured_table(subjects):
    sequences = [sequence for subject in subjects for sequence in subject.sequences]
    angles = np.degrees(np.concatenate([sequence.angles for sequence in sequences]))
    assert len(subjects) >= 80
    for recorded, model in zip(angles.mean(axis=0)[:4], WAVEFORMS, strict=False):
        assert np.corrcoef(recorded, model)[0, 1] > 0.9
    assert np.mean([subject.stature for subject in subjects]) == pytest.approx(1.75, abs=0.03)
    assert angles.mean(axis=(0, 2)) == pytest.approx(GAIT_STATISTICS[1:6, 0], abs=2)
    assert abs(np.fft.rfft(angles)[..., 1]).mean(axis=0) / 16 == pytest.approx(
        GAIT_STATISTICS[6:, 0], abs=2
    )


def test_parts_are_the_same_people_and_share_no_stride(subjects):
    rng = np.random.default_rng(0)
    for versions in zip(
        *(replay(subjects, 20, 0, part, parts=3) for part in range(3)), strict=True
    ):
        assert len({(person.name, person.build, person.outfit) for person in versions}) == 1
        strides = [
            {s.tobytes() for s in person.gait.draw_strides(rng).angles} for person in versions
        ]
        assert len(set.union(*strides)) == sum(map(len, strides))


def test_missing_archive_error_names_the_make_target(tmp_path):
    with pytest.raises(FileError, match="make data"):
        read_recorded_subjects(tmp_path)
