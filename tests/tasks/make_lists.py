"""For test_targets.c: 24 images in img/, and their tags and numbers in every form.

An image has the tags blue, dark green and red if those channels are bright, and its numbers are its
red channel's mean and a hundred times its blue one's. A patient has three images.
"""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image

NAMES = ["blue", "dark green", "red"]
random = np.random.RandomState(0)
tags = np.array([[i >> bit & 1 for bit in range(3)] for i in range(24)])
images = (random.randint(0, 100, (24, 8, 8, 3)) + 150 * tags[:, None, None, ::-1]).astype("u1")
numbers = images.mean((1, 2))[:, [0, 2]] * [1, 100]
paths = [f"img/{i}.png" for i in range(24)]
Path("img").mkdir()
for path, image in zip(paths, images, strict=True):
    Image.fromarray(image).save(path)
named = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in tags]


def write(name: str, header: str, cells: list[list[str]]) -> None:
    rows = [f"{path},{cell}" for path, own in zip(paths, cells, strict=True) for cell in own]
    Path(name).write_text("\n".join([header, *rows, ""]))


write("columns.csv", "path,blue,dark green,red", [[f"{b},{g},{r}"] for b, g, r in tags])
write("reversed.csv", "path,red,dark green,blue", [[f"{r},{g},{b}"] for b, g, r in tags])
write("bars.csv", "image_name,tags", [["|".join(row)] for row in named])
write("python.csv", "path,labels", [[f'"{row}"'] for row in named])
write("rows.csv", "path,label", [row or [""] for row in named])
write("indices.csv", "id,target", [[" ".join(map(str, np.flatnonzero(row)))] for row in tags])
write("numbers.csv", "path,red,blue", [[f"{red},{blue}"] for red, blue in numbers])
write("patients.csv", "path,red,patient_id", [[f"{n[0]},p{i % 8}"] for i, n in enumerate(numbers)])
with h5py.File("all.h5", "w") as file:
    file["images"], file["labels"], file["numbers"] = images, tags, numbers
    file["red"] = numbers[:, 0]
