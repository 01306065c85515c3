"""What a Python user would assemble today: velodyne-decoder, voxels, DBSCAN and a tracker."""

import numpy as np
import velodyne_decoder
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import DBSCAN

VOXEL_M, MAX_RANGE_M, MAX_HEIGHT_M = 0.2, 40, 4
GRID_SHAPE = (round(2 * MAX_RANGE_M / VOXEL_M),) * 2 + (round(2 * MAX_HEIGHT_M / VOXEL_M),)
BACKGROUND_FRAME_COUNT = 50


def read_clouds(directory):
    config = velodyne_decoder.Config()
    if "HDL-64E" in directory.name:
        config.model = velodyne_decoder.Model.HDL64E_S2
        config.calibration = velodyne_decoder.Calibration.read(str(directory / "calibration.yaml"))
    return (points for _, points in velodyne_decoder.read_pcap(directory / "capture.pcap", config))


def compute_voxel_indices(xyz):
    indices = ((xyz + np.float32([MAX_RANGE_M, MAX_RANGE_M, MAX_HEIGHT_M])) / VOXEL_M).astype(
        np.int32
    )
    return np.ravel_multi_index(tuple(indices.T), GRID_SHAPE, mode="clip")


def track_people(directory):
    """Rows of frame, track, x and y. The background is learned from the first five seconds."""
    occupied = np.zeros(np.prod(GRID_SHAPE), np.uint8)
    for _, cloud in zip(range(BACKGROUND_FRAME_COUNT), read_clouds(directory), strict=False):
        occupied[compute_voxel_indices(cloud[:, :3])] += 1
    background = occupied > BACKGROUND_FRAME_COUNT // 3

    rows, active_tracks, track_count = [], {}, 0
    for frame, cloud in enumerate(read_clouds(directory)):
        xy = cloud[~background[compute_voxel_indices(cloud[:, :3])], :2]
        labels = DBSCAN(eps=0.3, min_samples=8).fit_predict(xy) if len(xy) else np.array([-1])
        detections = np.reshape(
            [xy[labels == k].mean(axis=0) for k in range(labels.max() + 1)], (-1, 2)
        )
        active_tracks = {id: state for id, state in active_tracks.items() if frame - state[2] < 10}
        ids = list(active_tracks)
        predicted = [
            position + velocity * (frame - last_frame)
            for position, velocity, last_frame in active_tracks.values()
        ]
        cost = np.linalg.norm(np.reshape(predicted, (-1, 1, 2)) - detections, axis=2)
        pairs = zip(*linear_sum_assignment(cost), strict=True)
        matched = {new: ids[old] for old, new in pairs if cost[old, new] < 0.8}
        for new, position in enumerate(detections):
            if new in matched:
                previous, velocity, last_frame = active_tracks[id := matched[new]]
                active_tracks[id] = (
                    position,
                    (velocity + (position - previous) / (frame - last_frame)) / 2,
                    frame,
                )
            else:
                id = track_count = track_count + 1
                active_tracks[id] = position, np.zeros(2), frame
            rows.append((frame, id, *position))
    return rows
