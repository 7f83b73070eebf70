"""Arrays as standard messages."""

from __future__ import annotations

import array

import numpy as np
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

_DATATYPES = {"f4": PointField.FLOAT32, "u1": PointField.UINT8, "i4": PointField.INT32, "u4": PointField.UINT32}


def cloud(header: Header, points: np.ndarray, **columns: np.ndarray) -> PointCloud2:
    """A table with a row for each of `points`, which become x and y. A 2-D column is one field with a count."""
    columns = {"x": points[:, 0], "y": points[:, 1], "z": np.zeros(len(points))} | columns
    kinds = {name: "f4" if column.dtype.kind == "f" else column.dtype.str[1:] for name, column in columns.items()}
    layout = np.dtype([(name, f"<{kinds[name]}", column.shape[1:]) for name, column in columns.items()])
    table, fields, offset = np.empty(len(points), layout), [], 0
    for name, column in columns.items():
        table[name], count = column, int(np.prod(column.shape[1:]))
        fields.append(PointField(name=name, offset=offset, datatype=_DATATYPES[kinds[name]], count=count))
        offset += layout[name].itemsize
    sizes = {"height": 1, "width": len(table), "point_step": table.itemsize, "row_step": table.nbytes}
    return PointCloud2(header=header, fields=fields, data=array.array("B", table.tobytes()), is_dense=True, **sizes)


def mask(header: Header, plane: np.ndarray) -> Image:
    (height, width), data = plane.shape, array.array("B", plane.tobytes())
    return Image(header=header, height=height, width=width, encoding="mono8", step=width, data=data)
