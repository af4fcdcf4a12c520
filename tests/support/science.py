"""Small DICOM files and GeoTIFFs for the tests."""

from pathlib import Path

import numpy as np
import pydicom
import tifffile
from pydicom import uid


def dicom(path, values, bits=12, photometric="MONOCHROME2", syntax=None, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    file.PatientName = "Secret^Name"
    file.set_pixel_data(values, photometric, bits)
    for name, value in tags.items():
        setattr(file, name, value)
    if syntax:
        file.compress(syntax)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)


def geotiff(path, values, no_data=None, planar=False, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tags = [] if no_data is None else [(42113, "s", 0, str(no_data), True)]
    values, layout = (np.moveaxis(values, 2, 0), "separate") if planar else (values, "contig")
    if values.shape[2] == 1:
        values, layout = values[:, :, 0], None
    settings = {"photometric": "minisblack", "planarconfig": layout, "metadata": None, **settings}
    tifffile.imwrite(path, values, extratags=tags, **settings)


def bands(seed=0, width=20, height=12, count=5, dtype="int16"):
    return np.random.default_rng(seed).uniform(1, 120, (height, width, count)).astype(dtype)
