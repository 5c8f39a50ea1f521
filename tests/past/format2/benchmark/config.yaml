replace: false
backbones: [my_net]
methods: [msp, nearest_mean]
negatives: [svhn]
own:
  detectors: {nearest_mean: detector.py:NearestMean}
  classifiers: {my_net: net.py:load}
