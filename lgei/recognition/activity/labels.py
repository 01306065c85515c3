"""The activity labels of the paper's section 5."""

GESTURES = ("bend", "watch", "phone", "wave", "wave2")
ACTIVITIES = ("walk", *GESTURES)
