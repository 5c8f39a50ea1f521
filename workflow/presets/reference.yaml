# Results that a CPU can reach: the DenseNets and the protocol of Lee et al. (2018), tested on
# samples of each set. If you have their ResNets too, add `resnet34` to `released`.
released: [densenet100]
protocol: lee
extra_tables:
  - leaderboard
  - dvn_same_images
  - dvn_readings
  - dvn_ablations
  - dvn_lengths
  - dirichlet_readings
  - pretrained_detection
  - pretrained_harmless
  - pretrained_adaptive
  - pretrained_transfer
leave_out:
  - tinyimagenet
  - cifar100/resnet34
  - wrn28_10
  - show_attend_tell

# `uncapped: true` lifts the limits on images in the next four settings.
splits: {test: 3000}
attacks: {images: 1000, adaptive_pgd: {steps: 50, images: 100}}
caps:
  cifar100: {deepfool: 300}
  svhn: {remembered: 2000, width: 0.25, epochs: 24}
pretrained_verifier:
  tested: 500
  changed: 200
  attack: {steps: 10, restarts: 1, images: 20}

# These networks were not released. Each is just large enough to pass the accuracy check.
classifiers:
  vgg13: &short {width: 0.5, epochs: 30, schedule: one_cycle}
  resnet34: {<<: *short, width: 0.25, epochs: 24}
  resnet18: {<<: *short, epochs: 45}
  wrn16_8: {<<: *short, width: 0.125}
  show_attend_tell: {width: 0.25, epochs: 30, learning_rate: 0.003}
dvn:
  recipe: {epochs: 8}
  readings: {width: 0.25, epochs: 6, learning_rate: 0.002}
  lengths: {epochs: 8}
glow:
  recipe: {width: 0.125, epochs: 2, batch_size: 32, learning_rate: 0.003}
  network: {depth: 6}
pixelcnn:
  recipe: {width: 0.125, epochs: 2, batch_size: 32, learning_rate: 0.005}
  network: {layers: 5, mixtures: 3}
captions:
  held_out: 200
  captioner: {vocabulary: 1000}
  recipe: {width: 0.25, epochs: 25, batch_size: 32, learning_rate: 0.002}
  network:
    prior_recipe: {epochs: 50}
    text_recipe: {width: 0.25, epochs: 20, learning_rate: 0.003}
feature_verifier:
  recipe: {width: 0.25, epochs: 6, batch_size: 64, shift: 2}
