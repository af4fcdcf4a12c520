"""Annotations for object detection. Every source here gives one row for each image, with its objects in `boxes`."""

__all__: list[str] = []
