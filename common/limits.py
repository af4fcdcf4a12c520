"""The largest inputs that we accept. docs/limits.md states them for users."""

PIXELS_PER_IMAGE = 300_000_000
FILE_BYTES = 1_000_000_000
SCENE_PIXELS = 1_000_000_000  # With --tile, this and the next take the place of the two above.
SCENE_FILE_BYTES = 4_000_000_000
TILES_PER_SCENE = 250_000
DECODED_BYTES = 4_000_000_000  # Of all the bands of one file.
CELL_BYTES = 16_000_000  # also one row of a text table
BLANK_CHARACTERS = 1_000_000  # in a row, in a text file
ENCODING_SEARCH_BYTES = 4_000_000  # A text file that is plain ASCII this far is taken for UTF-8.
RECORD_BYTES = 2_000_000_000  # a protocol buffer ends at 2 GiB
JSON_DEPTH = 32
CLASSES = 1_000_000
SHARDS_PER_SPLIT = 99_999  # five digits in a shard's name
SPLITS = 100
INFLATION = 200  # How many times its own size a gzipped tar may grow, once it is past FILE_BYTES.
ARCHIVE_MEMBERS = 2_000_000
FOLDER_DEPTH = 64
CORRECTIONS = 100_000  # They travel with the job, to every worker.
MANIFEST_BYTES = 256_000_000
