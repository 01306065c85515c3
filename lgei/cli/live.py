"""`lgei live` and `lgei replay`."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lgei.cli import options

commands = typer.Typer()

Port = Annotated[int, Option(min=0, max=65535, help="The UDP port.")]
Source = Annotated[str | None, Option(help="The sensor's address or port, if there are several.")]


@commands.command()
def live(
    host: Annotated[
        str, Option(help="The local address. A sensor on the network needs 0.0.0.0.")
    ] = "127.0.0.1",
    port: Port = 2368,
    gallery: Annotated[Path | None, Option(metavar="DIR", help="Name these people.")] = None,
    weights: options.Weights = None,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Save the packets in a new pcap file.")
    ] = None,
    retention: Annotated[
        float, Option(help="Seconds for which an absent person's anonymous template is kept.")
    ] = 1800,
    sensor: Annotated[
        str | None, Option(help="The sensor's model, if its packets omit it.")
    ] = None,
    calibration: options.Calibration = None,
    source: Source = None,
    up: Annotated[
        str | None, Option(metavar="AXIS", help="The vertical, such as -z, if it is not inferred.")
    ] = None,
) -> None:
    """Report who enters, gestures and exits, from a Velodyne's UDP packets.

    Prints one JSON line per event, until Ctrl-C.
    """
    from lgei.workflows.live import live as open_session

    with open_session(
        host,
        port,
        gallery,
        weights=weights,
        record=record,
        retention=retention,
        sensor=sensor,
        calibration=calibration,
        source=source,
        up=up,
    ) as session:

        def stop_session(signal_number: int, _: object) -> None:
            session.stop()
            signal.signal(signal_number, signal.SIG_DFL)  # A second signal does not wait.

        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, stop_session)
        address, bound_port = session.address
        print(f"listening on {address}:{bound_port}", file=sys.stderr, flush=True)
        if address.startswith("127."):
            advice = "only this machine can send to that address; a sensor needs --host 0.0.0.0"
            print(advice, file=sys.stderr, flush=True)
        for event in session:
            print(json.dumps(event._asdict()), flush=True)


@commands.command()
def replay(
    capture: Annotated[Path, Argument(help="A pcap or pcapng file of Velodyne packets.")],
    host: Annotated[str, Option(help="The destination's address.")] = "127.0.0.1",
    port: Port = 2368,
    speed: Annotated[float, Option(help="A multiple of the recorded pace.")] = 1.0,
    source: Source = None,
) -> None:
    """Send a capture's packets over UDP, at their recorded pace."""
    from lgei.workflows.replay import replay as send_capture

    packet_count = send_capture(capture, host, port, speed=speed, source=source)
    print(f"Sent {packet_count:,} packets to {host}:{port}")
