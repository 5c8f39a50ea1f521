# Any key of docs/reference.md can go here, or after `--config`. Both override the preset.

preset: demo  # demo, quick, reference, standard, standard_lee or paper
data_dir: data
results_dir: results
offline: false  # true: download nothing, and let the cells of missing sets read "not run"
# replace: true  # overwrite measurements that were made with other weights or settings

# Narrow a run. An empty list means no limit.
datasets: []  # for example [cifar10]
backbones: []  # [resnet34, vgg13]
methods: []  # [dvn, mahalanobis]
negatives: []  # [svhn, bim]

# Your own detector, OOD folder or trained classifier: see docs/ranking.md and examples/.
# own:
#   detectors: {nearest_mean: detector.py:NearestMean}
#   negatives: {photographs: ~/photographs}
#   classifiers: {my_net: {model: classifier.pt2, trained_on: cifar10}}
