"""The largest inputs that are accepted."""

MAX_DECODED_PIXELS = 500_000_000  # Of an image that has to be decoded whole.
MAX_PIXELS = 4_000_000_000  # Of one that can be read a window at a time.
MAX_WHOLE_LABELS = 200_000_000  # Pixels, for outputs that need the whole label map in memory.
MAX_BANDS = 1024
MAX_RADIUS = 200
MAX_THREADS = 1024
MAX_TEXT_COLUMNS = 5_000  # Of a table that is saved as text.
MAX_IMAGE_CLUSTERS = 256  # Labeling takes a pass over the pixels for each.
MAX_BOUND_CLUSTERS = 256  # The bound's time grows with the square of their number.
MAX_SPLIT_CLUSTERS = 500  # That --eta may give.
MAX_DESCRIPTOR_NUMBERS = 1 << 27  # In one image's descriptors: half a gigabyte.
