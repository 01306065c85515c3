"""How much walking an enrolment needs. `enroll` and the report both apply these limits."""

MIN_PASS_WALKING_S = 1.0  # For each track: about one stride.
MIN_TOTAL_WALKING_S = 3.5  # For each person, over all their tracks: about three strides.
RECOMMENDED_WALKING_S = 20.0  # Enough for views from all sides.
