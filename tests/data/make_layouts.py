"""Miniatures of published segmentation sets, with their own names and kinds of file."""

from pathlib import Path

import numpy as np
from PIL import Image

random = np.random.default_rng(0)


def save(path: str, image: Image.Image) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=95) if path.endswith("jpg") else image.save(path)


def photo(path: str) -> None:
    save(path, Image.fromarray(random.integers(0, 256, (32, 40, 3), np.uint8)))


def mask(path: str, *values: int, mode: str = "L") -> None:
    """Stripes of equal width. With two values, a quarter has the second."""
    row = np.repeat(values if len(values) > 2 else [values[0]] * 3 + [values[1]], 10)
    image = Image.fromarray(np.tile(row.astype(np.uint8), (32, 1)))
    if mode == "P":
        image.putpalette([part for i in range(256) for part in (i, 255 - i, 0)])
    save(path, image.convert(mode))


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


for i in range(6):
    split, part = ("train", "training") if i < 4 else ("val", "validation")
    photo(f"voc/JPEGImages/2007_{i}.jpg")
    photo(f"voc/JPEGImages/2008_{i}.jpg")
    mask(f"voc/SegmentationClass/2007_{i}.png", 0, 1, 2, 255, mode="P")
    photo(f"ade/images/{part}/ADE_{split}_{i}.jpg")
    mask(f"ade/annotations/{part}/ADE_{split}_{i}.png", 0, 1, 2, 3)
    name = f"{split}/ulm/ulm_{i:06}_000019"
    photo(f"cityscapes/leftImg8bit/{name}_leftImg8bit.png")
    photo(f"cityscapes/leftImg8bit/test/bonn/bonn_{i}_000019_leftImg8bit.png")
    photo(f"cityscapes/gtFine/{name}_gtFine_color.png")
    mask(f"cityscapes/gtFine/{name}_gtFine_labelIds.png", 7, 11, 24, 26)
    write(f"cityscapes/gtFine/{name}_gtFine_polygons.json", "{}")
    photo(f"drive/images/2{i}_training.tif")
    mask(f"drive/1st_manual/2{i}_manual1.gif", 0, 255)
    mask(f"drive/mask/2{i}_training_mask.gif", 255, 0)
    photo(f"carvana/train/0cdf_0{i}.jpg")
    mask(f"carvana/train_masks/0cdf_0{i}_mask.gif", 0, 1, mode="P")
    photo(f"kvasir/images/cju{i}.jpg")
    mask(f"kvasir/masks/cju{i}.jpg", 0, 255, mode="RGB")
    photo(f"penn/PNGImages/FudanPed{i}.png")
    mask(f"penn/PedMasks/FudanPed{i}_mask.png", 0, i + 1)
    photo(f"pets/images/pug_{i}.jpg")
    mask(f"pets/annotations/trimaps/pug_{i}.png", 2, 2, 3, 1)
    photo(f"lgg/TCGA_{i // 2}/TCGA_{i // 2}_{i}.tif")
    mask(f"lgg/TCGA_{i // 2}/TCGA_{i // 2}_{i}_mask.tif", 0, 255)
    for kind in "alpha", "cutouts", "polygons", "runs":
        photo(f"{kind}/images/{i}.png")
    clear = Image.new("RGBA", (40, 32))
    clear.putpixel((3, 3), (0, 0, 0, 255))
    save(f"alpha/masks/{i}.png", clear)
    save(f"cutouts/masks/{i}.png", Image.fromarray(random.integers(0, 256, (32, 40, 4), np.uint8)))
    write(f"polygons/masks/{i}.json", '{"shapes": []}')
write("voc/ImageSets/Segmentation/train.txt", "2007_0\n2007_1\n2007_2\n2007_3\n")
write("voc/ImageSets/Segmentation/val.txt", "2007_4\r\n2007_5\r\n")
write("runs/list.csv", "img,rle_mask\n" + "".join(f"images/{i}.png,{i} 3 50 4\n" for i in range(6)))
write("runs/ships.csv", "ImageId,EncodedPixels\nimages/0.png,\nimages/1.png,1 3 50 4\n")
write("runs/steel.csv", "ImageId,ClassId,EncodedPixels\nimages/0.png,2,1 3 50 4\n")
