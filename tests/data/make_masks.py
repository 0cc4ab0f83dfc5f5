"""Writes the sets of test_masks.c with Pillow and h5py, as users' own scripts would.

Every image's red is 20 times its class, so a mask that has come apart from its image shows.
"""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image, ImageOps

HEIGHT, WIDTH, IGNORED = 20, 28, 255
COLOURS = np.zeros((256, 3), "u1")
COLOURS[:3], COLOURS[IGNORED] = [(9, 0, 200), (0, 128, 0), (70, 70, 70)], (224, 224, 192)
random = np.random.default_rng(0)


def draw(height=HEIGHT, width=WIDTH, values=(0, 1, 2, IGNORED)):
    return random.choice(np.array(values, "u1"), (height, width))


def photo(mask):
    """An ignored pixel has the red of class 3. Green is never 0, unlike padding."""
    red = 20 * np.minimum(mask, 3)
    return Image.fromarray(np.dstack([red, np.full_like(red, 200), draw(*red.shape, range(256))]))


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def grey(mask):
    return Image.fromarray(mask)


def palette(mask, colours=COLOURS):
    image = grey(mask)
    image.putpalette(colours.tobytes())
    return image


def write_set(name, convert=grey, ending="png", values=(0, 1, 2, IGNORED), **options):
    for i in range(4):
        mask = draw(values=values)
        save(photo(mask), f"{name}/images/{i}.png")
        save(convert(mask), f"{name}/masks/{i}.{ending}", **options)


def write_forms():
    write_set("grey")
    write_set("grey-16", lambda mask: grey(mask.astype("u2")))
    write_set("grey-as-rgb", lambda mask: grey(mask).convert("RGB"))
    write_set("grey-with-alpha", lambda mask: grey(mask).convert("LA"))
    write_set("palette", palette, transparency=0)
    write_set("palette-of-2-bits", palette, values=(0, 1, 2), bits=2)
    write_set("palette-tiff", palette, "tif", compression="tiff_lzw")
    write_set("palette-bmp", palette, "bmp")
    write_set("tiff-32", lambda mask: grey(mask.astype("i4")), "tif")
    write_set("tiff-float", lambda mask: grey(mask.astype("f4")), "tiff")
    write_set("pgm", ending="pgm", values=(0, 1, 2))
    for path in Path("pgm/masks").iterdir():  # as netpbm's tools write it
        path.write_bytes(path.read_bytes().replace(b"\n255\n", b"\n2\n", 1))
    write_set("binary", lambda mask: grey(mask * 255), values=(0, 1))
    write_set("one-bit", lambda mask: grey(mask > 0), values=(0, 1))
    write_set("one-bit-tiff", lambda mask: grey(mask > 0), "tif", values=(0, 1))
    write_set("colour", lambda mask: grey(COLOURS[mask]))
    write_set("colour-with-alpha", lambda mask: grey(COLOURS[mask]).convert("RGBA"))
    write_set("void-is-3", lambda mask: grey(np.minimum(mask, 3)))
    write_set("from-10", lambda mask: grey(10 * mask + 10), values=(0, 1, 2))
    write_set("from-1", lambda mask: grey(mask + 1), values=(0, 1, 2))
    write_set("void-is-0", lambda mask: grey(mask + 1))
    write_set("only-1-and-2", lambda mask: grey(mask + 1), values=(0, 1))
    write_set("other-palette", lambda mask: palette(mask, COLOURS // 2))
    for i, size in enumerate([(20, 28), (41, 17), (9, 50), (33, 33)]):
        mask = draw(*size)
        save(photo(mask), f"sizes/images/town/{i}.v2.png")
        save(grey(mask), f"sizes/masks/town/{i}.v2.tif")
    rows = "".join(f"grey/masks/{i}.png,x,grey/images/{i}.png\n" for i in range(4))
    Path("list.csv").write_text("mask,note,image\n" + rows)
    Path("plain.csv").write_text("".join(f"grey/images/{i}.png,grey/masks/{i}.png\n" for i in "01"))
    masks = np.stack([draw() for _ in range(4)])
    for name, labels in (("bytes", masks), ("signed", masks.astype("i1").astype("i8")[:, None])):
        with h5py.File(f"{name}.h5", "w") as file:
            file.update(images=np.stack([photo(mask) for mask in masks]), labels=labels)


def write_white_classes():
    write_set("binary-16", lambda mask: grey(mask.astype("u2") * 65535), values=(0, 1))
    write_set("binary-with-void", values=(0, 1, IGNORED))
    write_set("shades", lambda mask: grey(np.array([0, 128, 255], "u1")[mask]), values=(0, 1, 2))
    write_set("binary-in-two-ways", values=(0, 255))
    save(grey(draw(values=(0, 1)) > 0), "binary-in-two-ways/masks/2.png")
    for speck in (1, 127):
        write_set(f"specks-of-{speck}", lambda mask: grey(mask * 255), values=(0, 1))
        mask = draw(values=(0, 1))
        mask[:3, :3] = IGNORED
        save(photo(mask), f"specks-of-{speck}/images/2.png")
        values = np.where(mask == IGNORED, speck, mask * 255).astype("u1")
        save(grey(values), f"specks-of-{speck}/masks/2.png")


def tag(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def write_turned():
    for turn in range(1, 9):
        mask = draw()
        save(photo(mask), f"both-tagged/images/{turn}.png", exif=tag(turn))
        save(grey(mask), f"both-tagged/masks/{turn}.png", exif=tag(turn))
        upright = np.array(ImageOps.exif_transpose(Image.open(f"both-tagged/masks/{turn}.png")))
        for name, drawn in (("on-stored", mask), ("on-upright", upright)) if turn > 4 else ():
            save(photo(mask), f"{name}/images/{turn}.png", exif=tag(turn))
            save(grey(drawn), f"{name}/masks/{turn}.png")
    save(photo(mask), "half-turn/images/0.png", exif=tag(3))
    save(grey(mask), "half-turn/masks/0.png")
    save(photo(mask), "tiff-turn/images/0.png", exif=tag(3))
    save(grey(mask), "tiff-turn/masks/0.tif", tiffinfo={274: 3})


def write_faults():
    for name in ("missing", "resized", "jpeg", "stray", "fraction", "twice", "suffix"):
        write_set(name)
    Path("missing/masks/2.png").unlink()
    save(grey(draw(10, 14)), "resized/masks/2.png")
    Path("jpeg/masks/2.png").unlink()
    save(grey(draw()), "jpeg/masks/2.jpg")
    save(grey(draw(values=(0, 7))), "stray/masks/2.png")
    Path("fraction/masks/2.png").unlink()
    save(grey(draw().astype("f4") + 0.5), "fraction/masks/2.tif")
    save(grey(draw()), "twice/masks/2.tif")
    for path in list(Path("suffix/masks").iterdir()):
        path.rename(path.with_stem(path.stem + "_mask"))
    write_set("all-ignored", values=(IGNORED,))
    write_set("one-class", values=(1, IGNORED))
    disc = grey(np.uint8(255) * (np.hypot(*np.ogrid[-200:200, -200:200]) < 150))
    save(photo(draw(100, 100)), "blurred/images/0.png")
    save(disc.resize((100, 100)), "blurred/masks/0.png")
    write_set("quantised", lambda mask: grey(COLOURS[mask]).quantize(4))
    mask = draw(values=(0, 2))
    save(photo(mask), "quantised/images/3.png")
    save(grey(COLOURS[mask]).quantize(4), "quantised/masks/3.png")


def write_resized():
    """What Pillow's NEAREST makes of a mask, for sizes at which its rounding shows."""
    for height, width in ((10, 21), (15, 6), (50, 42), (30, 98)):
        mask = Image.open("grey/masks/0.png").resize((width, height), Image.Resampling.NEAREST)
        Path(f"nearest-{height}x{width}").write_bytes(mask.tobytes())


write_forms()
write_white_classes()
write_turned()
write_faults()
write_resized()
