# Evidence to cite, from a CPU: Lee et al.'s own classifiers and protocol, on samples of the tests.
released: [densenet100, resnet34]
protocol: lee
extra_tables:
  - dvn_same_images
  - dvn_readings
  - dirichlet_readings
  - pretrained_detection
  - pretrained_harmless
  - pretrained_adaptive
  - pretrained_transfer
leave_out:
  - tinyimagenet
  - resnet18
  - wrn28_10
  - wrn16_8
  - show_attend_tell
  - dvn_glow
  - dvn_pixelcnn
  - mc_dropout
  - dirichlet_released
  - dirichlet_prior_uniform
  - dirichlet_prior_prediction

# `uncapped: true` lifts these four.
splits: {test: 3000}
attacks: {images: 1000, adaptive_pgd: {steps: 50, images: 100}}
caps:
  cifar100: {deepfool: 300}
pretrained_verifier:
  remembered: 2000
  tested: 500
  changed: 200
  attack: {steps: 10, restarts: 1, images: 20}

classifiers:
  vgg13: {width: 0.5, epochs: 30, schedule: one_cycle}
# After 30 epochs in all it misses the competence gate.
learned_confidence: {extra_epochs: 30}
dvn:
  recipe: {epochs: 8}
  readings: {width: 0.25, epochs: 6, learning_rate: 0.002}
feature_verifier:
  recipe: {width: 0.25, epochs: 6, batch_size: 64, shift: 2}
