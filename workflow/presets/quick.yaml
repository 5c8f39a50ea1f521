# Real images on a laptop CPU: the papers' architectures, narrowed, on short schedules.
# Two threads per job keep the cores busy when a run is narrowed to one classifier.
threads: 2
splits: {validation: 400, test: 2000}
attacks: {images: 1000, adaptive_pgd: {steps: 50, images: 100}}
caps:
  svhn: {train: 15000, validation: 100, test: 500, attacked: 250}
  cifar100: {train: 10000, validation: 200, test: 1000}

classifiers:
  resnet34: &short {width: 0.25, epochs: 7, batch_size: 64, schedule: one_cycle, shift: 2}
  densenet100: {<<: *short, epochs: 2}
  vgg13: {<<: *short, epochs: 4}
  resnet18: {<<: *short, width: 0.125, epochs: 4}
  wrn16_8: {<<: *short, width: 0.125, epochs: 3}
  wrn28_10: {<<: *short, width: 0.1, epochs: 3}
  show_attend_tell: {width: 0.25, epochs: 30, learning_rate: 0.003}

dvn:
  recipe: {width: 0.25, epochs: 6, learning_rate: 0.002}
  network: {prior_recipe: {epochs: 5}}
feature_verifier:
  recipe: {width: 0.25, epochs: 6, batch_size: 64, shift: 2}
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
