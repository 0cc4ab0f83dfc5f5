"""check_page.py RUN EVAL.json PREDICTED.csv: holds a run's page to what eval and predict print."""

import base64
import csv
import json
import re
import sys
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import png_files


def shown(name):
    return name.replace("\x01", " ")


run, scores = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
page = (run / "report.html").read_text()
images = (run / "images.html").read_text()
assert "<script" not in page + images and "<i>" not in page + images
assert "<img" not in page and ".png" not in page and 'href="images.html"' in page
links = re.findall("(?:src|href)=.(.*)", page + images)
assert all(link.startswith(("data:", "#", "images.html")) for link in links)

rows = [re.findall("<td.*?>(.*?)</td>", row) for row in re.findall("<tr>.*", page)]
rows = {unescape(row[0]): row[1:] for row in rows if row}
assert rows["Best epoch by top-1 accuracy"][-2:] == [
    f"{scores['loss']:.3f}",
    f"{scores['auc']:.2f}",
]
for own in scores["per_class"]:
    expected = [own[key] for key in ("recall", "precision", "f1")]
    expected = [str(own["count"])] + ["" if v is None else f"{v:.2f}" for v in expected]
    assert rows[shown(own["class"])][:4] == expected, (own, rows)

texts = ElementTree.parse(run / "confusion.svg").findall("{*}text[@x]")
cells = sorted((float(t.get("y")), float(t.get("x")), int(t.text)) for t in texts)
assert [cell[2] for cell in cells] == [n for row in scores["confusion"] for n in row if n]

with open(sys.argv[3], newline="") as file:
    lines = (line.replace("\\u0001", "\x01") for line in file)
    guesses = {row["path"]: row for row in csv.DictReader(lines)}
wrong = [row for path, row in guesses.items() if Path(path).parent.name != row["class"]]
wrong.sort(key=lambda row: -float(row["probability"]))
paths = {shown(path).removeprefix("set/"): path for path in guesses}
tiles = re.findall(r'base64,(.*?)".*?<b>(.*?)</b>.*?<b>(.*?)</b>.*?<small>(.*?)<', images, re.S)
assert len(wrong) > len(tiles) == 24
for (png, label, guess, name), expected in zip(tiles, wrong[:24], strict=True):
    path = paths[unescape(name)]
    assert abs(float(guesses[path]["probability"]) - float(expected["probability"])) < 1e-4
    assert unescape(label) == shown(Path(path).parent.name)
    assert unescape(guess) == shown(guesses[path]["class"]) != unescape(label)
    shown_pixels = png_files.decode(base64.b64decode(png, validate=True))
    assert shown_pixels.tolist() == png_files.read(path).tolist()
