"""Two models as users would define them."""

import runpy
from dataclasses import dataclass

import numpy as np
from conftest import ROOT

from polyergm.models.custom import PairModel

InsideOutside = runpy.run_path(str(ROOT / "examples/new_model.py"))["InsideOutside"]


@dataclass(frozen=True)
class Upward(PairModel):
    name = "upward"
    kind = "directed"

    def terms(self, make):
        return [
            make.degree(
                "up",
                "g",
                lambda sender_group, receiver_group: sender_group < receiver_group,
                ties="out",
            ),
            make.degree("in", ties="in"),
            make.total("fall", "g", lambda tail, head: np.maximum(tail - head, 0) / 2),
            make.total("peers", "g", np.equal, mutual=True),
        ]
