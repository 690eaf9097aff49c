"""Safetensors files and perceptrons in NumPy, apart from the program's own."""

import json
import struct

import numpy as np

TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
ACTIVATIONS = {
    "silu": lambda z: z / (1 + np.exp(-z)),
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "softplus": lambda z: np.logaddexp(z, 0),
}


def load(path):
    """The tensors and the metadata."""
    contents = path.read_bytes()
    start = 8 + struct.unpack("<Q", contents[:8])[0]
    header = json.loads(contents[8:start])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, entry in header.items():
        numbers = contents[start:][slice(*entry["data_offsets"])]
        tensors[name] = np.frombuffer(numbers, TYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors, metadata


def save(path, tensors, metadata=None, dtype="F32"):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, tensor in tensors.items():
        numbers = np.asarray(tensor, TYPES[dtype]).tobytes()
        offsets = [len(data), len(data) + len(numbers)]
        header[name] = {"dtype": dtype, "shape": np.shape(tensor), "data_offsets": offsets}
        data += numbers
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def apply(tensors, activation, x, prefix=""):
    for index in range(0, 200, 2):
        x = x @ tensors[f"{prefix}{index}.weight"].T.astype(float) + tensors[f"{prefix}{index}.bias"]
        if f"{prefix}{index + 2}.weight" not in tensors:
            break
        x = ACTIVATIONS[activation](x)
    return x


def random_layers(widths, prefix=""):
    rng = np.random.default_rng(1)
    tensors = {}
    for k, shape in enumerate(zip(widths[1:], widths[:-1], strict=True)):
        tensors[f"{prefix}{2 * k}.weight"] = (rng.normal(size=shape) / np.sqrt(shape[1])).astype("f4")
        tensors[f"{prefix}{2 * k}.bias"] = rng.normal(size=shape[0]).astype("f4")
    return tensors
