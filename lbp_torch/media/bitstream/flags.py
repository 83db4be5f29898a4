"""What the index knows about a packet. Plain integers, as they are combined for every packet."""

from typing import Final

KEY: Final = 1 << 0
"""An intra picture. Nothing that is shown after it depends on what came before."""
RECOVERY: Final = 1 << 1
"""The start of a gradual refresh, which is complete at the next one."""
OPEN: Final = 1 << 2
"""A key frame that does not reset the decoder."""
NO_ENTRY: Final = 1 << 3
"""A key frame that needs parameters from earlier in the stream."""
HIDDEN: Final = 1 << 4
"""It gives no frame of its own."""
REORDERED: Final = 1 << 5
"""It is shown before a picture that is decoded earlier."""
LEADING: Final = 1 << 6
"""It is shown before the key frame that it follows."""
DOUBTFUL: Final = 1 << 7
"""Only a decoder can tell how many frames come of it and its neighbours."""
CORRUPT: Final = 1 << 8
"""The container lost data in it, or just before it."""
ORPHAN: Final = 1 << 9
"""A picture that it may be predicted from is missing."""
LEAD_IN: Final = 1 << 10
"""It is the first of the pictures before the first key frame."""
NEW_PARAMETERS: Final = 1 << 11
"""It comes with parameter sets that differ from those before."""
RESTART: Final = 1 << 12
"""The timestamps start again from an earlier time."""
