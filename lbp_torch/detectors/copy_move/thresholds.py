"""Every number on which a decision of `clone` or `timeline` turns, in the order of the search.

*Levels* are 8-bit grey levels. *Strength* is roughly standard deviations above chance. A *ratio*
or a *share* has no unit. The sizes of buffers and tables stand beside their algorithms.
"""

# Signatures

MIN_SIDE_CELLS = 16  # two blocks: a smaller picture has no room for a region and its surroundings
MIN_RESIDUAL_LEVELS = 0.35  # anything fainter is an encoder's rounding, and has no sign

# Candidates. These only save time: verification decides.

MIN_LAG_FRAMES = 12  # nearer frames resemble each other in any video
MIN_NEAR_CORRELATION = 0.035  # low, because a mean over 2x2 blocks is steady
MIN_FAR_CORRELATION = 0.22  # of single blocks, and the best of far more lags
MIN_PEAK_Z = 5.0  # deviations; the best of thousands of shifts nears 4 by chance
MAX_RIDGE_SHARE = 0.8  # of a peak: steady motion is as high at the neighbouring lags
MIN_KEYPOINT_LEVELS = 0.8  # a fainter peak does not survive encoding twice
MIN_DESCRIPTOR_SIMILARITY = 0.6  # a cosine, which allows for a move by part of a cell
MIN_VOTES = 3  # about one for each frame with a matching keypoint; a few match by chance

# Hints for the second look. These too only save time.

FAINT_CHANGE_LEVELS = 0.0125  # a block's mean slow residual, below which it counts for less
HALF_WEIGHT_MOTION_LEVELS = 6  # a block's coarse change over four frames
MIN_SLOW_SPREAD = 0.04  # a correlation: what chance gives, in blocks that seldom change
MIN_LEAD_Z = 2.4  # deviations; the faintest copies that the second look can confirm are above it
MIN_STEP_RATIO = 3  # of a block's change to that on its quieter side
MIN_STEP_LEVELS = 1.0  # on top of that, for a still scene
MIN_STEP_SHARE, MAX_STEP_SHARE = 0.015, 0.4  # of the picture: more than a digit, less than a cut
MIN_STEP_SCORE = 7  # the sum over its blocks of the logarithm of that ratio

# Localisation

MIN_GAP_FRAMES = 3  # nearer residuals are made from the same frames
MIN_CHUNK_FRAMES = 4  # with a source; the first look takes medians over them
MIN_MATCH_FRAMES = 10  # a key frame or a flash makes fewer agree
MIN_MATCH_TILES = 6  # about 100 cells; smaller regions agree by chance
MIN_TILE_Z = 4  # deviations of the 3x3 tiles round a tile, which keep lone tiles out
MIN_AGREEMENT_SHARE = 0.3  # of the region's own, below which a tile or a frame is outside the copy

# Appearance

ROUNDING_LEVELS = 0.45  # the error that storing a tile as a byte and encoding it leave
MAX_COARSE_ERROR = 0.1  # a share of the tiles' change; most natural similarities lie above it
NO_ERROR, FULL_ERROR = 0.05, 0.25  # the same share: a match counts in full, or not at all
MAX_BRIGHTNESS_LEVELS = 30.0  # what a forger may add to blend a copy in
MAX_CONTRAST_SHARE = 0.15  # the same for gain
MAX_SUBCELL_SHIFT = 1.0  # cells, because an offset is known in whole cells only
MAX_SAME_LEVELS = 8  # at any tile, between pictures that differ only by their encoding

# Motion

NOISE_LEVELS = 0.7  # a block's mean change from frame to frame, up to which it is static
MOTION_LEVELS = 2.5  # and above which it moves; in between, its tiles decide
TILE_MOTION_LEVELS = 2  # noise averages out over a tile, and motion does not
MIN_MOVING_FRAMES = 3  # so that a key frame does not make a block move
MIN_PAN_SPEED = 0.025  # cells a frame; a slower camera is still
MIN_TRAVEL_SPEED = 0.06  # cells a frame, of the median block, whose own estimate is noisier
MAX_PAN_BEND = 0.15  # the sine of a turn: a motor keeps to a line, and a hand seldom can

# The strength of a match

MIN_STRENGTH = 5.0  # weaker matches neither rank a file nor extend a run
CONCLUSIVE_STRENGTH = 2 * MIN_STRENGTH  # other candidates for its place need no test
MAX_FRAME_Z = 5.0  # deviations, so that no few frames, such as key frames, can carry a match
INLIER_Z = 2.0  # deviations, above which a frame supports a match
MIN_INLIERS = 8  # frames, because a copy agrees throughout
MIN_NOISE_INLIERS = 14  # frames: after each key frame an encoder refines a still scene alike
NOISE_GAIN = 1.5  # a ratio: chance cannot make noise agree, as it can two passing cars
MIN_NOISE_STRENGTH = 8.0  # in static cells, to say that the noise itself repeats
MIN_RECURRING_SHARE = 0.6  # of a match's correlation, at another lag: the region has a rhythm
MIN_LOOPING_SHARE = 0.25  # the same at its own lag and twice that, which chance seldom hits
MIN_IDENTICAL_SHARE = 0.95  # of signatures; fresh noise keeps two pans of a camera below it
MIN_NOISY_SHARE = 0.4  # of the cells outside a region with a signature: the camera's noise survives
MAX_UNRELATED_SHARE = 0.02  # of those that agree, if only the region was copied

# Seams: the change at a run's end, as a ratio to the change in the frames around

CLEAR_SEAM = 2.0  # a sign of editing by itself
FAINT_SEAM = 1.5  # enough to confirm repeated noise under a panning camera
NO_SEAM = 1.3  # the most that a source's end may show
STRONG_SEAM = 3.5  # more than a vehicle makes as it enters a region
MIN_SEAM_CONTEXT_FRAMES = 3  # on each side, or a movement that begins there would pass for one
MIN_SEAM_RATIO = 2.5  # of a copy's seam to its source's, to tell which is which

# An abrupt end: shares of what is usual within the match

MIN_AGREEMENT_BEFORE_END = 0.7  # a natural similarity fades out
MAX_AGREEMENT_AFTER_END = 0.15  # and lingers
MIN_SIGNATURES_AFTER_END = 0.6  # or ends because the motion does

# Runs

MAX_PAUSE_FRAMES = 64  # between the matches of one run, whose source may be still for a while
END_SLACK_FRAMES = 4  # a run's ends are known no better
VIDEO_END_FRAMES = 6  # a match that ends this near the latest frame may go on
MAX_MACHINE_SHARE = 0.5  # of the picture; what endlessly repeats in more is no fan or lamp
MAX_LIKENESS_FRAMES = 30  # chance keeps two movements in step for less
MIN_CROWD, MIN_CROWD_SHARE = 8, 2 / 3  # such runs with this share of its strength: a scene's habit

# The second look: leads

MAX_QUIET_LEVELS = 3  # a block's coarse change over four frames, above which something moves
MIN_BLOCK_SPREAD = 0.15  # of one block's correlation, by chance
INLIER_RATIO, MIN_SIDELOBE = 1.5, 0.03  # a frame's correlation to its highest sidelobe, or to this
MAX_OUTSIDE_SHARE = 0.15  # of a region's correlation, in the rest of the picture
MIN_SEAMED_CORRELATION = 0.24  # with what moves included; two cars in one lane seldom reach it
# Slow residuals overlap in time, so their strength is overstated. Untouched still parts reached 11.
SEAMLESS_GAIN, SEAMED_GAIN = 0.62, 0.8

# The second look: steps. An error is a share of the step's own size.

MIN_PASTE_SHARE = 0.025  # of the picture: more than a digit or a word in a caption
MIN_EDGE_SHARE = 0.75  # of the outline's contrast on the step's other side, which may be textured
MIN_PLACE_CORRELATION = 0.15  # of fine detail; low, because bare sky has little
MIN_TRACE_Z = 3.7  # deviations; the best of a few hundred offsets nears 3 by chance
MIN_TIMED_Z = 5.0  # to name a paste's source frames; where little changes, chance reaches 4.5
MAX_PASTE_ERROR = 0.11  # between a paste and its source; a clock's digits are further apart
MIN_END_ERROR = 0.4  # on top of that, where the paste is over
MIN_STILL_CORRELATION = 0.55  # of fine detail, if no time can be told
PASTE_STRENGTH = 12.0  # for the step and the place together; the time adds its deviations
PASTE_SEAM = 10.0  # a step is a seam that needs no measuring

# The second look: a moving camera

MIN_DETAIL_CORRELATION = 0.55  # paving reached 0.37, and copies 0.7 or more

# The second look: an object's outline

MIN_OBJECT_LEVELS = 6  # from the background, over 3x3 pixels: above noise, below a shadow
OUTLINE_MARGIN_SHARE = 0.007  # of the picture's width, for the soft edge of a paste

# Verdicts

STRENGTH_BY_SENSITIVITY = {"low": 11.0, "normal": 8.5, "high": 7.0}  # of a finding in a short video
SHORT_VIDEO_FRAMES = 300  # beyond which there are more chances of a coincidence
STRENGTH_PER_E_FOLD = 0.8  # of length, to make up for them
MIN_SCAN_FRAMES = 30  # fewer cannot hold a copy, its source and the lag between them
MIN_BLOCK_SIGNATURES = 6  # cells of a block's 64, for it to have anything to match
MIN_FRAME_SIGNATURES = 50  # cells, the same for a whole frame
MIN_CLONE_COVERAGE = 0.02  # a share of blocks; low, because one moving object can be matched
MIN_TIMELINE_COVERAGE = 0.25  # a share of frames; with less, most repeats would pass unseen

# Freezes and jumps. Motion is the mean change of a cell above a floor, in levels.

MOTION_FLOOR_LEVELS = 1.5  # above noise
LARGE_MOTION_FLOOR_LEVELS = 5.0  # above what a key frame causes
MIN_RELIT_SHARE = 0.8  # of a frame's change, in one direction: motion both lightens and darkens
MIN_MOTION_BEFORE_FREEZE = 0.002  # a scene at rest cannot be seen to freeze
MAX_FROZEN_SHARE = 0.06  # of that motion; an encoder goes on refining a frozen picture
MIN_FREEZE_FRAMES, MIN_FREEZE_SECONDS = 12, 0.3  # rate conversion holds frames for less
MIN_JUMP_RATIO = 2.0  # to the largest motion in the frames around, which may itself be fast
MIN_JUMP_MOTION = 0.01  # on top of that, for a still scene
MIN_GAP_PERIODS = 1.9  # between timestamps: a frame is missing, allowing for their rounding

# The soundtrack

MIN_SOUND_SIMILARITY = 0.5  # a cosine; unrelated sound is near 0, and encoding lowers a copy's
MIN_SOUND_JUMP_RATIO = 1.3  # to the largest change of spectrum nearby, since sound is seldom steady
