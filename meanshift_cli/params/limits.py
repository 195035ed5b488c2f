"""The largest inputs that are accepted."""

MAX_DECODED_PIXELS = 500_000_000  # Of an image that has to be decoded whole.
MAX_PIXELS = 4_000_000_000  # Of one that can be read a window at a time.
MAX_WHOLE_LABELS = 200_000_000  # Pixels, for outputs that need the whole label map in memory.
MAX_BANDS = 1024
MAX_RADIUS = 200
MAX_THREADS = 1024
