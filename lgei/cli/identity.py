"""`lgei enroll`, `identify` and `gallery`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from lgei.cli import batch, options

commands = typer.Typer()
gallery_commands = typer.Typer(help="List or delete enrolled people.", no_args_is_help=True)
commands.add_typer(gallery_commands, name="gallery")

GalleryPath = Annotated[Path, Argument(metavar="GALLERY", help="The directory of enrolled people.")]


@commands.command()
@options.add_reader_options
def enroll(
    gallery: GalleryPath,
    name: Annotated[str | None, Argument(metavar="NAME", help="The person's name.")] = None,
    recording: Annotated[
        Path | None, Argument(metavar="REC", help="A recording of them walking, or a tracks.laz.")
    ] = None,
    track: Annotated[
        list[int] | None, Option(metavar="N", help="Their track. Repeat it for each pass.")
    ] = None,
    subject: Annotated[
        int | None,
        Option(
            metavar="N", help="Their number from `reidentify`; REC may be its output directory."
        ),
    ] = None,
    table: Annotated[
        Path | None,
        Option("--from", metavar="CSV", help="A list: name, recording and optionally track."),
    ] = None,
    weights: options.Weights = None,
    segmented: options.Segmented = False,
    **reader_options: Any,
) -> None:
    """Add people to a gallery, creating it. Gait is biometric data: ask for their consent."""
    if (recording is None) if table is None else (name, track, subject) != (None, None, None):
        raise typer.BadParameter("give either NAME and REC, or --from people.csv")
    if track and subject is not None:
        raise typer.BadParameter("give either --track or --subject")
    from lgei.workflows.enroll import describe_enrolments, enroll

    added = enroll(
        gallery,
        name,
        recording,
        track,
        subject=subject,
        table=table,
        weights=weights,
        segmented=segmented,
        **reader_options,
    )
    print(describe_enrolments(added))


@commands.command()
@options.add_reader_options
def identify(
    gallery: GalleryPath,
    recordings: options.Recordings,
    output: options.Output,
    method: Annotated[
        Literal["metric", "committee"], Option(help="The embedding, or the paper's committee.")
    ] = "metric",
    weights: options.Weights = None,
    segmented: options.Segmented = False,
    scheduler: options.Scheduler = None,
    **reader_options: Any,
) -> None:
    """Track the people in recordings, and identify those who are in the gallery.

    Writes identities.csv, windows.csv, and all that `track` writes.
    """
    from lgei.workflows.identify import (
        describe_identification,
        identify,
        open_gallery,
        summarize_identification,
    )

    open_gallery(gallery, method, weights)  # One error for the batch, not one per recording.
    batch.run_on_recordings(
        identify,
        recordings,
        output,
        options={
            "gallery": gallery,
            "method": method,
            "weights": weights,
            "segmented": segmented,
            **reader_options,
        },
        summarize=summarize_identification,
        describe=describe_identification,
        scheduler=scheduler,
    )


@gallery_commands.command("list")
def list_people(gallery: GalleryPath) -> None:
    """Show who is enrolled, and from how much walking."""
    from lgei.workflows.gallery import describe_gallery

    print(describe_gallery(gallery))


@gallery_commands.command()
def forget(gallery: GalleryPath, name: Annotated[str, Argument(metavar="NAME")]) -> None:
    """Delete everything that the gallery holds about a person."""
    from lgei.workflows.gallery import forget_person

    forget_person(gallery, name)
    print(f"Forgot {name}")
