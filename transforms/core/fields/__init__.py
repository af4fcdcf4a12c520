"""What an object may have besides a box and a class. Each field is one class, which reads, moves and stores it."""

from ..objects import Wanted
from .base import ObjectField, Placing
from .corners import Corners
from .keypoints import Keypoints
from .masks import Masks

__all__ = ["ALL_FIELDS", "CORNERS_FIELD", "KEYPOINTS_FIELD", "MASKS_FIELD", "ObjectField", "Placing", "wanted_fields"]
MASKS_FIELD, KEYPOINTS_FIELD, CORNERS_FIELD = ALL_FIELDS = Masks(), Keypoints(), Corners()


def wanted_fields(wanted: Wanted) -> list[ObjectField]:
    return [field for field in ALL_FIELDS if getattr(wanted, field.name)]
