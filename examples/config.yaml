# In this folder: `python make_inputs.py`, then `oodrepro run compare`.
# The new numbers are in results/demo/tables/leaderboard.md.

own:
  detectors:
    nearest_mean: {code: detector.py:NearestMean, settings: {norm: 1}, title: Nearest mean}
  negatives:
    photographs: photographs
  classifiers:
    small_net: {model: classifier.pt2, trained_on: cifar10}

# Without these lines the whole benchmark runs, including the additions above.
backbones: [resnet34, small_net]
methods: [msp, nearest_mean]
negatives: [photographs, svhn]
