"""Each family agrees with PyTorch in float64: saved at one size, and used at another."""

import pytest
from support import check_evaluation, check_training, in_float64, save

from models import FAMILIES

OTHER_SIZES = {"hand_written": (32, 32), "deeplab_v3_plus": (48, 32)}


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_in_evaluation_and_with_sync_bn(family: str) -> None:
    model = in_float64(FAMILIES[family]())
    size = OTHER_SIZES.get(family, (37, 42))
    save(model)
    check_evaluation(model, size)
    check_training(model, size)
