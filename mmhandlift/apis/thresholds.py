"""The numbers that decide what is a hand, and which hand it is.

A *size* is the longer side of the box round a hand's joints.
"""

# A hand is found where the finder and the pose network agree.
#: The least product of the finder's score, the presence and the mean joint score. A box whose own
#: score is under it gets no look.
MIN_EVIDENCE = 0.2
#: A look whose presence is under this is not refined.
MIN_PRESENCE_TO_REFINE = 0.05
#: The presence, at the last look, from which a box holds a hand. It is high because the finder
#: brings only what already looks like one.
MIN_PRESENCE = 0.95
#: Two results whose joints are closer than this on average, in sizes, are one hand.
SAME_HAND_DISTANCE = 0.2
#: So are two of which one's joints are this close to any of the other's, as when one hand is read
#: in two ways, unless they are sure and of different sides, as clasped hands are.
SAME_PLACE_DISTANCE = 0.1
#: The mean joint score from which a result is sure.
SURE_JOINT_SCORE = 0.65
#: A joint with a lower score is a stray if it is this far, in sizes, from where the 3D pose has it.
STRAY_DISTANCE = 0.2
#: The most strays that are moved there.
MAX_STRAYS = 4

# A hand is looked at again while the crop that its joints ask for differs from the one used.
#: The most looks at one hand, for a network that sees hands upright and for one that does not.
#: The first needs joints to turn its crop by. The second, the paper's, is too large to run twice.
MAX_LOOKS_UPRIGHT, MAX_LOOKS_UNTURNED = 4, 1
#: As a share of the side.
MAX_CROP_SHIFT = 0.1
#: The logarithm of the ratio of the sides.
MAX_CROP_ZOOM = 0.2
MAX_CROP_TURN_DEG = 25.0
#: A hand whose mean joint score, or whose side's probability, is under this is seen mirrored too.
CLEAR_SCORE = 0.9
#: Two readings that are closer than this on average, in sizes, are averaged.
SAME_READING_DISTANCE = 0.15

# Tracking.
#: The presence down to which a hand that is being followed is kept.
MIN_PRESENCE_TO_FOLLOW = 0.35
#: The same for the number of joints inside the picture.
MIN_JOINTS_IN_VIEW = 5
#: A followed hand that is not sure needs a box of this score and overlap from the finder. Presence
#: alone lets a crop cling to the background, and the paper's network has none.
MIN_FINDER_SCORE_TO_FOLLOW = 0.12
MIN_OVERLAP_TO_FOLLOW = 0.2
#: The longest that a new hand waits for the finder.
FINDER_PERIOD_S = 0.2
#: A found box that overlaps a followed hand by this much, over their union, is that hand.
FOLLOWED_BOX_OVERLAP = 0.5
#: How long a hand that was lost keeps its identity.
MEMORY_S = 0.7
#: How far, in sizes, a hand may be from where its track expects it.
MAX_MATCH_DISTANCE = 2.0
#: The distance, in sizes, that being of the other side counts as.
OTHER_SIDE_DISTANCE = 0.5
#: The same for having been lost, so that a hand in front is not taken for the one that it hides.
LOST_DISTANCE = 0.15
#: How long a settled track must look like the other side before it changes.
SIDE_PATIENCE_S = 1.0
