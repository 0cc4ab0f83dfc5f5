"""safetensors and TIFF, as far as this package needs them. Their libraries would need NumPy."""

import ctypes
import json
import struct
from pathlib import Path

import torch
from torch import Tensor

DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}


def bytes_of(tensor: Tensor) -> bytes:
    dense = tensor.contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())


def as_safetensors(tensors: dict[str, Tensor], metadata: dict[str, str]) -> bytes:
    codes = {dtype: code for code, dtype in DTYPES.items()}
    header: dict[str, object] = {"__metadata__": metadata}
    data = bytearray()
    # The widest first, so that each is aligned.
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].element_size()):
        if tensor.dtype not in codes:
            raise ValueError(f"Cohort cannot store {name}, which is {tensor.dtype}")
        start = len(data)
        data += bytes_of(tensor)
        header[name] = {
            "dtype": codes[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, len(data)],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data


def read_safetensors(path: Path) -> dict[str, Tensor]:
    content = path.read_bytes()
    data_start = 8 + struct.unpack_from("<Q", content)[0]
    tensors = {}
    for name, entry in json.loads(content[8:data_start]).items():
        if name != "__metadata__":
            tensor = tensors[name] = torch.empty(entry["shape"], dtype=DTYPES[entry["dtype"]])
            start, end = (data_start + offset for offset in entry["data_offsets"])
            ctypes.memmove(tensor.data_ptr(), content[start:end], end - start)
    return tensors


def as_tiff(image: Tensor) -> bytes:
    """Takes C×H×W, and writes one strip of float32 with C bands."""
    channels, height, width = image.shape
    pixels = bytes_of(image.float().permute(1, 2, 0))
    tags = {
        256: width,
        257: height,
        258: 32,  # bits in a sample
        259: 1,  # no compression
        262: 1,  # black is zero
        273: 8,  # where the strip starts
        277: channels,
        278: height,  # rows in the strip
        279: len(pixels),
        339: 3,  # floating point
    }
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = struct.pack("<2sHI", b"II", 42, 8 + len(pixels))
    return header + pixels + struct.pack("<H", len(tags)) + directory + bytes(4)
