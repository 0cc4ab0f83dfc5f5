#!/usr/bin/env python3
"""Compare Cohort with Pillow, torchvision, timm, Transformers and segmentation_models_pytorch.

Run it after a change to decoding, resizing, the nets, `import` or `export`.
It needs scripts/requirements.txt, and downloads 250 MB of models the first time.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

from agreement import hub_models, pixels, unet


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="holds cohort and cohort-f64")
    parser.add_argument("--hub", type=Path, default="data", help="where the models are kept")
    arguments = parser.parse_args()
    build, hub = arguments.build.resolve(), arguments.hub.resolve()
    checks = {
        "pixels": lambda: pixels.check(build / "cohort"),
        "hub models": lambda: hub_models.check(build / "cohort", hub),
        "U-Net": lambda: unet.check(build / "cohort-f64"),
    }
    failed = []
    for name, check in checks.items():
        with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
            if not check():
                failed.append(name)
    print(f"FAILED: {', '.join(failed)}" if failed else "passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
