import numpy as np
import torch

from crosscam.core.arrays import unit
from crosscam.core.descriptors import COLOUR_SHAPE
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.colours import site_histograms


class Held:
    def __init__(self, pixels):
        self.pixels = pixels

    def read(self, rows):
        return self.pixels[rows]


def test_a_cameras_tint_leaves_its_histograms_nearly_alone(table):
    pixels = PictureFiles(read_crops(table).paths, (96, 48)).read(np.arange(0, 720, 12))
    tinted = (255 * (pixels / 255) ** 1.3 * torch.tensor([0.6, 0.8, 1.0])).byte()
    cameras = np.arange(120) // 60
    histograms = np.concatenate(
        list(site_histograms(Held(torch.cat([pixels, tinted])), cameras, np.ones(120), np.arange(120)))
    )
    stripes = histograms.reshape(120, COLOUR_SHAPE[0], -1) / 255
    np.testing.assert_allclose((stripes**2).sum(-1), 1, atol=0.02)
    plain, other = np.split(unit(histograms), 2)
    assert ((plain @ other.T).argmax(1) == np.arange(60)).mean() > 0.95
