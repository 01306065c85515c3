"""`lgei live` on simulated scenes: accuracy, latency, CPU time and memory.

`python -m benchmarks.live TABLE...` prints the tables named in `TABLES`. All but `process` feed the
pipeline without a socket, as fast as it runs. `day` is `memory` over 24 hours of packets.
"""

import json
import resource
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import psutil

import lgei
from benchmarks.measurement import MAXRSS_PER_MEGABYTE
from lgei.evaluation.tracking_metrics import assign_track_subjects, compute_idf1
from lgei.io.udp.frame_stream import FrameStream
from lgei.io.udp.offline_datagrams import convert_to_datagrams
from lgei.io.velodyne.calibration import write_calibration
from lgei.people.finding import find_people
from lgei.people.online_tracker import concatenate_tracks
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.recognition.gait.sequential_identification import SequentialIdentifier
from lgei.recognition.gait.subject_scoring import SubjectTemplates
from lgei.simulate import Mount, Passes, View, draw_people, perform, read_scenario, simulate_passes
from lgei.workflows.live_events import generate_updates

FIRST_SEED = 7000  # The constants of the live pipeline were chosen on seeds below 1000.
REPORT_LAG_S = 1.0
GALLERY_SIZE = 10
MOUNTS = {"VLP-16": Mount(), "HDL-64E": Mount("HDL-64E", distance=8, height=1.8)}


def print_table(titles, rows):
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def run_pipeline(datagrams, classifier=None, calibration=None):
    identifier = SequentialIdentifier(classifier, SubjectTemplates(), 1800)
    return generate_updates(FrameStream(datagrams, calibration=calibration), identifier)


def collect_results(view, classifier=None):
    """Return the events, and each track as it was reported `REPORT_LAG_S` after each frame."""
    events, reported, latest = [], {}, {}

    def append_frames(track, until_s):
        earlier = reported.get(track.id)
        start = 0 if earlier is None else np.count_nonzero(track.frames <= earlier.frames[-1])
        if len(part := track[start : np.count_nonzero(track.times <= until_s)]):
            reported[track.id] = part if earlier is None else concatenate_tracks(earlier, part)

    for update in run_pipeline(convert_to_datagrams(view.packets()), classifier):
        events += update.events
        for track in update.tracks:
            append_frames(track, update.time - REPORT_LAG_S)
            latest[track.id] = track
    for track in latest.values():
        append_frames(track, np.inf)
    return events, list(reported.values())


def enrol_subjects(subjects, seed):
    tracks = [
        max(find_people(View(perform([person], 30, (seed, index))).recording()).tracks, key=len)
        for index, person in enumerate(subjects)
    ]
    return OpenSetClassifier().fit(tracks, [person.name for person in subjects])


def benchmark_tracking(first_seed=FIRST_SEED, scene_count=3):
    def simulate_views(name):
        for seed in range(first_seed, first_seed + scene_count):
            if name in ("doorway", "corridor"):
                scenario = read_scenario(name)
                scenario = replace(scenario, passes=replace(scenario.passes, count=1))
                yield View(scenario.simulate_scene(seed), scenario.mounts[0])
            else:
                subject_count, distance = int(name.split()[0]), int(name.split()[-2])
                yield View(
                    perform(draw_people(subject_count, seed), 60, seed), Mount(distance=distance)
                )

    def score_view(view):
        tracks = find_people(view.recording()).tracks, collect_results(view)[1]
        return [compute_idf1(each, view.truth()) for each in tracks]

    names = ("3 people at 6 m", "5 people at 6 m", "5 people at 12 m", "doorway", "corridor")
    rows = ((name, *np.mean([score_view(v) for v in simulate_views(name)], 0)) for name in names)
    print_table(("Scene", "IDF1, recording", "IDF1, live"), rows)


def score_names(view, classifier):
    """Return each track's subject, entry time, and list of (time, name)."""
    events, tracks = collect_results(view, classifier)
    truth, subjects = view.truth(), assign_track_subjects(tracks, view.truth())
    for track in tracks:
        if subject := subjects.get(track.id):
            rows = truth[truth["person"] == subject]
            visit = rows["visit"].iloc[abs(rows["frame"] - track.frames[len(track) // 2]).argmin()]
            names = [(e.time, e.name) for e in events if e.track == track.id and e.name]
            yield subject, rows.loc[rows["visit"] == visit, "time"].min(), names


def benchmark_naming(first_seed=FIRST_SEED, gallery_count=4, visit_s=45):
    delays_s, wrong, unknown = [], [], {"one pass": [], f"{visit_s} s in view": []}
    passes = Passes(((0, -3.5), (0, 3.5)), gap=(-2, 1), lead=4)
    for seed in range(first_seed, first_seed + gallery_count):
        subjects = draw_people(GALLERY_SIZE + 20, seed)
        enrolled, others = subjects[:GALLERY_SIZE], subjects[GALLERY_SIZE:]
        classifier = enrol_subjects(enrolled, seed)
        view = View(simulate_passes(subjects, seed, passes))
        for subject, entry_s, names in score_names(view, classifier):
            if subject in classifier.classes_:
                correct_s = [time_s for time_s, name in names if name == subject]
                delays_s.append(min(correct_s, default=np.inf) - entry_s)
                wrong.append(any(name != subject for _, name in names))
            else:
                unknown["one pass"].append(bool(names))
        for start in range(0, len(others), 4):
            view = View(perform(others[start : start + 4], visit_s, (seed, 1, start)))
            unknown[f"{visit_s} s in view"] += [bool(n) for *_, n in score_names(view, classifier)]
    rows = [
        ("Median seconds from entry to the correct name", float(np.median(delays_s))),
        ("Enrolled passes named correctly", f"{np.isfinite(delays_s).sum()} of {len(delays_s)}"),
        ("Enrolled passes ever named wrongly", f"{sum(wrong)} of {len(wrong)}"),
        *(
            (f"Unknown tracks ever named, {key}", f"{sum(v)} of {len(v)}")
            for key, v in unknown.items()
        ),
    ]
    print_table(("Measure", "Value"), rows)


def benchmark_latency(duration_s=60):
    """The CPU time of the processing thread between the packets of consecutive frames."""

    def measure_frames(sensor, directory):
        subjects, mount = draw_people(5, FIRST_SEED), MOUNTS[sensor]
        write_calibration(mount.beams, path := f"{directory}/calibration.yaml")
        batches = list(
            convert_to_datagrams(View(perform(subjects, duration_s, 0), mount).packets())
        )
        classifier, frame_times_s = (
            enrol_subjects(subjects, FIRST_SEED),
            np.zeros(10 * duration_s + 1),
        )
        list(run_pipeline(batches[:800], classifier, path))

        def time_batches():
            for batch in batches:
                start_s = time.thread_time()
                yield batch
                frame_times_s[int(10 * batch.time_s)] += time.thread_time() - start_s

        start_s = time.process_time()
        for _ in run_pipeline(time_batches(), classifier, path):
            pass
        core_fraction = (time.process_time() - start_s) / duration_s
        return sensor, *1000 * np.quantile(frame_times_s, [0.5, 0.99, 1]), core_fraction

    with tempfile.TemporaryDirectory() as directory:
        titles = "Sensor", "Median ms per frame", "99th percentile", "Maximum", "Fraction of a core"
        print_table(titles, (measure_frames(sensor, directory) for sensor in MOUNTS))


def benchmark_process(duration_s=40):
    """`lgei live` with a gallery, fed by `lgei replay` on the loopback interface."""

    def measure_session(sensor, directory):
        mount, subjects = MOUNTS[sensor], read_scenario().draw_subjects(FIRST_SEED)
        settings = {"sensor": sensor, "distance": mount.distance, "height": mount.height}
        lgei.simulate_recording(
            directory, seed=FIRST_SEED, people=5, seconds=duration_s, **settings
        )
        tracks = View(perform(subjects, 30, 1), mount).perfect_tracks()
        lgei.Gallery(directory / sensor).add([(f"P{track.id}", track) for track in tracks])
        command = [sys.executable, "-m", "lgei", "live", "--host", "127.0.0.1", "--port", "0"]
        command += [
            "--gallery",
            directory / sensor,
            "--calibration",
            directory / "calibration.yaml",
        ]
        with tempfile.TemporaryFile("w+") as stdout:
            with psutil.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True) as child:
                line = next(line for line in child.stderr if line.startswith("listening"))
                startup_s = sum(child.cpu_times()[:2])
                lgei.replay(directory / "capture.pcap", "127.0.0.1", int(line.split(":")[-1]))
                cpu_s, memory_mb = sum(child.cpu_times()[:2]), child.memory_info().rss / 1e6
                child.send_signal(signal.SIGINT)
                warning_count = child.stderr.read().count("warning")
            stdout.seek(0)
            track_count = len({json.loads(line)["track"] for line in stdout})
        core_fraction = (cpu_s - startup_s) / duration_s
        return sensor, startup_s, core_fraction, round(memory_mb), track_count, warning_count

    with tempfile.TemporaryDirectory() as directory:
        titles = "Sensor", "Start-up CPU s", "Fraction of a core", "MB", "Tracks", "Warnings"
        print_table(titles, (measure_session(sensor, Path(directory)) for sensor in MOUNTS))


def benchmark_memory(hours=0.5):
    """One person after another, in a loop of 20 people whose end restarts the sensor's clock."""
    view = View(simulate_passes(draw_people(20, FIRST_SEED), 0, Passes(gap=(0, 8))))
    packets = list(view.packets())
    loops = (convert_to_datagrams(packets, loop * view.scene.seconds) for loop in count())

    def measure_peaks():
        fractions, track_count = [1 / 8, 1 / 4, 1 / 2, 1], 0
        for update in run_pipeline(batch for loop in loops for batch in loop):
            track_count += sum(event.event == "enter" for event in update.events)
            if update.time >= fractions[0] * hours * 3600:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MEGABYTE
                yield float(fractions.pop(0) * hours), track_count, round(peak)
                if not fractions:
                    return

    print_table(("Hours", "Tracks", "Peak MB, with the capture"), measure_peaks())


TABLES = {
    function.__name__.removeprefix("benchmark_"): function
    for function in (
        benchmark_tracking,
        benchmark_naming,
        benchmark_latency,
        benchmark_process,
        benchmark_memory,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        benchmark_memory(24) if name == "day" else TABLES[name]()
