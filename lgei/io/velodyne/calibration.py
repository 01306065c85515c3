"""Read and write calibration files: ROS YAML and Velodyne's db.xml."""

from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lgei.core.errors import FileError
from lgei.core.sensors import RANGE_UNIT_M, SENSORS, Calibration, Sensor
from lgei.io.atomic_write import atomic_file

MAX_FILE_SIZE = 1_000_000  # Real files are under 60 kB.
_RADIANS_PER_DEGREE, _METRES_PER_CM = np.pi / 180, 0.01
# Each field's key in YAML, its tag in XML, and its unit there.
_FIELDS = {
    "elevation_rad": ("vert_correction", "vertCorrection_", _RADIANS_PER_DEGREE),
    "rotation_rad": ("rot_correction", "rotCorrection_", _RADIANS_PER_DEGREE),
    "distance_m": ("dist_correction", "distCorrection_", _METRES_PER_CM),
    "distance_x_m": ("dist_correction_x", "distCorrectionX_", _METRES_PER_CM),
    "distance_y_m": ("dist_correction_y", "distCorrectionY_", _METRES_PER_CM),
    "vertical_m": ("vert_offset_correction", "vertOffsetCorrection_", _METRES_PER_CM),
    "horizontal_m": ("horiz_offset_correction", "horizOffsetCorrection_", _METRES_PER_CM),
}
_MAX_CORRECTION = 10.0  # Metres or radians. An HDL-64E's distance corrections reach 1.6 m.
_MODEL_TOLERANCE_RAD = np.radians(1)  # Two models' elevations differ by up to 5 degrees or more.
_MAX_DEPTH = 20  # Real YAML files have 3 levels.

type LaserParameters = dict[int, dict[str, float]]


def read_calibration(path: str | PathLike[str], sensor: Sensor | None = None) -> Calibration:
    """Read a calibration in either format.

    Parameters
    ----------
    path : path
        A ROS YAML or db.xml file.
    sensor : Sensor, optional
        Supplies the values that the file omits. Its laser count must match the file's.

    Returns
    -------
    Calibration
    """
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise FileError(
            path, f"is over {MAX_FILE_SIZE:,} bytes, which is too large for a calibration"
        )
    try:
        is_xml = b"<boost_serialization" in content or content.lstrip().startswith(b"<")
        lasers, unit = _parse_xml(content, sensor) if is_xml else _parse_yaml(content)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        SyntaxError,
        OverflowError,
    ) as error:
        reason = (
            f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        )
        raise FileError(path, f"is not a ROS YAML or db.xml calibration: {reason}") from error

    if not lasers or sorted(lasers) != list(range(len(lasers))):
        raise FileError(path, "its lasers are not numbered 0, 1, 2 and so on")
    if sensor and len(lasers) != sensor.laser_count:
        reason = f"describes {len(lasers)} lasers, but the {sensor.name} has {sensor.laser_count}"
        raise FileError(path, reason)
    fields = {
        name: np.array([lasers[laser_id][name] for laser_id in sorted(lasers)]) for name in _FIELDS
    }
    for name, values in fields.items():
        if not np.all(np.abs(values) < (np.pi / 2 if name == "elevation_rad" else _MAX_CORRECTION)):
            units = "degrees and centimetres" if is_xml else "radians and metres"
            raise FileError(path, f"a laser's {name} is out of range; the units must be {units}")
    if unit is None:
        unit = sensor.beams.range_unit_m if sensor else RANGE_UNIT_M
    if not 0 < unit <= 0.02:
        raise FileError(path, f"its range unit is {unit:g} m; expected 0 to 0.02 m")
    return Calibration(**fields, range_unit_m=unit)


def match_calibration_model(
    path: str | PathLike[str], calibration: Calibration, sensor: Sensor, is_certain: bool
) -> Sensor:
    """Check that a calibration is not another model's, and return the model to decode with.

    Parameters
    ----------
    path : path
        The calibration file, for the error message.
    calibration : Calibration
        Its content. Beam angles that match no known model are accepted.
    sensor : Sensor
        The model according to the packets or the user.
    is_certain : bool
        If False, the calibration may identify another model that has the same packet timing.
    """
    if sensor.laser_count == 64:
        return sensor
    for model in SENSORS.values():
        if model is sensor or model.laser_count != sensor.laser_count:
            continue
        if (
            np.abs(model.beams.elevation_rad - calibration.elevation_rad).max()
            < _MODEL_TOLERANCE_RAD
        ):
            is_compatible = model.packet_us == sensor.packet_us
            if is_compatible and not is_certain:
                return model
            raise FileError(
                path,
                f"is the calibration of a {model.name}, but the sensor is a {sensor.name}; omit "
                "--calibration"
                + f', or confirm the model with --sensor "{model.name}"'
                * is_compatible,
            )
    unit_m, expected_m = calibration.range_unit_m, sensor.beams.range_unit_m
    if not np.isclose(unit_m, expected_m):
        reason = f"its range unit is {unit_m:g} m, but a {sensor.name}'s is {expected_m:g} m"
        raise FileError(path, f"{reason}; correct it, or omit --calibration")
    return sensor


def write_calibration(calibration: Calibration, path: str | PathLike[str]) -> None:
    """Write `calibration` to `path` as ROS YAML, atomically."""
    import yaml

    lasers = [
        {key: float(getattr(calibration, name)[laser_id]) for name, (key, _, _) in _FIELDS.items()}
        | {"laser_id": laser_id, "focal_distance": 0.0, "focal_slope": 0.0}
        | {"two_pt_correction_available": bool(calibration.distance_x_m[laser_id])}
        for laser_id in range(len(calibration))
    ]
    unit = float(calibration.range_unit_m)
    document = {"num_lasers": len(lasers), "distance_resolution": unit, "lasers": lasers}
    with atomic_file(path) as staged:
        staged.write_text(yaml.safe_dump(document), encoding="utf-8")


def _parse_yaml(content: bytes) -> tuple[LaserParameters, float | None]:
    import yaml

    try:
        # This loader leaves every value as text, and does not expand merge keys. It recurses in
        # C, where deep nesting would overflow the stack.
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise ValueError("it is nested too deeply")
        document: Any = yaml.load(content, yaml.CBaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(error) from error
    if not isinstance(document, dict):
        raise KeyError("lasers")
    lasers = {}
    for index, entry in enumerate(document["lasers"]):
        laser = {name: float(entry.get(key, 0)) for name, (key, _, _) in _FIELDS.items()}
        laser["elevation_rad"] = float(entry["vert_correction"])
        if entry.get("two_pt_correction_available", "").lower() == "false":
            laser["distance_x_m"] = laser["distance_y_m"] = 0.0
        lasers[int(entry.get("laser_id", index))] = laser
    unit = document.get("distance_resolution")
    return lasers, None if unit is None else float(unit)


def _parse_xml(content: bytes, sensor: Sensor | None) -> tuple[LaserParameters, float | None]:
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise ValueError("it defines XML entities")
    root = ElementTree.fromstring(content)
    entries = root.findall(".//points_/item/px")
    if not entries:
        raise KeyError("points_")
    enabled = [float(item.text or 0) for item in root.findall(".//enabled_/item")]
    lasers = {}
    for index, entry in enumerate(entries):
        lasers[int(float(entry.findtext("id_", index)))] = {
            name: float(entry.findtext(tag, 0)) * unit for name, (_, tag, unit) in _FIELDS.items()
        }
    # The file always has 64 entries. A disabled laser between enabled ones keeps its index.
    laser_count = len(np.trim_zeros(enabled, "b")) or (
        sensor.laser_count if sensor else len(lasers)
    )
    unit = root.findtext(".//distLSB_")
    return {
        laser_id: lasers[laser_id] for laser_id in lasers if laser_id < laser_count
    }, None if unit is None else float(unit) * _METRES_PER_CM
