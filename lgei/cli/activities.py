"""`lgei activities`."""

from typing import Any

import typer

from lgei.cli import batch, options

commands = typer.Typer()


@commands.command()
@options.add_reader_options
def activities(
    recordings: options.Recordings,
    output: options.Output,
    segmented: options.Segmented = False,
    scheduler: options.Scheduler = None,
    **reader_options: Any,
) -> None:
    """Detect bends, looks at a watch, phone calls and waves in recordings.

    Writes events.csv, and all that `track` writes.
    """
    from lgei.workflows.activities import activities, describe_activities, summarize_activities

    batch.run_on_recordings(
        activities,
        recordings,
        output,
        options={"segmented": segmented, **reader_options},
        summarize=summarize_activities,
        describe=describe_activities,
        scheduler=scheduler,
    )
