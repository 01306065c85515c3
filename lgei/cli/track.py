"""`lgei track`."""

from typing import Any

import typer

from lgei.cli import batch, options

commands = typer.Typer()


@commands.command()
@options.add_reader_options
def track(
    recordings: options.Recordings,
    output: options.Output,
    segmented: options.Segmented = False,
    scheduler: options.Scheduler = None,
    **reader_options: Any,
) -> None:
    """Detect and track the people in recordings.

    Writes tracks.csv, detections.csv, tracks.laz and report.html.
    """
    from lgei.workflows.track import describe_tracks, summarize_tracks, track

    batch.run_on_recordings(
        track,
        recordings,
        output,
        options={"segmented": segmented, **reader_options},
        summarize=summarize_tracks,
        describe=describe_tracks,
        scheduler=scheduler,
    )
