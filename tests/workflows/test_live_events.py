"""The live pipeline's gestures and its behaviour when the sensor stops."""

from dataclasses import replace
from itertools import chain

import pytest

from lgei.io.udp.frame_stream import FrameStream
from lgei.io.udp.offline_datagrams import convert_to_datagrams
from lgei.io.udp.receiver import DatagramBatch
from lgei.recognition.gait.sequential_identification import SequentialIdentifier
from lgei.recognition.gait.subject_scoring import SubjectTemplates
from lgei.simulate import View, draw_people, perform
from lgei.simulate.gestures import ScriptedGestures
from lgei.workflows.live_events import generate_updates


def list_events(batches):
    identifier = SequentialIdentifier(None, SubjectTemplates(), 600)
    updates = generate_updates(FrameStream(batches), identifier)
    return [event for update in updates for event in update.events]


def test_each_gesture_is_reported_once_soon_after_its_end():
    gestures = ScriptedGestures(("wave2", "bend"), interval_s=8, duration_range_s=(3, 4))
    scene = perform(draw_people(1, 0), 30, 3, gestures=gestures)
    events = list_events(convert_to_datagrams(View(scene).packets()))
    activities = [event for event in events if event.event == "activity"]
    assert [event.activity for event in activities] == scene.events["activity"].tolist() != []
    for event, end_s in zip(activities, scene.events["end"], strict=True):
        assert -1 < event.time - end_s < 4.5


def test_tracks_end_while_the_sensor_is_silent_and_the_person_is_linked_afterwards():
    person = draw_people(1, 5)
    before, after = (View(perform(person, 12, seed, standing=0)).packets() for seed in (0, 1))
    silence = [DatagramBatch(12 + step / 5, []) for step in range(40)]
    events = list_events(
        chain(convert_to_datagrams(before), silence, convert_to_datagrams(after, 20, port=4000))
    )
    assert [(event.event, event.track) for event in events if event.event != "identity"] == [
        *(("enter", 1), ("exit", 1), ("enter", 2), ("exit", 2))
    ]
    assert next(event.time for event in events if event.event == "exit") < 14
    assert {event.subject for event in events if event.event == "exit"} == {1}


@pytest.mark.parametrize("gap_s", [0, 0.5])
def test_a_track_that_passes_to_another_person_is_split(gap_s):
    """The second subject continues the first one's trajectory, so only appearance differs."""
    first, second = draw_people(2, 0)
    subjects = [
        replace(person, build=replace(person.build, stature=stature))
        for person, stature in ((first, 1.9), (second, 1.55))
    ]
    scene = perform(subjects[:1], 20, 0, standing=0)
    (actor,) = scene.actors
    actors = [replace(actor, exit_s=9), replace(actor, person=subjects[1], entry_s=9 + gap_s)]
    events = list_events(convert_to_datagrams(View(replace(scene, actors=actors)).packets()))
    exits = [event for event in events if event.event == "exit"]
    assert [event.subject for event in exits] == [1, 2]
    assert 9 < exits[0].time < 16
