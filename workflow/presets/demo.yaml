# Every method, table and figure at toy size, offline, on images that ship in the dependencies.
toy_data: true
# Toy results are never committed, and take minutes to make again.
replace: true
extra_tables:
  - dvn_same_images
  - dvn_readings
  - dvn_lengths
  - dvn_ablations
  - dirichlet_readings
  - pretrained_detection
  - pretrained_harmless
  - pretrained_adaptive
  - pretrained_transfer
splits: {held_out: 60, validation: 30, test: 60}
attacks:
  images: 30
  fgsm: {step: 0.15}
  bim: {step: 0.04}
  deepfool: {steps: 4, overshoot: 0.2}
  cw: {steps: 15, c: 10, learning_rate: 0.1}
  adaptive_pgd: {budget: 0.15, steps: 5, images: 20}

classifiers:
  resnet34: &tiny {width: 0.0625, epochs: 2, batch_size: 32, schedule: one_cycle, shift: 0}
  densenet100: {<<: *tiny, width: 0.1, epochs: 3}
  vgg13: *tiny
  resnet18: *tiny
  wrn16_8: {<<: *tiny, width: 0.03}
  wrn28_10: {<<: *tiny, width: 0.025}
  show_attend_tell: {width: 0.0625, epochs: 2, learning_rate: 0.01, shift: 0}

dvn:
  recipe: &tiny_verifier {width: 0.0625, epochs: 3, batch_size: 32, learning_rate: 0.01}
  readings: {<<: *tiny_verifier, epochs: 1}
  lengths: {<<: *tiny_verifier, epochs: 1, batch_size: 256}
  network: &small_latent {latent: 16, critic_width: 32, prior_recipe: {epochs: 10}}
  score: {samples: 5}
feature_verifier:
  recipe: {width: 0.0625, epochs: 2, batch_size: 32, shift: 0}
pretrained_verifier:
  encoder: untrained
  remembered: 200
  tested: 30
  changed: 20
  attack: {steps: 2, restarts: 1, images: 10}
glow:
  recipe: {width: 0.03, epochs: 1, batch_size: 32, learning_rate: 0.003}
  network: {levels: 2, depth: 2}
pixelcnn:
  recipe: {width: 0.05, epochs: 1, batch_size: 32, learning_rate: 0.01}
  network: {layers: 2, mixtures: 2}
captions:
  held_out: 100
  captioner: {vocabulary: 100, words: 12}
  recipe: {<<: *tiny_verifier, epochs: 2}
  network:
    <<: *small_latent
    embedding: 32
    code: 16
    text_recipe: {width: 0.0625, epochs: 1, learning_rate: 0.01, shift: 0}

odin: {temperatures: [1, 1000], steps: [0, 0.005]}
mahalanobis: {steps: [0, 0.005]}
lid: {neighbours: [10, 50]}
kd_pu: {bandwidths: [0.1, 0.5]}
