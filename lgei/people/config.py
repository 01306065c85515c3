"""The tracker's parameters, grouped by stage. Costs are negative log likelihoods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SensorPoseConfig:
    """Grouping of frames by the sensor's pose."""

    range_tolerance_m: float = 0.1  # Three standard deviations of a Velodyne's range noise.
    max_surface_shift_m: float = 1.0  # A larger range change is an occlusion, not a pose change.
    min_group_consistency: float = 0.8  # Relative to the typical consistency of two frames.
    min_frame_consistency: float = 0.65  # Relative likewise. Below it, the sensor is moving.
    min_frame_count: int = 8  # With fewer frames, a passer-by cannot be told from the background.
    sampled_ray_count: int = 800
    min_still_s: float = 5.0  # A sensor that mostly moves must be fixed for this long to be used.


@dataclass(frozen=True)
class GroundConfig:
    """Estimation of the ground and the vertical."""

    max_slope_deg: float = 35.0  # Between a candidate vertical and the ground's normal.
    inlier_distance_m: float = 0.06
    sensor_height_m: float | None = None  # Above the floor. Used only if no floor is in view.
    min_sensor_height_m: float = 0.05  # A nearer floor means that the origin is not the sensor.
    min_evidence_ratio: float = 1.3  # By which the people must favour one vertical over another.
    min_apparent_stature_m: float = (
        1.45  # Without a floor, shorter walkers refute the lowest points.
    )


@dataclass(frozen=True)
class BackgroundConfig:
    """Background estimation and subtraction."""

    sampled_frame_count: int = 100
    range_quantile: float = 0.95  # The background is visible in at least 5% of the frames.
    range_margin_m: float = 0.15
    min_repeat_fraction: float = 0.75  # Of returns whose cell has one in another frame too.
    min_non_repetitive_presence: float = 0.75  # Of the periods, for a surface to be static.
    min_height_m: float = 0.05  # Lower returns are ground.
    period_count: int = 12  # Foliage moves in every period of a recording; a person does not.
    min_static_consistency: float = 0.85  # Surfaces seen by a moving sensor are less consistent.
    max_foreground_fraction: float = 0.2  # Of the returns above the ground, for a fixed sensor.
    overhead_height_m: float = 2.5  # Crowds and traffic are lower.


@dataclass(frozen=True)
class StationaryPersonConfig:
    """Recovery of people who stay in one position for the whole recording."""

    trunk_radius_m: float = 0.45
    limb_radius_m: float = 0.9
    clearance_radius_m: float = 1.2  # Other static objects must be farther from the body axis.
    min_height_m: float = 0.95  # Of the highest return of a seated adult or a child.
    max_height_m: float = 2.05
    min_motion_m: float = 0.15
    max_range_noise_m: float = 0.06  # Ranges vary more than this on foliage, but not on a body.


@dataclass(frozen=True)
class DetectionConfig:
    """Clustering of foreground points, and the shape of a person's cluster."""

    density_sigma_m: float = 0.13  # About half a trunk's width.
    min_separation_m: float = 0.38  # Between the axes of two trunks.
    trunk_radius_m: float = 0.5  # Farther points have little weight in a cluster's position.
    max_body_radius_m: float = 1.1  # An outstretched arm.
    min_vertical_extent_m: float = 0.6  # A shorter cluster beside a larger one is a limb.
    min_stature_m: float = 0.95
    max_stature_m: float = 2.15
    max_head_radius_m: float = 0.11  # RMS. Heads measure 0.04 to 0.09.
    max_prism_deviation_m: float = 0.045  # Between a box's sections. People's is about 0.1.
    min_prism_radius_m: float = 0.125  # RMS.
    min_area_m2: float = 0.1  # A person's visible area is about 0.5; a doorway's edge has less.
    min_isolated_count: int = 10  # This many isolated returns in a frame indicate precipitation.
    clutter_cell_m: float = 0.4  # Grid on which intermittent false detections are counted.


@dataclass(frozen=True)
class TrackletConfig:
    """Chaining of detections from frame to frame."""

    position_jitter_m: float = 0.2  # From swinging limbs and partial occlusion.
    max_speed_m_s: float = 4.0
    max_velocity_error_m_s: float = 1.2
    association_margin_m: float = 0.2  # A match must be this much nearer than any other.
    velocity_time_constant_s: float = 0.25
    missing_distance_m: float = 0.5  # With no cluster this near, lost packets can explain a miss,
    max_missing_s: float = 0.45  # for up to this long.
    min_visible_fraction: float = 0.4  # Of the tracklet's median area.
    min_duration_s: float = 0.15
    reversal_s: float = 0.3  # Nobody walks this long in one direction and at once in the opposite,
    min_reversal_speed_m_s: float = 0.6  # faster than this both times.
    min_standing_height_m: float = 1.15  # A lower object must walk or have a head.


@dataclass(frozen=True)
class AssociationConfig:
    """Linking of tracklets. Each velocity component is an Ornstein-Uhlenbeck process."""

    velocity_sd_m_s: float = 0.9
    velocity_time_constant_s: float = 3.0
    standing_position_sd_m: float = 0.15
    standing_velocity_sd_m_s: float = 0.3
    position_sd_m: float = 0.07  # The error of one detection.
    endpoint_fit_s: float = 0.6
    max_gap_s: float = 20.0
    new_track_cost: float = 14.0
    stature_sd_m: float = 0.03
    max_stature_cost: float = 4.0  # Capped, because people stoop.
    shape_cost: float = 16.0  # For a link between a box and a body.
    gap_cost_per_s: float = 0.2
    max_turn_m_s: float = 0.5  # The velocity change across any gap,
    max_acceleration_m_s2: float = 2.0  # and the further change while other people occlude.
    turn_margin_s: float = 0.3  # A turn may begin before a gap, or end after it.
    min_reversal_deg: float = 145.0
    min_exit_s: float = 0.25  # Undetected for this long, and not behind a person, is out of view.
    max_merged_s: float = 2.0  # For which two people may be detected as one.
    max_hidden_s: float = 2.5  # A track survives this long out of view.
    exit_cost: float = 5.0
    hidden_cost_per_s: float = 1.0
    entrance_cell_m: float = 0.5  # Grid on which the positions of entries and exits are counted.
    min_entrance_fraction: float = 0.4  # Of the tracklet ends there that have no continuation.
    entrance_cost: float = 10.0
    min_link_probability: float = 0.75  # Above 0.5. A more doubtful link ends the track.
    crowd_size: int = 9  # Among this many visible people, the true successor is often undetected,
    min_crowd_link_probability: float = 0.9  # so the estimated probability is too high.
    sample_count: int = 20  # Perturbed assignments from which that probability is estimated.
    max_excess_cost: float = 5.0
    round_count: int = 2
    occluder_radius_m: float = 0.45
    max_path_distance_m: float = 0.45  # For adding an unassigned cluster to a track.
    boundary_s: float = 1.5  # Tracks are extended over this much of the recording's start and end.


@dataclass(frozen=True)
class TrackFilterConfig:
    """Selection of the tracks that are people."""

    min_duration_s: float = 0.8  # Of frames with a person's shape.
    min_travel_m: float = 1.5  # A track that travels less must pass a stricter test of shape.
    max_stationary_width_m: float = 0.75  # A wider stationary object is, for example, a door.
    max_person_footprint_m: float = 0.7  # A wider object must have a head or shoulders on top:
    max_shoulder_radius_m: float = 0.18  # RMS.


@dataclass(frozen=True)
class MirrorConfig:
    """Recognition of mirror images, as pairs of tracks that are symmetric about a plane."""

    min_frame_count: int = 8
    max_asymmetry_m: float = 0.15  # RMS distance of the image from the person's reflection.
    min_travel_m: float = 0.6  # Along and across the plane, for motion alone to be evidence.
    match_distance_m: float = 0.45  # From a cluster to another's reflection in a known mirror.


@dataclass(frozen=True)
class OcclusionConfig:
    """Marking of partial frames."""

    body_half_width_m: float = 0.22
    max_occluded_fraction: float = 0.2
    contact_distance_m: float = 0.5  # Nearer than this, two people's limbs are mixed.
    min_point_fraction: float = 0.5  # Of the median point count over the neighbouring seconds.


@dataclass(frozen=True)
class TrajectoryConfig:
    """Estimation of position and heading."""

    cutoff_hz: float = 0.7  # Below the sway of a stride, above the rate of a turn.
    trunk_depth_m: float = 0.09  # From the visible surface to the body axis.
    min_walking_speed_m_s: float = 0.3
    min_walking_distance_m: float = 0.6  # A bow or a shuffle moves the trunk less.


@dataclass(frozen=True)
class CadenceConfig:
    """The check of an assumed frame rate against the walkers' cadence.

    The walk ratio, step length divided by cadence, is near 0.39 m s in adults at any speed (Sekiya
    and Nagasaki, 1998). A wrong frame rate scales it, and a slow or fast walk does not.
    """

    cadence_range_hz: tuple[float, float] = (1.2, 2.9)  # Steps per second, children included.
    walk_ratio_range_m_s: tuple[float, float] = (0.25, 0.58)
    speed_range_m_s: tuple[float, float] = (0.95, 1.8)  # Inside it, the rate is never refused.
    min_running_frame_count: int = 40  # In fewer frames, a run resembles a walk at half the rate.
    typical_cadence_hz: float = 1.85


@dataclass(frozen=True)
class TrackerConfig:
    """Every parameter of the tracker. The defaults need no change for a sensor or a site.

    Examples
    --------
    >>> config = TrackerConfig(association=AssociationConfig(max_gap_s=5.0))
    """

    sensor_pose: SensorPoseConfig = SensorPoseConfig()
    ground: GroundConfig = GroundConfig()
    background: BackgroundConfig = BackgroundConfig()
    stationary_person: StationaryPersonConfig = StationaryPersonConfig()
    detection: DetectionConfig = DetectionConfig()
    tracklet: TrackletConfig = TrackletConfig()
    association: AssociationConfig = AssociationConfig()
    track_filter: TrackFilterConfig = TrackFilterConfig()
    mirror: MirrorConfig = MirrorConfig()
    occlusion: OcclusionConfig = OcclusionConfig()
    trajectory: TrajectoryConfig = TrajectoryConfig()
    cadence: CadenceConfig = CadenceConfig()


DEFAULT_CONFIG = TrackerConfig()
