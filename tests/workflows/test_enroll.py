import warnings
from dataclasses import replace

import numpy as np
import pytest

import lgei
from lgei import LgeiError, LgeiWarning
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import View, draw_people, perform
from lgei.visualization.reports.track_summary import build_track_summary
from testing.commands import run_command
from testing.tracks import arrange_in_sequence, join_tracks, save_tracks

pytestmark = pytest.mark.usefixtures("temporary_working_directory")


@pytest.fixture
def concurrent_tracks(solo_tracks):
    tracks = [replace(track[:100], id=number) for number, track in enumerate(solo_tracks, 1)]
    return save_tracks("all.laz", tracks)


def cut_passes(track, pass_count, frame_count=25):
    passes = (track[start:][:frame_count] for start in range(0, len(track), frame_count))
    return [each for each in passes if each.speed.min() > 0.6][:pass_count]


def test_several_people_are_listed_and_one_can_be_selected(concurrent_tracks, tmp_path):
    with pytest.raises(LgeiError, match=r"(?s)all.laz.*--track.*track 1:.*track 3:"):
        lgei.enroll("gallery", "Cy", concurrent_tracks)
    with pytest.raises(LgeiError, match="no track 9"):
        lgei.enroll("gallery", "Cy", concurrent_tracks, track=9)
    with pytest.raises(LgeiError, match="tracks 1 and 2 are in view at the same time"):
        lgei.enroll("gallery", "Cy", concurrent_tracks, track=[1, 2])
    assert not (tmp_path / "gallery").exists()
    assert run_command("enroll", "gallery", "Cy", concurrent_tracks, "--track", 2).exit_code == 0
    assert "Cy" in run_command("gallery", "list", "gallery").output
    assert run_command("gallery", "forget", "gallery", "Cy").output == "Forgot Cy\n"
    with pytest.raises(LgeiError, match="nobody is enrolled"):
        lgei.identify("gallery", concurrent_tracks)


def test_six_short_passes_are_enrolled_together(solo_tracks):
    save_tracks("a.laz", arrange_in_sequence(cut_passes(solo_tracks[0], 6)))
    (added,) = lgei.enroll("gallery", "Ann", "a.laz").itertuples()
    assert added.tracks == 6 and added.walking_s == pytest.approx(15, abs=1)


def test_short_passes_are_selected_by_a_repeated_option_or_by_rows(solo_tracks, tmp_path):
    ann, bob = (cut_passes(track, 2) for track in solo_tracks[:2])
    save_tracks("a.laz", arrange_in_sequence([ann[0], bob[0], ann[1], bob[1]]))
    with pytest.raises(LgeiError, match="several people"):
        lgei.enroll("gallery", "Ann", "a.laz")
    with pytest.raises(LgeiError, match="tracks 1 and 2 do not match"):
        lgei.enroll("gallery", "Ann", "a.laz", [1, 2])
    run_command("enroll", "gallery", "Ann", "a.laz", "--track", 1, "--track", 3)
    (tmp_path / "people.csv").write_text("name,recording,track\nBob,a.laz,2\nbob,a.laz,4\n")
    lgei.enroll("gallery", table="people.csv")
    enrolled = [(name, track.id) for name, track in lgei.Gallery("gallery").tracks()]
    assert enrolled == [("Ann", 1), ("Ann", 3), ("Bob", 2), ("Bob", 4)]


@pytest.mark.parametrize("frame_count", [5, 20, 33, 37, 45])
def test_the_report_and_enroll_agree_on_what_can_be_enrolled(solo_tracks, frame_count):
    (track,) = cut_passes(solo_tracks[0], 1, frame_count)
    save_tracks("a.laz", [track])
    if build_track_summary(track).notes:
        assert frame_count < 35
        with pytest.raises(LgeiError, match="too little gait"):
            lgei.enroll("gallery", "Ann", "a.laz")
    else:
        assert len(lgei.enroll("gallery", "Ann", "a.laz")) == 1


def test_a_track_of_two_people_is_refused_and_a_part_is_accepted(solo_tracks):
    save_tracks("a.laz", [join_tracks(solo_tracks[0][:80], solo_tracks[1][:80])])
    for track in (None, 1):
        with pytest.raises(LgeiError, match=r"(?s)track 1 holds several people.*track 2.*track 3"):
            lgei.enroll("gallery", "Ann", "a.laz", track)
    assert lgei.enroll("gallery", "Ann", "a.laz", 2).walking_s[0] == pytest.approx(8, abs=1)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Cy,no.pcap,,", "no recording"),
        (",all.laz,2,", "name"),
        ("Cy,all.laz,,", "`track` column"),
        ("Cy,all.laz,2,sideways", "--up"),
    ],
)
def test_a_bad_row_is_reported_and_nobody_is_enrolled(concurrent_tracks, tmp_path, row, reason):
    (tmp_path / "bad.csv").write_text(f"name,recording,track,up\nAnn,all.laz,1,\n{row}\n")
    with pytest.raises(LgeiError, match=f"bad.csv.*line 3.*{reason}"):
        lgei.enroll("gallery", table="bad.csv")
    assert not (tmp_path / "gallery").exists()


@pytest.mark.parametrize(
    "arguments",
    ["", "Ann", "Ann a.pcap --from people.csv", "Ann a.pcap --track 1 --subject 1"],
)
def test_conflicting_arguments_are_a_usage_error(arguments):
    assert run_command("enroll", "gallery", *arguments.split()).exit_code == 2


def test_a_row_sets_the_reader_options_of_its_recording(tmp_path):
    write_pcap(View(perform(draw_people(1, 11), 10, 1, standing=0)).packets(), "a.pcap")
    (tmp_path / "frames").mkdir()
    for frame in lgei.open_recording("a.pcap"):
        np.save(f"frames/{frame.index:03}.npy", frame.xyz + np.float32([40, 25, 1]))
    rows = 'name,recording,rate,origin,up\nAnn,frames,12.5,"40,25,1",z\n'
    (tmp_path / "people.csv").write_text(rows)
    lgei.enroll("gallery", table="people.csv")
    ((_, track),) = lgei.Gallery("gallery").tracks()
    assert track.seconds == pytest.approx(8, abs=0.2)
    assert track.origin == pytest.approx([40, 25, 1])


def test_a_second_name_for_one_person_gives_a_warning(solo_tracks, tmp_path):
    (tmp_path / "gallery").mkdir()
    (tmp_path / "gallery" / ".DS_Store").touch()
    with warnings.catch_warnings(action="error", category=LgeiWarning):
        for name, track in zip(("Ann", "Bob"), solo_tracks, strict=False):
            lgei.enroll("gallery", name, save_tracks("a.laz", [track[:250]]))
    with pytest.warns(LgeiWarning, match="Anne's walk matches Ann,"):
        lgei.enroll("gallery", "Anne", save_tracks("a.laz", [solo_tracks[0][250:]]))


def test_a_real_person_who_exercises_on_the_spot_is_not_enrolled(public):
    with pytest.raises(LgeiError, match="too little gait"):
        lgei.enroll("gallery", "Jack", public("people/vlp16_jumping_jacks.pcap"))
