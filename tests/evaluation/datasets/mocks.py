"""Small data sets on disk, whose subjects are walking cylinders of known height."""

import numpy as np

HEIGHTS_M = {"0001": 1.5, "0002": 1.7, "0003": 1.9}
GROUND_Z_M = -1.1


def generate_frames(height_m, seed, frame_count=12):
    """Return float32 rows of x, y, z and intensity for each frame of a walk at 1.2 m/s along y."""
    rng = np.random.default_rng(seed)
    frames = []
    for index in range(frame_count):
        angle, z = rng.uniform(0, 2 * np.pi, 200), rng.uniform(0, height_m, 200)
        columns = 8 + 0.2 * np.cos(angle), 0.12 * index + 0.2 * np.sin(angle), GROUND_Z_M + z
        frames.append(np.column_stack([*columns, rng.random(200)]).astype("<f4"))
    return frames


def write_lreid(root, subjects=HEIGHTS_M, split="bbox_test", lidars=(1, 2, 4), clip=0):
    for subject in subjects:
        (directory := root / split / subject).mkdir(parents=True, exist_ok=True)
        for lidar in lidars:
            frames = generate_frames(HEIGHTS_M[subject], [int(subject), lidar, clip])
            for index, rows in enumerate(frames):
                padded = np.resize(rows, (256, 4))
                padded.tofile(directory / f"{subject}C{lidar}T{clip:04}F{index:03}.bin")
    return root


def write_pcd_clip(directory, height_m, seed, frame_count=12):
    directory.mkdir(parents=True)
    for index, rows in enumerate(generate_frames(height_m, seed, frame_count)):
        header = (
            "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
            "WIDTH 200\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 200\nDATA binary\n"
        )
        path = directory / f"{1657100000.25 + index / 10:.6f}.pcd"
        path.write_bytes(header.encode() + rows[:, :3].tobytes())


def write_sustech1k(root, variations=("00-nm", "01-nm", "01-bg-nt"), views=("000", "090-near")):
    clips = [(s, variation, view) for s in HEIGHTS_M for variation in variations for view in views]
    for seed, (subject, variation, view) in enumerate(clips):
        write_pcd_clip(root / subject / variation / view / "PCDs", HEIGHTS_M[subject], seed)
        (root / subject / variation / view / "RGB_raw").mkdir()
    return root


def write_csv_dataset(directory):
    """Write one gallery and one probe sequence of 1 s for each subject; return the CSV's path."""
    lines = ["subject,recording,role,condition"]
    for subject, height_m in HEIGHTS_M.items():
        for index, role in enumerate(("gallery", "probe")):
            write_pcd_clip(directory / f"{role}{subject}", height_m, [int(subject), index], 10)
            lines.append(f"{subject},{role}{subject},{role},{'coat' if subject == '0001' else ''}")
    (path := directory / "dataset.csv").write_text("\n".join(lines) + "\n")
    return path
