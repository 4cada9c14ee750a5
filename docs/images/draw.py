"""Draw the README's picture: python docs/images/draw.py"""

from pathlib import Path

from matplotlib.figure import Figure

import polyergm as pe

PATH = [("Al", "Bo"), ("Bo", "Cy"), ("Cy", "Di")]

if __name__ == "__main__":
    figure = Figure((9, 3.9), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, h_pad=0.1, w_pad=0.1)
    left, right = figure.subfigures(1, 2, width_ratios=[8, 5])
    pe.plots.polytope(PATH, ax=left.add_subplot())
    pe.plots.adjacency(PATH, ax=right.add_subplot())
    figure.savefig(Path(__file__).with_name("path.png"), dpi=110, metadata={"Software": None})
