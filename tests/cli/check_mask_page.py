"""check_mask_page.py RUN EVAL.json PREDICTED WORST: holds a U-Net's page to eval and predict."""

import base64
import json
import re
import sys
from html import unescape
from pathlib import Path

import numpy as np
import png_files

run, scores = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
page = (run / "report.html").read_text()
images = (run / "images.html").read_text()
assert "<img" not in page and 'href="images.html"' in page
assert "<script" not in page + images and "<i>" not in page + images and "op-1" not in page
assert f"mean IoU {scores['miou']:.2f}% on {scores['count']} images" in page

rows = [re.findall("<td.*?>(.*?)</td>", row) for row in re.findall("<tr>.*", page)]
rows = {unescape(row[0]): row[1:] for row in rows if row}
assert rows["Best epoch by mean IoU"][2] == f"{scores['miou']:.2f}"
for own in scores["per_class"]:
    assert rows[own["class"]][:2] == [str(own["count"]), f"{own['iou']:.2f}"], (own, rows)
shares = [100 * n / sum(row) for row in scores["confusion"] for n in row]
cells = re.findall(r">(\d+)%</text>", (run / "confusion.svg").read_text())
assert cells == [f"{share:.0f}" for share in shares if share >= 0.5]

figures = re.findall(r"<figure>(<img.*?)<figcaption>(.*?)%.*?<small>(.*?)<", images, re.S)
assert len(figures) == 12 and len({name for _, _, name in figures[:6]}) == 6
assert figures[6][2] == Path(sys.argv[4]).name
for tags, wrong, name in figures:
    shown = [png_files.decode(base64.b64decode(png)) for png in re.findall('base64,(.*?)"', tags)]
    mask = png_files.read(f"val/masks/{name}")
    file = (Path(sys.argv[3]) / name).read_bytes()
    predicted = png_files.decode(file)
    palette = np.frombuffer(png_files.chunks(file, b"PLTE"), np.uint8).reshape(-1, 3)
    counted = mask != 255
    assert np.array_equal(shown[0], png_files.read(f"val/images/{name}"))
    assert np.array_equal(shown[1][counted], palette[mask[counted]])
    assert np.array_equal(shown[2], palette[predicted])
    assert wrong == f"{100 * np.mean(predicted[counted] != mask[counted]):.1f}"
