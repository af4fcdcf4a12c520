"""The pieces of TFDS's features.json."""

from typing import Any

from .base import Shape

_MODULE = "tensorflow_datasets.core.features"


def _dimensions(shape: Shape) -> dict[str, list[str]]:
    return {"dimensions": [str(-1 if size is None else size) for size in shape]}


def tensor(dtype: str, shape: Shape = (), encoding: str = "none") -> dict[str, Any]:
    content = {"dtype": dtype, "shape": _dimensions(shape), "encoding": encoding}
    return {"pythonClassName": f"{_MODULE}.tensor_feature.Tensor", "tensor": content}


def image(dtype: str, shape: Shape) -> dict[str, Any]:
    content = {"dtype": dtype, "shape": _dimensions(shape)}
    return {"pythonClassName": f"{_MODULE}.image_feature.Image", "image": content}


def class_label(classes: int) -> dict[str, Any]:
    return {"pythonClassName": f"{_MODULE}.class_label_feature.ClassLabel", "classLabel": {"numClasses": str(classes)}}


def sequence(feature: dict[str, Any]) -> dict[str, Any]:
    return {"pythonClassName": f"{_MODULE}.sequence_feature.Sequence", "sequence": {"feature": feature, "length": "-1"}}


def features_dict(features: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {"pythonClassName": f"{_MODULE}.features_dict.FeaturesDict", "featuresDict": {"features": features}}
