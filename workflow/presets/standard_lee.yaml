# `standard` for DVN's tables, with the DenseNets and the protocol of Lee et al. (2018), from whom
# DVN copies its baselines.
extends: standard
released: [densenet100]
protocol: lee
# DeepFool takes a gradient for every class, so it attacks fewer images of CIFAR-100.
caps:
  cifar100: {deepfool: 1000}
# The paper gives no size for these two, and at full size they cost more than all the rest.
glow:
  recipe: {width: 0.125, epochs: 2, batch_size: 32, learning_rate: 0.003}
  network: {depth: 6}
pixelcnn:
  recipe: {width: 0.125, epochs: 2, batch_size: 32, learning_rate: 0.005}
  network: {layers: 5, mixtures: 3}
