"""Draws a pair of trousers, and asks fashion-cnn what it sees.

Usage: classify.py OUTPUT/fashion-cnn VARIANT
"""

import sys

import fleetc
import numpy as np

images = np.zeros((64, 1, 28, 28), np.uint8)
images[..., 9:19] = 200
images[..., 9:, 13:15] = 0

model = fleetc.load(sys.argv[1], sys.argv[2])
logits = model.run({"image": images})["logits"]
print(f"{model.target}: {np.sum(logits.argmax(axis=1) == 1)} of {len(images)} are trousers")
