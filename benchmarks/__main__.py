"""`make bench`: prints Markdown tables. `ONLY="commands readers"` chooses among them."""

import os
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.measurement import measure_case, measure_process

LGEI = Path(sys.executable).with_name("lgei")
MOUNTS = {"VLP-16": ("--height", 1.1), "HDL-64E": ("--height", 1.8)}


def print_row(*cells):
    rounded = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
    print("|", " | ".join(rounded), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def simulate_capture(work_directory, sensor, seconds, people):
    """Return a simulated capture's directory. Over five people get a wider, more distant area."""
    directory = work_directory / f"{sensor}-{seconds}-{people}"
    if not directory.exists():
        across, distance = (14, 12) if people > 5 else (6, 8)
        scenario = work_directory / "scenario.toml"
        scenario.write_text(
            f"people = {people}\nseconds = {seconds}\nacross = {across}\n"
            f'[[mount]]\nsensor = "{sensor}"\ndistance = {distance}\n'
        )
        measure_process(
            LGEI, "simulate", "-o", directory, "--scenario", scenario, "--seed", 77, *MOUNTS[sensor]
        )
        os.sync()  # Otherwise the first reader is timed while the file is still being written back.
    return directory


def measure_command(name, directory, *arguments, repeat=1, **environment):
    files = directory / "capture.pcap", "--calibration", directory / "calibration.yaml"
    return measure_process(
        LGEI, name, *arguments, *files, "-o", directory / "out", repeat=repeat, **environment
    )


def build_gallery(work_directory, subject_count):
    gallery = work_directory / f"gallery-{subject_count}"
    if not gallery.exists():
        measure_case("fill_gallery", gallery, subject_count)
    return gallery


def benchmark_targets(work_directory):
    """The recordings on which the goals are set, with four people."""
    print_header(
        "",
        "velodyne-decoder, s",
        "our decoding, times as fast",
        "times a memory copy",
        "`track` / decoder",
        "`identify` / `track`",
        "`activities` / `track`",
    )
    for sensor, seconds in (("VLP-16", 600), ("HDL-64E", 180)):
        directory = simulate_capture(work_directory, sensor, seconds, 4)
        peer, ours, copy = (
            measure_case(n, directory, repeat=2).seconds
            for n in ("decode_with_peer", "decode_capture", "copy_points")
        )
        track = measure_command("track", directory, repeat=2).seconds
        identify = measure_command(
            "identify", directory, build_gallery(work_directory, 5), repeat=2
        ).seconds
        activities = measure_command("activities", directory, repeat=2).seconds
        ratios = peer / ours, ours / copy, track / peer, identify / track, activities / track
        print_row(f"{sensor}, {seconds} s", peer, *ratios)
        shutil.rmtree(directory)


def benchmark_sizes(work_directory):
    print_header(
        "sensor",
        "s",
        "people",
        "our decoding, times as fast",
        "`lgei track`, s",
        "MB",
        "/ decoder",
        "/ assembled pipeline",
    )
    for sensor, seconds, people in product(MOUNTS, (10, 60, 600), (1, 5, 20)):
        directory = simulate_capture(work_directory, sensor, seconds, people)
        peer, ours, pipeline = (
            measure_case(n, directory).seconds
            for n in ("decode_with_peer", "decode_capture", "track_with_peer")
        )
        track = measure_command("track", directory)
        print_row(
            sensor,
            seconds,
            people,
            peer / ours,
            track.seconds,
            track.megabytes,
            track.seconds / peer,
            track.seconds / pipeline,
        )
        shutil.rmtree(directory)


def benchmark_hour(work_directory):
    print_header("`lgei track`, VLP-16, five people", "s", "MB")
    for seconds in (360, 3600):
        directory = simulate_capture(work_directory, "VLP-16", seconds, 5)
        measurement = measure_command("track", directory)
        print_row(f"{seconds // 60} minutes", measurement.seconds, measurement.megabytes)
        shutil.rmtree(directory)


def benchmark_commands(work_directory):
    """Whole processes, and then the functions behind them, on a minute of VLP-16."""
    small, directory = (
        simulate_capture(work_directory, "VLP-16", 1, 1),
        simulate_capture(work_directory, "VLP-16", 60, 5),
    )
    capture, small_gallery, large_gallery = (
        directory / "capture.pcap",
        build_gallery(work_directory, 5),
        build_gallery(work_directory, 500),
    )
    cases = {
        "`lgei --help`": lambda: measure_process(LGEI, "--help", repeat=3),
        "`lgei info`, 1 s of capture": lambda: measure_process(
            LGEI, "info", small / "capture.pcap", repeat=3
        ),
        "`lgei info`": lambda: measure_process(LGEI, "info", capture),
        "`lgei convert`": lambda: measure_process(
            LGEI, "convert", capture, "-o", work_directory / "frames"
        ),
        "`lgei track`": lambda: measure_command("track", directory, repeat=2),
        "`lgei track`, first run": lambda: measure_command(
            "track", directory, NUMBA_CACHE_DIR=str(work_directory / "cold")
        ),
        "`lgei enroll`": lambda: measure_process(
            LGEI, "enroll", work_directory / "new", "A", capture, "--track", 1
        ),
        "`lgei identify`, 5 enrolled": lambda: measure_command(
            "identify", directory, small_gallery, repeat=2
        ),
        "`lgei identify`, 500 enrolled": lambda: measure_command(
            "identify", directory, large_gallery, repeat=2
        ),
        "`lgei identify --method committee`": lambda: measure_command(
            "identify", directory, "--method", "committee", small_gallery
        ),
        "`lgei activities`": lambda: measure_command("activities", directory, repeat=2),
        "`lgei gallery list`, 500 enrolled": lambda: measure_process(
            LGEI, "gallery", "list", large_gallery
        ),
        "`lgei gallery forget`, 500 enrolled": lambda: measure_process(
            LGEI, "gallery", "forget", large_gallery, "P1"
        ),
        "`lgei simulate`": lambda: measure_process(
            LGEI, "simulate", "-o", work_directory / "simulated"
        ),
        "`lgei plan`": lambda: measure_process(
            LGEI, "plan", "--sensor", "VLP-16", "-o", work_directory / "plan"
        ),
        "`lgei.info`": lambda: measure_case("call_info", directory),
        "`lgei.track`": lambda: measure_case("call_track", directory),
        "`lgei.identify`": lambda: measure_case("call_identify", directory, small_gallery),
        "`lgei.activities`": lambda: measure_case("call_activities", directory),
        "`lgei.read_tracks`": lambda: measure_case("read_tracks", directory),
        "`lgei.inspect`, one redraw": lambda: measure_case("redraw_inspector", directory),
    }
    print_header("", "s", "MB")
    for name, measure in cases.items():
        measurement = measure()
        print_row(name, measurement.seconds, measurement.megabytes)


def benchmark_readers(work_directory):
    formats = work_directory / "formats"
    formats.mkdir()
    measure_case("write_formats", simulate_capture(work_directory, "VLP-16", 10, 5), formats)
    print_header("reader", "million points a second", "MB")
    for path in sorted(formats.iterdir()):
        measurement = measure_case("read_recording", path)
        print_row(
            path.name,
            int(measurement.stdout.split()[0]) / measurement.seconds / 1e6,
            measurement.megabytes,
        )


def benchmark_images(work_directory):
    print_header("LGEIs", "times as fast as numpy and scipy.ndimage")
    directory = simulate_capture(work_directory, "VLP-16", 60, 5)
    for name, step in (("separate windows", 60), ("windows a second apart", 10)):
        print_row(
            name,
            measure_case("compute_reference_images", directory, step).seconds
            / measure_case("compute_images", directory, step).seconds,
        )


def benchmark_notebooks(work_directory):
    print_header("notebook, quick profile", "s", "MB")
    for notebook in sorted(Path("notebooks").glob("*.ipynb")):
        options = "-k", "python3", "--cwd", "notebooks"
        measurement = measure_process(
            sys.executable, "-m", "papermill", notebook, work_directory / notebook.name, *options
        )
        print_row(notebook.stem, measurement.seconds, measurement.megabytes)


TABLES = {
    function.__name__.removeprefix("benchmark_"): function
    for function in (
        benchmark_targets,
        benchmark_sizes,
        benchmark_hour,
        benchmark_commands,
        benchmark_readers,
        benchmark_images,
        benchmark_notebooks,
    )
}

if unknown := set(sys.argv[1:]) - TABLES.keys():
    sys.exit(f"there is no table {min(unknown)}; there are {', '.join(TABLES)}")
with tempfile.TemporaryDirectory() as name:
    for sensor in MOUNTS:  # Fills numba's cache.
        measure_command("track", simulate_capture(Path(name), sensor, 3, 1))
    for table_name in sys.argv[1:] or TABLES:
        TABLES[table_name](Path(name))
