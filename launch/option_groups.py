"""The options of a build by task, in the order in which --help and the manual list them."""

GROUPS = {
    "common options": "resize split stratify image_root join max_bad skip_missing dry_run overwrite",
    "finding images and labels": "layout files from_path strip_prefix header text_encoding decimal",
    "choosing columns": "column select rename combine map",
    "classes": "labels labels_from class_map keep_classes corrections allow_unlabelled",
    "boxes, masks and points": "boxes instance_masks keypoints oriented_boxes run_lengths mask_colors",
    "storing images": "fit no_upscale encoding quality channels bit_depth ignore_exif srgb keep_metadata map_image",
    "satellite and medical images": "tile tile_overlap empty_tiles bands window",
    "splits and duplicates": "keep_together duplicates similar",
    "updating": "update append max_removed keep_versions",
    "shards": "shards shard_size balance compression seed no_shuffle",
    "running": "limit workers no_wait verbose",
}
